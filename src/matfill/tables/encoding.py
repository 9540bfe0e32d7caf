"""A table's columns, side by side on their latent scales."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.engine.cpu.mixtures import Categories
from matfill.engine.workers import Workers
from matfill.tables.margins import CategoryMargin, Margin, NumericMargin

WIDEST = 128  # latent columns of a mixture, whose cost for each row grows with their square
_MOST_GROUPS, _FEWEST_GROUPS = 32, 6  # of a category's levels; fewer in a table that would otherwise be too wide


class Moments(NamedTuple):
    """For some rows: each latent cell's mean and variance, and the chance of each group of each category."""

    mean: Array
    variance: Array
    chances: Array


@record("encoding", "margins order")
@dataclass(frozen=True)
class Encoding:
    """`margins` are by the user's columns. They lie along the latent table in `order`."""

    margins: list[Margin]
    order: Array

    @classmethod
    def fit(
        cls,
        values: Array,
        limits: Array | None,
        nominal: Array,
        order: Array,
        bounds: Array,
        curve: float,
        workers: Workers,
    ) -> Encoding:
        """`values` have NaN in the holes. See `NumericMargin.fit` for the rest."""
        known = workers.map(lambda j: values[~np.isnan(values[:, j]), j], range(values.shape[1]))
        levels = np.array([len(np.unique(known[j])) - 1 for j in np.flatnonzero(nominal)], int)
        fitting = (
            most
            for most in range(_MOST_GROUPS, 0, -1)
            if np.minimum(levels, most - 1).sum() + np.sum(~nominal) <= WIDEST
        )
        most, centres = (
            max(next(fitting, 0), _FEWEST_GROUPS),
            np.array([each.mean() for each, label in zip(known, nominal, strict=True) if len(each) and not label]),
        )

        def margin(j: int) -> Margin:
            below = np.zeros(0) if limits is None else limits[np.isfinite(limits[:, j]), j]
            if not len(known[j]):  # an empty column could be like any of the others
                every = values[:, ~nominal][~np.isnan(values[:, ~nominal])]
                centre = np.median(centres) if len(centres) else 0.0
                reach = np.abs(every - centre).max(initial=0) / 2 or 1
                guess = np.r_[below / 2, below] if len(below) else centre + reach * np.array([-1, 1])
                return NumericMargin.fit(guess, 0, below[:0], bounds[j])
            ends = known[j].min(), known[j].max()
            paired = len(known[j]) >= 10 and not len(below) and np.all((known[j] == ends[0]) | (known[j] == ends[1]))
            if ends[0] < ends[1] and (nominal[j] or paired):
                return CategoryMargin.fit(known[j], most)
            return NumericMargin.fit(known[j], curve, below, bounds[j])

        return cls(workers.map(margin, range(len(known))), order)

    def widened(self, values: Array, limits: Array | None, nominal: Array) -> Encoding:
        """With margins for the further columns of `values`."""
        if (width := len(nominal)) == len(self.margins):
            return self
        bounds = np.full((width, 2), np.nan)
        margins = Encoding.fit(values, limits, nominal, np.arange(width), bounds, 0.0, Workers(1)).margins
        return Encoding(self.margins + margins[len(self.margins) :], np.r_[self.order, len(self.margins) : width])

    @cached_property
    def first(self) -> Array:
        """Each column's first latent column, and last the number of those."""
        edges = np.cumsum([0, *(self.margins[j].width for j in self.order)])
        return np.append(edges[np.argsort(self.order)], edges[-1])

    @property
    def width(self) -> int:
        return int(self.first[-1])

    @cached_property
    def owner(self) -> Array:
        """For each latent column, the user's."""
        return np.repeat(self.order, [self.margins[j].width for j in self.order])

    def span(self, j: int) -> slice:
        return slice(self.first[j], self.first[j] + self.margins[j].width)

    @cached_property
    def categorical(self) -> dict[int, CategoryMargin]:
        return {int(j): margin for j in self.order if isinstance(margin := self.margins[j], CategoryMargin)}

    @cached_property
    def categories(self) -> Categories:
        margins = self.categorical.values()
        edges = np.cumsum([0, *(margin.width + 1 for margin in margins)])
        codes = np.zeros((edges[-1], max((margin.width for margin in margins), default=1)))
        origin = np.zeros(self.width)
        for low, (j, margin) in zip(edges, self.categorical.items(), strict=False):
            codes[low : low + margin.width + 1, : margin.width] = margin.codes
            origin[self.span(j)] = margin.codes[-1]
        return Categories(self.first[list(self.categorical)].astype(np.int64), edges.astype(np.int64), codes, origin)

    @cached_property
    def groups(self) -> dict[int, slice]:
        """Where each categorical column's groups are in `Moments.chances`."""
        edges = self.categories.edges
        return {j: slice(edges[at], edges[at + 1]) for at, j in enumerate(self.categorical)}

    @cached_property
    def independent(self) -> Array:
        """The latent covariance if no column said anything about another."""
        out = np.eye(self.width)
        for j, margin in self.categorical.items():
            out[self.span(j), self.span(j)] = (margin.codes.T * margin.shares) @ margin.codes
        return out

    @cached_property
    def floors(self) -> Array:
        margins = (self.margins[j] for j in self.owner)
        return np.array([margin.floor if isinstance(margin, NumericMargin) else -np.inf for margin in margins])

    def encode(self, values: Array) -> Array:
        out = np.empty((len(values), self.width))
        for j, margin in enumerate(self.margins):
            out[:, self.span(j)] = margin.encode(values[:, j])
        return out

    def encode_limits(self, limits: Array | None) -> Array | None:
        """Infinite where there is none."""
        if limits is None:
            return None
        return np.nan_to_num(self.encode(np.where(np.isfinite(limits), limits, np.nan)), nan=np.inf)

    def blended(self, a: Moments, b: Moments, shares: Array) -> Moments:
        """Of a mixture in which `a` has each column's share."""
        own, by_group = shares[self.owner], np.repeat(shares[list(self.categorical)], np.diff(self.categories.edges))
        step = a.mean - b.mean
        variance = b.variance + own * (a.variance - b.variance + (1 - own) * step**2)
        return Moments(b.mean + own * step, variance, b.chances + by_group * (a.chances - b.chances))

    def estimates(self, j: int, moments: Moments) -> Array:
        """A view of column `j`'s part of the moments: its groups' chances, or its latent mean."""
        return moments.chances[:, self.groups[j]] if j in self.groups else moments.mean[:, self.span(j)]

    def expected(self, j: int, moments: Moments, rows: Array) -> Array:
        """The mean entry of column `j` in these rows of `moments`."""
        margin, at = self.margins[j], self.first[j]
        if isinstance(margin, NumericMargin):
            return margin.expected(moments.mean[rows, at], moments.variance[rows, at])
        return margin.adjusted(moments.chances[rows, self.groups[j]]) @ np.bincount(
            margin.group, margin.values * margin.within
        )

    def gaussian(self, j: int, moments: Moments, rows: Array) -> tuple[Array, Array]:
        """The latent mean and deviation from which a number's interval is made."""
        return moments.mean[rows, self.first[j]], np.sqrt(moments.variance[rows, self.first[j]]) + 1e-9
