"""All that a user says about one side's ids: feature tables, similarities, distances and graphs."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.errors import InputError, some
from matfill.features.relations import Relation, RelationEncoder
from matfill.features.tables import Features, TableEncoder, as_features
from matfill.frames.sheet import Sheet, is_frame


@dataclass(frozen=True)
class Sources:
    parts: list[Features | Relation]

    @cached_property
    def ids(self) -> pd.Index:
        return reduce(
            lambda first, second: first.append(second[~second.isin(first)]), (part.ids for part in self.parts)
        )


def each_source(given: Any) -> list[Any]:
    """A list of lists of numbers is one table, not several sources."""
    several = isinstance(given, (list, tuple)) and any(
        isinstance(each, (Relation, Sheet)) or is_frame(each) or np.ndim(each) == 2 for each in given[:9]
    )
    return list(given) if several else [given]


def as_sources(given: Any, known: pd.Index, name: Any, option: str, overlap: bool = True) -> Sources | None:
    """From one source or a list. See `as_features` for the arguments."""
    if given is None:
        return None
    parts = [
        each.aligned(known, option) if isinstance(each, Relation) else as_features(each, known, name, option)
        for each in each_source(given)
    ]
    for part in parts:
        if overlap and not part.ids.isin(known).any():
            raise InputError(f"no id of `{option}=` ({some(part.ids, 3)}) matches an id of the data ({some(known, 3)})")
    return Sources(parts)


@record("encoder", "parts")
@dataclass(frozen=True)
class Encoder:
    """Turns sources into the groups of numbers that a fit saw."""

    parts: list[TableEncoder | RelationEncoder]

    @classmethod
    def fit(cls, sources: Sources, labels: pd.Index, rng: np.random.Generator) -> Encoder:
        """`labels` are the ids that have entries."""
        return cls(
            [
                RelationEncoder.fit(part, rng)
                if isinstance(part, Relation)
                else TableEncoder.fit(part, part.ids.get_indexer(labels), rng)
                for part in sources.parts
            ]
        )

    def groups(self, sources: Sources, labels: pd.Index) -> list[Array]:
        kinds = [[part.kind for part in each.parts] for each in (self, sources)]
        if kinds[0] != kinds[1]:
            raise InputError(
                f"the model was fitted with {' and '.join(kinds[0])}, "
                f"in that order, but is given {' and '.join(kinds[1])}"
            )
        pairs: Any = zip(self.parts, sources.parts, strict=True)
        return [group for encoder, part in pairs for group in encoder.groups(part, part.ids.get_indexer(labels))]
