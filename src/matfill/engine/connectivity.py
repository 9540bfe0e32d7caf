"""Which lines are joined by chains of entries."""

import numpy as np

from matfill.arrays import Array
from matfill.engine import kernels
from matfill.engine.core import Engine


def connected_blocks(engine: Engine) -> tuple[Array, Array]:
    """The block of each row and of each column, numbered from the one with most entries. Every line must have an entry."""
    root = np.arange(engine.shape[1])
    engine.fold(0, lambda block, parent: kernels.link_partners(block.indptr, block.index, parent), root)
    while not np.array_equal(root, root[root]):
        root = root[root]
    sizes = np.bincount(root, engine.counts[1])
    cols = np.argsort(np.argsort(-sizes, kind="stable"))[root]
    return cols[engine.stack(0, lambda block: block.index[block.indptr[:-1]])], cols
