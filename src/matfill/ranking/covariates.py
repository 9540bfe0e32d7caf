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
        baseline: in `Coefficients`, whether the first level has none, and the others are measured from it.
    """

    name: Any
    values: Array
    levels: pd.Index | None = None
    baseline: bool = False

    @classmethod
    def of(cls, column: Column, kind: str | None = None) -> Covariate:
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

    @property
    def is_constant(self) -> bool:
        """Whether it is one number in every line, and not 0."""
        return self.levels is None and bool(self.values.min() == self.values.max() != 0)

    def given(self) -> Array | pd.Index:
        """The numbers, or the labels."""
        return self.values if self.levels is None else self.levels[self.values]

    def take(self, which: Any) -> Covariate:
        return replace(self, values=self.values[which])

    def coded(self) -> tuple[Array | int, Array]:
        """For each line, which of its coefficients it reads, and by what factor. Level -1 reads none."""
        if self.levels is None:
            return 0, self.values
        return np.maximum(self.values - self.baseline, 0), self.values >= self.baseline


def check_covariates(covariates: Sequence[Covariate]) -> None:
    names = [each.name for each in covariates]
    for each in covariates:
        if names.count(each.name) > 1:
            raise InputError(f"more than one covariate is called {show(each.name)}")
        if each.levels is not None and len(each.levels) > _MOST_LEVELS:
            raise InputError(
                f"the covariate {show(each.name)} has {len(each.levels):,} levels, and at most {_MOST_LEVELS:,} "
                "are fitted. For games that share a judge or a prompt, use `groups=`"
            )


def as_columns(given: Any, size: int, index: pd.Index | None = None) -> list[Column]:
    """From a frame, a dict or an array with a value for each game. A pandas object is aligned with `index`."""
    if isinstance(given, Mapping):
        given = given if index is None else {name: ids.aligned(each, index, name) for name, each in given.items()}
        return from_frame(
            pd.DataFrame({name: vectors.per_game(each, size, name) for name, each in given.items()})
        ).columns
    if isinstance(given, pd.Series):
        given = given.to_frame()
    elif not is_frame(given):
        if np.shape(given)[:1] != (size,):
            raise InputError(
                "`covariates=` is a frame, a dict or an array with a row for each game; "
                "or, with a frame of games, the names of its columns"
            )
        given, index = pd.DataFrame(given), None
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

    @classmethod
    def of_fit(cls, covariates: Sequence[Covariate], estimate: Array, root: Array, races: bool) -> Coefficients:
        """From a fit, in which every level has a coefficient. Their covariance is `root` times its transpose.

        A covariate's levels add up to a constant. If another does too, only differences of levels are determined. Then
        the first level is made the baseline, and the other covariate takes over its effect. In `races` none has to.
        """
        parts = np.split(np.column_stack([estimate, root]), np.cumsum([len(each.names) for each in covariates]))
        constant = next((at for at, each in enumerate(covariates) if each.is_constant), None)
        reported = [each.take([]) for each in covariates]
        for at in (at for at, each in enumerate(covariates) if each.levels is not None):
            if constant is None and not races:
                constant = at
                continue
            if constant is not None:
                parts[constant] += parts[at][0] / covariates[constant].coded()[1][0]
            parts[at], reported[at] = parts[at][1:] - parts[at][0], replace(reported[at], baseline=True)
        both = np.concatenate(parts)
        return cls(tuple(reported), both[:, 0], np.linalg.norm(both[:, 1:], axis=1))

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
            if each.name in given and each.names:
                column, factor = replace(each, values=given[each.name].values).coded()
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
