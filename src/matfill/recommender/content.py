"""What items' features say of their vectors and their popularity."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.errors import InputError
from matfill.features.encoding import Encoder, Sources

_RIDGES = np.logspace(-4, 2, 13)  # relative to the mean eigenvalue of the features' Gram matrix


def _encoded(encoder: Encoder, sources: Sources, labels: pd.Index) -> Array:
    return np.hstack([np.ones((len(labels), 1)), *encoder.groups(sources, labels)], dtype=np.float32)


def _ridge_regression(design: Array, targets: Array) -> Array:
    """With the ridge that generalised cross-validation prefers. The first column is an intercept, and has none."""
    centre, mean = design.mean(axis=0, dtype=float), targets.mean(axis=0, dtype=float)
    design, targets = design - centre, targets - mean
    squares, axes = np.linalg.eigh(design.T @ design)
    squares, products = np.maximum(squares, 0), axes.T @ (design.T @ targets)
    inverse = 1 / (squares + _RIDGES[:, None] * (squares.mean() or 1))
    residual = np.sum(targets**2) - (2 * inverse - squares * inverse**2) @ np.sum(products**2, axis=1)
    freedom = np.maximum(len(design) - 1 - inverse @ squares, 1e-9)
    slopes = axes @ (inverse[np.argmin(residual / freedom**2), :, None] * products)
    slopes[0] = mean - centre @ slopes
    return slopes


@record("content", "encoder design slopes")
@dataclass(frozen=True)
class Content:
    """`design` has a 1 and the encoded features for each item, or zeros if it has none.

    `slopes` take it to the item's vector, and in their last column to the logarithm of its popularity.
    """

    encoder: Encoder
    design: Array
    slopes: Array | None = None

    @classmethod
    def of(cls, sources: Sources, items: pd.Index, chosen: Array, rng: np.random.Generator) -> Content:
        encoder = Encoder.fit(sources, items[chosen], rng)
        design = _encoded(encoder, sources, items)
        if design.shape[1] == 1:
            raise InputError("`col_features=` has no numbers, and no labels that two items share")
        return cls(encoder, design * items.isin(sources.ids)[:, None])

    @cached_property
    def described(self) -> Array:
        return self.design[:, 0] > 0

    def fitted(self, vectors: Array, popularity: Array) -> Content:
        known = self.described & (popularity > 0)
        if not known.any():
            return replace(self, slopes=np.zeros((self.design.shape[1], vectors.shape[1] + 1), np.float32))
        slopes = [
            _ridge_regression(self.design[known], each[known]) for each in (vectors, np.log1p(popularity[:, None]))
        ]
        return replace(self, slopes=np.hstack(slopes, dtype=np.float32))

    @cached_property
    def expected(self) -> tuple[Array, Array]:
        """Each item's vector and the logarithm of its popularity, from its features alone."""
        assert self.slopes is not None
        return self.design @ self.slopes[:, :-1], self.design @ self.slopes[:, -1]

    def widened(self, items: pd.Index, sources: Sources | None) -> Content:
        """For more items, and with the features in `sources` in place of any earlier ones."""
        design = np.pad(self.design, ((0, len(items) - len(self.design)), (0, 0)))
        if sources:
            given = items.isin(sources.ids)
            design[given] = _encoded(self.encoder, sources, items[given])
        return replace(self, design=design)
