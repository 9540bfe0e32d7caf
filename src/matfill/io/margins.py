"""What stands around a table's records: titles above it, a row of units, and totals and notes below."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, islice, takewhile

import numpy as np

from matfill.arrays import Array
from matfill.frames.columns import Column
from matfill.frames.layout import TOTAL
from matfill.frames.numerals import Spelling, reads_as_number
from matfill.io.grid import Grid

_UNIT_LABEL = re.compile(r"(?i)units?|[(\[].*[)\]]")
_NOTE = re.compile(r"(?i)^[*\u2020\u2021#\u00a9(\[]|:(\s|$)|^(sources?|notes?)\b")
_MEAN = re.compile(r"(?i)\W*(mean|average|avg)s?\W*")
_SUMMARY = re.compile(r"(?i)^\W*((grand )?total|sum|mean|average|avg|median|min|max|sd|std|st\.? ?dev|count|n)s?\W*$")
_FEWEST_SUMMED = 4  # rows; with fewer, a row may be the sum of the others by chance
_COLUMNS_SUMMED = 3  # that are compared with their sums


def title_length(top: list[list[str]]) -> int:
    """How many leading records are empty, or are text that fills far less of the width than the record below."""
    for at, cells in enumerate(top):
        words = [cell for cell in cells if cell]
        below = max((sum(map(bool, later)) for later in top[at + 1 : at + 6]), default=0)
        sparse = len(words) < below and (len(words) == 1 or (2 * len(words) <= below and len(words) <= 3))
        if words and not (sparse and not any(map(reads_as_number, words))):
            return at
    return len(top)


def holds_numbers(cells: list[str], spelling: Spelling) -> bool:
    """Whether most of a column's known cells are numbers, or limits of detection."""
    known = [cell for cell in cells if not spelling.is_missing(cell)]
    return 2 * sum(reads_as_number(cell.lstrip("< ")) for cell in known) > len(known)


def is_second_header(names: list[str], first: list[str], rest: list[list[str]], spelling: Spelling) -> bool:
    """Whether the record below a header gives units or more names: it has words, and only words, above numbers."""
    if set(first) == {"", "-"} and not first[0] and all(cells[0] for cells in rest):
        return True  # no column has a unit
    words, labels = set(), []
    for at, cell in enumerate(first):
        if spelling.is_missing(cell):
            continue
        below = [cells[at] for cells in rest]
        if not holds_numbers(below, spelling):
            labels.append(cell)
        elif reads_as_number(cell.lstrip("<> ")) or cell in below:
            return False
        else:
            words.add(cell)
    more_names = all(first) and not all(names[1:])
    return len(words) > 1 or (bool(words) and (more_names or all(map(_UNIT_LABEL.fullmatch, labels))))


def _is_note(cells: list[str], above: list[str], set_apart: Callable[[], bool]) -> bool:
    """Whether a record without values is a remark, and not a row of which only the id is known. `above` are ids."""
    text, *others = cells
    if _NOTE.search(text) and not any(map(_NOTE.search, above)):
        return not any(others) or text.endswith(":")
    if any(others) or not above:
        return False
    words = text.split()
    if len(words) <= max(len(each.split()) for each in above):
        return False
    return sum(map(str.islower, words)) > 1 or all(each[:1].isdigit() for each in above) or set_apart()


def _matches(row: int, columns: list[Column], statistic: Callable[..., float]) -> Iterator[bool]:
    """For each column with a number in this row, whether that is the statistic of those above it."""
    for column in columns:
        if reads_as_number(cell := (column.text[row].as_py() or "").strip()):
            numbers = column.parsed[0][: row + 1]
            known = numbers[:-1][~np.isnan(numbers[:-1])]
            places = len(cell.partition(column.spelling.decimal)[2])
            rounded = 0.5 * 10.0**-places * (statistic is np.mean)
            yield len(set(known[:50])) > 1 and bool(np.isclose(statistic(known), numbers[-1], 1e-3, rounded))


def _is_total(row: int, cells: list[str], columns: list[Column], above: list[str]) -> bool:
    """A total is known by its name or its sums, and a mean by both."""
    label, *others = cells
    if reads_as_number(label) or label in above or len(above) < 2:
        return False
    if TOTAL.fullmatch(label):
        return any(map(reads_as_number, others)) or any(cell.startswith("=") for cell in others)
    if _MEAN.fullmatch(label):
        return any(_matches(row, columns[1:], np.mean))
    if row < _FEWEST_SUMMED or not all(map(reads_as_number, filter(None, others))):
        return False
    if (summed := min(sum(map(bool, others)), _COLUMNS_SUMMED)) < 2:
        return False
    return len(list(takewhile(bool, islice(_matches(row, columns[1:], np.sum), summed)))) == summed


def _may_end_table(cells: list[str]) -> bool:
    return not any(cells[1:]) or any(pattern.search(cells[0]) for pattern in (_NOTE, _SUMMARY))


def table_length(grid: Grid, first: int, columns: list[Column], tail: list[list[str]]) -> int:
    """How many of the body's records from `first` on are the table's, and not totals or notes. `tail` are the last."""
    start = len(columns[0].cells) - len(tail)
    last = max((at for at, cells in enumerate(tail) if not _may_end_table(cells)), default=len(tail) - 1)
    above = [cells[0] for cells in tail[: max(last, 1)] if cells[0]]

    def follows_gap(at: int, line: int | None = None) -> bool:
        before = first + start + at - 1
        return not any(tail[at - 1]) or (line or grid.page.line(before + 1)) > grid.page.line(before) + 1

    for at in range(max(last, 1), len(tail)):
        cells = tail[at]
        if _is_total(start + at, cells, columns, above) or _is_note(cells, above, partial(follows_gap, at)):
            return start + at
        above += filter(None, cells[:1])
    if below := grid.below:
        text = " ".join(below.cells) if below.separator == " " else below.cells[0]
        valued = sum(map(reads_as_number, below.cells)) > (1 if _NOTE.search(text) else 0)
        if not tail or valued or not _is_note([text], above, partial(follows_gap, len(tail), below.line)):
            raise below.error()
    return start + len(tail)


def without_trailing_blanks(blank: Array) -> int:
    """How many records to keep. Spreadsheets leave empty ones at the end, but a table may also have them as rows."""
    if not len(blank) or not blank[-1]:
        return len(blank)
    *inside, trailing = (len(list(run)) for empty, run in groupby(blank) if empty)
    return len(blank) - (trailing if trailing > max(inside, default=0) else 0)
