"""Learning cycles and dynamics from series with holes, by stochastic EM."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.series.bands import Bands
from matfill.series.baselines import interpolated, parallel_trends
from matfill.series.clock import Clock, Steps
from matfill.series.cycles import Cycle
from matfill.series.dynamics import Dynamics, DynamicsFit
from matfill.series.periods import calendar_periods, peak_period
from matfill.series.smoother import Smoother, Smoothers
from matfill.series.synthetic import synthetic_trends
from matfill.series.terms import Terms

_MOST_FACTORS, _MOST_MOMENTS = 16, 2**23  # the second is on the series times the squared rank, for memory
_EM_STEPS = 15  # on each completed table
_SMALL = 2**17  # cells. Smaller series get a round more, since it costs little and their draws vary more
_ROUNDS = 1.8, 12  # of completing the series: with every cell known, and at most
_SAMPLE = 2**20, 2048  # the cells, and the fewest steps, that the dynamics of long series are learned from
_STRETCHES = 8  # in that sample
_NARROWEST = 16  # series. Fewer take as long, since the kernels work on that many at once
_OSCILLATIONS = 2  # at most, since each term adds to the time of every step
_PEAKS = 2  # periods that are sought beyond the calendar's
# Tolerances of `Smoother.mean` for draws, while learning, and for answers. They look strict, but slow components, which
# decide long gaps, are a small share of all.
LOOSE, ROUGH, FINE = 0.1, 0.02, 0.005


class Rhythms(NamedTuple):
    """Flat cycles, and the period of a `swing` that is too loose to be one."""

    cycles: list[Cycle]
    swing: float | None = None


@record("time prior", "level cycles dynamics")
@dataclass(frozen=True)
class TimePrior:
    """What is expected of the series before their cells: a level and cycles, and about those the dynamics.

    Where there are several `dynamics`, their answers are averaged.
    """

    level: Array
    cycles: list[Cycle]
    dynamics: list[Dynamics]

    def centre(self, steps: Steps) -> Array:
        return _total(self.cycles, steps.wall, self.level)

    def smoother(self, steps: Steps, known: Array, workers: Workers) -> Smoothers:
        return Smoothers(self.dynamics, steps.times, known, workers)

    def mean(self, steps: Steps, series: Array, smoother: Smoother | Smoothers, tolerance: float = FINE) -> Array:
        """Of every cell, without its white noise."""
        out = smoother.mean(np.nan_to_num(series - self.centre(steps), copy=False), tolerance)
        out += self.centre(steps)
        return out

    def plain(self, steps: Steps, series: Array, which: int) -> Array:
        """One of the two simple answers: the series' parallel trends, or their level and cycles alone."""
        return self.centre(steps) if which else synthetic_trends(steps.times, series)

    def recentred(self, steps: Steps, filled: Array) -> TimePrior:
        """With the level and cycles of complete series."""
        cycles, level = _refitted(self.cycles, steps.wall, filled)
        return replace(self, level=level, cycles=cycles)


def _total(cycles: list[Cycle], wall: Array, level: Array) -> Array:
    out = np.tile(level, (len(wall), 1))
    for cycle in cycles:
        out += cycle.at(wall)
    return out


def _refitted(cycles: list[Cycle], wall: Array, filled: Array, known: Array | None = None) -> tuple[list[Cycle], Array]:
    rest, out = filled - _total(cycles, wall, np.zeros(filled.shape[1])), []
    for cycle in cycles:
        out.append(cycle.refitted(wall, rest, known))
        rest += cycle.at(wall)
        rest -= out[-1].at(wall)
    return out, rest.mean(axis=0)


def _first_guess(cycles: list[Cycle], steps: Steps, series: Array) -> tuple[list[Cycle], Array]:
    """The cycles of the known cells, and the series with what those leave interpolated."""
    known, filled = ~np.isnan(series), interpolated(steps.times, series)
    for _ in range(2 * bool(cycles)):  # the second time, the trend is free of the cycles
        cycles, level = _refitted(cycles, steps.wall, filled, known)
        centre = _total(cycles, steps.wall, level)
        filled = centre + interpolated(steps.times, series - centre)
    centre = _total(cycles, steps.wall, np.zeros(series.shape[1]))
    return cycles, centre + parallel_trends(steps.times, series - centre)


def find_rhythms(clock: Clock, steps: Steps, series: Array, periods: list[float] | None) -> Rhythms:
    """With the given `periods`, or else with those of the calendar and any that the series show."""
    day, width = clock.calendar.get("day"), series.shape[1]
    chosen = list(calendar_periods(clock, np.ptp(steps.wall)).values()) if periods is None else periods
    cycles = [
        Cycle.flat(period, steps.wall, width, day in (None, period) and clock.unit != "month") for period in chosen
    ]
    sample = series[:, :: 1 + width // 16]
    for _ in range(_PEAKS * (periods is None)):
        narrow = [replace(each, shapes=each.shapes[..., : sample.shape[1]]) for each in cycles]
        narrow, filled = _first_guess(narrow, steps, sample)
        peak = peak_period(steps.times, filled - _total(narrow, steps.wall, np.zeros(sample.shape[1])))
        if peak is None or any(_is_harmonic(peak[0], each, np.ptp(steps.times)) for each in cycles):
            break
        if not peak[1]:
            return Rhythms(cycles, peak[0])
        cycles.append(Cycle.flat(peak[0], steps.wall, width, day is None and clock.unit != "month" and not cycles))
    return Rhythms(cycles)


def _is_harmonic(period: float, cycle: Cycle, span: float) -> bool:
    """Whether the cycle has this frequency already, to within what a series of this length can tell apart."""
    whole = cycle.period * len(cycle.shapes)
    return bool(abs(whole / period - round(whole / period)) < min(whole / span, 0.25))


class Learner:
    """For one set of steps. Each round fits the model to completed series, and completes them anew with a draw."""

    def __init__(self, steps: Steps, rhythms: Rhythms, workers: Workers, seed: int) -> None:
        self.steps, self.cycles, self.workers, self.rng = steps, rhythms.cycles, workers, np.random.default_rng(seed)
        periods = [each for each in (*(cycle.period for cycle in self.cycles), rhythms.swing) if each and each > 2]
        self.terms = Terms.spanning(np.ptp(steps.times), periods[:_OSCILLATIONS])
        self.moves = self.terms.moves(steps.times)
        self.bands = Bands(steps.times, self.terms, self.moves, workers)

    def usual_rank(self, width: int) -> int:
        """Generous, since spare factors fade."""
        return int(min(_MOST_FACTORS, width // 2, len(self.moves) // 4, np.sqrt(_MOST_MOMENTS / width)))

    def fit(self, series: Array, rank: int) -> TimePrior:
        """From nothing. `smoother` is then the result's for these known cells, and `filled` is its mean."""
        self._cycles, self.filled = _first_guess(self.cycles, self.steps, series)
        self._drawn, rest = (
            self.filled,
            self.filled - _total(self._cycles, self.steps.wall, np.zeros(series.shape[1])),
        )
        self._fit, self.rounds = DynamicsFit(self.terms, self.bands, rest, rank), 0
        # EM converges at the rate of the missing information.
        rounds = _ROUNDS[0] * np.mean(1 / np.maximum(np.mean(~np.isnan(series), axis=0), 1 / _ROUNDS[1])) + (
            series.size < _SMALL
        )
        return self._improve(series, round(min(rounds, _ROUNDS[1])))

    def finish(self, steps: Steps, series: Array, sample: Array | slice) -> TimePrior:
        """Go on with all known cells. Our steps are the `sample` of these, which all have a say in the cycles."""
        prior = self._improve(series[sample], 1 + (series.size < _SMALL), last=True)
        if len(steps.times) == len(self.steps.times):
            return prior
        known = ~np.isnan(series)
        cycles, filled = _first_guess(self.cycles, steps, series)
        prior = replace(prior, cycles=cycles).recentred(steps, filled)
        del filled
        filled = prior.mean(steps, series, prior.smoother(steps, known, self.workers), ROUGH)
        np.copyto(filled, series, where=known)
        return prior.recentred(steps, filled)

    def _improve(self, series: Array, rounds: int, last: bool = False) -> TimePrior:
        known = ~np.isnan(series)
        for left in reversed(range(rounds)):
            self._cycles, level = _refitted(self._cycles, self.steps.wall, np.where(known, series, self.filled))
            centre = _total(self._cycles, self.steps.wall, level)
            dynamics = self._fit.improve(np.where(known, series, self._drawn) - centre, _EM_STEPS)
            self.smoother, self.rounds = Smoother(dynamics, self.moves, known, self.workers), self.rounds + 1
            if left or not last:
                self.filled = centre + self.smoother.mean(np.nan_to_num(series - centre, copy=False), ROUGH)
                self._drawn = self.filled + self.smoother.error(self.rng, LOOSE)
        return TimePrior(level, self._cycles, [dynamics])


def learning_sample(series: Array) -> Array | slice:
    """The steps to learn from: all, or of very many, evenly spread stretches with some of each series."""
    steps, wanted = len(series), max(_SAMPLE[0] // max(series.shape[1], _NARROWEST), _SAMPLE[1])
    if steps <= 2 * wanted:
        return slice(None)
    length, chosen = wanted // _STRETCHES, np.zeros(steps, bool)
    chosen[np.linspace(0, steps - length, _STRETCHES).astype(int)[:, None] + np.arange(length)] = True
    for column in series.T:
        if np.sum(~np.isnan(column[chosen])) < length / 2:
            chosen[np.flatnonzero(~np.isnan(column))[-length:]] = True
    return np.flatnonzero(chosen)


def learned(steps: Steps, series: Array, like: list[Cycle], workers: Workers) -> TimePrior:
    """In one call, with cycles of the periods of those that it is `like`."""
    cycles = [Cycle.flat(each.period, steps.wall, series.shape[1], len(each.shapes) > 1) for each in like]
    learner = Learner(steps.take(sample := learning_sample(series)), Rhythms(cycles), workers, 0)
    learner.fit(series[sample], learner.usual_rank(series.shape[1]))
    return learner.finish(steps, series, sample)
