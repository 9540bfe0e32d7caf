"""A table's column, read as numbers, ids or dates on request. Nothing is guessed from a sample."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "\u2013", "\u2014"})
NUMBER = {
    ".": r"^[+-]?((\d+|\d{1,3}([, ']\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?$|^(?i:[+-]?inf(inity)?)$",
    ",": r"^[+-]?((\d+|\d{1,3}([. ']\d{3})+)(,\d*)?|,\d+)([eE][+-]?\d+)?$|^(?i:[+-]?inf(inity)?)$",
}
_PLAIN = {0x2212: "-", 0xA0: " ", 0x202F: " ", 0x2019: "'"}  # the typeset minus and marks for thousands
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"


@dataclass
class Spelling:
    """How a file writes its cells. All its columns share one."""

    decimal: str = "."
    missing: frozenset[str] = MISSING

    def is_missing(self, cell: str) -> bool:
        return cell.lower() in self.missing


def reads_as_number(cell: str) -> bool:
    return any(re.match(pattern, cell.translate(_PLAIN)) for pattern in NUMBER.values())


def plain_text(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        for code, plain in _PLAIN.items():
            text = pc.replace_substring(text, chr(code), plain)
    return text


def _parse(text: pa.Array, spelling: Spelling) -> tuple[Array, Array]:
    """The cells as numbers, and which of them are neither a number nor a mark for missing."""
    if spelling == Spelling():
        try:
            pc.cast(text[:1000], pa.float64())  # a cast that fails is slow in proportion to the cells that fail
            return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False), np.zeros(len(text), bool)
        except pa.ArrowInvalid:
            pass
    coded = pc.dictionary_encode(text.fill_null(""))
    words = pc.utf8_lower(plain_text(coded.dictionary))
    missing = pc.is_in(words, pa.array(sorted(spelling.missing))).to_numpy(zero_copy_only=False)
    good = pc.match_substring_regex(words, NUMBER[spelling.decimal])
    digits = pc.replace_substring_regex(
        pc.if_else(good, words, None), "[, ']" if spelling.decimal == "." else "[. ']", ""
    )
    numbers = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64()).to_numpy(zero_copy_only=False)
    marks = [float(mark.replace(",", ".")) for mark in spelling.missing if re.fullmatch(r"-?\d+([.,]\d+)?", mark)]
    missing |= np.isin(numbers, marks)
    codes = coded.indices.to_numpy()
    return np.where(missing, np.nan, numbers)[codes], (np.isnan(numbers) & ~missing)[codes]


def typed_ids(text: pd.Index, like: pd.Index | None = None) -> pd.Index:
    """Ids that were read as text: in the type of `like`, or else integers if all of them round-trip."""
    wanted = None if like is None else ids.kind(like)
    if wanted == "text" or not len(text):
        return text
    if like is None:
        whole = pc.all(pc.match_substring_regex(pa.array(text, pa.string()), _INTEGER)).as_py()
        return text.astype(np.int64) if whole else text
    if wanted == "dates":
        return parse_dates(text)
    spelt = {str(label): label for label in like} if like.dtype.kind != "i" else {}
    found = [spelt.get(word, int(word) if wanted == "numbers" and re.match(_INTEGER, word) else word) for word in text]
    return ids.as_index(found)


def parse_dates(text: pd.Index) -> pd.DatetimeIndex:
    """Dates in any one spelling. Raises ValueError for other text, and InputError if day and month could be swapped."""
    try:
        return pd.DatetimeIndex(pd.to_datetime(text, format="ISO8601", utc=True)).tz_localize(None)
    except ValueError:
        if not text.dropna().str.contains(r"\d+[-/. ]+\w+[-/., ]+\d\d", regex=True).all():
            raise
    day_first, month_first = (
        pd.DatetimeIndex(pd.to_datetime(text, format="mixed", dayfirst=first, utc=True)).tz_localize(None)
        for first in (True, False)
    )
    swappable = day_first.notna() & (day_first != month_first)
    if not swappable.any():
        return day_first
    pairs = text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]").astype(float).max().to_numpy()
    if (pairs[0] > 12) != (pairs[1] > 12):
        return day_first if pairs[0] > 12 else month_first
    raise InputError(
        f"the date {text[swappable][0]!r} could have its day or its month first; write dates as YYYY-MM-DD"
    )


@dataclass
class Column:
    """`cells` hold text as a file had it if `from_text`, and otherwise a frame's own values.

    If `censored`, a cell such as <0.05 is a hole with a limit, and otherwise it is no number.
    """

    name: Any
    cells: pd.Series
    place: Callable[[int], str]
    spelling: Spelling = field(default_factory=Spelling)
    from_text: bool = False
    censored: bool = False

    @cached_property
    def text(self) -> pa.Array:
        is_text = isinstance(self.cells.dtype, (pd.StringDtype, pd.ArrowDtype))
        array = pa.array((self.cells if is_text else self.cells.astype("string")).array, pa.large_string())
        array = array.cast(pa.large_string())  # older pandas leaves a dictionary as it is
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array

    @cached_property
    def parsed(self) -> tuple[Array, Array]:
        """The cells as numbers (NaN where there is none), and which cells hold something else."""
        dtype = self.cells.dtype
        if dtype.kind in "biuf" or pd.api.types.infer_dtype(self.cells) == "boolean":
            numbers = self.cells.to_numpy(float, na_value=np.nan)
            if self.spelling.missing != MISSING:
                numbers = np.where(
                    self.cells.isin(pd.to_numeric(list(self.spelling.missing), "coerce")), np.nan, numbers
                )
            return numbers, np.zeros(len(numbers), bool)
        if dtype.kind in "cmM":
            return np.full(len(self.cells), np.nan), self.cells.notna().to_numpy()
        numbers, stray = _parse(self.text, self.spelling)
        return numbers, stray if not stray.any() or self.limits is None else stray & np.isnan(self.limits)

    @cached_property
    def limits(self) -> Array | None:
        """The limit in each cell such as <0.05, and NaN in the others. None if there is no such cell."""
        if not self.censored or not np.any(np.frombuffer(self.text.buffers()[2] or b"", np.uint8) == ord("<")):
            return None
        text = pc.utf8_trim_whitespace(self.text)
        bare = pc.if_else(pc.starts_with(text, "<"), pc.utf8_slice_codeunits(text, 1), None)
        limits = _parse(bare, Spelling(self.spelling.decimal))[0]
        return np.where(np.isfinite(limits), limits, np.nan) if np.isfinite(limits).any() else None

    @property
    def _holds_integers(self) -> bool:
        """By its type, which spares a long table's ids from being converted."""
        return isinstance(self.cells.dtype, np.dtype) and self.cells.dtype.kind in "iu"

    @property
    def is_numeric(self) -> bool:
        """Whether the column is meant to hold numbers, though a stray cell may not."""
        if self._holds_integers:
            return True
        numbers, stray = self.parsed
        return bool(not stray.any() or np.count_nonzero(~np.isnan(numbers)) >= np.count_nonzero(stray) / 2)

    @cached_property
    def is_whole(self) -> bool:
        """Whether every cell holds an integer."""
        if self._holds_integers:
            return True
        numbers = self.parsed[0]
        return bool(np.all(numbers[:64] == np.rint(numbers[:64])) and np.all(numbers == np.rint(numbers)))

    def numbers(self) -> Array:
        numbers, stray = self.parsed
        for bad, problem in (stray, "is not a number"), (np.isinf(numbers), "is infinite"):
            if bad.any():
                at = int(bad.argmax())
                raise InputError(
                    f"{self.place(at)}, column {show(self.name)}: {show(self.cells.iloc[at])} {problem}. "
                    "Correct it, name it in `missing=`, or leave the column out with `ignore=`"
                    + ". If the column holds labels, say so in `types=`"
                    * self.censored
                )
        return numbers

    def factorize(self, like: pd.Index | None = None) -> tuple[Array, pd.Index]:
        """Each cell's position among the column's distinct ids, and those ids, sorted."""
        if not self.from_text:
            self._refuse_blank(self.cells.isna().to_numpy() if self.cells.hasnans else None)
            return ids.factorize(self.cells, show(self.name))
        coded = pc.dictionary_encode(self.text.fill_null(""))
        codes, words = coded.indices.to_numpy(), pd.Index(pc.utf8_trim_whitespace(coded.dictionary).to_pandas())
        self._refuse_blank((words == "")[codes] if "" in words else None)
        recoded, distinct = ids.factorize(typed_ids(words, like), show(self.name))
        return recoded[codes], distinct

    def labels(self, like: pd.Index | None = None) -> pd.Index:
        codes, distinct = self.factorize(like)
        return distinct[codes].rename(self.name)

    def _refuse_blank(self, blank: Array | None) -> None:
        if blank is not None:
            raise InputError(f"{self.place(int(blank.argmax()))}, column {show(self.name)}: the id is missing")

    def typed(self) -> pd.Series:
        """The cells as numbers, dates or text, whichever all of them are."""
        if not self.from_text and ids.kind(pd.Index(self.cells)) != "text":
            return self.cells
        if self.is_numeric and not self.parsed[1].any():
            return pd.Series(self.parsed[0])
        words = pd.Index(pc.utf8_trim_whitespace(self.text).to_pandas())
        words = words.where(~words.str.lower().isin(self.spelling.missing - {"none"}))
        try:
            return pd.Series(parse_dates(words))
        except InputError as error:
            raise InputError(f"column {show(self.name)}: {error}") from None
        except (ValueError, OverflowError):
            return pd.Series(words)


def find(columns: Sequence[Column], name: Any, option: str) -> Column:
    """The column with this name; failing that, with this name in another letter case."""
    for key in (lambda label: label), (lambda label: str(label).strip().casefold()):
        matches = [column for column in columns if key(column.name) == key(name)]
        if len(matches) > 1:
            raise InputError(f"`{option}=` is {show(name)}, and more than one column has that name")
        if matches:
            return matches[0]
    names = ", ".join(show(column.name) for column in columns[:12]) + (", ..." if len(columns) > 12 else "")
    raise InputError(f"`{option}=` is {show(name)}, but the columns are {names}")
