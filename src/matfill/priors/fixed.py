"""A prior that the user has set, as a penalty."""

import numpy as np

from matfill.arrays import Array
from matfill.priors.base import Lines, Prior


class FixedPrior(Prior):
    """Every coordinate is N(0, unit^2 / penalty), and nothing is learned."""

    def __init__(self, lines: Lines, penalty: float, unit: float = 1.0) -> None:
        super().__init__(lines)
        self._fixed = unit**2 / max(penalty, 1e-9)

    def learn(self, mean: Array, variance: Array, expected: Array) -> None:
        pass

    def grow(self, variance: Array) -> None:
        super().grow(np.full(len(variance), self._fixed))

    def change_basis(self, basis: Array) -> None:
        self.variance = np.full(basis.shape[1], self._fixed)

    def temper(self, offsets: int, noise: float, logits: bool) -> None:
        pass
