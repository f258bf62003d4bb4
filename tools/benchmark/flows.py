"""The stiff a = 0 flow against SciPy and JAX, each at the loosest tolerance that is accurate."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import product
from contest import Contest, Timer, timer
from jax.experimental import ode
from numpy.typing import NDArray
from scipy.integrate import odeint, solve_ivp
from scipy.linalg.lapack import dsyevd

import bbpflow as bf

Array = NDArray[np.float64]
# Takes a tolerance and a limit in seconds; returns the seconds taken and the risks.
Solver = Callable[[float, float], tuple[float, Array]]

TIMES = np.linspace(0, 30, 61)
RISK_ERROR = 1e-5
EXPLICIT = ["RK23", "RK45", "DOP853", "JAX"]
IMPLICIT = ["odeint", "LSODA", "BDF", "Radau"]
TOLERANCES = [10 ** (-quarters / 4) for quarters in range(14, 41)]


class Problem:
    """The flow of the frame factor, so that SciPy too is spared the d x P matrix."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.start: Array = np.array(state["Y"])
        self.rows, self.width = self.start.shape
        self.strengths = np.r_[state["mu"], np.zeros(self.rows - len(state["mu"]))]
        self.total = self.strengths.sum()
        self.pull = 4 / self.width * self.strengths[:, None]
        self.ridge = state["eps"] ** 2
        self.deadline = np.inf
        self.compiled: dict[float, Any] = {}

    def jax_slope(self, factor: jax.Array, _: float) -> jax.Array:
        size = jnp.vdot(factor, factor) / self.width - self.total
        gradient = 4 / self.width**2 * factor @ (factor.T @ factor)
        gradient += (2 / self.width * size - self.pull) * factor
        squares, vectors = jnp.linalg.eigh(gradient.T @ gradient)
        return gradient @ ((vectors / -jnp.sqrt(squares + self.ridge)) @ vectors.T)

    def solve_by_jax(self, tolerance: float, limit: float) -> tuple[float, Array]:
        """Dormand and Prince's method, compiled beforehand."""
        if tolerance not in self.compiled:
            solver = partial(ode.odeint, self.jax_slope, rtol=tolerance, atol=tolerance / 10)
            self.compiled[tolerance] = jax.jit(solver).lower(self.start, TIMES).compile()
        begin = time.perf_counter()
        path = np.asarray(self.compiled[tolerance](self.start, TIMES))
        if (seconds := time.perf_counter() - begin) > limit:
            raise TimeoutError
        return seconds, self.risks(path)

    def slope(self, _: float, flat: Array) -> Array:
        if time.perf_counter() > self.deadline:
            raise TimeoutError
        factor = flat.reshape(self.rows, self.width)
        gradient = factor.dot(factor.T.dot(factor))
        gradient *= 4 / self.width**2
        gradient += (
            2 / self.width * (flat.dot(flat) / self.width - self.total) - self.pull
        ) * factor
        squares, vectors, _ = dsyevd(gradient.T.dot(gradient))
        update: Array = gradient.dot((vectors / -np.sqrt(squares + self.ridge)).dot(vectors.T))
        return update.ravel()

    def risks(self, path: Array) -> Array:
        factors = path.reshape(-1, self.rows, self.width)
        errors = factors @ factors.mT / self.width - np.diag(self.strengths)
        risks: Array = (errors**2).sum(axis=(1, 2)) + np.trace(errors, axis1=1, axis2=2) ** 2 / 2
        return risks

    def solve(self, method: str, tolerance: float, limit: float) -> tuple[float, Array]:
        if method == "JAX":
            return self.solve_by_jax(tolerance, limit)
        begin = time.perf_counter()
        self.deadline = begin + limit
        start = self.start.ravel()
        tolerances = {"rtol": tolerance, "atol": tolerance / 10}
        if method == "odeint":  # LSODA without a Python loop over steps
            path = odeint(self.slope, start, TIMES, tfirst=True, mxstep=10**8, **tolerances)
        else:
            path = solve_ivp(self.slope, (0, TIMES[-1]), start, method, TIMES, **tolerances).y.T
        return time.perf_counter() - begin, self.risks(path)


def loosest_accurate(solver: Solver, reference: Array, limit: float) -> tuple[float, float] | None:
    """The seconds and the tolerance of the first accurate run, unless one overruns the limit."""
    for tolerance in TOLERANCES:
        try:
            seconds, risks = solver(tolerance, limit)
        except TimeoutError:
            return None
        if risks.shape == reference.shape and np.abs(risks - reference).max() <= RISK_ERROR:
            return seconds, tolerance
    return None


def best_method(
    solve: Callable[[str, float, float], tuple[float, Array]], methods: list[str], reference: Array
) -> dict[str, Timer]:
    """The likely winners should go first, so that the others can be cut short."""
    best = (np.inf, 0.0, "")
    for method in methods:
        # A run may take half as long again as the best so far, so that noise drops no winner.
        found = loosest_accurate(partial(solve, method), reference, 1.5 * best[0])
        best = min(best, (*found, method)) if found else best
    _, tolerance, winner = best
    return {winner: lambda: solve(winner, tolerance, np.inf)[0]}


def flow(command: Path, dim: int, width: int, modes: int) -> Contest:
    model = {"dim": dim, "width": width, "modes": modes}
    times = f"0:{TIMES[-1]}:{len(TIMES)}"
    native = partial(product.Command, command, "flow", **model, exponent=0, times=times)
    problem = Problem(product.start(command, **model))

    def ours(tolerance: float, _: float) -> tuple[float, Array]:
        outcome = native(tolerance=tolerance).run()
        return outcome.seconds, outcome.table[:, 1]

    # Every peer's run that counts reproduces this reference, which checks it in turn.
    reference = ours(1e-9, np.inf)[1]
    found = loosest_accurate(ours, reference, np.inf)
    assert found is not None
    start = bf.RandomStart(bf.Teacher.power_law(modes, 1), dim, width)
    methods = IMPLICIT + EXPLICIT if problem.start.size < 500 else EXPLICIT + IMPLICIT
    return Contest(
        "`flow`",
        f"{dim}, {width}, {modes}",
        native(tolerance=found[1]),
        timer(bf.flow, start, TIMES, bf.Training(exponent=0), tolerance=found[1]),
        best_method(problem.solve, methods, reference),
    )


def flows(command: Path) -> Iterator[Contest]:
    for shape in [(100, 5, 3), (300, 20, 6), (3000, 45, 6)]:
        yield flow(command, *shape)
