"""A picture of one series: what is known, what is filled in, and what was withheld."""

from typing import Any

import numpy as np

from matfill.model.records import Withheld
from matfill.model.series_posterior import SeriesPosterior
from matfill.plots import label, new_figure
from matfill.series.clock import as_dates, is_dated

_SHOWN = 600  # steps, unless a span is asked for. In more, the fills could not be made out


def plot_series(
    table: SeriesPosterior, j: int, withheld: Withheld | None, level: float, start: float | None, end: float | None
) -> Any:
    """Without a `start` or an `end`, a long series is shown about its longest run of holes."""
    slots = np.unique(table.place, return_index=True)[1]
    known, hidden = table.entries[:, j], np.full(len(slots), np.nan)
    if withheld is not None:
        steps, series = table.cells(withheld.rows, withheld.cols)
        hidden[steps[series == j]] = withheld.value[series == j]
    times, treated = table.steps.times, not np.isnan(hidden).all()
    shown = np.flatnonzero(
        (times >= (-np.inf if start is None else start)) & (times <= (np.inf if end is None else end))
    )
    if start is None and end is None and not treated:
        edges = np.r_[-1, np.flatnonzero(~np.isnan(known)), len(known)]
        middle = np.mean(edges[np.diff(edges).argmax() :][:2])
        shown = shown[int(np.clip(middle - _SHOWN / 2, 0, max(len(shown) - _SHOWN, 0))) :][:_SHOWN]
    slots, known, hidden = slots[shown], known[shown], hidden[shown]
    hole = np.isnan(known)
    joined = hole | np.roll(hole, 1) | np.roll(hole, -1)  # so that a fill's line meets the known values
    filled, low, high = (
        np.where(hole, each, np.where(joined, known, np.nan))
        for each in table.interval_at(*table.oriented(slots, np.full(len(slots), j)), level)
    )
    labels = table.time_ids[slots]
    x = as_dates(labels).tz_localize(None) if is_dated(labels) else table.clock.times(labels, True) * table.clock.step

    figure = new_figure((10, 3.5))
    axes = figure.subplots()
    axes.plot(x, known, ".-", color="0.2", lw=1, ms=2, label="known")
    axes.plot(x, filled, color="C0", lw=1.5, label="counterfactual" if treated else "filled")
    axes.fill_between(x, low, high, color="C0", alpha=0.25, lw=0, label=f"{level:.0%} interval")
    if treated:
        axes.plot(x, hidden, ".-", color="C3", lw=1.5, ms=3, label="observed, and withheld")
    axes.set(title=label(table.series_ids[j]))
    axes.legend(frameon=False)
    return figure
