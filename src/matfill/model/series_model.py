"""The model of series over time."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data import ids
from matfill.data.dates import dated_like
from matfill.data.observations import SIDES
from matfill.data.types import ColumnType
from matfill.engine.workers import Workers
from matfill.errors import InputError, show
from matfill.likelihoods.columns import Columns
from matfill.model import series_views
from matfill.model.calibration import check_level
from matfill.model.effects import placebo_interval
from matfill.model.new_entries import read_more
from matfill.model.posterior import Posterior
from matfill.model.series_calibration import FEWEST_PLACEBOS
from matfill.model.series_plot import plot_series
from matfill.model.series_posterior import SeriesPosterior, by_step
from matfill.model.side import Edge, paired_slots
from matfill.model.table_model import as_table
from matfill.model.typed_model import TypedModel
from matfill.plots import save_figure
from matfill.series.channels import Channels
from matfill.series.clock import Clock
from matfill.series.holes import ABSENCE
from matfill.series.learning import learned


@record("series model", "_table _names _info _suspects _withheld")
class SeriesModel(TypedModel[SeriesPosterior]):
    """`Model` describes the methods, but for `plot`."""

    def plot(
        self, series: Any = None, *, level: float = 0.9, start: Any = None, end: Any = None, path: Any = None
    ) -> Any:
        """Draw one series with its fills and their band, and any values that `hide=` withheld. It needs Matplotlib.

        Args:
            series: its id. By default it is the one with the most withheld cells, or else the most holes.
            level: of the band.
            start, end: the first and last time to show.
            path: a PNG, SVG or PDF file to write it to.

        Returns:
            A Matplotlib figure.

        Raises:
            InputError: if the model has no such series of numbers.
        """
        table, withheld = self._table, self._withheld
        numbers = table.is_number
        if series is None:
            missing = table.hole_counts
            if withheld is not None:
                missing = np.bincount(table.oriented(withheld.rows, withheld.cols)[1], minlength=len(numbers))
            series = table.series_ids[np.argmax(np.where(numbers, missing, -1))]
        if (j := int(ids.locate(table.series_ids, [series], "series")[0])) < 0 or not numbers[j]:
            raise InputError(f"the model has no series of numbers called {show(series)}")
        span = [None if each is None else table.clock.times(self._times(each))[0] for each in (start, end)]
        figure = plot_series(table, j, withheld, check_level(level), *span)
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    @property
    def _edges(self) -> tuple[Edge, Edge]:
        return Edge(self._table.row_ids, self._table.row_ids[:0]), Edge(self._table.col_ids, self._table.col_ids[:0])

    def _clock(self, times: pd.Index) -> Clock:
        return self._table.clock

    def _times(self, labels: Any) -> pd.Index:
        return dated_like(ids.as_index(labels), self._table.time_ids)

    def _placed(self, rows: Any, cols: Any, quiet: bool = False) -> tuple[SeriesModel, Array, Array]:
        table, model = self._table, self
        times, series = table.oriented(rows, cols)
        times = self._times(times)
        if (ids.locate(table.time_ids, times, SIDES[table.side]) < 0).any():
            model = SeriesModel(table.at_times(times.unique()), self._names, self._info)
        return model, *paired_slots(model._edges, *table.oriented(times, series), quiet)

    def _chances(self, rows: Array, j: int) -> tuple[pd.Index, Array]:
        if j == self.shape[1] or (levels := self._table.types[j].levels) is None:
            return super()._chances(rows, j)
        return levels, self._table.chances_at(rows, j)[1]

    def _mean_effect(self, rows: Array, cols: Array, effects: Array, level: float) -> tuple[float, float]:
        """Placebos stand for the cells that have controls. The others add the error of their joint draws."""
        table, calibration = self._table, self._table.calibration
        (steps, series), channel = table.cells(rows, cols), table.channel_of[table.oriented(rows, cols)[1]]
        mean, deviation, kind = (each[steps, channel] for each in table.smoothed)
        absent = (kind == ABSENCE) & (channel >= 0)
        if len(calibration.placebos) < FEWEST_PLACEBOS or not absent.any():
            return super()._mean_effect(rows, cols, effects, level)
        low, high = (table.channels.decode(mean + step, channel) for step in (-deviation, deviation))
        reach = placebo_interval(calibration.placebos, series[absent], (high - low)[absent] / 2, level) * absent.mean()
        if not absent.all():
            ends = super()._mean_effect(rows[~absent], cols[~absent], effects[~absent], level)
            reach += np.ptp(ends) / 2 * np.mean(~absent)
        return float(effects.mean() - reach), float(effects.mean() + reach)

    def _for_recommending(self) -> Posterior:
        return series_views.for_recommending(self._table)

    def _planned(
        self, n: int, rows: Any, cols: Any, listed: bool, cost: Any
    ) -> tuple[tuple[pd.Index, pd.Index], Array]:
        return series_views.next_to_measure(self._table, n, rows, cols, listed, cost)

    def _described(self, row_features: Any, col_features: Any) -> SeriesModel:
        if row_features is None and col_features is None:
            return self
        option = "row_features" if col_features is None else "col_features"
        raise InputError(f"the model was fitted without `{option}=`, so it cannot use them")

    def _extended(self, data: Any, reading: dict[str, Any]) -> SeriesModel:
        old = self._table
        new, edges, types = read_more((old.row_ids, old.col_ids), old.types, data, reading)
        time_ids, series_ids = old.oriented(*edges)
        table = old.on(time_ids)
        place = table.place[ids.locate(time_ids, new.ids[old.side], "time")]
        entries = as_table(by_step(new, old.side, place), (pd.RangeIndex(len(table.entries)), series_ids))[0]
        earlier = entries[:, : len(old.series_ids)]
        np.copyto(earlier, table.entries, where=np.isnan(earlier))
        row_ids, col_ids = old.oriented(table.time_ids, series_ids)
        changes: dict[str, Any] = {"channels": old.channels.widened(entries)}
        if not old.channels.takes(entries):
            kinds = types[:1] * len(series_ids) if old.side else types
            changes = _relearned(table, entries, kinds, changes["channels"].columns)
        errors = np.pad(old.errors, (0, len(col_ids) - len(old.errors)), "edge")
        table = replace(table, row_ids=row_ids, col_ids=col_ids, types=types, entries=entries, errors=errors, **changes)
        return self._with_table(table, len(new))


def _relearned(table: SeriesPosterior, entries: Array, types: list[ColumnType], columns: Columns) -> dict[str, Any]:
    """See `Channels.takes`. The calibration stays."""
    channels = Channels.fit(entries, types, columns, np.arange(len(types)))
    series = channels.encode(entries)
    with Workers(table.threads) as workers:
        prior = learned(table.steps, series, table.prior.cycles, workers)
    calibration = replace(table.calibration, stretch=np.ones(series.shape[1]))
    return {"channels": channels, "prior": prior, "calibration": calibration}
