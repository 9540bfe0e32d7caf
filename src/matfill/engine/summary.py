"""Plain statistics of each row or column."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array


@dataclass(frozen=True)
class Summary:
    count: Array
    mean: Array
    squares: Array  # about the mean
    low: Array
    high: Array
    at_low: Array
    at_high: Array

    @property
    def deviation(self) -> Array:
        return np.sqrt(self.squares / np.maximum(self.count - 1, 1))

    def distance(self, point: float) -> Array:
        """Each line's root mean square distance from `point`."""
        return np.sqrt(self.squares / self.count + (self.mean - point) ** 2)

    def pooled(self, centred: bool = True) -> tuple[float, float]:
        """The mean of all values (or 0), and their root mean square distance from it."""
        share = self.count / self.count.sum()
        mean = float(self.mean[0] + share @ (self.mean - self.mean[0])) if centred else 0.0
        return mean, float(np.sqrt(share @ self.distance(mean) ** 2))
