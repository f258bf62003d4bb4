"""Online Muon steps in NumPy, PyTorch and JAX, as a careful user would write it.

They reuse their buffers, or are compiled whole, and take the power through the Gram matrix's
eigenvectors, not an SVD.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from shape import ETA, EXPONENT, Shape


def repeated(step: Callable[[], None], steps: int) -> Callable[[], None]:
    def run() -> None:
        for _ in range(steps):
            step()

    return run


def numpy_steps(shape: Shape, precision: str, steps: int) -> Callable[[], None]:
    dtype: Any = {"double": np.float64, "float": np.float32}[precision]
    random = np.random.Generator(np.random.SFC64(1))  # NumPy's fastest generator
    weights = (random.standard_normal((shape.dim, shape.width)) / shape.dim**0.5).astype(dtype)
    strengths = (1 / np.arange(1, shape.modes + 1)).astype(dtype)
    inputs = np.empty((shape.batch, shape.dim), dtype)
    hidden = np.empty((shape.batch, shape.width), dtype)
    gradient = np.empty_like(weights)

    def step() -> None:
        random.standard_normal(dtype=dtype, out=inputs)
        np.matmul(inputs, weights, out=hidden)
        outputs = np.vecdot(hidden, hidden) / shape.width
        residuals = outputs - np.square(inputs[:, : shape.modes]) @ strengths
        np.multiply(hidden, (2 / (shape.width * shape.batch) * residuals)[:, None], out=hidden)
        np.matmul(inputs.T, hidden, out=gradient)
        squares, vectors = np.linalg.eigh(gradient.T @ gradient)
        vectors *= ETA**0.5 * np.abs(squares) ** ((EXPONENT - 1) / 4)
        np.subtract(weights, gradient @ (vectors @ vectors.T), out=weights)

    return repeated(step, steps)


def torch_steps(shape: Shape, precision: str, steps: int) -> Callable[[], None]:
    dtype = {"double": torch.float64, "float": torch.float32}[precision]
    torch.manual_seed(1)
    weights = torch.randn(shape.dim, shape.width, dtype=dtype) / shape.dim**0.5
    strengths = 1 / torch.arange(1, shape.modes + 1, dtype=dtype)
    inputs = torch.empty(shape.batch, shape.dim, dtype=dtype)
    hidden = torch.empty(shape.batch, shape.width, dtype=dtype)
    gradient = torch.empty_like(weights)

    def step() -> None:
        with torch.inference_mode():
            torch.mm(inputs.normal_(), weights, out=hidden)
            outputs = torch.linalg.vector_norm(hidden, dim=1).square() / shape.width
            residuals = outputs - inputs[:, : shape.modes].square() @ strengths
            hidden.mul_((2 / (shape.width * shape.batch) * residuals)[:, None])
            torch.mm(inputs.T, hidden, out=gradient)
            squares, vectors = torch.linalg.eigh(gradient.T @ gradient)
            gains = squares.abs() ** ((EXPONENT - 1) / 2)
            weights.addmm_(gradient, (vectors * gains) @ vectors.T, alpha=-ETA)

    return repeated(step, steps)


def jax_steps(shape: Shape, precision: str, steps: int) -> Callable[[], None]:
    dtype = {"double": jnp.float64, "float": jnp.float32}[precision]
    key = jax.random.key(1, impl="unsafe_rbg")  # JAX's fastest generator
    start = jax.random.normal(key, (shape.dim, shape.width), dtype) / shape.dim**0.5
    strengths = 1 / jnp.arange(1, shape.modes + 1, dtype=dtype)

    def step(number: int, weights: jax.Array) -> jax.Array:
        inputs = jax.random.normal(jax.random.fold_in(key, number), (shape.batch, shape.dim), dtype)
        hidden = inputs @ weights
        residuals = (hidden**2).mean(axis=1) - inputs[:, : shape.modes] ** 2 @ strengths
        gradient = inputs.T @ (2 / (shape.width * shape.batch) * residuals[:, None] * hidden)
        squares, vectors = jnp.linalg.eigh(gradient.T @ gradient)
        gains = ETA * jnp.abs(squares) ** ((EXPONENT - 1) / 2)
        return weights - gradient @ ((vectors * gains) @ vectors.T)

    run = jax.jit(lambda weights: jax.lax.fori_loop(0, steps, step, weights)).lower(start).compile()
    return lambda: run(start).block_until_ready()


PEERS = {"NumPy": numpy_steps, "PyTorch": torch_steps, "JAX": jax_steps}
