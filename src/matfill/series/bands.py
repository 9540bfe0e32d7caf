"""Frequency bands. A stationary series has nearly independent cosine coefficients, whose power is its spectrum."""

from typing import NamedTuple

import numpy as np
from scipy.fft import dct, idct

from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.series.processes import Processes
from matfill.series.terms import Terms

_BREAK = 3.5  # typical steps. Across a longer pause, such as a night, a series jumps, which would blur its spectrum
_PER_OCTAVE = 2
_AROUND = 0.1  # the relative half width of the band about an oscillation's frequency


class _Level(NamedTuple):
    """Runs of evenly spread times. Their means are the series of the next level."""

    size: int
    runs: list[tuple[Array, Array]]  # for each length: the numbers of the runs, and their positions, one run a column


def _levels(times: Array) -> tuple[list[_Level], Array]:
    """With the frequency of each coefficient."""
    levels, frequencies = [], [np.zeros(0)]
    while len(times) > 1:
        steps = np.diff(times)
        starts = np.flatnonzero(np.r_[True, steps > _BREAK * np.median(steps)])
        lengths = np.diff(starts, append=len(times))
        runs = [(at := np.flatnonzero(lengths == n), starts[at] + np.arange(n)[:, None]) for n in np.unique(lengths)]
        for _, at in runs:
            n = len(at)
            frequencies.append((np.arange(1, n)[:, None] * (n - 1) / (2 * n * (times[at[-1]] - times[at[0]]))).ravel())
        levels.append(_Level(len(times), runs))
        times = np.add.reduceat(times, starts) / lengths
    return levels, np.concatenate(frequencies)


class Bands:
    """The cosine transform on any times, without the mean, in bands of half an octave.

    Attributes:
        counts: of coefficients in each band.
        gains: the expected power in each band, of unit white noise and then of each term with unit variance.
    """

    def __init__(self, times: Array, terms: Terms, moves: Array, workers: Workers) -> None:
        self._levels, frequency = _levels(times)
        band = np.ceil(_PER_OCTAVE * np.log2(frequency) - 1e-9)
        for k, period in enumerate(terms.periods):
            band[np.abs(frequency * period - 1) < _AROUND] = 1e3 + k
        _, band, self.counts = np.unique(band, return_inverse=True, return_counts=True)
        self.frequencies = np.bincount(band, frequency) / self.counts
        self._members = np.split(np.argsort(band, kind="stable"), np.cumsum(self.counts)[:-1])
        # A band's coefficients are nearly uncorrelated, so one sum of them with random signs measures them all.
        signs = np.zeros((len(band), len(self.counts)))
        signs[np.arange(len(band)), band] = np.random.default_rng(0).choice([-1.0, 1.0], len(band))
        probes = self._transposed(signs / np.sqrt(self.counts))
        gains = [np.sum(probes**2, axis=0)]
        for unit in np.eye(1 + len(terms))[1:]:
            term = Processes(moves, np.outer(unit, np.ones(len(self.counts))), workers)
            gains.append(np.sum(probes * term.multiply(probes), axis=0))
        self.gains = np.maximum(np.transpose(gains), 1e-14)

    def split(self, series: Array) -> list[Array]:
        """Each band's coefficients, with a column for each series."""
        parts, width = [], series.shape[1]
        for level in self._levels:
            means = np.empty((sum(len(which) for which, _ in level.runs), width), series.dtype)
            for which, at in level.runs:
                coefficients = dct(series[at], axis=0, norm="ortho", overwrite_x=True)
                means[which] = coefficients[0] / np.sqrt(len(at))
                parts.append(coefficients[1:].reshape(-1, width))
            series = means
        whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
        return [whole[members] for members in self._members]

    def _transposed(self, coefficients: Array) -> Array:
        width, end = coefficients.shape[1], len(coefficients)
        means = np.zeros((1, width))
        for level in reversed(self._levels):
            series = np.empty((level.size, width))
            for which, at in reversed(level.runs):
                end -= (size := at.size - len(which))
                own = coefficients[end : end + size].reshape(len(at) - 1, len(which), width)
                series[at] = idct(np.concatenate([means[None, which] / np.sqrt(len(at)), own]), axis=0, norm="ortho")
            means = series
        return means
