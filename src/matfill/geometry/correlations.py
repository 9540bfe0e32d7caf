"""Positive semidefinite matrices with given entries. `known` is a symmetric mask, which may include the diagonal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.linalg.krylov import conjugate_gradients

MATCHED = 1e-9  # a misfit, or a negative eigenvalue, that is only rounding
KEPT = 1e-6  # a change of a correlation that is smaller than anyone states them
_NEWTON_STEPS, _PRODUCTS = 45, 80  # it takes about ten steps of ten products, and 35 steps to the edge of the cone
_SINGLE = 20.0  # a precision up to which the steps are found in single precision, which takes half the time
_MEMORY = 12  # steps that Anderson's acceleration combines


def _inverse(matrix: Array) -> tuple[Array, float] | None:
    """With the log determinant. None unless the matrix is positive definite."""
    from scipy.linalg.lapack import dpotrf, dpotri

    factor, failed = dpotrf(matrix)
    if failed:
        return None
    upper = dpotri(factor)[0]
    return upper + np.triu(upper, 1).T, 2 * float(np.log(np.diag(factor)).sum())


def _newton_direction(matrix: Array, precision: Array, known: Array, misfit: Array, tolerance: float) -> Array:
    """The preconditioner is exact if every entry is known."""
    kind = np.float32 if np.diag(precision).max() < _SINGLE else np.float64
    mask, size = known.astype(kind), np.abs(misfit).max()

    def between(sides: Array) -> Callable[[Array], Array]:
        return lambda middle: (sides @ middle.reshape(sides.shape) @ sides * mask).ravel()

    multiply, precondition = between(matrix.astype(kind)), between(precision.astype(kind))
    step = conjugate_gradients(multiply, (misfit / size).astype(kind).ravel(), precondition, tolerance, _PRODUCTS)
    step = size * step.reshape(known.shape).astype(float)
    return (step + step.T) / 2


def least_divergent(given: Array, known: Array, precision: Array, tolerance: float = MATCHED) -> Array | None:
    """The completion that is nearest, in Kullback-Leibler divergence, to the Gaussian with this `precision`.

    Its inverse differs from `precision` only in the known cells, and Newton's method finds those. For the identity it
    is the completion of greatest determinant (Dempster, 1972). None if none is found, as when there is none.
    """
    given, found, best, least = given * known, _inverse(precision), None, KEPT
    for _ in range(_NEWTON_STEPS):
        assert found is not None
        matrix, determinant = found
        misfit = matrix * known - given
        if (worst := float(np.abs(misfit).max())) < tolerance:
            return np.where(known, given, matrix)
        if worst < least:  # on the edge of the cone, the precision grows without end and rounding stops the steps
            best, least = np.where(known, given, matrix), worst
        if np.vdot(precision, given) + np.abs(precision[~known]).sum() < 0:  # as it cannot be with any valid matrix
            break
        step = _newton_direction(matrix, precision, known, misfit, float(np.clip(worst**0.5, 0.003, 0.2)))
        slope, cost = float(np.vdot(step, misfit)), float(np.vdot(step, given))
        for share in 0.5 ** np.arange(30):
            found = _inverse(precision + share * step)
            if found and (slope < 1e-3 or found[1] - determinant - share * cost > 0.1 * share * slope):
                break
        else:
            break
        precision = precision + share * step
    return best


def semidefinite(matrix: Array) -> Array:
    """Without its negative eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    root = vectors[:, values > 0] * np.sqrt(values[values > 0])
    return root @ root.T


def with_diagonal(matrix: Array, diagonal: Array) -> Array:
    """Scaling rows and columns alike keeps a matrix semidefinite."""
    factor = np.sqrt(diagonal / np.maximum(np.diag(matrix), 1e-300))
    scaled = matrix * np.outer(factor, factor)
    np.fill_diagonal(scaled, diagonal)
    return scaled


@dataclass(frozen=True)
class Nearest:
    matrix: Array
    steps: int
    converged: bool
    definite: bool = False  # whether `least_divergent` found it, so that it has the given entries


def nearest(start: Array, given: Array, weight: Array, tolerance: float, limit: int) -> Nearest:
    """The semidefinite matrix with the least weighted squared misfit (Higham, 2002). A weight may be 0 or infinite.

    Douglas-Rachford splitting alternates between the cone and the entries, and so stays near `start` in the holes.
    """
    pull = 1 - 1 / (1 + weight)
    point, valid, steps, size = start + pull * (given - start), start, 0, np.inf
    images: list[Array] = []
    changes: list[Array] = []
    while steps < limit:
        steps, valid = steps + 1, semidefinite(point)
        reflected = 2 * valid - point
        change = reflected + pull * (given - reflected) - valid
        if np.abs(change).max() < tolerance:
            break
        if np.linalg.norm(change) > 2 * size:  # the acceleration overshot
            point, images, changes, size = images[-1].reshape(start.shape), [], [], np.inf
            continue
        size = float(np.linalg.norm(change))
        images, changes = [*images[-_MEMORY:], (point + change).ravel()], [*changes[-_MEMORY:], change.ravel()]
        point = _accelerated(images, changes).reshape(start.shape)
    diagonal = np.where(np.isinf(np.diag(weight)), np.diag(given), np.diag(valid))
    return Nearest(with_diagonal(valid, diagonal), steps, steps < limit)


def _accelerated(images: list[Array], changes: list[Array]) -> Array:
    """Anderson's: the mix of the latest images whose changes most nearly cancel."""
    stacked = np.array(changes)
    gram = stacked @ stacked.T
    shares = np.linalg.solve(gram + 1e-10 * np.diag(np.diag(gram)), np.ones(len(gram)))
    return shares / shares.sum() @ np.array(images)
