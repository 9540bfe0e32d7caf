"""Fitting the variances of terms to the power in frequency bands, by Whittle's likelihood."""

import numpy as np

from matfill.arrays import Array
from matfill.series.bands import Bands

FLOOR = 1e-8  # of white noise, in a series of unit variance, which keeps the filters well conditioned
_STEPS = 4, 40  # multiplicative updates from an earlier fit, and from nothing
_ALIKE = 0.02  # the least relative variance among spectra; so a band's prior counts as at most 100 coefficients


def fit_variances(bands: Bands, power: Array, start: Array | None = None) -> Array:
    """Of white noise and each term, one a row, for each column of `power`, which has a row for each band."""
    gains, counts, power = bands.gains, bands.counts[:, None], np.maximum(power, FLOOR**2)
    variances, steps = start, _STEPS[start is None]
    if variances is None:
        variances = np.min(power[:, None] / gains[:, :, None], axis=0)
        variances += 1e-3 * np.mean(power, axis=0) / gains.max(axis=0)[:, None]
    for _ in range(steps):
        spectrum = gains @ variances
        variances = variances * (gains.T @ (counts * power / spectrum**2)) / (gains.T @ (counts / spectrum))
        variances[0] = np.maximum(variances[0], FLOOR)
    return variances


def common_shape(bands: Bands, power: Array) -> tuple[Array, Array]:
    """A spectrum, and each series' multiple of it."""
    shape = np.exp(np.log(power).mean(axis=1))
    for _ in range(2):
        size = bands.counts @ (power / shape[:, None]) / bands.counts.sum()
        shape = np.mean(power / size, axis=1)
    return shape, size


def pooled(bands: Bands, power: Array) -> Array:
    """Drawn to the series' common shape, as far as they differ from it by chance. A slow band has few coefficients."""
    power = np.maximum(power, FLOOR)
    if power.shape[1] < 3:
        return power
    counts, prior = bands.counts[:, None], np.outer(*common_shape(bands, power))
    spread = (np.mean((power / prior - 1) ** 2, axis=1, keepdims=True) - 2 / counts) / (1 + 2 / counts)
    strength = 2 / np.maximum(spread, _ALIKE)
    return (counts * power + strength * prior) / (counts + strength)
