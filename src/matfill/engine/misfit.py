"""Half the weighted squared residual, as a function of the two factors."""

from collections.abc import Callable

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.cpu import operations
from matfill.engine.cpu.operations import aligned, table
from matfill.engine.local import LocalEngine


def polynomial(gram: Array) -> Array:
    """The coefficients, from the constant up, of |r + t a + t^2 b|^2, given the Gram matrix of r, a and b."""
    return np.array([gram[0, 0], 2 * gram[0, 1], gram[1, 1] + 2 * gram[0, 2], 2 * gram[1, 2], gram[2, 2]])


def lowest_point(quartic: Array) -> float:
    """Where a quartic that falls from 0 has its first minimum."""
    if not (quartic[1] < 0 and np.isfinite(quartic).all()):
        return 0.0
    # Solved for 1 / t, whose leading coefficient is the slope: the top ones vanish near a solution.
    roots = np.roots(quartic[1:] * np.arange(1, 5))
    real = roots.real[np.abs(roots.imag) <= 1e-9 * np.abs(roots)]
    return 1 / float(real.max()) if len(real) and real.max() > 0 else 0.0


def mean_square(engine: LocalEngine) -> float:
    """Of the values, weighted. 1 if all are zero."""
    return sum(engine._map(0, operations.weighted_squares)) / max(engine.size, 1) or 1.0


class Misfit:
    """The misfit at one pair of factors. Their rows are the engine's lines."""

    def __init__(self, engine: LocalEngine, factors: Pair) -> None:
        self.engine, self.factors, self.rank = engine, factors, factors[0].shape[1]
        self._tables = table(factors[0]), table(factors[1])

    def gradient(self) -> tuple[float, Pair]:
        """The value and its gradient."""
        (dx, squares), (dy, _) = (self._residual_product(s, self._tables[1 - s]) for s in (0, 1))
        return float(squares.sum()) / 2, (-dx[:, : self.rank], -dy[:, : self.rank])

    def curvature(self, exact: bool = False, rough: bool = False) -> Callable[[Array, Array], Pair]:
        """The product with the Hessian if `exact`, and otherwise with J'J, where J is the predictions' derivative.

        A `rough` product is in single precision, which takes half the time and is enough for a direction.
        """
        at = (table(self.factors[0], np.float32), table(self.factors[1], np.float32)) if rough else self._tables
        step = aligned(at[0].shape, at[0].dtype), aligned(at[1].shape, at[1].dtype)

        def multiply(dx: Array, dy: Array) -> Pair:
            step[0][:, : self.rank], step[1][:, : self.rank] = dx, dy
            rows = self.engine._stack(0, operations.curvature_product, at, step, exact)
            cols = self.engine._stack(1, operations.curvature_product, at[::-1], step[::-1], exact)
            return rows[:, : self.rank], cols[:, : self.rank]

        return multiply

    def _residual_product(self, side: int, right: Array) -> Pair:
        return self.engine._stack(side, operations.residual_product, self._tables[side], self._tables[1 - side], right)

    def residuals(self) -> Array:
        """In the engine's order. For a sample of the entries, such as those held out."""
        return np.concatenate(self.engine._map(0, operations.residuals, *self._tables))

    def along(self, step: Pair) -> Array:
        """The coefficients of the quartic that the misfit is along a line."""
        tables = table(step[0], float), table(step[1], float)
        return polynomial(sum(self.engine._map(0, operations.line_moments, self._tables, tables), np.zeros((3, 3)))) / 2
