"""Rubin's rules, which join the analyses of several completed tables."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.errors import InputError, count, show, some
from matfill.reals import require_real
from matfill.reprs import Printed

_FIGURES = "estimate", "deviation", "low", "high", "missing_information", "df"


@dataclass(frozen=True, repr=False, eq=False)
class Pooled(Printed):
    """The result of `pool`. Each figure is a float, an array or a pandas series, as one table's estimates were.

    Attributes:
        estimate: the mean over the tables.
        deviation: its standard error, which allows for the holes.
        low, high: the ends of its confidence interval at `level`.
        missing_information: the fraction of the information about it that the holes cost.
        df: the degrees of freedom of the t distribution behind the interval.
        imputations: the number of tables.

    Example:
        >>> pooled = matfill.pool([1.2, 0.9, 1.5], [0.09, 0.11, 0.08])
        >>> round(pooled.estimate, 2), round(pooled.deviation, 2)
        (1.2, 0.46)
    """

    estimate: Any
    deviation: Any
    low: Any
    high: Any
    missing_information: Any
    df: Any
    level: float
    imputations: int

    def to_frame(self) -> pd.DataFrame:
        """A pandas frame of the figures, with a line for each quantity."""
        index = self.estimate.index if isinstance(self.estimate, pd.Series) else None
        return pd.DataFrame({name: np.atleast_1d(getattr(self, name)) for name in _FIGURES}, index)

    def __repr__(self) -> str:
        table = self.to_frame().to_string(index=np.ndim(self.estimate) > 0, float_format="{:.4g}".format)
        return f"Pooled over {self.imputations:,} imputations, with {100 * self.level:g}% intervals:\n{table}"


def pool(estimates: Any, variances: Any, df: float | None = None, *, level: float = 0.95) -> Pooled:
    """Join the results of one analysis on each table from `Model.fill_many`, by Rubin's rules.

    The degrees of freedom are those of Barnard and Rubin (1999), as in R's mice.

    Args:
        estimates: for each table a number, or a vector or pandas series of numbers. A frame has a row for each table.
        variances: the estimates' squared standard errors, in the same form. Series are matched by label.
        df: the degrees of freedom of the analysis of one table, such as its rows less its coefficients.
            By default they are infinite, which makes intervals too narrow in a small table.
        level: of the confidence intervals.

    Returns:
        The `estimate`, its `deviation`, `low` and `high`, and the fraction of `missing_information`.

    Raises:
        InputError: if there are fewer than two tables, the shapes or labels differ, a figure is not finite,
            a variance is negative, or `df` or `level` is out of range.

    Example:
        >>> tables = model.fill_many(table, n=20)
        >>> pooled = matfill.pool([t.mean() for t in tables], [t.var() / len(t) for t in tables], df=len(table) - 1)
        >>> bool(pooled.low["c0"] < pooled.estimate["c0"] < pooled.high["c0"])
        True
    """
    from scipy.special import ndtri, stdtrit

    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"`level=` is a probability between 0 and 1, such as 0.95, not {show(level)}")
    if df is not None and not (isinstance(df, Real) and df > 0):
        raise InputError(f"`df=` is a positive number, such as a table's rows less the coefficients, not {show(df)}")
    found, labels = _stacked(estimates, "estimates", None)
    spread, labels = _stacked(variances, "variances", labels)
    if spread.shape != found.shape:
        raise InputError(f"each estimate needs one variance, but their shapes are {found.shape} and {spread.shape}")
    if (m := len(found)) < 2:
        raise InputError(f"pooling needs the results of at least 2 completed tables, but has {count(m, 'result')}")
    if (spread < 0).any():
        raise InputError(f"`variances` are squared standard errors, so {show(spread.min())} cannot be one")

    estimate, between = found.mean(axis=0), (1 + 1 / m) * (found - found[0]).var(axis=0, ddof=1)
    total = spread.mean(axis=0) + between
    share = between / np.where(total > 0, total, 1)
    with np.errstate(divide="ignore"):
        observed = np.inf if df is None or df == np.inf else (1 - share) * df * (df + 1) / (df + 3)
        freedom = 1 / (share**2 / (m - 1) + 1 / observed)
    tail = 0.5 + level / 2
    quantile = np.select([freedom == 0, np.isinf(freedom)], [np.inf, ndtri(tail)], stdtrit(freedom, tail))
    deviation, lost = np.sqrt(total), share + (1 - share) * 2 / (freedom + 3)
    figures = estimate, deviation, estimate - quantile * deviation, estimate + quantile * deviation, lost, freedom
    shaped: list[Any] = [
        float(each) if found.ndim == 1 else each if labels is None else pd.Series(each, labels, name=name)
        for name, each in zip(_FIGURES, figures, strict=True)
    ]
    return Pooled(**dict(zip(_FIGURES, shaped, strict=True)), level=float(level), imputations=m)


def _stacked(given: Any, what: str, labels: pd.Index | None) -> tuple[Array, pd.Index | None]:
    """An array with a row for each table, and its columns' labels, which are `labels` if there are any already."""
    form = f"`{what}` has, for each completed table, a number or a vector of numbers"
    if not np.iterable(given) or isinstance(given, str | dict):
        raise InputError(f"{form}; it cannot be {show(given)}")
    results = [row for _, row in given.iterrows()] if isinstance(given, pd.DataFrame) else list(given)
    for at, result in enumerate(results):
        if isinstance(result, pd.Series):
            labels = result.index if labels is None else labels
            if not result.index.equals(labels):
                if len(odd := labels.symmetric_difference(result.index, sort=False)):
                    raise InputError(
                        f"`{what}` of table {at} differs from the first estimates in the labels {some(odd)}"
                    )
                if result.index.has_duplicates or labels.has_duplicates:
                    raise InputError(f"`{what}` of table {at} cannot be matched by label, since labels repeat")
                results[at] = result.reindex(labels)
    for result in results:
        require_real(result, f"`{what}`")
    try:
        array = np.array([np.asarray(result, float) for result in results])
    except TypeError, ValueError:
        raise InputError(f"{form}, of the same length for all") from None
    if array.ndim > 2:
        raise InputError(f"{form}, not a matrix. Of a covariance matrix, pass the diagonal")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0]
        raise InputError(f"`{what}` of table {place[0]} has {array[tuple(place)]}, which is not a finite number")
    return array, labels
