"""What counts, ratings and times add: emphases on the items of a history, and traits of the items themselves.

The blend learns what each is worth, which may be nothing.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from matfill.archive import record
from matfill.arrays import Array
from matfill.engine.cpu.operations import table
from matfill.linalg.spectral import leading
from matfill.recommender.events import Histories

_HALF_LIVES = 2, 16  # in a user's later events: one for the present errand, and one for a changing taste
_RECENT = 0.03, 0.2  # shares of all events, in the latest of which an item's trend is measured
_TASTES, _ROUNDS = 16, 4  # directions of the ratings, of which few stand above the noise, and rounds to find them
_PRIOR_EVENTS = 5  # at the overall mean, with which the mean of an item, or of a user's ratings, starts


def liked(histories: Histories, threshold: float | None) -> Array:
    """Whether each entry has a rating of at least `threshold`, or none."""
    if threshold is None or "ratings" not in histories.details:
        return np.ones(len(histories.items), bool)
    return ~(histories.details["ratings"] < threshold)


def mean_rating(ratings: Array | None) -> float | None:
    """From which an item counts as liked. Rounding must not lift it above ratings that are all the same."""
    if ratings is None or np.isnan(ratings).all():
        return None
    return float(min(np.nanmean(ratings), np.nanmax(ratings)))


def _about_own_mean(baskets: Histories, values: Array, prior: int = 0) -> Array:
    """Less each basket's mean, which starts with `prior` values of 0."""
    users = baskets.users
    return values - (np.bincount(users, values, len(baskets)) / np.maximum(baskets.sizes + prior, 1))[users]


def _item_means(histories: Histories, values: Array) -> Array:
    """Less the overall mean."""
    return np.bincount(histories.items, values - values.mean(), histories.width) / (
        histories.popularity + _PRIOR_EVENTS
    )


@record("signals", "counts times rating")
@dataclass(frozen=True)
class Signals:
    """Whether a fit has counts and times, and the mean and deviation of its ratings if they vary."""

    counts: bool
    times: bool
    rating: tuple[float, float] | None

    @classmethod
    def of(cls, histories: Histories) -> Signals:
        counts, times = (bool(np.ptp(histories.details.get(name, 0))) for name in ("counts", "times"))
        ratings = histories.details.get("ratings", np.full(1, np.nan))
        mean = mean_rating(ratings)
        varied = mean is not None and np.nanmin(ratings) < mean
        return cls(counts, times, (mean, float(np.nanstd(ratings))) if mean is not None and varied else None)

    @property
    def threshold(self) -> float | None:
        return self.rating[0] if self.rating else None

    def _log_counts(self, baskets: Histories) -> Array:
        return _about_own_mean(baskets, np.log(baskets.details.get("counts", np.ones(len(baskets.items)))))

    def liking(self, baskets: Histories) -> Array:
        """In deviations from the user's mean. A missing one is the overall mean."""
        assert self.rating
        ratings = baskets.details.get("ratings", np.full(len(baskets.items), np.nan))
        scores = np.where(np.isnan(ratings), 0, (ratings - self.rating[0]) / self.rating[1])
        return _about_own_mean(baskets, scores, _PRIOR_EVENTS)

    def emphases(self, baskets: Histories) -> list[Array]:
        """Other weights than 1 for the baskets' entries. That of the ratings comes first."""
        found = [self.liking(baskets)] if self.rating else []
        if self.counts:
            found.append(self._log_counts(baskets))
        if self.times:
            timed = "times" in baskets.details
            later = baskets.later(baskets.details["times"]) if timed else np.zeros(len(baskets.items))
            found += [0.5 ** (later / half_life) for half_life in _HALF_LIVES]
        return found

    def tastes(self, histories: Histories, rng: np.random.Generator) -> Array | None:
        """Vectors whose product says whether those who like one item like the other, which choices need not show.

        They are the leading singular vectors of the ratings, less the users' and the items' means.
        """
        if not self.rating:
            return None
        ratings, shape = self.liking(histories), (len(histories), histories.width)
        scale = (histories.popularity + _PRIOR_EVENTS) ** -0.5
        values = (ratings - _item_means(histories, ratings)[histories.items]) * scale[histories.items]
        matrix = scipy.sparse.csr_array((values.astype(np.float32), histories.items, histories.indptr), shape)
        found = leading(lambda side, right: (matrix.T if side else matrix) @ right, shape, 1, _TASTES, rng, _ROUNDS)
        return table(found * scale[:, None], np.float32)

    def trends(self, histories: Histories) -> list[Array]:
        """The logarithm of each item's recent events over those that its whole past would suggest."""
        if not self.times:
            return []
        times, found = histories.details["times"], []
        for start in np.quantile(times, 1 - np.array(_RECENT), method="lower"):
            recent = np.bincount(histories.items[times >= start], minlength=histories.width)
            found.append(np.log((recent + 0.5) / (histories.popularity * recent.sum() / len(times) + 0.5)))
        return found

    def traits(self, histories: Histories) -> list[Array]:
        """How much each item is repeated and liked by those who chose it."""
        found = [_item_means(histories, self._log_counts(histories))] if self.counts else []
        if self.rating:
            found.append(_item_means(histories, self.liking(histories)))
        return found
