"""Yes or no, or the share of yeses among `weight` trials."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.likelihoods.base import Likelihood
from matfill.likelihoods.transforms import expit

# Far on the wrong side the curvature vanishes but the slope does not, and Newton's step would overshoot without end.
# So a target is never more than this many logits past zero, which is odds of 150 to 1.
_REACH = 5


def moderation(variance: Array) -> Array:
    """The mean of expit over a Gaussian is about expit of its mean times this."""
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    """The chance of a yes is expit(estimate)."""

    name = "logistic"
    transform, bounds = "logit", (0, 1)

    def check(self, observations: Observations, mirror: int) -> None:
        if mirror < 0:
            raise InputError("for wins and losses, use matfill.fit_ranking")
        if (bad := (observations.values < 0) | (observations.values > 1)).any():
            found = f"{observations.values[bad][0]:g} at {observations.place(int(bad.argmax()))}"
            raise InputError(f"the logistic loss takes values from 0 to 1, but there is {found}")

    def moderated(self, mean: Array, variance: Array) -> Array:
        return mean * moderation(variance)

    def working(self, value: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
        shrink = moderation(variance)
        p = expit(shrink * mean)
        weight = np.maximum(shrink * p * (1 - p), np.abs(value - p) / (np.abs(mean) + _REACH)) + 1e-12
        return weight, mean + (value - p) / weight
