"""Independent Gaussian processes on shared times. Every operation is linear in the number of steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu import kalman
from matfill.engine.cpu.simd import LANES, padded
from matfill.engine.workers import Workers

# Numbers of Kalman gains. Larger filters are run again at each use, a few at a time, to keep memory near the data's.
_KEPT, _AT_ONCE = 2**25, 2**26


class _Filter(NamedTuple):
    gains: Array
    precision: Array


def _panel(array: Array, lanes: slice, padding: float = 0.0) -> Array:
    """Some columns, as the kernels take them."""
    part, out = array[:, lanes], np.empty((len(array), LANES))
    out[:, : part.shape[1]], out[:, part.shape[1] :] = part, padding
    return out


class Processes:
    """One process for each column of `variances`, whose first row is the white noise and whose others are the terms.

    Arrays have a row for each step and a column for each process. `share` is how much of a measurement each cell
    has: 1 if it is known and 0 at a hole. By default all are known.
    """

    def __init__(self, moves: Array, variances: Array, workers: Workers, share: Array | None = None) -> None:
        self.moves, self.white, self.terms, self.workers = moves, variances[0], variances[1:], workers
        self.shape: tuple[int, int] = len(moves), variances.shape[1]
        self.size = 2 * moves.shape[1]
        self.share = np.broadcast_to(True, self.shape) if share is None else share
        self._kept: dict[int, _Filter] = {}

    def multiply(self, values: Array) -> Array:
        """By the covariance of the terms, without the white noise."""

        def product(lanes: slice) -> Array:
            out = np.empty((len(values), LANES))
            kalman.multiply(self.moves, _panel(self.terms, lanes), _panel(values, lanes), out, self._room(1))
            return out

        return self._by_panel(product)

    def solve(self, values: Array) -> Array:
        """Multiply by the inverse covariance of the known cells. Holes, which may hold any finite number, become 0."""

        def solved(lanes: slice) -> Array:
            kalman.solve(self.moves, *self._filter(lanes), out := _panel(values, lanes), self._room(1))
            return out

        return self._by_panel(solved)

    def coloured(self, normals: Array) -> Array:
        """A draw from the prior, made of standard normal numbers. It needs a filter without holes."""

        def drawn(lanes: slice) -> Array:
            gains, precision = self._filter(lanes)
            out = _panel(normals, lanes) / np.sqrt(precision)
            kalman.colour(self.moves, gains, precision, out, self._room(1))
            return out

        return self._by_panel(drawn)

    def variance(self) -> Array:
        """Of the terms' sum in each cell, given the known cells."""

        def smoothed(lanes: slice) -> Array:
            out = np.empty((self.shape[0], LANES))
            kalman.smoothed_variance(self.moves, *self._filter(lanes), out, self._room(2), self._room(1))
            return np.maximum(out, 0, out=out)

        return self._by_panel(smoothed)

    def _room(self, axes: int) -> Array:
        return np.zeros((*[self.size] * axes, LANES))

    def _filter(self, lanes: slice) -> _Filter:
        if lanes.start in self._kept:
            return self._kept[lanes.start]
        with np.errstate(divide="ignore"):
            noise = _panel(self.white[None], lanes, 1.0) / _panel(self.share, lanes, 1.0)
        found = _Filter(np.empty((len(noise), self.size, LANES)), np.empty(noise.shape))
        kalman.factorise(self.moves, _panel(self.terms, lanes), noise, *found, self._room(2), self._room(1))
        if self.shape[0] * padded(self.shape[1]) * self.size <= _KEPT or self.shape[1] <= LANES:
            self._kept[lanes.start] = found
        return found

    def _by_panel(self, function: Callable[[slice], Array]) -> Array:
        out = np.empty(self.shape)

        def write(start: int) -> None:
            lanes = slice(start, start + LANES)
            out[:, lanes] = function(lanes)[:, : self.shape[1] - start]

        starts, wave = range(0, self.shape[1], LANES), max(_AT_ONCE // (self.shape[0] * self.size * LANES), 1)
        for first in range(0, len(starts), wave):
            self.workers.map(write, starts[first : first + wave])
        return out
