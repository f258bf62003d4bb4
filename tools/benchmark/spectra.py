"""Spectra beside NumPy and SciPy. They have no theory, so its peer is one sampled matrix."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import product
from contest import Contest, timer
from flows import Array
from scipy.linalg import blas, eigh
from scipy.sparse.linalg import LinearOperator, eigsh

import bbpflow as bf

Matrix = Literal["weight", "gradient", "hessian"]

TOLERANCE = 1e-6
RANDOM = np.random.Generator(np.random.SFC64(1))


def curvatures(inputs: Array, weights: Array, modes: int) -> tuple[Array, Array]:
    """The u and s of each input's u u^T + s I."""
    width = weights.shape[1]
    hidden = inputs @ weights
    residuals = (hidden**2).mean(axis=1) - inputs[:, :modes] ** 2 @ (1 / np.arange(1, modes + 1))
    return 2 / width * hidden, 2 / width * residuals


def sample_gradients(weights: Array, modes: int, probes: int) -> None:
    """Singular values and vectors, on 32 d inputs that are drawn in 32 blocks."""
    dim = len(weights)
    for _ in range(probes):
        gradient = np.zeros_like(weights)
        for _ in range(32):
            inputs = RANDOM.standard_normal((dim, dim))
            u, s = curvatures(inputs, weights, modes)
            gradient += inputs.T @ (s[:, None] * u)
        gradient @ np.linalg.eigh(gradient.T @ gradient)[1]


def sample_hessians(weights: Array, modes: int, probes: int) -> None:
    """Eigenpairs, on 32 d inputs."""
    dim = len(weights)
    for _ in range(probes):
        inputs = RANDOM.standard_normal((32 * dim, dim))
        u, s = curvatures(inputs, weights, modes)
        rows = (u[:, :, None] * inputs[:, None, :]).reshape(len(inputs), -1)
        hessian = blas.dsyrk(1, rows.T)
        shared = inputs.T @ (s[:, None] * inputs)
        for first in range(0, weights.size, dim):
            hessian[first : first + dim, first : first + dim] += shared
        eigh(hessian, lower=False, driver="evd", overwrite_a=True, check_finite=False)


def weight_spectrum(factor: Array, modes: int) -> None:
    """The bulk's values, and the frame's eigenpairs."""
    np.linalg.eigvalsh(factor[modes:].T @ factor[modes:])
    np.linalg.eigh(factor @ factor.T)


def spectrum(
    command: Path, matrix: Matrix, dim: int, width: int, modes: int, probes: int
) -> Contest:
    model = {"dim": dim, "width": width, "modes": modes}
    state = bf.RandomStart(bf.Teacher.power_law(modes, 1), dim, width).draw()
    if matrix == "weight":
        peer = timer(weight_spectrum, np.array(product.start(command, **model)["Y"]), modes)
    else:
        sample = sample_gradients if matrix == "gradient" else sample_hessians
        peer = timer(sample, RANDOM.standard_normal((dim, width)) / dim**0.5, modes, max(probes, 1))
    return Contest(
        f"`spectrum`, {matrix}" + (f", {probes} probes" if probes else ""),
        f"{dim}, {width}, {modes}",
        product.Command(
            command, "spectrum", matrix=matrix, **model, **({"probes": probes} if probes else {})
        ),
        timer(bf.spectrum, state, matrix, probes=probes),
        {"NumPy": peer},
    )


def spectra(command: Path) -> Iterator[Contest]:
    cases: list[tuple[Matrix, int, list[tuple[int, int, int]]]] = [
        ("weight", 0, [(100, 10, 3), (400, 60, 6), (4000, 600, 6)]),
        ("gradient", 0, [(100, 8, 3), (400, 60, 6), (1300, 60, 6)]),
        ("gradient", 8, [(400, 60, 6)]),
        ("hessian", 0, [(100, 2, 2), (250, 4, 3), (500, 6, 4)]),
        ("hessian", 4, [(250, 4, 3)]),
    ]
    for matrix, probes, shapes in cases:
        for shape in shapes:
            yield spectrum(command, matrix, *shape, probes)


def lowest_by_eigsh(inputs: Array, weights: Array, modes: int) -> float:
    u, s = curvatures(inputs, weights, modes)

    def apply(vector: Array) -> Array:
        hidden = inputs @ vector.reshape(-1, len(weights)).T
        hidden = np.einsum("lb,lb->l", u, hidden)[:, None] * u + s[:, None] * hidden
        image: Array = (hidden.T @ inputs).ravel() / len(inputs)
        return image

    operator = LinearOperator((weights.size, weights.size), apply, dtype=float)
    return float(eigsh(operator, 1, which="SA", tol=TOLERANCE)[0][0])


def lowest_eigenpair(command: Path, folder: str, dim: int, width: int, samples: int) -> Contest:
    modes = 3
    ours = partial(
        product.numbers, command, "eigenpairs", dim, width, modes, samples, 1, TOLERANCE, folder
    )
    _, _, value = ours()
    inputs = np.fromfile(Path(folder, "inputs")).reshape(samples, dim)
    weights = np.fromfile(Path(folder, "weights")).reshape(width, dim).T
    peer = partial(lowest_by_eigsh, inputs, weights, modes)
    assert abs(peer() / value - 1) < TOLERANCE
    size = f"d, P, n = {dim}, {width}, {samples}"
    return Contest("`extreme_eigenpairs`", size, lambda: ours()[0], None, {"`eigsh`": timer(peer)})


def eigenpairs(command: Path) -> Iterator[Contest]:
    for shape in [(150, 4, 1200), (700, 12, 5600), (2200, 12, 17_600)]:
        with tempfile.TemporaryDirectory() as folder:
            yield lowest_eigenpair(command, folder, *shape)
