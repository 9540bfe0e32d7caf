"""Writing a table in the format that a file's name asks for."""

import codecs
import io
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from matfill.arrays import Array
from matfill.errors import InputError, some, warn
from matfill.io.delimited import Delimited
from matfill.io.filled import Filled
from matfill.io.output import Output
from matfill.io.source import COMPRESSED, FEATHER, JSON_LINES, MATRICES, PARQUET, compressed, file_kind
from matfill.io.spelt import as_json, as_text, delimited
from matfill.io.workbook import Worksheet

__all__ = ["Output", "Table", "check_format", "write", "write_text"]

Table = Output | Filled
_TEXT = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", ".dat": "\t"}


def check_format(path: Path, matrix: bool, macros: bool = False) -> None:
    """`macros` says that the table is a filled xlsm workbook, which can stay one."""
    packable = [*_TEXT, *JSON_LINES]
    kinds = [*packable, *PARQUET, *FEATHER, ".xlsx", *[".xlsm"] * macros, *MATRICES * matrix]
    if (kind := file_kind(path)) not in kinds or (path.suffix.lower() != kind and kind not in packable):
        raise InputError(
            f"cannot write {path.name}: its name must end in {', '.join(kinds)}. Text may add {', '.join(COMPRESSED)}"
        )


def _converted(table: Table) -> Output:
    if isinstance(table, Output):
        return table
    if lost := table.surroundings:
        warn(f"only the table is written in this format, without {' and '.join(lost)}")
    return table.converted


def _text(table: Table, kind: str | None) -> tuple[Iterable[str], str]:
    """The text in pieces, and its encoding. A .csv keeps its input's separator, if spreadsheets know that."""
    page = table.page if isinstance(table, Filled) else None
    if isinstance(table, Filled) and isinstance(page, Delimited):
        suits = page.separator == _TEXT.get(kind or "") or (kind == ".csv" and page.separator in (";", "|"))
        if suits or kind in (None, page.kind):
            return table.own_text(), page.encoding
    output, kind = _converted(table), kind or ".csv"
    separator = output.separator if kind == ".csv" and output.separator in (";", "|") else _TEXT[kind]
    return delimited(output, separator), output.encoding


def write_text(table: Table, file: IO[Any], kind: str | None = None) -> None:
    """Without a `kind`, filled text stays as it was separated, and any other table is CSV.

    A terminal gets what its encoding can show. Anything else gets the table's own encoding, whatever the locale's is.
    """
    pieces, encoding = _text(table, kind)
    binary = getattr(file, "buffer", None if hasattr(file, "encoding") else file)
    if binary is None or (binary is not file and file.isatty()):
        shown = getattr(file, "encoding", None) or "utf-8"
        file.writelines(
            piece.removeprefix("\ufeff").encode(shown, "backslashreplace").decode(shown) for piece in pieces
        )
    else:
        file.flush()
        for data in codecs.iterencode(pieces, encoding):
            binary.write(data)
    file.flush()


def _arrow(table: Table) -> pa.Table:
    if isinstance(table, Filled) and isinstance(table.page, pa.Table):
        return table.own_arrow()
    output = _converted(table)
    frame = output.frame.rename(columns=str)
    if len(twice := frame.columns[frame.columns.duplicated()].unique()):
        raise InputError(f"this format needs distinct names, and several columns are called {some(twice)}")
    for name, cells in frame.items():
        values = cells.cat.categories if cells.dtype == "category" else cells
        if values.dtype == object and len({isinstance(each, str) for each in values.dropna()}) > 1:
            # Words among numbers, as in a Stata column of which only some values have labels.
            frame[name] = as_text(cells).to_pandas().array
    return pa.Table.from_pandas(frame, preserve_index=output.is_indexed)


def _matrix(table: Table) -> Array:
    matrix = np.asarray(_converted(table).matrix, float)
    if not matrix.size:
        raise InputError("npy and Matrix Market hold only numbers, and the table has none; write another format")
    if isinstance(table, Filled) and table.labelled:
        warn(f"this format holds only numbers, so it is written without the columns {some(table.labelled)}")
    return matrix


def write(table: Table, path: Path, name: Path) -> None:
    """Write to `path` in the format that `name` asks for."""
    kind, packing = file_kind(name), name.suffix.lower()
    with path.open("wb") as plain, compressed(plain, packing, "wb") if packing != kind else nullcontext(plain) as file:
        if kind in _TEXT:
            write_text(table, file, kind)
        elif kind in JSON_LINES:
            for batch in _arrow(table).to_batches(2**16):
                records = (
                    {key: None if cell != cell else cell for key, cell in row.items()} for row in batch.to_pylist()
                )
                file.write("".join(as_json(record) + "\n" for record in records).encode())
        elif kind in PARQUET:
            from pyarrow.parquet import write_table

            write_table(_arrow(table), file)
        elif kind in FEATHER:
            arrow = _arrow(table).unify_dictionaries()
            with pa.ipc.new_file(file, arrow.schema) as writer:
                writer.write_table(arrow)
        elif kind in MATRICES:
            import scipy.io

            data = io.BytesIO()  # writing to a file, NumPy does not notice a full disk
            (np.save if kind == ".npy" else scipy.io.mmwrite)(data, _matrix(table))
            file.write(data.getbuffer())
        elif isinstance(table, Filled) and isinstance(table.page, Worksheet) and table.page.kind == kind:
            file.write(table.own_workbook())
        else:
            from matfill.io.new_workbook import new_workbook

            file.write(new_workbook(_converted(table)))
