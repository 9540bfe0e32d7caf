"""Passes over lines that each read a few unknowns, such as games that read their players' scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.cpu import regressors as kernels
from matfill.engine.workers import Workers, spans

_CACHED = 2**15  # lines whose temporary arrays stay in cache
# A sum is taken in at most this many pieces, since each has a result of its own, and a piece has at least this many
# lines, or it would not repay a thread.
_PIECES, _LEAST_LINES = 8, 2**16


@dataclass(frozen=True)
class Regressors:
    """A sparse matrix D of lines by unknowns. Line e has `values[:, e]` in `columns[:, e]`, padded with zeros.

    As with an `Engine`, the result of a pass does not depend on the number of threads.
    """

    columns: Array
    values: Array
    size: int  # the number of unknowns
    workers: Workers

    def __len__(self) -> int:
        return self.columns.shape[1]

    def widened(self, columns: Array, values: Array, more: int) -> Regressors:
        """With `more` unknowns, whose `columns` count from the first of them."""
        return replace(
            self,
            columns=np.concatenate([self.columns, self.size + columns], dtype=np.int32),
            values=np.concatenate([self.values, values]),
            size=self.size + more,
        )

    def map(self, function: Callable[[slice, Array, Array], tuple[Array, ...]], mean: Array, variance: Array) -> Array:
        """The results of `function(lines, their means, their variances)` for independent unknowns, as rows."""

        def piece(lines: slice) -> tuple[Array, ...]:
            means, variances = np.empty((2, lines.stop - lines.start))
            kernels.read(self.columns, self.values, lines.start, mean, variance, means, variances)
            return function(lines, means, variances)

        pieces = self.workers.map(piece, spans(len(self), _CACHED))
        out = np.empty((len(pieces[0]), len(self)))
        for row, parts in zip(out, zip(*pieces, strict=True), strict=True):
            np.concatenate(parts, out=row)
        return out

    def times(self, right: Array) -> Array:
        """D right."""
        return self.map(lambda _, means, __: (means,), right, right)[0]

    def sums(self, slope: Array, weight: Array) -> Pair:
        """D' slope, and the diagonal of D' diag(weight) D."""
        gradient, diagonal = self._total(kernels.gather, (self.size, 2), slope, weight).T.copy()
        return gradient, diagonal

    def normal_product(self, weight: Array, right: Array) -> Array:
        """D' diag(weight) D right."""
        return self._total(kernels.normal_product, (self.size,), weight, right)

    def gram(self, weight: Array) -> Array:
        """D' diag(weight) D."""
        half = self._total(kernels.half_gram, (self.size, self.size), weight)
        return half + half.T

    def cross_gram(self, ends: Array, blocks: Array, own: Array, other: Array) -> Array:
        """D' W D, for a W with nothing on its diagonal; see `kernels.half_cross_gram`."""
        half = np.zeros((self.size, self.size))
        kernels.half_cross_gram(self.columns, self.values, ends, blocks, own, other, half)
        return half + half.T

    def pooled(self, weight: Array, pools: Array) -> Any:
        """The weighted sum of each pool's lines, as a sparse matrix."""
        from scipy.sparse import csr_array

        starts = np.arange(0, self.columns.size + 1, len(self.columns))
        whole = csr_array((self.values.T.ravel(), self.columns.T.ravel(), starts), (len(self), self.size))
        return csr_array((weight, (pools, np.arange(len(self))))) @ whole

    def _total(self, kernel: Callable[..., None], shape: tuple[int, ...], *args: Array) -> Array:
        def piece(lines: slice) -> Array:
            out = np.zeros(shape)
            kernel(self.columns, self.values, lines.start, lines.stop, *args, out)
            return out

        size = max(_LEAST_LINES, len(self) // _PIECES, int(np.prod(shape)))
        first, *rest = self.workers.map(piece, spans(len(self), size))
        return sum(rest, first)
