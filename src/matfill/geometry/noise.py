"""How measured distances scatter: more for long ones, and now and then grossly."""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array

EXACT = 1e-10  # the least deviation, of lengths whose mean is 1: far above rounding, and far below any instrument
_CORE = 3.0  # deviations within which a residual has its full weight, so that Gaussian noise loses next to nothing
# Candidates for the share of a typical link's variance that grows with its length. The rest keeps the links between
# nearly coincident points from outweighing all others.
_GROWTHS = 0.0, 0.5, 0.8, 0.95, 0.99
_SAMPLE = 4000  # residuals that are enough to tell the deviation to 1%
_GAUSSIAN_MEDIAN, _GAUSSIAN_CORE = 0.6745, 0.9866  # of |z|; the root mean square of z within the core


def loss(z: Array) -> Array:
    """Twice the negative log density of standardised residuals: Gaussian in the core, with a power law beyond."""
    squares = z * z
    return np.minimum(squares, _CORE**2) + _CORE**2 * np.log(np.maximum(squares / _CORE**2, 1))


def kept_weight(z: Array) -> Array:
    """The weights with which least squares takes a step on `loss`."""
    return _CORE**2 / np.maximum(z * z, _CORE**2)


def _scale(sizes: Array) -> float:
    """The deviation of the Gaussian core of these absolute residuals."""
    rough = float(np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]) / _GAUSSIAN_MEDIAN
    return max(float(np.sqrt(np.mean(sizes[sizes <= _CORE * rough] ** 2))) / _GAUSSIAN_CORE, EXACT)


@record("distance noise", "scale growth")
@dataclass(frozen=True)
class Noise:
    """A measurement of the distance d has the variance scale^2 (1 - growth + growth d^2), where a typical d is 1."""

    scale: float
    growth: float = 0.0

    @classmethod
    def fit(cls, residual: Array, length: Array) -> "Noise":
        """The likeliest noise of these residuals."""
        if not len(residual):
            return cls(EXACT)
        step = 1 + len(residual) // _SAMPLE
        sizes, length = np.abs(residual[::step]), length[::step]

        def cost(noise: Noise) -> float:
            deviation = noise.deviation(length)
            return float(np.sum(loss(sizes / deviation) + 2 * np.log(deviation)))

        candidates = [cls(_scale(sizes / cls(1, growth).deviation(length)), growth) for growth in _GROWTHS]
        return candidates[0] if candidates[0].exact else min(candidates, key=cost)

    @property
    def exact(self) -> bool:
        return self.scale <= EXACT

    def deviation(self, length: Array) -> Array:
        return self.scale * np.sqrt(1 - self.growth + self.growth * length**2)
