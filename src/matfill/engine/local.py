"""The engine whose entries are in this process."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.base import Engine
from matfill.engine.blocks import Block, Entries, build_blocks, round_values
from matfill.engine.cpu.operations import aligned, selected
from matfill.engine.workers import Workers

_FEW = 2**16  # entries, on which a cheap pass does not repay waking a thread


class Rounded(Exception):
    """A fit has come to need the precision that `LocalEngine.round` gave up."""


class LocalEngine(Engine):
    """It adds what Gauss-Newton needs, in `split`, `light`, `misfit.Misfit` and `sparse.Sparse`."""

    local = True

    def __init__(self, blocks: tuple[list[Block], list[Block]], workers: Workers) -> None:
        first, second = (np.concatenate([block.counts for block in side]) for side in blocks)
        super().__init__(blocks, (first, second), workers)
        self.has_covariate = any(len(block.covariate) for block in blocks[0])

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
        lines: Pair | None = None,
    ) -> LocalEngine:
        """See `build_blocks` for `lines`."""
        sortable = values if covariate is None else np.arange(float(len(rows)))
        entries = Entries(rows, cols, sortable, np.empty(0) if weights is None else weights)
        engine = cls(build_blocks(entries, shape, workers, lines), workers)
        if covariate is None:
            return engine

        def gathered(block: Block) -> Block:  # the entries' numbers were sorted in place of their values
            numbers = block.value.astype(np.intp)
            return replace(block, value=values[numbers], covariate=covariate[numbers])

        return engine._derived(gathered)

    def round(self) -> None:
        """Keep the values in single precision, which saves a third of the memory. Not with a covariate."""
        round_values(self._parts)
        self.rounded = True

    def split(self, share: float, salt: int) -> tuple[LocalEngine, LocalEngine]:
        """A random `share` of the cells, and the rest. A cell stays with its repeats and its mirror image."""
        return self._derived(selected, salt, 0, share), self._derived(selected, salt, share, 1)

    def light(self) -> LocalEngine:
        """This engine for cheap passes, which on few entries would not repay waking a thread."""
        if self.size > _FEW:
            return self
        return LocalEngine((_merged(self._parts[0]), _merged(self._parts[1])), self.workers)

    def _derived(self, operation: Callable[..., Block], *args: Any) -> LocalEngine:
        """An engine whose blocks are `operation(block, *args)`."""
        return LocalEngine((self._map(0, operation, *args), self._map(1, operation, *args)), self.workers)

    def _zipped[R](
        self, other: Engine, operation: Callable[..., R], sides: tuple[tuple[Any, ...], ...]
    ) -> list[list[R]]:
        """`operation(block, other's block, *args)` with an engine of the same cells, for each `args` in `sides`."""
        pairs = [(list(zip(self._parts[s], other._parts[s], strict=True)), args) for s, args in enumerate(sides)]
        return [self.workers.map(lambda pair, args=args: operation(*pair, *args), blocks) for blocks, args in pairs]  # type: ignore[misc]

    def _map[R](self, side: int, operation: Callable[..., R], *args: Any) -> list[R]:
        return map_blocks(self._parts[side], self.workers, operation, *args)

    def _stack(self, side: int, operation: Callable[..., Any], *args: Any) -> Any:
        return stack_blocks(self._parts[side], self.workers, operation, *args)

    def _rewritten(self, side: int, operation: Callable[..., Block], *args: Any) -> list[Any]:
        return self._map(side, operation, *args)

    def _reworked[R](
        self, side: int, operation: Callable[..., tuple[Block, R]], *args: Any
    ) -> tuple[list[Any], list[R]]:
        blocks, results = zip(*self._map(side, operation, *args), strict=True)
        return list(blocks), list(results)


def _merged(blocks: list[Block]) -> list[Block]:
    indptr = np.concatenate([[0], *(block.counts for block in blocks)]).cumsum()
    arrays = (
        np.concatenate([getattr(block, name) for block in blocks]) for name in ("index", "value", "weight", "covariate")
    )
    return [Block(slice(0, len(indptr) - 1), indptr, *arrays)]


# The engine's passes over the blocks that one process holds. A cluster runs them on each worker.
def map_blocks[R](blocks: list[Block], workers: Workers, operation: Callable[..., R], *args: Any) -> list[R]:
    return workers.map(lambda block: operation(block, *args), blocks)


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
