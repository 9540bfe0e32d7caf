"""Gaussian noise with a few gross errors."""

from dataclasses import dataclass

from matfill.arrays import Array

_REACH = 4.0  # deviations at which an entry has lost half its weight


@dataclass(frozen=True)
class Robust:
    """The weight falls fast enough that a gross error adds next to nothing to the estimate of the noise either."""

    name = "robust"
    quadratic = False
    noise = None

    def working(self, value: Array, mean: Array, variance: Array, noise: Array) -> tuple[Array, Array]:
        ratio = (value - mean) ** 2 / (_REACH**2 * (noise + variance))
        return 1 / (1 + ratio * ratio * ratio), value
