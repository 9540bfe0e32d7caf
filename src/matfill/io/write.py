"""Writing tables, and any other file, so that a failure leaves nothing half-written."""

import gzip
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from matfill.arrays import Array
from matfill.data.types import NUMBER, ColumnType
from matfill.errors import InputError
from matfill.frames.columns import Column, Spelling
from matfill.frames.dtypes import Filling, filled_series
from matfill.frames.layout import Long, Wide
from matfill.frames.spell import spelt_numbers
from matfill.frames.typed import dates_of
from matfill.io.read import PARQUET, file_kind

_TEXT = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", ".dat": "\t"}
_XLSX_LIMITS = 1_048_575, 16_384


@dataclass(frozen=True)
class Output:
    """A table to write. `text` holds its columns as a text file spelt them, if it came from one."""

    frame: pd.DataFrame
    text: list[pa.Array] | None = None
    header: bool = True
    separator: str | None = None
    matrix: Array | pd.DataFrame | None = None  # the values alone, for npy and Matrix Market


@dataclass(frozen=True)
class Rounding:
    """How a file's numbers are filled. By position in the sheet: a fill's typical error, and the holes' limit."""

    errors: Mapping[int, float]
    limits: Mapping[int, float]
    whole: bool = True  # whether a column of whole numbers gets whole numbers


def _filled_text(filling: Filling, at: int, rounding: Rounding) -> pa.Array:
    column, kind, holes, entries = filling
    if kind.is_number:
        limits = np.full(len(entries), np.nan) if column.limits is None else column.limits[holes]
        limits = np.where(np.isnan(limits), rounding.limits.get(at, np.nan), limits)
        spelt = spelt_numbers(column, entries, rounding.errors.get(at, 0.0), limits, rounding.whole)
    else:
        spelt = filling.text()
    return pc.replace_with_mask(column.text, pa.array(holes), pa.array(spelt, column.text.type))


def _stored(column: Column, kind: ColumnType | None) -> Any:
    """A text file's column for a format that has types."""
    if kind is not None and kind.is_number:
        return column.numbers()
    if kind is not None and kind.kind == "date" and (dates := dates_of(column)) is not None:
        return dates.array
    return column.cells.array


def filled_output(table: Long | Wide, filled: dict[int, Filling], rounding: Rounding) -> Output:
    """A table as it was read, with values in its holes."""
    sheet = table.sheet
    kinds = (
        dict(zip(map(id, table.values), table.types, strict=True))
        if isinstance(table, Wide)
        else {id(table.value): NUMBER}
    )
    typed, text = {}, []
    for at, column in enumerate(sheet.columns):
        kind = kinds.get(id(column))
        if not column.from_text:
            filling = filled.get(at)
            if filling and not rounding.whole and column.cells.dtype.kind in "iu" and filling.kind.is_number:
                filling = filling._replace(column=replace(column, cells=column.cells.astype("Float64")))
            typed[at] = (filled_series(filling) if filling else column.cells).array
            continue
        text.append(_filled_text(filled[at], at, rounding) if at in filled else column.text)
        if at in filled:
            cells = pd.Series(pd.arrays.ArrowExtensionArray(text[-1]))
            column = replace(column, cells=cells, spelling=Spelling(column.spelling.decimal))
        typed[at] = _stored(column, kind)
    frame = pd.DataFrame(typed, sheet.index).set_axis([column.name for column in sheet.columns], axis=1)
    matrix = frame.iloc[:, [at for at, column in enumerate(sheet.columns) if id(column) in kinds]]
    return Output(frame, text, sheet.header, sheet.separator, matrix)


def stacked(outputs: Sequence[Output]) -> Output:
    """The table with its holes and then its imputations, one below the other, as R's `mice::as.mids` reads them."""
    first, frames = outputs[0], [output.frame for output in outputs]
    if taken := [name for name in (".imp", ".id") if name in first.frame.columns]:
        raise InputError(f"the table has a column {taken[0]!r} already, which the stacked form needs; rename it")
    frames = [frame.reset_index(drop=not _has_index(frame)) for frame in frames]
    frame = pd.concat(frames, ignore_index=True)
    numbers = np.indices((len(frames), len(frames[0]))).reshape(2, -1)
    frame.insert(0, ".imp", numbers[0])
    frame.insert(1, ".id", numbers[1] + 1)
    text = [pa.concat_arrays(parts) for parts in zip(*(output.text or [] for output in outputs), strict=True)]
    return Output(frame, [_spelt(frame[".imp"]), _spelt(frame[".id"]), *text] if text else None, True, first.separator)


def with_holes(table: Long | Wide, filled: dict[int, Filling], mark: str | None) -> Output:
    """The table as it was read, with `mark` in each cell that is to be filled, whatever the file had there."""
    output = filled_output(table, filled, Rounding({}, {}))
    frame, text = output.frame.copy(), list(output.text or [])
    for at, filling in filled.items():
        frame.isetitem(at, frame.iloc[:, at].mask(filling.holes))
        if text:
            text[at] = pc.if_else(filling.holes, pa.scalar(mark, text[at].type), text[at])
    return replace(output, frame=frame, text=text)


def check_format(path: Path, matrix: bool) -> None:
    kinds = [*_TEXT, *PARQUET, ".xlsx", *[".npy", ".mtx"] * matrix]
    kind = file_kind(path)
    if kind not in kinds or path.suffix.lower() not in (kind, ".gz" if kind in _TEXT else kind):
        raise InputError(f"cannot write {path.name}: its name must end in {', '.join(kinds)} or .csv.gz")


def _has_index(frame: pd.DataFrame) -> bool:
    return frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))


def _spelt(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind in "iuf":
        return pc.cast(pa.array(cells), pa.string())
    return pa.array(cells.astype(str).where(cells.notna()), pa.string(), from_pandas=True)


def write_text(output: Output, file: IO[str], kind: str) -> None:
    """A .csv keeps the separator that its input had, if spreadsheets know it, and with it the decimal mark."""
    frame, indexed = output.frame, _has_index(output.frame)
    separator = output.separator if kind == ".csv" and output.separator in (";", "|") else _TEXT[kind]
    if output.header:
        frame.iloc[:0].to_csv(file, sep=separator, index=indexed, lineterminator="\n")
    parts = [frame.index.to_frame(), frame] if indexed else [frame]
    columns = output.text or [_spelt(cells) for part in parts for _, cells in part.items()]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    for batch in pa.table(columns, list(map(str, range(len(columns))))).to_batches(2**16):
        try:
            pyarrow.csv.write_csv(batch, text := io.BytesIO(), options)
            file.write(text.getvalue().decode())
        except pa.ArrowInvalid:  # a cell needs quotes. Arrow would give them to all, and pandas is ten times slower
            batch.to_pandas().to_csv(file, sep=separator, header=False, index=False, lineterminator="\n")


def write(output: Output, path: Path, name: Path) -> None:
    """Write to `path` in the format that `name` asks for."""
    kind, frame = file_kind(name), output.frame
    indexed = _has_index(frame)
    if kind in _TEXT:
        with (gzip.open if name.suffix.lower() == ".gz" else open)(path, "wt", encoding="utf-8", newline="") as file:
            write_text(output, file, kind)
    elif kind in PARQUET:
        frame.rename(columns=str).to_parquet(path, index=indexed)
    elif kind == ".xlsx":
        if any(size > limit for size, limit in zip(frame.shape, _XLSX_LIMITS, strict=True)):
            raise InputError(
                f"{len(frame):,} x {frame.shape[1]:,} cells do not fit on a worksheet; write CSV or Parquet"
            )
        options = {"strings_to_formulas": False, "strings_to_urls": False}
        frame.to_excel(
            path, header=output.header, index=indexed, engine="xlsxwriter", engine_kwargs={"options": options}
        )
    else:
        import scipy.io

        assert output.matrix is not None
        with path.open("wb") as file:
            (np.save if kind == ".npy" else scipy.io.mmwrite)(file, np.asarray(output.matrix, float))
