"""An engine whose blocks stay on the workers of a Dask cluster.

Every task is pure and nothing is scattered, so the scheduler can rebuild whatever a lost worker held.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import getitem
from typing import Any, TypeVar

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.core import Engine, Stacked
from matfill.engine.operations import aligned
from matfill.engine.workers import Workers

R = TypeVar("R")
Parcel = tuple[Array, ...]  # a pickle, and then the contents of its arrays


def _parcel(*parts: Array) -> Parcel:
    return parts


def shared(client: Any, value: Any) -> Any:
    """A future of `value` for `opened`. It leaves the client once, and the workers fetch it from each other."""
    import cloudpickle
    import dask

    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, 5, buffer_callback=buffers.append)
    parts = (np.frombuffer(each, np.uint8) for each in (head, *(each.raw() for each in buffers)))  # never copied
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        return client.submit(_parcel, *parts, pure=False)


def opened(parcel: Parcel) -> Any:
    """With arrays of its own, which start on a cache line and may be written to."""
    copies = [aligned(part.shape, part.dtype) for part in parcel[1:]]
    for copy, part in zip(copies, parcel[1:], strict=True):
        copy[:] = part
    return pickle.loads(parcel[0].data, buffers=copies)


@dataclass(frozen=True)
class Shard:
    blocks: Any  # a future of the blocks of `rows`
    rows: slice
    home: str  # the worker that holds them, for as long as it lives

    def submit(self, client: Any, task: Callable[..., Any], *args: Any) -> "Shard":
        """This shard with `task(blocks, *args)` in place of its blocks."""
        future = client.submit(task, self.blocks, *args, workers=[self.home], allow_other_workers=True, pure=False)
        return replace(self, blocks=future)


def _mapped(blocks: list[Block], call: Parcel) -> list[Any]:
    operation, args = opened(call)
    return [operation(block, *args) for block in blocks]


def _stacked(blocks: list[Block], call: Parcel) -> Any:
    operation, args = opened(call)
    stacked = Stacked(slice(blocks[0].rows.start, blocks[-1].rows.stop))
    for block in blocks:
        stacked.put(block.rows, operation(block, *args))
    return stacked.result()


def _rewritten(blocks: list[Block], call: Parcel) -> list[Block]:
    return _mapped([replace(block, value=block.value.copy()) for block in blocks], call)


def _reworked(blocks: list[Block], call: Parcel) -> list[list[Any]]:
    return [list(each) for each in zip(*_mapped(blocks, call), strict=True)]


def _folded(blocks: list[Block], call: Parcel) -> Array:
    operation, (state,) = opened(call)
    for block in blocks:
        operation(block, state)
    return state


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
        answers = self._gather(self._submit(_mapped, self._blocks[side], operation, *args))
        return [result for answer in answers for result in answer]

    def stack(self, side: int, operation: Callable[..., Any], *args: Any) -> Any:
        shards, stacked = (
            self._submit(_stacked, self._blocks[side], operation, *args),
            Stacked(slice(0, self.shape[side])),
        )
        for shard, answer in zip(shards, self._gather(shards), strict=True):
            stacked.put(shard.rows, answer)
        return stacked.result()

    def rewrite(self, side: int, operation: Callable[..., Block], *args: Any) -> None:
        self._blocks[side][:] = self._submit(_rewritten, self._blocks[side], operation, *args)

    def reworked(self, side: int, operation: Callable[..., tuple[Block, R]], *args: Any) -> tuple[list[Any], list[R]]:
        both = self._submit(_reworked, self._blocks[side], operation, *args)
        shards, results = ([shard.submit(self._client, getitem, at) for shard in both] for at in (0, 1))
        return shards, [result for answer in self._gather(results) for result in answer]

    def fold(self, side: int, operation: Callable[..., None], state: Array) -> None:
        for shard in self._blocks[side]:
            np.copyto(state, self._gather(self._submit(_folded, [shard], operation, state))[0])

    def _submit(self, task: Callable[..., Any], shards: list[Shard], operation: Any, *args: Any) -> list[Shard]:
        call = shared(self._client, (operation, args))
        return [shard.submit(self._client, task, call) for shard in shards]

    def _gather(self, shards: list[Shard]) -> list[Any]:
        direct = self._client.direct_to_workers is not False  # otherwise results pass through the scheduler
        return self._client.gather([shard.blocks for shard in shards], direct=direct)
