"""Who chose what: events as they came, and each user's history."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.engine.blocks import Block
from matfill.engine.cpu.neighbours import Links

DETAILS = "counts", "ratings", "times"  # what an event may have beside its ids


def _taken(details: dict[str, Array], at: Array | slice) -> dict[str, Array]:
    return {name: values[at] for name, values in details.items()}


@record("histories", "indptr items width details")
@dataclass(frozen=True)
class Histories:
    """Each user's distinct items, in compressed-row form, out of `width` items.

    `details` has those of `DETAILS` that are known, with a number for each entry. A missing rating is NaN.
    """

    indptr: Array
    items: Array
    width: int
    details: dict[str, Array]

    @classmethod
    def of_one(cls, items: Array, width: int, details: dict[str, Array] | None = None) -> Histories:
        return cls(np.array([0, len(items)], np.int64), items.astype(np.int32, copy=False), width, details or {})

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def sizes(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def users(self) -> Array:
        """Of each entry."""
        return np.arange(len(self), dtype=np.int32).repeat(self.sizes)

    @property
    def keys(self) -> Array:
        """A number for each entry's cell. They rise."""
        return cell_keys(self.users, self.items, self.width)

    @cached_property
    def popularity(self) -> Array:
        """How many users chose each item."""
        return np.bincount(self.items, minlength=self.width)

    def of(self, users: Array) -> Histories:
        """Those of some users, in that order. -1 has none."""
        if len(users) == 1 and users[0] >= 0:
            at = slice(self.indptr[users[0]], self.indptr[users[0] + 1])
            return self.of_one(self.items[at], self.width, _taken(self.details, at))
        sizes = np.where(users < 0, 0, self.indptr[users + 1] - self.indptr[users])
        indptr = np.concatenate([[0], sizes.cumsum()])
        entries = np.arange(indptr[-1]) + np.repeat(self.indptr[users] - indptr[:-1], sizes)
        return Histories(indptr, self.items[entries], self.width, _taken(self.details, entries))

    def only(self, keep: Array) -> Histories:
        """The entries under a mask."""
        kept = np.flatnonzero(keep)
        return Histories(np.searchsorted(kept, self.indptr), self.items[kept], self.width, _taken(self.details, kept))

    def links(self, values: Array | None = None) -> Links:
        values = np.ones(len(self.items), np.float32) if values is None else values.astype(np.float32, copy=False)
        return Links(self.indptr, self.items, values)

    def block(self, values: Array | None = None) -> Block:
        values = np.ones(len(self.items)) if values is None else values.astype(float, copy=False)
        return Block(slice(0, len(self)), self.indptr, self.items, values, np.empty(0))

    def later(self, times: Array) -> Array:
        """For each entry, how many of its user's entries have a later time."""
        users = self.users
        order = np.lexsort([times, users])
        ends = np.ones(len(order), bool)
        ends[:-1] = (times[order][1:] != times[order][:-1]) | (users[1:] != users[:-1])
        last_of_equals = np.flatnonzero(ends)[np.cumsum(ends) - ends]
        counts = np.empty(len(order), np.int64)
        counts[order] = self.indptr[users + 1] - 1 - last_of_equals
        return counts


@dataclass(frozen=True)
class Events:
    """Events in any order, by position among the `ids` of users and of items.

    `names` are the source's columns for "row", "col" and the details. Times are seconds if they are `dated`.
    """

    ids: tuple[pd.Index, pd.Index]
    rows: Array
    cols: Array
    details: dict[str, Array]
    names: dict[str, object]
    dated: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, keep: Array) -> Events:
        return replace(self, rows=self.rows[keep], cols=self.cols[keep], details=_taken(self.details, keep))

    def replaced_by(self, histories: Histories) -> Events:
        """With the same ids."""
        return replace(self, rows=histories.users, cols=histories.items, details=histories.details)

    def within(self, ids: tuple[pd.Index, pd.Index]) -> Events:
        """By position among other ids, which include ours."""
        rows, cols = (
            codes if wider is own else wider.get_indexer(own).astype(np.int32)[codes]
            for own, wider, codes in zip(self.ids, ids, (self.rows, self.cols), strict=True)
        )
        return replace(self, ids=ids, rows=rows, cols=cols)

    def histories(self) -> Histories:
        """Repeats become one entry, with the sum of their counts, their mean rating and their latest time."""
        height, width = map(len, self.ids)
        keys = cell_keys(self.rows, self.cols, width)
        order = keys.argsort() if self.details else slice(None)
        keys = keys[order] if self.details else np.sort(keys)
        first = np.flatnonzero(np.diff(keys, prepend=-1))
        given, details = _taken(self.details, order), {}
        counts = np.add.reduceat(given["counts"], first) if "counts" in given else np.diff(first, append=len(keys))
        if (counts != 1).any():
            details["counts"] = counts.astype(float)
        if "ratings" in given:
            rated = np.add.reduceat(np.isfinite(given["ratings"]), first, dtype=float)
            details["ratings"] = np.add.reduceat(np.nan_to_num(given["ratings"]), first) / np.where(
                rated, rated, np.nan
            )
        if "times" in given:
            details["times"] = np.maximum.reduceat(given["times"], first)
        keys = keys[first]
        indptr = np.searchsorted(keys, np.arange(height + 1) * width)
        return Histories(indptr, (keys % width).astype(np.int32), width, details)


def joined(parts: list[Events], ids: tuple[pd.Index, pd.Index]) -> Events:
    """All the events of several parts. A part without counts has ones, and one without ratings has NaN."""
    parts, absent = [part.within(ids) for part in parts], {"counts": 1.0}
    details = {
        name: np.concatenate(
            [part.details.get(name, np.broadcast_to(absent.get(name, np.nan), len(part))) for part in parts]
        )
        for name in DETAILS
        if any(name in part.details for part in parts)
    }
    rows, cols = np.concatenate([part.rows for part in parts]), np.concatenate([part.cols for part in parts])
    return replace(parts[0], rows=rows, cols=cols, details=details)
