"""Spelling a fill the way that a column of text spells its known cells."""

import re
import warnings
from itertools import repeat

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from matfill.arrays import Array
from matfill.data.dates import SERIAL_EPOCH, are_serials
from matfill.data.types import DAY, ColumnType
from matfill.frames.columns import Column
from matfill.frames.numerals import SIGN, plain_text
from matfill.frames.typed import dates_of, entries

_SAMPLE = 1000  # known cells from which a column's spelling is taken
_DECIMALS_FROM = 30  # known cells; a table may have thousands of columns
_STEP = 0.3  # of the error, at most. Rounding to it adds 0.3² / 12 to the squared error, or 0.4% to the error
_DIGITS = 10  # of the column's spread, for a fill without error
_FLOAT_DIGITS = 15


def spelt_labels(column: Column, kind: ColumnType, values: Array) -> list[str]:
    assert kind.levels is not None
    words = np.array([str(level) for level in kind.levels], object)
    codes, first = np.unique(entries(column, kind), return_index=True)
    known = ~np.isnan(codes)
    seen = column.text.take(first[known])
    words[codes[known].astype(int)] = (pc.utf8_trim_whitespace(seen) if column.from_text else seen).to_pylist()
    return list(words[np.clip(np.rint(values), 0, len(words) - 1).astype(int)])


def spelt_dates(column: Column, dates: pd.DatetimeIndex) -> list[str]:
    """In a format that gives the column's own text, with or without leading zeros; failing that, in ISO 8601."""
    if (known := dates_of(column)) is not None and len(at := np.flatnonzero(known.notna())[:_SAMPLE]):
        words = pc.utf8_trim_whitespace(column.text.take(at)).to_pylist()
        if are_serials(column.parsed[0][at]):
            return [f"{days:.10g}" for days in (dates - SERIAL_EPOCH) / DAY]
        with warnings.catch_warnings(action="ignore"):  # of a day that comes first
            guesses = [guess_datetime_format(word, first) for word in words[:20] for first in (False, True)]
        short = [mark.join(order) for mark in "/.-" for order in (("%m", "%d", "%y"), ("%d", "%m", "%y"))]
        for form in dict.fromkeys(guess.replace("%z", "Z") for guess in (*guesses, *short) if guess):
            for zeros in "(?!)", r"(?<![\d:])0(?=\d)":
                if [re.sub(zeros, "", word) for word in known[at].strftime(form)] == words:
                    return [re.sub(zeros, "", word) for word in dates.strftime(form)]
        if re.search(r":\d\d(\.\d+)? ?(Z|[+-]\d\d:?\d\d)$", words[0]):  # these were converted to UTC
            return list(dates.strftime("%Y-%m-%dT%H:%M:%SZ"))
    return list(dates.strftime("%Y-%m-%d" if (dates == dates.normalize()).all() else "%Y-%m-%d %H:%M:%S"))


def _own_decimals(column: Column) -> int:
    """As many as nine in ten of the known cells get by with."""
    at = np.flatnonzero(~np.isnan(column.parsed[0]))
    words = plain_text(column.without_unit(column.text.take(at[:: 1 + len(at) // _DECIMALS_FROM]))).to_pylist()
    parts = (word.lower().partition("e") for word in words)
    places = [len(digits.partition(column.spelling.decimal)[2]) - int(power or 0) for digits, _, power in parts]
    return max(sorted(places)[len(places) * 9 // 10], 0) if places else 0


def dressed(column: Column, words: list[str]) -> list[str]:
    """Plain numbers with a column's decimal mark, mark for thousands, and unit or sign for percent or currency."""
    decimal, sizes = column.spelling.decimal, np.nan_to_num(np.abs(column.parsed[0]), nan=-1)
    largest = column.text[int(sizes.argmax())].as_py().strip() if sizes.max() >= 0 else ""
    before, after = re.search(rf"(?:{SIGN})\s*(?=[-(.,\d])", largest), re.search(rf"\s*(?:{SIGN})$", largest)
    if group := re.search(rf"\d([^\w{decimal}])\d{{3}}", largest):
        words = [re.sub(r"\d+", lambda digits: f"{int(digits[0]):_}", word, count=1) for word in words]
    if before or after:
        start, end = (found[0] if found else "" for found in (before, after))
        words = ["-" * word.startswith("-") + start + word.lstrip("-") + end for word in words]
    marks = str.maketrans({".": decimal, "_": group[1] if group else ""})
    words = [word.translate(marks) for word in words] if group or decimal != "." else words
    return [word + column.unit for word in words] if column.unit else words


def spelt_numbers(column: Column, values: Array, error: float, limits: Array, whole: bool) -> list[str]:
    """With the column's decimals, or more if the fills' `error` is small beside those.

    If `whole`, a column of whole numbers gets whole numbers. A fill that is below its limit (NaN for none) stays so,
    and does not become 0.
    """
    if whole and column.is_boolean:
        return spelt_labels(column, ColumnType("category", pd.Index([False, True])), values)
    known = column.parsed[0][~np.isnan(column.parsed[0])]
    own = _own_decimals(column)
    if whole and len(known) and (known == np.rint(known)).all():
        places = 0
    else:
        size = max(np.abs(values).max(), np.abs(known).max(initial=0)) or 1.0
        spread = np.ptp(np.r_[known, values]) or size
        most = max(int(min(_DIGITS - np.floor(np.log10(spread)), _FLOAT_DIGITS - np.floor(np.log10(size)))) - 1, 0)
        needed = int(np.ceil(-np.log10(_STEP * error))) if 0 < error < np.inf else most
        places = min(max(own, needed, int(not whole)), max(most, min(own, most + 5)))
    words = list(map(float.__format__, values.tolist(), repeat(f"z.{places}f")))
    for at in np.flatnonzero(values < limits):
        value, limit, digits = values[at], limits[at], places
        if not digits and np.floor(value) > 0:
            words[at] = f"{min(np.rint(value), np.ceil(limit) - 1):.0f}"
            continue
        if value:  # two significant digits, since such values are read on a log scale
            digits = max(digits, 1 - int(np.floor(np.log10(abs(value)))))
        while round(float(value), int(digits)) >= limit:
            digits += 1
        words[at] = f"{value:z.{digits}f}"
    if error <= 0 and places > own:
        words = [re.sub(r"\.?0+$", "", word) if "." in word else word for word in words]
    return dressed(column, words)
