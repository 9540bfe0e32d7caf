"""How people spell numbers and missing values."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from matfill.arrays import Array

ERRORS = frozenset({"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"})  # of spreadsheets
MISSING = ERRORS | {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "\u2013", "\u2014", r"\n"}
_END = r"([eE][+-]?\d+)?$|^(?i:[+-]?inf(inity)?)$"
NUMBER = {
    ".": r"^[+-]?((\d+|\d{1,3}([, ']\d{3})+|\d\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)" + _END,
    ",": r"^[+-]?((\d+|\d{1,3}([. ']\d{3})+)(,\d*)?|,\d+)" + _END,
}
_CURRENCY = "(?:[A-Za-z]{0,2}[$]|[\u00a2-\u00a5\u20a0-\u20bf])"
SIGN = f"{_CURRENCY}|%"
SIGN_BYTES = b"%", b"$", b"\xc2", b"\xe2"  # with which signs and typeset marks begin in UTF-8
# Accountants put a negative amount in brackets.
_UNSIGNED = {
    rf"^(?:\({_CURRENCY} *|{_CURRENCY} *\()(.*)\)$": r"-\1",
    rf"^([+-]?){_CURRENCY} *([+-]?[.,]?\d)": r"\1\2",
    rf"(\d) *(?:{SIGN})$": r"\1",
}
_PLAIN = {0x2212: "-", 0xA0: " ", 0x202F: " ", 0x2009: " ", 0x2019: "'"}  # the typeset minus and marks for thousands
# A number or a limit of detection, and one word for its unit, such as mm, mg/L, m2 or a degree sign with a C.
MEASURE = (
    r"^(?P<number>(?:< *)?[-+\x{2212}]?\.?\d(?:[\d.,' ]*\d)?)(?P<unit>\pZ*[\pL\x{b0}][\pL\x{b0}\x{b7}/.]*[23\p{No}]?)$"
)
_MEASURES = 20  # distinct numbers with a unit for each other word, which is then a mistake and makes no labels of them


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


def plain_text(text: pa.Array) -> pa.Array:
    """Numbers without padding, typeset marks, or signs for percent and currency."""
    text = pc.utf8_trim_whitespace(text)
    if may_hold(text, *SIGN_BYTES):
        for code, plain in _PLAIN.items():
            text = pc.replace_substring(text, chr(code), plain)
        for pattern, replacement in _UNSIGNED.items():
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def parse_numbers(words: pa.Array, spelling: Spelling) -> tuple[Array, Array]:
    """The words as numbers, and which of them are neither a number nor a mark for missing."""
    words = pc.utf8_lower(plain_text(words.fill_null("")))
    missing = pc.is_in(words, pa.array(sorted(spelling.missing))).to_numpy(zero_copy_only=False)
    good = pc.match_substring_regex(words, NUMBER[spelling.decimal])
    digits = pc.replace_substring_regex(
        pc.if_else(good, words, None), "[, ']" if spelling.decimal == "." else "[. ']", ""
    )
    numbers = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64()).to_numpy(zero_copy_only=False)
    marks = [float(mark.replace(",", ".")) for mark in spelling.missing if re.fullmatch(r"-?\d+([.,]\d+)?", mark)]
    missing |= np.isin(numbers, marks)
    return np.where(missing, np.nan, numbers), np.isnan(numbers) & ~missing


def units_of(words: pa.Array, spelling: Spelling) -> list[str]:
    """The units, with any space before them, if the known words are numbers with units, as in 49.1 mm."""
    if not may_hold(words, *map(str.encode, "0123456789")):
        return []
    words = pc.utf8_trim_whitespace(words)
    words = words.filter(pc.invert(pc.is_in(pc.utf8_lower(words), pa.array(sorted(spelling.missing)))))
    if not pc.any(pc.match_substring_regex(words[:_MEASURES], MEASURE)).as_py():
        return []
    units = pc.extract_regex(words, MEASURE)
    if units.null_count * _MEASURES > len(units) - units.null_count:
        return []
    found = sorted(pc.unique(units.drop_null().field("unit")).to_pylist())
    return list({re.sub(r"(?<=\w{3})s$", "", unit.strip()): unit for unit in found}.values())  # "day" is "days"
