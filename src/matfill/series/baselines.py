"""The plain ways to fill a series. Arrays have a row for each step, and NaN in the holes."""

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.series.clock import Steps


def interpolated(times: Array, series: Array) -> Array:
    """Straight lines between the known values, and the first and last value beyond them. An empty series gives 0."""
    out = np.zeros(series.shape)
    for j, column in enumerate(series.T):
        if (known := ~np.isnan(column)).any():
            out[:, j] = np.interp(times, times[known], column[known])
    return out


def means(series: Array) -> Array:
    """Of each series' known values. An empty series gives 0."""
    return np.nansum(series, axis=0) / np.maximum(np.sum(~np.isnan(series), axis=0), 1)


def seasonal_mean(wall: Array, period: float, series: Array) -> Array:
    """The mean at the same point of a cycle, or the overall mean where that has no value."""
    found = pd.DataFrame(series).groupby(np.rint(wall % period) % np.rint(period)).transform("mean").to_numpy()
    return np.where(np.isnan(found), means(series), found)


def plain_fills(steps: Steps, period: float | None, series: Array) -> dict[str, Array]:
    """By name. The seasonal mean needs a period."""
    found = {"interpolation": interpolated(steps.times, series)}
    if period:
        found["seasonal mean"] = seasonal_mean(steps.wall, period, series)
    return found | {"column mean": np.broadcast_to(means(series), series.shape)}


def parallel_trends(times: Array, series: Array) -> Array:
    """Each series follows the mean change of those that are known, and its distance from that path is interpolated.

    Beyond a series' end this is a difference in differences. Series that do not move together are just interpolated.
    """
    changes = np.diff(series, axis=0, prepend=np.nan)
    counts, changes = np.sum(~np.isnan(changes), axis=1), np.nan_to_num(changes, copy=False)
    totals, squares = changes.sum(axis=1), np.einsum("tj,tj->t", changes, changes)
    together = np.sum((totals**2 - squares) / np.maximum(counts - 1, 1))
    apart = np.sum((squares - totals**2 / np.maximum(counts, 1)) * counts / np.maximum(counts - 1, 1) ** 2)
    del changes
    path = np.cumsum(totals / np.maximum(counts, 1))[:, None] * (together > apart)
    return interpolated(times, series - path) + path


def neighbourliness(series: Array) -> float:
    """The median series' correlation between neighbouring known values: near 1 if it is smooth, and 0 without order."""
    found = []
    for column in series[:, :: 1 + series.shape[1] // 64].T:
        if len(known := column[~np.isnan(column)]) > 3 and np.ptp(known) > 0:
            known = (known - known.mean()) / np.ptp(known)
            found.append(1 - np.mean(np.diff(known) ** 2) / (2 * known.var(ddof=1)))
    return float(np.median(found)) if found else 0.0
