"""The mode equations beside SciPy, and the mean field beside NumPy."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import product
from contest import Contest, timer
from flows import Array, best_method
from scipy import sparse
from scipy.integrate import odeint, solve_ivp
from scipy.optimize import brentq
from scipy.special import erfcx

import bbpflow as bf

EXPONENT, GAMMA, CHI0, BATCH = 0.5, 1.5, 1e-3, 1024
STEPS = np.r_[0, np.logspace(0, 12, 25).round()]
SPACING = 0.7


def noise_gains(variances: Array, dim: int, powers: list[float]) -> Array:
    """<K^p>_i / h_i for each power, to 1e-6, by the trapezoidal rule in log(lambda - lambda_0)."""
    origin = 0.0
    if len(variances) > BATCH:
        origin = brentq(
            lambda x: (variances / (variances + x)).sum() - BATCH, 0, variances.sum(), xtol=1e-300
        )
    ends = np.log([variances.min() + origin, variances.max() * max(1, len(variances) / BATCH)])
    offsets = np.exp(np.arange(ends[0] - 10, ends[1] + 10, SPACING))
    blocks = np.array_split(variances, 1 + len(variances) // 1000)  # each stays in the cache
    counts = sum(block @ (1 / np.add.outer(block, origin + offsets)) for block in blocks)
    share = counts / BATCH
    z = 0.9 * (1 - share) / np.sqrt(2 * share)  # x = 1 / (2 z^2)
    near = z < 300
    for _ in range(4):
        rest = np.sqrt(np.pi) * z * erfcx(z)
        slope = np.where(near, rest / z - 2 * z * (1 - rest), 1)
        z = np.where(near, z + (1 - rest - share) / slope, z)
    ratio = np.where(near, 2 * share * z * z, 1 - 3 * share)
    shifts = (origin + offsets) * ratio * (1 - counts / dim)
    p = np.array(powers)
    weights = shifts[:, None] ** p * offsets[:, None]
    sums = np.vstack([np.add.outer(block, origin + offsets) ** -2 @ weights for block in blocks])
    tail = offsets[-1] ** (p - 1) / np.expm1((1 - p) * SPACING)
    gains: Array = (SPACING * np.sinc(p) * (sums + tail)).T
    return gains


def mode_coefficients(strengths: Array, dim: int, exponent: float) -> tuple[Array, Array]:
    """2 delta_i and w_i nu_i."""
    count = len(strengths)
    kappa = 8 * dim / (count * BATCH)
    mean, square = noise_gains(strengths, dim, [(1 + exponent) / 2, exponent])
    return (
        8 / count * kappa ** ((exponent - 1) / 2) * strengths * mean,
        2 / count * kappa**exponent * strengths**2 * square,
    )


class Modes:
    """Equation (4.1) in the variables w_i chi_i."""

    def __init__(self, count: int) -> None:
        self.count, self.dim = count, 100 * count
        self.strengths = np.arange(1.0, count + 1) ** -GAMMA
        self.start = 2 * CHI0 * self.strengths**2
        # The first step removes a thousandth of the first mode's scale, or less if the noise floor
        # would then lie above a thousandth of the start.
        drift, noise = self.coefficients()
        lowest = 1e-3 ** ((1 - EXPONENT) / 2) / (noise / drift).sum()
        self.eta = self.start.sum() ** ((1 - EXPONENT) / 2) * min(1e-3 / drift[0], lowest)

    def coefficients(self) -> tuple[Array, Array]:
        return mode_coefficients(self.strengths, self.dim, EXPONENT)

    def solve(self, method: str, tolerance: float, limit: float) -> tuple[float, Array]:
        begin = time.perf_counter()
        drift, noise = self.coefficients()
        drift *= -self.eta
        noise *= self.eta**2
        power = (EXPONENT - 1) / 2

        def slope(_: float, y: Array) -> Array:
            if time.perf_counter() > begin + limit:
                raise TimeoutError
            risk = abs(float(y.sum()))
            change = drift * y
            change += risk ** (EXPONENT - power) * noise
            change *= risk**power
            return change

        def diagonal(_: float, y: Array) -> Array:
            entries: Array = abs(float(y.sum())) ** power * drift[None]
            return entries

        def dense(_: float, y: Array) -> Array:
            risk = abs(float(y.sum()))
            column = power * risk ** (power - 1) * drift * y
            column += EXPONENT * risk ** (EXPONENT - 1) * noise
            matrix: Array = np.diag(risk**power * drift) + column[:, None]
            return matrix

        # Each mode's error counts against its own share of the noise floor.
        floors = -noise / drift
        floors *= floors.sum() ** ((1 + EXPONENT) / (1 - EXPONENT))
        accuracy = {"rtol": tolerance, "atol": tolerance * np.maximum(floors, floors.mean())}
        lsoda = partial(odeint, slope, self.start, STEPS, tfirst=True, mxstep=10**6, **accuracy)
        if method == "LSODA, diagonal":
            path = lsoda(Dfun=diagonal, ml=0, mu=0)
        elif method == "LSODA, dense":
            path = lsoda(Dfun=dense)
        else:
            path = solve_ivp(
                slope,
                (0, STEPS[-1]),
                self.start,
                method,
                STEPS,
                jac=lambda t, y: sparse.diags_array(diagonal(t, y)[0], format="csc"),
                **accuracy,
            ).y.T
        return time.perf_counter() - begin, np.log(np.abs(path.sum(axis=1)))


def volterra_curves(command: Path) -> Iterator[Contest]:
    for count in (100, 10_000, 100_000):
        modes = Modes(count)
        teacher = bf.Teacher(modes.strengths)
        start = bf.SeparatedState.near_teacher(teacher, modes.dim, CHI0 * modes.strengths)
        training = bf.Training(exponent=EXPONENT, eta=modes.eta, batch=BATCH)
        model = {"dim": modes.dim, "modes": count, "gamma": GAMMA, "chi0": CHI0}
        # Every SciPy run that counts reproduces this reference, which checks it in turn.
        reference = np.log(bf.volterra(start, STEPS, training)["risk"])
        methods = ["LSODA, diagonal", "BDF", "Radau"] + ["LSODA, dense"] * (count <= 3000)
        yield Contest(
            "`volterra`",
            f"k = {count:,}",
            product.Command(command, "volterra", **model, eta=modes.eta, steps="0,1:1e12:25:log"),
            timer(bf.volterra, start, STEPS, training),
            best_method(modes.solve, methods, reference),
        )


def mean_field(factor: Array, strengths: Array, dim: int, eta: float, steps: int) -> float:
    """The last risk of the map."""
    modes, width = len(strengths), factor.shape[1]
    teacher = np.diag(np.r_[strengths, np.zeros(width)])
    for step in range(steps + 1):
        error = factor @ factor.T / width - teacher
        trace = error.trace()
        risk = float(np.vdot(error, error) + trace**2 / 2)
        if step == steps:
            break
        pulled = error @ factor
        gradient = 2 / width * (2 * pulled + trace * factor)
        spread = factor.T @ (2 * risk * factor + 4 * trace * pulled) + 8 * pulled.T @ pulled
        variances, basis = np.linalg.eigh(
            gradient.T @ gradient + 4 * dim / (width**2 * BATCH) * spread
        )
        mean, square = noise_gains(variances, dim, [(1 + EXPONENT) / 2, EXPONENT])
        update = gradient @ ((basis * (eta * mean)) @ basis.T)
        factor = factor - update
        bulk = factor[modes:]
        noise = (basis * (eta**2 * variances * square)) @ basis.T - update.T @ update
        factor[modes:] = np.linalg.cholesky(bulk.T @ bulk + noise).T
    return risk


def mean_fields(command: Path) -> Iterator[Contest]:
    eta = 0.03
    for dim, width, modes, steps in [(1500, 6, 3, 500), (6000, 36, 12, 500), (60_000, 360, 12, 50)]:
        model = {"dim": dim, "width": width, "modes": modes}
        state = product.start(command, **model)
        native = product.Command(command, "meanfield", **model, eta=eta, batch=BATCH, steps=steps)
        peer = partial(mean_field, np.array(state["Y"]), np.array(state["mu"]), dim, eta, steps)
        assert abs(peer() / native.run().table[0, 2] - 1) < 1e-4
        start = bf.RandomStart(bf.Teacher.power_law(modes, 1), dim, width)
        yield Contest(
            "`meanfield`",
            f"{dim}, {width}, {modes}; {steps} steps",
            native,
            timer(bf.mean_field, start, [steps], bf.Training(eta=eta, batch=BATCH)),
            {"NumPy": timer(peer)},
        )
