"""The stiff a = 0 flow against SciPy's solvers, each at the loosest tolerance that is accurate."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import product
from numpy.typing import NDArray
from scipy.integrate import odeint, solve_ivp
from scipy.linalg.lapack import dsyevd

Array = NDArray[np.float64]
# Takes a tolerance and a limit in seconds; returns the seconds taken and the risks.
Solver = Callable[[float, float], tuple[float, Array]]

TIMES = np.linspace(0, 30, 61)
RISK_ERROR = 1e-5
EXPLICIT = ["RK23", "RK45", "DOP853"]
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


def compare(command: Path, dim: int, width: int, modes: int) -> None:
    flow = partial(product.run, command, "flow", dim=dim, width=width, modes=modes, exponent=0)
    problem = Problem(product.start(command, dim=dim, width=width, modes=modes))

    def ours(tolerance: float, _: float) -> tuple[float, Array]:
        outcome = flow(times=f"0:{TIMES[-1]}:{len(TIMES)}", tolerance=tolerance)
        return outcome.seconds, outcome.table[:, 1]

    # Every SciPy run that counts reproduces this reference, which checks it in turn.
    default_seconds, reference = ours(1e-9, np.inf)
    best: tuple[float, float, str] = (np.inf, 0, "")
    # The likely winners go first, so that the others can be cut short.
    for method in IMPLICIT + EXPLICIT if problem.start.size < 500 else EXPLICIT + IMPLICIT:
        # A run may take half as long again as the best so far, so that noise drops no winner.
        found = loosest_accurate(partial(problem.solve, method), reference, 1.5 * best[0])
        best = min(best, (*found, method)) if found else best
    found = loosest_accurate(ours, reference, np.inf)
    assert found is not None
    peer_seconds, peer_tolerance, method = best
    rounds = [
        (problem.solve(method, peer_tolerance, np.inf)[0], ours(found[1], np.inf)[0])
        for _ in range(15 if peer_seconds < 5 else 1)
    ]
    peer, own = (statistics.median(column) for column in zip(*rounds, strict=True))
    print(
        f"| {dim}, {width}, {modes} | {method}, {peer_tolerance:.0e} | {peer:.3g} s "
        f"| {found[1]:.0e} | {own:.3g} s | {peer / own:.1f}× | {default_seconds:.3g} s |"
    )


def compare_with_scipy(command: Path, shapes: list[tuple[int, int, int]]) -> None:
    print(f"\nThe a = 0 flow to t = {TIMES[-1]:g}, at risk error {RISK_ERROR:g}\n")
    print("| d, P, k | SciPy's best | time | our tolerance | time | gain | at our default |")
    print("|---|---|---|---|---|---|---|")
    for shape in shapes:
        compare(command, *shape)
