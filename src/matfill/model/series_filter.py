"""Filling rows from their own cells and from earlier rows alone, as a pipeline that predicts the future must."""

from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.errors import InputError
from matfill.model.calibration import Scores
from matfill.model.series_model import SeriesModel
from matfill.series.clock import Steps, is_dated
from matfill.series.learning import TimePrior
from matfill.series.smoother import Filter, Smoothers

_HISTORY = 2**16, 512  # the cells, and the fewest steps, before the first new row that the filter takes in


class _CausalPrior(TimePrior):
    def smoother(self, steps: Steps, known: Array, workers: Workers) -> Smoothers:
        return Smoothers(self.dynamics, steps.times, known, workers, Filter)


def with_rows(model: SeriesModel, times: pd.Index, entries: Array) -> tuple[SeriesModel, Array]:
    """A model that has learned nothing from these rows, and estimates no cell from a later one; and the rows' slots.

    The model's rows are times. Its own entries are the history, except at the given `times`.
    """
    old = model._table
    if not is_dated(old.time_ids[:1].append(times := model._times(times))):
        raise InputError(f"the fit had times of the type {old.time_ids.dtype}, but these are {times.dtype}")
    steps, own = old.clock.times(times), old.steps.times
    start = np.searchsorted(own, steps.min()) - max(_HISTORY[0] // entries.shape[1], _HISTORY[1])
    earlier = old.time_ids[(old.place >= start) & (own[old.place] < steps.max()) & ~old.time_ids.isin(times)]
    slots, distinct = times.factorize()
    table = old.on(distinct.append(earlier))
    latest = pd.DataFrame(old.channels.within_reach(entries)).groupby(table.place[slots]).last()
    table.entries[latest.index] = latest
    # The calibration goes by the length of a gap, and its simple answers interpolate, so both would look ahead.
    tuned, prior = old.calibration, _CausalPrior(old.prior.level, old.prior.cycles, old.prior.dynamics)
    calibration = replace(tuned, scores=[Scores()] * len(tuned.scores), shares=0 * tuned.shares)
    model = copy(model)
    model._table = replace(table, prior=prior, calibration=calibration)
    return model, slots
