"""A table as its fits see it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.data.types import NUMBER, ColumnType
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.errors import InputError, show
from matfill.fitting.plan import Plan
from matfill.frames.typed import by_column
from matfill.limits import require_memory
from matfill.model.calibration import Calibration
from matfill.model.info import Check
from matfill.model.records import SuspectCells
from matfill.model.table_factors import TableFactors
from matfill.model.table_model import as_table
from matfill.tables.encoding import Encoding
from matfill.tables.ensemble import Ensemble

_GROSS = 0.01  # a suspect that kept less of its weight has nothing left to say


@dataclass(frozen=True)
class Table:
    """See `TablePosterior`. `order` is that of the columns by content, and `bounds` has each column's two.

    `tailed` has the entries as they were before the far ends of long tails were drawn in, if any were.
    """

    entries: Array
    limits: Array | None
    types: list[ColumnType]
    order: Array
    bounds: Array
    tailed: Array | None = None

    @classmethod
    def of(cls, observations: Observations, plan: Plan, order: Array) -> Table:
        """Raises `InputError` for a value outside its bounds, and for a count that is not whole."""
        (height, width), labelled = observations.shape, observations.labelled
        require_memory(40.0 * height * width, f"a table of {height:,} x {width:,} cells")
        types = [observations.types.get(name, NUMBER) for name in observations.col_ids]
        slots = np.minimum(np.arange(width), len(plan.columns.low) - 1)
        bounds = np.column_stack([plan.columns.low[slots], plan.columns.high[slots]])
        for j, kind in enumerate(types):
            if not kind.is_number:
                bounds[j] = (-np.inf, np.inf) if kind.levels is None else (0, len(kind.levels) - 1)
        if np.isfinite([plan.columns.low, plan.columns.high]).any() and not labelled[observations.cols].all():
            plan.columns.forward(observations.take(~labelled[observations.cols]))
        entries, limits = as_table(observations)
        counts = np.array([kind.kind == "count" for kind in types])
        if counts.any() and len(wrong := np.flatnonzero(counts[observations.cols] & (observations.values % 1 != 0))):
            name, value = observations.col_ids[observations.cols[wrong[0]]], observations.values[wrong[0]]
            raise InputError(f"the column {show(name)} is typed as a count, but holds {value:g}, which is not whole")
        return cls(entries, limits, types, order, bounds)

    def summary(self, columns: Array) -> Summary:
        values = self.entries[:, columns]
        count, low, high = np.sum(~np.isnan(values), axis=0), np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        ties = np.sum(values == low, axis=0), np.sum(values == high, axis=0)
        return Summary(count, np.nanmean(values, axis=0), np.nanvar(values, axis=0) * count, low, high, *ties)

    @property
    def censored(self) -> Array:
        """Whether each column has a hole below a limit."""
        return np.zeros(len(self.types), bool) if self.limits is None else np.isfinite(self.limits).sum(axis=0) > 0

    def take(self, rows: Array) -> Table:
        limits, tailed = (None if each is None else each[rows] for each in (self.limits, self.tailed))
        return replace(self, entries=self.entries[rows], limits=limits, tailed=tailed)

    def screened(self, suspects: SuspectCells | None) -> Table:
        """Mixtures have no weights for single cells. So a gross error becomes a hole, and any other suspect moves
        towards its expected value."""
        if suspects is None or suspects.tail is None:
            return self
        entries, rows, cols, weight = self.entries.copy(), suspects.rows, suspects.cols, suspects.weight
        moved = suspects.expected + weight * (suspects.value - suspects.expected)
        dropped = (weight == 0) | (weight < _GROSS) & ~suspects.tail
        for j in np.unique(cols[weight < 1]):  # to a value that the column has, so that counts and piles stay such
            own, values = (cols == j) & (weight < 1), np.unique(entries[~np.isnan(entries[:, j]), j])
            if len(values) > 2:  # of two, the rare one is no error
                nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, moved[own])]
                entries[rows[own], j] = np.where(dropped[own], np.nan, nearest)
        tailed = None
        if (tail := suspects.tail & ~dropped).any():
            tailed = entries.copy()
            tailed[rows[tail], cols[tail]] = suspects.value[tail]
        return replace(self, entries=entries, tailed=tailed)

    def tail(self, j: int) -> float:
        """What the mean of column `j` lost when its tail was drawn in."""
        return 0.0 if self.tailed is None else float(np.nanmean(self.tailed[:, j] - self.entries[:, j]))

    def encoding(self, curve: float, workers: Workers) -> Encoding:
        nominal = np.array([kind.kind == "category" for kind in self.types])
        return Encoding.fit(self.entries, self.limits, nominal, self.order, self.bounds, curve, workers)


class Learned(NamedTuple):
    """See `TablePosterior` and `Info`."""

    latent: Ensemble | TableFactors
    calibration: Calibration
    doubt: Array
    errors: Array
    check: Check | None
    iterations: int


def censored_holes(observations: Observations, option: Any) -> Observations:
    """With the limits that `censored=` gives the holes. "low" stands for a column's least known value."""
    if option is None:
        return observations
    columns, labelled = observations.col_ids, observations.labelled
    settings = dict.fromkeys(columns[~labelled], "low") if isinstance(option, str) and option == "low" else option
    if isinstance(settings, str):
        raise InputError(f"`censored=` is 'low', or a dict of limits by column, not {option!r}")
    entries, limits = as_table(observations)
    limits = np.full(entries.shape, np.inf) if limits is None else limits
    for name, limit in by_column(settings, "censored").items():
        if name not in columns or labelled[j := columns.get_loc(name)]:
            raise InputError(f"`censored=` names {show(name)}, which is no column of numbers in the data")
        holes = np.isnan(entries[:, j])
        if isinstance(limit, str) and limit == "low":
            limit = entries[~holes, j].min(initial=np.inf)
        elif not isinstance(limit, (int, float, np.number)) or not np.isfinite(limit):
            raise InputError(f"`censored=` has {limit!r} for {show(name)}. A limit is a number, or 'low'")
        limits[holes & np.isinf(limits[:, j]), j] = limit
    return observations.with_limits(limits)
