"""Whether a file's numbers have a decimal point or a decimal comma."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow.compute as pc

from matfill.errors import InputError, show
from matfill.frames.columns import Column
from matfill.frames.numerals import NUMBER, may_hold, plain_text
from matfill.limits import cores

_MANY_ROWS = 20_000  # from which threads gain more than they cost
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # as in 1,234, whose mark could also be for thousands


def _examples(column: Column) -> dict[str, int]:
    """The position of a number that settles the mark, by the mark; and of one that does not, by "?" and its mark."""
    codes, distinct = column.coded
    words = pc.utf8_ltrim(
        plain_text(column.without_unit(distinct)), "< "
    )  # a limit of detection is spelt like a number
    point, comma, either = (pc.match_substring_regex(words, each) for each in (NUMBER["."], NUMBER[","], _EITHER))
    if 2 * (pc.sum(pc.or_(point, comma).take(codes)).as_py() or 0) < len(column.text) - column.text.null_count:
        return {}
    zero = pc.match_substring_regex(words, r"^[+-]?0[.,]")
    has = {mark: pc.match_substring(words, mark) for mark in ".,"}
    masks = {
        ".": pc.and_(point, pc.or_(pc.invert(comma), pc.and_(zero, has["."]))),
        ",": pc.and_(comma, pc.or_(pc.invert(point), pc.and_(zero, has[","]))),
        **{f"?{mark}": pc.and_(either, has[mark]) for mark in ".,"},
        "whole": pc.match_substring_regex(words, r"^[+-]?[1-9]\d{0,2}$"),
    }
    found = {key: pc.index(mask, True).as_py() for key, mask in masks.items()}
    return {key: int((codes == at).argmax()) for key, at in found.items() if at >= 0}


def decimal_mark(columns: list[Column], separator: str | None) -> str:
    """The mark that the numbers settle on. `separator` is None for a worksheet, whose own numbers have points."""
    with ThreadPoolExecutor(cores()) as pool:  # this first look at the columns also parses their plain numbers
        mapped = pool.map if columns and len(columns[0].cells) > _MANY_ROWS else map
        commas = any(list(mapped(lambda column: column.may_hold(b","), columns)))
    if not commas and separator in (",", None):
        return "."
    shown: dict[str, tuple[Column, int]] = {}
    for column in (each for each in columns if may_hold(each.text, b",", b".")):
        found = _examples(column)
        # Beside 941, a 1,207 has lost no zeros: decimals that had would more often be two than none.
        if "?," in found and "whole" in found and separator == ",":
            found.setdefault("thousands", found["?,"])
        if "?." in found and not (separator == ";" or ("whole" in found and separator not in (",", None))):
            del found["?."]
        for key, at in found.items():
            if key not in shown and key != "whole":
                shown[key] = (column, at)
        if "." in shown and not commas:
            break

    def example(key: str) -> str:
        column, at = shown[key]
        return f"{column.cells.iloc[at].strip()!r} ({column.place(at)}, column {show(column.name)})"

    if "." in shown and "," in shown:
        raise InputError(
            f"{example('.')} has a decimal point, but {example(',')} has a decimal comma; use one or the other"
        )
    if "," in shown:
        return ","
    for mark, name in (",", "comma"), (".", "point"):
        if f"?{mark}" in shown and "." not in shown and "thousands" not in shown:
            raise InputError(
                f"the {name} in {example(f'?{mark}')} could mark decimals or thousands; say which with `decimal=`"
            )
    return "."
