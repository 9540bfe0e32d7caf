"""Matrices M = U Z V' in the coordinates Z, where the nuclear norm is the same."""

from collections.abc import Sequence

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.sparse import Sparse
from matfill.linalg.krylov import conjugate_gradients
from matfill.linalg.spectral import Multiply

_MATCH = 1e-11, 2000  # the tolerance and the most products of `match`, whose error must be far below any gap


class Coordinates:
    """Each of `maps` holds an orthonormal basis's rows for the ids with entries, or is None for the identity."""

    def __init__(self, maps: Sequence[Array | None], lines: tuple[int, int]) -> None:
        self.maps = maps
        height, width = (n if basis is None else basis.shape[1] for basis, n in zip(maps, lines, strict=True))
        self.shape, self.free = (height, width), all(basis is None for basis in maps)

    @classmethod
    def of(cls, bases: Sequence[Array | None], lines: Pair) -> Coordinates:
        maps = [None if basis is None else basis[each] for basis, each in zip(bases, lines, strict=True)]
        return cls(maps, (len(lines[0]), len(lines[1])))

    def lift(self, side: int, factor: Array) -> Array:
        basis = self.maps[side]
        return factor if basis is None else basis @ factor

    def pull(self, side: int, change: Array) -> Array:
        basis = self.maps[side]
        return change if basis is None else basis.T @ change

    def lifted(self, factors: Pair) -> Pair:
        return self.lift(0, factors[0]), self.lift(1, factors[1])

    def products(self, matrix: Sparse) -> Multiply:
        """With U' matrix V."""
        return lambda side, right: self.pull(side, matrix.product(side, self.lift(1 - side, right)))

    def counts(self, side: int, counts: Array) -> Array:
        """How much of the entries each coordinate gets, as a column."""
        basis = self.maps[side]
        return (counts if basis is None else counts @ basis**2)[:, None]

    def match(self, target: Sparse) -> tuple[float, float]:
        """For the least Z nearest to `target` on its cells: a bound on its nuclear norm, and the distance left."""
        if self.free:
            return target.nuclear_bound(), 0.0
        short = int(self.shape[1] <= self.shape[0])
        n, identity = self.shape[short], np.eye(self.shape[short])

        def on_cells(z: Array, own: float) -> Sparse:
            pair = z.reshape(-1, n), identity
            return target.plus_product(self.lifted(pair if short else pair[::-1]), own)

        def back(matrix: Sparse) -> Array:
            return self.products(matrix)(1 - short, identity).ravel()

        z = conjugate_gradients(lambda v: back(on_cells(v, 0)), back(target), lambda v: v, *_MATCH)
        return float(np.linalg.norm(z.reshape(-1, n), "nuc")), on_cells(z, -1).norm()
