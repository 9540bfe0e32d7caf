"""Games between two sides, each of one player or several."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from matfill.arrays import Array
from matfill.engine.regressors import Regressors
from matfill.likelihoods.base import Likelihood
from matfill.solvers.scores.measurement import Expansion

_DENSE = 2  # lines for each cell of the curvature from which forming it is faster than a few products through the lines
_SMALL = 64  # unknowns up to which it is formed anyway, since a product then costs only its call


@dataclass(frozen=True)
class Held:
    """A part of each line's reading that is held fixed, such as a cyclic part.

    Attributes:
        scatter: the variance of a further term that the lines of one `pair` share, each with its `sign`.
    """

    mean: Array
    variance: Array
    pair: Array
    sign: Array
    scatter: float


@dataclass(frozen=True)
class Matches:
    """Each line's `value` scatters about its own reading, as the `likelihood` says.

    Attributes:
        least_noise: if the noise variance is learned, its floor.
        count: how many lines' worth of evidence on the noise there is.
    """

    regressors: Regressors
    likelihood: Likelihood
    value: Array
    weight: Array
    held: Held | None = None
    least_noise: float | None = None
    count: float = 0.0

    def expand(self, mean: Array, variance: Array, information: bool = False) -> Expansion:
        regressors = self.regressors
        slope, weight, *misfit = regressors.map(partial(self._terms, information), mean, variance)
        whole = cache(partial(regressors.gram, weight))
        dense = regressors.size <= _SMALL or _DENSE * regressors.size**2 <= len(regressors)
        found = Expansion(
            slope,
            *regressors.sums(slope, weight),
            product=(lambda right: whole() @ right) if dense else partial(regressors.normal_product, weight),
            matrix=whole,
            cheap=dense,
            noise=max(misfit[0].sum() / self.count, self.least_noise or 0) if misfit else 1.0,
        )
        return self._scattered(found, weight, self.held) if self.held and self.held.scatter else found

    def losses(self, mean: Array, variance: Array) -> Array:
        def loss(lines: slice, *moments: Array) -> tuple[Array]:
            estimate, value = self.likelihood.moderated(*self._moments(lines, *moments)), self.value[lines]
            if self.likelihood.learns_noise:
                return (self.weight[lines] * (value - estimate) ** 2,)
            return (self.weight[lines] * (np.logaddexp(0, estimate) - value * estimate),)

        return self.regressors.map(loss, mean, variance)[0]

    def _moments(self, lines: slice, mean: Array, variance: Array) -> tuple[Array, Array]:
        return (mean + self.held.mean[lines], variance + self.held.variance[lines]) if self.held else (mean, variance)

    def _terms(self, information: bool, lines: slice, *moments: Array) -> tuple[Array, ...]:
        """Each line's slope, its curvature and, if the noise is learned, its expected squared residual."""
        (mean, variance), likelihood = self._moments(lines, *moments), self.likelihood
        if information:
            shrink = likelihood.moderated(np.ones(1), variance)
            return np.zeros(len(mean)), self.weight[lines] * shrink / likelihood.noise(shrink * mean)
        weight, target = likelihood.working(self.value[lines], mean, variance)
        weight, residual = weight * self.weight[lines], target - mean
        misfit = () if self.least_noise is None else (weight * (residual**2 + variance),)
        return weight * residual, weight, *misfit

    def _scattered(self, plain: Expansion, weight: Array, held: Held) -> Expansion:
        """With each pair's own term integrated out.

        Many games of one pair then say little more about the scores than a few, but as much as ever about a covariate
        that varies among them.
        """
        sums = self.regressors.pooled(weight * held.sign, held.pair)
        variance = held.scatter / (1 + held.scatter * np.bincount(held.pair, weight))  # of the term, given the rest
        return replace(
            plain,
            gradient=plain.gradient - sums.T @ (variance * np.bincount(held.pair, plain.slope * held.sign)),
            diagonal=np.maximum(plain.diagonal - sums.power(2).T @ variance, 0),
            product=lambda right: plain.product(right) - sums.T @ (variance * (sums @ right)),
            matrix=lambda: plain.matrix() - (sums.T @ (sums * variance[:, None])).toarray(),
        )
