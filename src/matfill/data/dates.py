"""Dates and periods, from the ways in which people spell them."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from matfill.arrays import Array
from matfill.errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ZONE = r"z|utc|gmt|[+-]\d\d(?::?\d\d)?"
_TIME = rf"(?:(?:t|,? +)\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:{_ZONE})?)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{{4}}|\d\d)({_TIME})"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_NAMED_MONTH = rf"(?:[a-z]+,? )?(?:{_DAY}[-./ ]*{_MONTH}[-,/ ]*(?:\d\d)?\d\d|{_MONTH} {_DAY},? \d{{4}}){_TIME}"
_CODE = r"(?:\d\d?-\d\d?-|\d\.\d\d?\.|\d\d\.\d\.)\d\d"  # such as 10-11-12 and 1.2.10, which are seldom dates
DAY_NAME = re.compile(r"(?i)day|date([_ ]?time)?")  # of a column whose numbers may be dates
SERIAL_EPOCH = pd.Timestamp("1899-12-30")  # from which spreadsheets count days
_SERIALS = 10_000, 73_051  # 1927 to 2099
SURE_SERIALS = 25_569  # 1970. With only a column's name to go by, less is likelier to count days from another start
# A period's spelling, how to respell it as text of the format that follows, and its frequency.
_PERIODS = [
    (r"(\d{4})(?:[-/]|-?m)(\d\d)", r"\1-\2", "%Y-%m", "M"),
    (r"(\d\d?)/(\d{4})", r"\2-\1", "%Y-%m", "M"),
    (r"([a-z]{3})[a-z]*\.?[- ](\d{4})", r"\2-\1", "%Y-%b", "M"),
    (r"(\d{4})[- ]([a-z]{3})[a-z]*", r"\1-\2", "%Y-%b", "M"),
    (r"([a-z]{3})-(\d\d)", r"\2-\1", "%y-%b", "M"),
    (r"(\d{4})[- ]?q([1-4])", r"\1-\2", "%Y-%m", "Q"),
    (r"q([1-4])[-/ ](\d{4})", r"\2-\1", "%Y-%m", "Q"),
    (r"(\d{4})-?w(\d\d)", r"\1-\2-1", "%G-%V-%u", "W"),
]


class AmbiguousDates(InputError):
    """Every date would also be one with its day and month swapped."""


def _all_match(text: pd.Index, pattern: str) -> bool:
    pattern, known = f"(?i)^(?:{pattern})$", text.dropna()
    if not len(known) or not re.match(pattern, known[0]):
        return False
    return bool(pc.all(pc.match_substring_regex(pa.array(known), pattern)).as_py())


def _respelt(text: pd.Index, pattern: str, replacement: str) -> pd.Index:
    words = pc.replace_substring_regex(pa.array(text, from_pandas=True), f"(?i)^(?:{pattern})$", replacement)
    return pd.Index(words.to_pandas())


def _year_first(text: pd.Index, dayfirst: bool | None) -> pd.Index:
    if dayfirst is None:
        first, second = (_respelt(text, _YEAR_LAST, part).dropna().astype(int) for part in (r"\1", r"\2"))
        if max(first.max(), second.max()) <= 12 and (first != second).any():
            raise AmbiguousDates(
                f"the date {text.dropna()[first != second][0]!r} could have its day or its month first; "
                "write dates as YYYY-MM-DD, or read the file with `dayfirst=True` or `dayfirst=False`"
            )
        dayfirst = bool(first.max() > 12)
    text = _respelt(text, _YEAR_LAST, r"\3-\2-\1\4" if dayfirst else r"\3-\1-\2\4")
    return _respelt(_respelt(text, r"((?:69|[7-9]\d)-.*)", r"19\1"), r"(\d\d-.*)", r"20\1")  # as POSIX has it


def are_serials(numbers: Array, least: int = _SERIALS[0]) -> bool:
    """Whether all could be dates as a spreadsheet counts them, such as 45376 for 25 March 2024."""
    return bool(len(numbers) and least <= numbers.min() and numbers.max() < _SERIALS[1])


def _from_serials(numbers: Array) -> pd.DatetimeIndex:
    return SERIAL_EPOCH + pd.to_timedelta(np.rint(numbers * 86400).astype(np.int64), "s")


def _serials_among(text: pd.Index) -> Array:
    found = pc.match_substring_regex(pa.array(text, pa.large_string(), from_pandas=True), r"^\d{5}(\.\d+)?$")
    found = found.fill_null(False).to_numpy(zero_copy_only=False)
    return found & are_serials(np.asarray(text[found], float))


def numbered_dates(labels: pd.Index) -> pd.Index:
    """Numbers that are said to be dates, such as 20240325 and 45376, as dates. Other ids stay as they are."""
    with suppress(ValueError, TypeError):
        if labels.dtype.kind not in "Mm" and are_serials(numbers := np.asarray(labels, float), SURE_SERIALS):
            return _from_serials(numbers).rename(labels.name)
        if labels.dtype.kind == "i" and labels.min() >= 10**7:
            return pd.to_datetime(labels.astype(str), format="%Y%m%d")
    return labels


def read_dates(text: pd.Index, dayfirst: bool | None = None) -> pd.DatetimeIndex:
    """Dates in one spelling. They keep their offset from UTC if they all have the same, and are otherwise put in UTC.

    Raises ValueError for other text, and `AmbiguousDates` if day and month could be swapped.
    """
    if (serial := _serials_among(text)).any():
        dates = pd.Series(_from_serials(np.asarray(text[serial], float)), np.flatnonzero(serial))
        if text[~serial].notna().any():  # a spreadsheet shows some dates as numbers if they lose their format
            dates = pd.concat([dates, pd.Series(read_dates(text[~serial], dayfirst), np.flatnonzero(~serial))])
        return pd.DatetimeIndex(dates.reindex(range(len(text))), name=text.name)
    forms = ["ISO8601"]
    if _all_match(text, _YEAR_LAST):
        text = _year_first(text, dayfirst)
    if _all_match(text, _YEAR_FIRST) or _all_match(text, _NAMED_MONTH):
        forms += [guess_datetime_format(text.dropna()[0]) or "ISO8601", "mixed"]  # the last is slow
    for form in forms[:-1]:
        with suppress(ValueError):
            dates = pd.to_datetime(text, format=form, utc=True)
            break
    else:
        if "mixed" in forms and _all_match(text, _YEAR_FIRST):  # or it would take a 13th month for the day
            pd.to_datetime(_respelt(text, r"(\d+)\D(\d+)\D(\d+).*", r"\1-\2-\3"), format="%Y-%m-%d")
        dates = pd.to_datetime(text, format=forms[-1], utc=True)
    zones = _respelt(text, rf".*:\d\d(?:\.\d+)? ?(?:[ap]m ?)?({_ZONE})|.*", r"\1").dropna().unique()
    if not any(zones):
        return dates.tz_localize(None)
    return dates.tz_convert(pd.Timestamp(f"2000-01-01 00:00{zones[0]}").tz) if len(zones) == 1 else dates


def _periods(text: pd.Index) -> pd.PeriodIndex | None:
    for pattern, replacement, form, frequency in _PERIODS:
        if _all_match(text, pattern):
            starts = pd.to_datetime(_respelt(text, pattern, replacement), format=form)
            if frequency == "Q":
                return pd.PeriodIndex.from_fields(year=list(starts.year), quarter=list(starts.month), freq="Q")
            seasons = len(text) > 1 and ((starts.year + 1) % 100 == starts.month).all()  # 2001-02, 2002-03
            days = form == "%y-%b" and starts.year.nunique() > starts.month.nunique()  # Jan-01, Jan-02
            return None if seasons or days else starts.to_period(frequency)
    return None


def dated(ids: pd.Index, dayfirst: bool | None = None) -> pd.Index:
    """Ids as a DatetimeIndex or PeriodIndex if all of them are dates or periods, and otherwise as they are."""
    values = ids.astype(ids.categories.dtype) if isinstance(ids, pd.CategoricalIndex) and not ids.hasnans else ids
    if not len(ids) or isinstance(values, (pd.DatetimeIndex, pd.PeriodIndex)):
        return values
    try:
        if values.inferred_type in ("date", "datetime", "datetime64"):
            zones = {getattr(each, "tzinfo", None) for each in values}
            return pd.to_datetime(values.astype(object), utc=len(zones) > 1).rename(ids.name)
        if values.inferred_type != "string" or _all_match(values, _CODE):
            return ids
        if any(_all_match(values, each) for each in (_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH)):
            return read_dates(values, dayfirst).rename(ids.name)
        return ids if (periods := _periods(values)) is None else periods.rename(ids.name)
    except AmbiguousDates:
        raise
    except ValueError, OverflowError:
        return ids


def dated_like(labels: pd.Index, known: pd.Index, dayfirst: bool | None = None) -> pd.Index:
    """Labels in the type and time zone of `known`, if those are dates or periods and the labels can be read as such."""
    if not isinstance(known, (pd.DatetimeIndex, pd.PeriodIndex)) or labels.dtype == known.dtype or not len(labels):
        return labels
    try:
        found = dated(labels, dayfirst)
    except AmbiguousDates:
        readings = (dated_like(labels, known, first) for first in (True, False))
        if len(fitting := [each for each in readings if each.isin(known).all()]) != 1:
            raise
        return fitting[0]
    with suppress(ValueError):
        if found.inferred_type == "string":  # such as 20200131, or a year
            found = pd.PeriodIndex(found, freq=known.freq) if isinstance(known, pd.PeriodIndex) else read_dates(found)
    if isinstance(known, pd.PeriodIndex):
        return found.to_period(known.freq) if isinstance(found, pd.DatetimeIndex) and found.tz is None else found
    found = found.to_timestamp() if isinstance(found, pd.PeriodIndex) else found
    if not isinstance(found, pd.DatetimeIndex):
        return labels
    if found.tz is not None:
        return found.tz_convert(known.tz)
    zoned = found.tz_localize(known.tz, ambiguous="NaT", nonexistent="NaT")
    if (unclear := zoned.isna() & found.notna()).any():
        raise InputError(f"{found[unclear][0]} lies in a change of the clocks in {known.tz}; add its offset from UTC")
    return zoned
