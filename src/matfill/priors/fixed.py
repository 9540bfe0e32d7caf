"""A prior that the user has set, as a penalty."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.priors.design import build_design
from matfill.priors.regression import RegressionPrior


class FixedPrior(RegressionPrior):
    """Every coordinate is N(0, 1 / penalty), and nothing is learned."""

    def __init__(self, counts: Array, penalty: float, workers: Workers) -> None:
        super().__init__(build_design(counts, [], [], workers), counts)
        self._fixed = 1 / max(penalty, 1e-9)

    def grow(self, variance: Array) -> None:
        super().grow(np.full(len(variance), self._fixed))

    def change_basis(self, basis: Array) -> None:
        super().change_basis(basis)
        self.variance[:] = self._fixed

    def learn(self, mean: Array, variance: Array, expected: Array, workers: Workers) -> None:
        pass
