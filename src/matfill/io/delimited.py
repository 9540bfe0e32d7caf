"""Delimited text and worksheets as a grid of text cells. No cell is given a type here."""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from matfill.errors import InputError, count, some

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", "::": "'::'", " ": "spaces"}
_UNIT = "\x1f"  # stands in for a separator of more than one character
_SAMPLE = 60  # records looked at to find the separator and the table's width


@dataclass(frozen=True)
class Grid:
    """`body` holds the records of the table's width. `above` holds those of other widths that precede it."""

    above: list[list[str]]
    body: pa.Table
    line: Callable[[int], int]  # of a record of the body
    separator: str | None
    note: str


def _decode(path: Path) -> str:
    from bs4 import UnicodeDammit

    with pa.input_stream(path) as stream:
        text = UnicodeDammit(stream.read(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError("this is not text in UTF-8, UTF-16 or Windows-1252")
    return text


def _separator(text: str) -> str:
    lines = list(islice((line for line in io.StringIO(text[: 2**22]) if re.search(r"\w", line)), _SAMPLE))
    lines = lines[min(len(lines) // 2, 10) :]  # the top may be a title
    lines = lines[: max(10, 2**16 // max(map(len, lines), default=1))]  # the sniffer is slow on a wide table
    sniffer = csv.Sniffer()
    sniffer.preferred = [_UNIT if each == "::" else each for each in _SEPARATORS]
    for sample in "".join(lines), "".join(lines[:1]):  # if the lines disagree, the reader will name the ragged one
        bare = re.sub(r"(?m)\"[^\"]*\"|'|^ +| +$|(?<= ) +", "", sample.replace("::", _UNIT))
        with suppress(csv.Error):
            return sniffer.sniff(bare, "".join(sniffer.preferred)).delimiter.replace(_UNIT, "::")
    raise InputError("the lines do not seem to be split into cells; name the separator with `separator=`")


def _filled(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _cells(text: str, delimiter: str, width: int) -> pa.Table:
    names, data = [str(position) for position in range(width)], text.encode()
    types = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
    )

    def read(ragged: Callable[[pyarrow.csv.InvalidRow], str] | None) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24, use_threads=ragged is None),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text, invalid_row_handler=ragged),
            types,
        )

    with suppress(pa.ArrowInvalid):
        return read(None)
    return read(lambda row: "error" if _filled(row.text.split(delimiter)) else "skip")


def read_delimited(path: Path, separator: str | None) -> Grid:
    text = _decode(path)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise InputError("there are no entries: the file is empty")
    separator = separator or _separator(text)
    delimiter = separator if len(separator) == 1 else _UNIT
    if separator == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    elif delimiter != separator:
        text = text.replace(separator, delimiter)

    def records(limit: int | None = None) -> Iterator[tuple[int, list[str]]]:
        reader, line = csv.reader(io.StringIO(text[:limit]), delimiter=delimiter), 1
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1

    top = list(islice((record for record in records(2**22) if _filled(record[1])), _SAMPLE))
    if not top:
        raise InputError("there are no entries: every cell is empty")
    width = Counter(len(cells) for _, cells in reversed(top)).most_common(1)[0][0]
    first = next(line for line, cells in records(2**22) if len(cells) == width)
    start = 0
    for _ in range(first - 1):
        start = text.index("\n", start) + 1

    try:
        body = _cells(text[start:], delimiter, width)
    except pa.ArrowInvalid:
        for line, cells in records():
            if line > first and len(cells) != width and _filled(cells):
                raise InputError(
                    f"line {line} has {count(len(cells), 'cell')}, but the table has {width} columns. "
                    f"Correct the line, or set `separator=` if it is not {separator!r}"
                ) from None
        raise

    def line_of(record: int) -> int:
        return next(islice((line for line, cells in records() if len(cells) == width), record, None))

    above = [cells for line, cells in top if line < first]
    return Grid(above, body, line_of, separator, f"separated by {_SEPARATORS.get(separator, repr(separator))}")


def _as_text(cell: object) -> str | None:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return str(cell) or None


def read_worksheet(path: Path, name: str | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(str(path)) as book:
            if name is not None and name not in book.sheet_names:
                raise InputError(f"`sheet=` is {name!r}, but the sheets are {some(book.sheet_names)}")
            sheets = [
                book.get_sheet_by_name(each, load_merged_cells=False)
                for each in book.sheet_names
                if name in (None, each)
            ]
    except CalamineError as error:
        raise InputError(f"this is not a readable workbook ({error})") from None
    sheets = [sheet for sheet in sheets if sheet.start is not None]
    if not sheets:
        raise InputError("there are no entries: the workbook is empty")
    if len(sheets) > 1:
        raise InputError(f"the sheets {some(sheet.name for sheet in sheets)} all hold data; choose one with `sheet=`")
    columns = zip(*sheets[0].to_python(), strict=True)
    body = pa.table({str(at): pa.array(map(_as_text, cells), pa.large_string()) for at, cells in enumerate(columns)})
    top = (sheets[0].start or (0, 0))[0]
    return Grid([], body, lambda record: top + record + 1, None, f"sheet {sheets[0].name!r}")
