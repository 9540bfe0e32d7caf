"""The correlated factorization (2.1), and the test for a local minimum."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.reals import real_array
from matfill.structures.base import Structure
from matfill.structures.space import Space
from matfill.theory.objective import Objective
from matfill.theory.spectrum import Spectrum, spectrum

_DENSE = 300  # parameters up to which the Hessian is formed


def _nearest_rotation(matrix: Array, tie_break: Array) -> Array:
    """The orthogonal factor of `matrix`. Where that is singular and leaves a choice, the one of `tie_break`."""
    u, values, vt = np.linalg.svd(matrix)
    rank = np.count_nonzero(values > 1e-9 * values.max(initial=0))
    a, _, bt = np.linalg.svd(u[:, rank:].T @ tie_break @ vt[rank:].T)
    return u[:, :rank] @ vt[:rank] + u[:, rank:] @ a @ bt @ vt[rank:]


def _correlated(space: Space, found: Spectrum, theta: Array) -> Array:
    # Balanced factors are unique up to a rotation, and the third condition says to take the one
    # nearest to theta's. For the paper's structures that one has the structure's form.
    if found.rank > space.rank:
        raise InputError(f"the matrix has rank {found.rank}, which is above {space.rank}")
    balanced = np.pad(np.vstack(found.factors()), ((0, 0), (0, space.rank - found.rank)))
    generic = np.random.default_rng(0).standard_normal(len(theta))
    target = balanced @ _nearest_rotation(
        *(balanced.T @ np.vstack(space.whole.factors(each)) for each in (theta, generic))
    )
    xi = space.inverse_metric(space.whole.adjoint(*np.split(target, [found.shape[0]])))
    if np.linalg.norm(np.vstack(space.whole.at(xi)) - target) > 1e-6 * np.linalg.norm(target):
        raise InputError("the structure has no balanced factorization of this matrix that is correlated with theta")
    return xi


def correlated_factorization(structure: Structure, matrix: Any, theta: Array, rank: int | None = None) -> Array:
    """The xi of (2.1).

    Its factors give `matrix`, are balanced, and X(theta)'X(xi) + Y(theta)'Y(xi) is positive semidefinite.
    """
    found = spectrum(matrix)
    lines = np.arange(found.shape[0]), np.arange(found.shape[1])
    return _correlated(Space(structure, found.shape, lines, rank or found.rank), found, real_array(theta, "theta"))


@dataclass(frozen=True)
class SecondOrder:
    """Both conditions are relative to the largest curvature.

    `direction` has the least, and leads away from a saddle.
    """

    is_local_minimum: bool
    gradient_norm: float
    least_curvature: float
    largest_curvature: float
    direction: Array


def check_local_minimum(objective: Objective, point: Any, tolerance: float = 1e-5) -> SecondOrder:
    """Whether the gradient vanishes and the Hessian is positive semidefinite, at theta or a model's factors.

    Rotating the factors changes nothing, so the least curvature at a minimum is zero, not positive.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    size = objective.size
    theta = (
        _correlated(objective.space, spectrum(point), np.zeros(size))
        if hasattr(point, "factors")
        else real_array(point, "theta")
    )
    if size <= _DENSE:
        values, vectors = np.linalg.eigh([objective.hessian_product(theta, unit) for unit in np.eye(size)])
        least, largest, direction = values[0], np.abs(values).max(), vectors[:, 0]
    else:
        start = np.random.default_rng(0).standard_normal(size)

        def extreme(shift: float) -> tuple[Array, Array]:
            shifted = LinearOperator(
                (size, size), lambda v: objective.hessian_product(theta, v) - shift * v, dtype=float
            )
            return eigsh(shifted, 1, v0=start, tol=tolerance / 10, ncv=40)

        largest = abs(extreme(0)[0][0])
        values, vectors = extreme(1.01 * largest)
        least, direction = values[0] + 1.01 * largest, vectors[:, 0]
    slope = float(np.linalg.norm(objective.gradient(theta)))
    minimum = slope <= tolerance * largest * np.linalg.norm(theta) and least >= -tolerance * largest
    return SecondOrder(bool(minimum), slope, float(least), float(largest), direction)
