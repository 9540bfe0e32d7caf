"""Gaussian noise."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array


@dataclass(frozen=True)
class Squared:
    link: str = "identity"
    quadratic: bool = True
    noise: float | None = None

    def working(self, value: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
        return np.ones_like(value), value
