"""Writing tables, and any other file, so that a failure leaves nothing half-written."""

import gzip
import io
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from matfill.arrays import Array
from matfill.errors import InputError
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


def check_format(path: Path, matrix: bool) -> None:
    kinds = [*_TEXT, *PARQUET, ".xlsx", *[".npy", ".mtx"] * matrix]
    kind = file_kind(path)
    if kind not in kinds or path.suffix.lower() not in (kind, ".gz" if kind in _TEXT else kind):
        raise InputError(f"cannot write {path.name}: its name must end in {', '.join(kinds)} or .csv.gz")


def has_index(frame: pd.DataFrame) -> bool:
    return frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))


def _spelt(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind in "iuf":
        return pc.cast(pa.array(cells), pa.string())
    return pa.array(cells.astype(str).where(cells.notna()), pa.string(), from_pandas=True)


def write_text(output: Output, file: IO[str], kind: str) -> None:
    """A .csv keeps the separator that its input had, if spreadsheets know it, and with it the decimal mark."""
    frame, indexed = output.frame, has_index(output.frame)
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
    indexed = has_index(frame)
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
