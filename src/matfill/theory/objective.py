"""The paper's objective (1.6), for any structure."""

from collections.abc import Callable
from typing import Any

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.local import LocalEngine
from matfill.engine.misfit import Misfit, polynomial
from matfill.engine.workers import Workers
from matfill.errors import InputError
from matfill.frames.containers import as_observations
from matfill.reals import real_array, require_real
from matfill.structures.base import Structure
from matfill.structures.space import Space


def _norms(factor: Array) -> Array:
    return np.sqrt(np.einsum("ik,ik->i", factor, factor))


class Objective:
    """f(theta) = |P(X Y' - M)|^2 / (2 p) + |X'X - Y'Y|^2 / 8 + strength (G(X) + G(Y)).

    G(X) sums max(|row| - alpha, 0)^4 over the rows. P keeps the entries as they are given, so a
    mirrored pair counts twice. The defaults are those of section 3: p is the share of cells that are
    given, and the strength (the paper's lambda) is 100 sqrt((n1 + n2) p).
    """

    def __init__(
        self,
        data: Any,
        structure: Structure,
        rank: int,
        *,
        p: float | None = None,
        alpha: float = 100.0,
        strength: float | None = None,
    ) -> None:
        require_real([p, alpha, strength], "`p=`, `alpha=` and `strength=`")
        given = as_observations(data).numbers_only("the objective")
        engine = LocalEngine.build(given.rows, given.cols, given.values, given.weights, given.shape, Workers(1))
        lines = np.arange(given.shape[0]), np.arange(given.shape[1])
        self._set(engine, Space(structure, given.shape, lines, rank), given.shape, lines, p, alpha, strength)

    @classmethod
    def on(
        cls,
        engine: LocalEngine,
        space: Space,
        shape: tuple[int, int],
        lines: Pair,
        alpha: float,
        strength: float | None,
    ) -> Objective:
        self = cls.__new__(cls)
        self._set(engine, space, shape, lines, None, alpha, strength)
        return self

    def _set(
        self,
        engine: LocalEngine,
        space: Space,
        shape: tuple[int, int],
        lines: Pair,
        p: float | None,
        alpha: float,
        strength: float | None,
    ) -> None:
        self._engine, self._lines, self.space, self.size = engine.light(), lines, space, space.whole.size
        self.p = engine.size / (shape[0] * shape[1]) if p is None else p
        self.alpha, self.strength = alpha, 100 * np.sqrt(sum(shape) * self.p) if strength is None else strength

    def factors(self, theta: Array) -> Pair:
        if np.shape(theta) != (self.size,):
            raise InputError(f"theta must be a vector of {self.size:,} numbers, not of shape {np.shape(theta)}")
        return self.space.whole.at(real_array(theta, "theta"))

    def value(self, theta: Array) -> float:
        x, y = self.factors(theta)
        balance = np.sum((x.T @ x - y.T @ y) ** 2) / 8
        return float(self._misfit(x, y).gradient()[0] / self.p + balance + self._bound(_norms(x), _norms(y)))

    def gradient(self, theta: Array) -> Array:
        x, y = self.factors(theta)
        imbalance = (x.T @ x - y.T @ y) / 2
        parts = [x @ imbalance, -y @ imbalance]
        for part, factor, lines, data in zip(parts, (x, y), self._lines, self._misfit(x, y).gradient()[1], strict=True):
            part[lines] += data / self.p
            rows, norm, excess = self._beyond(factor)
            part[rows] += self.strength * 4 * excess**3 / norm * factor[rows]
        return self.space.whole.adjoint(*parts)

    def hessian_product(self, theta: Array, direction: Array) -> Array:
        (x, y), (dx, dy) = self.factors(theta), self.space.whole.factors(real_array(direction, "a direction"))
        imbalance, turn = (x.T @ x - y.T @ y) / 2, (x.T @ dx - y.T @ dy) / 2
        parts = [dx @ imbalance + x @ (turn + turn.T), -dy @ imbalance - y @ (turn + turn.T)]
        data = self._misfit(x, y).curvature(exact=True)(*self._seen(dx, dy))
        for s, (factor, change, normal) in enumerate(zip((x, y), (dx, dy), data, strict=True)):
            parts[s][self._lines[s]] += normal / self.p
            rows, norm, excess = self._beyond(factor)
            radial = factor[rows] * np.sum(factor[rows] * change[rows], axis=1, keepdims=True) / norm**2
            parts[s][rows] += self.strength * (12 * excess**2 * radial + 4 * excess**3 / norm * (change[rows] - radial))
        return self.space.whole.adjoint(*parts)

    def auxiliary(self, theta: Array, direction: Array) -> float:
        """K of (4.2). It is not negative at a local minimum."""
        return float(direction @ (self.hessian_product(theta, direction) - 4 * self.gradient(theta)))

    def along(self, theta: Array, direction: Array) -> Callable[[float], float]:
        """t -> f(theta + t direction) - f(theta), which costs no further pass over the entries."""
        (x, y), (dx, dy) = self.factors(theta), self.space.whole.factors(real_array(direction, "a direction"))
        turn = x.T @ dx - y.T @ dy
        terms = np.reshape([x.T @ x - y.T @ y, turn + turn.T, dx.T @ dx - dy.T @ dy], (3, -1))
        _, a, b, c, d = (
            self._misfit(x, y).along(self._seen(dx, dy)) / self.p + polynomial(terms @ terms.T) / 8
        ).tolist()
        start, reach = (max(_norms(each).max(initial=0) for each in pair) for pair in ((x, y), (dx, dy)))

        def change(t: float) -> float:
            value = t * (a + t * (b + t * (c + t * d)))
            if start + t * reach > self.alpha:
                value += self._bound(_norms(x + t * dx), _norms(y + t * dy)) - self._bound(_norms(x), _norms(y))
            return value

        return change

    def _seen(self, x: Array, y: Array) -> Pair:
        return x[self._lines[0]], y[self._lines[1]]

    def _misfit(self, x: Array, y: Array) -> Misfit:
        return Misfit(self._engine, self._seen(x, y))

    def _bound(self, *norms: Array) -> float:
        return float(self.strength * sum(np.sum(np.maximum(each - self.alpha, 0) ** 4) for each in norms))

    def _beyond(self, factor: Array) -> tuple[Array, Array, Array]:
        """The rows that are longer than alpha, their norms, and by how much."""
        norms = _norms(factor)
        rows = np.flatnonzero(norms > self.alpha)
        return rows, norms[rows, None], norms[rows, None] - self.alpha
