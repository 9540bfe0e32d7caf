"""An engine whose blocks stay on the workers of a Dask cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from matfill.arrays import Array
from matfill.engine.base import Engine
from matfill.engine.blocks import Block
from matfill.engine.dask.shards import Parcel, Shard, call, opened, require_same_source, shared
from matfill.engine.local import LocalEngine, Stacked, map_blocks, stack_blocks
from matfill.engine.workers import Workers
from matfill.errors import InputError


def _applied(blocks: list[Block], parcel: Parcel) -> list[Any]:
    """An operation may overwrite the values, and a task must leave its input as it was."""
    operation, args = opened(parcel)
    return [operation(replace(block, value=block.value.copy()), *args) for block in blocks]


def _picked(pairs: list[tuple[Block, Any]], at: int) -> list[Any]:
    return [pair[at] for pair in pairs]


class ClusterEngine(Engine):
    """Each side is a list of shards."""

    local = False

    def __init__(
        self, client: Any, shards: tuple[list[Shard], list[Shard]], counts: tuple[Array, Array], workers: Workers
    ) -> None:
        super().__init__(shards, counts, workers)
        self._client = client

    @classmethod
    def copy_of(cls, engine: LocalEngine, client: Any) -> ClusterEngine:
        """An engine with the same blocks, dealt out to the workers."""
        require_same_source(client)
        if not (homes := list(client.nthreads())):
            raise InputError("the cluster has no workers")

        def dealt(blocks: list[Block]) -> list[Shard]:
            shards = []
            for at, home in enumerate(homes):
                if own := blocks[len(blocks) * at // len(homes) : len(blocks) * (at + 1) // len(homes)]:
                    shards.append(Shard(client, home, slice(own[0].rows.start, own[-1].rows.stop), []))
                    shards[-1].parts.append(shards[-1].submit(opened, shared(client, own)))
            return shards

        return cls(client, (dealt(engine._parts[0]), dealt(engine._parts[1])), engine.counts, engine.workers)

    def _map[R](self, side: int, operation: Callable[..., R], *args: Any) -> list[R]:
        return [result for answer in call(self._parts[side], map_blocks, operation, *args) for result in answer]

    def _stack(self, side: int, operation: Callable[..., Any], *args: Any) -> Any:
        shards, stacked = self._parts[side], Stacked(slice(0, self.shape[side]))
        for shard, answer in zip(shards, call(shards, stack_blocks, operation, *args), strict=True):
            stacked.put(shard.rows, answer)
        return stacked.result()

    def _rewritten(self, side: int, operation: Callable[..., Block], *args: Any) -> list[Any]:
        return self._derived(side, operation, args)

    def _reworked[R](
        self, side: int, operation: Callable[..., tuple[Block, R]], *args: Any
    ) -> tuple[list[Any], list[R]]:
        both = self._derived(side, operation, args)
        shards, results = ([shard.derived(_picked, at) for shard in both] for at in (0, 1))
        answers = self._client.gather([part for shard in results for part in shard.parts])
        return shards, [result for answer in answers for result in answer]

    def _derived(self, side: int, operation: Callable[..., Any], args: tuple[Any, ...]) -> list[Shard]:
        parcel = shared(self._client, (operation, args))
        return [shard.derived(_applied, parcel) for shard in self._parts[side]]
