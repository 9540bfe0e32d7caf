"""Which lines are joined by chains of entries."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu import kernels


def connected_players(a: Array, b: Array, n: int, sizes: Array | None = None) -> Array:
    """The group of each of `n` players, given who met whom. Groups are numbered from the largest in `sizes`."""
    root = np.arange(n)
    kernels.link_partners(np.arange(0, 2 * len(a) + 1, 2), np.column_stack([a, b]).astype(np.int32).ravel(), root)
    while not np.array_equal(root, root[root]):
        root = root[root]
    return np.argsort(np.argsort(-np.bincount(root, sizes), kind="stable"))[root]
