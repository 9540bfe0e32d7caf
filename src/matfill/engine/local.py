"""The engine: a matrix's entries, and `map`, the one way to reach them."""

import threading
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block, Entries, build_blocks, round_values
from matfill.engine.cpu.operations import aligned
from matfill.engine.workers import Workers

R = TypeVar("R")
_FEW = 2**16


class Rounded(Exception):
    """A fit has come to need the precision that `Engine.round` gave up."""


class Engine:
    """Side 0 holds the entries by row and side 1 by column. Results come in block order on any thread count."""

    local = True  # whether blocks can be had in this process
    rounded = False

    def __init__(self, blocks: tuple[list[Block], list[Block]], workers: Workers) -> None:
        self._blocks = blocks
        self.workers = workers
        self.counts = tuple(np.concatenate([block.counts for block in side]) for side in blocks)
        self.shape = len(self.counts[0]), len(self.counts[1])
        self.size = int(self.counts[0].sum())

    @classmethod
    def build(
        cls,
        rows: Array,
        cols: Array,
        values: Array,
        weights: Array | None,
        shape: tuple[int, int],
        workers: Workers,
        covariate: Array | None = None,
    ) -> "Engine":
        sortable = values if covariate is None else np.arange(float(len(rows)))
        entries = Entries(rows, cols, sortable, np.empty(0) if weights is None else weights)
        engine = cls(build_blocks(entries, shape, workers), workers)
        if covariate is None:
            return engine

        def gathered(block: Block) -> Block:  # the entries' numbers were sorted in place of their values
            numbers = block.value.astype(np.intp)
            return replace(block, value=values[numbers], covariate=covariate[numbers])

        return engine.derived(gathered)

    def round(self) -> None:
        """Keep the values in single precision, which saves a third of the memory. Not with a covariate."""
        round_values(self._blocks)
        self.rounded = True

    def transposed(self) -> "Engine":
        other = self.with_blocks(self._blocks[::-1])
        other.counts, other.shape = self.counts[::-1], self.shape[::-1]
        return other

    def derived(self, operation: Callable[..., Block], *args: Any) -> "Engine":
        """An engine whose blocks are `operation(block, *args)`."""
        return Engine((self.map(0, operation, *args), self.map(1, operation, *args)), self.workers)

    def with_blocks(self, blocks: tuple[list[Block], list[Block]]) -> "Engine":
        """An engine of the same cells with other values."""
        other = copy(self)
        other._blocks = blocks
        return other

    def with_side(self, side: int, blocks: list[Block]) -> "Engine":
        return self.with_blocks((self._blocks[0], blocks) if side else (blocks, self._blocks[1]))

    def reworked(self, side: int, operation: Callable[..., tuple[Block, R]], *args: Any) -> tuple[list[Block], list[R]]:
        """`map` for an operation that returns a new block and a small result. The blocks are for `with_side`."""
        blocks, results = zip(*self.map(side, operation, *args), strict=True)
        return list(blocks), list(results)

    @property
    def has_covariate(self) -> bool:
        return any(len(block.covariate) for block in self._blocks[0])

    def zipped(self, other: "Engine", operation: Callable[..., R], sides: tuple[tuple[Any, ...], ...]) -> list[list[R]]:
        """`operation(block, other's block, *args)` with an engine of the same cells, for each `args` in `sides`."""
        pairs = [(list(zip(self._blocks[s], other._blocks[s], strict=True)), args) for s, args in enumerate(sides)]
        return [self.workers.map(lambda pair, args=args: operation(*pair, *args), blocks) for blocks, args in pairs]  # type: ignore[misc]

    def fold(self, side: int, operation: Callable[..., None], state: Array) -> None:
        """`operation(block, state)` for one block after another."""
        fold_blocks(self._blocks[side], self.workers, operation, state)

    def light(self) -> "Engine":
        """This engine for cheap operations, which on few entries would not repay waking a thread."""
        return self if self.size > _FEW else Engine((_merged(self._blocks[0]), _merged(self._blocks[1])), self.workers)

    def map(self, side: int, operation: Callable[..., R], *args: Any) -> list[R]:
        """`operation(block, *args)` for each block of a side."""
        return map_blocks(self._blocks[side], self.workers, operation, *args)

    def stack(self, side: int, operation: Callable[..., Any], *args: Any) -> Any:
        """`map` for an operation that returns an array over the block's rows, or a tuple of them."""
        return stack_blocks(self._blocks[side], self.workers, operation, *args)

    def rewrite(self, side: int, operation: Callable[..., Block], *args: Any) -> None:
        """Replace each block of a side by `operation(block, *args)`."""
        self._blocks[side][:] = self.map(side, operation, *args)


def _merged(blocks: list[Block]) -> list[Block]:
    indptr = np.concatenate([[0], *(block.counts for block in blocks)]).cumsum()
    arrays = (
        np.concatenate([getattr(block, name) for block in blocks]) for name in ("index", "value", "weight", "covariate")
    )
    return [Block(slice(0, len(indptr) - 1), indptr, *arrays)]


# The engine's passes over the blocks that one process holds. A cluster runs them on each worker.
def map_blocks(blocks: list[Block], workers: Workers, operation: Callable[..., R], *args: Any) -> list[R]:
    return workers.map(lambda block: operation(block, *args), blocks)


def fold_blocks(blocks: list[Block], _: Workers, operation: Callable[..., None], state: Array) -> Array:
    for block in blocks:
        operation(block, state)
    return state


def stack_blocks(blocks: list[Block], workers: Workers, operation: Callable[..., Any], *args: Any) -> Any:
    if len(blocks) == 1:
        return operation(blocks[0], *args)
    stacked = Stacked(slice(blocks[0].rows.start, blocks[-1].rows.stop))
    workers.map(lambda block: stacked.put(block.rows, operation(block, *args)), blocks)
    return stacked.result()


class Stacked:
    """Gathers blocks' results as they come, so that they are never all held twice."""

    def __init__(self, rows: slice) -> None:
        self._first, self._height, self._lock = rows.start, rows.stop - rows.start, threading.Lock()
        self._arrays: list[Array] = []

    def put(self, rows: slice, result: Array | tuple[Array, ...]) -> None:
        parts = result if isinstance(result, tuple) else (result,)
        with self._lock:
            self._single = parts is not result
            self._arrays = self._arrays or [aligned((self._height, *part.shape[1:]), part.dtype) for part in parts]
        for array, part in zip(self._arrays, parts, strict=True):
            array[rows.start - self._first : rows.stop - self._first] = part

    def result(self) -> Any:
        return self._arrays[0] if self._single else tuple(self._arrays)
