"""Hiding some of a block's entries."""

from collections.abc import Callable

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.cpu.operations import gathered, only
from matfill.engine.cpu.row_solves import Partners, solve_rows

type Hides = Callable[[Array, Array], Array]  # from cells' rows and columns to whether each is hidden


def _hidden(block: Block, side: int, hides: Hides) -> Array:
    own = block.per_entry(np.arange(block.rows.stop, dtype=np.int32))
    return hides(block.index, own) if side else hides(own, block.index)


def hidden_entries(block: Block, hides: Hides) -> tuple[Array, Array, Array]:
    part = only(block, _hidden(block, 0, hides))
    return part.per_entry(np.arange(block.rows.stop)), part.index.astype(np.int32), part.value


def rest(block: Block, side: int, hides: Hides) -> tuple[Block, Array]:
    """The other entries, and their count in each row."""
    kept = only(block, ~_hidden(block, side, hides))
    return kept, kept.counts


def solve_without(
    block: Block,
    side: int,
    lines: Array,
    hides: Hides,
    partners: Partners,
    precision: Array,
    prior_mean: Array,
    prior_precision: Array,
    pairs: Array,
) -> tuple[Array, ...]:
    """`solve_rows` for those of `lines` that the block holds. `precision` and `prior_mean` are over `lines`."""
    own = slice(*np.searchsorted(lines, [block.rows.start, block.rows.stop]))
    rows = lines[own] - block.rows.start
    counts = block.counts[rows]
    indptr = np.concatenate([[0], np.cumsum(counts)])
    entries = np.repeat(block.indptr[rows] - indptr[:-1], counts) + np.arange(indptr[-1])
    cells = np.repeat(lines[own].astype(np.int32), counts), block.index[entries]
    kept = np.flatnonzero(~hides(*cells[:: 1 - 2 * side]))
    chosen = gathered(block, own, np.searchsorted(kept, indptr), entries[kept])
    return solve_rows(chosen, partners, precision, prior_mean, prior_precision, pairs)
