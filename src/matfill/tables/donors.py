"""Rows that share a value, or nearly so, in one column, as evidence on another.

Mixtures tell a few dozen groups of rows apart. A column of towns, patients or dates may make thousands, each with an
effect of its own, as in a model with random effects.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.tables.encoding import Encoding, Moments
from matfill.tables.margins import CategoryMargin, Margin


def evidence(margin: Margin, values: Array, plain: Array) -> Array:
    """What each donor gives: the indicators of its label's group, or its latent value and its `plain` estimate."""
    if isinstance(margin, CategoryMargin):
        return margin.indicators(values)
    return np.column_stack([margin.encode(values), plain])


@record("donors", "column key margin keys values plain reach prior share slope explained")
@dataclass(frozen=True, eq=False)
class Donors:
    """The rows that know both a `column` and a `key` column. A hole's donors are those that have its row's key.

    Attributes:
        keys, values: the two entries of each such row, in the order of the keys.
        plain: the plain Gaussian's latent estimate of each number from the rest of its row.
        reach: how many distinct keys on either side of a row's own also count.
        prior, share: n donors have the weight `share` * n / (n + `prior`) in a hole's estimate.
        slope: how much of the difference between a hole's `plain` estimate and its donors' is added to their mean.
        explained: the share of a number's variance that many donors remove.
    """

    column: int
    key: int
    margin: Margin
    keys: Array
    values: Array
    plain: Array
    reach: int = 0
    prior: float = 0.0
    share: float = 1.0
    slope: float = 0.0
    explained: float = 0.0

    def __post_init__(self) -> None:
        if not len(self.keys) == len(self.values) == len(self.plain) > 0:
            raise ValueError("its arrays do not fit together")

    @cached_property
    def _distinct(self) -> Pair:
        """The distinct keys, and where each one's rows start and the last one's end."""
        distinct, starts = np.unique(self.keys, return_index=True)
        return distinct, np.append(starts, len(self.keys))

    @cached_property
    def _running(self) -> Array:
        """The number of rows and the sum of their `evidence`, before each distinct key and after the last."""
        given = np.column_stack([np.ones(len(self.keys)), evidence(self.margin, self.values, self.plain)])
        return np.cumsum(np.vstack([0 * given[0], np.add.reduceat(given, self._distinct[1][:-1])]), axis=0)

    def _spans(self, keys: Array, reach: int) -> Pair:
        """Of the distinct keys within reach of these. A missing key has an empty one."""
        distinct = self._distinct[0]
        low = np.maximum(np.searchsorted(distinct, keys) - reach, 0)
        high = np.minimum(np.searchsorted(distinct, keys, "right") + reach, len(distinct))
        return low, np.where(np.isnan(keys), low, high)

    def near(self, keys: Array, reach: int, own: Array | None = None) -> tuple[Array, Array, Array]:
        """Which of these keys have donors, how many, and their mean evidence.

        `own` is the evidence of the rows that ask, if they are among the donors and must not count.
        """
        low, high = self._spans(keys, reach)
        sums = self._running[high] - self._running[low]
        if own is not None:
            sums -= np.column_stack([np.ones(len(own)), own])
        sums = sums[found := np.flatnonzero(sums[:, 0] > 0)]
        return found, sums[:, 0], sums[:, 1:] / sums[:, :1]

    def donated(self, mean: Array, plain: Array, slope: float) -> Array:
        """The chances, or the latent number, that donors with this `mean` evidence give to a cell."""
        if isinstance(self.margin, CategoryMargin):
            return mean
        return mean[:, :1] + slope * (plain[:, None] - mean[:, 1:])

    def _trust(self, n: Array) -> Array:
        return n / (n + self.prior + 1e-300)

    def update(
        self, encoding: Encoding, moments: Moments, plain: Array, rows: Array, keys: Array, own: Array | None = None
    ) -> None:
        """Move the `moments` of these rows towards their donors. `plain` has the plain Gaussian's latent means."""
        found, n, mean = self.near(keys, self.reach, own)
        rows, at, estimates = rows[found], encoding.first[self.column], encoding.estimates(self.column, moments)
        step = self.donated(mean, plain[rows, at], self.slope) - estimates[rows]
        estimates[rows] += self.share * self._trust(n)[:, None] * step
        moments.variance[rows, at] *= 1 - self.explained * self._trust(n)

    def drawn(self, values: Array, keys: Array, rng: np.random.Generator) -> Array:
        """These drawn labels, with the donors' share of them replaced by the label of a random donor."""
        low, high = (self._distinct[1][each] for each in self._spans(keys, self.reach))
        taken = rng.random(len(keys)) < self.share * self._trust(high - low)
        values = values.copy()
        values[taken] = self.values[rng.integers(low[taken], high[taken])]
        return values

    def favourites(self, keys: Array) -> Pair:
        """For each key: the position of its donors' commonest label in the last group, and its part of that group."""
        assert isinstance(self.margin, CategoryMargin)
        spans, at = np.unique(self._distinct[1][np.array(self._spans(keys, self.reach))], axis=1, return_inverse=True)
        best, part = np.zeros(spans.shape[1], int), np.zeros(spans.shape[1])
        for k, (low, high) in enumerate(spans.T):
            labels = np.searchsorted(self.margin.values, self.values[low:high])
            if len(rare := labels[self.margin.group[labels] == self.margin.width]):
                labels, first, counts = np.unique(rare, return_index=True, return_counts=True)
                top = np.lexsort([first, -counts])[0]
                best[k], part[k] = labels[top], self.share * self._trust(high - low) * counts[top] / len(rare)
        return best[at.ravel()], part[at.ravel()]
