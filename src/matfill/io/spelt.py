"""A table as delimited text."""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from matfill.frames.numerals import NUMBER, plain_text
from matfill.io.output import Output

_FORMULA = r"^\s*(=|[-+@].*[\pL\pN])"
_HANDLE = r"^@[\pL\pN_][\pL\pN_.@-]*$"
_BATCH = 2**16  # rows


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=lambda x: x.tolist() if isinstance(x, np.ndarray) else str(x))


def as_text(cells: pd.Series) -> pa.Array:
    """With all their digits. Lists and the like are written as JSON."""
    if cells.dtype.kind in "iuf":
        text = pc.cast(pa.array(cells), pa.large_string())
    else:
        if cells.dtype == object:
            cells = cells.map(
                lambda x: as_json(x) if pd.api.types.is_list_like(x) else repr(x) if isinstance(x, bytes) else x
            )
        text = pa.array(cells.astype(str).where(cells.notna()), pa.large_string(), from_pandas=True)
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


def _inert(text: pa.Array) -> pa.Array:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    runs = pc.match_substring_regex(text, f"(?s){_FORMULA}")
    if not pc.any(runs).as_py():
        return text
    harmless = pc.match_substring_regex(plain_text(text), "|".join([_HANDLE, *NUMBER.values()]))
    return pc.if_else(pc.and_not(runs, harmless), pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _lines(table: pa.Table | pa.RecordBatch, separator: str) -> str:
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    try:
        pyarrow.csv.write_csv(table, data := io.BytesIO(), options)
        return data.getvalue().decode()
    except pa.ArrowInvalid:  # a cell needs quotes, and Arrow would give them to all
        writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\r\n")
        lines = []
        for cells in zip(*table.to_pydict().values(), strict=True):  # it quotes only the line ends that it writes
            writer.writerow(cells)
            lines.append(text.getvalue()[:-2] + "\n")
            text.seek(text.truncate(0))
        return "".join(lines)


def delimited(output: Output, separator: str) -> Iterator[str]:
    """The text, in pieces. Only that of a text file stays as it is even if it looks like a formula."""
    frame = output.flat()
    names = as_text(pd.Series(frame.columns.to_flat_index().map(str) if frame.columns.nlevels > 1 else frame.columns))
    columns = output.text or [as_text(cells) for _, cells in frame.items()]
    if output.separator is None:
        kinds = [dtype.kind for dtype in frame.dtypes]
        names, columns = (
            _inert(names),
            [each if kind in "iuf" else _inert(each) for each, kind in zip(columns, kinds, strict=True)],
        )
    places = list(map(str, range(len(columns))))
    yield output.mark
    if output.header:
        yield _lines(pa.table([names[at : at + 1] for at in range(len(names))], places), separator)
    for batch in pa.table(columns, places).to_batches(_BATCH):
        yield _lines(batch, separator)
