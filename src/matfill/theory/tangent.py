"""The tangent space T of the notes: the matrices A V' + U B' at a matrix U S V'."""

from collections.abc import Callable
from typing import Any

import numpy as np

from matfill.arrays import Array, Pair
from matfill.data.observations import Observations
from matfill.engine.local import LocalEngine
from matfill.engine.misfit import Misfit
from matfill.engine.workers import Workers
from matfill.errors import InputError
from matfill.frames.containers import as_observations, is_sparse
from matfill.linalg.spectral import Multiply, spectral_norm
from matfill.reals import real_array, require_real
from matfill.structures.coordinates import Coordinates
from matfill.theory.spectrum import spectrum


def _products(matrix: Any, shape: tuple[int, int]) -> Multiply:
    """Of an array, a sparse matrix, a LinearOperator, or a pair of factors."""
    if isinstance(matrix, tuple):
        found, multiply = (
            (len(matrix[0]), len(matrix[1])),
            lambda side, right: matrix[side] @ (matrix[1 - side].T @ right),
        )
    else:
        given = matrix if is_sparse(matrix) or hasattr(matrix, "matvec") else real_array(matrix, "a matrix")
        found, multiply = given.shape, lambda side, right: (given.T if side else given) @ right
    for part in matrix if isinstance(matrix, tuple) else [matrix]:
        require_real(part, "a matrix")
    if found != shape:
        raise InputError(f"expected a matrix of shape {shape}, not {found}")
    return multiply


class TangentSpace:
    """T at a low-rank matrix. Nothing here forms a matrix of its shape.

    An element of T is kept as the vector of (A, B) with U'A = 0, whose norm is the element's.
    """

    def __init__(self, matrix: Any) -> None:
        self.point = spectrum(matrix)
        self.bases, self.shape, self.rank = (self.point.left, self.point.right), self.point.shape, self.point.rank
        self.dimension = self.rank * (sum(self.shape) - self.rank)

    def project(self, matrix: Any) -> Pair:
        """P_T(matrix), as a pair of factors."""
        return self.as_factors(self.of(_products(matrix, self.shape)))

    def complement(self, matrix: Any) -> Any:
        """The part of `matrix` outside T, as a LinearOperator."""
        from scipy.sparse.linalg import LinearOperator

        multiply = self.outside(_products(matrix, self.shape))
        forward, back = (lambda right, side=side: multiply(side, right.reshape(len(right), -1)) for side in (0, 1))
        return LinearOperator(self.shape, forward, back, forward, float, back)

    def is_subgradient(self, matrix: Any, tolerance: float = 1e-6) -> bool:
        """Whether `matrix` is a subgradient of the nuclear norm here: U V' on T, and of norm at most 1 outside."""
        multiply = _products(matrix, self.shape)
        on_target = np.linalg.norm(self.of(multiply) - self.sign()) <= tolerance
        return bool(on_target and spectral_norm(self.outside(multiply), self.shape) <= 1 + tolerance)

    def isometry_constant(self, sample: Any) -> float:
        """|P_T R P_T / p - P_T|, where R sums over the sampled cells, repeats included.

        Below 1, sampling is injective on T.

        `sample` is (rows, cols), or any data that `complete` takes.
        """
        if isinstance(sample, tuple):
            sample = Observations.from_positions(sample[0], sample[1], np.zeros(len(sample[0])), self.shape)
        given = as_observations(sample).numbers_only("a tangent space")
        if given.shape != self.shape:
            raise InputError(f"expected a sample of a matrix of shape {self.shape}, not {given.shape}")
        engine = LocalEngine.build(given.rows, given.cols, given.values, None, self.shape, Workers(1))
        sampled, p = (
            self.sampling(engine, Coordinates([None, None], self.shape)),
            len(given) / (self.shape[0] * self.shape[1]),
        )

        def deviation(vector: Array) -> Array:
            inside = self.pack(*self.unpack(vector))
            return sampled(inside) / p - inside

        from scipy.sparse.linalg import LinearOperator, eigsh

        start = np.random.default_rng(0).standard_normal(self.rank * sum(self.shape))
        if np.linalg.norm(deviation(start)) < 1e-10 * np.linalg.norm(start):
            return 0.0
        return float(abs(eigsh(LinearOperator((len(start),) * 2, deviation, dtype=float), 1, v0=start, tol=1e-8)[0][0]))

    def pack(self, a: Array, b: Array) -> Array:
        return np.concatenate([a - self.bases[0] @ (self.bases[0].T @ a), b]).ravel()

    def unpack(self, vector: Array) -> Pair:
        stacked = vector.reshape(sum(self.shape), self.rank)
        return stacked[: self.shape[0]], stacked[self.shape[0] :]

    def as_factors(self, vector: Array) -> Pair:
        a, b = self.unpack(vector)
        return np.hstack([a, self.bases[0]]), np.hstack([self.bases[1], b])

    def of(self, multiply: Multiply) -> Array:
        """The part in T of a matrix."""
        return self.pack(multiply(0, self.bases[1]), multiply(1, self.bases[0]))

    def sign(self) -> Array:
        """U V'."""
        return self.pack(np.zeros_like(self.bases[0]), self.bases[1])

    def outside(self, multiply: Multiply) -> Multiply:
        def away(side: int, vectors: Array) -> Array:
            return vectors - self.bases[side] @ (self.bases[side].T @ vectors)

        return lambda side, right: away(side, multiply(side, away(1 - side, right)))

    def sampling(self, engine: LocalEngine, coordinates: Coordinates) -> Callable[[Array], Array]:
        """P_T R P_T for the engine's cells."""
        normal = Misfit(engine, coordinates.lifted(self.bases)).curvature()

        def multiply(vector: Array) -> Array:
            a, b = normal(*coordinates.lifted(self.unpack(vector)))
            return self.pack(coordinates.pull(0, a), coordinates.pull(1, b))

        return multiply
