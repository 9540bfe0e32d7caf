"""Putting estimates into a table's holes, in the container that the table came in."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from matfill.arrays import Array
from matfill.data.dates import dated_like
from matfill.data.ids import as_index, cell_means
from matfill.data.types import NUMBER, ColumnType
from matfill.errors import InputError
from matfill.frames.containers import as_column, as_dense, is_sparse, stored_entries
from matfill.frames.dtypes import Filling, filled_arrow, filled_series
from matfill.frames.layout import Long, Wide, arrange
from matfill.frames.sheet import Sheet, data_columns, from_frame, is_frame
from matfill.frames.typed import holes
from matfill.limits import require_memory

type Predict = Callable[[pd.Index, pd.Index], Array]  # the entries of pairs of ids
type Draw = Callable[[pd.Index, pd.Index], Array]  # the same, with a row for each table to be made
type Edges = tuple[pd.Index, pd.Index]
type Types = Mapping[Any, ColumnType]


def fillings(table: Long | Wide, draw: Draw, like: Edges) -> list[dict[int, Filling]]:
    """For each draw, what goes into each column that has holes, by its position in the sheet."""
    if isinstance(table, Long):
        columns, kinds, gaps = [table.value], [NUMBER], np.isnan(table.value.numbers())[None]
        drawn = draw(*(labels[gaps[0]] for labels in table.ids(like)))
    else:
        columns, kinds, edges = table.values, table.types, table.ids(like)
        gaps = np.array(
            [
                np.isnan(each.numbers()) if kind.is_number else holes(each, kind)
                for each, kind in zip(columns, kinds, strict=True)
            ]
        )
        cols, rows = np.nonzero(gaps)
        drawn = draw(edges[0][rows], edges[1][cols])
    position = {id(column): at for at, column in enumerate(table.sheet.columns)}
    ends = np.cumsum(gaps.sum(axis=1))[:-1]
    return [
        {
            position[id(column)]: Filling(column, kind, gap, part)
            for column, kind, gap, part in zip(columns, kinds, gaps, np.split(entries, ends), strict=True)
            if len(part)
        }
        for entries in np.asarray(drawn, float)
    ]


def named_in(sheet: Sheet, columns: pd.Index) -> pd.Index:
    """Column ids. Of those that are dates, the ones that the sheet has, as it spells them."""
    if not isinstance(columns, (pd.DatetimeIndex, pd.PeriodIndex)):
        return columns
    names = [each.name for each in sheet.columns]
    candidates = as_index([name for name in names if sum(map(str.isdigit, str(name))) > 1])
    return candidates[dated_like(candidates, columns).isin(columns)]


def _arrange(sheet: Sheet, edges: Edges, names: tuple[Any, Any, Any], types: Types) -> Long | Wide:
    """The layout of a frame that is to be filled by a model with these ids, source names and types."""
    present = [column.name for column in sheet.columns] + list([] if sheet.index is None else sheet.index.names)
    if all(name is not None and name in present for name in names):
        return arrange(sheet, row=names[0], col=names[1], value=names[2], types={})
    row = names[0] if names[0] is not None and names[0] in present[: len(sheet.columns)] else None
    known = set(named_in(sheet, edges[1]))
    stated = {column.name: types.get(column.name, NUMBER) for column in sheet.columns if column.name in known}
    if not stated:
        raise InputError(f"none of the frame's columns is a column of the model, such as {edges[1][0]!r}")
    table = arrange(sheet, layout="wide", row=False if row is None and present[0] in known else row, types=stated)
    assert isinstance(table, Wide)
    values = [column for column in table.values if column.name in known]
    return Wide(table.sheet, table.row, values, [stated[column.name] for column in values])


def filled_arrow_table(table: pa.Table, filled: dict[int, Filling], expected: bool = False) -> pa.Table:
    """Only the columns with holes change. With `expected`, those of integers become floats."""
    places, described = data_columns(table), table.schema.pandas_metadata
    for at, filling in filled.items():
        field, cells = table.field(places[at]), table.column(places[at])
        if expected and filling.kind.is_number and pa.types.is_integer(field.type):
            cells = cells.cast(pa.float64())
        cells = filled_arrow(cells, filling)
        table = table.set_column(places[at], field.with_type(cells.type), cells)
        if described and cells.type != field.type:  # pandas would cast it back
            described["columns"] = [each for each in described["columns"] if each.get("field_name") != field.name]
            table = table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(described)})
    return table


def _filled_frame(frame: Any, sheet: Sheet, filled: dict[int, Filling]) -> Any:
    if isinstance(frame, pd.DataFrame):
        if all(each.dtype == float for each in sheet.columns) and all(each.kind.is_number for each in filled.values()):
            matrix = frame.to_numpy(copy=True)  # pandas takes long to join thousands of columns
            for at, filling in filled.items():
                matrix[filling.holes, at] = filling.entries
            return pd.DataFrame(matrix, frame.index, frame.columns, copy=False)
        parts = [filled_series(filled[at]) if at in filled else column.cells for at, column in enumerate(sheet.columns)]
        return pd.concat(parts, axis=1).set_axis(frame.columns, axis=1)
    if isinstance(frame, pa.Table):
        return filled_arrow_table(frame, filled)
    table = nw.from_native(frame)
    if not filled:
        return frame
    names = [sheet.columns[at].name for at in filled]
    given = table.select(names).to_arrow()
    arrow = pa.table(list(map(filled_arrow, given.columns, filled.values(), strict=True)), names)
    new = nw.from_arrow(arrow, backend=table.implementation)
    if table.implementation.is_polars():  # Arrow's types do not tell an Enum from a Categorical
        coded = {name: frame.schema[name] for name in names if table.schema[name] in (nw.Enum, nw.Categorical)}
        new = nw.from_native(new.to_native().cast(dict.fromkeys(coded, str)).cast(coded))
    return table.with_columns(*new.iter_columns()).to_native()


def _filled(matrix: Array, edges: Edges, draw: Draw) -> list[Array]:
    known = np.array(matrix, float)
    rows, cols = np.nonzero(np.isnan(known))
    drawn = draw(edges[0][rows], edges[1][cols])
    tables = [known, *(known.copy() for _ in drawn[1:])]
    for table, entries in zip(tables, drawn, strict=True):
        table[rows, cols] = entries
    return tables


def _filled_labels(matrix: Array, edges: Edges, draw: Draw, types: Types) -> list[Array]:
    """For an array in which some columns hold labels or dates."""
    kinds = [types.get(name, NUMBER) for name in edges[1]]
    columns = from_frame(pd.DataFrame(matrix).infer_objects()).columns
    rows, cols = np.nonzero(np.array(list(map(holes, columns, kinds, strict=True))).T)
    tables = []
    for entries in draw(edges[0][rows], edges[1][cols]):
        tables.append(table := matrix.astype(object))
        for at in np.unique(cols):
            table[rows[cols == at], at] = np.asarray(kinds[at].decoded(entries[cols == at]), object)
    return tables


def fill(table: Any, predict: Predict, edges: Edges, names: tuple[Any, Any, Any], types: Types | None = None) -> Any:
    return fill_many(table, lambda rows, cols: predict(rows, cols)[None], edges, names, types)[0]


def fill_many(
    table: Any, draw: Draw, edges: Edges, names: tuple[Any, Any, Any], types: Types | None = None
) -> list[Any]:
    """A completed table for each row of what `draw` returns. It is called once, so that its draws are joint."""
    types = types or {}
    if (column := as_column(table)) is not table:
        filled = fill_many(column, draw, edges, names, types)
        return [each.iloc[:, 0].rename(table.name) if is_frame(each) else each[:, 0] for each in filled]
    if is_frame(table):
        lazy = not isinstance(table, pd.DataFrame) and isinstance(nw.from_native(table), nw.LazyFrame)
        frame = nw.from_native(table).collect().to_native() if lazy else table
        sheet = from_frame(frame)
        found = fillings(_arrange(sheet, edges, names, types), draw, edges)
        frames = [_filled_frame(frame, sheet, filled) for filled in found]
        return [nw.from_native(each).lazy().to_native() for each in frames] if lazy else frames
    sparse = is_sparse(table)
    matrix = table if sparse else as_dense(table)
    shape = len(edges[0]), len(edges[1])
    if matrix.shape != shape:
        raise InputError(f"an array is aligned by position, so it needs the model's shape {shape}, not {matrix.shape}")
    require_memory(48.0 * shape[0] * shape[1], f"filling all {shape[0]:,} x {shape[1]:,} cells", "Use predict()")
    if sparse:
        return _fill_sparse(table, draw, edges)
    if all(kind.is_number for kind in types.values()):
        tables = _filled(np.where(pd.isna(matrix), np.nan, matrix), edges, draw)
        numeric = True
    else:
        tables = _filled_labels(matrix, edges, draw, types)
        numeric = matrix.dtype.kind in "biuf"
    if numeric:
        tables = [each.astype(matrix.dtype if matrix.dtype.kind == "f" else float, copy=False) for each in tables]
    if np.ma.isMaskedArray(table):
        return [np.ma.array(each, mask=False) for each in tables]
    return [each.tolist() for each in tables] if isinstance(table, list) else tables


def _fill_sparse(matrix: Any, draw: Draw, edges: Edges) -> list[Any]:
    import scipy.sparse

    rows, cols, values = stored_entries(matrix)
    known = ~np.isnan(values)
    dense = cell_means(rows[known], cols[known], values[known], matrix.shape)
    every = tuple(np.indices(matrix.shape).reshape(2, -1))
    return [
        type(matrix)(scipy.sparse.coo_array((each.ravel(), every), matrix.shape))
        for each in _filled(dense, edges, draw)
    ]
