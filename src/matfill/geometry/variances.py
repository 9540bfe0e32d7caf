"""Variances that a covariance matrix lacks.

A variable's covariances fix the part of its variance that the other variables explain. They say nothing of the rest, so
that is predicted from the variables whose variance is given, by a regression of the rest on the explained part, both in
logarithms. The slope is 0 if all variables have the same noise, and 1 if each is in a unit of its own.
"""

import numpy as np

from matfill.arrays import Array

_RIDGE = 1e-8  # on a diagonal of about 1, so that a singular matrix has an inverse
_NOTHING = 1e-6  # a share of a variance that is explained by rounding alone
_FEWEST = 5  # given variances to learn the slope and the scatter from. With fewer, both are 1
_SWEEPS = 4  # over the missing variances, each of which changes how much of the others is explained


def _precision(matrix: Array) -> Array:
    return np.linalg.inv(matrix + _RIDGE * np.eye(len(matrix)))


def unexplained(matrix: Array) -> Array:
    """Each variable's variance, given all the others."""
    return 1 / np.abs(np.diag(_precision(matrix)))


def freedom(given: int) -> int:
    """The degrees of freedom of a guess that rests on this many variances."""
    return max(given, _FEWEST) - 2


def _predicted(explained: Array, rest: Array, new: float) -> tuple[float, float]:
    """The rest for a `new` explained part, and its standard error. All are logarithms, and NaN stands for nothing."""
    usable = ~np.isnan(explained)
    if np.isnan(new) or not usable.any():
        return float(rest.mean()), float(rest.std(ddof=1)) if len(rest) >= _FEWEST else 1.0
    x, y = explained[usable], rest[usable]
    x, new, size = x - x.mean(), new - x.mean(), len(x) * x.var() + 1e-12
    if len(x) < _FEWEST:
        return float(y.mean() + new), 1.0
    slope = np.clip(x @ y / size, 0, 1)
    scatter = np.sum((y - y.mean() - slope * x) ** 2) / freedom(len(x))
    doubt = min(scatter / size, 1 / 4)  # the slope's variance, which its range limits
    return float(y.mean() + slope * new), float(np.sqrt(scatter * (1 + 1 / len(x)) + doubt * new**2))


def guess_variances(matrix: Array, scale: Array, missing: Array) -> tuple[Array, Array]:
    """A valid `matrix` of variables over their `scale`, with new variances for the `missing` ones. It stays valid.

    Returns:
        That matrix, and for each variable the standard error of the logarithm of its unexplained variance.
    """
    matrix, doubt, units = matrix.copy(), np.zeros(len(matrix)), 2 * np.log(scale)
    for _ in range(_SWEEPS * bool(missing.any())):
        precision = _precision(matrix)
        for j in np.flatnonzero(missing):
            rest, whole = 1 / np.abs(np.diag(precision)), np.diag(matrix)
            explained = np.log(np.where(whole - rest > _NOTHING * whole, whole - rest, np.nan)) + units
            guess, doubt[j] = _predicted(explained[~missing], (np.log(rest) + units)[~missing], explained[j])
            change = max(np.exp(guess - units[j]), _RIDGE) - rest[j]
            matrix[j, j] += change
            precision -= np.outer(precision[j], precision[j]) * change / (1 + change * precision[j, j])
    return matrix, doubt
