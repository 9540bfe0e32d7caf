"""Reading observations from a file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from matfill.data.ids import report_lookalikes
from matfill.data.observations import SIDES, Observations
from matfill.errors import InputError
from matfill.frames.columns import MISSING, Spelling
from matfill.frames.containers import from_matrix
from matfill.frames.layout import Long, Wide, arrange
from matfill.frames.sheet import Sheet, from_frame
from matfill.frames.typed import by_column
from matfill.io.delimited import read_delimited, read_worksheet
from matfill.io.header import to_sheet
from matfill.io.parquet import read_parquet
from matfill.limits import require_memory

PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Reading:
    """A file's observations, with what is needed to write it back and to say how it was read."""

    observations: Observations
    table: Long | Wide | None  # None for npy and Matrix Market
    description: str


def file_kind(path: Path) -> str:
    """The extension, without that of compression."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in (".gz", ".bz2", ".zst") else name.suffix


def listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, (list, tuple, set, frozenset)) else [given]


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of any complaint about it, our own or a library's."""
    path.stat()
    try:
        yield
    except (ValueError, OSError, EOFError) as error:
        raise InputError(f"{path}: {error}") from None


def read_sheet(
    path: Path,
    *,
    header: bool | None = None,
    missing: Any = None,
    separator: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Sheet:
    if decimal not in (None, ".", ","):
        raise InputError(f"`decimal=` is '.' or ',', not {decimal!r}")
    spelling = Spelling(missing=MISSING | {str(mark).strip().lower() for mark in listed(missing)})
    if file_kind(path) in PARQUET or path.is_dir():
        return from_frame(read_parquet(path), spelling)
    grid = read_worksheet(path, sheet) if file_kind(path) in WORKBOOKS else read_delimited(path, separator)
    return to_sheet(grid, header, decimal, spelling)


def read_matrix(path: Path) -> Any:
    if file_kind(path) == ".npy":
        return np.load(path, mmap_mode="r", allow_pickle=False)
    import scipy.io

    height, width, entries, form, field, _ = scipy.io.mminfo(path)
    require_memory(16.0 * (entries if form == "coordinate" else height * width), f"the {height:,} x {width:,} matrix")
    if field == "pattern":
        raise InputError("the file lists positions but no values")
    return scipy.io.mmread(path, spmatrix=False)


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
    **spelling: Any,
) -> Reading:
    types = by_column(types, "types")
    with naming(path):
        if file_kind(path) in (".npy", ".mtx"):
            matrix, marks = read_matrix(path), [float(mark) for mark in listed(spelling.get("missing"))]
            if types and marks and isinstance(matrix, np.ndarray):  # a mark must not become a level
                matrix, marks = np.where(np.isin(matrix, marks), np.nan, matrix), []
            observations = from_matrix(matrix, None, types)
            observations = observations.take(~np.isin(observations.values, marks)) if marks else observations
            return Reading(observations, None, "a matrix whose ids are positions, from 0")
        sheet = read_sheet(path, **spelling)
        table = arrange(
            sheet, layout=layout, row=row, col=col, value=value, weights=weights, ignore=listed(ignore), types=types
        )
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
) -> Observations:
    """Read delimited text (also compressed), Parquet, xlsx, Matrix Market or npy.

    No option is needed unless the file is ambiguous, and then the error names the one to set.

    Args:
        layout: "long" (one entry a line) or "wide" (one row a line).
        header: whether the first line of the table names the columns. If not, they are named 1, 2, 3, ...
        row, col, value, weights: the columns of a long table. In a wide one, `row` is the column of
            ids, or False if there is none.
        missing: more marks for a missing value, such as 99.
        ignore: columns to leave out.
        types: by column of a wide table, "number", "count", "category", "ordinal", "date" or "text", or a list of
            ordered levels. By default, a column's cells say which it is.
        separator, decimal: of a text file.
        sheet: of a workbook.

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
    return read_file(Path(path), types=types, **roles, **spelling).observations
