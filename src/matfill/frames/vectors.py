"""Options that have one value for each game or entry."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show
from matfill.frames.columns import parse_dates
from matfill.reals import require_real

Place = Callable[[int], str]  # names a position, for a message


def per_game(given: Any, size: int, what: str) -> pd.Index:
    values = ids.as_index(given)
    if len(values) not in (1, size):
        raise InputError(f"`{what}=` has {len(values):,} values for {size:,} games")
    return values if len(values) == size else values.repeat(size)


def numbers(given: Any, size: int, what: str, place: Place, low: float = -np.inf, high: float = np.inf) -> Array:
    values = per_game(given, size, what)
    require_real(values, f"`{what}=`")
    found = np.asarray(pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan))
    if not (good := np.isfinite(found) & (found >= low) & (found <= high)).all():
        wanted = (
            f"a number from {low:g} to {high:g}"
            if high < np.inf
            else f"a number of at least {low:g}"
            if low > -np.inf
            else "a finite number"
        )
        raise InputError(f"{place(int(good.argmin()))}: the {what} {show(values[good.argmin()])} is not {wanted}")
    return found


def times(given: Any, size: int, place: Place) -> Array:
    """Numbers, or datetimes."""
    values = per_game(given, size, "time")
    if ids.kind(values) == "text":
        codes, distinct = values.factorize(use_na_sentinel=False)
        try:
            values = parse_dates(distinct)[codes]
        except ValueError as error:
            raise InputError(f"`time=` must hold dates or numbers: {str(error).splitlines()[0]}") from None
    if values.hasnans:
        raise InputError(f"{place(int(values.isna().argmax()))}: the time is missing")
    if ids.kind(values) == "dates":
        return np.asarray(pd.to_datetime(values, utc=True).tz_localize(None).to_numpy("datetime64[s]"))
    return numbers(values, size, "time", place)
