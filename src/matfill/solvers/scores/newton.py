"""Newton's method on the posterior of scores and coefficients, while their prior is learned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.linalg.krylov import conjugate_gradients
from matfill.solvers.scores.measurement import Expansion, Measurement
from matfill.solvers.solution import Status

_PASSES = 100  # only a score that runs off to infinity, without a prior to hold it, needs nearly as many
# A step's mean square, in posterior variances, at which to stop: far below what intervals show or, for the mode under
# a user's penalty, below what a comparison with another program would.
_SETTLED, _SETTLED_MODE = 3e-3, 1e-12
_TOLERANCE, _PRODUCTS = 0.03, 200  # of conjugate gradients. A rough solve will do, since every pass repeats it
_ROUNDS = 4  # steps on the prior for each pass over the lines, where they cost much less than a pass
_OVERSHOOT = 0.5  # a step is cut back if the slope at its end is this share of the slope at its start, reversed


class Normal(NamedTuple):
    """Independent Gaussians, one for each unknown."""

    mean: Array
    variance: Array


Learner = Callable[[Normal, Normal], Normal]  # from the posterior, and the prior that gave it, to a better prior


@dataclass(frozen=True)
class Scores:
    """
    Attributes:
        posterior: each variance is what would remain if the other unknowns were known.
        mode: whether the means are the posterior's mode, in which no reading has a variance.
    """

    posterior: Normal
    prior: Normal
    noise: float
    mode: bool
    status: Status
    passes: int

    @property
    def moments(self) -> Normal:
        """As a measurement takes them."""
        return Normal(self.posterior.mean, self.posterior.variance * (not self.mode))


def solve_curved(local: Expansion, noise: float, prior: Normal, right: Array, tolerance: float = _TOLERANCE) -> Array:
    """The inverse of the posterior's precision, times `right`."""
    diagonal = local.diagonal / noise + 1 / prior.variance
    return conjugate_gradients(
        lambda v: local.product(v) / noise + v / prior.variance, right, lambda v: v / diagonal, tolerance, _PRODUCTS
    )


def solve_scores(
    measurement: Measurement,
    prior: Normal,
    learn: Learner | None = None,
    start: Normal | None = None,
    mode: bool = False,
) -> Scores:
    """The posterior under `prior`, which `learn` improves on the way if it is given."""
    mean, variance = start or (prior.mean, np.zeros(len(prior.mean)))
    step, rise, status, noise = np.zeros(len(mean)), 0.0, Status.ITERATION_LIMIT, np.inf
    for passes in range(1, _PASSES + 1):  # noqa: B007
        local = measurement.expand(mean, variance * (not mode))
        fall = step @ ((mean - prior.mean) / prior.variance - local.gradient / noise)
        if fall > _OVERSHOOT * rise > 0:
            kept = max(rise / (rise + fall), 0.1)
            mean, step, rise = mean - (1 - kept) * step, kept * step, kept * rise
            continue
        quieter, noise = local.noise < noise / 2 < np.inf, local.noise
        step, slope = np.zeros(len(mean)), local.gradient
        for again in range(_ROUNDS if learn and local.cheap else 1):
            slope = local.gradient - local.product(step) if again else slope
            step = step + solve_curved(local, noise, prior, slope / noise - (mean + step - prior.mean) / prior.variance)
            variance = 1 / (local.diagonal / noise + 1 / prior.variance)
            if learn:
                prior = learn(Normal(mean + step, variance), prior)
        rise = step @ (local.gradient / noise - (mean - prior.mean) / prior.variance)
        mean = mean + step
        if np.mean(step**2 / variance) < (_SETTLED_MODE if mode else _SETTLED) and not quieter:
            status = Status.CONVERGED
            break
    return Scores(Normal(mean, variance), prior, noise, mode, status, passes)
