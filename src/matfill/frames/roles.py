"""Which columns of a sheet hold ids, as far as their names and cells say."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from matfill.data.dates import DAY_NAME, SURE_SERIALS, are_serials, dated
from matfill.data.ids import repeats_an_hour
from matfill.errors import InputError, show, some
from matfill.frames.columns import Column
from matfill.frames.sheet import Sheet
from matfill.frames.typed import holes, type_of

_ID_NAME = re.compile(
    r"(?i:|unnamed: 0|id|index|key|name|row|col|column|user|item|movie|(.*[_ .]|user|item|movie)id)|.*[a-z]I[dD]"
)
_VALUE_NAME = re.compile(r"(?i)values?|ratings?|scores?")
_USER, _ITEM = re.compile(r"(?i)(user|row)([_ ]?id)?"), re.compile(r"(?i)(item|movie|col|column)([_ ]?id)?")
_UNNAMED = re.compile(r"|Unnamed: 0")
SAMPLE = 100_000  # rows in which to look for repeated pairs
_FEW_ROWS = 10  # in so few, a long table's ids need not recur
_MOST_VALUES = 2  # columns of numbers in a long table whose ids are not named so: a value and a weight, say
_MOST_UNNAMED = 4  # the same without a header, where nothing can say that the first two are ids
_TIME_NAME = re.compile(r"(?i).*(time|date|stamp).*|ts")
_STAMP_NAME = re.compile(r"(?i).*stamp|ts|date|datetime")


def _is_named(column: Column, pattern: re.Pattern[str]) -> bool:
    return isinstance(column.name, str) and bool(pattern.fullmatch(column.name))


def _could_be_ids(column: Column) -> bool:
    if column.is_nested:
        return False
    return _is_named(column, _ID_NAME) or column.is_whole or _has_words(column)


def _has_words(column: Column) -> bool:
    return not column.is_numeric or bool(column.parsed[1].any() or column.unit)


def _has_holes(column: Column) -> bool:
    holes = np.isnan(column.parsed[0])
    return bool(holes.any() and not holes.all())


def is_timestamp(column: Column) -> bool:
    return _is_named(column, _TIME_NAME) or (column.is_whole and column.parsed[0].min() > 1e8)


def is_moment(column: Column) -> bool:
    """Whether a column surely says when, and so is no value: it holds dates, or seconds since 1970."""
    if not (_is_named(column, _TIME_NAME) or isinstance(column.name, int)):  # asked first, since it needs no parsing
        return bool(column.dtype.kind == "M")
    if not column.is_numeric:
        return _is_named(column, _TIME_NAME) or column.dtype.kind == "M"
    return _is_named(column, _STAMP_NAME) or (column.is_whole and column.parsed[0].min() > 1e8)


def are_events(columns: list[Column], header: bool) -> bool:
    """Whether a table is two columns of ids, and at most their times."""
    rest = list(islice((column for column in _in_usual_order(columns) if not is_moment(column)), 3))
    if len(rest) != 2 or any(column.cells.hasnans or not _could_be_ids(column) for column in rest):
        return False
    named = [_is_named(column, _ID_NAME) or not column.is_numeric for column in rest]
    timed = len(columns) > 2 and not header
    return all(named) or (
        not rest[0].cells.is_unique
        and len(rest[0].cells) > 2
        and (len(columns) == 2 or timed)
        and (named[0] or not header)
    )


def events_error(columns: list[Column]) -> InputError:
    return InputError(
        f"the columns {some(column.name for column in columns)} say who chose what, but hold no value to fit. "
        "For recommendations from such events, use matfill.fit_recommender or the command `matfill recommend`. "
        "If a column does hold values, name it with `value=`, or set `layout=wide`"
    )


def _in_usual_order(columns: list[Column]) -> list[Column]:
    """Row ids, column ids, values: as far as the columns' names say so."""
    if len(columns) > 3 and _is_named(columns[0], _UNNAMED) and columns[0].cells.is_unique:
        columns = columns[1:]  # a saved line number
    users, items, values = ([each for each in columns if _is_named(each, name)] for name in (_USER, _ITEM, _VALUE_NAME))
    rest = [each for each in columns if not any(each is named for named in (*users, *items, *values))]
    if len(users) == len(items) == 1:
        return [*users, *items, *values, *rest]
    if len(values) == 1 and any(each is values[0] for each in columns[:2]):
        others = [each for each in columns if each is not values[0]]
        return [*sorted(others, key=is_timestamp)[:2], *values, *sorted(others, key=is_timestamp)[2:]]
    return columns


def _long_roles(columns: list[Column]) -> tuple[Column, Column, list[Column]] | None:
    """The id columns and the candidates for the value column, if the table can be long."""
    if len(columns := _in_usual_order(columns)) < 3:
        return None
    first, second, *rest = columns
    named = [column for column in rest if _is_named(column, _VALUE_NAME)]
    if not (_could_be_ids(first) and _could_be_ids(second)) or (
        (first.cells.hasnans or second.cells.hasnans) and not named
    ):
        return None
    numeric = [column for column in rest if column.is_numeric and not np.isnan(column.parsed[0]).all()] or named
    if len(numeric) > 1:
        numeric = [column for column in numeric if not is_timestamp(column)] or numeric
    labelled = _is_named(second, _ID_NAME) or not second.is_numeric
    if labelled and len(named) == 1:
        numeric = named
    pairs = pd.DataFrame({0: first.cells.array[:SAMPLE], 1: second.cells.array[:SAMPLE]})
    if not numeric or (pairs[0].is_unique and first.cells.is_unique and not (labelled and len(numeric) == 1 and named)):
        return None
    if not labelled and not named and first.is_numeric and pairs.duplicated().mean() > 0.5:
        return None  # measurements on a coarse scale
    return first, second, numeric


def _crosses_clock_change(column: Column) -> bool:
    """Whether the cells are local times that would be distinct, had the clocks not gone back."""
    if column.is_numeric or column.cells.is_unique or column.cells.value_counts().max() > 2:
        return False
    return any(repeats_an_hour(dated(pd.Index(column.cells), dayfirst)) for dayfirst in (True, False))


def _are_times(first: Column, index: pd.Index, stated: set[Any]) -> bool:
    """Whether rising dates name the rows, and the index holds only the positions that a filter left of them."""
    if index.name is not None or index.dtype.kind != "i" or first.name in stated or first.cells.dtype.kind != "M":
        return False
    return bool(first.cells.is_unique and first.cells.is_monotonic_increasing)


def id_column(sheet: Sheet, columns: list[Column], mixed: bool, stated: set[Any]) -> Column | None:
    """The column that names the rows: the first if it can, or else a column of distinct words.

    In a `mixed` table, labels and dates may be values, and the columns whose types are `stated` are.
    """
    if len(columns) == 1 or (sheet.index is not None and not _are_times(columns[0], sheet.index, stated)):
        return None
    if not (columns := [each for each in columns if not each.is_nested]):
        return None
    first = columns[0]
    if first.name not in stated and _crosses_clock_change(first):
        return first
    later = sorted(columns[1:], key=lambda each: not _is_named(each, _ID_NAME))
    words = (each for each in later if not each.is_numeric and each.cells.is_unique and not each.cells.hasnans)
    if mixed:
        words = (each for each in words if each.name not in stated and not _is_variable(each))
        if first.name in stated or _is_variable(first):
            return next(words, None)
    promised = not first.is_numeric and str(first.name).lower() != "name"  # a repeat is then a mistake to point out
    if _is_named(first, _ID_NAME) and (first.cells.is_unique or promised) and first.cells.notna().any():
        return first
    if (not first.is_numeric or (_has_words(first) and not first.cells.hasnans)) and first.cells.dropna().is_unique:
        return first
    if first.from_text and _is_named(first, DAY_NAME) and are_serials(first.parsed[0], SURE_SERIALS):
        return first if first.cells.is_unique else next(words, None)
    if first.is_whole and first.cells.is_unique and first.cells.dtype.kind not in "biuf":
        if first.is_code:
            return first
        steps = np.diff(first.parsed[0])
        if (
            sheet.header
            and not str(first.name).isdecimal()
            and (len(steps) >= 9 or (len(steps) > 1 and (steps > 0).all()))
        ):
            return first
        if not sheet.header and len(steps) > 1 and (steps == 1).all():
            raise InputError(
                "the first column counts up, so it may be ids or values; say which with `row=1` or `row=none`"
            )
    return next(words, None)


def holds_names(column: Column) -> bool:
    """Whether the cells are identifiers or free text."""
    return not column.is_numeric and isinstance(type_of(column), str)


def _is_variable(column: Column) -> bool:
    """Whether a column that might name the rows is one of a table's variables, or has too many holes to name them."""
    if column.is_numeric and not isinstance(column.cells.dtype, pd.CategoricalDtype):
        return bool(column.cells.hasnans) and not _is_named(column, _ID_NAME)
    kind = type_of(column)
    if isinstance(kind, str):
        return bool(column.cells.hasnans)
    return not column.cells.is_unique or bool(
        column.cells.hasnans or (kind.kind == "date" and holes(column, kind).any())
    )


def _is_mixed_table(columns: list[Column], first: Column, second: Column, numeric: list[Column], stated: bool) -> bool:
    """Whether a table that could be long has a case in each row: its pairs are no cells, or it has many variables."""
    if _is_named(first, _ID_NAME) and _is_named(second, _ID_NAME):
        return False
    if stated:
        return True
    pairs = pd.DataFrame({0: first.cells.array[:SAMPLE], 1: second.cells.array[:SAMPLE]})
    repeated = pairs.duplicated().mean() > 0.5
    valued = len(numeric) == 1 and _is_named(numeric[0], _VALUE_NAME)
    if repeated and not (valued and len(columns) == 3):
        return True
    named = isinstance(first.name, str)
    scattered = (  # whereas a matrix's ids recur
        each
        for at, each in enumerate((first, second))
        if not _is_named(each, _ID_NAME) and 2 * pairs[at].nunique() > len(pairs) > _FEW_ROWS
    )
    if len(numeric) > 1:
        further = [each for each in _in_usual_order(columns)[2:] if each.is_numeric and not is_moment(each)]
        if len(further) > (_MOST_VALUES if named else _MOST_UNNAMED):
            return True
        if named and any(each.is_numeric for each in scattered):
            return True
    if named and not valued and len(columns) > 2 + _MOST_VALUES and len(list(scattered)) == 2:
        return True  # such as first and last names
    if len(numeric) == 1 and not repeated and not pairs.isna().to_numpy().any():
        return False  # whatever else has holes is a remark on the entries
    tops = (replace(column, cells=column.cells.iloc[:SAMPLE]) for column in columns)
    gaps = (np.isnan(top.parsed[0]) & ~top.parsed[1] for top in tops)
    enough = 1 if len(numeric) > 1 and len(columns) > 4 else 2
    return sum(bool(gap.any() and not gap.all()) for gap in gaps) >= enough


def long_columns(columns: list[Column], types: Mapping[Any, Any] | None) -> tuple[Column, Column, Column] | None:
    """The row ids, column ids and values of a long table, or None for a wide one. `types` is as for `arrange`."""
    if (roles := _long_roles(columns)) is None:
        return None
    first, second, numeric = roles
    both = first.is_numeric and second.is_numeric
    if both and len(numeric) > _MOST_UNNAMED and any(map(_has_holes, numeric)):
        return None
    if types is not None and _is_mixed_table(columns, first, second, numeric, bool(types)):
        return None
    plain = both and not _is_named(first, _ID_NAME) and not _is_named(numeric[0], _VALUE_NAME)
    if len(numeric) > 1 or (plain and _has_holes(numeric[0])):
        raise InputError(
            f"the table could be long, with ids in {show(first.name)} and {show(second.name)}, or wide. "
            f"Name its values with `value=` ({some(column.name for column in numeric)}), or set `layout=wide`"
        )
    return first, second, numeric[0]


def is_line_numbers(index: pd.Index) -> bool:
    """Whether an index is what filtering or shuffling leaves of the default one."""
    return index.name is None and index.dtype.kind == "i"
