"""A table's column, read as numbers, ids or dates on request. Nothing is guessed from a sample."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.dates import dated, dated_like, read_dates
from matfill.errors import InputError, show
from matfill.frames.numerals import (
    MEASURE,
    MISSING,
    SIGN,
    SIGN_BYTES,
    Spelling,
    may_hold,
    parse_numbers,
    reads_as_number,
    units_of,
)
from matfill.reals import require_real

__all__ = ["FEW_LEVELS", "Column", "find", "parse_dates", "reads_as_number", "typed_ids"]


FEW_LEVELS = 20  # a column that mixes digits and letters may hold as many labels. With more, it is meant as numbers
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_TO_FLOAT = pc.CastOptions.safe(pa.float64())
_ARROW_TEXT = pd.ArrowDtype(pa.large_string())
_TRIAL = 1000  # cells that are tried as numbers before all are


def _are_few_labels(numbers: Array) -> bool:
    known = numbers[~np.isnan(numbers)]
    return len(pd.unique(known)) <= min(FEW_LEVELS, len(known) // 2)


def typed_ids(text: pd.Index, like: pd.Index | None = None, dayfirst: bool | None = None) -> pd.Index:
    """Ids that were read as text: in the type of `like`, or else integers if all of them round-trip."""
    wanted = None if like is None else ids.kind(like)
    if wanted == "text" or not len(text):
        return text
    if like is None or like.dtype.kind == "i":
        if pc.all(pc.match_substring_regex(words := pa.array(text, pa.large_string()), _INTEGER)).as_py():
            return pd.Index(words.cast(pa.int64()).to_numpy(zero_copy_only=False), name=text.name)
        if like is None:
            return text
    if wanted in ("dates", "periods"):
        return dated_like(text, dated(like), dayfirst)
    spelt = {str(label): label for label in like} if like.dtype.kind not in "iu" else {}
    whole = re.compile(r"0|-?[1-9]\d{0,38}" if wanted == "numbers" else "(?!)")
    return ids.as_index([spelt.get(word, int(word) if whole.fullmatch(word) else word) for word in text])


def parse_dates(text: pd.Index, dayfirst: bool | None = None) -> pd.DatetimeIndex:
    """As `read_dates`, in UTC and without a time zone."""
    dates = read_dates(text, dayfirst)
    return dates if dates.tz is None else dates.tz_convert(None)


class _cached[T]:
    """As `cached_property`, without the lock that in Python 3.11 keeps columns from being read in parallel."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, column: Column, owner: type) -> T:
        vars(column)[self.compute.__name__] = found = self.compute(column)
        return found


class _Cells:
    """A column's `cells`. Arrow's text becomes a series on first use, which thousands of columns would wait for."""

    def __set__(self, column: Column, cells: pd.Series | pa.ChunkedArray) -> None:
        column._given, column.dtype = cells, _ARROW_TEXT if isinstance(cells, pa.ChunkedArray) else cells.dtype

    def __get__(self, column: Column, owner: type) -> pd.Series:
        if isinstance(column._given, pa.ChunkedArray):
            column._given = pd.Series(pd.arrays.ArrowExtensionArray(column._given), copy=False)
        return column._given


@dataclass
class Column:
    """`cells` hold text as a file had it if `from_text`, and otherwise a frame's own values.

    If `censored`, a cell such as <0.05 is a hole with a limit, and otherwise it is no number.
    """

    name: Any
    cells: _Cells = _Cells()
    place: Callable[[int], str] = str
    spelling: Spelling = field(default_factory=Spelling)
    from_text: bool = False
    censored: bool = False
    dtype: Any = field(init=False)
    _given: Any = field(init=False, repr=False)

    def as_censored(self) -> Column:
        """The same column with `censored` set. What is known of its text is not worked out again."""
        other = Column(self.name, self._given, self.place, self.spelling, self.from_text, censored=True)
        vars(other).update({name: vars(self)[name] for name in ("coded", "_floats") if name in vars(self)})
        return other

    @_cached
    def _chunks(self) -> pa.ChunkedArray:
        """The cells as text, in the pieces in which they were read."""
        if isinstance(self._given, pa.ChunkedArray):
            return self._given
        is_text = isinstance(self.dtype, (pd.StringDtype, pd.ArrowDtype))
        array = pa.array((self.cells if is_text else self.cells.astype("string")).array).cast(pa.large_string())
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])

    @_cached
    def text(self) -> pa.Array:
        return self._chunks.combine_chunks()

    @_cached
    def coded(self) -> tuple[Array, pa.Array]:
        """Each cell's position among the distinct texts, and those. An absent cell has the empty text."""
        coded = pc.dictionary_encode(self._chunks, null_encoding="encode").combine_chunks()
        return coded.indices.to_numpy(), coded.dictionary.fill_null("")

    @_cached
    def _floats(self) -> Array | None:
        """The cells as numbers, if all of them are absent or spelt as a program spells numbers."""
        text = self._chunks
        try:
            if len(text) > _TRIAL:
                pc.cast(text[:_TRIAL], options=_TO_FLOAT)  # a cast that fails is slow in proportion to its failures
                if not text.null_count and pc.all(pc.ascii_is_decimal(text[:_TRIAL])).as_py():  # likely to repeat
                    return pc.cast(self.coded[1], options=_TO_FLOAT).to_numpy()[self.coded[0]]
            return pc.call_function("cast", [text], _TO_FLOAT).to_numpy()
        except pa.ArrowInvalid:
            return None

    def blanks(self) -> Array:
        """Which cells hold nothing but spaces."""
        if self._floats is not None:
            return self._chunks.is_null().to_numpy()
        return pc.equal(pc.utf8_trim_whitespace(self.coded[1]), "").to_numpy(zero_copy_only=False)[self.coded[0]]

    def may_hold(self, *marks: bytes) -> bool:
        """Whether the text may hold one of these marks, which are in no plain number."""
        return self._floats is None and may_hold(self.coded[1], *marks)

    @_cached
    def units(self) -> list[str]:
        """The units, with any space before them, if the known cells are numbers with units, as in 49.1 mm."""
        return units_of(self.coded[1], self.spelling) if self._is_spelt and self._floats is None else []

    @property
    def unit(self) -> str:
        """The column's unit, if it has just one."""
        return self.units[0] if len(self.units) == 1 else ""

    def without_unit(self, words: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(pc.utf8_trim_whitespace(words), MEASURE, r"\1") if self.unit else words

    @_cached
    def parsed(self) -> tuple[Array, Array]:
        """The cells as numbers (NaN where there is none), and which cells hold something else."""
        dtype, spelling = self.dtype, self.spelling
        if not self.from_text:
            if dtype.kind in "biuf" or pd.api.types.infer_dtype(self.cells) == "boolean":
                numbers = self.cells.to_numpy(float, na_value=np.nan)
                if spelling.missing != MISSING:
                    numbers = np.where(
                        self.cells.isin(pd.to_numeric(list(spelling.missing), "coerce")), np.nan, numbers
                    )
                return numbers, np.zeros(len(numbers), bool)
            require_real(self.cells, f"the column {show(self.name)}")
            if dtype.kind in "mM" or self.is_nested:
                return np.full(len(self.cells), np.nan), self.cells.notna().to_numpy()
        if self._floats is not None and (spelling.decimal, spelling.missing) == (".", MISSING):
            return self._floats, np.zeros(len(self._floats), bool)
        codes, words = self.coded
        numbers, stray = parse_numbers(self.without_unit(words), spelling)
        if self.from_text and stray.any() and self.is_boolean:
            true = pc.match_substring(words, "true", ignore_case=True).to_numpy(zero_copy_only=False)
            return np.where(stray, true, np.nan)[codes], np.zeros(len(codes), bool)
        return numbers[codes], stray[codes] if self.limits is None else stray[codes] & np.isnan(self.limits)

    @_cached
    def is_nested(self) -> bool:
        """Whether the cells are lists or the like, which cannot be compared, or bytes."""
        if isinstance(dtype := self.dtype, pd.ArrowDtype):
            return bool(pa.types.is_nested(dtype.pyarrow_dtype))
        held = pd.api.types.infer_dtype(self.cells) if dtype == "object" else ""
        return held == "bytes" or (held.startswith("mixed") and not all(map(pd.api.types.is_hashable, self.cells)))

    @_cached
    def is_boolean(self) -> bool:
        """Whether the cells are booleans, or a file's TRUE and FALSE."""
        if not self.from_text:
            dtype = self.dtype
            return bool(dtype.kind == "b" or (dtype == "object" and pd.api.types.infer_dtype(self.cells) == "boolean"))
        if not self.may_hold(b"RUE", b"rue", b"ALSE", b"alse"):
            return False
        words = pc.utf8_lower(pc.utf8_trim_whitespace(self.coded[1]))
        known = set(words.to_pylist()) - self.spelling.missing
        return bool(known) and known <= {"true", "false"}

    @_cached
    def is_code(self) -> bool:
        """Whether the cells are text of digits that a number would lose: leading zeros, or more than fifteen."""
        if self.dtype.kind in "biufcmM" or (np.floor(self.parsed[0]) < self.parsed[0]).any():
            return False
        words = self.without_unit(self.coded[1])
        return bool(pc.any(pc.match_substring_regex(words, r"^\s*(0\d+|\d{16,})\s*$")).as_py())

    @_cached
    def limits(self) -> Array | None:
        """The limit in each cell such as <0.05, and NaN in the others. None if there is no such cell."""
        if not self.censored or not self.may_hold(b"<"):
            return None
        text = pc.utf8_trim_whitespace(self.without_unit(self.coded[1]))
        bare = pc.if_else(pc.starts_with(text, "<"), pc.utf8_slice_codeunits(text, 1), None)
        limits = parse_numbers(bare, Spelling(self.spelling.decimal))[0]
        return np.where(np.isfinite(limits), limits, np.nan)[self.coded[0]] if np.isfinite(limits).any() else None

    @property
    def _holds_integers(self) -> bool:
        """By its type, which spares a long table's ids from being converted."""
        return isinstance(self.dtype, np.dtype) and self.dtype.kind in "iu"

    @_cached
    def is_numeric(self) -> bool:
        """Whether the column is meant to hold numbers, though a stray cell may not."""
        if self._holds_integers:
            return True
        numbers, stray = self.parsed
        if stray.any():
            return bool(np.count_nonzero(~np.isnan(numbers)) >= np.count_nonzero(stray) / 2)
        return not (self.unit and _are_few_labels(numbers))  # such as 2WD and 4WD

    @property
    def _is_spelt(self) -> bool:
        """Whether the cells may be text."""
        return self.from_text or (self.dtype.kind not in "biufmM" and not self.is_nested)

    @_cached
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
        if self._is_spelt and self.may_hold(*SIGN_BYTES):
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
        codes, words = self.coded[0], pd.Index(pc.utf8_trim_whitespace(self.coded[1]).to_pandas())
        self._refuse_blank(blank[codes] if (blank := words == "").any() else None)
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
        except ValueError, OverflowError:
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
