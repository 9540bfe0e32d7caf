"""Editing the XML of an xlsx workbook.

Libraries that load and save a workbook drop what they do not model, such as formulas' results, shapes and parts of
charts. Here all but the filled cells and their styles is copied as it is.
"""

import copy
import datetime
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from lxml import etree
from xlsxwriter.utility import xl_cell_to_rowcol
from xlsxwriter.utility import xl_rowcol_to_cell as cell_name

from matfill.errors import InputError, count, warn

SHADE = "FFF2CC"  # of filled cells: a pale yellow
_PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True)
_BEFORE_CALCULATION = "sheets", "functionGroups", "externalReferences", "definedNames"  # the schema's order


class Change(NamedTuple):
    """New `values` for some `rows` of a column, in the format for numbers of the cell in the row `like`."""

    column: int
    rows: list[int]
    values: list[Any]
    like: int | None


def _new(parent: Any, tag: str, **attributes: str) -> Any:
    """An element at the end of `parent`, in its namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def _numbered(parent: Any, tag: str) -> Iterator[tuple[int, Any]]:
    """A sheet's rows or a row's cells, by position from 0. One that does not state its place follows the last."""
    at = -1
    for element in parent.iterchildren(f"{{*}}{tag}"):
        place = element.get("r")
        at = at + 1 if not place else int(place) - 1 if tag == "row" else xl_cell_to_rowcol(place)[1]
        yield at, element


class Package:
    """The files in a workbook's zip. Those that are parsed are written anew."""

    def __init__(self, data: bytes) -> None:
        self._zip, self._parsed = zipfile.ZipFile(io.BytesIO(data)), dict[str, Any]()
        self._book = next(part for kind, part in self._related("").values() if kind == "officeDocument")

    def _related(self, part: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and the name of each part that this one refers to."""
        folder, name = posixpath.split(part)
        links = etree.fromstring(self._zip.read(posixpath.join(folder, "_rels", f"{name}.rels")), _PARSER)
        return {
            link.get("Id"): (
                posixpath.basename(link.get("Type")),
                posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/"),
            )
            for link in links.iterchildren("{*}Relationship")
        }

    def _root(self, part: str) -> Any:
        if part not in self._parsed:
            self._parsed[part] = etree.fromstring(self._zip.read(part), _PARSER)
        return self._parsed[part]

    def _sheet(self, name: str) -> str:
        sheet = next(each for each in self._root(self._book).iter("{*}sheet") if each.get("name") == name)
        return self._related(self._book)[next(link for key, link in sheet.items() if key.endswith("}id"))][1]

    def _is_set(self, setting: str, key: str) -> bool:
        return any(each.get(key) in ("1", "true") for each in self._root(self._book).iterchildren(f"{{*}}{setting}"))

    def formulas_without_results(self, name: str) -> dict[tuple[int, int], str]:
        """By row and column. Programs that cannot calculate store nothing, or 0 everywhere with a wish to calculate."""
        if not re.search(rb"<(\w+:)?f[ >]", self._zip.read(part := self._sheet(name))):
            return {}
        cells = [formula.getparent() for formula in self._root(part).iterfind("{*}sheetData/{*}row/{*}c/{*}f")]
        if not (self._is_set("calcPr", "fullCalcOnLoad") and all(cell.findtext("{*}v") == "0" for cell in cells)):
            cells = [cell for cell in cells if not cell.findtext("{*}v") and cell.get("t") not in ("str", "inlineStr")]
        return {xl_cell_to_rowcol(cell.get("r")): f"={cell.findtext('{*}f')}" for cell in cells if cell.get("r")}

    def fill(self, name: str, changes: list[Change]) -> None:
        """Put values in cells and shade them. A formula stays, and is calculated anew when the workbook is opened."""
        rows, formulas = self._rows(name, changes), []
        shaded = self._shading()
        for column, places, values, like in changes:
            model = "0" if like is None else rows[like][column].get("s", "0")
            for row, value in zip(places, values, strict=True):
                if (cell := rows[row][column]).find("{*}f") is not None:
                    formulas.append((row, column))
                    continue
                style = shaded(cell.get("s", model), model)
                cell.clear()
                cell.attrib.update({"r": cell_name(row, column), "s": style})
                self._put(cell, value)
        if formulas:
            warn(
                f"{count(len(formulas), 'hole')} in the workbook, as in {cell_name(*min(formulas))}, are the results "
                "of formulas, which are left as they are. To have them filled, write another format"
            )
        book = self._root(self._book)
        if (calculation := book.find("{*}calcPr")) is None:
            before = list(book.iterchildren(*(f"{{*}}{tag}" for tag in _BEFORE_CALCULATION)))[-1]
            before.addnext(calculation := _new(book, "calcPr"))
        calculation.set("fullCalcOnLoad", "1")

    def _rows(self, name: str, changes: list[Change]) -> dict[int, dict[int, Any]]:
        """The cells of the rows that the changes refer to. A file leaves out empty rows and cells, which are added."""
        wanted: dict[int, list[int]] = {}
        for change in changes:
            for row in (*change.rows, *([] if change.like is None else [change.like])):
                wanted.setdefault(row, []).append(change.column)
        data = self._root(self._sheet(name)).find("{*}sheetData")
        rows, found = dict(_numbered(data, "row")), {}
        for at, columns in wanted.items():
            row = rows[at] = rows[at] if at in rows else _new(data, "row")
            cells = found[at] = dict(_numbered(row, "c"))
            cells |= {column: _new(row, "c") for column in set(columns) - set(cells)}
            for column, cell in cells.items():
                cell.set("r", cell_name(at, column))
            row.attrib.pop("spans", None)
            row[:] = [*(cells[column] for column in sorted(cells)), *row.iterchildren("{*}extLst")]
        for at, row in rows.items():
            row.set("r", str(at + 1))
        if list(rows) != sorted(rows):
            data[:] = [rows[at] for at in sorted(rows)]
        return found

    def _shading(self) -> Any:
        """A function from a cell's style, and another whose format for numbers it takes, to a new, shaded style."""
        parts = [part for kind, part in self._related(self._book).values() if kind == "styles"]
        if not parts:
            raise InputError("the workbook has no styles to shade cells with; save it from a spreadsheet program")
        fills, styles = (self._root(parts[0]).find(f"{{*}}{tag}") for tag in ("fills", "cellXfs"))
        while len(fills) < 2:  # Excel reserves the first two
            _new(_new(fills, "fill"), "patternFill", patternType="gray125" if len(fills) == 2 else "none")
        _new(_new(_new(fills, "fill"), "patternFill", patternType="solid"), "fgColor", rgb=f"FF{SHADE}")
        fills.set("count", str(len(fills)))

        @cache
        def shaded(own: str, model: str) -> str:
            styles.append(style := copy.deepcopy(styles[int(own)]))
            style.attrib.update({"fillId": str(len(fills) - 1), "applyFill": "1", "applyNumberFormat": "1"})
            style.set("numFmtId", styles[int(model)].get("numFmtId", "0"))
            styles.set("count", str(len(styles)))
            return str(len(styles) - 1)

        return shaded

    def _put(self, cell: Any, value: Any) -> None:
        if isinstance(value, datetime.date):
            epoch = datetime.datetime(*((1904, 1, 1) if self._is_set("workbookPr", "date1904") else (1899, 12, 30)))
            moment = value if isinstance(value, datetime.datetime) else datetime.datetime.combine(value, epoch.time())
            value = (moment - epoch) / datetime.timedelta(days=1)
        elif isinstance(value, datetime.time):
            value = (value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6) / 86400
        elif isinstance(value, datetime.timedelta):
            value = value / datetime.timedelta(days=1)
        if isinstance(value, str):
            cell.set("t", "inlineStr")
            _new(_new(cell, "is"), "t").text = re.sub(r"[\0-\x08\x0b-\x1f]", lambda c: f"_x{ord(c[0]):04X}_", value)
        else:
            cell.set("t", "b" if isinstance(value, bool) else "n")
            _new(cell, "v").text = repr(float(value)).removesuffix(".0")

    def saved(self) -> bytes:
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for part in self._zip.namelist():
                if part in self._parsed:
                    archive.writestr(part, etree.tostring(self._parsed[part], encoding="UTF-8", standalone=True))
                else:
                    archive.writestr(part, self._zip.read(part))
        return file.getvalue()
