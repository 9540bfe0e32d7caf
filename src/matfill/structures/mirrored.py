"""What skew-symmetric and positive semidefinite structures share: rows and columns are the same things."""

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.errors import InputError, some

_ROUNDING = 1e-9  # a mirror image that was computed rather than copied differs by less
# The triangles contradict each other if their agreement, from -1 to 1, is below the first number over at least the
# second number of cells. The fewer the cells, the lower noise alone can bring it.
_CONTRADICTIONS = (-0.999, 0), (-0.5, 8), (0.1, 200)


def require_square(shape: tuple[int, int], name: str) -> None:
    if shape[0] != shape[1]:
        raise InputError(f"a {name} matrix is square, but this one is {shape[0]:,} x {shape[1]:,}")


def on_common_ids(observations: Observations, name: str) -> Observations:
    """The same entries, with row i and column i the same thing. Without labels on a side, positions decide."""
    rows, cols = observations.ids
    if isinstance(rows, pd.RangeIndex) or isinstance(cols, pd.RangeIndex):
        require_square(observations.shape, name)
        if ids.kind(rows) != ids.kind(cols) or not rows.isin(cols).all():
            return observations
    if not rows.isin(cols).any() and len(observations) > 1:
        raise InputError(
            f"in a {name} matrix rows and columns are the same things, but the rows ({some(rows, 3)}) "
            f"and the columns ({some(cols, 3)}) share no id"
        )
    both = rows.append(cols[~cols.isin(rows)])
    if rows.is_monotonic_increasing:
        both = both[ids.order(both)]
    return observations.within((both, both), "the matrix")


def mirrored(observations: Observations, sign: int, name: str) -> Observations:
    """Every measurement in both triangles, where M[j, i] = sign * M[i, j].

    An entry whose exact mirror image is given too is one measurement, not two.
    """
    if _is_mirrored(observations, sign):
        return observations
    rows, cols, values = observations.rows, observations.cols, observations.values
    lower = rows > cols
    upper = pd.DataFrame(
        {"i": np.minimum(rows, cols), "j": np.maximum(rows, cols), "value": np.where(lower, sign * values, values)}
    )
    upper["weight"] = 1.0 if observations.weights is None else observations.weights
    if lower.any() and (rows < cols).any():
        _refuse_contradiction(upper, lower, name)
        upper = upper.assign(lower=lower).sort_values(["i", "j", "value"])
        upper["turn"] = upper.groupby(["i", "j", "lower"]).cumcount()
        upper = upper.sort_values(["i", "j", "turn", "weight", "lower"])
        same = (upper[["i", "j", "turn"]].diff(-1) == 0).all(axis=1)
        upper = upper[
            ~(same & (upper.value.diff(-1).abs() <= _ROUNDING * upper.value.abs() + 1e-14 * np.abs(values).max()))
        ]
    i, j, value, weight = (upper[column].to_numpy() for column in ("i", "j", "value", "weight"))
    off, kept = i != j, (i != j) | (sign > 0)
    arrays = (i, j), (j, i), (value, sign * value), (weight, weight)
    rows, cols, values, weights = (np.concatenate([first[kept], second[off]]) for first, second in arrays)
    given = None if observations.weights is None else weights
    return Observations.from_codes(rows, cols, values, given, observations.ids, observations.names)


def _is_mirrored(observations: Observations, sign: int) -> bool:
    """Whether a symmetric matrix came whole, which spares matching its triangles."""
    rows, cols, values = observations.rows, observations.cols, observations.values
    if sign < 0 or observations.weights is not None or np.sum(rows < cols) != np.sum(rows > cols):
        return False
    own, image = (ids.cell_keys(*cells, observations.shape[0]) for cells in ((rows, cols), (cols, rows)))
    first, second = np.argsort(own), np.argsort(image)
    return np.array_equal(own[first], image[second]) and np.allclose(values[first], values[second], 1e-14, 0)


def _refuse_contradiction(upper: pd.DataFrame, lower: Array, name: str) -> None:
    """Two noisy measurements of a cell agree more than they disagree."""
    above, below = (upper[side].groupby(["i", "j"]).value.mean() for side in (~lower, lower))
    above, below = above.align(below, join="inner")
    pairs, power = len(above), float((above**2 + below**2).sum())
    agreement = 2 * float((above * below).sum()) / power if power else 1.0
    if any(agreement < least and pairs >= fewest for least, fewest in _CONTRADICTIONS):
        i, j = (above * below).idxmin()
        raise InputError(
            f"the data are not {name}: the {pairs:,} cells that are given in both triangles contradict each other, "
            f"such as those at positions ({i}, {j}) and ({j}, {i})"
        )


def diagonal_and_scale(observations: Observations) -> tuple[Array, float]:
    """The entries on the diagonal, and the root mean square of all."""
    return np.flatnonzero(observations.rows == observations.cols), float(np.sqrt(np.mean(observations.values**2)))
