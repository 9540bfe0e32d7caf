"""Entries in fixed blocks of whole rows, in an order that does not depend on the order they came in."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from matfill.arrays import Array
from matfill.engine.jit import kernel, read_only
from matfill.engine.workers import Workers, spans

_ROW_COST = 40  # solving a row costs about as much as this many entries
_BLOCK_COSTS = 2**15, 2**19  # below: a thread is not worth waking; above: Ctrl-C would wait


@dataclass(frozen=True)
class Block:
    """The entries of rows `rows`, in compressed-row form."""

    rows: slice
    indptr: Array
    index: Array
    value: Array
    weight: Array  # empty if every weight is 1
    covariate: Array = field(default_factory=lambda: np.empty(0))  # a further regressor, such as playing at home

    @property
    def counts(self) -> Array:
        return np.diff(self.indptr)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """As kernels take them."""
        return self.indptr, self.index, self.value, self.weight

    def __sizeof__(self) -> int:
        """Dask goes by this when it decides what to move, and would otherwise take a block to be free."""
        return sum(array.nbytes for array in self.arrays)

    def per_entry(self, per_row: Array) -> Array:
        """An array over all rows, repeated for each entry of this block."""
        return np.repeat(per_row[self.rows], self.counts, axis=0)

    def part(self, first: int, stop: int) -> "Block":
        """A view of some of the rows, counted from this block's first."""
        entries = slice(self.indptr[first], self.indptr[stop])
        rows = slice(self.rows.start + first, self.rows.start + stop)
        indptr = self.indptr[first : stop + 1] - entries.start
        return Block(rows, indptr, self.index[entries], self.value[entries], self.weight[entries])


@kernel
def _count(key: Array, out: Array) -> None:
    for e in range(len(key)):
        out[np.uintp(key[e])] += 1


@kernel
def _scatter(
    key: Array, other: Array, value: Array, weight: Array, cursor: Array, index: Array, values: Array, weights: Array
) -> None:
    for e in range(len(key)):
        row = np.uintp(key[e])
        at = np.uintp(cursor[row])
        cursor[row] += 1
        index[at], values[at] = other[e], value[e]
        if len(weight):
            weights[at] = weight[e]


def _group(key: Array, other: Array, value: Array, weight: Array, n: int, workers: Workers) -> Block:
    """A stable counting sort by `key`. Its result does not depend on how the work is shared."""
    key, other, value, weight = map(read_only, (key, other, value, weight))
    pieces = spans(len(key), max(2**16, 4 * n, len(key) // workers.threads))
    cursors = np.zeros((len(pieces), n), np.int64)
    workers.map(lambda p: _count(key[pieces[p]], cursors[p]), range(len(pieces)))
    indptr = np.concatenate([[0], np.cumsum(cursors.sum(axis=0))])
    cursors = np.cumsum(cursors, axis=0) - cursors + indptr[:-1]
    block = Block(slice(0, n), indptr, np.empty_like(other), np.empty_like(value), np.empty_like(weight))

    def move(p: int) -> None:
        part = pieces[p]
        _scatter(key[part], other[part], value[part], weight[part], cursors[p], block.index, block.value, block.weight)

    workers.map(move, range(len(pieces)))
    return block


def group_cells(own: Array, other: Array, n: int) -> tuple[Array, Array]:
    """(indptr, index) of a pattern."""
    block = _group(
        np.asarray(own, np.int32), np.asarray(other, np.int32), np.zeros(len(own)), np.empty(0), n, Workers(1)
    )
    return block.indptr, block.index


def _transpose(block: Block, n: int, workers: Workers) -> Block:
    rows = block.per_entry(np.arange(block.rows.stop, dtype=np.int32))
    return _group(block.index, rows, block.value, block.weight, n, workers)


def _order_repeats(block: Block) -> Block:
    """Sort the measurements of each repeated cell, the one order that the counting sorts leave open."""
    same = np.zeros(len(block.index) + 1, bool)
    same[1:-1] = block.index[1:] == block.index[:-1]
    same[block.indptr] = False
    if same.any():
        at = np.flatnonzero(same[:-1] | same[1:])
        arrays = [block.weight, block.value] if len(block.weight) else [block.value]
        order = at[np.lexsort([*(array[at] for array in arrays), np.cumsum(~same[at])])]
        for array in arrays:
            array[at] = array[order]
    return block


def _cut(whole: Block) -> list[Block]:
    cost = whole.indptr + _ROW_COST * np.arange(len(whole.indptr))
    size = int(np.clip(cost[-1] // 8, *_BLOCK_COSTS))
    cuts = np.unique([*np.searchsorted(cost, [span.start for span in spans(int(cost[-1]), size)]), len(cost) - 1])
    return [whole.part(int(first), int(stop)) for first, stop in itertools.pairwise(cuts)]


def _by_row(rows: Array, cols: Array, values: Array, weights: Array, shape: tuple[int, int], workers: Workers) -> Block:
    by_col = _group(np.asarray(cols, np.int32), np.asarray(rows, np.int32), values, weights, shape[1], workers)
    return _order_repeats(_transpose(by_col, shape[0], workers))


def row_blocks(
    rows: Array, cols: Array, values: Array, weights: Array, shape: tuple[int, int], workers: Workers
) -> list[Block]:
    return _cut(_by_row(rows, cols, values, weights, shape, workers))


def build_blocks(
    rows: Array, cols: Array, values: Array, weights: Array | None, shape: tuple[int, int], workers: Workers
) -> tuple[list[Block], list[Block]]:
    """The entries twice: by row and by column, each sorted by partner."""
    by_row = _by_row(rows, cols, values, np.empty(0) if weights is None else weights, shape, workers)
    return _cut(by_row), _cut(_transpose(by_row, shape[1], workers))
