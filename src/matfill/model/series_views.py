"""Recommending and active learning for series, through the code that does both for factors."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.engine.workers import Workers
from matfill.limits import require_memory
from matfill.model import active_learning
from matfill.model.posterior import Posterior
from matfill.model.series_posterior import SeriesPosterior
from matfill.model.table_views import as_factors


def _view(table: SeriesPosterior, series: Array, values: Array, variances: Array) -> Posterior:
    """Of some series, from arrays with a row for each time id. Any other time gets their means."""
    require_memory(8.0 * len(series) ** 2, f"comparing {len(series):,} series")
    values, variances = (np.vstack([each, each.mean(axis=0)]) for each in (values, variances))
    edges, seen = (table.time_ids, table.series_ids[series]), ~np.isnan(table.entries[np.ix_(table.place, series)])
    view = as_factors(edges, values, np.tile(np.arange(len(series)), (2, 1)).T, variances, seen)
    assert view.seen is not None
    return replace(view, sides=view.sides[::-1], seen=view.seen[::-1]) if table.side else view


def for_recommending(table: SeriesPosterior) -> Posterior:
    numbers = np.flatnonzero(table.is_number)
    values = (table.dense().T if table.side else table.dense())[:, numbers]
    return _view(table, numbers, values, np.zeros(values.shape))


def next_to_measure(
    table: SeriesPosterior, n: int, rows: Any, cols: Any, listed: bool, cost: Any
) -> tuple[tuple[pd.Index, pd.Index], Array]:
    """Greedily, the cells that are least certain for their cost. A measurement also tells about the steps near it."""
    if (times := table.oriented(rows, cols)[0]) is not None:
        times = ids.as_index(times).unique()
        table = table.on(table.time_ids.append(times[ids.locate(table.time_ids, times, "time") < 0]))
    series = table.channels.encode(table.entries)
    known, spread = ~np.isnan(series), table.channels.spread**2 + 1

    def variances() -> Array:
        """In each channel's own variance. The last column is for a series of which nothing is known."""
        own = table.prior.smoother(table.steps, known, workers).variance() / spread
        return np.column_stack([np.where(known, 0, own), np.ones(len(own))])

    with Workers(table.threads) as workers:
        now, every = variances(), np.arange(table.entries.shape[1])
        by_id = now[np.ix_(table.place, table.channel_of[every])]
        view, cells, price = active_learning.candidates(
            _view(table, every, 0 * by_id, by_id), n, rows, cols, listed, cost
        )
        steps, own = table.cells(*cells)
        channel, worth = (
            table.channel_of[np.minimum(own, len(every))],
            np.ones(len(own)) / (1 if price is None else price),
        )
        chosen, gains = np.zeros(min(n, len(own)), int), np.zeros(min(n, len(own)))
        for k in range(len(chosen)):
            chosen[k] = at = np.argmax(np.where(worth > 0, now[steps, channel] * worth, -1))
            worth[at], before = 0, now
            if channel[at] >= 0:
                known[steps[at], table.channels.owner == table.channels.owner[channel[at]]] = True
                now = variances()
            gains[k] = max(np.sum(before - now), before[steps[at], channel[at]]) / known.size
    return (view.sides[0].ids[cells[0][chosen]], view.sides[1].ids[cells[1][chosen]]), gains
