"""Long or wide: which of a sheet's columns hold ids, and which hold values."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.dates import DAY_NAME, AmbiguousDates, dated, dated_like, numbered_dates
from matfill.data.observations import Limits, Observations
from matfill.data.types import NUMBER, ColumnType
from matfill.errors import InputError, count, show, some
from matfill.frames.columns import Column, typed_ids
from matfill.frames.roles import (
    SAMPLE,
    are_events,
    events_error,
    holds_names,
    id_column,
    is_line_numbers,
    is_moment,
    is_timestamp,
    long_columns,
)
from matfill.frames.sheet import Sheet, as_pandas, is_frame
from matfill.frames.typed import entries, holes, stated_types, types_of

TOTAL = re.compile(r"(?i)\W*(grand )?(total|sum)s?\W*")  # the name of a row of sums
type Like = tuple[pd.Index, pd.Index] | tuple[None, None]  # a model's ids, whose types a table's are to have


def _axis(labels: pd.Index, like: pd.Index | None, sheet: Sheet, name: Any = None) -> pd.Index:
    """Ids, with dates as dates. Numbers such as 20200131 are dates only in a file's column that is named so."""
    dayfirst = sheet.columns[0].spelling.dayfirst
    if sheet.origin is not None and DAY_NAME.fullmatch(str(name)) and (like is None or ids.kind(like) == "dates"):
        labels = numbered_dates(labels)
    if like is not None:
        return dated_like(labels, like, dayfirst)
    if sheet.origin is None:
        return ids.as_axis(labels)
    try:
        return dated(labels, dayfirst)
    except AmbiguousDates as error:
        raise InputError(f"{'the ids' if name is None else f'column {show(name)}'}: {error}") from None


@dataclass(frozen=True)
class Long:
    """Each row is one entry: two ids and a value."""

    sheet: Sheet
    row: Column
    col: Column
    value: Column
    weights: Column | None

    def _sides(self, like: Like) -> list[tuple[Array, pd.Index]]:
        """For rows and for columns, each entry's position among the distinct ids, and those ids."""
        columns = self.row, self.col
        with ThreadPoolExecutor(2) as pool:
            both = list((pool.map if len(self.sheet) > SAMPLE else map)(Column.factorize, columns, like))
        return [
            ids.relabelled(codes, found, _axis(found, known, self.sheet, column.name))
            for (codes, found), known, column in zip(both, like, columns, strict=True)
        ]

    def ids(self, like: Like = (None, None)) -> tuple[pd.Index, pd.Index]:
        """Each entry's row id and column id."""
        rows, cols = (found[codes] for codes, found in self._sides(like))
        return rows, cols

    def observations(self, weights: Any = None, like: Like = (None, None)) -> Observations:
        (rows, row_ids), (cols, col_ids) = self._sides(like)
        weights = self.weights.numbers() if self.weights else ids.aligned(weights, self.sheet.index, "weights")
        names = (self.row.name, self.col.name, self.value.name) if self.sheet.header else (None, None, None)
        found = Observations.from_codes(rows, cols, self.value.numbers(), weights, (row_ids, col_ids), names)
        if (limits := self.value.limits) is not None:
            below = ~np.isnan(limits)
            found.limits = Limits(rows[below], cols[below], limits[below])
        return found

    def describe(self) -> str:
        used = [self.row, self.col, self.value, *filter(None, [self.weights])]
        roles = zip(("rows", "columns", "values", "weights"), used, strict=False)
        unused = some(column.name for column in self.sheet.without(used))
        text = ", ".join(f"{role} from {show(column.name)}" for role, column in roles)
        return f"long: {text}" + f"; not used: {unused}" * bool(unused)


@dataclass(frozen=True)
class Wide:
    """Each row is a row of the matrix. Columns that are neither `row` nor in `values` pass through.

    `types` has the type of each of `values`, and `reasons` says by name why a column with holes passes through.
    """

    sheet: Sheet
    row: Column | None
    values: list[Column]
    types: list[ColumnType]
    reasons: dict[Any, str] = field(default_factory=dict)
    text_ids: bool = False  # whether `types=` says that the rows' ids are text, though they may look like dates

    def ids(self, like: Like = (None, None)) -> tuple[pd.Index, pd.Index]:
        sheet = self.sheet
        rows = (
            self.row.labels(like[0]) if self.row else pd.RangeIndex(len(sheet)) if sheet.index is None else sheet.index
        )
        cols = ids.as_index([column.name for column in self.values] if sheet.header else range(len(self.values)))
        if sheet.header and sheet.from_text:
            cols = typed_ids(cols, like[1], sheet.columns[0].spelling.dayfirst)
        return rows if self.text_ids else _axis(rows, like[0], sheet, rows.name), _axis(cols, like[1], sheet)

    def matrix(self) -> Array:
        return np.array(list(map(entries, self.values, self.types, strict=True))).T

    def observations(self, weights: Any = None, like: Like = (None, None)) -> Observations:
        _refuse_total(self)
        rows, cols = self.ids(like)
        name = self.row.name if self.row else rows.name
        repeated = rows if ids.repeats_an_hour(rows) else None
        rows = rows if repeated is None else pd.RangeIndex(len(rows))
        if self.row and not rows.is_unique:
            raise InputError(
                f"more than one row has the id {some(rows[rows.duplicated()].unique())}. "
                f"If {show(self.row.name)} does not name the rows, set `row=False`"
            )
        edges = ids.distinct(rows, "row"), ids.distinct(cols, "column")
        found = from_dense(self.matrix(), weights, edges, name)
        found.types = {
            name: kind for name, kind in zip(edges[1].tolist(), self.types, strict=True) if kind is not NUMBER
        }
        for name, kind in found.types.items():
            if kind.levels is not None:
                ids.report_lookalikes(kind.levels, f"{show(name)} label")
        found.limits, found.passed = self._limits(), self.reasons
        return found if repeated is None else found.with_rows(*repeated.factorize())

    def _limits(self) -> Limits | None:
        parts = []
        for at, (column, kind) in enumerate(zip(self.values, self.types, strict=True)):
            if column.censored and kind.is_number and column.limits is not None:
                rows = np.flatnonzero(~np.isnan(column.limits))
                parts.append((rows, np.full(len(rows), at), column.limits[rows]))
        return Limits(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    @property
    def passed(self) -> list[Column]:
        return self.sheet.without([*self.values, *filter(None, [self.row])])

    def describe(self) -> str:
        rows = f"row ids from {show(self.row.name)}" if self.row else "rows by position or index"
        passed = some(column.name for column in self.passed)
        parts = [f"wide: {rows}, {count(len(self.values), 'column')} of values"]
        if not self.sheet.header:
            parts[0] += " (in results, these are numbered from 0)"
        for title, kinds in ("categories", ("category", "ordinal")), ("dates", ("date",)):
            if names := [
                column.name for column, kind in zip(self.values, self.types, strict=True) if kind.kind in kinds
            ]:
                parts.append(f"{title}: {some(names)}")
        return "; ".join(parts + [f"passed through: {passed}"] * bool(passed))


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
    known = np.ascontiguousarray(~pd.isna(matrix))
    rows = np.repeat(np.arange(len(known), dtype=np.int32), known.sum(axis=1))
    cols = np.broadcast_to(np.arange(known.shape[1], dtype=np.int32), known.shape)[known]
    if is_frame(weights):
        weights = _by_label(as_pandas(weights), edges, isinstance(weights, pd.DataFrame))
    if np.shape(weights) == matrix.shape:
        weights = np.asarray(weights)[known]
    return Observations.from_codes(rows, cols, matrix[known], weights, edges, (row_name, None, None))


def blank_records(columns: Sequence[Column]) -> Array:
    blank = np.ones(len(columns[0].cells), bool)
    for column in columns:
        if not blank.any():
            break
        blank &= column.blanks()
    return blank


def without_blank_records(sheet: Sheet) -> Sheet:
    if not sheet.from_text or not len(sheet) or not (blank := blank_records(sheet.columns)).any():
        return sheet
    return without_records(sheet, blank)


def without_records(sheet: Sheet, dropped: Array) -> Sheet:
    """Messages still name the others' places in the file."""
    kept, place = np.flatnonzero(~dropped), sheet.columns[0].place
    columns = [
        replace(column, cells=column.cells.iloc[kept], place=lambda at: place(int(kept[at])))
        for column in sheet.columns
    ]
    return replace(sheet, columns=columns, index=None if sheet.index is None else sheet.index[kept])


def _refuse_total(table: Wide) -> None:
    """A frame's last row of sums would be taken for one very large row. A text file's is set aside as it is read."""
    first = table.row or table.sheet.columns[0]
    if TOTAL.fullmatch(str(first.cells.iloc[-1])) and len(table.sheet) > 2:
        matrix = table.matrix()
        if np.isclose(np.nansum(matrix[:-1], axis=0), matrix[-1], rtol=1e-3)[
            [kind.is_number for kind in table.types]
        ].any():
            raise InputError(f"{first.place(len(matrix) - 1)} holds the totals of the rows above it; remove it")


def _is_empty(column: Column) -> bool:
    return bool(np.isnan(column.parsed[0]).all() and not column.parsed[1].any()) and column.limits is None


def _names_places(columns: list[Column], rows: Any) -> bool:
    """Whether the columns are positions, dates, or the rows again. An empty one then has its place among the others."""
    names = pd.Index([str(column.name) for column in columns])
    if not any(isinstance(column.name, str) for column in columns):
        return True
    if rows is not None and len(rows) == len(names) and names.isin(rows.astype(str)).all():
        return True
    return any(ids.kind(dated(names, dayfirst)) != "text" for dayfirst in (True, False))


def _wide(sheet: Sheet, row: Any, ignore: Sequence[Any], types: Mapping[Any, Any] | None, keep_empty: bool) -> Wide:
    """`row` is a name, None to look for the id column, or False for none."""
    full = without_blank_records(sheet)
    columns = full.without([full.find(name, "ignore") for name in ignore])
    if not columns or not len(full):
        raise InputError("there are no entries: the table is empty")
    if row is None:
        labels = id_column(
            full, columns, types is not None, {name for name, kind in (types or {}).items() if kind != "text"}
        )
    else:
        labels = None if row is False else full.find(row, "row")
    if labels is None and full is not sheet and not (types is not None and any(map(holds_names, columns))):
        # Where nothing names the rows, an empty one is a row to fill.
        full, columns = sheet, sheet.without([sheet.find(name, "ignore") for name in ignore])
    others = [column for column in columns if column is not labels]
    kinds = (
        [NUMBER if each.is_numeric else "it is text" for each in others] if types is None else types_of(others, types)
    )
    if types is not None and not keep_empty:
        empty = [
            kind is NUMBER and each.name not in types and _is_empty(each)
            for each, kind in zip(others, kinds, strict=True)
        ]
        mixed = any(isinstance(kind, ColumnType) and not kind.is_number for kind in kinds)
        if (
            any(empty)
            and not all(empty)
            and (mixed or not _names_places(others, labels.cells if labels else full.index))
        ):
            kinds = ["it is empty" if none else kind for none, kind in zip(empty, kinds, strict=True)]
    values = [column for column, kind in zip(others, kinds, strict=True) if isinstance(kind, ColumnType)]
    if not values:
        if others and types is not None and np.isnan(others[-1].parsed[0]).all():
            raise InputError(
                f"no column can be fitted, since {some(each.name for each in others)} seem to hold identifiers or free "
                "text. If a column holds labels or dates, say so in `types=`"
            )
        if others:
            others[-1].numbers()
        raise InputError("there are no entries: no column holds numbers")
    reasons = {
        column.name: kind
        for column, kind in zip(others, kinds, strict=True)
        if isinstance(kind, str) and types is not None and holes(column, ColumnType("category")).any()
    }
    text_ids = labels is not None and (types or {}).get(labels.name) == "text"
    return Wide(full, labels, values, [kind for kind in kinds if isinstance(kind, ColumnType)], reasons, text_ids)


def arrange(
    sheet: Sheet,
    *,
    layout: str | None = None,
    row: Any = None,
    col: Any = None,
    value: Any = None,
    weights: Any = None,
    ignore: Sequence[Any] = (),
    types: Mapping[Any, Any] | None = None,
    keep_empty: bool = True,
) -> Long | Wide:
    """The sheet's layout. What is not given is inferred, unless it is ambiguous.

    With `types`, which may be empty, labels, dates and cells such as <0.05 are read too. Without, only numbers are.
    Without `keep_empty`, an empty column passes through, since nothing says what it would hold.
    """
    if types is None:
        return _arrange(sheet, layout, row, col, value, weights, ignore, None, keep_empty)
    columns = [each if each.dtype.kind in "biufcmM" else each.as_censored() for each in sheet.columns]
    types = stated_types(columns, types)
    table = _arrange(replace(sheet, columns=columns), layout, row, col, value, weights, ignore, types, keep_empty)
    if isinstance(table, Long) and not all(isinstance(kind, ColumnType) for kind in types.values()):
        raise InputError("`types=` is for the columns of a wide table, but this one is long; its values are numbers")
    return table


def _arrange(
    sheet: Sheet,
    layout: str | None,
    row: Any,
    col: Any,
    value: Any,
    weights: Any,
    ignore: Sequence[Any],
    types: Mapping[Any, Any] | None,
    keep_empty: bool,
) -> Long | Wide:
    if layout not in (None, "long", "wide"):
        raise InputError(f"`layout=` is 'long' or 'wide', not {layout!r}")
    needs_long = [name for name, given in (("col", col), ("value", value), ("weights", weights)) if given is not None]
    if layout == "wide" and needs_long:
        raise InputError(f"`{needs_long[0]}=` names a column of a long table, but the layout is wide")
    if layout == "wide" or (layout is None and not needs_long and row is not None):
        return _wide(sheet, row, ignore, types, keep_empty)

    full = without_blank_records(sheet)
    if not len(full):
        raise InputError("there are no entries: the table is empty")
    given = {"row": row, "col": col, "value": value, "weights": weights}
    found = {role: full.find(name, role) for role, name in given.items() if name is not None}
    free = full.without([*found.values(), *(full.find(name, "ignore") for name in ignore)])
    if layout is None and not needs_long:
        lined = full.index is None or is_line_numbers(full.index)
        if lined and not types and are_events(free, full.header):
            raise events_error(free)
        roles = long_columns(free, types) if lined else None
        return _wide(sheet, None, ignore, types, keep_empty) if roles is None else Long(full, *roles, None)

    for role in "row", "col", "value":
        if role not in found:
            choices = (
                free
                if role != "value" or len(free) == 1
                else [each for each in free if each.is_numeric and not is_timestamp(each)]
            )
            if role == "value" and all(map(is_moment, free)):
                raise events_error([found["row"], found["col"]])
            if not choices or (role == "value" and len(choices) > 1):
                raise InputError(
                    f"say which column `{role}=` is, out of {some((each.name for each in full.columns), 12)}"
                )
            found[role] = choices[0]
            free = [column for column in free if column is not choices[0]]
    if len(set(map(id, found.values()))) < len(found):
        raise InputError("`row=`, `col=`, `value=` and `weights=` must name different columns")
    return Long(full, found["row"], found["col"], found["value"], found.get("weights"))
