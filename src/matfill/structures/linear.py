"""A structure given by two matrices or linear operators."""

from typing import Any

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.reals import real_array, require_real
from matfill.structures.base import Parameterization, Structure


class Linear(Structure):
    """X.ravel() = left @ theta and Y.ravel() = right @ theta.

    Args:
        left, right: arrays, sparse matrices or LinearOperators.
        rank: the columns of X and Y. With the maps' heights it fixes the matrix's shape.
        constant: (X0, Y0), which are added to the factors.

    Raises:
        InputError: if the two maps differ in width.

    Example:
        >>> gram = matfill.Linear(np.eye(12), np.eye(12), rank=2)  # X = Y, with 6 rows
        >>> matfill.check_structure(gram, (6, 6))
    """

    def __init__(self, left: Any, right: Any, *, rank: int, constant: tuple[Any, Any] | None = None) -> None:
        from scipy.sparse.linalg import aslinearoperator

        self._maps, self.rank = (aslinearoperator(left), aslinearoperator(right)), rank
        for each in self._maps:
            require_real(each, "a structure's map")
        parts = [] if constant is None else [real_array(part, "`constant=`").copy() for part in constant]
        self._constant = (parts[0], parts[1]) if parts else None
        self.heights = self._maps[0].shape[0] // rank, self._maps[1].shape[0] // rank
        widths = [each.shape[1] for each in self._maps]
        if widths[0] != widths[1]:
            raise InputError(f"both maps take the same parameters, but they have {widths[0]} and {widths[1]} columns")

    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        left, right = self._maps
        if rank != self.rank:
            raise InputError(f"this structure has rank {self.rank}, but `rank=` is {rank}")
        if (left.shape[0], right.shape[0]) != (shape[0] * rank, shape[1] * rank):
            raise InputError(
                f"at rank {rank}, a {shape[0]:,} x {shape[1]:,} matrix needs maps with {shape[0] * rank:,} and "
                f"{shape[1] * rank:,} rows, but these have {left.shape[0]:,} and {right.shape[0]:,}"
            )

        def factors(theta: Array) -> tuple[Array, Array]:
            return left.matvec(theta).reshape(-1, rank), right.matvec(theta).reshape(-1, rank)

        def adjoint(dx: Array, dy: Array) -> Array:
            return left.rmatvec(dx.ravel()) + right.rmatvec(dy.ravel())

        return Parameterization(left.shape[1], factors, adjoint, self._constant)
