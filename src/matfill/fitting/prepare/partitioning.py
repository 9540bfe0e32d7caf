"""A long table that lives on a Dask cluster, and its dealing into shards of whole rows and of whole columns."""

import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.engine.blocks import Block, Entries, dealt, row_blocks
from matfill.engine.dask.cluster import ClusterEngine
from matfill.engine.dask.shards import Parcel, Shard, opened, require_same_source, shared
from matfill.engine.workers import Workers
from matfill.errors import InputError, some
from matfill.fitting.prepare.axes import Axes, Loading, oriented
from matfill.fitting.prepare.scaling import line_of_slot
from matfill.frames.containers import as_observations
from matfill.frames.layout import Long, arrange
from matfill.frames.sheet import from_frame
from matfill.likelihoods.columns import Columns

_PART = 2**25  # the most entries that one task sorts, unless one line has more
_SAMPLE = 100_000  # entries that the client sees, to judge weights and piles of equal values by


class _Census(NamedTuple):
    size: int
    counts: list[pd.Series]  # of each side, by id
    sample: pd.DataFrame


def _top(client: Any, frame: Any) -> pd.DataFrame:
    """The first lines of the first partition that has any."""
    for part in frame.to_delayed():
        if len(top := client.compute(part.head(10_000)).result()):
            return top
    raise InputError("there are no entries: the table is empty")


def _columns(top: pd.DataFrame, reading: dict[str, Any]) -> dict[str, Any]:
    """The name of each role's column, from the table's first lines."""
    if not isinstance(reading["weights"], str | None):
        raise InputError("on a cluster, `weights=` names a column")
    table = arrange(from_frame(top.reset_index(drop=True)), **reading)
    if not isinstance(table, Long):
        raise InputError(f"a cluster takes a long table; name `row=`, `col=` and `value=` out of {some(top.columns)}")
    found = {"row": table.row, "col": table.col, "value": table.value, "weights": table.weights}
    return {role: column.name for role, column in found.items() if column}


def _observed(frame: pd.DataFrame, columns: dict[str, Any]) -> Observations | None:
    return as_observations(frame, **columns) if frame[columns["value"]].notna().any() else None


def _census(part: Observations | None, most: int) -> _Census | None:
    if part is None:
        return None
    counts = [
        pd.Series(np.bincount(own, minlength=len(labels)), labels)
        for own, labels in zip((part.rows, part.cols), part.ids, strict=True)
    ]
    return _Census(len(part), counts, part.take(np.arange(0, len(part), max(10, len(part) // most))).to_frame())


def _applied(part: Observations, call: Parcel) -> Any:
    labels, function, args = opened(call)
    return function(part.within(labels, "the table"), *args)


def _dealt(
    part: Observations, columns: Columns, loading: Loading, numbers: list[Array], edges: list[list[int]]
) -> list[list[Entries]]:
    """For each side, the part's entries between each two edges."""
    rows, cols = numbers[0][part.rows], numbers[1][part.cols]
    weights = np.empty(0) if part.weights is None else part.weights / loading.unit_weight
    rest = columns.forward(part), weights
    return [dealt(Entries(rows, cols, *rest), edges[0]), dealt(Entries(cols, rows, *rest), edges[1])]


def _piece(pieces: list[list[Entries]], side: int, number: int) -> Entries:
    return pieces[side][number]


def _sorted(pieces: list[Entries], first: int, shape: tuple[int, int]) -> list[Block]:
    blocks = row_blocks(Entries(*map(np.concatenate, zip(*pieces, strict=True))), shape)
    return [replace(block, rows=slice(block.rows.start + first, block.rows.stop + first)) for block in blocks]


@dataclass(frozen=True)
class Partitioned:
    """A `Source`. `sample` has a few of the entries and all of the ids, which are sorted."""

    client: Any
    parts: list[Any]  # futures of `Observations`
    sizes: list[int]
    sample: Observations
    counts: tuple[Array, Array]  # for each id

    withheld = cells = None

    @property
    def given(self) -> int:
        return sum(self.sizes)

    @classmethod
    def of(cls, data: Any, client: Any, reading: dict[str, Any], **unsupported: object) -> Partitioned:
        """`unsupported` are the options that need all entries in one process."""
        if given := [name for name, value in unsupported.items() if value is not None]:
            raise InputError(
                f"a cluster fits the default model by variational sweeps, so this `{given[0]}=` does not go"
            )
        import dask.dataframe

        frame = dask.dataframe.read_parquet(os.fspath(data)) if isinstance(data, (str, os.PathLike)) else data
        if not isinstance(frame, dask.dataframe.DataFrame):
            raise InputError(
                f"with `client=`, the data are a Dask frame or a Parquet folder, not {type(data).__name__}"
            )
        require_same_source(client)
        if frame.index.name is not None and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        columns = _columns(_top(client, frame), reading)
        partitions = frame[list(columns.values())].to_delayed()
        parts = client.compute([dask.delayed(_observed)(each, columns) for each in partitions])
        return cls._counted(client, parts, (columns["row"], columns["col"], columns["value"]))

    @classmethod
    def _counted(cls, client: Any, parts: list[Any], names: tuple[Any, Any, Any]) -> Partitioned:
        found = client.gather(client.map(_census, parts, most=1 + _SAMPLE // len(parts), pure=False))
        parts, found = list(itertools.compress(parts, found)), list(filter(None, found))
        if not found:
            raise InputError("there are no entries: the table has no known value")
        totals = [pd.concat([each.counts[s] for each in found]).groupby(level=0, sort=False).sum() for s in (0, 1)]
        rows, cols = (total.iloc[ids.order(total.index)] for total in totals)
        entries = pd.concat([each.sample for each in found])
        sample = Observations(*(entries.iloc[:, at] for at in range(entries.shape[1])))
        sample = sample.within((ids.plain(rows.index), ids.plain(cols.index)), "the table")
        sample.names = names
        return cls(client, parts, [each.size for each in found], sample, (rows.to_numpy(), cols.to_numpy()))

    def map[R](self, function: Callable[..., R], *args: Any) -> list[R]:
        return self.client.gather(self._submit(function, *args))

    def load(self, columns: Columns, loading: Loading, workers: Workers) -> tuple[ClusterEngine, Axes]:
        order = np.arange(len(self.counts[1])) if loading.column_order is None else loading.column_order
        lines = np.flatnonzero(self.counts[0]), order[self.counts[1][order] > 0]
        counts = self.counts[0][lines[0]], self.counts[1][lines[1]]
        threads, size = self.client.nthreads(), sum(self.sizes)
        if not threads:
            raise InputError("the cluster has no workers")
        each = -(-size // (_PART * sum(threads.values())))
        homes = [address for address, n in threads.items() for _ in range(n * each)]
        marks = size * np.arange(1, len(homes)) / len(homes)
        edges = [np.unique([0, *np.searchsorted(np.cumsum(own), marks), len(own)]).tolist() for own in counts]
        numbers = [line_of_slot(own, len(n)).astype(np.int32) for own, n in zip(lines, self.counts, strict=True)]
        parts = self._submit(_dealt, columns, loading, numbers, edges)
        rows, cols = (self._shards(parts, side, edges[side], homes, len(lines[1 - side])) for side in (0, 1))
        return oriented(
            ClusterEngine(self.client, (rows, cols), counts, workers), self.sample.ids, lines, loading.may_transpose
        )

    def _shards(self, parts: list[Any], side: int, edges: list[int], homes: list[str], width: int) -> list[Shard]:
        """The lines between each two edges go to one of `homes`, in order."""
        shards = []
        for home, run in itertools.groupby(range(len(edges) - 1), homes.__getitem__):
            numbers = list(run)
            shard = Shard(self.client, home, slice(edges[numbers[0]], edges[numbers[-1] + 1]), [])
            for at in numbers:
                pieces = self.client.map(_piece, parts, side=side, number=at, pure=False)
                shard.parts.append(shard.submit(_sorted, pieces, edges[at], (edges[at + 1] - edges[at], width)))
            shards.append(shard)
        return shards

    def _submit(self, function: Callable[..., Any], *args: Any) -> list[Any]:
        call = shared(self.client, (self.sample.ids, function, args))
        return [self.client.submit(_applied, part, call, pure=False) for part in self.parts]
