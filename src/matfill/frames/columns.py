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
from matfill.data.dates import dated, dated_like, read_dates
from matfill.errors import InputError, show
from matfill.reals import require_real

ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"})  # of spreadsheets
MISSING = ERRORS | {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "\u2013", "\u2014", r"\n"}
_END = r"([eE][+-]?\d+)?$|^(?i:[+-]?inf(inity)?)$"
NUMBER = {
    ".": r"^[+-]?((\d+|\d{1,3}([, ']\d{3})+|\d\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)" + _END,
    ",": r"^[+-]?((\d+|\d{1,3}([. ']\d{3})+)(,\d*)?|,\d+)" + _END,
}
_CURRENCY = "(?:[A-Za-z]{0,2}[$]|[\u00a2-\u00a5\u20a0-\u20bf])"
SIGN = f"{_CURRENCY}|%"
# Accountants put a negative amount in brackets.
_UNSIGNED = {
    rf"^(?:\({_CURRENCY} *|{_CURRENCY} *\()(.*)\)$": r"-\1",
    rf"^([+-]?){_CURRENCY} *([+-]?[.,]?\d)": r"\1\2",
    rf"(\d) *(?:{SIGN})$": r"\1",
}
_PLAIN = {0x2212: "-", 0xA0: " ", 0x202F: " ", 0x2009: " ", 0x2019: "'"}  # the typeset minus and marks for thousands
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"


@dataclass
class Spelling:
    """How a file writes its cells. All its columns share one."""

    decimal: str = "."
    missing: frozenset[str] = MISSING
    dayfirst: bool | None = None

    def is_missing(self, cell: str) -> bool:
        return cell.lower() in self.missing


def reads_as_number(cell: str) -> bool:
    cell = cell.translate(_PLAIN)
    if re.search(SIGN, cell):
        for pattern, replacement in _UNSIGNED.items():
            cell = re.sub(pattern, replacement, cell)
    return any(re.match(pattern, cell) for pattern in NUMBER.values())


def may_hold(text: pa.Array, *marks: bytes) -> bool:
    """A quick look at the bytes behind some text, which may include those of a title and the header."""
    data = bytes(text.buffers()[2] or b"")
    return any(mark in data for mark in marks)


def _may_have_signs(text: pa.Array) -> bool:
    return may_hold(text, b"%", b"$", b"\xc2", b"\xe2")


def plain_text(text: pa.Array) -> pa.Array:
    """Numbers without padding, typeset marks, or signs for percent and currency."""
    text = pc.utf8_trim_whitespace(text)
    if _may_have_signs(text):
        for code, plain in _PLAIN.items():
            text = pc.replace_substring(text, chr(code), plain)
        for pattern, replacement in _UNSIGNED.items():
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _parse(text: pa.Array, spelling: Spelling) -> tuple[Array, Array]:
    """The cells as numbers, and which of them are neither a number nor a mark for missing."""
    if (spelling.decimal, spelling.missing) == (".", MISSING):
        try:
            if len(text) > 1000:  # a cast that fails is slow in proportion to the cells that fail
                pc.cast(text[:1000], pa.float64())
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


def typed_ids(text: pd.Index, like: pd.Index | None = None, dayfirst: bool | None = None) -> pd.Index:
    """Ids that were read as text: in the type of `like`, or else integers if all of them round-trip."""
    wanted = None if like is None else ids.kind(like)
    if wanted == "text" or not len(text):
        return text
    if like is None:
        whole = pc.all(pc.match_substring_regex(pa.array(text, pa.string()), _INTEGER)).as_py()
        return text.astype(np.int64) if whole else text
    if wanted in ("dates", "periods"):
        return dated_like(text, dated(like), dayfirst)
    spelt = {str(label): label for label in like} if like.dtype.kind not in "iu" else {}
    whole = re.compile(r"0|-?[1-9]\d{0,38}" if wanted == "numbers" else "(?!)")
    return ids.as_index([spelt.get(word, int(word) if whole.fullmatch(word) else word) for word in text])


def parse_dates(text: pd.Index, dayfirst: bool | None = None) -> pd.DatetimeIndex:
    """As `read_dates`, in UTC and without a time zone."""
    dates = read_dates(text, dayfirst)
    return dates if dates.tz is None else dates.tz_convert(None)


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
        array = pa.array((self.cells if is_text else self.cells.astype("string")).array)
        array = array if array.type == pa.large_string() else array.cast(pa.large_string())
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array

    @cached_property
    def parsed(self) -> tuple[Array, Array]:
        """The cells as numbers (NaN where there is none), and which cells hold something else."""
        dtype = self.cells.dtype
        if not self.from_text and (dtype.kind in "biuf" or pd.api.types.infer_dtype(self.cells) == "boolean"):
            numbers = self.cells.to_numpy(float, na_value=np.nan)
            if self.spelling.missing != MISSING:
                numbers = np.where(
                    self.cells.isin(pd.to_numeric(list(self.spelling.missing), "coerce")), np.nan, numbers
                )
            return numbers, np.zeros(len(numbers), bool)
        require_real(self.cells, f"the column {show(self.name)}")
        if dtype.kind in "mM" or self.is_nested:
            return np.full(len(self.cells), np.nan), self.cells.notna().to_numpy()
        numbers, stray = _parse(self.text, self.spelling)
        if self.from_text and stray.any() and np.isnan(numbers).all() and self.is_boolean:
            true = pc.match_substring(self.text, "true", ignore_case=True).fill_null(False)
            return np.where(stray, true.to_numpy(zero_copy_only=False), np.nan), np.zeros(len(stray), bool)
        return numbers, stray if not stray.any() or self.limits is None else stray & np.isnan(self.limits)

    @cached_property
    def is_nested(self) -> bool:
        """Whether the cells are lists or the like, which cannot be compared, or bytes."""
        if isinstance(dtype := self.cells.dtype, pd.ArrowDtype):
            return bool(pa.types.is_nested(dtype.pyarrow_dtype))
        held = pd.api.types.infer_dtype(self.cells) if dtype == "object" else ""
        return held == "bytes" or (held.startswith("mixed") and not all(map(pd.api.types.is_hashable, self.cells)))

    @cached_property
    def is_boolean(self) -> bool:
        """Whether the cells are booleans, or a file's TRUE and FALSE."""
        if not self.from_text:
            dtype = self.cells.dtype
            return bool(dtype.kind == "b" or (dtype == "object" and pd.api.types.infer_dtype(self.cells) == "boolean"))
        if not may_hold(self.text, b"RUE", b"rue", b"ALSE", b"alse"):
            return False
        words = pc.utf8_lower(pc.utf8_trim_whitespace(pc.unique(self.text).drop_null()))
        known = set(words.to_pylist()) - self.spelling.missing
        return bool(known) and known <= {"true", "false"}

    @cached_property
    def is_code(self) -> bool:
        """Whether the cells are text of digits that a number would lose: leading zeros, or more than fifteen."""
        if self.cells.dtype.kind in "biufcmM" or (np.floor(self.parsed[0]) < self.parsed[0]).any():
            return False
        return bool(pc.any(pc.match_substring_regex(self.text, r"^\s*(0\d+|\d{16,})\s*$")).as_py())

    @cached_property
    def limits(self) -> Array | None:
        """The limit in each cell such as <0.05, and NaN in the others. None if there is no such cell."""
        if not self.censored or not may_hold(self.text, b"<"):
            return None
        text = pc.utf8_trim_whitespace(self.text)
        bare = pc.if_else(pc.starts_with(text, "<"), pc.utf8_slice_codeunits(text, 1), None)
        limits = _parse(bare, Spelling(self.spelling.decimal))[0]
        return np.where(np.isfinite(limits), limits, np.nan) if np.isfinite(limits).any() else None

    @property
    def _holds_integers(self) -> bool:
        """By its type, which spares a long table's ids from being converted."""
        return isinstance(self.cells.dtype, np.dtype) and self.cells.dtype.kind in "iu"

    @cached_property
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
        if self.cells.dtype.kind not in "biuf" and _may_have_signs(self.text):
            self._refuse_mixed_signs(np.flatnonzero(np.abs(numbers) > 0))
        return numbers

    def _refuse_mixed_signs(self, known: Array) -> None:
        """Dollars beside euros, or 30% beside 0.5. An amount without a sign is taken to be in the others' currency."""
        signs = pc.extract_regex(self.text.take(known), f"(?P<sign>{SIGN}|$)").field("sign")
        found = pc.unique(signs).to_pylist()
        if len(found := found if "%" in found else list(filter(None, found))) > 1:
            one, other = (int(known[pc.index(signs, sign).as_py()]) for sign in found[:2])
            raise InputError(
                f"{self.place(other)}, column {show(self.name)}: {show(self.cells.iloc[other])} is not in the unit of "
                f"{show(self.cells.iloc[one])}. Use one unit, or leave the column out with `ignore=`"
            )

    def factorize(self, like: pd.Index | None = None) -> tuple[Array, pd.Index]:
        """Each cell's position among the column's distinct ids, and those ids, sorted."""
        if not self.from_text:
            self._refuse_blank(self.cells.isna().to_numpy() if self.cells.hasnans else None)
            codes, found = ids.factorize(self.cells, show(self.name))
            return ids.relabelled(codes, found, found if like is None else dated_like(found, like))
        coded = pc.dictionary_encode(self.text.fill_null(""))
        codes, words = coded.indices.to_numpy(), pd.Index(pc.utf8_trim_whitespace(coded.dictionary).to_pandas())
        self._refuse_blank((words == "")[codes] if "" in words else None)
        recoded, distinct = ids.factorize(typed_ids(words, like, self.spelling.dayfirst), show(self.name))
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
            return pd.Series(parse_dates(words, self.spelling.dayfirst))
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
