"""Yes or no, or the share of yeses among `weight` trials."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array


def expit(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def moderation(variance: Array) -> Array:
    """The mean of expit over a Gaussian is about expit of its mean times this."""
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


@dataclass(frozen=True)
class Logistic:
    name = "logistic"
    quadratic = False
    noise = 1.0

    def working(self, value: Array, mean: Array, variance: Array, noise: Array) -> tuple[Array, Array]:
        shrink = moderation(variance)
        p = expit(shrink * mean)
        # Far on the wrong side the curvature vanishes but the slope does not, and Newton's step would
        # overshoot without end. So a target is never more than a few logits past zero.
        weight = np.maximum(shrink * p * (1 - p), np.abs(value - p) / (np.abs(mean) + 5)) + 1e-12
        return weight, mean + (value - p) / weight
