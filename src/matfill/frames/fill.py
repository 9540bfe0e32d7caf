"""Putting estimates into a table's holes, in the container that the table came in."""

from collections.abc import Callable
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.errors import InputError
from matfill.frames.containers import as_dense, is_sparse, stored_entries
from matfill.frames.layout import Long, Wide, arrange
from matfill.frames.sheet import Sheet, from_frame, is_frame
from matfill.limits import require_memory

Predict: TypeAlias = Callable[[pd.Index, pd.Index], Array]
Edges: TypeAlias = tuple[pd.Index, pd.Index]


def _filled(matrix: Array, edges: Edges, predict: Predict) -> Array:
    out = np.array(matrix, float)
    rows, cols = np.nonzero(np.isnan(out))
    out[rows, cols] = predict(edges[0][rows], edges[1][cols])
    return out


def filled_columns(table: Long | Wide, predict: Predict, like: Edges) -> dict[int, Array]:
    """The completed values of each column that has holes, by its position in the sheet."""
    if isinstance(table, Long):
        columns, matrix = [table.value], table.value.numbers()[:, None].copy()
        holes = np.isnan(matrix[:, 0])
        matrix[holes, 0] = predict(table.row.labels(like[0])[holes], table.col.labels(like[1])[holes])
    else:
        columns, matrix = table.values, _filled(table.matrix(), table.ids(like), predict)
    position = {id(column): at for at, column in enumerate(table.sheet.columns)}
    return {
        position[id(column)]: matrix[:, at] for at, column in enumerate(columns) if np.isnan(column.parsed[0]).any()
    }


def _arrange(sheet: Sheet, edges: Edges, names: tuple[Any, Any, Any]) -> Long | Wide:
    """The layout of a frame that is to be filled by a model with these ids and source names."""
    present = [column.name for column in sheet.columns] + list([] if sheet.index is None else sheet.index.names)
    if all(name is not None and name in present for name in names):
        return arrange(sheet, row=names[0], col=names[1], value=names[2])
    row = names[0] if names[0] is not None and names[0] in present[: len(sheet.columns)] else None
    known = set(edges[1])
    table = arrange(sheet, layout="wide", row=False if row is None and present[0] in known else row)
    assert isinstance(table, Wide)
    if not (values := [column for column in table.values if column.name in known]):
        raise InputError(f"none of the frame's columns is a column of the model, such as {edges[1][0]!r}")
    return Wide(table.sheet, table.row, values)


def _fill_frame(frame: Any, predict: Predict, edges: Edges, names: tuple[Any, Any, Any]) -> Any:
    sheet = from_frame(frame)
    columns = filled_columns(_arrange(sheet, edges, names), predict, edges)
    if isinstance(frame, pd.DataFrame):
        parts = []
        for at, column in enumerate(sheet.columns):
            dtype = column.cells.dtype if column.cells.dtype.kind == "f" else float
            parts.append(pd.Series(columns[at], frame.index, dtype) if at in columns else column.cells)
        return pd.concat(parts, axis=1).set_axis(frame.columns, axis=1)
    table = nw.from_native(frame).lazy().collect()
    backend = nw.get_native_namespace(table)
    series = [nw.new_series(table.columns[at], values, backend=backend) for at, values in columns.items()]
    series = [each.cast(nw.Float32) if table.schema[each.name] == nw.Float32 else each for each in series]
    table = table.with_columns(*series) if series else table
    return (table.lazy() if isinstance(nw.from_native(frame), nw.LazyFrame) else table).to_native()


def fill(table: Any, predict: Predict, edges: Edges, names: tuple[Any, Any, Any]) -> Any:
    if is_frame(table):
        return _fill_frame(table, predict, edges, names)
    sparse = is_sparse(table)
    matrix = table if sparse else as_dense(table)
    shape = len(edges[0]), len(edges[1])
    if matrix.shape != shape:
        raise InputError(f"an array is aligned by position, so it needs the model's shape {shape}, not {matrix.shape}")
    require_memory(48.0 * shape[0] * shape[1], f"filling all {shape[0]:,} x {shape[1]:,} cells", "Use predict()")
    if sparse:
        return _fill_sparse(table, predict, edges)
    out = _filled(np.where(pd.isna(matrix), np.nan, matrix), edges, predict)
    out = out.astype(matrix.dtype if matrix.dtype.kind == "f" else float, copy=False)
    return (
        np.ma.array(out, mask=False) if np.ma.isMaskedArray(table) else out.tolist() if isinstance(table, list) else out
    )


def put_known(matrix: Array, rows: Array, cols: Array, values: Array) -> Array:
    """Overwrite cells of `matrix` by their values; a repeated cell by its mean."""
    cells = pd.Series(values, cell_keys(rows, cols, matrix.shape[1]), float).groupby(level=0).mean()
    matrix.flat[cells.index.to_numpy()] = cells.to_numpy()
    return matrix


def _fill_sparse(matrix: Any, predict: Predict, edges: Edges) -> Any:
    import scipy.sparse

    dense = put_known(np.full(matrix.shape, np.nan), *stored_entries(matrix))
    every = np.indices(matrix.shape).reshape(2, -1)
    return type(matrix)(scipy.sparse.coo_array((_filled(dense, edges, predict).ravel(), tuple(every)), matrix.shape))
