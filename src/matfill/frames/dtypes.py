"""From a model's entries to values that a column of some dtype can hold."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matfill.arrays import Array
from matfill.data.types import ColumnType
from matfill.errors import InputError, show, some
from matfill.frames.columns import Column
from matfill.frames.spell import dressed, spelt_dates, spelt_labels
from matfill.frames.typed import dates_of, is_text


class Filling(NamedTuple):
    """The `entries` that go into a column where `holes` is true."""

    column: Column
    kind: ColumnType
    holes: Array
    entries: Array

    def dates(self) -> pd.DatetimeIndex:
        """In the column's zone, and whole days if its known dates are."""
        dates, known = pd.DatetimeIndex(self.kind.decoded(self.entries)), dates_of(self.column)
        if known is None:
            return dates
        if known.tz is not None:
            dates = (dates if dates.tz else dates.tz_localize("UTC")).tz_convert(known.tz)
        elif dates.tz is not None:
            dates = dates.tz_convert(None)
        clock = known.dropna().tz_localize(None)
        if not len(clock) or (clock != clock.normalize()).any():
            return dates
        days = dates.tz_localize(None).round("D")
        return days.tz_localize(known.tz, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward")

    def text(self) -> list[str]:
        if self.kind.is_number:
            return dressed(self.column, [f"{value:.15g}" for value in self.entries.tolist()])
        if self.kind.levels is None:
            return spelt_dates(self.column, self.dates())
        return spelt_labels(self.column, self.kind, self.entries)

    def values(self, dtype: Any) -> Any:
        """For a column that holds what this NumPy dtype does. That of text is `str`."""
        if dtype.kind == "U":
            return np.array(self.text(), object)
        if self.kind.kind == "date":
            dates = self.dates()
            days = pd.api.types.infer_dtype(self.column.cells) == "date"
            return dates.date if days else dates
        values = self.kind.decoded(self.entries)
        if dtype.kind not in "biuf":
            return values
        if not self.kind.is_number:
            words = {"true": 1, "yes": 1, "false": 0, "no": 0}
            try:
                values = np.array([words.get(str(label).lower(), label) for label in values], object)
                return values.astype(float if dtype.kind == "f" else np.int64).astype(dtype)
            except ValueError:
                raise InputError(
                    f"the column {show(self.column.name)} is {dtype}, and cannot hold the labels {some(set(values))}"
                ) from None
        if dtype.kind == "f":
            return np.clip(values, np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype)
        if dtype.kind == "b":
            return values > 0.5
        span = np.iinfo(dtype)  # as a float, the largest of 64 bits is rounded up and out of range
        return np.clip(np.rint(values), span.min, np.floor(np.nextafter(span.max + 1.0, 0))).astype(dtype)


def filled_series(filling: Filling) -> pd.Series:
    cells, holes = filling.column.cells, filling.holes
    dtype = cells.dtype
    if isinstance(dtype, np.dtype) and dtype.kind == "f" and filling.kind.is_number:
        numbers = cells.to_numpy(copy=True)
        numbers[holes] = filling.entries
        return pd.Series(numbers, cells.index, copy=False)
    if isinstance(dtype, pd.ArrowDtype):
        return pd.Series(pd.arrays.ArrowExtensionArray(filled_arrow(pa.array(cells.array), filling)), cells.index)
    if isinstance(dtype, pd.SparseDtype):
        dense = Column(cells.name, cells.sparse.to_dense(), filling.column.place)
        return filled_series(filling._replace(column=dense)).astype(dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        values = filling.values(np.dtype(str if is_text(pd.Series(dtype.categories)) else object))
        cells = cells.cat.add_categories(pd.Index(pd.unique(values)).difference(dtype.categories, sort=False))
    elif dtype.kind in "biuf" and not filling.kind.is_number and holes.all() and isinstance(dtype, np.dtype):
        return pd.Series(filling.values(np.dtype(object)), cells.index).infer_objects()  # NaN alone states no type
    elif dtype.kind in "biuf":
        values = filling.values(getattr(dtype, "numpy_dtype", dtype))
    else:
        values = filling.values(np.dtype(str if is_text(cells) else object))
    array = cells.array.copy()
    array[holes] = values
    return pd.Series(array, cells.index, cells.dtype)


def filled_arrow(given: pa.Array | pa.ChunkedArray, filling: Filling) -> pa.Array:
    """The known cells do not pass through floats, which would change large integers."""
    given = given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given
    coded = pa.types.is_dictionary(given.type)
    held = given.type.value_type if coded else given.type
    if pa.types.is_null(held):
        return pa.array(filling.values(np.dtype(object)))
    text = pa.types.is_string(held) or pa.types.is_large_string(held) or pa.types.is_string_view(held)
    plain = pa.types.is_integer(held) or pa.types.is_floating(held) or pa.types.is_boolean(held)
    values = filling.values(np.dtype(str if text else held.to_pandas_dtype() if plain else object))
    work = pa.large_string() if text else held
    new = pa.array(values).cast(work, safe=False)
    if not coded:
        return pc.replace_with_mask(given.cast(work), pa.array(filling.holes), new).cast(held)
    levels = given.dictionary.cast(work)
    levels = pa.concat_arrays([levels, pc.unique(new.filter(pc.invert(pc.is_in(new, levels))))])
    codes = pc.replace_with_mask(
        given.indices, pa.array(filling.holes), pc.index_in(new, levels).cast(given.indices.type)
    )
    return pa.DictionaryArray.from_arrays(codes, levels.cast(held), ordered=given.type.ordered)
