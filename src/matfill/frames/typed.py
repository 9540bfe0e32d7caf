"""Reading a table's column as numbers, labels or dates. Its dtype states its type, unless `types=` does."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.types import DAY, EPOCH, NUMBER, ColumnType
from matfill.errors import InputError, show, some
from matfill.frames.columns import Column, parse_dates

_KINDS = {
    **dict.fromkeys(("number", "continuous", "skewed", "zero-inflated"), "number"),
    **dict.fromkeys(("count", "integer"), "count"),
    **dict.fromkeys(("category", "nominal", "boolean", "binary"), "category"),
    **{kind: kind for kind in ("ordinal", "date", "text")},
}


def _words(column: Column) -> pd.Series:
    """The cells, with a missing value for text that marks one. "None" is a label, as in a column of treatments."""
    cells = column.cells
    if not column.from_text and (
        isinstance(cells.dtype, pd.CategoricalDtype) or ids.kind(pd.Index(cells.dropna())) != "text"
    ):
        return cells
    marks = column.spelling.missing - {"none"} if column.from_text else {""}
    words = cells.astype("string").str.strip()
    return (words if column.from_text else cells).where(~words.str.lower().isin(marks).to_numpy(bool))


def holes(column: Column, kind: ColumnType) -> Array:
    return np.isnan(column.parsed[0]) if kind.is_number else _words(column).isna().to_numpy()


def _dates(column: Column) -> pd.DatetimeIndex | None:
    cells = pd.Index(_words(column))
    held = ids.kind(cells.dropna())
    if held == "dates" and not isinstance(cells, pd.CategoricalIndex):
        return pd.DatetimeIndex(pd.to_datetime(cells))
    if held != "text" or not column.from_text:
        return None
    codes, distinct = cells.factorize()
    try:
        return parse_dates(distinct).take(codes, allow_fill=True, fill_value=pd.NaT)
    except (ValueError, OverflowError):  # also where day and month could be swapped: the column then stays as it is
        return None


def _natural(label: Any) -> list[Any]:
    return [
        (0, float(part)) if part[:1].isdigit() else (1, part)
        for part in re.split(r"(\d+(?:\.\d+)?)", str(label).casefold())
    ]


def _levels(column: Column) -> pd.Index:
    cells = _words(column).dropna()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return ids.plain(cells.cat.categories)
    found = ids.plain(ids.as_index(cells.unique()))
    return (
        found.sort_values()
        if ids.kind(found) in ("numbers", "booleans")
        else pd.Index(sorted(found, key=_natural), tupleize_cols=False)
    )


def _dated(column: Column) -> ColumnType | None:
    dates = _dates(column)
    return None if dates is None else ColumnType("date", zone=dates.tz and str(dates.tz))


def _stated(column: Column, given: Any) -> ColumnType | str:
    if isinstance(given, ColumnType):
        return given
    if isinstance(given, (list, tuple)):
        levels = ids.distinct([str(each) for each in given] if column.from_text else list(given), "level")
        if len(unknown := _levels(column).difference(levels, sort=False)) and _words(column).isin(unknown).any():
            raise InputError(f"`types=` lists the levels of {show(column.name)}, but not {some(unknown)}")
        return ColumnType("ordinal", levels)
    if not isinstance(given, str) or (kind := _KINDS.get(given.lower())) is None:
        raise InputError(
            f"`types=` has {given!r} for {show(column.name)}. A type is number, count, category, ordinal, date or text, "
            "or a list of ordered levels"
        )
    if kind == "date":
        text = Column(column.name, column.cells, column.place, column.spelling, column.cells.dtype.kind != "M")
        if not (dated := _dated(text)):
            raise InputError(f"the column {show(column.name)} does not hold dates; write them as YYYY-MM-DD")
        return dated
    if kind == "text":
        return "it is text"
    return ColumnType(kind, _levels(column) if kind in ("category", "ordinal") else None)


def type_of(column: Column, given: Any = None) -> ColumnType | str:
    """The column's type, or the reason why it is not fitted."""
    if given is not None:
        return _stated(column, given)
    dtype = column.cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        kind = "ordinal" if dtype.ordered else "category"
        return ColumnType(kind, _levels(column)) if column.cells.notna().any() else "it is empty"
    if column.is_numeric:
        return NUMBER
    if dated := _dated(column):
        return dated
    words = _words(column).dropna()
    if ids.kind(pd.Index(words)) != "text":
        return "its values are no numbers, labels or dates"
    if 2 * words.nunique() > len(words) + 1:
        return "most of its values differ, so it holds identifiers or free text"
    return ColumnType("category", _levels(column))


def entries(column: Column, kind: ColumnType) -> Array:
    """The cells as numbers, with NaN for a hole and for a label that the type does not have."""
    if kind.levels is not None:
        words = _words(column)
        codes = (
            kind.levels.astype(str).get_indexer(words)
            if column.from_text
            else kind.levels.get_indexer(words.astype(object))
        )
        return np.where((codes < 0) | words.isna().to_numpy(), np.nan, codes)
    if kind.kind != "date":
        return column.numbers()
    dates = _dates(Column(column.name, column.cells, column.place, column.spelling, column.cells.dtype.kind != "M"))
    if dates is None:
        return np.full(len(column.cells), np.nan)
    return np.asarray(((dates.tz_convert(None) if dates.tz else dates) - EPOCH) / DAY, float)


def by_column(option: Any, name: str) -> Mapping[Any, Any]:
    if option is not None and not isinstance(option, Mapping):
        raise InputError(f"`{name}=` is a dict by column, not {option!r}")
    return option or {}
