"""An engine whose blocks stay on the workers of a Dask cluster.

Every task is pure and no data is scattered, so the scheduler can rebuild whatever a lost worker held.
Broadcasting the arguments with `scatter` is a fifth faster, but can hang when a worker dies.
"""

import pickle
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.core import Engine
from matfill.engine.workers import Workers

R = TypeVar("R")


def _mapped(shard: list[Block], call: bytes) -> bytes:
    operation, args = pickle.loads(call)
    return pickle.dumps([operation(block, *args) for block in shard], 5)


def _rewritten(shard: list[Block], call: bytes) -> list[Block]:
    operation, args = pickle.loads(call)
    return [operation(replace(block, value=block.value.copy()), *args) for block in shard]


def _folded(shard: list[Block], call: bytes) -> Array:
    operation, (state,) = pickle.loads(call)
    for block in shard:
        operation(block, state)
    return state


class ClusterEngine(Engine):
    """Each side is a list of futures of shards, and a shard is a list of blocks.

    Attributes:
        traffic: the bytes "sent" to the workers and "received" from them, by `map`.
    """

    local = False

    def __init__(
        self, client: Any, shards: tuple[list[Any], list[Any]], counts: tuple[Array, Array], workers: Workers
    ) -> None:
        self._client, self._blocks, self.workers, self.counts = client, shards, workers, counts
        self.shape, self.size = (len(counts[0]), len(counts[1])), int(counts[0].sum())
        self.traffic: Counter[str] = Counter()

    @property
    def has_covariate(self) -> bool:
        return False

    def map(self, side: int, operation: Callable[..., R], *args: Any) -> list[R]:
        answers = self._client.gather(self._submit(_mapped, self._blocks[side], operation, *args), direct=True)
        self.traffic["received"] += sum(map(len, answers))
        return [result for answer in answers for result in pickle.loads(answer)]

    def rewrite(self, side: int, operation: Callable[..., Block], *args: Any) -> None:
        self._blocks[side][:] = self._submit(_rewritten, self._blocks[side], operation, *args)

    def fold(self, side: int, operation: Callable[..., None], state: Array) -> None:
        for shard in self._blocks[side]:
            np.copyto(state, self._submit(_folded, [shard], operation, state)[0].result())

    def _submit(self, task: Callable[..., Any], shards: list[Any], operation: Any, *args: Any) -> list[Any]:
        import cloudpickle
        import dask

        call = cloudpickle.dumps((operation, args), 5)
        self.traffic["sent"] += len(call) * len(shards)
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return [self._client.submit(task, shard, call, pure=False) for shard in shards]
