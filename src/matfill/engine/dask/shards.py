"""Blocks that stay on a Dask worker, and calls to them.

Blocks are made by pure tasks, so the scheduler can rebuild whatever a lost worker held. Calls go
straight to an actor beside the blocks: through the scheduler, each would take 20 to 40 ms longer.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.cpu.jit import source_digest
from matfill.engine.cpu.operations import aligned
from matfill.engine.workers import Workers
from matfill.errors import InputError

Parcel = tuple[Array, ...]  # the digest of the source that packed it, a pickle, and then the contents of its arrays
_OTHER_SOURCE = "{} has another version of matfill than the client, or none; install the same one on both"
_LOSSES = 5  # of a shard's worker in one call, after which they are no accident


def require_same_source(client: Any) -> None:
    """Kernels read their arrays unchecked, so a worker must have the very code that laid them out."""

    def digest() -> str | None:  # a local function travels whole, so the worker's matfill need not have it
        with suppress(ImportError):
            from matfill.engine.cpu.jit import source_digest

            return source_digest("matfill")
        return None

    if others := [address for address, found in client.run(digest).items() if found != source_digest("matfill")]:
        raise InputError(_OTHER_SOURCE.format(f"the worker at {others[0]}"))


def packed(value: Any) -> Parcel:
    import cloudpickle

    buffers: list[pickle.PickleBuffer] = []
    head = cloudpickle.dumps(value, 5, buffer_callback=buffers.append)
    return tuple(
        np.frombuffer(each, np.uint8)
        for each in (source_digest("matfill").encode(), head, *(each.raw() for each in buffers))
    )


def opened(parcel: Sequence[Array]) -> Any:
    """With arrays of its own, which start on a cache line and may be written to."""
    if parcel[0].tobytes().decode() != source_digest("matfill"):  # a worker may have joined since the fit began
        raise InputError(_OTHER_SOURCE.format("a worker"))
    copies = [aligned(part.shape, part.dtype) for part in parcel[2:]]
    for own, part in zip(copies, parcel[2:], strict=True):
        own[:] = part
    return pickle.loads(parcel[1].data, buffers=copies)


def _parcel(*parts: Array) -> Parcel:
    return parts


def shared(client: Any, value: Any) -> Any:
    """A future of `packed(value)`. It leaves the client once, and the workers fetch it from each other."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        return client.submit(_parcel, *packed(value), pure=False)


class _Host:
    def __init__(self, parts: list[list[Block]]) -> None:
        from distributed import get_worker

        self.blocks, self.threads = [block for part in parts for block in part], get_worker().state.nthreads

    def run(self, parcel: list[Array]) -> Any:
        task, args = opened(parcel)
        with Workers(min(self.threads, len(self.blocks))) as workers:
            return task(self.blocks, workers, *args)


class Shard:
    """One worker's share of a side. `parts` are futures of lists of blocks, which hold `rows` in order."""

    def __init__(self, client: Any, home: str, rows: slice, parts: list[Any]) -> None:
        self.client, self.home, self.rows, self.parts = client, home, rows, parts
        self._host: Any = None
        self._actor: Any = None

    def submit(self, task: Callable[..., Any], *args: Any, **options: Any) -> Any:
        """At home, for as long as that worker lives."""
        return self.client.submit(task, *args, workers=[self.home], allow_other_workers=True, pure=False, **options)

    def derived(self, task: Callable[..., Any], *args: Any) -> Shard:
        """With `task(part, *args)` in place of each part."""
        return Shard(self.client, self.home, self.rows, [self.submit(task, part, *args) for part in self.parts])

    def call(self, parcel: Parcel) -> Any:
        for _ in range(_LOSSES):
            try:
                return self._answer(parcel)
            except (OSError, RuntimeError) as error:  # how Dask says that an actor's worker is gone
                self._actor, last = None, error
        raise ConnectionError(
            f"a worker failed {_LOSSES} times in one call ({last}). It may lack memory; or, if the client can "
            "reach only the scheduler, make the client with direct_to_workers=False"
        ) from last

    def _answer(self, parcel: Parcel) -> Any:
        if self._actor is None:
            self._host = self.submit(_Host, self.parts, actor=True)
            with self.client.as_current():  # an actor binds to the current client when it is made
                self._actor = copy(self._host.result())
        parts = list(parcel)
        answer = self._actor.run(parts)
        try:
            while self._host.status == "finished":  # or the call would go on trying to reach a dead worker
                with suppress(TimeoutError):
                    return answer.result(0.25)
        finally:
            parts.clear()  # Dask leaves a call's arguments in a reference cycle
        raise OSError("a worker was lost")


@contextmanager
def _direct(client: Any) -> Iterator[None]:
    """Unless the client was told not to, let it talk to the workers rather than through the scheduler."""
    setting, client.direct_to_workers = client.direct_to_workers, client.direct_to_workers is not False
    try:
        yield
    finally:
        client.direct_to_workers = setting


def call(shards: list[Shard], task: Callable[..., Any], *args: Any) -> list[Any]:
    """`task(blocks, workers, *args)` on each shard, all at once."""
    parcel, pool = packed((task, args)), ThreadPoolExecutor(len(shards), "matfill-call")
    try:
        with _direct(shards[0].client):
            return list(pool.map(lambda shard: shard.call(parcel), shards))
    finally:
        pool.shutdown(wait=False)
