"""No structure beyond low rank."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.structures.base import Parameterization, Structure
from matfill.structures.coupling import Coupling


@dataclass(frozen=True)
class Rectangular(Structure):
    """M = A B', with A and B free."""

    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        def factors(theta: Array) -> tuple[Array, Array]:
            stacked = theta.reshape(sum(shape), rank)
            return stacked[: shape[0]], stacked[shape[0] :]

        return Parameterization(sum(shape) * rank, factors, lambda dx, dy: np.concatenate([dx, dy]).ravel())

    def coupling(self, rank: int, offsets: bool = False) -> Coupling:
        return Coupling(np.eye(rank), offsets=offsets)
