"""The optimal schedule, beside JAX's derivative of the mode equations under SciPy's L-BFGS-B."""

from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import product
from contest import Contest, timer
from curves import BATCH, mode_coefficients
from flows import Array
from numpy.polynomial import chebyshev
from scipy.optimize import OptimizeResult, minimize

import bbpflow as bf

GAMMA, CHI0, ETA, STEPS = 0.75, 1e-3, 0.05, 3000
KNOTS, INTERVALS, DEGREE = 33, 256, 7


def crowded(count: int) -> Array:
    steps: Array = STEPS * (1 - np.cos(np.linspace(0, np.pi, count))) / 2
    return steps


def log_risk(exponents: jax.Array, start: jax.Array, series: jax.Array) -> jax.Array:
    """By the exponential midpoint rule. `series` expands the log coefficients in a."""
    grid = crowded(INTERVALS + 1)
    a = jnp.interp((grid[1:] + grid[:-1]) / 2, crowded(KNOTS), exponents)
    basis = [jnp.ones_like(a), 2 * a - 1]
    while len(basis) <= DEGREE:
        basis.append(2 * basis[1] * basis[-1] - basis[-2])
    rates = jnp.exp(jnp.tensordot(jnp.stack(basis, 1), series, 1))

    def interval(modes: jax.Array, row: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
        a, (drift, noise), length = row

        def advance(risk: jax.Array, time: jax.Array) -> jax.Array:
            floor = ETA * risk ** ((1 + a) / 2) * noise / drift
            return floor + (modes - floor) * jnp.exp(-ETA * time * risk ** ((a - 1) / 2) * drift)

        return advance(advance(modes.sum(), length / 2).sum(), length), None

    return jnp.log(jax.lax.scan(interval, start, (a, rates, np.diff(grid)))[0].sum())


with_gradient = jax.jit(jax.value_and_grad(log_risk))


def jax_schedule(count: int, enough: float) -> Callable[[], float]:
    """It stops within 1 % of the risk of our schedule. Compiling is not timed."""
    strengths = np.arange(1.0, count + 1) ** -GAMMA
    start = 2 * CHI0 * strengths**2

    def stop(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun < np.log(1.01 * enough):
            raise StopIteration

    def solve() -> float:
        nodes = chebyshev.chebpts1(DEGREE + 1)
        logs = np.log([mode_coefficients(strengths, 100 * count, (1 + x) / 2) for x in nodes])
        series = chebyshev.chebfit(nodes, logs.reshape(len(nodes), -1), DEGREE).reshape(logs.shape)
        found = minimize(
            lambda a: tuple(map(np.asarray, with_gradient(a, start, series))),
            np.full(KNOTS, 0.5),
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, 1)] * KNOTS,
            callback=stop,
        )
        return float(np.exp(found.fun))

    assert abs(solve() / enough - 1) < 0.05
    return solve


def schedules(command: Path) -> Iterator[Contest]:
    for count in (40, 400, 4000):
        teacher = bf.Teacher.power_law(count, GAMMA)
        start = bf.SeparatedState.near_teacher(teacher, 100 * count, CHI0 * teacher.strengths)
        training = bf.Training(eta=ETA, batch=BATCH)
        model = {"dim": 100 * count, "modes": count, "gamma": GAMMA, "chi0": CHI0}
        yield Contest(
            "`control`",
            f"k = {count}",
            product.Command(command, "control", **model, eta=ETA, steps=STEPS),
            timer(bf.control, start, STEPS, training),
            {"JAX": timer(jax_schedule(count, bf.control(start, STEPS, training)["risk"]))},
        )
