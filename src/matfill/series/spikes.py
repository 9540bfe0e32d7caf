"""Gross errors in series: single values far from their neighbours in time."""

from typing import NamedTuple

import numpy as np

from matfill.arrays import Array

# A spike lies this many times as far from its neighbours as the 95% point of such distances: ten deviations of Gaussian
# noise. The limit grows with the ratio of that point to the 75% one, beyond the Gaussian's, so that rain stays.
_FAR, _GAUSSIAN_RATIO, _DEVIATIONS = 5.0, 1.7, 1.96
_FEWEST, _SAMPLE = 30, 4096  # values to judge a tail by


class Spikes(NamedTuple):
    """`weight` is the share of its distance from what its neighbours suggest that each keeps."""

    steps: Array
    expected: Array
    deviations: Array
    weight: Array


def find_spikes(series: Array, wall: Array, periods: list[float]) -> Spikes:
    """In one series. A burst that recurs with one of the `periods` is none, and nor is a first or last value."""
    steps = np.flatnonzero(~np.isnan(series))
    if len(steps) >= _FEWEST:
        values = series[steps]
        ring = np.r_[values[[3, 4]], values, values[[-5, -4]]]
        around = ring[:-4], ring[1:-3], ring[3:-1], ring[4:]
        low = np.maximum(np.minimum(*around[:2]), np.minimum(*around[2:]))
        high = np.minimum(np.maximum(*around[:2]), np.maximum(*around[2:]))
        expected = (low + high) / 2  # their median
        usual, far = np.quantile(np.abs(values - expected)[:: 1 + len(values) // _SAMPLE], [0.75, 0.95])
        if usual > 1e-9 * far > 0:
            limit = _FAR * far * max(1, far / usual / _GAUSSIAN_RATIO)
            # Beside a lasting jump, the neighbours disagree among themselves.
            at = np.flatnonzero(np.abs(values - expected) - np.abs(high - low) > limit)
            at = at[(at > 0) & (at < len(values) - 1)]
            at = at[~_recurring(wall[steps[at]], periods)]
            distance = values[at] - expected[at]
            return Spikes(steps[at], expected[at], distance * _DEVIATIONS / far, (limit / distance) ** 2)
    return Spikes(steps[:0], *np.zeros((3, 0)))


def _recurring(wall: Array, periods: list[float]) -> Array:
    found = np.zeros(len(wall), bool)
    for period in periods if len(wall) > 2 else ():
        found |= sum(np.isin(np.rint(wall + k * period), np.rint(wall)) for k in (-2, -1, 1, 2)) >= 2
    return found
