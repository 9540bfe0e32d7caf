"""Which lines are joined by chains of entries."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu import kernels
from matfill.engine.local import Engine


def _numbered(root: Array, sizes: Array | None) -> Array:
    """From a union-find forest to each node's block, numbered from the largest."""
    while not np.array_equal(root, root[root]):
        root = root[root]
    return np.argsort(np.argsort(-np.bincount(root, sizes), kind="stable"))[root]


def connected_blocks(engine: Engine) -> tuple[Array, Array]:
    """The block of each row and of each column, from the one with most entries. Every line must have an entry."""
    root = np.arange(engine.shape[1])
    engine.fold(0, lambda block, parent: kernels.link_partners(block.indptr, block.index, parent), root)
    cols = _numbered(root, engine.counts[1])
    return cols[engine.stack(0, lambda block: block.index[block.indptr[:-1]])], cols


def connected_players(a: Array, b: Array, n: int) -> Array:
    """The group of each of `n` players, given who met whom."""
    root = np.arange(n)
    kernels.link_partners(np.arange(0, 2 * len(a) + 1, 2), np.column_stack([a, b]).astype(np.int32).ravel(), root)
    return _numbered(root, None)
