"""One side's approximate posterior: an independent Gaussian for each row."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.cpu.operations import empty_table
from matfill.engine.cpu.row_solves import Partners
from matfill.engine.workers import Workers, row_spans
from matfill.structures.coupling import Coupling


@cache
def covariance_pairs(size: int, full: bool) -> Array:
    """The (a, b), a >= b, of the covariances that are kept. The diagonal comes first."""
    diagonal = np.repeat(np.arange(size), 2).reshape(-1, 2)
    return np.concatenate([diagonal, np.transpose(np.tril_indices(size if full else 0, -1))])


@dataclass
class RowPosterior:
    mean: Array
    packed_cov: Array  # a table of each row's covariances at `pairs`
    full: bool  # False: only the variances are kept
    precision: Array  # entry (i, j) has noise precision `precision[i]` times its partner's
    # A row is surer of its own entries than its variances alone imply. Without this factor, its partners would take
    # the difference for noise, and shrink too far.
    narrowing: Array

    @classmethod
    def empty(cls, rows: int) -> RowPosterior:
        mean, packed_cov = np.zeros((2, rows, 0), np.float32)
        return cls(mean, packed_cov, False, np.ones(rows), np.ones(rows))

    @property
    def pairs(self) -> Array:
        return covariance_pairs(self.mean.shape[1], self.full)

    @property
    def variance(self) -> Array:
        return self.packed_cov[:, : self.mean.shape[1]]

    def as_met(self, coupling: Coupling, side: int) -> Pair:
        """`pairs` as the coordinates of `side` that they meet, and the sign that each covariance has there."""
        meets, sign = coupling.destination(side)
        return meets[self.pairs], sign[self.pairs].prod(axis=1).astype(self.mean.dtype)

    def as_partners(self, coupling: Coupling, side: int, workers: Workers) -> Partners:
        """These rows as the regressors of the rows of `side`."""
        (pairs, signs), dtype = self.as_met(coupling, side), self.mean.dtype
        high, low = pairs.max(axis=1), pairs.min(axis=1)
        regressors = empty_table(len(self.mean), coupling.size + 1, dtype)
        return Partners(
            workers.fill(regressors, lambda rows: coupling.regressors(side, self.mean[rows])),
            coupling.size + 1,
            np.stack([self.precision, self.precision * (1 if self.full else self.narrowing)], axis=1, dtype=dtype),
            self.packed_cov,
            high * (high + 1) // 2 + low,
            signs,
        )

    def moments(self, weight: Array, centred: bool, workers: Workers) -> tuple[Array, Array]:
        """The second moment of the means and the mean of the covariances, under row weights that sum to 1."""
        weight = weight.astype(self.mean.dtype)

        def gather(rows: slice) -> tuple[Array, Array, Array]:
            mean = self.mean[rows]
            return weight[rows] @ mean, (mean.T * weight[rows]) @ mean, weight[rows] @ self.packed_cov[rows]

        centre, second, packed_cov = workers.total(gather, *self.mean.shape)
        covariance = packed_cov[self._square()] if self.full else np.diag(packed_cov[: len(second)])
        return second - centred * np.outer(centre, centre), covariance

    def change_basis(self, basis: Array, workers: Workers, exact: bool) -> None:
        """z -> z @ basis. Unless `exact`, the covariances are about to be recomputed, so only variances follow."""
        basis = basis.astype(self.mean.dtype)
        (old, new), height, full = basis.shape, len(self.mean), self.full and exact
        square, pairs = self._square().ravel(), covariance_pairs(new, full)

        def turned(rows: slice) -> Array:
            if not full:
                return self.variance[rows] @ basis**2
            whole = self.packed_cov[rows].take(square, axis=1)
            half = (whole.reshape(-1, old) @ basis).reshape(len(whole), old, new)
            return (basis.T @ half).reshape(len(whole), new * new).take(pairs[:, 0] * new + pairs[:, 1], axis=1)

        self.packed_cov, self.full = workers.fill(empty_table(height, len(pairs), basis.dtype), turned), full
        self.mean = workers.product(self.mean, basis)

    def grow(self, mean: Array, workers: Workers) -> None:
        """Add coordinates that are, for the moment, known exactly."""
        old, new = self.mean.shape[1], self.mean.shape[1] + mean.shape[1]
        self.full &= old > 1  # one coordinate has no covariances, so it needs no room for the new ones'
        packed_cov = empty_table(len(mean), len(covariance_pairs(new, self.full)), self.mean.dtype)
        whole = np.empty((len(mean), new), self.mean.dtype)

        def copy(rows: slice) -> None:
            whole[rows, :old], whole[rows, old:] = self.mean[rows], mean[rows]
            packed_cov[rows, :old] = self.variance[rows]
            packed_cov[rows, new : new + len(self.pairs) - old] = self.packed_cov[rows, old : len(self.pairs)]

        workers.map(copy, row_spans(*whole.shape))
        self.mean, self.packed_cov = whole, packed_cov

    def _square(self) -> Array:
        """For each cell of a covariance matrix, its column in `packed_cov`."""
        square = np.zeros((self.mean.shape[1],) * 2, int)
        square[tuple(self.pairs.T)] = square[tuple(self.pairs.T[::-1])] = np.arange(len(self.pairs))
        return square
