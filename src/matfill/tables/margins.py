"""One column's own distribution: the map between its values and its latent, roughly Gaussian, scale."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from matfill.archive import record
from matfill.arrays import Array

_KNOTS = 256  # distinct values; a column with more is mapped through this many quantiles
_PILE = 0.01  # an extreme that this share of the values has, and at least three, is where the column ends
_SKEWED = 2  # a column has a long tail if it reaches this many times as far above its mean as below
_STRETCH = 0.5, 3.0  # limits on a correction of the mean; a larger one would rest on a few cells
_FAR = 1e3  # latent deviations to which the map goes on beyond the known values
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


@record("numeric margin", "latent values low high curved mean whole tied stretch")
@dataclass(frozen=True)
class NumericMargin:
    """A rising, piecewise linear map through the knots (`latent`, `values`), clipped to `low` and `high`.

    Attributes:
        curved: whether it is more than a change of units.
        whole: whether all known values are whole numbers.
        tied: for each knot, whether it is a value that many cells share.
        stretch: of a skewed column's expected values above its least, which keeps their mean right.
    """

    latent: Array
    values: Array
    low: float
    high: float
    curved: bool
    mean: float
    whole: bool
    tied: Array
    stretch: float = 1.0

    width = 1

    def __post_init__(self) -> None:
        if not len(self.latent) == len(self.values) == len(self.tied) >= 3:
            raise ValueError("its arrays do not fit together")

    @classmethod
    def fit(cls, known: Array, curve: float, below: Array, bounds: tuple[float, float]) -> NumericMargin:
        """The latent scale is the z-score, and for the share `curve` the normal score.

        Normal scores alone would bend sums and proportions, and z-scores alone let a long tail decide everything.
        `below` are the limits of cells that are known only to lie under one, and NaN `bounds` are left to the data.
        """
        from scipy.special import ndtri

        values, counts = np.unique(known, return_counts=True)
        mean, deviation, n = float(known.mean()), float(known.std()), len(known)
        under = np.cumsum(counts) - counts / 2 + np.searchsorted(np.sort(below), values, "right")
        scores, latent = ndtri(under / (n + len(below))), (values - mean) / (deviation or 1)
        if len(below):
            latent = scores
        elif curved := curve > 0 and len(values) > 2:
            scores -= scores @ counts / n
            latent = (1 - curve) * latent + curve * scores / np.sqrt(scores**2 @ counts / n)
        curved, piles = bool(len(below)) or curved, counts >= max(3, _PILE * n)
        low = 0.0 if values[0] >= 0 and below.min(initial=1) > 0 else -np.inf
        low = values[0] if piles[0] and not len(below) else low
        low, high = np.where(np.isnan(bounds), (low, values[-1] if piles[-1] else np.inf), bounds)
        kept = np.arange(len(values))
        if len(values) > _KNOTS:  # evenly in rank, and in the latent scale for the tails
            steps = np.searchsorted(latent, np.linspace(latent[0], latent[-1], _KNOTS // 2)[:-1])
            kept = np.unique(
                [*steps, *np.linspace(0, len(values) - 1, _KNOTS // 2).astype(int), *np.flatnonzero(piles)]
            )
        knots = _extended(latent[kept], values[kept], bool(len(below)) and values[0] > 0)
        tied = np.pad(piles[kept], (len(knots[0]) - len(kept) - 1, 1))
        return cls(*knots, float(low), float(high), curved, mean, bool(np.all(values == np.rint(values))), tied)

    @property
    def skewed(self) -> bool:
        return bool(self.curved and _SKEWED * (self.mean - self.values[1]) < self.values[-2] - self.mean)

    def stretched(self, expected: Array, values: Array, tail: float) -> NumericMargin:
        """So that the estimates of these held-out values have their mean, plus `tail`."""
        step = (_gap(expected, values, self.mean) + tail) / (np.mean(expected) - self.values[1] + 1e-300)
        return replace(self, mean=self.mean + tail, stretch=float(np.clip(1 + step, *_STRETCH)))

    @property
    def floor(self) -> float:
        """On the latent scale, where draws must stay above. At a pile they may not: what lies beyond belongs to it."""
        piled = self.tied[self.values == self.low].any()
        return -np.inf if piled or self.low == -np.inf else float(self.encode(np.array([self.low]))[0, 0])

    def encode(self, values: Array) -> Array:
        return np.interp(values, self.values, self.latent)[:, None]

    targets = encode  # what `Encoding.estimates` aim at

    def decode(self, latent: Array) -> Array:
        return np.clip(np.interp(latent, self.latent, self.values), self.low, self.high)

    def expected(self, mean: Array, variance: Array) -> Array:
        """The mean value of Gaussian latents, which keeps a skewed column's mean where the median would not."""
        if not self.curved:
            return self.decode(mean)
        out = self.decode(mean[:, None] + np.sqrt(variance)[:, None] * _NODES) @ (_WEIGHTS / _WEIGHTS.sum())
        least = self.values[1]  # a skewed column's short side is where it ends
        return np.clip(least + (out - least) * self.stretch, max(least, self.low), self.high) if self.skewed else out

    def drawn(self, latent: Array, limits: Array) -> Array:
        """Values that the column can have: whole if it is, and exactly a shared value where that is the nearest."""
        nearest = np.searchsorted((self.latent[1:] + self.latent[:-1]) / 2, latent[:, 0])
        values = np.where(
            self.tied[nearest] & (self.whole or nearest == self.tied.argmax()),
            self.values[nearest],
            self.decode(latent[:, 0]),
        )
        return np.where(np.isfinite(limits), self.decode(latent[:, 0]), np.rint(values) if self.whole else values)


def _gap(expected: Array, values: Array, mean: float) -> float:
    """How far estimates fall short on average, as far as that is beyond chance."""
    gaps = min(values - expected, mean - expected, key=np.var)  # two measures of one gap
    gap = np.mean(gaps)
    return float(gap**3 / (gap**2 + np.var(gaps) / len(gaps) + 1e-300))


def _extended(latent: Array, values: Array, logarithmic: bool) -> tuple[Array, Array]:
    """With knots far beyond both ends, along the slopes of the last stretches; at the low end perhaps in logarithms."""
    if len(values) == 1:
        return latent[0] + np.array([-_FAR, 0, _FAR]), values[0] + 1e-9 * (abs(values[0]) or 1) * np.array([-1, 0, 1])
    inner = np.clip(
        np.searchsorted(latent, [latent[0] + 1, latent[-1] - 1]), [1, 0], [len(latent) - 1, len(latent) - 2]
    )
    run = latent[inner] - latent[[0, -1]]
    slopes, steps = (values[inner] - values[[0, -1]]) / run, np.array([-_FAR])
    lower = values[0] + steps * slopes[0]
    if logarithmic:
        steps = -np.geomspace(12, 0.02, 60)
        lower = values[0] * np.exp(steps * np.log(values[inner[0]] / values[0]) / run[0])
    return np.r_[latent[0] + steps, latent, latent[-1] + _FAR], np.r_[lower, values, values[-1] + _FAR * slopes[1]]


@record("category margin", "values counts group stretch")
@dataclass(frozen=True)
class CategoryMargin:
    """Labels, or two numbers, as standardised indicators of all groups but the last.

    Attributes:
        values: the entries that occur, in order, each `counts` times.
        group: of each. The common ones have a group each, and the rare ones share the last.
        stretch: of each group's chances, which keeps their mean right. Mixtures tend to favour the commonest.
    """

    values: Array
    counts: Array
    group: Array
    stretch: Array | float = 1.0

    def __post_init__(self) -> None:
        if not len(self.values) == len(self.counts) == len(self.group) or not np.bincount(self.group).all():
            raise ValueError("its arrays do not fit together")

    @classmethod
    def fit(cls, known: Array, most: int) -> CategoryMargin:
        """With at most `most` groups, in an order that the labels' names have no part in."""
        values, first, counts = np.unique(known, return_index=True, return_counts=True)
        return cls(values, counts, np.minimum(np.argsort(np.lexsort([first, -counts])), most - 1))

    @cached_property
    def shares(self) -> Array:
        return np.bincount(self.group, self.counts) / self.counts.sum()

    @property
    def width(self) -> int:
        return len(self.shares) - 1

    @property
    def mean(self) -> float:
        return float(self.values @ self.counts / self.counts.sum())

    @cached_property
    def codes(self) -> Array:
        """A row for each group."""
        shares = self.shares[:-1]
        return (np.eye(self.width + 1, self.width) - shares) / np.sqrt(shares * (1 - shares))

    def encode(self, values: Array) -> Array:
        """A value that never occurred says nothing."""
        at = np.minimum(np.searchsorted(self.values, values), len(self.values) - 1)
        return np.where((self.values[at] == values)[:, None], self.codes[self.group[at]], np.nan)

    def stretched(self, chances: Array, values: Array) -> CategoryMargin:
        """So that the chances given to these held-out values match their frequencies."""
        gaps = [_gap(*each) for each in zip(chances.T, self.indicators(values).T, self.shares, strict=True)]
        return replace(self, stretch=np.clip(1 + gaps / (chances.mean(axis=0) + 1e-300), *_STRETCH))

    def adjusted(self, chances: Array, doubt: float = 0.0) -> Array:
        """With the `stretch`, and then the share `doubt` of the plain frequencies."""
        chances = chances * self.stretch
        return (1 - doubt) * chances / chances.sum(axis=1, keepdims=True) + doubt * self.shares

    def indicators(self, values: Array) -> Array:
        """Of the groups of values that occur."""
        return np.eye(self.width + 1)[self.group[np.searchsorted(self.values, values)]]

    targets = indicators  # what `Encoding.estimates` aim at

    def implied(self, latent: Array) -> Array:
        """The groups' shares where the indicators have these means. They add up to 1, but may be negative."""
        some = latent * np.sqrt(self.shares * (1 - self.shares))[:-1] + self.shares[:-1]
        return np.column_stack([some, 1 - some.sum(axis=1)])

    def chances(self, latent: Array) -> Array:
        """Of the groups, where the indicators have these means. No group is ruled out."""
        chances = np.maximum(self.implied(latent), 0.02 * self.shares)
        return chances / chances.sum(axis=1, keepdims=True)

    @cached_property
    def within(self) -> Array:
        """Each value's share of its group."""
        return self.counts / np.bincount(self.group, self.counts)[self.group]

    def likeliest(self, chances: Array, favourite: Array, part: Array) -> Array:
        """The value with the best chance, given those of the groups. See `spread` for the rest."""
        best = np.lexsort([-self.counts, self.group])[np.searchsorted(np.sort(self.group), np.arange(self.width + 1))]
        own = chances * self.within[best]
        own[:, -1] *= 1 - part
        favoured = (part > 0) & (chances[:, -1] * (part + (1 - part) * self.within[favourite]) > own.max(axis=1))
        return self.values[np.where(favoured, favourite, best[np.argmax(own, axis=1)])]

    def spread(self, chances: Array, favourite: Array, part: Array) -> Array:
        """The chances of the values, from those of the groups.

        In each row, one `favourite` value gets a `part` of the last group's. The rest go by the values' frequencies.
        """
        out = chances[:, self.group] * self.within * (1 - part[:, None] * (self.group == self.width))
        out[np.arange(len(out)), favourite] += part * chances[:, -1]
        return out

    def drawn(self, latent: Array, rng: np.random.Generator) -> Array:
        """A value for each drawn code."""
        group = np.argmin(np.sum(self.codes**2, axis=1) - 2 * latent @ self.codes.T, axis=1)
        order = np.argsort(self.group, kind="stable")
        at = np.searchsorted(np.cumsum(self.within[order]), group + rng.uniform(1e-9, 1 - 1e-9, len(group)))
        return self.values[order[np.minimum(at, len(order) - 1)]]


Margin = NumericMargin | CategoryMargin
