"""The ids in a request, and its candidates and exclusions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, count, some, warn
from matfill.frames.containers import as_pairs
from matfill.frames.sheet import is_frame
from matfill.recommender.events import Events, Histories

_PLAIN = {int, str, np.int64, np.int32}  # types of id that are equal only to themselves


class Catalogue:
    """Ids, and their positions. It spares a request for a few known ids the general checks, which would be its bulk."""

    def __init__(self, labels: pd.Index, noun: str) -> None:
        self.labels, self.noun = labels, noun

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {label: at for at, label in enumerate(self.labels.tolist()) if type(label) in _PLAIN}

    def quickly(self, given: Any) -> Array | None:
        """The positions of one id or a list of them, if all are plain and known."""
        if isinstance(given, np.ndarray) and given.dtype.kind in "iuUO":
            given = given.tolist()
        given = given if type(given) is list else [given]
        if not _PLAIN.issuperset(map(type, given)) or None in (found := list(map(self._positions.get, given))):
            return None
        return np.array(found, np.intp)

    def find(self, given: Any, what: str | None) -> Array:
        """Each id's position, or -1. Unless `what` is None, a warning names the unknown ones, and that source."""
        if (found := self.quickly(given)) is not None:
            return found
        labels = ids.as_index(given)
        found = ids.locate(self.labels, labels, self.noun)
        if what and (found < 0).any():
            unknown = labels[found < 0].unique()
            warn(f"left out {count(len(unknown), f'unknown {self.noun}')} of {what}: {some(unknown)}")
        return found

    def require(self, given: Any) -> Array:
        if ((found := self.find(given, None)) < 0).any():
            unknown = ids.as_index(given)[found < 0].unique()
            raise InputError(f"the recommender does not know the {self.noun} {some(unknown)}")
        return found

    def at(self, positions: Array) -> Any:
        return self.labels.to_numpy()[positions] if self.labels.dtype == np.int64 else self.labels.array.take(positions)


@dataclass(frozen=True)
class Filter:
    """Some items for each list, or in one history those of all lists. They are the only ones `allowed`, or barred."""

    items: Histories
    for_all: bool
    allowed: bool

    @classmethod
    def of(cls, given: Any, option: str, items: Catalogue, users: pd.Index | None, names: tuple[Any, Any]) -> Filter:
        """From item ids, or from pairs if the lists are those of `users`, which are distinct."""
        allowed = option == "candidates"
        what = "`candidates=`" if allowed else None
        if users is None or not (isinstance(given, tuple) or is_frame(given)):
            found = items.find(given, what)
            return cls(Histories.of_one(found[found >= 0], len(items.labels)), True, allowed)
        own, other = as_pairs(given, names, option)
        rows, cols = ids.locate(users, own, "user"), items.find(other, what)
        pairs = Events((users, items.labels), rows, cols, {}, {}).take((rows >= 0) & (cols >= 0))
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
