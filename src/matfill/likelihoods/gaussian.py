"""Gaussian noise."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array


@dataclass(frozen=True)
class Squared:
    name = "squared"
    quadratic = True
    noise = None

    def working(self, value: Array, mean: Array, variance: Array, noise: Array) -> tuple[Array, Array]:
        return np.ones_like(value), value
