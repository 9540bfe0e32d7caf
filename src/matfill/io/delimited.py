"""Delimited text: read as a grid of cells without types, and written back with some cells replaced."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.frames.numerals import may_hold, reads_as_number
from matfill.io.cell_places import QUOTED, CellPlaces
from matfill.io.grid import Grid, Ragged
from matfill.io.source import Source, decoded

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", "::": "'::'", " ": "spaces"}
_UNIT = "\x1f"  # stands in for a separator of more than one character
_SAMPLE = 60  # records looked at to find the separator and the table's width
_TOP = 2**22  # bytes in which to look for the separator
_BLOCK = 2**24  # bytes that Arrow parses at a time


def _separator(text: str) -> str:
    """The one that splits the most lines into the same number of cells. Python's sniffer gives up at a footnote."""
    found = (line[0] for line in re.finditer(r"[^\r\n]+", re.sub(QUOTED, "x", text) if '"' in text else text))
    lines = [re.sub("  +", " ", line.strip(" ")) for line in islice(filter(re.compile(r"\w").search, found), _SAMPLE)]
    agreeing = {}
    for separator in _SEPARATORS:
        counts = Counter(filter(None, (line.count(separator) for line in lines)))
        agreeing[separator] = max(counts.values(), default=0)
    if agreeing[" "] < len(lines) and 2 * max(agreeing[each] for each in agreeing if each != " ") > len(lines):
        del agreeing[" "]  # which are also in names
    if not agreeing[best := max(agreeing, key=agreeing.__getitem__)]:
        raise InputError("the lines do not seem to be split into cells; name the separator with `separator=`")
    return best


def _filled(cells: Iterable[str]) -> bool:
    return any(cell.strip(' \t"') for cell in cells)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(QUOTED, cell := cell.strip()) else cell


class Delimited:
    """A text file as it was given. `data` is its text in UTF-8, without the byte order `mark`."""

    def __init__(self, source: Source, encoding: str | None, separator: str | None) -> None:
        data, self.encoding = decoded(source, encoding)
        self.kind, self.data = source.kind, data.removeprefix(codecs.BOM_UTF8)
        self.mark = "\ufeff" * data.startswith(codecs.BOM_UTF8)
        if not self.data or self.data.isspace():
            raise InputError("there are no entries: the file is empty")
        self.separator: str = separator or _separator(self.data[:_TOP].decode(errors="ignore"))
        self.note = f"separated by {_SEPARATORS.get(self.separator, repr(self.separator))}"
        self._spaced, gap = self.separator == " ", re.escape(self.separator)
        # A cell that spaces separate keeps those before it.
        self._joint = "" if self._spaced else self.separator
        other = f"[^{gap}]" if len(self.separator) == 1 else f"(?s:(?!{gap}).)"
        cell = rf"[ \t]*(?:{QUOTED}[^ \t]*|[^ \t]+)" if self._spaced else f"{gap}((?:{QUOTED})?{other}*)"
        self._cell, opening = re.compile(cell), r"[ \t]" if self._spaced else gap
        record = rf'(?!\Z)(?:{QUOTED})?(?:[^\r\n"]++|(?<={opening}){QUOTED}|")*+(?:\r\n?|\n|\Z)'
        self._record = re.compile(record.encode())

        top = list(islice(filter(_filled, map(self.split, self._records())), _SAMPLE))
        if not top:
            raise InputError("there are no entries: every cell is empty")
        widths = Counter(map(len, reversed(top)))
        self._usual = self.width = widths.most_common(1)[0][0]
        if widths[self.width - 1] and not any(_filled(cells[self.width - 1 :]) for cells in top):
            self.width -= 1  # most lines end in a separator

    def _records(self) -> Iterator[str]:
        """With their ends. A record is a line, unless a quoted cell spans several."""
        return (record[0].decode() for record in self._record.finditer(self.data))

    def split(self, record: str) -> list[str]:
        """A record's cells, with their quotes and padding."""
        if not (record := record.rstrip("\r\n")):
            return []
        if self._spaced or '"' in record:
            return self._cell.findall(self._joint + record)
        return record.split(self.separator)

    def _fits(self, cells: list[str]) -> bool:
        """Whether a record is the table's. It may go on with empty cells, but an empty one only as far as usual."""
        if len(cells) <= self.width:
            return len(cells) == self.width
        return not _filled(cells[self.width :]) and (len(cells) == self._usual or _filled(cells))

    def _parsed(self, data: bytes, start: int = 0) -> pa.Table:
        delimiter = self.separator if len(self.separator.encode()) == 1 else _UNIT
        if self._spaced:
            data, start = re.sub(rb"(?<![^\r\n]) | (?![^\r\n])", b"", re.sub(rb"[ \t]+", b" ", data[start:])), 0
        elif delimiter != self.separator:
            data, start = data[start:].replace(self.separator.encode(), delimiter.encode()), 0
        names = list(map(str, range(self.width)))
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in data),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
            ),
        )

    def grid(self) -> Grid:
        preamble = []
        for record in self._records():
            if self._fits(self.split(record)):
                break
            preamble.append(record)
        above = [list(map(_unquoted, cells)) for cells in map(self.split, preamble) if _filled(cells)]
        if self.width == self._usual and (b'"' not in self.data or self.data.count(b'"') % 2 == 0):
            with suppress(pa.ArrowInvalid):
                return Grid(self, self._parsed(self.data, len("".join(preamble).encode())), above)
        return self._uneven_grid(len(preamble), above)

    def _uneven_grid(self, first: int, above: list[list[str]]) -> Grid:
        """Record by record: without empty cells beyond the table's width, and up to the first that does not fit."""
        kept, below = [], None
        for at, record in islice(enumerate(self._records()), first, None):
            if not self._fits(cells := self.split(record)):
                if not below and _filled(cells):
                    below = Ragged(self._places.line(at), list(map(_unquoted, cells)), self.width, self.separator)
                elif below and sum(map(reads_as_number, cells)) > 1:  # a second table
                    raise below.error()
            elif not below:
                if '"' in record and any(re.match(rf'(?!{QUOTED})"', cell) for cell in cells):
                    raise InputError(f"line {self._places.line(at)} opens a quote that is never closed")
                kept.append(self._joint.join(cells[: self.width]))
            elif _filled(cells):  # the table goes on, so that was no note
                raise below.error()
        return Grid(self, self._parsed(("\n".join(kept) + "\n").encode()), above, below)

    @cached_property
    def _places(self) -> CellPlaces:
        return CellPlaces(self.data, self.separator)

    @cached_property
    def _body(self) -> Array:
        """Which records are the grid's body. Only those with spare or empty cells have to be split to tell."""
        widths = self._places.widths
        fits = (widths == self.width) & (self.width > 1 and not self._spaced)
        for at in np.flatnonzero(~fits & (widths >= self.width)).tolist():
            fits[at] = self._fits(self.split(self._places.record(at)))
        return np.flatnonzero(fits)

    def line(self, record: int) -> int:
        return self._places.line(self._body[record])

    def with_cells(self, changes: list[tuple[int, Array, list[str]]]) -> Iterator[str]:
        """The whole text in pieces, with new cells. A change is a column of the grid, some records, and their text."""
        records = np.concatenate([np.zeros(0, int), *(own for _, own, _ in changes)])
        columns = np.repeat(np.array([each[0] for each in changes], int), [len(each[1]) for each in changes] or 0)
        words = pa.array(list(chain.from_iterable(own for *_, own in changes)), pa.large_string())
        if may_hold(words, b'"', b"\r", b"\n", self.separator.encode()):
            needs_quotes = pc.or_(
                pc.match_substring_regex(words, r'["\r\n]'), pc.match_substring(words, self.separator)
            )
            quoted = pc.replace_substring_regex(pc.replace_substring(words, '"', '""'), "(?s)^(.*)$", r'"\1"')
            words = pc.if_else(needs_quotes, quoted, words)
        return chain([self.mark], self._places.replaced(self._body[records], columns, words))
