"""Pure functions of one block and some tables. An engine maps them over its blocks."""

import math
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.cpu import kernels
from matfill.engine.cpu.simd import padded


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def empty_table(height: int, width: int, dtype: Any) -> Array:
    return aligned((height, padded(width)), dtype)


def table(array: Array, dtype: Any = None) -> Array:
    """A copy in the form that kernels read by vector."""
    out = empty_table(len(array), array.shape[1], dtype or array.dtype)
    out[:, : array.shape[1]] = array
    return out


def own_table(array: Array) -> Array:
    """`table`, unless this processor's kernels can read the array as it is. Another machine's may be narrower."""
    return array if array.shape[1] == padded(array.shape[1]) and array.flags.c_contiguous else table(array)


def product(block: Block, coefficient: Array, right: Array) -> Array:
    """The block's pattern, holding `coefficient` (ones if it is empty), times the table `right`."""
    out, scratch = empty_table(len(block.indptr) - 1, right.shape[1], right.dtype), np.empty(kernels.CHUNK, right.dtype)
    kernels.sparse_product(block.indptr, block.index, coefficient, own_table(right), scratch, out)
    return out[:, : right.shape[1]]


def mask_product(block: Block, right: Array, scale: Array) -> Array:
    """With each row of the result times its `scale`."""
    return product(block, np.empty(0), right) * scale[block.rows]


def predictions(block: Block, own: Array, partner: Array) -> Array:
    """own @ partner.T at the block's entries. Both are tables over all rows of their side."""
    out = np.empty(len(block.index))
    kernels.entry_products(block.indptr, block.index, own_table(own[block.rows]), own_table(partner), out)
    return out


def weighted(block: Block, per_entry: Array) -> Array:
    return per_entry * block.weight if len(block.weight) else per_entry


def residual_product(
    block: Block, own: Array, partner: Array, right: Array, narrow: bool = False, scale: Array | None = None
) -> tuple[Array, Array]:
    """See `kernels.residual_product`. Each row of the product may have a `scale`."""
    rows = len(block.indptr) - 1
    out, squares = empty_table(rows, right.shape[1], own.dtype), np.empty(rows)
    tables = map(own_table, (own[block.rows], partner, right))
    kernels.residual_product(*block.arrays, *tables, narrow, np.empty(kernels.CHUNK, own.dtype), out, squares)
    if scale is not None:
        out *= scale[block.rows, None]
    return out[:, : right.shape[1]], squares


def value_product(block: Block, right: Array) -> Array:
    return product(block, block.value, right)


def weight_product(block: Block, right: Array) -> Array:
    return product(block, block.weight, right)


def curvature_product(block: Block, at: tuple[Array, Array], step: tuple[Array, Array], exact: bool) -> Array:
    """See `kernels.curvature_product`. Each pair holds this side's table and then the partners'."""
    out, scratch = (
        aligned((len(block.indptr) - 1, at[0].shape[1]), at[0].dtype),
        np.empty((2, kernels.CHUNK), at[0].dtype),
    )
    entries = block.indptr, block.index, block.value if exact else block.value[:0], block.weight
    kernels.curvature_product(*entries, at[0][block.rows], at[1], step[0][block.rows], step[1], *scratch, out)
    return out


def residuals(block: Block, own: Array, partner: Array) -> Array:
    """Each entry's value - prediction, times the root of its weight."""
    residual = block.value - predictions(block, own, partner)
    return residual * np.sqrt(block.weight) if len(block.weight) else residual


def line_moments(block: Block, at: tuple[Array, Array], step: tuple[Array, Array]) -> Array:
    """See `kernels.line_moments`."""
    out = np.empty((3, 3))
    kernels.line_moments(*block.arrays, at[0][block.rows], at[1], step[0][block.rows], step[1], out)
    return out


def cell_hash(rows: Array, cols: Array, salt: int) -> Array:
    """A number in [0, 1) for each cell that looks random. A cell and its mirror image get the same."""
    out = np.empty(len(rows), np.float32)
    kernels.hash_cells(np.asarray(rows, np.int32), np.asarray(cols, np.int32), np.uint64(salt), out)
    return out


def gathered(block: Block, rows: slice, indptr: Array, entries: Array) -> Block:
    """A block of some of this one's `entries`."""
    arrays = block.index, block.value, block.weight, block.covariate
    return Block(rows, indptr, *(each.take(entries) if len(each) else each for each in arrays))


def only(block: Block, keep: Array) -> Block:
    kept = np.flatnonzero(keep)
    return gathered(block, block.rows, np.searchsorted(kept, block.indptr), kept)


def selected(block: Block, salt: int, low: float, high: float) -> Block:
    """The entries whose cells hash to between `low` and `high`."""
    key = cell_hash(block.per_entry(np.arange(block.rows.stop)), block.index, salt)
    return only(block, (key >= low) & (key < high))


def weighted_squares(block: Block) -> float:
    return float(weighted(block, block.value) @ block.value)


def summaries(block: Block) -> tuple[Array, ...]:
    """See `kernels.row_summaries`."""
    out = np.zeros((6, len(block.indptr) - 1))
    kernels.row_summaries(block.indptr, block.value, out)
    return tuple(out)


def count_within(block: Block, low: float, high: float) -> Array:
    """How many of each row's values lie between `low` and `high`."""
    running = np.concatenate([[0], np.cumsum((block.value >= low) & (block.value <= high))])
    return np.diff(running[block.indptr])


def count_weights(block: Block, least: float) -> int:
    return int(np.count_nonzero(block.weight >= least))


def linked_partners(block: Block, partners: int) -> Array:
    """Two rows of partners. Their pairs join the same partners as the block's rows do, but are far fewer."""
    parent = np.arange(partners)
    kernels.link_partners(block.indptr, block.index, parent)
    joined = np.flatnonzero(parent != np.arange(partners))
    return np.array([joined, parent[joined]], np.int32)


def first_partners(block: Block) -> Array:
    return block.index[block.indptr[:-1]]


def standardised(block: Block, own: bool, centre: Array, scale: Array) -> Block:
    """Replace each value by (value - centre) / scale, which are given per row (`own`), per partner, or once."""
    for operation, array in (np.subtract, centre), (np.divide, scale):
        operation(
            block.value,
            array if not array.ndim else block.per_entry(array) if own else array[block.index],
            out=block.value,
        )
    return block
