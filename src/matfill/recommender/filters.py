"""Candidates and exclusions: which items may be listed for whom."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import count, some, warn
from matfill.frames.containers import as_pairs
from matfill.frames.sheet import is_frame
from matfill.recommender.events import Events, Histories

_FEW = 256  # ids that are found sooner one by one than all at once
_PLAIN = {int, str, np.int64, np.int32}


def locate_few(known: pd.Index, labels: Any) -> Array | None:
    """The positions of one id or a list of them, if all are plain and known. It spares a request the general checks."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "iuUO" and labels.size <= _FEW:
        labels = labels.tolist()
    labels = labels if type(labels) is list else [labels]
    if len(labels) > _FEW or not _PLAIN.issuperset(map(type, labels)):
        return None
    if known.dtype.kind not in "iuOT" or isinstance(known, pd.PeriodIndex):  # these would take text for a span
        return None
    try:
        return np.array([known.get_loc(each) for each in labels], np.intp)
    except KeyError:
        return None


def known_items(items: pd.Index, labels: Any, what: str | None) -> Array:
    """Each label's position, or -1. Unless `what` is None, a warning names the unknown ones as that."""
    if (found := locate_few(items, labels)) is not None:
        return found
    labels = ids.as_index(labels)
    found = ids.locate(items, labels, "item")
    if what and (found < 0).any():
        unknown = labels[found < 0].unique()
        warn(f"left out {count(len(unknown), 'unknown item')} of {what}: {some(unknown)}")
    return found


@dataclass(frozen=True)
class Filter:
    """Some items for each list, or in one history those of all lists. They are the only ones `allowed`, or barred."""

    items: Histories
    for_all: bool
    allowed: bool

    @classmethod
    def of(cls, given: Any, option: str, items: pd.Index, users: pd.Index | None, names: tuple[Any, Any]) -> "Filter":
        """From item ids, or from pairs if the lists are those of `users`, which are distinct."""
        allowed = option == "candidates"
        what = "`candidates=`" if allowed else None
        if users is None or not (isinstance(given, tuple) or is_frame(given)):
            found = known_items(items, given, what)
            return cls(Histories.of_one(found[found >= 0], len(items)), True, allowed)
        own, other = as_pairs(given, names, option)
        rows, cols = ids.locate(users, own, "user"), known_items(items, other, what)
        pairs = Events((users, items), rows, cols, {}, {}).take((rows >= 0) & (cols >= 0))
        return cls(pairs.histories(), False, allowed)

    def apply(self, scores: Array, lists: slice) -> None:
        """Strike out of the scores of some lists what may not be listed."""
        own = self.items if self.for_all else self.items.of(np.arange(lists.start, lists.stop))
        cells = slice(None) if self.for_all else own.users, own.items
        if self.allowed:
            kept = scores[cells]
            scores[:] = -np.inf
            scores[cells] = kept
        else:
            scores[cells] = -np.inf
