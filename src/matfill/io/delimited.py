"""Delimited text: read as a grid of cells without types, and written back with some cells replaced."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from matfill.errors import InputError
from matfill.frames.columns import reads_as_number
from matfill.io.grid import Grid, Ragged
from matfill.io.source import Source, decoded

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", "::": "'::'", " ": "spaces"}
_UNIT = "\x1f"  # stands in for a separator of more than one character
_SAMPLE = 60  # records looked at to find the separator and the table's width
_QUOTED = r'"(?:[^"]++|"")*+"'
_BLOCK = 2**24  # bytes that Arrow parses at a time


def _separator(text: str) -> str:
    """The one that splits the most lines into the same number of cells. Python's sniffer gives up at a footnote."""
    found = (line[0] for line in re.finditer(r"[^\r\n]+", re.sub(_QUOTED, "x", text[: 2**22])))
    lines = [re.sub(" +", " ", line.strip(" ")) for line in islice(filter(re.compile(r"\w").search, found), _SAMPLE)]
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
    return cell[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, cell := cell.strip()) else cell


class Delimited:
    """A text file as it was given. Arrow parses its cells, but does not say where they are, which this does."""

    def __init__(self, source: Source, encoding: str | None, separator: str | None) -> None:
        text, self.encoding = decoded(source, encoding)
        self.kind, self.mark, self.text = source.kind, "\ufeff" * text.startswith("\ufeff"), text.removeprefix("\ufeff")
        if not self.text or self.text.isspace():
            raise InputError("there are no entries: the file is empty")
        self.separator: str = separator or _separator(self.text)
        self.note = f"separated by {_SEPARATORS.get(self.separator, repr(self.separator))}"
        self._spaced, gap = self.separator == " ", re.escape(self.separator)
        # A cell that spaces separate keeps those before it.
        self._joint = "" if self._spaced else self.separator
        other = f"[^{gap}]" if len(self.separator) == 1 else f"(?s:(?!{gap}).)"
        cell = rf"[ \t]*(?:{_QUOTED}[^ \t]*|[^ \t]+)" if self._spaced else f"{gap}((?:{_QUOTED})?{other}*)"
        self._cell, opening = re.compile(cell), r"[ \t]" if self._spaced else gap
        self._record = re.compile(rf'(?!\Z)(?:{_QUOTED})?(?:[^\r\n"]++|(?<={opening}){_QUOTED}|")*+(?:\r\n?|\n|\Z)')

        top = list(islice(filter(_filled, map(self.split, self._records())), _SAMPLE))
        if not top:
            raise InputError("there are no entries: every cell is empty")
        widths = Counter(map(len, reversed(top)))
        self._usual = self.width = widths.most_common(1)[0][0]
        if widths[self.width - 1] and not any(_filled(cells[self.width - 1 :]) for cells in top):
            self.width -= 1  # most lines end in a separator

    def _records(self) -> Iterator[str]:
        return (record[0] for record in self._record.finditer(self.text))

    @cached_property
    def records(self) -> list[str]:
        """With their ends. A record is a line, unless a quoted cell spans several."""
        return self._record.findall(self.text)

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

    def _parsed(self, text: str) -> pa.Table:
        if self._spaced:
            text = re.sub(r"(?<![^\r\n]) | (?![^\r\n])", "", re.sub(r"[ \t]+", " ", text))
        delimiter = self.separator if len(self.separator.encode()) == 1 else _UNIT
        names, data = list(map(str, range(self.width))), text.replace(self.separator, delimiter).encode()
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values='"' in text),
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
        if self.width == self._usual and self.text.count('"') % 2 == 0:
            with suppress(pa.ArrowInvalid):
                return Grid(self, self._parsed(self.text[sum(map(len, preamble)) :]), above)
        return self._uneven_grid(len(preamble), above)

    def _uneven_grid(self, first: int, above: list[list[str]]) -> Grid:
        """Record by record: without empty cells beyond the table's width, and up to the first that does not fit."""
        kept, below = [], None
        for at, cells in enumerate(map(self.split, self.records[first:]), first):
            if not self._fits(cells):
                if not below and _filled(cells):
                    below = Ragged(self._line(at), list(map(_unquoted, cells)), self.width, self.separator)
                elif below and sum(map(reads_as_number, cells)) > 1:  # a second table
                    raise below.error()
            elif not below:
                if '"' in self.records[at] and any(re.match(rf'(?!{_QUOTED})"', cell) for cell in cells):
                    raise InputError(f"line {self._line(at)} opens a quote that is never closed")
                kept.append(self._joint.join(cells[: self.width]))
            elif _filled(cells):  # the table goes on, so that was no note
                raise below.error()
        return Grid(self, self._parsed("\n".join(kept) + "\n"), above, below)

    def _line(self, record: int) -> int:
        before = "".join(self.records[:record])
        return 1 + before.count("\n") + before.count("\r") - before.count("\r\n")

    @cached_property
    def _body(self) -> list[int]:
        """Which records are the grid's body."""
        return [at for at, cells in enumerate(map(self.split, self.records)) if self._fits(cells)]

    def line(self, record: int) -> int:
        return self._line(self._body[record])

    def with_cells(self, changes: Iterable[tuple[int, list[int], list[str]]]) -> str:
        """The whole text with new cells. A change is a column of the grid, some of its records, and their text."""
        records, body, listed = list(self.records), self._body, list(changes)
        needs_quotes = re.compile(rf'["\r\n]|{re.escape(self.separator)}').search
        words = [word for _, _, own in listed for word in own]
        if needs_quotes("\0".join(words)):
            words = ['"' + word.replace('"', '""') + '"' if needs_quotes(word) else word for word in words]
        rows = np.concatenate([np.zeros(0, int), *(np.asarray(own, int) for _, own, _ in listed)])
        order, (changed, counts) = np.argsort(rows, kind="stable"), np.unique(rows, return_counts=True)
        columns = np.repeat([each[0] for each in listed], [len(each[1]) for each in listed]) if listed else rows
        new = zip(columns[order].tolist(), np.array(words, object)[order].tolist(), strict=True)
        for row, count in zip(changed.tolist(), counts.tolist(), strict=True):
            cells = self.split(record := records[body[row]])
            end = record[len(self._joint.join(cells)) :]
            for column, word in islice(new, count):
                cells[column] = (" " * bool(column) + word).rjust(len(cells[column])) if self._spaced else word
            records[body[row]] = self._joint.join(cells) + end
        return self.mark + "".join(records)
