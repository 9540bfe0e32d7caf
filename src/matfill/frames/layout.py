"""Long or wide: which of a sheet's columns hold ids, and which hold values."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.errors import InputError, count, show, some
from matfill.frames.columns import Column, typed_ids
from matfill.frames.sheet import Sheet, as_pandas, is_frame

_ID_NAME = re.compile(
    r"(?i:|unnamed: 0|id|index|key|name|row|col|column|user|item|movie|(.*[_ .]|user|item|movie)id)|.*[a-z]I[dD]"
)
_VALUE_NAME = re.compile(r"(?i)values?|ratings?|scores?")
_USER, _ITEM = re.compile(r"(?i)(user|row)([_ ]?id)?"), re.compile(r"(?i)(item|movie|col|column)([_ ]?id)?")
_UNNAMED = re.compile(r"|Unnamed: 0")
_SAMPLE = 100_000  # lines in which to look for repeated pairs
_TIME_NAME = re.compile(r"(?i).*(time|date|stamp).*|ts")
_STAMP_NAME = re.compile(r"(?i).*stamp|ts|date|datetime")


@dataclass(frozen=True)
class Long:
    """One entry a line."""

    sheet: Sheet
    row: Column
    col: Column
    value: Column
    weights: Column | None

    def observations(self, weights: Any = None) -> Observations:
        with ThreadPoolExecutor(2) as pool:
            both = (pool.map if len(self.sheet) > _SAMPLE else map)(Column.factorize, (self.row, self.col))
            (rows, row_ids), (cols, col_ids) = both
        weights = self.weights.numbers() if self.weights else ids.aligned(weights, self.sheet.index, "weights")
        names = (self.row.name, self.col.name, self.value.name) if self.sheet.header else (None, None, None)
        return Observations.from_codes(rows, cols, self.value.numbers(), weights, (row_ids, col_ids), names)

    def describe(self) -> str:
        used = [self.row, self.col, self.value, *filter(None, [self.weights])]
        roles = zip(("rows", "columns", "values", "weights"), used, strict=False)
        unused = some(column.name for column in self.sheet.without(used))
        text = ", ".join(f"{role} from {show(column.name)}" for role, column in roles)
        return f"long: {text}" + f"; not used: {unused}" * bool(unused)


@dataclass(frozen=True)
class Wide:
    """One row of the matrix a line. Columns that are neither `row` nor in `values` pass through."""

    sheet: Sheet
    row: Column | None
    values: list[Column]

    def ids(self, like: tuple[pd.Index, pd.Index] | tuple[None, None] = (None, None)) -> tuple[pd.Index, pd.Index]:
        sheet = self.sheet
        rows = (
            self.row.labels(like[0]) if self.row else pd.RangeIndex(len(sheet)) if sheet.index is None else sheet.index
        )
        cols = ids.as_index([column.name for column in self.values] if sheet.header else range(len(self.values)))
        return rows, typed_ids(cols, like[1]) if sheet.header and sheet.from_text else cols

    def matrix(self) -> Array:
        return np.array([column.numbers() for column in self.values]).T

    def observations(self, weights: Any = None) -> Observations:
        _refuse_total(self)
        rows, cols = self.ids()
        edges = ids.distinct(rows, "row"), ids.distinct(cols, "column")
        return from_dense(self.matrix(), weights, edges, self.row.name if self.row else rows.name)

    @property
    def passed(self) -> list[Column]:
        return self.sheet.without([*self.values, *filter(None, [self.row])])

    def describe(self) -> str:
        rows = f"row ids from {show(self.row.name)}" if self.row else "rows by position or index"
        passed = some(column.name for column in self.passed)
        return f"wide: {rows}, {count(len(self.values), 'column')} of values" + f"; passed through: {passed}" * bool(
            passed
        )


def _by_label(weights: pd.DataFrame, edges: tuple[pd.Index, pd.Index], indexed: bool) -> Array:
    """A frame of weights in the matrix's order. Where a side has no labels, positions decide."""
    for axis, (labels, edge) in enumerate(zip(weights.axes, edges, strict=True)):
        unlabelled = (
            any(each.equals(pd.RangeIndex(len(each))) for each in (labels, edge)) and not edge.isin(labels).all()
        )
        if (axis or indexed) and not unlabelled:
            weights = weights.take(ids.positions(labels, edge, "weights"), axis)
    return np.asarray(weights.to_numpy())


def from_dense(matrix: Array, weights: Any, edges: tuple[pd.Index, pd.Index], row_name: Any = None) -> Observations:
    """`weights` has the matrix's shape, or one number for each known cell, row by row."""
    rows, cols = np.nonzero(~pd.isna(matrix))
    if is_frame(weights):
        weights = _by_label(as_pandas(weights), edges, isinstance(weights, pd.DataFrame))
    if np.shape(weights) == matrix.shape:
        weights = np.asarray(weights)[rows, cols]
    return Observations.from_codes(rows, cols, matrix[rows, cols], weights, edges, (row_name, None, None))


def blank_records(columns: Sequence[Column]) -> Array:
    blank = np.ones(len(columns[0].cells), bool)
    for column in columns:
        if not blank.any():
            break
        blank &= pc.equal(pc.utf8_trim_whitespace(column.text), "").fill_null(True).to_numpy(zero_copy_only=False)
    return blank


def without_blank_records(sheet: Sheet) -> Sheet:
    if not sheet.from_text or not len(sheet) or not (blank := blank_records(sheet.columns)).any():
        return sheet
    kept, place = np.flatnonzero(~blank), sheet.columns[0].place
    columns = [
        replace(column, cells=column.cells.iloc[kept], place=lambda at: place(int(kept[at])))
        for column in sheet.columns
    ]
    return replace(sheet, columns=columns)


def _is_named(column: Column, pattern: re.Pattern[str]) -> bool:
    return isinstance(column.name, str) and bool(pattern.fullmatch(column.name))


def _could_be_ids(column: Column) -> bool:
    return column.is_whole or not column.is_numeric or bool(column.parsed[1].any()) or _is_named(column, _ID_NAME)


def _has_holes(column: Column) -> bool:
    holes = np.isnan(column.parsed[0])
    return bool(holes.any() and not holes.all())


def _is_timestamp(column: Column) -> bool:
    return _is_named(column, _TIME_NAME) or (column.is_whole and column.parsed[0].min() > 1e8)


def _is_moment(column: Column) -> bool:
    """Whether a column surely says when, and so is no value: it holds dates, or seconds since 1970."""
    if not column.is_numeric:
        return _is_named(column, _TIME_NAME) or column.cells.dtype.kind == "M"
    epoch = column.is_whole and column.parsed[0].min() > 1e8
    return _is_named(column, _STAMP_NAME) or (epoch and (_is_named(column, _TIME_NAME) or isinstance(column.name, int)))


def _are_events(columns: list[Column], header: bool) -> bool:
    """Whether a table is two columns of ids, and at most their times."""
    rest = [column for column in _in_usual_order(columns) if not _is_moment(column)]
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


def _events_error(columns: list[Column]) -> InputError:
    return InputError(
        f"the columns {some(column.name for column in columns)} say who chose what, but hold no value to fit, and "
        "matfill has no model for such events. If a column does hold values, name it with `value=`, "
        "or set `layout=wide`"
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
        return [*sorted(others, key=_is_timestamp)[:2], *values, *sorted(others, key=_is_timestamp)[2:]]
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
        numeric = [column for column in numeric if not _is_timestamp(column)] or numeric
    labelled = _is_named(second, _ID_NAME) or not second.is_numeric
    if labelled and len(named) == 1:
        numeric = named
    pairs = pd.DataFrame({0: first.cells.array[:_SAMPLE], 1: second.cells.array[:_SAMPLE]})
    if not numeric or (
        pairs[0].is_unique and len(first.cells) <= _SAMPLE and not (labelled and len(numeric) == 1 and named)
    ):
        return None
    if not labelled and not named and first.is_numeric and pairs.duplicated().mean() > 0.5:
        return None  # measurements on a coarse scale
    return first, second, numeric


def _row_ids(sheet: Sheet, columns: list[Column]) -> Column | None:
    """The column that names the rows: the first if it can, or else a column of distinct words."""
    if sheet.index is not None or len(columns) == 1:
        return None
    first = columns[0]
    if _is_named(first, _ID_NAME) and (first.cells.is_unique or not first.is_numeric) and first.cells.notna().any():
        return first
    if (not first.is_numeric or (first.parsed[1].any() and not first.cells.hasnans)) and first.cells.dropna().is_unique:
        return first
    if first.is_whole and first.cells.is_unique and first.cells.dtype.kind not in "biuf":
        if pc.any(pc.match_substring_regex(first.text, r"^\s*0\d")).as_py():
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
    words = (each for each in columns[1:] if not each.is_numeric and each.cells.is_unique and not each.cells.hasnans)
    return next(words, None)


def _refuse_total(table: Wide) -> None:
    """A spreadsheet's last line of sums would be taken for one very large row."""
    if (
        table.row
        and re.fullmatch(r"(?i)\W*(grand )?(total|sum)s?\W*", str(table.row.cells.iloc[-1]))
        and len(table.sheet) > 2
    ):
        matrix = table.matrix()
        if np.isclose(np.nansum(matrix[:-1], axis=0), matrix[-1], rtol=1e-3).any():
            raise InputError(f"{table.row.place(len(matrix) - 1)} holds the totals of the rows above it; remove it")


def _wide(sheet: Sheet, row: Any, ignore: Sequence[Any]) -> Wide:
    """`row` is a name, None to look for the id column, or False for none."""
    full = without_blank_records(sheet)
    columns = full.without([full.find(name, "ignore") for name in ignore])
    if not columns or not len(full):
        raise InputError("there are no entries: the table is empty")
    labels = None if row is False else _row_ids(full, columns) if row is None else full.find(row, "row")
    if labels is None and full is not sheet:  # without ids, a line of empty cells is a row to fill
        full, columns = sheet, sheet.without([sheet.find(name, "ignore") for name in ignore])
    values = [column for column in columns if column is not labels and column.is_numeric]
    if not values:
        others = [column for column in columns if column is not labels]
        if others:
            others[-1].numbers()
        raise InputError("there are no entries: no column holds numbers")
    return Wide(full, labels, values)


def arrange(
    sheet: Sheet,
    *,
    layout: str | None = None,
    row: Any = None,
    col: Any = None,
    value: Any = None,
    weights: Any = None,
    ignore: Sequence[Any] = (),
) -> Long | Wide:
    """The sheet's layout. What is not given is inferred, unless it is ambiguous."""
    if layout not in (None, "long", "wide"):
        raise InputError(f"`layout=` is 'long' or 'wide', not {layout!r}")
    needs_long = [name for name, given in (("col", col), ("value", value), ("weights", weights)) if given is not None]
    if layout == "wide" and needs_long:
        raise InputError(f"`{needs_long[0]}=` names a column of a long table, but the layout is wide")
    if layout == "wide" or (layout is None and not needs_long and row is not None):
        return _wide(sheet, row, ignore)

    full = without_blank_records(sheet)
    if not len(full):
        raise InputError("there are no entries: the table is empty")
    given = {"row": row, "col": col, "value": value, "weights": weights}
    found = {role: full.find(name, role) for role, name in given.items() if name is not None}
    free = full.without([*found.values(), *(full.find(name, "ignore") for name in ignore)])
    if layout is None and not needs_long:
        lined = full.index is None or _is_line_numbers(full.index)
        if lined and _are_events(free, full.header):
            raise _events_error(free)
        roles = _long_roles(free) if lined else None
        if roles is None:
            return _wide(sheet, None, ignore)
        first, second, numeric = roles
        if (
            len(numeric) > 1
            and first.is_numeric
            and second.is_numeric
            and len(numeric) > 4
            and any(map(_has_holes, numeric))
        ):
            return _wide(sheet, None, ignore)
        plain = (
            first.is_numeric
            and second.is_numeric
            and not _is_named(first, _ID_NAME)
            and not _is_named(numeric[0], _VALUE_NAME)
        )
        if len(numeric) > 1 or (plain and _has_holes(numeric[0])):
            raise InputError(
                f"the table could be long, with ids in {show(first.name)} and {show(second.name)}, or wide. "
                f"Name its values with `value=` ({some(column.name for column in numeric)}), or set `layout=wide`"
            )
        return Long(full, first, second, numeric[0], None)

    for role in "row", "col", "value":
        if role not in found:
            choices = (
                free
                if role != "value" or len(free) == 1
                else [each for each in free if each.is_numeric and not _is_timestamp(each)]
            )
            if role == "value" and all(map(_is_moment, free)):
                raise _events_error([found["row"], found["col"]])
            if not choices or (role == "value" and len(choices) > 1):
                raise InputError(
                    f"say which column `{role}=` is, out of {some((each.name for each in full.columns), 12)}"
                )
            found[role] = choices[0]
            free = [column for column in free if column is not choices[0]]
    if len(set(map(id, found.values()))) < len(found):
        raise InputError("`row=`, `col=`, `value=` and `weights=` must name different columns")
    return Long(full, found["row"], found["col"], found["value"], found.get("weights"))


def _is_line_numbers(index: pd.Index) -> bool:
    """Whether an index is what filtering or shuffling leaves of the default one."""
    return index.name is None and index.dtype.kind == "i"
