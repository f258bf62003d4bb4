"""Sampled Hessians against SciPy, and the Hessian's theory against sampling one."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import product
from numpy.typing import NDArray
from scipy.linalg import blas, eigh
from scipy.sparse.linalg import LinearOperator, eigsh

Array = NDArray[np.float64]

# d, P, k, n and the number of eigenpairs.
CASES = [(10_000, 10, 4, 20_000, 1), (4000, 25, 4, 24_000, 1)]
TOLERANCE = 1e-6


def curvatures(inputs: Array, weights: Array, modes: int) -> tuple[Array, Array]:
    """The u and s of each input's u u^T + s I."""
    width = weights.shape[1]
    hidden = inputs @ weights
    residuals = (hidden**2).mean(axis=1) - inputs[:, :modes] ** 2 @ (1 / np.arange(1, modes + 1))
    return 2 / width * hidden, 2 / width * residuals


def lowest_by_eigsh(inputs: Array, weights: Array, modes: int, count: int) -> list[float]:
    """Seconds, products, and then the eigenvalues."""
    u, s = curvatures(inputs, weights, modes)
    products = 0

    def apply(vector: Array) -> Array:
        nonlocal products
        products += 1
        hidden = inputs @ vector.reshape(-1, len(weights)).T
        hidden = np.einsum("lb,lb->l", u, hidden)[:, None] * u + s[:, None] * hidden
        image: Array = (hidden.T @ inputs).ravel() / len(inputs)
        return image

    operator = LinearOperator((weights.size, weights.size), apply, dtype=float)
    start = time.perf_counter()
    values, _ = eigsh(operator, count, which="SA", tol=TOLERANCE)
    return [time.perf_counter() - start, products, *np.sort(values)]


def compare_with_eigsh(command: Path) -> None:
    print(f"\nLowest eigenpairs of a sampled Hessian, to {TOLERANCE:g}, one thread\n")
    print("| d, P, k, n | pairs | eigsh | products | bbpflow | products | gain | difference |")
    print("|---|---|---|---|---|---|---|---|")
    for dim, width, modes, samples, count in CASES:
        with tempfile.TemporaryDirectory() as folder:
            settings = map(str, (dim, width, modes, samples, count, TOLERANCE, folder))
            program = [str(command.with_name("benchmark-eigenpairs")), *settings]
            ours = [float(word) for word in subprocess.check_output(program).split()]
            inputs = np.fromfile(Path(folder, "inputs")).reshape(samples, dim)
            weights = np.fromfile(Path(folder, "weights")).reshape(width, dim).T
            peer = lowest_by_eigsh(inputs, weights, modes, count)
        difference = np.abs(np.subtract(ours[2:], peer[2:])).max()
        print(
            f"| {dim}, {width}, {modes}, {samples} | {count} | {peer[0]:.3g} s | {peer[1]} "
            f"| {ours[0]:.3g} s | {ours[1]:.0f} | {peer[0] / ours[0]:.2f}× | {difference:.0e} |"
        )


def dense_hessian_seconds(dim: int, width: int, modes: int) -> tuple[float, float]:
    """To form one on 32 d inputs, and then to find its eigenvalues."""
    random = np.random.default_rng(1)
    start = time.perf_counter()
    inputs = random.standard_normal((32 * dim, dim))
    u, s = curvatures(inputs, random.standard_normal((dim, width)) / dim**0.5, modes)
    rows = (u[:, :, None] * inputs[:, None, :]).reshape(len(inputs), -1)
    hessian = blas.dsyrk(1, rows.T)
    shared = inputs.T @ (s[:, None] * inputs)
    for first in range(0, dim * width, dim):
        hessian[first : first + dim, first : first + dim] += shared
    formed = time.perf_counter()
    eigh(hessian, lower=False, eigvals_only=True, overwrite_a=True, check_finite=False)
    return formed - start, time.perf_counter() - formed


def compare_theory_with_sampling(command: Path) -> None:
    print("\nThe Hessian's theory against one dense sample, one thread\n")
    print("| d, P, k | theory | forming a sample | its eigenvalues | gain |")
    print("|---|---|---|---|---|")
    for dim, width, modes in [(300, 4, 3), (300, 32, 32)]:
        options = {"dim": dim, "width": width, "modes": modes, "density_points": 0}
        theory = statistics.median(
            product.seconds(command, "spectrum", matrix="hessian", **options) for _ in range(3)
        )
        forming, solving = dense_hessian_seconds(dim, width, modes)
        cells = " | ".join(f"{seconds:.3g} s" for seconds in (theory, forming, solving))
        print(f"| {dim}, {width}, {modes} | {cells} | {(forming + solving) / theory:.1f}× |")
