"""A likelihood of your own: counts whose logarithmic rates are low-rank."""

from dataclasses import dataclass

import numpy as np

import matfill


@dataclass(frozen=True)
class Poisson(matfill.Likelihood):
    """A count is Poisson with the rate exp(estimate)."""

    name = "poisson"
    transform, bounds = "log", (0, None)

    def moderated(self, mean, variance):
        return mean + np.minimum(variance, 2) / 2

    def working(self, value, mean, variance):
        rate = np.exp(self.moderated(mean, variance))
        weight = np.maximum(rate, value / 2)  # or Newton's step would overshoot where the rate is far too low
        return weight, mean + (value - rate) / weight


rng = np.random.default_rng(0)
rates = np.exp(0.5 + 0.6 * rng.normal(size=(150, 2)) @ rng.normal(size=(2, 40)))
counts = np.where(rng.random(rates.shape) < 0.6, rng.poisson(rates), np.nan)
matfill.complete(counts, loss=Poisson()).save("counts.matfill")

own, plain = (
    np.median(np.abs(model.to_dense() / rates - 1))
    for model in (matfill.load("counts.matfill"), matfill.complete(counts))
)
print(f"Typical error of a rate: {own:.0%}, against {plain:.0%} under the squared loss")
assert own < 0.8 * plain
