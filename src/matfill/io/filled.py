"""A table as it was read, with values in its holes, ready to be written."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matfill.arrays import Array
from matfill.data.types import NUMBER, ColumnType
from matfill.errors import InputError, some
from matfill.frames.columns import Column
from matfill.frames.dtypes import Filling, filled_series
from matfill.frames.fill import filled_arrow_table
from matfill.frames.layout import Long, Wide
from matfill.frames.numerals import Spelling
from matfill.frames.spell import spelt_numbers
from matfill.frames.typed import holes as holes_of
from matfill.io.delimited import Delimited
from matfill.io.grid import Placement
from matfill.io.output import Output
from matfill.io.workbook import Worksheet

_LABEL = ColumnType("category")
_PLAIN = r"^\s*-?(0|[1-9]\d{0,14})([.,]\d{1,17})?\s*$"  # a number that loses nothing but zeros at its end


@dataclass(frozen=True)
class Rounding:
    """How a file's numbers are filled. By position in the sheet: a fill's typical error, and the holes' limit."""

    errors: Mapping[int, float]
    limits: Mapping[int, float | Array]
    whole: bool = True  # whether a column of whole numbers gets whole numbers


def _spelt(filling: Filling, at: int, rounding: Rounding) -> list[str]:
    column, kind, holes, values = filling
    if not kind.is_number:
        return filling.text()
    limits = np.full(len(values), np.nan) if column.limits is None else column.limits[holes]
    limits = np.where(np.isnan(limits), np.broadcast_to(rounding.limits.get(at, np.nan), len(holes))[holes], limits)
    return spelt_numbers(column, values, rounding.errors.get(at, 0.0), limits, rounding.whole)


def _with_text(column: Column, text: pa.Array) -> Column:
    """The same column with other cells, in which only the usual marks stand for a missing value."""
    cells = pd.Series(pd.arrays.ArrowExtensionArray(text))
    return replace(column, cells=cells, spelling=Spelling(column.spelling.decimal, dayfirst=column.spelling.dayfirst))


def _numbers(column: Column) -> Any:
    """Whole numbers as integers, with all their digits."""
    numbers = column.parsed[0]
    if column.is_boolean:
        return pd.array(numbers, "Float64").astype("boolean")
    known = pc.if_else(np.isnan(numbers), None, pc.utf8_trim_whitespace(column.text))
    if pc.all(pc.match_substring_regex(known, r"^-?\d{1,18}$")).as_py():
        return pd.Int64Dtype().__from_arrow__(known.cast(pa.int64()))
    return numbers


def _are_plain_numbers(column: Column) -> bool:
    """Whether text can be stored as numbers. Codes such as 02100, and versions 1.1 and 1.10, cannot."""
    known = ~np.isnan(column.parsed[0])
    words = pc.unique(column.text.filter(known))
    if column.parsed[1].any() or column.limits is not None or not len(words):
        return False
    plain = pc.all(pc.match_substring_regex(words, _PLAIN)).as_py()
    return bool(plain) and len(words) == len(np.unique(column.parsed[0][known]))


def _is_matrix_column(kind: ColumnType) -> bool:
    return kind.is_number or (kind.levels is not None and kind.levels.dtype.kind in "biuf")


@dataclass(frozen=True)
class Filled:
    """A table with its `fillings`, by position in its sheet. They go into the file as it was given, where they can."""

    table: Long | Wide
    fillings: dict[int, Filling]
    rounding: Rounding

    @property
    def page(self) -> Any:
        """What the table was read from: `Delimited` text, a `Worksheet`, or an Arrow table."""
        origin = self.table.sheet.origin
        return origin.page if isinstance(origin, Placement) else origin

    @property
    def surroundings(self) -> list[str]:
        """What the file holds besides the table."""
        origin, others = self.table.sheet.origin, self.page.others if isinstance(self.page, Worksheet) else []
        return (origin.around if isinstance(origin, Placement) else []) + [f"the sheets {some(others)}"] * bool(others)

    @property
    def labelled(self) -> list[Any]:
        """The names of the filled columns that a matrix of numbers cannot hold."""
        pairs = zip(self.table.values, self.table.types, strict=True) if isinstance(self.table, Wide) else ()
        return [column.name for column, kind in pairs if not _is_matrix_column(kind)]

    @property
    def frame(self) -> pd.DataFrame:
        return self.converted.frame

    @cached_property
    def _words(self) -> dict[int, list[str]]:
        return {at: _spelt(filling, at, self.rounding) for at, filling in self.fillings.items()}

    def _cells(self, at: int, rows: Array) -> tuple[int, Array]:
        """The column and the records on the page of some of a column's cells."""
        sheet = self.table.sheet
        return sheet.origin.columns[at], sheet.origin.first + sheet.columns[at].cells.index.to_numpy()[rows]

    def own_text(self) -> Iterator[str]:
        changes = [(*self._cells(at, filling.holes), self._words[at]) for at, filling in self.fillings.items()]
        return self.page.with_cells(changes)

    def own_arrow(self) -> pa.Table:
        return filled_arrow_table(self.page, self.fillings, not self.rounding.whole)

    def own_workbook(self) -> bytes:
        from matfill.io.xlsx import Change, Package

        changes = []
        for at, filling in self.fillings.items():
            column, known = self._cells(at, ~filling.holes)
            given = self.page.values(column, known)
            typed = [row for row, value in zip(known, given, strict=True) if not isinstance(value, str)]
            like, holes = next(map(int, typed or known), None), self._cells(at, filling.holes)[1].tolist()
            changes.append(Change(column, holes, self._cell_values(at, given), like))
        package = Package(self.page.data)
        package.fill(self.page.name, changes)
        return package.saved()

    def _cell_values(self, at: int, given: list[Any]) -> list[Any]:
        """A column's fills, of the type that its `given` cells have in the worksheet."""
        filling, words = self.fillings[at], self._words[at]
        if given and all(isinstance(value, str) for value in given):
            return words
        if filling.kind.kind == "date":
            return list(filling.dates().to_pydatetime())
        if filling.kind.is_number and not (filling.column.is_boolean and self.rounding.whole):
            return _with_text(filling.column, pa.array(words, pa.large_string())).parsed[0].tolist()
        labels = dict(zip(filling.column.text.filter(~filling.holes).to_pylist(), given, strict=True))
        return [labels.get(word, word) for word in words]

    def _typed(self, at: int, column: Column, kind: ColumnType | None, is_id: bool) -> Any:
        """A column of text, for a format that has types. Its cells become numbers only where that loses nothing."""
        if kind is not None and kind.is_number:
            return _numbers(column)
        if not isinstance(self.page, Worksheet):
            return _numbers(column) if not is_id and _are_plain_numbers(column) else column.cells.array
        held = set(map(type, self.page.values(*self._cells(at, ~holes_of(self.table.sheet.columns[at], _LABEL)))))
        if held and (held <= {int, float} or held == {bool}):
            return _numbers(column)
        if held and held <= {datetime.date, datetime.datetime}:
            return pd.to_datetime(column.cells.mask(holes_of(column, _LABEL)).astype(object), format="ISO8601").array
        return column.cells.array

    def _stored(self, at: int) -> Any:
        """A column of a format that has types."""
        column, filling = self.table.sheet.columns[at], self.fillings.get(at)
        if filling and not self.rounding.whole and column.cells.dtype.kind in "iu" and filling.kind.is_number:
            filling = filling._replace(column=replace(column, cells=column.cells.astype("Float64")))
        return (filled_series(filling) if filling else column.cells).array

    @cached_property
    def converted(self) -> Output:
        """The table alone, for another format than its own."""
        table, sheet, page = self.table, self.table.sheet, self.page
        if isinstance(table, Wide):
            kinds, labels = dict(zip(map(id, table.values), table.types, strict=True)), [id(table.row)]
        else:
            kinds, labels = {id(table.value): NUMBER}, [id(table.row), id(table.col)]
        typed, text = {}, []
        for at, column in enumerate(sheet.columns):
            if not column.from_text:
                typed[at] = self._stored(at)
                continue
            text.append(column.text)
            if filling := self.fillings.get(at):
                text[at] = pc.replace_with_mask(
                    text[at], pa.array(filling.holes), pa.array(self._words[at], text[at].type)
                )
            typed[at] = self._typed(at, _with_text(column, text[at]), kinds.get(id(column)), id(column) in labels)
        frame = pd.DataFrame(typed, sheet.index).set_axis([column.name for column in sheet.columns], axis=1)
        matrix = frame.iloc[
            :,
            [
                at
                for at, column in enumerate(sheet.columns)
                if id(column) in kinds and _is_matrix_column(kinds[id(column)])
            ],
        ]
        holes = {at: filling.holes for at, filling in self.fillings.items()}
        output = Output(frame, text, sheet.header, sheet.separator, matrix, holes)
        if isinstance(page, Delimited):
            return replace(output, encoding=page.encoding, mark=page.mark)
        return replace(output, name=page.name) if isinstance(page, Worksheet) else output


def stacked(tables: Sequence[Filled]) -> Output:
    """The table with its holes and then its imputations, one below the other, as R's `mice::as.mids` reads them."""
    first = tables[0].converted
    if taken := [name for name in (".imp", ".id") if name in first.frame.columns]:
        raise InputError(f"the table has a column {taken[0]!r} already, which the stacked form needs; rename it")
    outputs = [_with_holes(first), *(table.converted for table in tables)]
    frame = pd.concat([output.frame.reset_index(drop=not output.is_indexed) for output in outputs], ignore_index=True)
    numbers = np.indices((len(outputs), len(first.frame))).reshape(2, -1)
    frame.insert(0, ".imp", numbers[0])
    frame.insert(1, ".id", numbers[1] + 1)
    text = [pa.concat_arrays(parts) for parts in zip(*(output.text or [] for output in outputs), strict=True)]
    text = [*(pa.array(frame[name]).cast(pa.string()) for name in (".imp", ".id")), *text] if text else []
    added = frame.shape[1] - first.frame.shape[1]
    holes = {added + at: np.tile(own, len(outputs)) & (numbers[0] > 0) for at, own in first.holes.items()}
    return replace(first, frame=frame, text=text, header=True, matrix=None, holes=holes)


def _with_holes(output: Output) -> Output:
    """A filled table with its holes again. In text they are NA, which R reads as missing in a column of any type."""
    frame, text = output.frame.copy(), list(output.text or [])
    for at, holes in output.holes.items():
        frame.isetitem(at, frame.iloc[:, at].mask(holes).array)
        if text:
            whole = pa.concat_arrays([text[at]])  # Arrow 18's `if_else` garbles a slice
            text[at] = pc.if_else(holes, pa.scalar("NA", whole.type), whole)
    return replace(output, frame=frame, text=text)
