"""From a grid of text to a sheet: its header, and the records between its margins."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matfill.errors import InputError, count, show, some, warn
from matfill.frames.columns import Column
from matfill.frames.layout import blank_records
from matfill.frames.numerals import ERRORS, SIGN, Spelling, reads_as_number
from matfill.frames.sheet import Sheet
from matfill.io import margins
from matfill.io.decimals import decimal_mark
from matfill.io.grid import Grid, Placement

_TOP = 200  # records that the header is compared with; of a very wide table, a tenth as many
_YEARS = range(1800, 2201)
_FEW_YEARS = 5  # more consecutive ones in a first row are no measurements by chance


def _is_header(first: list[str], rest: list[list[str]], spelling: Spelling) -> bool:
    labels, foreign = [], 0
    for at, cell in enumerate(first):
        below = [cells[at] for cells in rest if not spelling.is_missing(cells[at])]
        numbers = [text for text in below if reads_as_number(text.lstrip("< "))]
        if not below or 2 * len(numbers) <= len(below):
            continue
        if not spelling.is_missing(cell) and not reads_as_number(cell.lstrip("< ")):
            return True
        if re.search(SIGN, cell) and not re.search(SIGN, "".join(numbers)):
            return True  # such as the quantiles 5% and 95%
        if (
            at == 0
            and not cell
            and len(set(below)) == len(rest) > 1
            and all(first[1:])
            and all(map(str.isdigit, below))
        ):
            return True  # an empty corner above row numbers
        labels.append(int(cell) if cell.isdecimal() else None)
        if cell.isdecimal():
            whole = [int(text) for text in numbers if text.lstrip("-").isdecimal()]
            low, high = min(whole, default=0), max(whole, default=0)
            foreign += 2 * len(whole) < len(numbers) or not 2 * low - high - 5 <= int(cell) <= 2 * high - low + 5
    if not labels:  # nothing but text
        return len(set(first)) == len(first) and not any(cell in cells for cells in rest for cell in first)
    if None in labels or len(set(labels)) < len(labels) or len(labels) < 2:
        return False
    steps = set(np.diff(np.array(labels, float)))
    if not first[0] or (2 * foreign > len(labels) and (len(labels) > 3 or len(steps) == 1) and len(rest) > 2):
        return True
    if steps == {1} and len(labels) > _FEW_YEARS and labels[0] in _YEARS:
        return True
    if len(steps) == 1 and (len(labels) > 3 or all(label in _YEARS for label in labels)):
        raise InputError(f"the first row ({some(first)}) could be a header or data; say which with `header=`")
    return False


def _names(
    grid: Grid, top: list[list[str]], header: bool | None, spelling: Spelling
) -> tuple[list[str] | None, int, list[str]]:
    """The columns' names if there are any, the table's first record, and what else stands above that."""
    above, skip = list(grid.above), margins.title_length(top) if header is not False else 0
    if skip == len(top):
        raise InputError("there are no entries: no row has more than one cell")
    names, rest = None, [cells for cells in top[skip + 1 :] if any(cells)]
    if _is_header(top[skip], rest, spelling) if header is None else header:
        names, around = top[skip], ["a title"] * bool(above or any(map(any, top[:skip])))
        if len(rest) > 2 and rest[0] is top[skip + 1] and margins.is_second_header(names, rest[0], rest[1:], spelling):
            if len(set(names) - {""}) < len(set(rest[0]) - {""}):  # the first names groups of columns
                return [own or group for group, own in zip(names, rest[0], strict=True)], skip + 2, ["a title"]
            return names, skip + 2, [*around, "a row of units"]
        return names, skip + 1, around
    if (
        header is None
        and above
        and len(above[-1]) == len(top[0]) - 1 > 1
        and len({cells[0] for cells in top}) == len(top)
    ):
        names, skip = ["", *above.pop()], 0  # R leaves out the corner above the row names
    elif above and 2 * sum(map(reads_as_number, above[-1])) >= len(above[-1]) > 1:
        raise InputError(
            f"the line {some(above[-1])} has {count(len(above[-1]), 'cell')}, but the table has {len(top[0])}"
        )
    elif rest and not any(reads_as_number(cells[0]) for cells in rest):
        skip = 0 if all(cells[0] and " " not in cells[0] for cells in top[:skip]) else skip  # ids without values
    return names, skip, ["a title"] * bool(above or any(map(any, top[:skip])))


def _report_errors(columns: list[Column]) -> None:
    """A spreadsheet's error is a hole, but may also be a mistake that its owner has not seen."""
    for column in (each for each in columns if each.may_hold(b"#")):
        found = pc.is_in(pc.utf8_lower(column.text), pa.array(sorted(ERRORS), column.text.type))
        if (at := pc.index(found, True).as_py()) >= 0:
            place = f"{column.place(at)}, column {show(column.name)}"
            return warn(f"error values are taken for holes, such as {column.cells.iloc[at]} ({place})")


def _used(labels: list[Any], body: pa.Table, named: bool) -> list[int]:
    """The columns with a name or a cell. Without names, an empty one between others has its place in a matrix."""
    held = [at for at, cells in enumerate(body.columns) if cells.null_count < len(cells) or (named and labels[at])]
    return held if named or not held else list(range(held[0], held[-1] + 1))


def to_sheet(grid: Grid, header: bool | None, decimal: str | None, spelling: Spelling) -> Sheet:
    size, height = _TOP if grid.body.num_columns < 500 else _TOP // 10, grid.body.num_rows
    names, first, around = _names(grid, grid.sample(0, size), header, spelling)
    body = grid.body.slice(first)

    def place(record: int) -> str:
        return f"{'line' if grid.page.separator else 'row'} {grid.page.line(first + record)}"

    labels: list[Any] = list(range(1, body.num_columns + 1)) if names is None else names
    used = _used(labels, body, names is not None)
    columns = [Column(labels[at], body.column(at), place, spelling, from_text=True) for at in used]
    spelling.decimal = decimal or decimal_mark(columns, grid.page.separator)
    length = len(body)
    if columns:
        tail = [[cells[at] for at in used] for cells in grid.sample(max(height - size, first), height)]
        length = margins.table_length(grid, first, columns, tail)
        around += ["a footer"] * (length < len(body) or bool(grid.below))
        if (names or length < len(body)) and not any(tail[length - len(body) - 1] if tail else "-"):
            length = margins.without_trailing_blanks(blank_records(columns)[:length])
    if length < len(body):
        columns = [replace(column, cells=column.cells.iloc[:length]) for column in columns]
    _report_errors(columns)
    notes = [grid.page.note, "with a header" if names else "without a header"]
    notes += ["with decimal commas"] * (spelling.decimal == ",")
    notes += [f"setting aside {' and '.join(around)}"] * bool(around)
    placement = Placement(grid.page, first, used, around)
    return Sheet(columns, None, names is not None, grid.page.separator, tuple(notes), placement)
