"""Where the cells of delimited text lie among its bytes. Arrow parses cells, but does not say where they are."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from matfill.arrays import Array

QUOTED = r'"(?:[^"]++|"")*+"'
_LF, _CR = b"\n\r"
_GAP = b"\xff"  # is in no UTF-8, and stands in for a separator that is not one byte
_BYTES, _CELLS = 2**18, 2**14  # that are handled at a time, so that they stay in the processor's cache


def _plain(data: bytes, separator: str) -> tuple[bytes, int]:
    """Text of the same length without quoted cells, and the byte with which each of its separators begins."""
    spaced, gap = separator == " ", separator.encode()
    if b'"' in data:
        before = r"[ \t]" if spaced else re.escape(separator)
        opening = rf'"(?:(?<![^\r\n]")|(?<={before}"))'
        data = re.sub((opening + QUOTED[1:]).encode(), lambda cell: b"x" * len(cell[0]), data)
    if spaced:  # a cell keeps the spaces before it
        return re.sub(rb"(?<=[^ \t\r\n])[ \t]", _GAP, data), _GAP[0]
    return (data, gap[0]) if len(gap) == 1 else (data.replace(gap, _GAP.ljust(len(gap))), _GAP[0])


def _find(codes: Array, gap: int) -> Array:
    """The separators and the ends of lines."""
    blocks = ((at, codes[at : at + _BYTES]) for at in range(0, len(codes), _BYTES))
    return np.concatenate([at + np.flatnonzero((each == gap) | (each == _LF) | (each == _CR)) for at, each in blocks])


class CellPlaces:
    """The cells of UTF-8 text, numbered through all its records. `widths` are the records' numbers of cells."""

    def __init__(self, data: bytes, separator: str) -> None:
        self._data, self._spaced = data, separator == " "
        self._joint = 0 if self._spaced else len(separator.encode())
        plain, gap = _plain(data, separator)
        codes = np.frombuffer(plain, np.uint8)
        ends = _find(codes, gap)
        if b"\r" in plain:
            ends = ends[(codes[ends] != _LF) | (codes[np.maximum(ends - 1, 0)] != _CR)]
        last = np.flatnonzero(codes[ends] != gap)
        both = (codes[ends[last]] == _CR) & (codes[np.minimum(ends[last] + 1, len(codes) - 1)] == _LF)
        self._ends = np.r_[ends, len(data)]  # of cells; the last record may have no end of its own
        self._starts = np.r_[0, ends[last] + 1 + both, len(data)]  # of records
        self._firsts = np.r_[0, last + 1, len(self._ends)]  # the records' first cells
        self.widths = np.diff(self._firsts)

    def record(self, at: int) -> str:
        return self._data[self._starts[at] : self._starts[at + 1]].decode()

    def line(self, record: int) -> int:
        """On which a record begins, from 1."""
        lf, cr, both = (self._data.count(end, 0, self._starts[record]) for end in (b"\n", b"\r", b"\r\n"))
        return 1 + lf + cr - both

    def replaced(self, records: Array, columns: Array, words: pa.Array) -> Iterator[str]:
        """The text in pieces, with `words` in these cells. Between spaces, a word is aligned as the old cell was."""
        cells = self._firsts[records] + columns
        order, done = np.argsort(cells, kind="stable"), 0
        for first in range(0, len(cells), _CELLS):
            part = order[first : first + _CELLS]
            later, new, ends = columns[part] > 0, words.take(part), self._ends[cells[part]]
            starts = np.where(later, self._ends[cells[part] - 1] + self._joint, self._starts[records[part]])
            if self._spaced:
                padded = zip(new.to_pylist(), later.tolist(), (ends - starts).tolist(), strict=True)
                new = pa.array([(" " * gap + word).rjust(size) for word, gap, size in padded], new.type)
            yield _spliced(self._data, np.r_[done, np.column_stack([starts, ends]).ravel()], new)
            done = ends[-1]
        yield self._data[done:].decode()


def _spliced(data: bytes, cuts: Array, words: pa.Array) -> str:
    """The text from the first cut to the last, with a word in place of every second piece."""
    pieces = pa.Array.from_buffers(words.type, len(cuts) - 1, [None, pa.py_buffer(cuts), pa.py_buffer(data)])
    taken = np.arange(len(pieces))
    taken[1::2] = len(pieces) + np.arange(len(words))
    _, offsets, text = pa.concat_arrays([pieces, words]).take(taken).buffers()
    return str(text[: np.frombuffer(offsets, np.int64)[len(taken)]], "utf-8")
