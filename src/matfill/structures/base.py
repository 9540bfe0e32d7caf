"""The contract between structures and solvers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from matfill.arrays import Array
from matfill.structures.coupling import Coupling


@dataclass(frozen=True)
class Parameterization:
    """M = X Y' with (X, Y) = factors(theta) + constant, for a vector theta of `size` numbers.

    `factors` is linear, and `adjoint(dX, dY)` is its transpose: a vector of `size` numbers.
    """

    size: int
    factors: Callable[[Array], tuple[Array, Array]]
    adjoint: Callable[[Array, Array], Array]
    constant: tuple[Array, Array] | None = None


class Structure(ABC):
    """What is known about a matrix's factors. A structure is an immutable description."""

    @abstractmethod
    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        """The factors of a matrix of this shape, each with `rank` columns."""

    def coupling(self, rank: int, offsets: bool = False) -> Coupling | None:
        """For a row-wise structure, in which each row has a vector of its own: how two vectors give an entry."""
        return None
