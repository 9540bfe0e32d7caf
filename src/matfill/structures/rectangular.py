"""No structure beyond low rank."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.structures.base import Parameterization, Structure
from matfill.structures.coupling import Coupling


@dataclass(frozen=True)
class Rectangular(Structure):
    """M = A B', with A and B free.

    It is the default. If you name it, the fit adds no offsets, does not standardise the columns and does not bound the
    fills, unless you ask for those.

    Example:
        >>> truth = np.outer(np.arange(1.0, 13), np.arange(1.0, 11))
        >>> holed = np.where(np.eye(12, 10), np.nan, truth)
        >>> matfill.complete(holed, structure=matfill.Rectangular()).rank
        1
    """

    coupling = Coupling(0)
    bases = None, None

    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        def factors(theta: Array) -> tuple[Array, Array]:
            stacked = theta.reshape(sum(shape), rank)
            return stacked[: shape[0]], stacked[shape[0] :]

        def adjoint(dx: Array, dy: Array) -> Array:
            return np.concatenate([dx, dy]).ravel()

        return Parameterization(sum(shape) * rank, factors, adjoint, freedom=self.coupling.at(rank).freedom(shape))
