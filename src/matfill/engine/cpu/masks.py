"""Hiding some of a block's entries."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.cpu.operations import only

Hides: TypeAlias = Callable[[Array, Array], Array]  # from cells' rows and columns to whether each is hidden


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


def on_the_rest(block: Block, side: int, hides: Hides, operation: Callable[..., Any], *args: Any) -> Any:
    return operation(rest(block, side, hides)[0], *args)
