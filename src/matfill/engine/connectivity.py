"""Which lines are joined by chains of entries."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu import kernels


def numbered(root: Array, sizes: Array | None) -> Array:
    """From a union-find forest to each node's block, numbered from the largest."""
    while not np.array_equal(root, root[root]):
        root = root[root]
    return np.argsort(np.argsort(-np.bincount(root, sizes), kind="stable"))[root]


def connected_players(a: Array, b: Array, n: int) -> Array:
    """The group of each of `n` players, given who met whom."""
    root = np.arange(n)
    kernels.link_partners(np.arange(0, 2 * len(a) + 1, 2), np.column_stack([a, b]).astype(np.int32).ravel(), root)
    return numbered(root, None)
