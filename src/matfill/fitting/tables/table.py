"""A table as its fits see it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.data.types import NUMBER, ColumnType
from matfill.engine.summary import Summary
from matfill.errors import InputError, show
from matfill.fitting.plan import Plan
from matfill.frames.typed import by_column
from matfill.limits import require_memory
from matfill.model.calibration import Calibration
from matfill.model.info import Check
from matfill.model.table_factors import TableFactors
from matfill.model.table_model import as_table
from matfill.tables.encoding import Encoding
from matfill.tables.ensemble import Ensemble


@dataclass(frozen=True)
class Table:
    """See `TablePosterior`. `order` is that of the columns by content, and `bounds` has each column's two.

    `tails` is what each column's mean lost when its most extreme values were drawn in.
    """

    entries: Array
    limits: Array | None
    types: list[ColumnType]
    order: Array
    bounds: Array
    tails: Array

    @classmethod
    def of(cls, observations: Observations, plan: Plan, order: Array) -> "Table":
        """Raises `InputError` for a value outside its bounds."""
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
        return cls(entries, limits, types, order, bounds, np.zeros(width))

    def summary(self, columns: Array) -> Summary:
        values = self.entries[:, columns]
        count, low, high = np.sum(~np.isnan(values), axis=0), np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        ties = np.sum(values == low, axis=0), np.sum(values == high, axis=0)
        return Summary(count, np.nanmean(values, axis=0), np.nanvar(values, axis=0) * count, low, high, *ties)

    @property
    def censored(self) -> Array:
        """Whether each column has a hole below a limit."""
        return np.zeros(len(self.types), bool) if self.limits is None else np.isfinite(self.limits).any(axis=0)

    def take(self, rows: Array) -> "Table":
        return replace(self, entries=self.entries[rows], limits=None if self.limits is None else self.limits[rows])

    def encoding(self, curve: float) -> Encoding:
        nominal = np.array([kind.kind == "category" for kind in self.types])
        return Encoding.fit(self.entries, self.limits, nominal, self.order, self.bounds, curve)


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
