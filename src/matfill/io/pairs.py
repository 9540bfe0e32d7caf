"""Reading a file of (row id, column id) pairs for a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from matfill.data import ids
from matfill.data.observations import SIDES
from matfill.errors import InputError, show
from matfill.frames.columns import Column, typed_ids
from matfill.frames.layout import without_blank_records
from matfill.frames.sheet import Sheet
from matfill.io.read import naming, read_sheet


@dataclass(frozen=True)
class Pairs:
    labels: tuple[pd.Index, pd.Index]
    names: tuple[Any, Any]
    description: str


def _is_known(cell: Any, known: pd.Index) -> bool:
    try:
        return bool(typed_ids(pd.Index([str(cell).strip()]), known).isin(known)[0])
    except ValueError:
        return False


def _looks_like_names(sheet: Sheet, known: tuple[pd.Index, pd.Index]) -> bool:
    """Whether the first record, which has no number to give it away, is a header rather than a pair."""
    return not any(_is_known(column.cells.iloc[0], labels) for column in sheet.columns[:2] for labels in known)


def _labels(column: Column, known: pd.Index, side: str) -> pd.Index:
    labels = column.labels(known)
    # In a CSV that matfill wrote, an id may have an apostrophe.
    if column.from_text and ids.kind(known) == "text" and column.may_hold(b"'"):
        bare = labels.str.removeprefix("'")
        labels = labels.where(labels.isin(known) | ~bare.isin(known), bare)
    if column.from_text and ids.kind(known) == "numbers" and ids.kind(labels) != "numbers" and len(labels):
        at = next(at for at, label in enumerate(labels) if isinstance(label, str))
        raise InputError(
            f"{column.place(at)}: the {side} ids are numbers, such as {show(known[0])}, but {labels[at]!r} is not"
        )
    return labels


def read_pairs(
    path: Path,
    known: tuple[pd.Index, pd.Index],
    names: tuple[Any, ...],
    *,
    row: Any = None,
    col: Any = None,
    **spelling: Any,
) -> Pairs:
    """The ids, in the types of `known`: from the columns named, else those called `names`, else the first two."""
    with naming(path):
        header = spelling.pop("header", None)
        sheet = without_blank_records(read_sheet(path, header=header, **spelling))
        if header is None and sheet.from_text and len(sheet.columns) > 1:
            # A model knows its ids, which settles what the text alone cannot.
            if sheet.header and all(
                _is_known(column.name, labels) for column, labels in zip(sheet.columns, known, strict=False)
            ):
                sheet = without_blank_records(read_sheet(path, header=False, **spelling))
            elif (
                not sheet.header
                and all(ids.kind(labels) == "text" for labels in known)
                and _looks_like_names(sheet, known)
            ):
                sheet = without_blank_records(read_sheet(path, header=True, **spelling))
        present = {str(column.name).casefold() for column in sheet.columns if sheet.header}
        wanted = [
            given or (name if str(name).casefold() in present else None)
            for given, name in zip((row, col), names, strict=False)
        ]
        found = [
            None if name is None else sheet.find(name, option)
            for name, option in zip(wanted, ("row", "col"), strict=True)
        ]
        free = iter(sheet.without([column for column in found if column]))
        first, second = (column or next(free, None) for column in found)
        if first is None or second is None:
            raise InputError("a file of pairs needs two columns, of row ids and of column ids")
        labels = _labels(first, known[0], SIDES[0]), _labels(second, known[1], SIDES[1])
    titles = (first.name, second.name) if sheet.header else (names[0] or "row", names[1] or "col")
    roles = f"{len(sheet):,} pairs, rows from {show(first.name)}, columns from {show(second.name)}"
    return Pairs(labels, titles, "; ".join(filter(None, [", ".join(sheet.notes), roles])))
