"""From entries with a time axis to their model."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.engine.workers import Workers
from matfill.errors import MatfillWarning, count, warn
from matfill.fitting.notes import find_piles
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.sources import InMemory
from matfill.fitting.series.axis import NAMES, TimeAxis
from matfill.fitting.series.checking import Judge
from matfill.fitting.series.rehearsal import rehearse
from matfill.fitting.tables.table import Table
from matfill.model.info import LEVEL_WITH, Check, Info
from matfill.model.model import Model
from matfill.model.records import SuspectCells
from matfill.model.series_calibration import SeriesCalibration
from matfill.model.series_model import SeriesModel
from matfill.model.series_posterior import SeriesPosterior
from matfill.series.baselines import neighbourliness
from matfill.series.channels import Channels
from matfill.series.learning import Learner, find_rhythms, learning_sample
from matfill.series.spikes import find_spikes
from matfill.solvers.solution import Status

_WEAK = 0.5  # a fit without time is tried too, if neither neighbours nor cycles explain this share of the variance
_HOLES = "scattered holes", "gaps", "blackouts", "long absences"  # `holes.KINDS`
_NOTED = 0.1  # the share of a simple answer in the fills that gets a note


def fit_series(source: InMemory, plan: Plan, axis: TimeAxis, timeless: Callable[[InMemory, Plan], Model]) -> Model:
    """`timeless` is the fit that takes no account of order. It is the result if it predicts hidden cells better."""
    observations, steps = source.sample, axis.steps
    table = Table.of(axis.series(observations), plan, ids.order(observations.ids[1 - axis.side]))
    entries, numbers = table.entries, np.array([each.is_number for each in table.types])
    piles = _piles(table, numbers)
    suspects = _screen(entries, numbers, axis, plan.likelihood.outliers)
    channels = Channels.fit(entries, table.types, plan.columns, table.order)
    series = channels.encode(entries)
    sample = learning_sample(series)
    with Workers(plan.threads) as workers:
        plan.report("learning from held-out cells", None)
        rhythms = find_rhythms(axis.clock, steps, series, axis.periods)
        learner = Learner(steps.take(sample), rhythms, workers, plan.seed)
        rank = (
            learner.usual_rank(series.shape[1]) if plan.rank is None else min(plan.rank, len(learner.steps.times) - 1)
        )
        rank = min(rank, series.shape[1], rank if plan.max_rank is None else plan.max_rank)
        rehearsal = rehearse(learner, series[sample], rank, plan.rank is not None, np.random.default_rng(plan.seed))
        calibration = SeriesCalibration.fit(rehearsal.held, series.shape[1])
        judge = Judge(entries[sample], numbers, channels, rehearsal)
        own = judge.own(calibration)
        check = judge.check(own, learner.steps, next((each.period for each in rhythms.cycles), None))
        if check and numbers.sum() > 1 and _is_weak(series[sample], check):
            rival = judge.of(lambda train: _without_time(train, observations, axis, plan, timeless))
            if judge.error(rival) < (1 - LEVEL_WITH) * check.error:
                model = timeless(source, plan)
                note = "the order in time did not help on held-out entries, so it is not used"
                return model._noting(notes=(*model.info.notes, note), ordered=NAMES[axis.side])
        plan.report("fitting", None)
        prior = learner.finish(steps, series, sample)
    prior = replace(prior, dynamics=[*prior.dynamics, *rehearsal.members])
    errors = judge.by_series(own)
    noise = float(np.median(errors))
    if axis.side:  # a column then spans all series, and its fills need the digits of the finest
        errors = np.full(observations.shape[1], errors[errors > 0].min(initial=noise))
    types = table.types[:1] * observations.shape[1] if axis.side else table.types
    posterior = SeriesPosterior(
        *observations.ids, types, axis.side, axis.clock, entries, channels, prior, calibration, errors, plan.threads
    )
    for message in piles:
        warn(message)
    info = Info(
        solver="time series",
        status=Status.CONVERGED,
        iterations=learner.rounds,
        seconds=time.perf_counter() - plan.started,
        entries=source.given,
        rank=rank,
        noise=noise,
        loss=plan.likelihood.name,
        effect=(0.0, 0.0),
        notes=(*_notes(posterior, suspects), *piles),
        check=check,
        ordered=NAMES[axis.side],
    )
    return SeriesModel(posterior, observations.names, info, suspects, source.withheld)


def _is_weak(series: Array, check: Check) -> bool:
    seasonal = check.others.get("seasonal mean", check.baseline)
    return neighbourliness(series) < _WEAK and seasonal**2 > (1 - _WEAK) * check.baseline**2


def _piles(table: Table, numbers: Array) -> list[str]:
    """Warnings of values that may stand for a hole."""
    some = table.take(np.arange(0, len(table.entries), 1 + table.entries.size // 2**20))
    if not (numbers := numbers & ~np.isnan(some.entries).all(axis=0)).any():
        return []
    values = some.entries[:, numbers]
    known = np.nonzero(~np.isnan(values))
    return find_piles(values[known], known[1], values.shape, some.summary(numbers))[1]


def _screen(entries: Array, numbers: Array, axis: TimeAxis, outliers: str) -> SuspectCells:
    """Moves spikes towards their neighbours, in place; or all the way to a hole, if gross errors are to be left out."""
    periods, found = [each for each in (*axis.clock.calendar.values(), *(axis.periods or ())) if each >= 2], []
    slots = np.unique(axis.place, return_index=True)[1]
    for j in np.flatnonzero(numbers) if outliers != "keep" else ():
        steps, expected, deviations, weight = find_spikes(entries[:, j], axis.steps.wall, periods)
        value, weight = entries[steps, j], weight * (outliers != "drop")
        entries[steps, j] = np.where(weight > 0, expected + weight * (value - expected), np.nan)
        cells = (slots[steps], np.full(len(steps), j))[:: 1 - 2 * axis.side]
        found.append((*cells, value, expected, deviations, weight))
    return SuspectCells(*map(np.concatenate, zip(*found, strict=True))) if found else SuspectCells.none()


def _without_time(
    train: Array, like: Observations, axis: TimeAxis, plan: Plan, timeless: Callable[[InMemory, Plan], Model]
) -> Array:
    """`train`, which has a row for each step, as the fit without time fills it."""
    matrix, out = train.T if axis.side else train, train.copy()
    rows, cols = np.nonzero(~np.isnan(matrix))
    entries = Observations.from_positions(rows, cols, matrix[rows, cols], matrix.shape)
    entries.types = {like.col_ids.get_loc(name): kind for name, kind in like.types.items()}
    with warnings.catch_warnings(action="ignore", category=MatfillWarning):
        model = timeless(InMemory(entries, len(entries)), plan)
    cells = np.nonzero(np.isnan(train))
    out[cells] = model._cells.values_at(*cells[:: 1 - 2 * axis.side])
    return out


def _notes(posterior: SeriesPosterior, suspects: SuspectCells) -> list[str]:
    clock, cycles = posterior.clock, [each for each in posterior.prior.cycles if each.shapes.any()]
    names = {period: f"a {name}" for name, period in clock.calendar.items()}
    periods = " and ".join(names.get(each.period, f"{each.period:.4g} steps") for each in cycles)
    notes = [
        f"the {('rows', 'columns')[posterior.side]} are times"
        + f", with cycles of {periods} allowed for" * bool(cycles)
    ]
    if clock.rounded:
        notes.append(f"the series have times of their own, which are rounded to {clock.step:.3g} {clock.unit}s")
    shares, plain = posterior.calibration.shares, ("interpolation along the series' common path", "their usual level")
    for which, kind in zip(*np.nonzero(shares >= _NOTED), strict=True):
        notes.append(f"fills of {_HOLES[kind]} lean {shares[which, kind]:.0%} on {plain[which]}, which did well there")
    if empty := int(np.sum(posterior.channel_of[:-1] < 0)):
        notes.append(
            f"{count(empty, 'series', 'series')} with next to no entries, filled with their mean or the others'"
        )
    if wrong := len(suspects.value):
        notes.append(f"{count(wrong, 'entry is a spike', 'entries are spikes')}, with less weight. See `suspects`")
    return notes
