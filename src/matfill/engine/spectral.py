"""Leading singular directions of matrices that are known only through their products."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from matfill.arrays import Array
from matfill.engine.core import Engine
from matfill.engine.operations import table, value_product

Multiply: TypeAlias = Callable[[int, Array], Array]  # (0, B) -> A @ B and (1, B) -> A.T @ B

# Up to these sizes the decomposition is exact. It then involves no random numbers, so the order of
# rows and columns cannot matter.
_EXACT_SIDE, _EXACT_CELLS = 256, 2**22


def principal(tall: Array, limit: int | None = None) -> tuple[Array, Array]:
    """Singular values above rounding and right singular vectors of a tall matrix, from its Gram matrix."""
    squares, vectors = np.linalg.eigh((tall.T @ tall).astype(float))
    keep = np.flatnonzero(squares > 16 * np.finfo(tall.dtype).eps * squares.max(initial=0))[::-1][:limit]
    return np.sqrt(squares[keep]), vectors[:, keep]


def orthonormal(tall: Array) -> Array:
    values, vectors = principal(tall)
    return tall @ (vectors / values).astype(tall.dtype)


def leading(
    multiply: Multiply, shape: tuple[int, int], side: int, k: int, rng: np.random.Generator, rounds: int
) -> Array:
    """Up to `k` singular vectors of one side, times their values, by `rounds` of subspace iteration."""
    short = int(shape[1] <= shape[0])
    if shape[short] <= _EXACT_SIDE and shape[0] * shape[1] <= _EXACT_CELLS:
        image = multiply(1 - short, np.eye(shape[short]))
        values, vectors = principal(image, k)
        return vectors * values if side == short else image @ vectors.astype(image.dtype)
    basis = rng.standard_normal((shape[short], min(k, shape[short])), np.float32)
    for _ in range(rounds):
        image = multiply(short, multiply(1 - short, basis))
        basis = orthonormal(image)
    if side == short:
        values, vectors = principal(image)
        return image @ (vectors / np.sqrt(values)).astype(image.dtype)
    image = multiply(side, basis)
    return image @ principal(image)[1].astype(image.dtype)


def value_products(engine: Engine) -> Multiply:
    """Products with the sparse matrix of the engine's values."""
    return lambda side, right: engine.stack(side, value_product, table(right, float))[:, : right.shape[1]]


def spectral_norm(multiply: Multiply, shape: tuple[int, int]) -> float:
    from scipy.sparse.linalg import LinearOperator, eigsh

    short = int(shape[1] <= shape[0])
    n = shape[short]
    if n <= _EXACT_SIDE and shape[0] * shape[1] <= _EXACT_CELLS or n < 3:
        return float(principal(multiply(1 - short, np.eye(n)))[0].max(initial=0))
    gram = LinearOperator((n, n), lambda v: multiply(short, multiply(1 - short, v.reshape(n, 1))), dtype=float)
    start = np.random.default_rng(0).standard_normal(n)
    return float(np.sqrt(eigsh(gram, 1, v0=start, tol=1e-10)[0][0])) if (gram @ start).any() else 0.0
