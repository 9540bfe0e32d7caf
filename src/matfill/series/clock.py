"""From the ids of a time axis to times, counted in typical steps, and back."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show

_MONDAY = pd.Timestamp("2001-01-01")  # so that days, weeks and years all start at 0
_DAY = 86_400.0
_CALENDAR = {"second": {"day": _DAY, "week": 7 * _DAY, "year": 365.2425 * _DAY}, "month": {"year": 12.0}}
_ON_GRID = 0.01  # of a step


def is_dated(labels: pd.Index) -> bool:
    return isinstance(labels, (pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex))


def as_dates(labels: pd.Index) -> pd.DatetimeIndex:
    if isinstance(labels, pd.PeriodIndex):
        return labels.to_timestamp()
    return labels + _MONDAY if isinstance(labels, pd.TimedeltaIndex) else labels


def _count(labels: pd.Index, unit: str, wall: bool) -> Array:
    """Seconds or months since `_MONDAY`, in elapsed time or by the `wall` clock; or the numbers themselves."""
    if unit == "number":
        return np.asarray(labels, float)
    dates = as_dates(labels)
    dates = dates.tz_localize(None) if wall or dates.tz is None or unit == "month" else dates.tz_convert(None)
    if unit == "month":
        return np.asarray(12 * (dates.year - _MONDAY.year) + dates.month - 1, float)
    return np.asarray((dates - _MONDAY) / pd.Timedelta(seconds=1), float)


class Steps(NamedTuple):
    """Rising times, and the same by the wall clock. See `Clock.times`."""

    times: Array
    wall: Array

    def take(self, which: Array | slice) -> Steps:
        return Steps(self.times[which], self.wall[which])


@record("clock", "unit origin step rounded labels")
@dataclass(frozen=True)
class Clock:
    """
    Attributes:
        unit: "second", "month" or "number". Months count alike, whatever their length.
        origin, step: the first time and the typical step, in that unit.
        rounded: whether times go to the nearest step, for sensors that each report at times of their own.
        labels: ids that are only in order, such as "wave 1", and whose numbers are their positions.
    """

    unit: str
    origin: float
    step: float
    rounded: bool = False
    labels: pd.Index | None = None

    @classmethod
    def of(cls, labels: pd.Index) -> Clock:
        """For two or more distinct ids."""
        if is_dated(labels):
            dates = as_dates(labels)
            monthly = (dates.is_month_end | (dates.day == dates.day.max())).all() and dates.normalize().is_unique
            unit = "month" if monthly and not pd.Index(_count(labels, "month", True)).has_duplicates else "second"
        elif ids.kind(labels) == "numbers":
            unit = "number"
        else:
            return cls("number", 0.0, 1.0, labels=labels)
        counts = np.unique(_count(labels, unit, False))
        return cls(unit, float(counts[0]), float(np.quantile(np.diff(counts), 0.5, method="lower")))

    def coarser(self, steps: float) -> Clock:
        return replace(self, step=self.step * steps, rounded=True)

    def times(self, labels: pd.Index, wall: bool = False) -> Array:
        """In steps since the origin. Cycles follow the `wall` clock, which counts from a Monday's midnight instead."""
        if self.labels is not None:
            if ((found := self.labels.get_indexer(labels)) < 0).any():
                raise InputError(
                    f"it is not known when {show(labels[found.argmin()])} is. New times need numbers or dates as ids"
                )
            return np.asarray(found, float)
        times = (_count(labels, self.unit, wall) - (0 if wall else self.origin)) / self.step
        return np.rint(times) if self.rounded and not wall else times

    def length(self, duration: Any) -> float:
        """In steps, of a duration such as "7D". It is NaN if that is none, or if the ids are not dates."""
        seconds = pd.to_timedelta(duration, errors="coerce") / pd.Timedelta(seconds=1)
        return seconds / self.step / {"second": 1, "month": _CALENDAR["second"]["year"] / 12}.get(self.unit, np.nan)

    def steps(self, labels: pd.Index) -> tuple[Steps, Array]:
        """The distinct times of these ids, and each id's place among them."""
        times, first, place = np.unique(self.times(labels), return_index=True, return_inverse=True)
        return Steps(times, self.times(labels[first], wall=True)), place

    @property
    def calendar(self) -> dict[str, float]:
        """The lengths of a day, a week and a year in steps, as far as the ids tell them."""
        return {name: length / self.step for name, length in _CALENDAR.get(self.unit, {}).items()}

    def following(self, labels: pd.Index, n: int) -> pd.Index:
        """The next `n` ids. They skip the times of day, and the weekdays, that regular ids have always skipped."""
        if self.labels is not None:
            raise InputError(
                f"it is not known what follows {show(labels[-1])}. To forecast, use numbers or dates as ids"
            )
        wall, last = self.times(labels, wall=True), labels[[int(self.times(labels).argmax())]]
        regular = np.all(np.abs((wall - wall[0] + 0.5) % 1 - 0.5) < _ON_GRID)
        cycles = [each for each in self.calendar.values() if each > 1 and each % 1 == 0 and np.ptp(wall) > 1.5 * each]
        cycles = cycles if regular and self.unit == "second" else []

        def usual(later: pd.Index) -> Array:
            slots = np.rint(wall - wall[0]), np.rint(self.times(later, wall=True) - wall[0])
            return np.all([np.isin(slots[1] % each, slots[0] % each) for each in cycles[:2]], axis=0)

        length = n
        while cycles and np.sum(usual(self._after(last, length))) < n:
            length *= 4
        later = self._after(last, length)
        return (later[usual(later)] if cycles else later)[:n].rename(labels.name)

    def _after(self, last: pd.Index, n: int) -> pd.Index:
        if self.unit == "number":
            return pd.Index(last[0] + np.arange(1, n + 1) * (int(self.step) if self.step % 1 == 0 else self.step))
        start, step = as_dates(last)[0], self.step
        offset: Any = pd.Timedelta(seconds=step).round("us")
        if self.unit == "month":
            offset = pd.offsets.MonthEnd(int(step)) if start.is_month_end else pd.DateOffset(months=int(step))
        elif step % _DAY == 0 and start.tz is not None:
            offset = pd.DateOffset(days=int(step // _DAY))
        dates = pd.DatetimeIndex(pd.date_range(start, periods=n + 1, freq=offset)[1:], freq=None)
        if isinstance(last, pd.PeriodIndex):
            return dates.to_period(last.freq)
        return dates - _MONDAY if isinstance(last, pd.TimedeltaIndex) else dates
