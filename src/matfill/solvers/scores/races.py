"""Contests that put any number of entrants in order."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.engine.regressors import Regressors
from matfill.likelihoods.plackett_luce import PlackettLuce
from matfill.solvers.scores.measurement import Expansion


@dataclass(frozen=True)
class Races:
    """A line is an entrant, whose reading is its log strength. The unknowns' variances are not used."""

    regressors: Regressors
    order: PlackettLuce

    def expand(self, mean: Array, variance: Array, information: bool = False) -> Expansion:
        """Each stage is a draw with chances p, so its curvature is diag(p) - p p'."""
        regressors, order = self.regressors, self.order
        strength = order.strengths(regressors.times(mean))
        field = order.fields(strength)
        expected, squared = strength * order.stages(order.weight / field), order.weight / field**2
        shared = strength * np.array([order.stages(squared), order.stages(squared, 2)])
        slope, own = order.terms(strength)[1], np.maximum(expected - shared[1] * strength, 0)

        def product(right: Array) -> Array:
            change = regressors.times(right)
            bent = expected * change - strength * order.stages(squared * order.fields(strength * change))
            return regressors.sums(bent, own)[0]

        def matrix() -> Array:
            return regressors.gram(own) - regressors.cross_gram(order.ends, order.tie_ends, shared, strength)

        return Expansion(slope, *regressors.sums(slope, own), product, matrix)

    def losses(self, mean: Array, variance: Array) -> Array:
        return self.order.terms(self.order.strengths(self.regressors.times(mean)))[0]
