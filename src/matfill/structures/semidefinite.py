"""Positive semidefinite matrices, such as kernels and covariances."""

from dataclasses import dataclass

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.structures.base import Parameterization, Structure
from matfill.structures.coupling import Coupling
from matfill.structures.mirrored import diagonal_and_scale, mirrored, on_common_ids, require_square

_NAME = "positive semidefinite"
_NEGATIVE_DIAGONAL = -0.5  # its mean, over the values' root mean square. Noise may make it slightly negative


@dataclass(frozen=True)
class PositiveSemidefinite(Structure):
    """M = A A'. Entries may come from either triangle or both.

    A fit raises `InputError` if the triangles contradict each other, or the diagonal is clearly negative.

    Example:
        >>> kernel = np.outer(np.arange(1.0, 9), np.arange(1.0, 9))
        >>> upper = np.where(np.tri(8), np.nan, kernel)
        >>> gram = matfill.complete(upper, structure=matfill.PositiveSemidefinite(), rank=1)
        >>> round(float(gram.predict(2, 2)[0]), 3)
        9.0
    """

    coupling = Coupling(0, tied=True)

    def embed(self, observations: Observations) -> Observations:
        observations = on_common_ids(observations, _NAME)
        diagonal, scale = diagonal_and_scale(observations)
        values = observations.values[diagonal]
        if len(diagonal) and (
            values.mean() < _NEGATIVE_DIAGONAL * scale or (len(diagonal) > 2 and values.max() <= 0 < scale)
        ):
            found = f"{values.min():g} at {observations.place(diagonal[values.argmin()])}"
            raise InputError(f"the data are not {_NAME}: the diagonal should be positive, but has {found}")
        return mirrored(observations, 1, "symmetric")

    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        require_square(shape, _NAME)

        def factors(theta: Array) -> tuple[Array, Array]:
            return theta.reshape(shape[0], rank), theta.reshape(shape[0], rank)

        freedom = self.coupling.at(rank).freedom(shape)
        return Parameterization(shape[0] * rank, factors, lambda dx, dy: (dx + dy).ravel(), freedom=freedom)
