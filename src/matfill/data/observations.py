"""The known entries of a matrix."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.ids import as_axis, factorize, locate, occurring, relabelled
from matfill.data.types import ColumnType
from matfill.errors import InputError, count, show, some, warn
from matfill.reals import require_real

SIDES = "row", "column"
LARGEST = 1e100  # sums of squares must not overflow
SMALLEST = 1e-140  # nor must they vanish, for all of a column's values
_HEAVIEST = 1e9  # times the median weight. Beside a heavier entry, the others are lost in the rounding of sums
_FEW_ENTRIES = 10  # a column with fewer may be that small by chance, as p-values are
_MOST_IDS = 2**31 - 1


def _tiny(values: Array) -> Array:
    return (values > -SMALLEST) & (values < SMALLEST) & (values != 0)


class Limits(NamedTuple):
    """Holes that are known to lie below `values`, by their positions among the ids."""

    rows: Array
    cols: Array
    values: Array


class Observations:
    """Entries `(rows[e], cols[e], values[e])`, with any labels as ids.

    A NaN value is a hole: its ids are kept and the entry is not. A cell that is given twice counts
    as two measurements. An entry of weight 2 has half the noise variance of one of weight 1.

    Attributes:
        row_ids, col_ids: the distinct ids. They are sorted, unless they come from a table's edges. Dates, also as
            text, become a DatetimeIndex, and months, quarters or weeks a PeriodIndex.
        rows, cols: each entry's position in `row_ids` and `col_ids`.
        values, weights: one number for each entry, in the order given. `weights` may be None.
        names: what the source called the row ids, the column ids and the values, where it did.
        types: by column id, those that hold more than plain numbers. A label's entry is its position among the levels.
        limits: the holes that lie below a limit of detection, if any do.
        passed: by name, why a table's column was not read, if that leaves holes in it.

    Raises:
        InputError: if the lengths differ, a value is no finite number, or no value is known.

    Example:
        >>> matfill.Observations(["ann", "ann", "bo"], ["tea", "coffee", "tea"], [5, 3, 4]).shape
        (2, 2)
    """

    row_ids: pd.Index
    col_ids: pd.Index
    rows: Array
    cols: Array
    values: Array
    weights: Array | None
    names: tuple[Any, Any, Any]
    types: dict[Any, ColumnType]
    limits: Limits | None
    passed: dict[Any, str]

    def __init__(self, rows: Any, cols: Any, values: Any, weights: Any = None) -> None:
        sides = factorize(rows, "row"), factorize(cols, "column")
        (rows, row_ids), (cols, col_ids) = (relabelled(codes, found, as_axis(found)) for codes, found in sides)
        self._set(rows, cols, values, weights, (row_ids, col_ids))

    @classmethod
    def from_positions(
        cls, rows: Any, cols: Any, values: Any, shape: tuple[int, int], weights: Any = None
    ) -> Observations:
        """Entries of a matrix of the given shape, whose ids are the positions 0, 1, 2, ..."""
        if len(shape) != 2 or not all(0 <= n <= _MOST_IDS for n in shape):
            raise InputError(f"a shape is two sizes of at most {_MOST_IDS:,}, not {tuple(shape)}")
        positions = [np.asarray(given) for given in (rows, cols)]
        for given, n, side in zip(positions, shape, SIDES, strict=True):
            if given.size and given.dtype.kind not in "iu":
                raise InputError(f"{side} positions must be integers, not {given.dtype}; Observations() takes labels")
            if given.size and (given.min() < 0 or given.max() >= n):
                entry = int(np.argmax((given < 0) | (given >= n)))
                raise InputError(f"entry {entry} has {side} position {given[entry]}, outside the shape {tuple(shape)}")
        ids = pd.RangeIndex(shape[0]), pd.RangeIndex(shape[1])
        return cls.from_codes(positions[0], positions[1], values, weights, ids)

    @classmethod
    def from_codes(
        cls,
        rows: Array,
        cols: Array,
        values: Any,
        weights: Any,
        ids: tuple[pd.Index, pd.Index],
        names: tuple[Any, Any, Any] = (None, None, None),
    ) -> Observations:
        """From positions that are known to lie within `ids`."""
        self = cls.__new__(cls)
        self._set(rows, cols, values, weights, ids)
        self.names = names
        return self

    def _set(self, rows: Array, cols: Array, values: Any, weights: Any, ids: tuple[pd.Index, pd.Index]) -> None:
        self.row_ids, self.col_ids = ids
        self.rows, self.cols = np.asarray(rows, np.int32), np.asarray(cols, np.int32)
        self.names, self.types, self.limits, self.passed = (None, None, None), {}, None, {}
        given = {"rows": self.rows, "cols": self.cols, "values": values, "weights": weights}
        shapes = {name: np.shape(array) for name, array in given.items() if array is not None}
        if len(set(shapes.values())) > 1 or self.rows.ndim != 1:
            sizes = ", ".join(f"{name} {'x'.join(map(str, shape)) or 'none'}" for name, shape in shapes.items())
            raise InputError(f"each entry needs one of each, but the lengths are: {sizes}")
        self.values = self._numbers(values, "value")
        self.weights = None if weights is None else self._numbers(weights, "weight")

        keep = None
        if len(self) and not -LARGEST <= self.values.min() <= self.values.max() <= LARGEST:
            keep = ~np.isnan(self.values)
            self._refuse(np.isinf(self.values), self.values, "value", "is infinite; write NaN for a missing value")
            self._refuse(np.abs(self.values) > LARGEST, self.values, "value", f"is beyond the limit of {LARGEST:g}")
        if self.weights is not None:
            keep = np.ones(len(self), bool) if keep is None else keep
            usable = np.isfinite(self.weights) & (self.weights >= 0)
            self._refuse(keep & ~usable, self.weights, "weight", "is not a finite number of at least 0")
            keep &= self.weights > 0
        if keep is not None:
            self.rows, self.cols, self.values = self.rows[keep], self.cols[keep], self.values[keep]
            self.weights = None if self.weights is None else self.weights[keep]
        if not len(self):
            raise InputError(f"there are no entries: the {self.shape[0]} x {self.shape[1]} matrix has no known value")

    def refuse_extremes(self) -> Observations:
        """Raise an error for entries that are valid one by one, but that the arithmetic of a fit cannot hold."""
        if self.weights is not None:
            with np.errstate(over="ignore"):
                heavy = (self.weights > LARGEST**3) | (self.weights / _HEAVIEST > np.median(self.weights))
            self._refuse(heavy, self.weights, "weight", f"is over {_HEAVIEST:g} times the median, or too large")
        pieces = np.array_split(self.values, 1 + len(self) // 2**16)  # that stay in the cache
        if any(np.abs(each).min() < SMALLEST and _tiny(each).any() for each in pieces):
            sound = occurring(self.cols[np.abs(self.values) >= SMALLEST], self.shape[1])
            sound |= sound.any() & (np.bincount(self.cols, minlength=self.shape[1]) < _FEW_ENTRIES)
            problem = f"is below {SMALLEST:g}, like its whole column; use other units, or logarithms"
            self._refuse(_tiny(self.values) & ~sound[self.cols], self.values, "value", problem)
        return self

    def _numbers(self, given: Any, what: str) -> Array:
        array = np.ma.getdata(given) if np.ma.isMaskedArray(given) else np.asarray(given)
        require_real(array, f"the {what}s")
        if array.dtype.kind in "mM":
            raise InputError(f"{what}s must be real numbers, not {array.dtype}")
        if array.dtype.kind not in "biuf":
            numbers = pd.to_numeric(pd.Series(array, dtype=object), errors="coerce").to_numpy(float, na_value=np.nan)
            self._refuse(np.isnan(numbers) & ~pd.isna(array), array, what, "is not a number")
            array = numbers
        array = array.astype(float, copy=False)
        return np.where(np.ma.getmask(given), np.nan, array) if np.ma.is_masked(given) else array

    def _refuse(self, bad: Array, array: Array, what: str, problem: str) -> None:
        if bad.any():
            entry = int(bad.argmax())
            raise InputError(f"the {what} {show(array[entry])} at {self.place(entry)} {problem}")

    def place(self, entry: int) -> str:
        """An entry's cell, for a message."""
        return f"row {show(self.row_ids[self.rows[entry]])}, column {show(self.col_ids[self.cols[entry]])}"

    @property
    def ids(self) -> tuple[pd.Index, pd.Index]:
        return self.row_ids, self.col_ids

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_ids), len(self.col_ids)

    def take(self, entries: Array) -> Observations:
        """Some of the entries (a mask or indices), in a matrix with the same ids."""
        weights = None if self.weights is None else self.weights[entries]
        rows, cols, values = self.rows[entries], self.cols[entries], self.values[entries]
        return self._like(rows, cols, values, weights)

    def _like(self, rows: Array, cols: Array, values: Array, weights: Any) -> Observations:
        other = Observations.from_codes(rows, cols, values, weights, self.ids, self.names)
        other.types, other.limits, other.passed = self.types, self.limits, self.passed
        return other

    @property
    def labelled(self) -> Array:
        """For each column, whether it holds labels or dates."""
        return self.col_ids.isin([name for name, kind in self.types.items() if not kind.is_number])

    def numbers_only(self, because: str) -> Observations:
        """Without the columns of labels and dates, for a fit that has no use for them."""
        if self.limits is not None:
            raise InputError(f"values below a limit of detection do not go with {because}")
        if not (labelled := self.labelled).any():
            return self
        warn(f"left out, since {because} takes numbers only: {some(self.col_ids[labelled])}")
        kept = self.take(~labelled[self.cols])
        cols, ids = (np.cumsum(~labelled) - 1)[kept.cols], (self.row_ids, self.col_ids[~labelled])
        return Observations.from_codes(kept.rows, cols, kept.values, kept.weights, ids, self.names)

    def within(self, ids: tuple[pd.Index, pd.Index], holder: str) -> Observations:
        """The same entries in a matrix with these ids, which `holder` supplies and which must include ours."""
        codes = []
        for own, wider, positions, side in zip(self.ids, ids, (self.rows, self.cols), SIDES, strict=True):
            found = None if own is wider else locate(wider, own, side)
            if found is not None and (found < 0).any():
                raise InputError(f"{holder} has nothing for the {side} ids {some(own[found < 0])}")
            codes.append(positions if found is None else found[positions])
        return Observations.from_codes(codes[0], codes[1], self.values, self.weights, ids, self.names)

    def with_weights(self, weights: Any) -> Observations:
        return self._like(self.rows, self.cols, self.values, weights)

    def with_rows(self, codes: Array, labels: pd.Index) -> Observations:
        """With row i called `labels[codes[i]]`. Rows that get the same id are repeated measurements."""
        other, codes = copy(self), codes.astype(np.int32)
        other.rows, other.row_ids = codes[self.rows], labels
        other.limits = self.limits and self.limits._replace(rows=codes[self.limits.rows])
        return other

    def with_limits(self, limits: Array) -> Observations:
        """`limits` has the matrix's shape, and is infinite where a cell has none."""
        other, (rows, cols) = copy(self), np.nonzero(np.isfinite(limits))
        other.limits = Limits(rows, cols, limits[rows, cols]) if len(rows) else None
        return other

    def to_frame(self) -> pd.DataFrame:
        """The entries as a long pandas frame."""
        names = [
            default if name is None else name for name, default in zip(self.names, ("row", "col", "value"), strict=True)
        ]
        frame = pd.DataFrame(
            dict(zip(names, (self.row_ids[self.rows], self.col_ids[self.cols], self.values), strict=True))
        )
        return frame if self.weights is None else frame.assign(weight=self.weights)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return (
            f"<Observations: {count(len(self), 'entry', 'entries')} of a {self.shape[0]:,} x {self.shape[1]:,} matrix>"
        )
