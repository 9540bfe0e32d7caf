"""Observations from arrays, sparse matrices and data frames."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.ids import as_index
from matfill.data.observations import SIDES, Observations
from matfill.data.types import ColumnType
from matfill.errors import InputError, show, some, warn
from matfill.frames.layout import Long, arrange, from_dense
from matfill.frames.sheet import as_pandas, from_frame, is_frame
from matfill.frames.typed import by_column
from matfill.reals import require_real

_READING = "layout", "row", "col", "value", "weights", "ignore", "types"  # the keywords of `as_observations`


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # not imported: then `data` cannot be one
    return sparse is not None and bool(sparse.issparse(data))


def stored_entries(matrix: Any) -> tuple[Array, Array, Array]:
    """Every stored entry of a sparse matrix, with zeros and repeats."""
    if matrix.ndim != 2:
        raise InputError(f"a matrix has two dimensions, but this one has shape {matrix.shape}")
    require_real(matrix, "a matrix")
    entries = matrix.tocoo()
    if matrix.format in ("bsr", "dia"):  # they pad their blocks and diagonals with zeros
        known = entries.data != 0
        if known.sum() < matrix.nnz:
            warn(
                f"the {matrix.format} format cannot tell a known zero from padding, so its zeros are taken for holes. "
                "For known zeros, use the csr, csc or coo format"
            )
        return entries.row[known], entries.col[known], entries.data[known]
    return entries.row, entries.col, entries.data


def as_dense(data: Any) -> Array:
    """A two-dimensional array with NaN, or None, in its holes."""
    try:
        matrix = np.asarray(data)
    except ValueError:
        raise InputError("the rows of the matrix differ in length") from None
    if matrix.ndim != 2:
        found = f"has shape {matrix.shape}" if matrix.ndim else f"is a {type(data).__name__}"
        raise InputError(
            f"expected a two-dimensional array, a sparse matrix, a frame or Observations, but this {found}"
        )
    require_real(matrix, "a matrix")
    return np.where(np.ma.getmask(data), np.nan, matrix) if np.ma.is_masked(data) else matrix


def from_matrix(data: Any, weights: Any, types: Mapping[Any, Any] | None = None) -> Observations:
    """`types` are by position. An array of objects may have columns of labels or dates without them."""
    if is_sparse(data):
        if types:
            raise InputError("`types=` is for a frame or a dense array, not a sparse matrix")
        rows, cols, values = stored_entries(data)
        if is_sparse(weights) or np.shape(weights) == data.shape:
            weights = np.asarray((weights.tocsr() if is_sparse(weights) else np.asarray(weights))[rows, cols]).ravel()
        return Observations.from_positions(rows, cols, values, data.shape, weights)
    matrix = as_dense(data)
    if types or (matrix.dtype == object and matrix.size):
        sheet = from_frame(pd.DataFrame(matrix).infer_objects())
        if types or not all(column.is_numeric for column in sheet.columns):
            table = arrange(sheet, layout="wide", row=False, types=types or {})
            found = table.observations(weights)
            if found.shape == matrix.shape:
                return found
            raise InputError(
                f"the array's columns {some(sorted(set(range(matrix.shape[1])) - set(found.col_ids)))} "
                "hold no numbers, categories or dates. Only a frame's columns can pass through"
            )
    return from_dense(matrix, weights, (pd.RangeIndex(len(matrix)), pd.RangeIndex(matrix.shape[1])))


def as_column(data: Any) -> Any:
    """A single series as a table of one column. Anything else stays as it is."""
    if isinstance(data, pd.Series):
        return data.to_frame()
    return data[:, None] if isinstance(data, np.ndarray) and data.ndim == 1 else data


def as_observations(data: Any, **reading: Any) -> Observations:
    """Whatever a public call was given as its data. The keywords are those of `_observations`."""
    return _observations(data, **reading).refuse_extremes()


def _observations(
    data: Any,
    *,
    layout: str | None = None,
    row: Any = None,
    col: Any = None,
    value: Any = None,
    weights: Any = None,
    ignore: Sequence[Any] = (),
    types: Mapping[Any, Any] | None = None,
    keep_empty: bool = True,
) -> Observations:
    if isinstance(data, (str, os.PathLike)):
        raise InputError(f"expected data, not a path: pass matfill.read({os.fspath(data)!r})")
    data, types = as_column(data), by_column(types, "types")
    if not is_frame(data):
        if any(option is not None for option in (layout, row, col, value)) or ignore:
            raise InputError("`layout=`, `row=`, `col=`, `value=` and `ignore=` apply to data frames only")
        if isinstance(data, Observations):
            if not all(isinstance(kind, ColumnType) for kind in types.values()):
                raise InputError(
                    "these entries have been read already: give `types=` to matfill.read, or pass the frame"
                )
            return data if weights is None else data.with_weights(weights)
        return from_matrix(data, weights, types)

    named = weights if isinstance(weights, str) else None
    roles = {"row": row, "col": col, "value": value, "weights": named}
    keep_empty |= not is_frame(weights) and np.ndim(weights) == 2  # which go by position
    table = arrange(from_frame(data), layout=layout, ignore=ignore, types=types, keep_empty=keep_empty, **roles)
    if not isinstance(table, Long):
        return table.observations(weights)
    if layout is None and col is None and value is None:
        names = [show(column.name) for column in (table.row, table.col, table.value)]
        raise InputError(
            f"this frame looks long, with one entry in each row. Pass row={names[0]}, col={names[1]}, "
            f"value={names[2]}; or layout='wide' if each of its rows really is a row of the matrix"
        )
    return table.observations(None if named else weights)


def as_pairs(cells: Any, names: Sequence[Any], option: str) -> tuple[pd.Index, pd.Index]:
    """Row and column ids, as many of each: from a tuple of them, or a frame's columns `names` or else its first two."""
    if is_frame(cells):
        frame = as_pandas(cells)
        named = all(name in frame.columns for name in names[:2])
        cells = tuple(column for _, column in (frame[list(names[:2])] if named else frame.iloc[:, :2]).items())
    if not isinstance(cells, tuple) or len(cells) != 2:
        raise InputError(f"`{option}=` is (row ids, column ids), or a frame of pairs")
    rows, cols = map(as_index, cells)
    if len(rows) != len(cols) and 1 not in (len(rows), len(cols)):
        raise InputError(f"`{option}=` pairs row ids with column ids, so it needs as many of each, or one")
    return rows.repeat(len(cols)) if len(rows) == 1 else rows, cols.repeat(len(rows)) if len(cols) == 1 else cols


def take_observations(data: Any, options: dict[str, Any]) -> Observations:
    """`as_observations`, with its keywords taken out of `options`."""
    return as_observations(data, **{name: options.pop(name) for name in _READING if name in options})


def listed_cells(observations: Observations, cells: Any, option: str) -> tuple[Array, Array]:
    """Positions among the ids, from (row ids, column ids), a frame of pairs, or a mask of the matrix's shape."""
    if not isinstance(cells, tuple) and not is_frame(cells):
        mask = as_dense(cells)
        if mask.dtype != bool or mask.shape != observations.shape:
            raise InputError(
                f"`{option}=` is (row ids, column ids), a frame of pairs, or a boolean mask of the matrix's shape"
            )
        rows, cols = np.nonzero(mask)
        return rows, cols
    cells = as_pandas(cells) if is_frame(cells) else cells
    if is_frame(cells) and all(dtype.kind == "b" for dtype in cells.dtypes):
        cells = tuple(edge[at] for edge, at in zip(cells.axes, np.nonzero(cells.to_numpy()), strict=True))
    found = []
    for known, labels, side in zip(observations.ids, as_pairs(cells, observations.names, option), SIDES, strict=True):
        found.append(ids.locate(known, labels, side))
        if (unknown := found[-1] < 0).any():
            raise InputError(f"`{option}=` names {side}s that the data do not have: {some(labels[unknown].unique())}")
    return found[0], found[1]
