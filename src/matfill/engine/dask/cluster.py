"""An engine whose blocks stay on the workers of a Dask cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.dask.shards import Parcel, Shard, call, opened, shared
from matfill.engine.local import Engine, Stacked, fold_blocks, map_blocks, stack_blocks
from matfill.engine.workers import Workers

R = TypeVar("R")


def _applied(blocks: list[Block], parcel: Parcel) -> list[Any]:
    """An operation may overwrite the values, and a task must leave its input as it was."""
    operation, args = opened(parcel)
    return [operation(replace(block, value=block.value.copy()), *args) for block in blocks]


def _picked(pairs: list[tuple[Block, Any]], at: int) -> list[Any]:
    return [pair[at] for pair in pairs]


class ClusterEngine(Engine):
    """Each side is a list of shards. It has what variational sweeps ask of an engine."""

    local = False
    _blocks: tuple[list[Any], list[Any]]

    def __init__(
        self, client: Any, shards: tuple[list[Shard], list[Shard]], counts: tuple[Array, Array], workers: Workers
    ) -> None:
        self._client, self._blocks, self.workers, self.counts = client, shards, workers, counts
        self.shape, self.size = (len(counts[0]), len(counts[1])), int(counts[0].sum())

    @property
    def has_covariate(self) -> bool:
        return False

    def map(self, side: int, operation: Callable[..., R], *args: Any) -> list[R]:
        return [result for answer in call(self._blocks[side], map_blocks, operation, *args) for result in answer]

    def stack(self, side: int, operation: Callable[..., Any], *args: Any) -> Any:
        shards, stacked = self._blocks[side], Stacked(slice(0, self.shape[side]))
        for shard, answer in zip(shards, call(shards, stack_blocks, operation, *args), strict=True):
            stacked.put(shard.rows, answer)
        return stacked.result()

    def fold(self, side: int, operation: Callable[..., None], state: Array) -> None:
        for shard in self._blocks[side]:
            np.copyto(state, call([shard], fold_blocks, operation, state)[0])

    def rewrite(self, side: int, operation: Callable[..., Block], *args: Any) -> None:
        self._blocks[side][:] = self._derived(side, operation, args)

    def reworked(self, side: int, operation: Callable[..., tuple[Block, R]], *args: Any) -> tuple[list[Any], list[R]]:
        both = self._derived(side, operation, args)
        shards, results = ([shard.derived(_picked, at) for shard in both] for at in (0, 1))
        answers = self._client.gather([part for shard in results for part in shard.parts])
        return shards, [result for answer in answers for result in answer]

    def _derived(self, side: int, operation: Callable[..., Any], args: tuple[Any, ...]) -> list[Shard]:
        parcel = shared(self._client, (operation, args))
        return [shard.derived(_applied, parcel) for shard in self._blocks[side]]
