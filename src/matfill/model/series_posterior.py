"""What a fit believes about series, at their own times and at any other."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.data.observations import Observations
from matfill.data.types import ColumnType
from matfill.engine.workers import Workers, spans
from matfill.model.series_calibration import SeriesCalibration
from matfill.series import holes
from matfill.series.channels import Channels
from matfill.series.clock import Clock, Steps
from matfill.series.learning import LOOSE, TimePrior

_CONTEXT = 2**20, 2048  # cells, and the fewest steps, to each side of new times that are taken into account
_PIECE = 2**18  # cells that are decoded at a time
_UNLIKELY = 0.01  # of its frequency is the least chance that a label gets


def by_step(observations: Observations, side: int, place: Array) -> Observations:
    """With a row for each step and a column for each series. `place` has the step of each id of the time `side`."""
    cells, labels = (observations.rows, observations.cols), observations.ids[1 - side]
    edges = pd.RangeIndex(place.max() + 1), labels
    found = Observations.from_codes(
        place.astype(np.int32)[cells[side]], cells[1 - side], observations.values, None, edges
    )
    found.types = {} if side else observations.types
    return found


class Smoothed(NamedTuple):
    """Each channel's calibrated mean and deviation at each step, and the kind of hole that it lies in."""

    mean: Array
    deviation: Array
    kind: Array


@record("series posterior", "row_ids col_ids types side clock entries channels prior calibration errors")
@dataclass(frozen=True, eq=False)
class SeriesPosterior:
    """Each cell's distribution, given all known cells.

    Methods whose names end in `_at` take slots: positions among the ids, or one past them for any other series.
    `at_times` gives a posterior in which further times have slots.

    Attributes:
        types: of the columns.
        side: 0 if the rows are times, or 1 if the columns are.
        entries: a row for each of `steps` and a column for each series, with NaN in the holes.
        errors: each column's typical held-out error.
    """

    row_ids: pd.Index
    col_ids: pd.Index
    types: list[ColumnType]
    side: int
    clock: Clock
    entries: Array
    channels: Channels
    prior: TimePrior
    calibration: SeriesCalibration
    errors: Array
    threads: int | None = None

    def __post_init__(self) -> None:
        width = len(self.channels.owner)
        widths = {
            len(self.prior.level),
            len(self.calibration.stretch),
            *(len(each.loadings) for each in self.prior.dynamics),
        }
        if self.entries.shape != (len(self.steps.times), self.shape[1 - self.side]) or widths != {width}:
            raise ValueError("its arrays do not fit together")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_ids), len(self.col_ids)

    @property
    def time_ids(self) -> pd.Index:
        return (self.row_ids, self.col_ids)[self.side]

    @property
    def series_ids(self) -> pd.Index:
        return (self.col_ids, self.row_ids)[self.side]

    @property
    def steps(self) -> Steps:
        return self._placed[0]

    @property
    def place(self) -> Array:
        """Each time id's position among the steps."""
        return self._placed[1]

    @property
    def is_number(self) -> Array:
        """For each series."""
        return (self._is("number") | self._is("count"))[:-1]

    @property
    def hole_counts(self) -> Array:
        """For each series. One without any value counts as having none, since it has nothing to show."""
        return np.isnan(self.entries).sum(axis=0) % len(self.entries)

    def oriented[T](self, times: T, series: T) -> tuple[T, T]:
        """(rows, cols) from what belongs to the times and to the series; and the other way round."""
        return (series, times) if self.side else (times, series)

    def values_at(self, rows: Array, cols: Array) -> Array:
        """Expected numbers, and the likeliest labels."""
        out = np.empty(len(rows))
        for part in spans(len(rows), _PIECE):
            out[part] = self._values(*self.cells(rows[part], cols[part]))
        return out

    def interval_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array, Array]:
        """The values, and the ends of their intervals, which are NaN for a category."""
        (steps, series), values = self.cells(rows, cols), self.values_at(rows, cols)
        channel = self.channel_of[series]
        mean, deviation, kind = (each[steps, channel] for each in self.smoothed)
        reach = self.calibration.reach(kind, level) * deviation
        ends = self._rounded(self.channels.decode(mean + np.array([-reach, reach]), channel), series)
        if (bare := channel < 0).any():
            others = np.quantile(self._typical, [[0.5 - level / 2], [0.5 + level / 2]]) - self._typical.mean()
            ends[:, bare] = self._bounded(values[bare] + others, series[bare])
        ends[:, self._is("category")[series]] = np.nan
        return values, np.minimum(ends[0], values), np.maximum(ends[1], values)

    def chances_at(self, rows: Array, j: int) -> tuple[Array, Array]:
        """The entries that a column of labels can have, and their chances at these times."""
        from scipy.special import ndtr

        steps, own, channels = self.place[rows], np.flatnonzero(self.channels.owner == j), self.channels
        known, levels = self.entries[~np.isnan(self.entries[:, j]), j].astype(int), self.types[j].levels
        assert levels is not None
        counts = np.bincount(known, minlength=len(levels)) + 1e-9
        out = np.zeros((len(rows), len(levels)))
        mean, deviation = (each[np.ix_(steps, own)] for each in self.smoothed[:2])
        if self.types[j].kind == "category":
            out[:, channels.level[own].astype(int)] = np.minimum(channels.decode(mean, own), 1)
        elif len(own):
            cuts = (np.arange(1, len(levels)) - 0.5 - channels.centre[own]) / channels.scale[own]
            out = np.diff(ndtr((cuts - mean) / deviation), prepend=0, append=1)
        out += _UNLIKELY * counts / counts.sum()
        return np.arange(len(levels)), out / out.sum(axis=1, keepdims=True)

    def draws_at(self, rows: Array, cols: Array, n: int, rng: np.random.Generator) -> Array:
        """Joint draws. Their spread is scaled to that of the calibrated intervals."""
        (steps, series), out = self.cells(rows, cols), np.empty((n, len(rows)))
        channel, categories = self.channel_of[series], np.unique(series[self._is("category")[series]])
        mean, _, kind = (each[steps, channel] for each in self.smoothed)
        stretch = self.calibration.spread(kind) * self.calibration.stretch[channel]
        chances = {j: self.chances_at(rows[series == j], j)[1].cumsum(axis=1) for j in categories}
        known = ~np.isnan(self.channels.encode(self.entries))
        with Workers(self.threads) as workers:
            smoother = self.prior.smoother(self.steps, known, workers)
            for drawn in out:
                latent = mean + stretch * smoother.error(rng, LOOSE)[steps, channel]
                drawn[:] = self._rounded(self.channels.decode(latent, channel), series)
                if len(bare := series[channel < 0]):
                    others = rng.choice(self._typical, len(bare)) - self._typical.mean()
                    drawn[channel < 0] = self._bounded(self._means[bare] + others, bare)
                for j, total in chances.items():
                    drawn[series == j] = np.sum(total[:, :-1] < rng.random((len(total), 1)), axis=1)
        return out

    def dense(self) -> Array:
        out = np.empty(self.shape)
        for part in spans(self.shape[0], 1 + _PIECE // self.shape[1]):
            rows, cols = np.mgrid[part, : self.shape[1]].reshape(2, -1)
            out[part] = self.values_at(rows, cols).reshape(-1, self.shape[1])
        return out

    def at_times(self, labels: pd.Index) -> SeriesPosterior:
        """Whose time ids start with these distinct ones. Of ours, only those near enough to matter follow."""
        times, own = self.clock.times(labels), self.steps.times
        margin = max(_CONTEXT[0] // self.entries.shape[1], _CONTEXT[1])
        low, high = np.searchsorted(own, [times.min(), times.max()]) + np.array([-margin, margin])
        near = (self.place >= low) & (self.place < high) & ~self.time_ids.isin(labels)
        return self.on(labels.append(self.time_ids[near]))

    def on(self, time_ids: pd.Index) -> SeriesPosterior:
        """With these time ids, and the entries that lie at them."""
        times, own = self.clock.steps(time_ids)[0].times, self.steps.times
        at = np.minimum(np.searchsorted(own, times), len(own) - 1)
        entries = np.where((own[at] == times)[:, None], self.entries[at], np.nan)
        row_ids, col_ids = self.oriented(time_ids, self.series_ids)
        types = self.types[:1] * len(col_ids) if self.side else self.types
        return replace(self, row_ids=row_ids, col_ids=col_ids, types=types, entries=entries)

    @cached_property
    def smoothed(self) -> Smoothed:
        series = self.channels.encode(self.entries)
        known = ~np.isnan(series)
        kind = holes.kinds_of(known)
        with Workers(self.threads) as workers:
            smoother = self.prior.smoother(self.steps, known, workers)
            mean = self.prior.mean(self.steps, series, smoother)
            deviation = np.sqrt(smoother.variance())
        deviation *= self.calibration.stretch
        lit = np.sum(known, axis=1)  # the shares were learned between the first value and the last, not on forecasts
        holed = ~known & (np.cumsum(lit) * np.cumsum(lit[::-1])[::-1] > 0)[:, None]
        kinds, own = kind[holed], mean[holed]
        for which, shares in enumerate(self.calibration.shares):
            if shares[kinds].any():
                mean[holed] += shares[kinds] * (self.prior.plain(self.steps, series, which)[holed] - own)
        return Smoothed(mean, deviation, kind)

    @cached_property
    def _placed(self) -> tuple[Steps, Array]:
        return self.clock.steps(self.time_ids)

    @cached_property
    def channel_of(self) -> Array:
        """For each slot of a series, its channel, or -1 if too little is known of it."""
        first = np.full(self.entries.shape[1] + 1, -1)
        first[self.channels.owner] = np.arange(len(self.channels.owner))
        return first

    @cached_property
    def _typical(self) -> Array:
        """Some of all the numbers, whose spread stands in for that of a series without a channel."""
        some = self.entries[:: 1 + self.entries.size // _PIECE, self.is_number]
        return some[~np.isnan(some)] if not np.isnan(some).all() else np.zeros(1)

    @cached_property
    def _means(self) -> Array:
        """For each slot of a series: its mean, or if it has no values, that of all."""
        return (
            pd.DataFrame(self.entries)
            .mean()
            .reindex(range(len(self.channel_of)))
            .fillna(self._typical.mean())
            .to_numpy()
        )

    def _bounded(self, values: Array, series: Array) -> Array:
        """Of series without a channel. They keep their bounds, and are not negative if no other is."""
        low, high = (
            np.append(self.channels.columns.low, -np.inf)[series],
            np.append(self.channels.columns.high, np.inf)[series],
        )
        return np.clip(values, np.maximum(low, 0 if self._typical.min() >= 0 else -np.inf), high)

    def _is(self, kind: str) -> Array:
        """For each slot of a series."""
        if self.side:
            return np.full(self.shape[0] + 1, kind == "number")
        return np.array([*(each.kind == kind for each in self.types), kind == "number"])

    def cells(self, rows: Array, cols: Array) -> Pair:
        """Their steps and series."""
        times, series = self.oriented(rows, cols)
        return self.place[times], series

    def _rounded(self, values: Array, series: Array) -> Array:
        return np.where(self._is("ordinal")[series], np.rint(values), values)

    def _values(self, steps: Array, series: Array) -> Array:
        channel = self.channel_of[series]
        mean, deviation, kind = (each[steps, channel] for each in self.smoothed)
        values = self._rounded(
            self.channels.expected(mean, deviation * self.calibration.typical(kind), channel), series
        )
        if (channel < 0).any():
            values[channel < 0] = self._means[series[channel < 0]]
        for j in np.unique(series[self._is("category")[series]]):
            own = np.flatnonzero(self.channels.owner == j)
            chances = self.channels.decode(self.smoothed.mean[np.ix_(steps[series == j], own)], own)
            values[series == j] = self.channels.level[own[chances.argmax(axis=1)]] if len(own) else 0
        return values
