"""One online Muon step in NumPy and in PyTorch, as a careful user would write it.

Both reuse their buffers and take the power through the Gram matrix's eigenvectors, not an SVD.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

EXPONENT = 0.5
ETA = 0.01


@dataclass(frozen=True)
class Shape:
    dim: int
    width: int
    modes: int
    batch: int

    def __str__(self) -> str:
        return f"{self.dim}, {self.width}, {self.modes}, {self.batch}"


def numpy_step(shape: Shape, precision: str) -> Callable[[], None]:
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

    return step


def torch_step(shape: Shape, precision: str) -> Callable[[], None]:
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

    return step
