"""Leading singular directions of matrices that are known only through their products."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from matfill.arrays import Array

type Multiply = Callable[[int, Array], Array]  # (0, B) -> A @ B and (1, B) -> A.T @ B

# Up to these sizes the decomposition is exact. It then involves no random numbers, so the order of
# rows and columns cannot matter.
_EXACT_SIDE, _EXACT_CELLS = 256, 2**22
_LANCZOS_STEPS = 150  # bounds the time; an error that remains goes into `Top.bound`
_LANCZOS_BLOCK = 16  # the fewest vectors in a block, so that a cluster of leading values does not slow it
_LANCZOS_BLOCKS = 8  # of that size, after which it restarts, to bound the memory
_NORM_ERROR = 1e-7  # relative, of `spectral_norm`


@dataclass(frozen=True)
class Top:
    """Leading singular triples.

    `bound` is at least the spectral norm: surely if the matrix is small, and otherwise unless the random start
    missed its top.
    """

    values: Array
    vectors: tuple[Array, Array]
    bound: float


def roots(gram: Array, dtype: Any, limit: int | None = None) -> tuple[Array, Array]:
    """Singular values above the rounding of `dtype`, and right singular vectors, of a matrix with this Gram matrix."""
    squares, vectors = np.linalg.eigh(gram.astype(float))
    keep = np.flatnonzero(squares > 16 * np.finfo(dtype).eps * squares.max(initial=0))[::-1][:limit]
    return np.sqrt(squares[keep]), vectors[:, keep]


def principal(tall: Array, limit: int | None = None) -> tuple[Array, Array]:
    """`roots` of a tall matrix."""
    return roots(tall.T @ tall, tall.dtype, limit)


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
    image = multiply(short, multiply(1 - short, basis))
    for _ in range(rounds - 1):
        image = multiply(short, multiply(1 - short, orthonormal(image)))
    if side == short:
        values, vectors = principal(image)
        return image @ (vectors / np.sqrt(values)).astype(image.dtype)
    image = multiply(side, orthonormal(image))
    return image @ principal(image)[1].astype(image.dtype)


def top_singular(
    multiply: Multiply, shape: tuple[int, int], k: int, enough: Callable[[float, float], bool], rng: np.random.Generator
) -> Top:
    """Up to `k` leading singular triples, by block Lanczos, until the first's are `enough(value, error)`."""
    short = int(shape[1] <= shape[0])
    n, block = shape[short], max(k, _LANCZOS_BLOCK)
    if (n <= max(_EXACT_SIDE, 2 * block) and shape[0] * shape[1] <= _EXACT_CELLS) or n <= block:
        image = multiply(1 - short, np.eye(n))
        values, vectors = principal(image, k)
        far, error = image @ vectors / values, 1e-14 * values.max(initial=0)
    else:
        basis, images, gram = np.zeros((n, 0)), np.zeros((n, 0)), np.zeros((0, 0))
        new = rng.standard_normal((n, block))
        for step in range(_LANCZOS_STEPS):
            for _ in range(2):
                new = orthonormal(new - basis @ (basis.T @ new))
            basis, new = np.hstack([basis, new]), multiply(short, multiply(1 - short, new))
            images, overlap = np.hstack([images, new]), basis.T @ new
            gram = np.block([[gram, overlap[: len(gram)]], [overlap.T]])
            squares, ritz = (each[..., ::-1] for each in np.linalg.eigh(gram))
            value = np.sqrt(max(squares[0], 0))
            error = np.sqrt(value**2 + np.linalg.norm(images @ ritz[:, 0] - squares[0] * (basis @ ritz[:, 0]))) - value
            if error <= 1e-12 * value or (step > 0 and enough(value, error)) or basis.shape[1] >= n:
                break
            if basis.shape[1] >= max(_LANCZOS_BLOCKS * _LANCZOS_BLOCK, 4 * block):  # restart from the best vectors
                kept = ritz[:, : 2 * block]
                new = new - basis @ overlap
                basis, images, gram = basis @ kept, images @ kept, np.diag(squares[: 2 * block])
        found = np.count_nonzero(squares[:k] > 1e-14 * squares[0])
        values, vectors = np.sqrt(squares[:found]), basis @ ritz[:, :found]
        far = multiply(1 - short, vectors) / values
    return Top(values, (far, vectors) if short else (vectors, far), float(values.max(initial=0) + error))


def spectral_norm(multiply: Multiply, shape: tuple[int, int]) -> float:
    rng = np.random.default_rng(0)
    return top_singular(multiply, shape, 1, lambda value, error: error < _NORM_ERROR * value, rng).bound
