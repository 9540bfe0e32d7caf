"""The rows, or the columns, of a fitted model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.priors.features import Encoder, Features


@dataclass(frozen=True)
class Side:
    """Arrays over slots: one for each of `ids`, then for each of `described`, and last one for any other id."""

    ids: pd.Index
    described: pd.Index  # ids that only a feature table has
    factor: Array
    spread: Array  # covariances of `factor / scale` at `pairs`; the diagonal comes first
    pairs: Array
    scale: Array
    noise: Array  # an entry's noise variance is the product of `noise * scale**2` for its row and its column
    encoder: Encoder | None
    cold: Array  # takes (1, encoded features) to the factor of an id without entries

    def __post_init__(self) -> None:
        # Kernels index these arrays unchecked, and a file may hold anything.
        slots = len(self.ids) + len(self.described) + 1
        shapes = self.factor.shape[0], self.spread.shape, self.scale.shape, self.noise.shape, self.pairs.shape[1]
        inside = np.all((self.pairs >= 0) & (self.pairs < self.factor.shape[1]))
        if shapes != (slots, (slots, len(self.pairs)), (slots,), (slots,), 2) or not inside:
            raise ValueError("its arrays do not fit together")

    @cached_property
    def variances(self) -> Array:
        """The diagonals of the covariances, in the shape of `factor`."""
        out = np.zeros(self.factor.shape)
        diagonal = self.pairs[:, 0] == self.pairs[:, 1]
        out[:, self.pairs[diagonal, 0]] = self.spread[:, diagonal]
        return out

    @property
    def free(self) -> Array:
        """The factor's columns that were fitted."""
        return self.pairs[self.pairs[:, 0] == self.pairs[:, 1], 0]

    def covariances(self, slots: Array) -> Array:
        """Whole matrices, over the `free` columns."""
        position = np.zeros(self.factor.shape[1], int)
        position[self.free] = np.arange(len(self.free))
        (a, b), out = position[self.pairs].T, np.zeros((len(slots), len(self.free), len(self.free)))
        out[:, a, b] = out[:, b, a] = self.spread[slots]
        return out

    def slots(self, labels: Any, what: str) -> Array:
        index = ids.as_index(labels)
        found = ids.locate(self.ids, index, what)
        if (new := found < 0).any():
            described = self.described.get_indexer(index[new])
            found[new] = len(self.ids) + np.where(described < 0, len(self.described), described)
        return found

    def from_features(self, features: Features, rows: Array) -> Array:
        """The factor that the features alone give."""
        assert self.encoder is not None
        return (
            self.cold[0] + np.hstack([np.zeros((len(rows), 0)), *self.encoder.groups(features, rows)]) @ self.cold[1:]
        )

    def describing(self, features: Features) -> "Side":
        """This side with slots for the ids that only `features` has."""
        new = np.flatnonzero(~features.ids.isin(self.ids))
        kept = np.flatnonzero(~self.described.isin(features.ids))
        slots = np.concatenate([np.arange(len(self.ids)), len(self.ids) + kept, np.full(len(new) + 1, -1)])
        factor = self.factor[slots]
        factor[len(slots) - 1 - len(new) : -1] = self.from_features(features, new)
        described = features.ids[new] if not len(kept) else self.described[kept].append(features.ids[new])
        return replace(
            self,
            described=described,
            factor=factor,
            spread=self.spread[slots],
            scale=self.scale[slots],
            noise=self.noise[slots],
        )
