"""What every engine can do with a matrix's entries: its named passes.

Side 0 holds the entries by row and side 1 by column. A pass works on the lines of one side, whose *partners* are the
lines of the other. Its result does not depend on the number of threads or workers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.blocks import Block
from matfill.engine.connectivity import connected_players
from matfill.engine.cpu import extremes, masks, neighbours, operations, reweighting, weak_zeros
from matfill.engine.cpu.extremes import Extremes, Marked
from matfill.engine.cpu.masks import Hides
from matfill.engine.cpu.neighbours import Links
from matfill.engine.cpu.operations import empty_table, own_table
from matfill.engine.cpu.reweighting import Working, WorkingSums
from matfill.engine.cpu.row_solves import Partners, solve_rows
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers


class Engine(ABC):
    """A subclass says where the blocks of entries are, and how a function reaches them.

    Attributes:
        counts: the entries of each line, for each side.
        local: whether the entries are in this process, as Gauss-Newton needs them to be.
        rounded: whether the values are kept in single precision.
        has_covariate: whether each entry has a known part of its estimate, such as a home advantage.
    """

    local: bool
    rounded = has_covariate = False

    def __init__(self, parts: tuple[list[Any], list[Any]], counts: Pair, workers: Workers) -> None:
        self._parts, self.counts, self.workers = parts, counts, workers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.counts[0]), len(self.counts[1])

    @cached_property
    def size(self) -> int:
        return int(self.counts[0].sum())

    def solve_rows(
        self, side: int, partners: Partners, precision: Array, prior: Pair, pairs: Array
    ) -> tuple[Array, ...]:
        """Each line's Gaussian posterior. See `row_solves.solve_moments`.

        `prior` is each line's mean and the precision of each coordinate.
        """
        return self._stack(side, solve_rows, partners, precision, *prior, pairs)

    def solve_without(
        self, side: int, lines: Array, hides: Hides, partners: Partners, precision: Array, prior: Pair, pairs: Array
    ) -> tuple[Array, ...]:
        """`solve_rows` for some sorted `lines`, without what `hides` names."""
        own = precision[lines], prior[0][lines]
        parts = self._map(side, masks.solve_without, side, lines, hides, partners, *own, prior[1], pairs)
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def solve_choices(
        self, side: int, partners: Array, diagonal: Array, confidence: float, steps: int, start: Array
    ) -> Array:
        """Each line's vector where unseen cells are weak zeros. See `weak_zeros.solve_choices`."""
        return self._stack(side, weak_zeros.solve_choices, partners, diagonal, confidence, steps, start)

    def regress_on_neighbours(
        self, rows: Links, ridges: Array, discount: Array, most: Array
    ) -> tuple[Array, Array, Array]:
        """Each column's nearest neighbours, as (indptr, index), and their weights under each of its `ridges`.

        See `neighbours.cooccurrences` for the other arguments.
        """
        rarity = np.argsort(np.argsort(-self.counts[1], kind="stable")).astype(np.int32)
        parts = self._map(1, neighbours.cooccurrences, rows, rarity, discount, most)
        nearest, gram = (Links.stacked([part.pop(0) for part in parts]) for _ in range(2))
        squares = np.bincount(rows.partner, np.repeat(rows.value, self.counts[0]), self.shape[1])
        diagonal = (squares[:, None] + ridges).astype(np.float32)
        weights = self._map(1, neighbours.regressions, nearest, gram, rarity, diagonal)
        return nearest.indptr, nearest.partner, np.concatenate(weights, axis=1)

    def residual_product(self, side: int, factors: Pair, right: Array, scales: Pair | None = None) -> Array:
        """The sparse matrix of weighted residuals about X Y', or for side 1 its transpose, times `right`.

        Each line may have a factor in `scales`.
        """
        own, partner = self.table(factors[side]), self.table(factors[1 - side])
        scaled = self.table(right, own.dtype, scales[1 - side] if scales else None)
        narrow, scale = factors[0].shape[1] <= 2, scales[side] if scales else None
        product = self._stack(side, operations.residual_product, own, partner, scaled, narrow, scale)[0]
        return product[:, : right.shape[1]]

    def weight_product(self, side: int, right: Array) -> Array:
        """The sparse matrix of the entries' weights, times `right`."""
        return self._stack(side, operations.weight_product, own_table(right))[:, : right.shape[1]]

    def mask_product(self, side: int, right: Array, scales: Pair) -> Array:
        """In single precision, the 0/1 matrix of known cells times `right`. Each line has a factor in `scales`."""
        scaled = self.table(right, np.float32, scales[1 - side])
        return self._stack(side, operations.mask_product, scaled, scales[side][:, None])[:, : right.shape[1]]

    def summaries(self, side: int, without: Marked | None = None) -> Summary:
        """Plain statistics of each line's values."""
        marked = Marked(*np.zeros((3, 0), int)) if without is None else without.seen_by(side)
        return Summary(*self._stack(side, extremes.summaries_without, marked))

    def count_within(self, side: int, low: float, high: float) -> Array:
        """How many of each line's values lie between `low` and `high`."""
        return self._stack(side, operations.count_within, low, high)

    def count_weights(self, least: float) -> int:
        """How many entries have been given a weight of at least this."""
        return sum(self._map(0, operations.count_weights, least))

    def connected_blocks(self) -> Pair:
        """The block of each row and of each column, from the one with most entries. Every line must have an entry."""
        a, b = np.hstack(self._map(0, operations.linked_partners, self.shape[1]))
        cols = connected_players(a, b, self.shape[1], self.counts[1])
        return cols[self._stack(0, operations.first_partners)], cols

    def extreme_values(self, side: int, summary: Summary, least: float) -> Extremes:
        """The entries that are over `least` deviations from their line's mean."""
        return self._joined(side, extremes.extreme_values, summary.mean, summary.deviation + 1e-300, least)

    def extreme_residuals(self, side: int, factors: Pair, deviations: Pair, least: float, sample: int) -> Extremes:
        """The entries over `least` times the product of their lines' `deviations` from X Y', and a `sample` of all."""
        order, step = slice(None, None, 1 - 2 * side), 1 << (self.size // sample).bit_length()
        tables = tuple(map(self.table, factors))[order]
        return self._joined(side, extremes.extreme_residuals, tables, deviations[order], least, step)

    def hold_out(self, hides: Hides) -> tuple[Array, Array, Array]:
        """The rows, columns and values of the entries that `hides` names."""
        rows, cols, values = map(np.concatenate, zip(*self._map(0, masks.hidden_entries, hides), strict=True))
        return rows, cols, values

    def without(self, hides: Hides) -> Self:
        """An engine with its own copy of the other entries."""
        (rows, first), (cols, second) = (self._reworked(s, masks.rest, s, hides) for s in (0, 1))
        other = self._with_parts((rows, cols))
        other.counts = np.concatenate(first), np.concatenate(second)
        vars(other).pop("size", None)
        return other

    def downweighted(self, marked: Marked, factors: Array) -> Self:
        """An engine in which the weights of the `marked` entries are multiplied by `factors`."""
        if not len(factors):
            return self
        rows, cols = (self._reworked(s, extremes.downweighted, marked.seen_by(s), factors)[0] for s in (0, 1))
        return self._with_parts((rows, cols))

    def reweight(self, side: int, working: Working, into: Self) -> tuple[Self, WorkingSums]:
        """The engine `into`, but with a likelihood's working weights and targets for our values on one side."""
        parts, sums = self._reworked(side, reweighting.reweighted, working.seen_by(side))
        both = (into._parts[0], parts) if side else (parts, into._parts[1])
        return into._with_parts(both), WorkingSums(*np.sum(sums, axis=0))

    def standardise(self, side: int, centre: Array, scale: Array) -> None:
        """Replace each value by (value - centre) / scale, in place. These are for each line of `side`, or for all."""
        for s in 0, 1:
            self._parts[s][:] = self._rewritten(s, operations.standardised, s == side, centre, scale)

    def table(self, array: Array, dtype: Any = None, scales: Array | None = None) -> Array:
        """A copy in the form that kernels read, with each row times its factor in `scales`."""
        out = empty_table(len(array), array.shape[1], dtype or array.dtype)
        return self.workers.fill(out, lambda rows: array[rows] if scales is None else array[rows] * scales[rows, None])

    def transposed(self) -> Self:
        other = self._with_parts(self._parts[::-1])
        other.counts = self.counts[::-1]
        return other

    def _with_parts(self, parts: tuple[list[Any], list[Any]]) -> Self:
        other = copy(self)
        other._parts = parts
        return other

    def _joined(self, side: int, operation: Callable[..., Extremes], *args: Any) -> Extremes:
        return Extremes(*map(np.concatenate, zip(*self._map(side, operation, *args), strict=True)))

    @abstractmethod
    def _map[R](self, side: int, operation: Callable[..., R], *args: Any) -> list[R]:
        """`operation(block, *args)` for each block of a side."""

    @abstractmethod
    def _stack(self, side: int, operation: Callable[..., Any], *args: Any) -> Any:
        """`_map` for an operation that returns an array over the block's rows, or a tuple of them."""

    @abstractmethod
    def _rewritten(self, side: int, operation: Callable[..., Block], *args: Any) -> list[Any]:
        """A side's parts after an operation that returns a block, and may overwrite the old one's values."""

    @abstractmethod
    def _reworked[R](
        self, side: int, operation: Callable[..., tuple[Block, R]], *args: Any
    ) -> tuple[list[Any], list[R]]:
        """A side's new parts, and the small results, of an operation that returns a block and such a result."""
