"""From a grid of text to a sheet: the title, the header and the decimal mark."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from matfill.errors import InputError, count, show, some
from matfill.frames.columns import NUMBER, Column, Spelling, plain_text, reads_as_number
from matfill.frames.sheet import Sheet
from matfill.io.delimited import Grid

_TOP = 200  # records that the header is compared with; of a very wide table, a tenth as many
_YEARS = range(1800, 2201)


def _title_length(top: list[list[str]]) -> int:
    """How many leading records are empty, or are text that fills far less of the width than the record below."""
    for at, cells in enumerate(top):
        words = [cell for cell in cells if cell]
        below = max((sum(map(bool, later)) for later in top[at + 1 : at + 6]), default=0)
        sparse = len(words) < below and (len(words) == 1 or (2 * len(words) <= below and len(words) <= 3))
        if words and not (sparse and not any(map(reads_as_number, words))):
            return at
    return len(top)


def _is_header(first: list[str], rest: list[list[str]], spelling: Spelling) -> bool:
    labels, foreign = [], 0
    for at, cell in enumerate(first):
        below = [cells[at] for cells in rest if not spelling.is_missing(cells[at])]
        numbers = [text for text in below if reads_as_number(text.lstrip("< "))]
        if not below or 2 * len(numbers) <= len(below):
            continue
        if not spelling.is_missing(cell) and not reads_as_number(cell.lstrip("< ")):
            return True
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
    if len(steps) == 1 and (len(labels) > 3 or all(label in _YEARS for label in labels)):
        raise InputError(f"the first row ({some(first)}) could be a header or data; say which with `header=`")
    return False


def _has_comma(column: Column) -> bool:
    """In its bytes, which may include those of a title and the header."""
    return bool(np.any(np.frombuffer(column.text.buffers()[2] or b"", np.uint8) == ord(",")))


def _decimal_mark(columns: list[Column]) -> str:
    """The mark that the numbers settle on. In 1,234 the comma could be either mark, so it settles nothing."""
    only: dict[str, str] = {}
    for column in columns if any(map(_has_comma, columns)) else []:
        words = pc.utf8_ltrim(plain_text(column.text), "< ")  # a limit of detection is spelt like a number
        point, comma = (pc.match_substring_regex(words, NUMBER[mark]) for mark in ".,")
        if 2 * (pc.sum(pc.or_(point, comma)).as_py() or 0) < len(words) - words.null_count:
            continue
        zero = pc.match_substring_regex(words, r"^[+-]?0[.,]")
        has_comma = pc.match_substring(words, ",")
        found = {
            ".": pc.and_(point, pc.or_(pc.invert(comma), pc.and_not(zero, has_comma))),
            ",": pc.and_(comma, pc.or_(pc.invert(point), pc.and_(zero, has_comma))),
            "": pc.and_(pc.and_(point, comma), has_comma),
        }
        for mark, mask in found.items():
            if mark not in only and (at := pc.index(mask, True).as_py()) >= 0:
                only[mark] = f"{words[at].as_py()!r} ({column.place(at)}, column {show(column.name)})"
    either = only.pop("", None)
    if len(only) == 2:
        raise InputError(f"{only['.']} has a decimal point, but {only[',']} has a decimal comma; use one or the other")
    if either and not only:
        raise InputError(f"the comma in {either} could mark decimals or thousands; say which with `decimal=`")
    return next(iter(only), ".")


def to_sheet(grid: Grid, header: bool | None, decimal: str | None, spelling: Spelling) -> Sheet:
    head = grid.body.slice(0, _TOP if grid.body.num_columns < 500 else _TOP // 10).to_pydict().values()
    top = [[(cell or "").strip() for cell in cells] for cells in zip(*head, strict=True)]
    above = [[cell.strip() for cell in cells] for cells in grid.above]
    names: list[str] | None = None
    skip = _title_length(top) if header is not False else 0
    rest = [cells for cells in top[skip + 1 :] if any(cells)]
    if skip == len(top):
        raise InputError("there are no entries: no line has more than one cell")
    named = _is_header(top[skip], rest, spelling) if header is None else header
    if named:
        names, skip = top[skip], skip + 1
    elif (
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

    body = grid.body.slice(skip)

    def place(record: int) -> str:
        return f"line {grid.line(skip + record)}"

    labels = list(range(1, body.num_columns + 1)) if names is None else names
    columns = [
        Column(name, pd.Series(pd.arrays.ArrowExtensionArray(cells)), place, spelling, from_text=True)
        for name, cells in zip(labels, body.columns, strict=True)
        if name != "" or cells.null_count < len(cells)
    ]
    spelling.decimal = decimal or _decimal_mark(columns)
    titles = len(above) + sum(any(cells) for cells in top[: max(skip - named, 0)])
    notes = [grid.note, "with a header" if names else "without a header"]
    notes += ["with decimal commas"] * (spelling.decimal == ",") + [f"below {count(titles, 'title line')}"] * bool(
        titles
    )
    return Sheet(columns, None, names is not None, grid.separator, tuple(notes))
