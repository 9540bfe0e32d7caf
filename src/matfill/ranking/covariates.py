"""What else than its players bears on a game, and the coefficients that a fit gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.data import ids
from matfill.errors import InputError, show, some, warn
from matfill.frames import vectors
from matfill.frames.columns import Column, typed_ids
from matfill.frames.sheet import from_frame, is_frame

HOME, EXTRA_PLAYER = "home", "extra player"  # the covariates that a fit makes itself
_MOST_LEVELS = 1000  # of a covariate. Each has a coefficient, whose joint covariance is found; more are ids, not levels


@record("covariate", "name values levels baseline")
@dataclass(frozen=True)
class Covariate:
    """A number for each line or, with `levels`, a position among those.

    Attributes:
        baseline: whether the first level has no coefficient, and the others are measured from it.
    """

    name: Any
    values: Array
    levels: pd.Index | None = None
    baseline: bool = False

    @classmethod
    def of(cls, column: Column, kind: str | None = None) -> "Covariate":
        """Numbers, unless the column holds labels or `kind` is "category"."""
        if kind not in (None, "number", "category"):
            raise InputError(f"`types=` makes a covariate a 'number' or a 'category', not {kind!r}")
        if column.cells.dtype.kind in "mM" and not kind:
            raise InputError(f"the covariate {show(column.name)} holds times; give it as numbers, or as `time=`")
        if kind == "number" or (not kind and column.cells.dtype != "category" and column.is_numeric):
            return cls(column.name, vectors.numbers(column.numbers(), len(column.cells), column.name, column.place))
        codes, levels = column.factorize()
        if column.cells.dtype == "category":  # in the user's order, so that the first is the baseline
            used = column.cells.cat.remove_unused_categories()
            codes, levels = used.cat.codes.to_numpy(np.int32), ids.plain(used.cat.categories)
        return cls(column.name, codes, levels)

    @property
    def names(self) -> list[str]:
        """Of its coefficients."""
        if self.levels is None:
            return [str(self.name)]
        return [f"{self.name}={level}" for level in self.levels[self.baseline :]]

    def take(self, which: Any) -> "Covariate":
        return replace(self, values=self.values[which])

    def coded(self) -> tuple[Array | int, Array]:
        """For each line, which of its coefficients it reads, and by what factor. Level -1 reads none."""
        if self.levels is None:
            return 0, self.values
        return np.maximum(self.values - self.baseline, 0), self.values >= self.baseline


def with_baselines(covariates: Sequence[Covariate], constant: bool) -> tuple[Covariate, ...]:
    """The levels of a covariate add up to a constant. So it gets a baseline if there is a `constant` already."""
    constant |= any(each.levels is None and each.values.min() == each.values.max() != 0 for each in covariates)
    found = []
    for each in covariates:
        if each.levels is not None:
            if len(each.levels) > _MOST_LEVELS:
                raise InputError(
                    f"the covariate {show(each.name)} has {len(each.levels):,} levels, and at most {_MOST_LEVELS:,} "
                    "are fitted. For games that share a judge or a prompt, use `groups=`"
                )
            each, constant = replace(each, baseline=constant), True
        found += [each] * bool(each.names)
    return tuple(found)


def as_columns(given: Any, size: int, index: pd.Index | None = None) -> list[Column]:
    """From a frame, a dict or an array with a value for each game. A pandas object is aligned with `index`."""
    if isinstance(given, Mapping):
        cells = {name: vectors.per_game(ids.aligned(each, index, name), size, name) for name, each in given.items()}
        return from_frame(pd.DataFrame(cells)).columns
    if not is_frame(given):
        given = (
            given.to_frame()
            if isinstance(given, pd.Series)
            else pd.DataFrame(given).set_axis(
                pd.RangeIndex(len(given)) if index is None or len(index) != len(given) else index
            )
        )
    if isinstance(given, pd.DataFrame) and index is not None and not given.index.equals(index):
        given = given.iloc[ids.positions(given.index, index, "covariates")]
    sheet = from_frame(given)
    if len(sheet) != size:
        raise InputError(f"`covariates=` has {len(sheet):,} rows for {size:,} games")
    return sheet.columns


@record("coefficients", "covariates estimate deviation")
@dataclass(frozen=True)
class Coefficients:
    """`covariates` have no values here, and `estimate` and `deviation` follow the order of their names."""

    covariates: tuple[Covariate, ...]
    estimate: Array
    deviation: Array

    def frame(self, level: float) -> pd.DataFrame:
        reach = NormalDist().inv_cdf(0.5 + level / 2) * self.deviation
        names = pd.Index([name for each in self.covariates for name in each.names], name="covariate")
        columns = self.estimate, self.deviation, self.estimate - reach, self.estimate + reach
        return pd.DataFrame(dict(zip(("estimate", "deviation", "low", "high"), columns, strict=True)), names)

    def of(self, name: str) -> tuple[float, float]:
        """The estimate and deviation of a numeric covariate, or zeros if there is none."""
        for each, first in self._placed():
            if each.name == name and each.levels is None:
                return float(self.estimate[first]), float(self.deviation[first])
        return 0.0, 0.0

    def shift(self, covariates: Sequence[Covariate]) -> Array | float:
        """What some of the covariates add to the first side."""
        given, total = {each.name: each for each in covariates}, 0.0
        for each, first in self._placed():
            if each.name in given:
                column, factor = given[each.name].coded()
                total = total + self.estimate[first + column] * factor
        return total

    def read(self, given: Any, size: int) -> list[Covariate]:
        """The covariates of games to come, coded as the fit's were. A frame may have other columns too."""
        known, columns = {each.name: each for each in self.covariates}, as_columns(given, size)
        strangers = [column.name for column in columns if column.name not in known]
        if strangers and (isinstance(given, Mapping) or len(strangers) == len(columns)):
            raise InputError(f"the ranking has no covariate {some(strangers)}; it has {some(known) or 'none'}")
        return [like(known[column.name], column) for column in columns if column.name in known]

    def _placed(self) -> list[tuple[Covariate, int]]:
        starts = np.cumsum([0, *(len(each.names) for each in self.covariates)])
        return list(zip(self.covariates, starts.tolist(), strict=False))


def like(fitted: Covariate, column: Column) -> Covariate:
    """A column, coded as a fitted covariate is."""
    if fitted.levels is None:
        return Covariate.of(column, "number")
    labels = column.labels()
    codes = fitted.levels.get_indexer(typed_ids(labels.astype(str), fitted.levels) if column.from_text else labels)
    if (codes < 0).any():
        warn(f"the fit saw no {show(fitted.name)} of {some(labels[codes < 0].unique())}, so it has no effect")
    return replace(fitted, values=codes)


def coded(covariates: Sequence[Covariate], first: int, out: Pair) -> int:
    """Write a row of regressors for each covariate, with coefficients from `first` on. Returns where they stop."""
    for each, columns, values in zip(covariates, *out, strict=True):
        column, values[:] = each.coded()
        columns[:] = first + column
        first += len(each.names)
    return first
