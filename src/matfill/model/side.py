"""The rows, or the columns, of a fitted model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.data import ids
from matfill.data.observations import SIDES
from matfill.errors import InputError, count, warn
from matfill.features.encoding import Encoder, Sources
from matfill.priors.cold_start import WarmStart

_BY_SLOT = "factor", "packed_cov", "scale", "noise", "counts", "block", "selection"


class Edge(NamedTuple):
    """The ids along one side. Slots are positions among `ids`, then among `described`, and last one for any other."""

    ids: pd.Index
    described: pd.Index

    def slots(self, labels: Any, what: str) -> Array:
        index = ids.as_index(labels)
        found = ids.locate(self.ids, index, what)
        if (new := found < 0).any():
            described = self.described.get_indexer(index[new])
            found[new] = len(self.ids) + np.where(described < 0, len(self.described), described)
        return found


@record(
    "side", "ids described factor pairs scale noise counts encoder cold warm block selection", covariance="packed_cov"
)
@dataclass(frozen=True)
class Side:
    """Arrays over slots: one for each of `ids`, then for each of `described`, and last one for any other id."""

    ids: pd.Index
    described: pd.Index  # ids that only a feature table has
    factor: Array
    packed_cov: Array  # covariances of `factor / scale` at `pairs`; the diagonal comes first
    pairs: Array
    scale: Array
    noise: Array  # an entry's noise variance is the product of `noise * scale**2` for its row and its column
    counts: Array  # of entries
    encoder: Encoder | None
    cold: Array  # takes (1, encoded features) to the factor of an id without entries
    warm: WarmStart | None
    block: Array | None = None  # no entries join lines of two different blocks, unless one is 0
    selection: Array | None = None  # added, times the partner's scale, where the partner has no entries

    def __post_init__(self) -> None:
        # Kernels index these arrays unchecked, and a file may hold anything.
        heights = {len(array) for array in self._by_slot().values()}
        inside = self.pairs.shape == (self.packed_cov.shape[1], 2) and np.all(
            (self.pairs >= 0) & (self.pairs < self.factor.shape[1])
        )
        if heights != {len(self.ids) + len(self.described) + 1} or not inside:
            raise ValueError("its arrays do not fit together")

    def _by_slot(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in _BY_SLOT if getattr(self, name) is not None}

    @cached_property
    def empty(self) -> Array:
        """Which slots have no entries."""
        return self.counts == 0

    @cached_property
    def variances(self) -> Array:
        """The diagonals of the covariances, in the shape of `factor`."""
        out = np.zeros(self.factor.shape)
        out[:, self.free] = self.packed_cov[:, : len(self.free)]
        return out

    @cached_property
    def free(self) -> Array:
        """The factor's columns that were fitted."""
        return self.pairs[self.pairs[:, 0] == self.pairs[:, 1], 0]

    def local_pairs(self) -> Array:
        """`pairs`, as positions among the `free` columns."""
        position = np.zeros(self.factor.shape[1], int)
        position[self.free] = np.arange(len(self.free))
        return position[self.pairs]

    def covariances(self, slots: Array) -> Array:
        """Whole matrices, over the `free` columns."""
        (a, b), out = self.local_pairs().T, np.zeros((len(slots), len(self.free), len(self.free)))
        out[:, a, b] = out[:, b, a] = self.packed_cov[slots]
        return out

    def slots(self, labels: Any, what: str) -> Array:
        return Edge(self.ids, self.described).slots(labels, what)

    def reordered(self, slots: Any, own: pd.Index, described: pd.Index) -> Side:
        arrays: dict[str, Any] = {name: array[slots] for name, array in self._by_slot().items()}
        return replace(self, ids=own, described=described, **arrays)

    def copy(self) -> Side:
        return self.reordered(np.arange(len(self.factor)), self.ids, self.described)

    def describing(self, sources: Sources) -> Side:
        """This side with the ids that have no entries predicted from `sources`, and slots for those that are new."""
        assert self.encoder is not None
        n, labels = len(self.ids), sources.ids
        new, kept = labels[~labels.isin(self.ids)], np.flatnonzero(~self.described.isin(labels))
        slots = np.concatenate([np.arange(n), n + kept, np.full(len(new) + 1, -1)])
        side = self.reordered(slots, self.ids, self.described[kept].append(new) if len(kept) else new)
        empty = np.flatnonzero((self.counts[:n] == 0) & self.ids.isin(labels))
        for where, own in (empty, self.ids[empty]), (n + len(kept) + np.arange(len(new)), new):
            if len(own):
                encoded = np.hstack([np.zeros((len(own), 0)), *self.encoder.groups(sources, own)])
                side.factor[where] = self.cold[0] + encoded @ self.cold[1:]
        return side


def paired_slots(sides: tuple[Side | Edge, Side | Edge], rows: Any, cols: Any, quiet: bool = False) -> Pair:
    """The slots of cells that are given by id, with a warning of ids that the sides do not have."""
    slots, unseen = [], []
    for side, labels, what in zip(sides, (rows, cols), SIDES, strict=True):
        slots.append(side.slots(labels, what))
        if (new := slots[-1] >= len(side.ids)).any():
            unseen.append(count(len(ids.as_index(labels)[new].unique()), f"{what} id"))
    if len(slots[0]) != len(slots[1]) and 1 not in map(len, slots):
        raise InputError(f"ids are paired in order, but there are {len(slots[0])} rows and {len(slots[1])} columns")
    if unseen and not quiet:
        warn(f"not in the data, so predicted from features or else the prior: {' and '.join(unseen)}")
    first, second = np.broadcast_arrays(*slots)
    return first, second
