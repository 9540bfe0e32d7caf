"""A structure bound to a matrix, seen from the rows and columns that have entries."""

import numpy as np

from matfill.arrays import Array
from matfill.linalg.krylov import conjugate_gradients
from matfill.structures.base import Parameterization, Structure, bound
from matfill.structures.check import check_parameterization

_DENSE = 1500  # up to this many parameters, the metric is inverted exactly
_PROBES = 24  # estimate a larger metric's diagonal to about 30%, which is enough for a preconditioner
_NEAREST = 1e-10, 200  # the tolerance and the most products of the solve for a start, which need not be exact


def _gathered(whole: Parameterization, shape: tuple[int, int], lines: tuple[Array, Array]) -> Parameterization:
    def factors(theta: Array) -> tuple[Array, Array]:
        x, y = whole.factors(theta)
        return x[lines[0]], y[lines[1]]

    def adjoint(dx: Array, dy: Array) -> Array:
        x, y = np.zeros((shape[0], dx.shape[1])), np.zeros((shape[1], dy.shape[1]))
        x[lines[0]], y[lines[1]] = dx, dy
        return whole.adjoint(x, y)

    constant = whole.constant and (whole.constant[0][lines[0]], whole.constant[1][lines[1]])
    return Parameterization(whole.size, factors, adjoint, constant)


def restricted(whole: Parameterization, shape: tuple[int, int], lines: tuple[Array, Array]) -> Parameterization:
    """The map onto the given rows of X and Y."""
    if all(np.array_equal(each, np.arange(n)) for each, n in zip(lines, shape, strict=True)):
        return whole
    return whole.restrict(*lines) if whole.restrict else _gathered(whole, shape, lines)


def with_offsets(inner: Parameterization, shape: tuple[int, int], rank: int) -> Parameterization:
    """X = [X, a, 1] and Y = [Y, 1, b], with a and b as further parameters."""

    def factors(theta: Array) -> tuple[Array, Array]:
        own, a, b = np.split(theta, [inner.size, inner.size + shape[0]])
        x, y = inner.factors(own)
        return np.column_stack([x, a, 0 * a]), np.column_stack([y, 0 * b, b])

    def adjoint(dx: Array, dy: Array) -> Array:
        return np.concatenate([inner.adjoint(dx[:, :rank], dy[:, :rank]), dx[:, rank], dy[:, rank + 1]])

    x, y = inner.at(np.zeros(inner.size))
    constant = np.column_stack([x, np.tile([0, 1], (len(x), 1))]), np.column_stack([y, np.tile([1, 0], (len(y), 1))])
    return Parameterization(
        inner.size + sum(shape), factors, adjoint, constant, inner.freedom and inner.freedom + sum(shape) - 1
    )


class Space:
    """`whole` maps parameters to all rows of the factors, and `seen` to the rows `lines`.

    The metric is L'L for the linear part L of `whole`, so a ridge on it is one on the factors,
    however the structure scales its parameters.
    """

    def __init__(
        self, structure: Structure, shape: tuple[int, int], lines: tuple[Array, Array], rank: int, offsets: bool = False
    ) -> None:
        whole = bound(structure, shape, rank)
        check_parameterization(whole, shape, rank)
        self.whole = whole = with_offsets(whole, shape, rank) if offsets else whole
        self.seen, self.rank, self.width = restricted(whole, shape, lines), rank, rank + 2 * offsets
        self.freedom = max(whole.size - rank**2, 1) if whole.freedom is None else whole.freedom

        rng = np.random.default_rng(0)
        probe = rng.standard_normal(whole.size)
        image = whole.adjoint(*whole.factors(probe))
        self._multiple: float | None = float(image @ probe / (probe @ probe)) if whole.size else 1.0
        self._inverse: Array = np.full(1, 1 / (self._multiple or 1))
        if np.linalg.norm(image - self._multiple * probe) > 1e-10 * np.linalg.norm(image):
            self._multiple = None
            if whole.size <= _DENSE:
                metric = np.array([self.metric(unit) for unit in np.eye(whole.size)])
                scale = 1 / np.sqrt(np.where(np.diag(metric) > 0, np.diag(metric), np.inf))
                self._inverse = scale[:, None] * np.linalg.pinv(scale[:, None] * metric * scale, 1e-13, True) * scale
            else:
                draws = (whole.adjoint(*(rng.standard_normal((n, self.width)) for n in shape)) for _ in range(_PROBES))
                diagonal = sum((draw**2 for draw in draws), np.zeros(whole.size)) / _PROBES
                self._inverse = 1 / np.where(diagonal > 0, diagonal, np.inf)

        # The share of a side's parameters' effect that falls on the seen rows; 1 if it falls on them whole or
        # not at all.
        self.coverage = []
        for s in 0, 1:
            change = [rng.standard_normal((len(each), self.width)) * (side == s) for side, each in enumerate(lines)]
            theta = self.inverse_metric(self.seen.adjoint(*change))
            inside, total = (np.sum(space.factors(theta)[s] ** 2) for space in (self.seen, whole))
            self.coverage.append(float(inside / total) if inside else 1.0)

    def metric(self, theta: Array) -> Array:
        return self.whole.adjoint(*self.whole.factors(theta)) if self._multiple is None else self._multiple * theta

    def inverse_metric(self, gradient: Array) -> Array:
        return self._inverse @ gradient if self._inverse.ndim == 2 else self._inverse * gradient

    def random(self, scale: float, rng: np.random.Generator) -> Array:
        """Parameters whose two factors are alike in norm and give entries of about this size."""
        heights = map(len, self.seen.factors(np.zeros(self.whole.size)))
        theta = self.inverse_metric(self.seen.adjoint(*(rng.standard_normal((n, self.width)) for n in heights)))
        x, y = (np.mean(factor**2) if factor.size else 0.0 for factor in self.seen.factors(theta))
        return theta * np.sqrt(scale / (np.sqrt(self.width * x * y) or x or y or 1))

    def nearest(self, factors: tuple[Array, Array]) -> Array:
        """The parameters whose factors are nearest to these, on the seen rows."""
        x, y = self.seen.at(np.zeros(self.whole.size))
        right = self.seen.adjoint(factors[0] - x, factors[1] - y)
        return conjugate_gradients(
            lambda theta: self.seen.adjoint(*self.seen.factors(theta)), right, self.inverse_metric, *_NEAREST
        )

    def variance(self, theta: Array) -> float:
        """The mean square of the factors' free coordinates."""
        return float(theta @ self.metric(theta)) / max(self.whole.size, 1)
