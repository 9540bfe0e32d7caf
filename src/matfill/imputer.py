"""matfill as a scikit-learn transformer. Needs the `sklearn` extra."""

import warnings
from collections.abc import Iterator
from copy import copy
from typing import Any, Self
from zlib import crc32

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from matfill.arrays import Array
from matfill.data.ids import repeats_an_hour
from matfill.data.observations import Observations
from matfill.data.types import DAY, EPOCH, NUMBER, ColumnType
from matfill.errors import InputError, MatfillWarning
from matfill.fitting.complete import complete
from matfill.frames.containers import as_observations
from matfill.frames.fill import fill_many, named_in
from matfill.frames.sheet import as_pandas, from_frame, is_frame
from matfill.frames.typed import entries
from matfill.model.model import Model
from matfill.model.series_filter import with_rows
from matfill.model.series_model import SeriesModel
from matfill.series.clock import is_dated


def _has_labels(frame: pd.DataFrame) -> bool:
    """Booleans are labels beside other columns, and numbers by themselves, as for `complete`."""
    return not all(map(is_numeric_dtype, frame.dtypes)) or len(set(map(is_bool_dtype, frame.dtypes))) > 1


def _times(data: Any) -> pd.Index | None:
    """The dates of a frame's rows."""
    if isinstance(data, pd.DataFrame) and is_dated(data.index):
        return data.index
    if not is_frame(data):
        return None
    whole = isinstance(data, pd.DataFrame)
    first = data.iloc[:, 0] if whole else as_pandas(nw.from_native(data).select(nw.nth(0)).to_native()).iloc[:, 0]
    return times if is_dated(times := pd.Index(first)) else None


def _whole_days(days: Array, kind: ColumnType) -> Array:
    """The entries of the nearest midnights in a column of dates."""
    clock = pd.DatetimeIndex(kind.decoded(days.ravel())).tz_localize(None).round("D")
    if kind.zone:
        local = clock.tz_localize(kind.zone, ambiguous=np.ones(len(clock), bool), nonexistent="shift_forward")
        clock = local.tz_convert(None)
    return np.asarray((clock - EPOCH) / DAY, float).reshape(days.shape)


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills holes. Each row given to `transform` is fitted to the columns learned in `fit`, which stay as they are.

    If the index of a frame holds dates, or else its first column does, the rows are series over time. A hole is then
    also filled from the earlier rows, those of `fit` included, and never from a later row.

    Numbers come back as an array. A frame with categories, booleans, text or dates comes back as a frame, with its
    dtypes.

    Args:
        rank, max_rank, scale, bounds, loss, threads: as for `complete`; `bounds` names columns by position.
        types: as for `complete`.
        ordered: False fills each row by itself, even if the rows have dates.
        add_indicator: append a column that marks the holes, for each column that had any in `fit`.
        sample_posterior: draw the values, noise included, rather than fill in their means.
        random_state: seeds the fit and the draws.

    Attributes:
        model_: the fitted `Model` for rows without dates. Its ids are positions.
        series_: the `Model` for rows with dates, or None if `fit` had no dates or their order did not help.

    Example:
        >>> matfill.Imputer().fit(table).transform(table.head(3)).shape
        (3, 8)
    """

    def __init__(
        self,
        *,
        rank: int | None = None,
        max_rank: int | None = None,
        scale: bool | str | None = None,
        bounds: Any = "auto",
        loss: str = "auto",
        types: dict[Any, Any] | None = None,
        ordered: bool = True,
        add_indicator: bool = False,
        sample_posterior: bool = False,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.rank, self.max_rank, self.scale, self.bounds, self.loss = rank, max_rank, scale, bounds, loss
        self.types, self.ordered, self.add_indicator = types, ordered, add_indicator
        self.sample_posterior, self.random_state, self.threads = sample_posterior, random_state, threads

    def fit(self, X: Any, y: Any = None) -> Self:
        options = {name: getattr(self, name) for name in ("rank", "max_rank", "scale", "bounds", "loss", "threads")}
        self._typed = is_frame(X) and (self.types is not None or _has_labels(as_pandas(X)))
        if self._typed:
            validate_data(self, X, skip_check_array=True)
            frame = as_pandas(X).reset_index(drop=True)
            given = as_observations(frame, layout="wide", row=False, types=self.types)
            self._columns = named_in(from_frame(frame), given.col_ids)
            self._kinds = [given.types.get(name, NUMBER) for name in given.col_ids]
            table = copy(given)
            table.col_ids = pd.Index(frame.columns.get_indexer(self._columns))
            table.types = {at: kind for at, kind in zip(table.col_ids, self._kinds, strict=True) if kind is not NUMBER}
            holes = frame.isna().any().to_numpy()
            dates = {at: given.values[given.cols == at] for at, kind in enumerate(self._kinds) if kind.kind == "date"}
            self._daily = [at for at, days in dates.items() if np.allclose(_whole_days(days, self._kinds[at]), days, 0)]
        else:
            numbers = self._checked(X, reset=True)
            table, holes = as_observations(numbers, types=self.types), np.isnan(numbers).any(axis=0)
        self.model_ = complete(table, seed=self._seed(), **options)
        self.series_ = self._fit_series(X, table, options) if self.ordered else None
        self._indicated = np.flatnonzero(holes & self.add_indicator)
        return self

    def transform(self, X: Any) -> Any:
        return self._imputed(X, 1, self.sample_posterior)[0]

    def sample(self, X: Any, n: int = 5) -> Any:
        """`n` imputations of X, drawn independently: an array with a new first axis, or a list of frames."""
        return self._imputed(X, n, True)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = super().get_feature_names_out(input_features)
        return np.array([*names, *(f"missingindicator_{name}" for name in names[self._indicated])], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _seed(self) -> int:
        state = self.random_state
        return state if isinstance(state, int) else int(check_random_state(state).randint(2**31 - 1))

    def _fit_series(self, X: Any, table: Observations, options: dict[str, Any]) -> SeriesModel | None:
        """Where dates recur, as in a long table of several shops, the rows are cases and no series."""
        if (times := _times(X)) is None or times.hasnans or not (times.is_unique or repeats_an_hour(times)):
            return None
        series, (steps, distinct) = copy(table), times.factorize()
        series.rows, series.row_ids = steps[table.row_ids][table.rows].astype(np.int32), distinct
        if times is not getattr(X, "index", None):  # the first column is the axis, and no series
            series = series.take(table.col_ids[table.cols] != 0)
        with warnings.catch_warnings(action="ignore", category=MatfillWarning):  # the first fit gave them
            model = complete(series, seed=self._seed(), **options)
        return model if isinstance(model, SeriesModel) else None

    def _checked(self, X: Any, reset: bool) -> Array:
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")

    def _imputed(self, X: Any, n: int, drawn: bool) -> Any:
        check_is_fitted(self)
        if self._typed:
            return self._frames(X, n, drawn)
        table = self._checked(X, reset=False)
        filled = self._numbers(table, _times(X), n, drawn)
        if not len(self._indicated):
            return filled
        return np.concatenate([filled, np.repeat(np.isnan(table[None, :, self._indicated]), n, axis=0)], axis=2)

    def _numbers(self, table: Array, times: pd.Index | None, n: int, drawn: bool) -> Array:
        """Numbers that `types` makes labels go to the model as their positions among the levels."""
        levels = {j: kind.levels for j, kind in self.model_._types.items() if kind.levels is not None}
        if not levels:
            return self._entries(table, times, n, drawn)
        coded = table.astype(float)
        for j, own in levels.items():
            codes = own.astype(table.dtype).get_indexer(table[:, j])
            coded[:, j] = np.where(codes < 0, np.nan, codes)
        filled = self._entries(coded, times, n, drawn)
        for j, own in levels.items():
            filled[..., j] = own.to_numpy(float)[filled[..., j].astype(int)]
        return np.where(np.isnan(table), filled, table).astype(table.dtype)

    def _frames(self, X: Any, n: int, drawn: bool) -> list[Any]:
        if not is_frame(X):
            raise InputError("this imputer was fitted to a frame with labels or dates, so it needs a frame")
        validate_data(self, X, reset=False, skip_check_array=True)
        plain = X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X
        sheet, columns, kinds = from_frame(plain), self._columns, self._kinds
        table = [entries(sheet.columns[at], kind) for at, kind in zip(self.model_.col_ids, kinds, strict=True)]
        filled = self._entries(np.column_stack(table), _times(X), n, drawn)
        types = dict(zip(columns, kinds, strict=True))
        for at in self._daily:  # or it would depend on the other rows whether a date gets a time of day
            filled[..., at] = _whole_days(filled[..., at], kinds[at])
        # Without the other columns, of which the first could be taken for the rows' ids.
        places, fitted = list(self.model_.col_ids), (pd.RangeIndex(len(sheet)), columns)
        own = plain.iloc[:, places] if isinstance(X, pd.DataFrame) else nw.from_native(X).select(*columns).to_native()
        parts = fill_many(
            own, lambda rows, cols: filled[:, rows, columns.get_indexer(cols)], fitted, (None,) * 3, types
        )
        marks = {
            f"missingindicator_{sheet.columns[at].name}": sheet.columns[at].cells.isna().to_numpy()
            for at in self._indicated
        }
        if isinstance(X, pd.DataFrame):
            others = plain.drop(columns=columns)
            order = np.argsort([*places, *plain.columns.get_indexer(others.columns)])
            frames = [pd.concat([part, others], axis=1).iloc[:, order].set_axis(X.columns, axis=1) for part in parts]
            return [frame.assign(**marks).set_axis(X.index) for frame in frames]
        whole = nw.from_native(X).lazy().collect()
        series = [nw.new_series(name, each, backend=whole.implementation) for name, each in marks.items()]
        return [
            whole.with_columns(*nw.from_native(part).lazy().collect().iter_columns(), *series).to_native()
            for part in parts
        ]

    def _entries(self, table: Array, times: pd.Index | None, n: int, drawn: bool) -> Array:
        filled, holes = np.repeat(table[None], n, axis=0), np.isnan(table)
        for members, model, slots in self._models(table, times):
            (rows, cols), own = np.nonzero(holes[members]), table[members]
            # The rows have a part in the seed, or rows that come one at a time would all get the same draw.
            seed = self._seed() << 32 | crc32(np.nan_to_num(own).tobytes())
            cells = slots[rows], cols
            filled[:, members[rows], cols] = (
                model._drawn_at(*cells, n, True, seed) if drawn else model._cells.values_at(*cells)
            )
        return filled

    def _models(self, table: Array, times: pd.Index | None) -> Iterator[tuple[Array, Model, Array]]:
        """For the rows with dates and for the others: their positions, their model, and their slots in it."""
        holed, dated = np.isnan(table).any(axis=1), np.zeros(len(table), bool)
        if self.series_ is not None and times is not None and (holed & (dated := times.notna())).any():
            yield np.flatnonzero(dated), *with_rows(self.series_, times[dated], table[dated].astype(float))
        if len(members := np.flatnonzero(holed & ~dated)):
            model, first = self.model_._for_rows(table[members].astype(float))
            yield members, model, first + np.arange(len(members))
