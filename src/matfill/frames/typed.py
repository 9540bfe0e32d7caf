"""Reading a table's column as numbers, labels or dates. Its dtype states its type, unless `types=` does."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matfill.archive import zone_name
from matfill.arrays import Array
from matfill.data import ids
from matfill.data.dates import AmbiguousDates, are_serials
from matfill.data.types import DAY, EPOCH, NUMBER, ColumnType
from matfill.errors import InputError, show, some
from matfill.frames.columns import FEW_LEVELS, Column, find, parse_dates, typed_ids
from matfill.frames.numerals import MISSING

_KINDS = {
    **dict.fromkeys(("number", "continuous", "skewed", "zero-inflated"), "number"),
    **dict.fromkeys(("count", "integer"), "count"),
    **dict.fromkeys(("category", "nominal", "boolean", "binary"), "category"),
    **{kind: kind for kind in ("ordinal", "date", "text")},
}
_OTHER = "its values are no numbers, labels or dates"
_MOST_UNITS = 4  # of one quantity. More words after numbers are names, as in addresses


def is_text(cells: pd.Series) -> bool:
    return bool(pd.api.types.infer_dtype(cells) == "string")


def _decoded(cells: pd.Series) -> pd.Series:
    """Arrow's dictionary type as a categorical."""
    coded = isinstance(cells.dtype, pd.ArrowDtype) and pa.types.is_dictionary(cells.dtype.pyarrow_dtype)
    return pa.array(cells.array).to_pandas() if coded else cells


def _labels(column: Column) -> tuple[Array, pd.Index]:
    """Each cell's position among the distinct labels, or -1 for a hole; and those labels.

    "None" is a label, as in a column of treatments.
    """
    cells = _decoded(column.cells)
    marks = column.spelling.missing - ({"none"} if column.from_text else MISSING - {""})
    if column.from_text or (not isinstance(cells.dtype, pd.CategoricalDtype) and is_text(cells)):
        codes, text = column.coded
        words = pc.utf8_trim_whitespace(text)
        if "-" in marks and pc.any(pc.equal(words, "+")).as_py():  # the result of a test
            marks -= {"-"}
        missing = pc.is_in(pc.utf8_lower(words), pa.array(sorted(marks), words.type))
        coded = pc.if_else(missing, None, words if column.from_text else text).dictionary_encode()
        return coded.indices.fill_null(-1).to_numpy()[codes], ids.plain(pd.Index(coded.dictionary.to_pandas()))
    if cells.dtype.kind in "iuf" and marks != {""}:
        cells = cells.mask(np.isnan(column.parsed[0]))
    codes, found = cells.factorize()
    return codes, ids.plain(ids.as_index(found))


def holes(column: Column, kind: ColumnType) -> Array:
    if kind.is_number:
        return np.isnan(column.parsed[0])
    return column.cells.isna().to_numpy() if column.is_nested else _labels(column)[0] < 0


def dates_of(column: Column, stated: bool = True) -> pd.DatetimeIndex | None:
    """The cells as dates, if they are. A frame's text is read as dates only if their type is `stated`."""
    cells = _decoded(column.cells)
    if cells.dtype.kind == "M" and not isinstance(cells.dtype, pd.ArrowDtype):
        return pd.DatetimeIndex(cells)
    if not (stated or column.from_text) and is_text(cells):
        return None
    codes, distinct = _labels(column)
    try:
        if ids.kind(distinct) == "dates":
            dates = pd.DatetimeIndex(pd.to_datetime(distinct))
        elif ids.kind(distinct) == "text" and distinct.str.contains(r"\d").all():
            dates = parse_dates(distinct, column.spelling.dayfirst)
        else:
            return None
        return dates.take(codes, allow_fill=True, fill_value=pd.NaT)
    except AmbiguousDates as error:
        raise AmbiguousDates(f"column {show(column.name)}: {error}") from None
    except ValueError, OverflowError:
        return None


def _natural(label: Any) -> list[Any]:
    return [
        (0, float(part)) if at % 2 else (1, part)
        for at, part in enumerate(re.split(r"((?:^-)?\d+(?:\.\d+)?)", str(label).casefold()))
    ] + [(-1, str(label))]


def _levels(column: Column) -> pd.Index:
    cells = _decoded(column.cells)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return ids.plain(cells.cat.categories)
    if column.is_boolean:
        return pd.Index([False, True])
    found = _labels(column)[1]
    found = typed_ids(found) if column.from_text else found
    if found.dtype.kind == "f" and (found == np.rint(found)).all() and (np.abs(found) < 2**53).all():
        found = found.astype(np.int64)  # integers with holes are floats in some containers
    return (
        found.sort_values()
        if ids.kind(found) in ("numbers", "booleans")
        else pd.Index(sorted(found, key=_natural), tupleize_cols=False)
    )


def _dated(column: Column, stated: bool) -> ColumnType | None:
    dates = dates_of(column, stated)
    return None if dates is None else ColumnType("date", zone=zone_name(dates))


def _codes(column: Column, levels: pd.Index) -> Array:
    """Each cell's position among the levels, or -1. A file spells the labels that a frame holds as numbers."""
    codes, labels = _labels(column)
    if ids.kind(labels) == ids.kind(levels):
        places = levels.get_indexer(labels)
    else:
        known = {key: at for at, level in enumerate(levels) for key in (_key(level), level)}
        places = np.array([known.get(label, known.get(_key(label), -1)) for label in labels], int)
    return np.asarray(np.append(places, -1)[codes])


def _key(label: Any) -> Any:
    for number in int, float:  # floats would merge long integers
        with suppress(ValueError):
            return number(str(label).replace(",", "."))
    return str(label).casefold()


def _stated(column: Column, given: Any) -> ColumnType | str:
    if isinstance(given, ColumnType):
        return given
    if isinstance(given, (list, tuple)):
        levels, (codes, labels) = ids.distinct(list(given), "level"), _labels(column)
        if len(unknown := labels[pd.unique(codes[(_codes(column, levels) < 0) & (codes >= 0)])]):
            raise InputError(f"`types=` lists the levels of {show(column.name)}, but not {some(unknown)}")
        return ColumnType("ordinal", levels)
    if not isinstance(given, str) or (kind := _KINDS.get(given.lower())) is None:
        raise InputError(
            f"`types=` has {given!r} for {show(column.name)}. "
            "A type is number, count, category, ordinal, date or text, or a list of ordered levels"
        )
    if kind == "date":
        if not (dated := _dated(column, True)):
            raise InputError(f"the column {show(column.name)} does not hold dates; write them as YYYY-MM-DD")
        return dated
    if kind == "text":
        return "its type is text"
    if kind in ("number", "count"):
        return NUMBER if kind == "number" else ColumnType(kind)
    return ColumnType(kind, levels) if len(levels := _levels(column)) else "it is empty"


def _has_numbers_as_labels(column: Column) -> bool:
    """As in 0, 1, 2, 3+ or in 4, f, r. One word among numbers may mark a missing value, and a rare one is a mistake."""
    if not (stray := column.parsed[1]).any():
        return False
    others, (codes, labels) = column.cells[stray].astype(str).unique(), _labels(column)
    meant = stray.sum() > 2 * len(others) or all(re.fullmatch(r"\d+\+", word) for word in others)
    repeated = meant and len(labels) <= min(FEW_LEVELS, int(np.sum(codes >= 0)) // 4)
    return bool(repeated and (len(others) > 1 or re.search(r"\d", others[0])))


def _has_numbers_as_dates(column: Column) -> bool:
    """As in a spreadsheet's column of dates in which some have lost their format, and show as 45376."""
    numbers, stray = column.parsed
    if not (column.from_text and stray.any() and are_serials(numbers[~np.isnan(numbers)])):
        return False
    return dates_of(column) is not None


def type_of(column: Column, given: Any = None) -> ColumnType | str:
    """The column's type, or the reason why it is not fitted."""
    if given is not None:
        return _stated(column, given)
    dtype = column.dtype if column.from_text else _decoded(column.cells).dtype
    if dtype.kind in "iuf":
        return NUMBER
    if column.is_nested:
        return _OTHER
    if isinstance(dtype, pd.CategoricalDtype):
        kind = "ordinal" if dtype.ordered else "category"
        return ColumnType(kind, _levels(column)) if column.cells.notna().any() else "it is empty"
    if not column.from_text and str(dtype) not in ("object", "null[pyarrow]") and column.cells.isna().all():
        return "it is empty"
    if column.is_boolean:
        return ColumnType("category", _levels(column))
    if column.is_numeric and not _has_numbers_as_labels(column) and not _has_numbers_as_dates(column):
        if (
            not column.from_text
            and np.isnan(column.parsed[0]).all()
            and column.limits is None
            and len(_labels(column)[1])
        ):
            return "it holds only marks for a missing value"
        if not column.is_code or column.parsed[1].any():
            return NUMBER
    codes, labels = _labels(column)
    if dtype.kind != "M" and ids.kind(labels) not in ("text", "dates"):
        return _OTHER
    if len(labels) > FEW_LEVELS and 1 < sum(unit[0].isspace() for unit in column.units) <= _MOST_UNITS:
        return f"its numbers are in several units, {some(map(str.strip, column.units))}; convert them to one"
    reason = "most of its values differ, so it holds identifiers or free text"
    try:
        if not column.is_code and (dated := _dated(column, False)):
            return dated
    except AmbiguousDates as error:
        reason = str(error).partition(": ")[2]
    if 2 * len(labels) > (known := np.count_nonzero(codes >= 0)) + 1 or known == 1:
        return reason
    return ColumnType("category", _levels(column))


def types_of(columns: Sequence[Column], given: Mapping[Any, Any]) -> list[ColumnType | str]:
    """As `type_of`. A matrix of nothing but booleans holds the numbers 0 and 1, whose expected values are chances."""
    if not given and all(column.is_boolean for column in columns):
        return [NUMBER] * len(columns)
    return [type_of(column, given.get(column.name)) for column in columns]


def stated_types(columns: Sequence[Column], types: Mapping[Any, Any]) -> dict[Any, Any]:
    """`types` by the columns' own names. A model's types may be of columns that are not here."""
    names, stated = {column.name for column in columns} if types else set(), {}
    for name, kind in types.items():
        if name in names:
            stated[name] = kind
        elif not isinstance(kind, ColumnType):
            stated[find(columns, name, "types").name] = kind
        elif str(name) in names:
            stated[str(name)] = kind
    return stated


def entries(column: Column, kind: ColumnType) -> Array:
    """The cells as numbers, with NaN for a hole and for a label that the type does not have."""
    if kind.levels is not None:
        codes = _codes(column, kind.levels)
        return np.where(codes < 0, np.nan, codes)
    if kind.kind != "date":
        return column.numbers()
    if (dates := dates_of(column)) is None:
        if not holes(column, kind).all():
            raise InputError(f"the column {show(column.name)} does not hold dates; write them as YYYY-MM-DD")
        return np.full(len(column.cells), np.nan)
    return np.asarray(
        ((dates.tz_convert(None) if dates.tz else dates).as_unit("us") - EPOCH.as_unit("us")) / DAY.as_unit("us"), float
    )


def by_column(option: Any, name: str) -> Mapping[Any, Any]:
    if option is not None and not isinstance(option, Mapping):
        raise InputError(f"`{name}=` is a dict by column, not {option!r}")
    return option or {}
