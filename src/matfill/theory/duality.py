"""Lower bounds on the least nuclear norm, from dual points, and the gaps that they leave."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matfill.engine.sparse import Sparse
from matfill.linalg.spectral import Top, top_singular
from matfill.structures.coordinates import Coordinates
from matfill.theory.spectrum import Spectrum
from matfill.theory.tangent import TangentSpace

_LARGEST_ERROR = 0.02  # relative. With more, Lanczos may not have found the top singular value yet


@dataclass(frozen=True)
class Dual:
    """A matrix on the seen cells, split along the tangent space of a primal point."""

    matrix: Sparse
    outside: Top  # its part outside T
    bound: float  # on its spectral norm

    @property
    def scale(self) -> float:
        """What makes it feasible."""
        return 1 / max(self.bound, 1.0)


def examine(
    matrix: Sparse,
    point: Spectrum,
    coordinates: Coordinates,
    k: int,
    enough: Callable[[float, float], bool],
    rng: np.random.Generator,
) -> Dual:
    """Near an optimum, `rank` singular values crowd at 1, where no iteration could bound them.

    So that part is taken exactly.
    """
    multiply, (u, v) = coordinates.products(matrix), (point.left, point.right)
    outside = top_singular(TangentSpace(point).outside(multiply), coordinates.shape, k, enough, rng)
    if min(coordinates.shape) == point.rank:  # only rounding is left
        outside = Top(outside.values[:0], (u[:, :0], v[:, :0]), 0.0)
    right, left = multiply(0, v), multiply(1, u)
    core = u.T @ right
    inside, below, beside = (
        np.sqrt(np.linalg.eigvalsh(part.T @ part).max(initial=0))
        for part in (core, right - u @ core, left - v @ core.T)
    )
    return Dual(matrix, outside, float(np.linalg.norm([[inside, beside], [below, outside.bound]], 2)))


def settles(tolerance: float) -> Callable[[float, float], bool]:
    """When a singular value and its error are good enough to compare with 1."""
    return lambda value, error: error < min(max(tolerance, abs(value - 1)) / 4, _LARGEST_ERROR * max(value, 1))


def relative_gap(upper: float, lower: float) -> float:
    return max(upper - lower, 0.0) / upper if upper else 0.0


def matching_gap(
    values: Sparse, point: Spectrum, dual: Dual, coordinates: Coordinates, norm: float | None = None
) -> tuple[float, float]:
    """The gap and the relative residual in problem (P1).

    `norm` is the point's nuclear norm, if it has more rows or columns than the entries do.
    The point may miss the entries, so the upper bound is that of the point plus a matrix that makes up the difference.
    """
    x, y = coordinates.lifted(point.factors())
    residual = values.plus_product((-x, y))
    upper = (float(point.values.sum()) if norm is None else norm) + coordinates.match(residual)[0]
    lower = max(dual.scale * dual.matrix.inner(values), 0.0)
    return relative_gap(upper, lower), residual.norm() / (values.norm() or 1)
