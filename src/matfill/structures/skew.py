"""Skew-symmetric matrices: M' = -M."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.structures.base import Parameterization, Structure
from matfill.structures.coupling import Coupling
from matfill.structures.mirrored import diagonal_and_scale, mirrored, on_common_ids, require_square

_NAME = "skew-symmetric"
_LARGE_DIAGONAL = 0.75  # its median size, over the values' root mean square. Pure Gaussian noise gives about 0.67


@dataclass(frozen=True)
class SkewSymmetric(Structure):
    """M = A B' - B A', so X = [A, -B] and Y = [B, A].

    This is (1.5) of *Nonconvex Matrix Completion with Linearly Parameterized Factors*. The rank is even. Entries may
    come from either triangle or both. A fit raises `InputError` if the triangles contradict each other, or the diagonal
    is clearly not zero.

    Example:
        >>> margins = np.subtract.outer(np.arange(8.0), np.arange(8.0))
        >>> upper = np.where(np.tri(8), np.nan, margins)
        >>> skew = matfill.complete(upper, structure=matfill.SkewSymmetric(), rank=2)
        >>> round(float(skew.predict(5, 2)[0]), 3)
        3.0
    """

    coupling = Coupling(0, tied=True, mirror=-1)

    def embed(self, observations: Observations) -> Observations:
        observations = on_common_ids(observations, _NAME)
        diagonal, scale = diagonal_and_scale(observations)
        if len(diagonal) and np.median(np.abs(observations.values[diagonal])) > _LARGE_DIAGONAL * scale:
            entry = diagonal[np.abs(observations.values[diagonal]).argmax()]
            found = f"{observations.values[entry]:g} at {observations.place(entry)}"
            raise InputError(f"the data are not {_NAME}: the diagonal should be zero, but has {found}")
        return mirrored(observations, -1, _NAME)

    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        require_square(shape, _NAME)
        if rank % 2:
            raise InputError(f"a {_NAME} matrix has an even rank, but `rank=` is {rank}")
        n, half = shape[0], rank // 2

        def factors(theta: Array) -> tuple[Array, Array]:
            a, b = theta.reshape(2, n, half)
            return np.hstack([a, -b]), np.hstack([b, a])

        def adjoint(dx: Array, dy: Array) -> Array:
            return np.concatenate([dx[:, :half] + dy[:, half:], dy[:, :half] - dx[:, half:]]).ravel()

        return Parameterization(n * rank, factors, adjoint, freedom=self.coupling.at(rank).freedom(shape))
