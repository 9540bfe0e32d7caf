"""Reading observations from a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from matfill.data.ids import report_lookalikes
from matfill.data.observations import SIDES, Observations
from matfill.errors import InputError
from matfill.frames.containers import from_matrix
from matfill.frames.layout import Long, Wide, arrange
from matfill.frames.numerals import MISSING, Spelling
from matfill.frames.sheet import Sheet, from_frame
from matfill.frames.typed import by_column
from matfill.io import stored
from matfill.io.delimited import Delimited
from matfill.io.header import to_sheet
from matfill.io.matrices import read_matrix
from matfill.io.source import MATRICES, WORKBOOKS, file_kind, naming, opened
from matfill.io.workbook import Worksheet

__all__ = ["Reading", "file_kind", "holds_matrix", "listed", "naming", "read", "read_file", "read_matrix", "read_sheet"]


@dataclass(frozen=True)
class Reading:
    """A file's observations, with what is needed to write it back and to say how it was read."""

    observations: Observations
    table: Long | Wide | None  # None for npy and Matrix Market
    description: str


def holds_matrix(path: Path) -> bool:
    """Whether `read_matrix` is its reader, and not `read_sheet`."""
    return opened(path).kind in MATRICES


def listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, (list, tuple, set, frozenset)) else [given]


def read_sheet(
    path: Path,
    *,
    header: bool | None = None,
    missing: Any = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
) -> Sheet:
    if decimal not in (None, ".", ","):
        raise InputError(f"`decimal=` is '.' or ',', not {decimal!r}")
    spelling = Spelling(missing=MISSING | {str(mark).strip().lower() for mark in listed(missing)}, dayfirst=dayfirst)
    source = opened(path)
    if source.kind in MATRICES:
        raise InputError("this is a matrix without ids, and here a table is needed")
    if source.kind in stored.KINDS:
        table = stored.read_stored(source, encoding)
        return replace(from_frame(table, spelling), origin=table)
    page = Worksheet(source, sheet) if source.kind in WORKBOOKS else Delimited(source, encoding, separator)
    return to_sheet(page.grid(), header, decimal, spelling)


def read_file(
    path: Path,
    *,
    layout: str | None = None,
    row: Any = None,
    col: Any = None,
    value: Any = None,
    weights: Any = None,
    ignore: Sequence[Any] | str = (),
    types: Mapping[Any, Any] | None = None,
    keep_empty: bool = False,
    **spelling: Any,
) -> Reading:
    types = by_column(types, "types")
    with naming(path):
        if holds_matrix(path):
            matrix, marks = read_matrix(path), [float(mark) for mark in listed(spelling.get("missing"))]
            if types and marks and isinstance(matrix, np.ndarray):  # a mark must not become a level
                matrix, marks = np.where(np.isin(matrix, marks), np.nan, matrix), []
            observations = from_matrix(matrix, None, types)
            observations = observations.take(~np.isin(observations.values, marks)) if marks else observations
            return Reading(observations, None, "a matrix whose ids are positions, from 0")
        sheet = read_sheet(path, **spelling)
        roles = {"row": row, "col": col, "value": value, "weights": weights}
        table = arrange(sheet, layout=layout, ignore=listed(ignore), types=types, keep_empty=keep_empty, **roles)
        observations = table.observations()
    for labels, side in zip(observations.ids, SIDES, strict=True):
        report_lookalikes(labels, f"{side} id")
    return Reading(observations, table, "; ".join(filter(None, [", ".join(sheet.notes), table.describe()])))


def read(
    path: str | os.PathLike[str],
    *,
    layout: str | None = None,
    header: bool | None = None,
    row: Any = None,
    col: Any = None,
    value: Any = None,
    weights: Any = None,
    missing: Any = None,
    ignore: Sequence[Any] | str = (),
    types: Mapping[Any, Any] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    dayfirst: bool | None = None,
) -> Observations:
    """Read delimited text, a workbook, Parquet, Feather, JSON Lines, Stata, Matrix Market or npy, also compressed.

    No option is needed unless the file is ambiguous, and then the error names the one to set.

    Args:
        path: a file, a folder of Parquet files, a pipe, or "-" for standard input.
        layout: "long" if each row is one entry (two ids and a value), or "wide" if it is a whole row of the matrix.
        header: whether the first row of the table names the columns. If not, they are named 1, 2, 3, ...
        row, col, value, weights: the columns of a long table. In a wide one, `row` is the column of
            ids, or False if there is none.
        missing: more marks for a missing value, such as 99.
        ignore: columns to leave out.
        types: by column of a wide table, "number", "count", "category", "ordinal", "date" or "text", or a list of
            ordered levels. By default, a column's cells say which it is.
        separator, decimal: of a text file.
        sheet: of a workbook.
        encoding: of a text file that is not UTF-8 and has no byte order mark, such as "cp1252".
        dayfirst: whether 01/02/2024 is the first of February, if no date in the column settles that.

    Returns:
        `Observations`, which `complete` and the other calls take.

    Raises:
        InputError: if the file is ambiguous or a cell cannot be read. The message names the line or the option.

    Example:
        >>> table.to_csv("table.csv", index=False)
        >>> matfill.read("table.csv").shape
        (60, 8)
    """
    roles = {"layout": layout, "row": row, "col": col, "value": value, "weights": weights, "ignore": ignore}
    spelling = {"header": header, "missing": missing, "separator": separator, "decimal": decimal, "sheet": sheet}
    return read_file(Path(path), types=types, encoding=encoding, dayfirst=dayfirst, **roles, **spelling).observations
