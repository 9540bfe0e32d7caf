"""Entries in fixed blocks of whole rows, in an order that does not depend on the order they came in."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.cpu.jit import kernel, read_only
from matfill.engine.cpu.simd import prefetch
from matfill.engine.workers import Workers, spans

# From this many entries, smaller types are worth compiling the kernels for: an index of 16 bits where it
# fits, and values in single precision.
MANY = 2**24
_ROW_COST = 40  # solving a row costs about as much as this many entries
_BLOCKS = 64  # of a side, where their costs allow it: enough to keep 16 cores evenly busy
_BLOCK_COSTS = 2**15, 2**19  # below: a thread is not worth waking; above: Ctrl-C would wait
# A thread sorts at least this many entries, and this many for each line, since it needs a cursor for every line.
_SORTED, _SORTED_PER_LINE = 2**16, 8
_PAGE = 512  # numbers, at most, from one page of memory to the next
_MOVED = 2**18  # entries at a time, which bounds the copies of their partners


class Entries(NamedTuple):
    """In any order."""

    rows: Array
    cols: Array
    values: Array
    weights: Array  # empty if every weight is 1


@dataclass(frozen=True)
class Block:
    """The entries of rows `rows`, in compressed-row form."""

    rows: slice
    indptr: Array
    index: Array
    value: Array
    weight: Array  # empty if every weight is 1
    covariate: Array = field(default_factory=lambda: np.empty(0))  # a known part of each entry's estimate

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

    def part(self, first: int, stop: int) -> Block:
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
        later = cursor[np.uintp(key[min(e + 16, len(key) - 1)])]
        prefetch(index, later)
        prefetch(values, later)
        row = np.uintp(key[e])
        at = np.uintp(cursor[row])
        cursor[row] += 1
        index[at], values[at] = other[e], value[e]
        if len(weight):
            weights[at] = weight[e]


def _counts(key: Array, n: int, workers: Workers) -> tuple[list[slice], Array]:
    """Pieces of `key`, one for each thread at most, and how often each of 0 to n - 1 occurs in each."""
    pieces = spans(len(key), max(_SORTED, _SORTED_PER_LINE * n, len(key) // workers.threads))
    counts = np.zeros((len(pieces), n), np.int64)
    workers.map(lambda p: _count(key[pieces[p]], counts[p]), range(len(pieces)))
    return pieces, counts


def count_positions(positions: Array, n: int, workers: Workers) -> Array:
    """`np.bincount`, in parallel."""
    return _counts(read_only(np.asarray(positions, np.int32)), n, workers)[1].sum(axis=0)


def _group(
    key: Array,
    others: Callable[[slice], Array],
    value: Array,
    weight: Array,
    shape: tuple[int, int],
    workers: Workers,
    lines: Array | None = None,
) -> Block:
    """A stable counting sort by `key`. Its result does not depend on how the work is shared.

    `others` gives the partners of a stretch of the entries. `lines` are the keys to keep, in the order wanted.
    """
    key, value, weight = map(read_only, (key if key.dtype == np.uint16 else np.asarray(key, np.int32), value, weight))
    index = np.empty(len(key), np.uint16 if len(key) >= MANY and shape[1] <= 2**16 else np.int32)
    (pieces, cursors), order = _counts(key, shape[0], workers), slice(None) if lines is None else lines
    indptr, first = np.concatenate([[0], np.cumsum(cursors.sum(axis=0)[order])]), np.zeros(shape[0], np.int64)
    first[order] = indptr[:-1]
    for counts in cursors:
        counts[:], first = first, first + counts
    block = Block(slice(0, len(indptr) - 1), indptr, index, np.empty_like(value), np.empty_like(weight))

    def touch(piece: slice) -> None:  # or the threads would queue for the same new pages of memory
        for array in block.arrays[1:]:
            array[piece][::_PAGE] = 0

    def move(p: int) -> None:
        for first in range(pieces[p].start, pieces[p].stop, _MOVED):
            part = slice(first, min(first + _MOVED, pieces[p].stop))
            other = read_only(np.asarray(others(part), np.int32))
            _scatter(key[part], other, value[part], weight[part], cursors[p], block.index, block.value, block.weight)

    workers.map(touch, pieces)
    workers.map(move, range(len(pieces)))
    return block


def group_cells(own: Array, other: Array, shape: tuple[int, int]) -> tuple[Array, Array]:
    """(indptr, index) of a pattern."""
    block = _group(own, other.__getitem__, np.zeros(len(own)), np.empty(0), shape, Workers(1))
    return block.indptr, block.index


def _transpose(block: Block, n: int, workers: Workers, lines: Array | None = None) -> Block:
    def rows_of(entries: slice) -> Array:
        first, stop = np.searchsorted(block.indptr, [entries.start + 1, entries.stop]) - [1, 0]
        counts = np.diff(np.clip(block.indptr[first : stop + 1], entries.start, entries.stop))
        return np.repeat(np.arange(first, stop, dtype=np.int32), counts)

    return _group(block.index, rows_of, block.value, block.weight, (n, block.rows.stop), workers, lines)


def _order_repeats(block: Block) -> None:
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


def _cut(whole: Block, sizes: tuple[int, int] = _BLOCK_COSTS) -> list[Block]:
    cost = whole.indptr + _ROW_COST * np.arange(len(whole.indptr))
    size = int(np.clip(cost[-1] // _BLOCKS, *sizes))
    cuts = np.unique([*np.searchsorted(cost, [span.start for span in spans(int(cost[-1]), size)]), len(cost) - 1])
    return [whole.part(int(first), int(stop)) for first, stop in itertools.pairwise(cuts)]


def _by_row(entries: Entries, shape: tuple[int, int], workers: Workers, lines: Pair | None = None) -> Block:
    (rows, cols, values, weights), (row_lines, col_lines) = entries, lines or (None, None)
    block = _group(cols, rows.__getitem__, values, weights, shape[::-1], workers, col_lines)
    block = _transpose(block, shape[0], workers, row_lines)  # under one name, so that the first is freed
    workers.map(_order_repeats, _cut(block))
    return block


def row_blocks(entries: Entries, shape: tuple[int, int]) -> list[Block]:
    """For a worker process. These are large, since there every array of a megabyte costs page faults anew."""
    return _cut(_by_row(entries, shape, Workers(1)), (2**23, 2**23))


def build_blocks(
    entries: Entries, shape: tuple[int, int], workers: Workers, lines: Pair | None = None
) -> tuple[list[Block], list[Block]]:
    """The entries twice: by row and by column, each sorted by partner.

    `lines` has the positions that become each side's lines, in order. They must include all that have entries.
    """
    by_row = _by_row(entries, shape, workers, lines)
    return _cut(by_row), _cut(_transpose(by_row, len(lines[1]) if lines else shape[1], workers))


def dealt(entries: Entries, edges: list[int]) -> list[Entries]:
    """The entries of the rows between each two edges, with rows counted from the first."""
    hand = np.repeat(np.arange(len(edges) - 1, dtype=np.int32), np.diff(edges))[entries.rows]
    rows, cols = (
        _group(hand, own.__getitem__, entries.values, entries.weights, (len(edges) - 1, 2**31), Workers(1))
        for own in (entries.rows, entries.cols)
    )
    parts = (slice(*ends) for ends in itertools.pairwise(rows.indptr))
    return [
        Entries(rows.index[part] - first, cols.index[part], rows.value[part], rows.weight[part])
        for first, part in zip(edges, parts, strict=False)
    ]


def round_values(blocks: tuple[list[Block], list[Block]]) -> None:
    """Round the values of `build_blocks` to single precision.

    Both sides' values go where one side's were, so the memory in use never rises.
    """
    whole = blocks[0][0].value.base
    assert whole is not None
    free = whole.view(np.float32)
    for side in blocks:
        for at, block in enumerate(side):
            value, free = np.split(free, [len(block.value)])
            value[:] = block.value
            side[at] = replace(block, value=value)
