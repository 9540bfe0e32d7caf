"""A ranking at earlier times."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show
from matfill.frames import vectors
from matfill.frames.columns import reads_as_number
from matfill.ranking.game_weights import faded
from matfill.ranking.games import Games
from matfill.ranking.scoring import Fit, Scoring
from matfill.solvers.scores.newton import Normal

_MOMENTS = 40  # in a history by default: enough for a smooth picture. Each costs a fit


def as_times(given: Any, like: Array, option: str) -> Array:
    """One time or several, of the kind of `like`. A year stands for its first day."""
    values, dated = ids.as_index(given), like.dtype.kind == "M"
    if not dated and ids.kind(values) == "text" and all(map(reads_as_number, values)):
        values = values.astype(float)
    try:
        years = dated and all(isinstance(each, numbers.Integral) for each in values)
        found = vectors.times(values.astype(str) if years else values, len(values), str)
    except InputError:
        found = None
    if found is None or not len(found) or (found.dtype.kind == "M") != dated:
        wanted = "a date, such as '2024-06-30'" if dated else "a number, as the games' times are"
        raise InputError(f"`{option}=` must be {wanted}, not {show(given)}")
    return found


def spelt(time: Any) -> str:
    return str(np.datetime_as_string(time, "auto")) if time.dtype.kind == "M" else f"{time:.10g}"


@record("timeline", "games prior_mean prior_variance mode cyclic cyclic_variance")
@dataclass(frozen=True)
class Timeline:
    """The dated games, and what the whole fit learned of the prior.

    Attributes:
        mode: see `Scoring`.
        cyclic: whether the ranking's model is one of `Cycles`.
        cyclic_variance: what not knowing that part, or the prior, adds to the variance of each score.
    """

    games: Games
    prior_mean: Array
    prior_variance: Array
    mode: bool
    cyclic: bool
    cyclic_variance: Array

    @property
    def times(self) -> Array:
        assert self.games.time is not None
        return self.games.time

    def moments(self, as_of: Any = None) -> Array:
        """Evenly spaced, each moved back to the time of a game."""
        times = np.unique(
            self.times if as_of is None else self.times[self._by(as_times([as_of], self.times, "as_of")[0])]
        )
        if len(times) <= _MOMENTS:
            return times
        elapsed = (times - times[0]) / (times[-1] - times[0])
        return times[np.unique(np.searchsorted(elapsed, np.linspace(0, 1, _MOMENTS + 1)[1:], "right") - 1)]

    def until(self, time: Any, half_life: float) -> Games:
        """The games up to a time, as they counted then."""
        return faded(self.games.take(self._by(time)), half_life)

    def _by(self, time: Any) -> Array:
        """Which games had been played. A date without a time of day includes its whole day."""
        whole_day = self.times.dtype.kind == "M" and time == time.astype("datetime64[D]")
        early = self.times < time + np.timedelta64(1, "D") if whole_day else self.times <= time
        if not early.any():
            raise InputError(f"no game was played by {spelt(time)}; the first was at {spelt(self.times.min())}")
        return early

    def fit(self, games: Games, scoring: Scoring) -> Fit:
        return scoring.fit(games, Normal(self.prior_mean, self.prior_variance))
