"""Solving for all the offsets of a tied fit at once.

Row by row they converge slowly wherever players meet mostly within their own league.
"""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.operations import table, weight_product
from matfill.engine.misfit import Misfit
from matfill.linalg.krylov import conjugate_gradients
from matfill.solvers.rowwise.state import Rows


def solve_offsets(rows: Rows, noise: float, expected: Array, variance: float) -> None:
    """A Newton step on the offsets, whose prior is N(expected, variance)."""
    side, engine = rows.sides[0], rows.engine

    def summed(vector: Array) -> Array:
        column = table((side.precision * vector)[:, None], side.mean.dtype)
        return side.precision / noise * engine.stack(0, weight_product, column)[:, 0]

    residual = Misfit(engine, rows.factors()).residual_product(0, side.precision[:, None])[:, 0]
    gradient = side.precision / noise * residual - (side.mean[:, 0] - expected) / variance
    diagonal = summed(np.ones(len(expected))) + 1 / variance
    step = conjugate_gradients(
        lambda v: diagonal * v + rows.coupling.mirror * summed(v), gradient, lambda v: v / diagonal, 0.03, 50
    )
    side.mean[:, 0] += step
