"""Real values."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array, Pair
from matfill.likelihoods.base import Likelihood


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """value = estimate + noise, whose variance is learned for each row and column."""

    outliers: str = "keep"

    name = "squared"
    quadratic = True

    def working(self, value: Array, mean: Array, variance: Array) -> Pair:
        return np.ones_like(value), value
