"""Conjugate gradients."""

from collections.abc import Callable

import numpy as np

from matfill.arrays import Array


def conjugate_gradients(
    multiply: Callable[[Array], Array],
    right: Array,
    precondition: Callable[[Array], Array],
    tolerance: float,
    limit: int,
) -> Array:
    """Solve A x = right until the preconditioned residual has fallen by `tolerance`.

    It stops at a direction without positive curvature, so x is a direction of descent even then.
    """
    solution, residual = np.zeros_like(right), right.copy()
    direction = precondition(residual).copy()
    size = first = float(residual @ direction)
    for used in range(limit):
        if not size > tolerance**2 * first:
            return solution
        image = multiply(direction)
        curvature = float(direction @ image)
        if not curvature > 0:
            return solution if used else direction
        solution += size / curvature * direction
        residual -= size / curvature * image
        preconditioned = precondition(residual)
        size, previous = float(residual @ preconditioned), size
        direction *= size / previous
        direction += preconditioned
    return solution
