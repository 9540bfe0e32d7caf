"""Writing a table as a new xlsx workbook. What a cell cannot hold exactly is written as text."""

import datetime
import decimal
import io
import math
from typing import Any

import pandas as pd
import xlsxwriter

from matfill.errors import InputError, show
from matfill.io.output import Output
from matfill.io.spelt import as_text
from matfill.io.xlsx import SHADE

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_LARGEST_WHOLE = 10**15  # Excel keeps fifteen digits
_FIRST_DAY = datetime.date(1900, 3, 1)  # before it, Excel's calendar is wrong


class _Exact(float):
    """XlsxWriter formats a number with sixteen digits, and some need seventeen."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self).upper().removesuffix(".0")


def _holds_exactly(value: Any) -> bool:
    if isinstance(value, datetime.datetime):
        finer = value.microsecond % 1000 or getattr(value, "nanosecond", 0)
        return value.tzinfo is None and value.date() >= _FIRST_DAY and not finer
    if isinstance(value, datetime.date):
        return value >= _FIRST_DAY
    if isinstance(value, decimal.Decimal):
        return value.is_finite() and decimal.Decimal(f"{float(value):.15g}") == value
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int) and abs(value) < _LARGEST_WHOLE


def _values(cells: pd.Series) -> tuple[list[Any], str]:
    """A column's values, all as text if any must be, and their format."""
    if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:  # by their own digits, or 0.1 would be 0.10000000149
        cells = as_text(cells).cast("float64").to_pandas()
    values = cells.astype(object).where(cells.notna(), None).tolist()
    known = [value for value in values if value is not None]
    if not all(map(_holds_exactly, known)):
        text = as_text(cells).to_pylist()
        if max(map(len, filter(None, text)), default=0) > _LONGEST_TEXT:
            raise InputError(f"a cell of {show(cells.name)} is too long for a worksheet; write CSV or Parquet")
        keeps = (isinstance(value, float) and math.isfinite(value) for value in values)
        return [value if kept else word for value, word, kept in zip(values, text, keeps, strict=True)], "General"
    if not any(isinstance(value, datetime.date) for value in known):
        return values, "General"
    times = {value.time() for value in known if isinstance(value, datetime.datetime)} - {datetime.time()}
    return values, "yyyy-mm-dd" + " hh:mm:ss" * bool(times) + ".000" * any(time.microsecond for time in times)


def new_workbook(output: Output) -> bytes:
    frame = output.flat()
    if len(frame) > _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        raise InputError(f"{len(frame):,} x {frame.shape[1]:,} cells do not fit on a worksheet; write CSV or Parquet")
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        named = output.name and len(output.name) < 32 and not set(output.name) & set("[]:*?/\\'")
        sheet, levels = book.add_worksheet(output.name if named else None), frame.shape[1] - output.frame.shape[1]
        for at, (name, cells) in enumerate(frame.items()):
            if output.header:
                sheet.write_string(0, at, str(name), book.add_format({"bold": True}))
            values, form = _values(cells)
            plain, shaded = (book.add_format({"num_format": form, **more}) for more in ({}, {"bg_color": f"#{SHADE}"}))
            holes = output.holes.get(at - levels, [False] * len(values))
            for row, (value, hole) in enumerate(zip(values, holes, strict=True), output.header):
                style = shaded if hole else plain
                if isinstance(value, str):  # and never a formula or a link
                    sheet.write_string(row, at, value, style)
                elif isinstance(value, (float, decimal.Decimal)):
                    sheet.write_number(row, at, _Exact(value), style)
                elif value is not None:
                    sheet.write(row, at, value, style)
    return file.getvalue()
