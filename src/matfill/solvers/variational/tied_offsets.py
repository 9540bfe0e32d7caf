"""Solving for all the offsets of a tied fit at once.

Row by row they converge slowly wherever players meet mostly within their own league.
"""

import numpy as np

from matfill.arrays import Array
from matfill.linalg.krylov import conjugate_gradients
from matfill.solvers.rowwise.state import RowwiseState

_TOLERANCE, _PRODUCTS = 0.03, 50  # of conjugate gradients. A rough solve will do, since every sweep repeats it


def solve_offsets(rows: RowwiseState, noise: float, expected: Array, variance: float) -> None:
    """A Newton step on the offsets, whose prior is N(expected, variance)."""
    side, engine = rows.sides[0], rows.engine

    def summed(vector: Array) -> Array:
        column = (side.precision * vector)[:, None].astype(side.mean.dtype)
        return side.precision / noise * engine.weight_product(0, column)[:, 0]

    residual = engine.residual_product(0, rows.factors(), side.precision[:, None])[:, 0]
    gradient = side.precision / noise * residual - (side.mean[:, 0] - expected) / variance
    diagonal = summed(np.ones(len(expected))) + 1 / variance
    step = conjugate_gradients(
        lambda v: diagonal * v + rows.coupling.mirror * summed(v),
        gradient,
        lambda v: v / diagonal,
        _TOLERANCE,
        _PRODUCTS,
    )
    side.mean[:, 0] += step
