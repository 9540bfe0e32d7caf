"""Refusing data in which a number such as 99 or -999 plainly stands for a missing value.

To fit it would spoil every fill, and to drop it would be a guess.
"""

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import InputError

_SAMPLE = 2**15  # entries that are looked at. A code that is rare among so many does no harm
_FEWEST = 5  # values of one column that are the code; fewer tie by chance
_FEWEST_OTHERS = 30  # values beside the code. Fewer may leave a wide gap by chance, as a few lowest marks do
_LEAST_SHARE = 0.005  # of the values of its columns. The screen for gross errors deals with a rarer code
# The gap between a code and a column's other values, in multiples of their range: in a typical column, and in the
# plainest. Real scales have gaps too, as 0, 1 and 3 points for a match do, but none so wide.
_APART, _FAR = 1, 3


def _piles(values: Array, group: Array) -> tuple[Array, Array, Array]:
    """Each group's largest value, how many times it occurs, and its gap. That is 0 if the rest are too few to tell."""
    size = np.bincount(group)
    top, second, least = np.full((3, len(size)), [[-np.inf], [-np.inf], [np.inf]])
    np.maximum.at(top, group, values)
    np.minimum.at(least, group, values)
    below = values < top[group]
    np.maximum.at(second, group[below], values[below])
    ties = np.bincount(group[~below], minlength=len(size))
    told = (size - ties >= np.maximum(_FEWEST_OTHERS, size / 4)) & (second > least) & (ties >= _LEAST_SHARE * size)
    gap = np.zeros(len(size))
    gap[told] = (top[told] - second[told]) / (second[told] - least[told])
    return top, ties, gap


def _code(values: Array, cols: Array) -> float | None:
    """A largest value that several columns share, and that lies far from their others. Zero is seldom one."""
    topped = np.isin(cols, cols[values == values.max()])  # short columns show it only together
    for pool in (values, cols), (values[topped], np.zeros(topped.sum(), int)):
        top, ties, gap = _piles(*pool)
        for code in np.unique(top[(gap > _FAR) & (ties >= _FEWEST) & (top != 0)]):
            having = cols[values == code]
            apart = ties[(top == code) & (gap > _APART)].sum()
            ending = np.setdiff1d(having, cols[values > code])  # among larger values, it may be one of them
            if apart >= len(having) / 2 and len(ending) > 1:
                return float(code)
    return None


def _apart_by_right(observations: Observations, mirror: int, at: Array | slice) -> Array:
    """Which of the entries `at` may stand far from the rest by right.

    They are the diagonal of a symmetric structure, and the unit diagonal of any square matrix.
    """
    rows, cols, (height, width) = observations.rows[at], observations.cols[at], observations.shape
    return (height == width) & (rows == cols) & (bool(mirror) | (observations.values[at] == 1))


def refuse_codes(observations: Observations, mirror: int) -> None:
    size = len(observations)  # a sample is at random, since even steps through a full table could stay in one column
    some = np.random.default_rng(0).choice(size, _SAMPLE, replace=False) if size > _SAMPLE else slice(None)
    values, cols = observations.values[some], observations.cols[some]
    numbers = ~observations.labelled[cols] & ~_apart_by_right(observations, mirror, some)
    for sign in (1, -1) if numbers.any() else ():
        if (found := _code(sign * values[numbers].astype(float), cols[numbers])) is not None:
            code = sign * found
            raise InputError(
                f"{np.count_nonzero(observations.values == code):,} values in several columns are exactly {code:g}, "
                f"far from all the others. If that stands for a missing value, replace it by NaN, or read the file "
                f"with `missing={code:g}`. If they are measurements, say so with `loss=squared`"
            )
