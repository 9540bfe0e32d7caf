"""A workbook's sheet as a grid of cells, which remembers their types."""

import datetime
import io
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from matfill.errors import InputError, count, some, warn
from matfill.io.grid import Grid
from matfill.io.source import Source
from matfill.limits import require_memory

_CELL_BYTES = 40.0  # in the lists of values and of text, for an empty cell too


def _as_text(cell: Any) -> str | None:
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return str(getattr(cell, "value", cell)) or None  # an error, such as #DIV/0!, has its text in `value`


def _load(data: bytes, name: str | None, merged: bool) -> tuple[Any, list[str]]:
    """The sheet with this name, or else the only visible one that holds a table; and all the sheets' names."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            names = [
                each.name
                for each in book.sheets_metadata
                if each.typ == SheetTypeEnum.WorkSheet
                and (each.name == name or (name is None and each.visible == SheetVisibleEnum.Visible))
            ]
            if name is not None and not names:
                raise InputError(f"`sheet=` is {name!r}, but the sheets are {some(book.sheet_names)}")
            sheets = [book.get_sheet_by_name(each, load_merged_cells=merged) for each in names]
            every = book.sheet_names
    except CalamineError as error:
        raise InputError(f"this is not a readable workbook ({error})") from None
    sheets = [sheet for sheet in sheets if sheet.start is not None]
    if not sheets:
        raise InputError("there are no entries: the workbook is empty")
    sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets  # and not a page of remarks
    if len(sheets) > 1:
        raise InputError(f"the sheets {some(sheet.name for sheet in sheets)} all hold data; choose one with `sheet=`")
    return sheets[0], every


class Worksheet:
    """`cells` are Python's values, by row and column from A1. `others` are the names of the other sheets."""

    separator = None

    def __init__(self, source: Source, name: str | None) -> None:
        self.data, merged = source.read(), source.kind != ".ods"
        self.kind = source.kind if self.data.startswith(b"PK") else ".xls"
        sheet, names = _load(self.data, name, merged)
        self.name, self.note = sheet.name, f"sheet {sheet.name!r}"
        self.others = [each for each in names if each != sheet.name]
        require_memory(_CELL_BYTES * (sheet.end[0] + 1) * (sheet.end[1] + 1), f"the cells of {self.note}")
        self.cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merged else []:
            for row in self.cells[top + 1 : bottom + 1]:  # a label beside several rows belongs to each
                row[left : left + 1] = self.cells[top][left : left + 1]
        if self.kind in (".xlsx", ".xlsm"):
            self._show_formulas()

    def _show_formulas(self) -> None:
        """A formula without a result would look like a hole or a zero, so it is read as its text."""
        from matfill.io.xlsx import Package, cell_name

        formulas = Package(self.data).formulas_without_results(self.name)
        for (row, column), formula in formulas.items():
            self.cells += [[] for _ in range(row + 1 - len(self.cells))]
            self.cells[row] += [""] * (column + 1 - len(self.cells[row]))
            self.cells[row][column] = formula
        if formulas:
            warn(
                f"the workbook stores no result for {count(len(formulas), 'formula')}, as in "
                f"{cell_name(*min(formulas))}, so they are text to matfill. To use their results, "
                "open the workbook in a spreadsheet program and save it"
            )

    def grid(self) -> Grid:
        width = max(map(len, self.cells))
        columns = zip(*(row + [""] * (width - len(row)) for row in self.cells), strict=True)
        text = {str(at): pa.array(list(map(_as_text, cells)), pa.large_string()) for at, cells in enumerate(columns)}
        return Grid(self, pa.table(text))

    def line(self, record: int) -> int:
        return record + 1

    def values(self, column: int, records: Iterable[int]) -> list[Any]:
        return [self.cells[record][column] for record in records]
