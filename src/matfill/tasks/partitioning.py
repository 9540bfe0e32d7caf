"""Dealing a long table that lives on a Dask cluster into shards of whole rows and of whole columns."""

import itertools
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.containers import as_observations
from matfill.data.observations import Observations
from matfill.engine.blocks import Block, row_blocks
from matfill.engine.cluster import ClusterEngine
from matfill.engine.workers import Workers
from matfill.errors import InputError, show, some
from matfill.model.links import Link
from matfill.tasks.arrangement import Arrangement, oriented

_SHARD = 2**25  # the most entries, unless one line has more
_SAMPLE = 100_000  # entries that the client sees, to judge weights and piles of equal values by

Piece = tuple[Array, Array, Array, Array]  # own line, partner, value, weight


def _observed(frame: pd.DataFrame, columns: dict[str, Any]) -> Observations | None:
    return as_observations(frame, **columns) if frame[columns["value"]].notna().any() else None


def _census(part: Observations | None, most: int) -> Any:
    """Each side's counts by id, and a sample of the entries."""
    if part is None:
        return None
    counts = [
        pd.Series(np.bincount(own, minlength=len(labels)), labels)
        for own, labels in zip((part.rows, part.cols), part.ids, strict=True)
    ]
    return counts, part.take(np.arange(0, len(part), max(10, len(part) // most))).to_frame()


def _dealt(part: Observations, dealing: "Partitioned", link: Link, cuts: list[list[int]]) -> list[list[Piece]]:
    """For each side, the part's entries in each shard."""
    part = part.within(dealing.sample.ids, "the table")
    cells = [numbers[own] for numbers, own in zip(dealing.numbers, (part.rows, part.cols), strict=True)]
    values, weights = link.forward(part), None if part.weights is None else part.weights / dealing.unit_weight
    pieces: list[list[Piece]] = [[], []]
    for side, edges in enumerate(cuts):
        own, other = cells[side], cells[1 - side]
        shard = np.searchsorted(edges[1:], own, "right").astype(np.min_scalar_type(len(edges)))
        groups = np.split(np.argsort(shard, kind="stable"), np.cumsum(np.bincount(shard, minlength=len(edges) - 1)))
        for first, at in zip(edges[:-1], groups, strict=False):
            pieces[side].append(
                (own[at] - first, other[at], values[at], np.empty(0) if weights is None else weights[at])
            )
    return pieces


def _piece(pieces: list[list[Piece]], side: int, number: int) -> Piece:
    return pieces[side][number]


def _shard(pieces: list[Piece], first: int, shape: tuple[int, int]) -> list[Block]:
    own, other, value, weight = map(np.concatenate, zip(*pieces, strict=True))
    blocks = row_blocks(own, other, value, weight, shape, Workers(1))
    return [replace(block, rows=slice(block.rows.start + first, block.rows.stop + first)) for block in blocks]


@dataclass(frozen=True)
class Partitioned:
    """`sample` has a few of the entries and all of the ids, which are sorted."""

    client: Any
    parts: list[Any]  # futures of `Observations`
    sample: Observations
    counts: tuple[Array, Array]  # for each id

    @classmethod
    def of(cls, data: Any, client: Any, columns: dict[str, Any]) -> "Partitioned":
        import dask.dataframe

        frame = dask.dataframe.read_parquet(os.fspath(data)) if isinstance(data, (str, os.PathLike)) else data
        if not isinstance(frame, dask.dataframe.DataFrame):
            raise InputError(
                f"with `client=`, the data are a Dask frame or a Parquet folder, not {type(data).__name__}"
            )
        columns = {role: name for role, name in columns.items() if name is not None or role != "weights"}
        for role, name in columns.items():
            if not isinstance(name, str | int) or name not in frame.columns:
                raise InputError(f"on a cluster, `{role}=` names one of {some(frame.columns)}, not {show(name)}")
        partitions = frame[list(columns.values())].to_delayed()
        parts = client.compute([dask.delayed(_observed)(each, columns) for each in partitions])
        found = client.gather(client.map(_census, parts, most=1 + _SAMPLE // len(parts), pure=False))
        parts, found = list(itertools.compress(parts, found)), list(filter(None, found))
        if not found:
            raise InputError("there are no entries: the table has no known value")
        totals = [pd.concat([counts[s] for counts, _ in found]).groupby(level=0, sort=False).sum() for s in (0, 1)]
        rows, cols = (total.iloc[ids.order(total.index)] for total in totals)
        entries = pd.concat([sample for _, sample in found])
        sample = Observations(*(entries.iloc[:, at] for at in range(entries.shape[1])))
        sample = sample.within((ids.plain(rows.index), ids.plain(cols.index)), "the table")
        sample.names = columns["row"], columns["col"], columns["value"]
        return cls(client, parts, sample, (rows.to_numpy(), cols.to_numpy()))

    @property
    def numbers(self) -> list[Array]:
        """Each id's line in the engine, which has only those with entries."""
        return [(np.cumsum(counts > 0) - 1).astype(np.int32) for counts in self.counts]

    @property
    def unit_weight(self) -> float:
        return 1.0 if self.sample.weights is None else float(np.median(self.sample.weights))

    def arranged(self, link: Link, workers: Workers) -> Arrangement:
        lines = np.flatnonzero(self.counts[0]), np.flatnonzero(self.counts[1])
        counts, submit = (self.counts[0][lines[0]], self.counts[1][lines[1]]), self.client.submit
        size, dealing = int(counts[0].sum()), submit(replace, replace(self, client=None, parts=[]), pure=False)
        number = max(sum(self.client.nthreads().values()), -(-size // _SHARD))
        marks = size * np.arange(1, number) / number
        cuts = [np.unique([0, *np.searchsorted(np.cumsum(own), marks), len(own)]).tolist() for own in counts]
        dealt = [submit(_dealt, part, dealing, link, cuts, pure=False) for part in self.parts]
        shards: tuple[list[Any], list[Any]] = [], []
        for side, edges in enumerate(cuts):
            for at, (first, stop) in enumerate(itertools.pairwise(edges)):
                pieces = self.client.map(_piece, dealt, side=side, number=at, pure=False)
                shards[side].append(submit(_shard, pieces, first, (stop - first, len(lines[1 - side])), pure=False))
        return oriented(ClusterEngine(self.client, shards, counts, workers), lines, True)
