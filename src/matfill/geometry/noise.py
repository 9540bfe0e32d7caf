"""How measured distances scatter: more for long ones, and now and then grossly."""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array

EXACT = 1e-10  # the least deviation, of lengths whose mean is 1: far above rounding, and far below any instrument
_CORE = 3.0  # deviations within which a residual has its full weight, so that Gaussian noise loses next to nothing
# Candidates for the share of a typical link's variance that grows with its length. The rest keeps the links between
# nearly coincident points from outweighing all others.
_GROWTHS = np.array([0.0, 0.35, 0.6, 0.78, 0.89, 0.96, 0.99])
_SAMPLE = 4000  # residuals that are enough to tell the deviation to 1%
_GAUSSIAN_MEDIAN, _GAUSSIAN_CORE = 0.6745, 0.9866  # of |z|; the root mean square of z within the core


def loss(z: Array) -> Array:
    """Twice the negative log density of standardised residuals: Gaussian in the core, with a power law beyond."""
    squares = z * z
    return np.minimum(squares, _CORE**2) + _CORE**2 * np.log(np.maximum(squares / _CORE**2, 1))


def kept_weight(z: Array) -> Array:
    """The weights with which least squares takes a step on `loss`."""
    return _CORE**2 / np.maximum(z * z, _CORE**2)


def _scales(sizes: Array) -> Array:
    """The deviation of the Gaussian core of each row of absolute residuals."""
    middle = sizes.shape[1] // 2
    core = sizes <= _CORE / _GAUSSIAN_MEDIAN * np.partition(sizes, middle)[:, [middle]]
    return np.maximum(np.sqrt(np.sum(core * sizes**2, axis=1) / core.sum(axis=1)) / _GAUSSIAN_CORE, EXACT)


def _shape(growth: Array | float, length: Array) -> Array:
    return np.sqrt(1 - growth + growth * length**2)


@record("distance noise", "scale growth")
@dataclass(frozen=True)
class Noise:
    """A measurement of the distance d has the variance scale^2 (1 - growth + growth d^2), where a typical d is 1."""

    scale: float
    growth: float = 0.0

    @classmethod
    def fit(cls, residual: Array, length: Array) -> Noise:
        """The likeliest noise of these residuals."""
        if not len(residual):
            return cls(EXACT)
        step = 1 + len(residual) // _SAMPLE
        shapes = _shape(_GROWTHS[:, None], length[::step])
        scales = _scales(sizes := np.abs(residual[::step]) / shapes)
        costs = np.sum(loss(sizes / scales[:, None]) + 2 * np.log(shapes * scales[:, None]), axis=1)
        best = 0 if scales[0] <= EXACT else costs.argmin()
        return cls(float(scales[best]), float(_GROWTHS[best]))

    @property
    def exact(self) -> bool:
        return self.scale <= EXACT

    def deviation(self, length: Array) -> Array:
        return self.scale * _shape(self.growth, length)
