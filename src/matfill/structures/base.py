"""The contract between structures and solvers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.structures.coupling import Coupling


@dataclass(frozen=True)
class Parameterization:
    """M = X Y' with (X, Y) = factors(theta) + constant, for a vector theta of `size` numbers.

    Attributes:
        factors: a linear map from theta to the two factors.
        adjoint: its transpose, from (dX, dY) to a vector of `size` numbers.
        constant: the factors at theta = 0, if they are not zero.
        freedom: the dimension of the set of matrices M. If not given, `size - rank**2` is assumed.
        restrict: optionally, from positions of rows and of columns to the map onto those rows of
            X and Y alone. It lets the cost of a fit follow the entries rather than the shape.

    Example:
        >>> free = matfill.Parameterization(
        ...     5, lambda theta: (theta[:3, None], theta[3:, None]), lambda dx, dy: np.append(dx, dy)
        ... )
        >>> [factor.shape for factor in free.at(np.ones(5))]
        [(3, 1), (2, 1)]
    """

    size: int
    factors: Callable[[Array], tuple[Array, Array]]
    adjoint: Callable[[Array, Array], Array]
    constant: tuple[Array, Array] | None = None
    freedom: int | None = None
    restrict: Callable[[Array, Array], Parameterization] | None = None

    def at(self, theta: Array) -> tuple[Array, Array]:
        """(X, Y), with the constant."""
        x, y = self.factors(theta)
        return (x, y) if self.constant is None else (x + self.constant[0], y + self.constant[1])


class Structure(ABC):
    """What is known about a matrix's factors. A structure is an immutable description. Pass one as `structure=`.

    A subclass needs only `bind`. `matfill.check_structure` tests it. The factors are linear in the parameters, as in
    Assumption 1 of *Nonconvex Matrix Completion with Linearly Parameterized Factors*, up to a constant.

    Example:
        >>> class Gram(matfill.Structure):
        ...     def bind(self, shape, rank):
        ...         def factors(theta):
        ...             return theta.reshape(-1, rank), theta.reshape(-1, rank)
        ...
        ...         return matfill.Parameterization(shape[0] * rank, factors, lambda dx, dy: (dx + dy).ravel())
        >>> matfill.check_structure(Gram())
    """

    rank: int | None = None  # set if the structure exists at one rank only
    bases: tuple[Array | None, ...] | None = None  # set if M = U Z V' for any Z: orthonormal U and V, or None for I
    heights: tuple[int | None, int | None] = None, None  # the rows of X and of Y, where it fixes them
    coupling: Coupling | None = None  # set if it is row-wise: each row has a vector of its own

    @property
    def mirror(self) -> int:
        """M' = mirror * M, or 0 if rows and columns are different things."""
        return self.coupling.mirror if self.coupling and self.coupling.tied else 0

    @abstractmethod
    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        """The factors of a matrix.

        Args:
            shape: of the matrix.
            rank: the columns of each factor.

        Returns:
            A `Parameterization`, or any object with its attributes.

        Raises:
            ValueError: if the structure has no matrix of this shape and rank.
        """

    def embed(self, observations: Observations) -> Observations:
        """The observations in the matrix that the structure describes, whose ids may be more than theirs."""
        return observations


def bound(structure: Structure, shape: tuple[int, int], rank: int) -> Parameterization:
    """`structure.bind`, which may return any object with the attributes of a `Parameterization`."""
    found = structure.bind(shape, rank)
    extras = (getattr(found, name, None) for name in ("constant", "freedom", "restrict"))
    return Parameterization(int(found.size), found.factors, found.adjoint, *extras)
