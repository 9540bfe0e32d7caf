"""Mixtures of Gaussians on a latent table, by EM.

One component is the plain Gaussian model, of which a low-rank model is the case with few directions. More components
follow clusters and curves, each being linear in its own neighbourhood.
"""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.engine.cpu import mixtures
from matfill.engine.cpu.mixtures import Components
from matfill.tables.encoding import Encoding, Moments

# In rows for each latent column: how far the pooled covariance is drawn to independence, and how far a component's is
# drawn to the pooled one. On the corpus, errors change by under 1% from a third of these to three times as much.
_TO_INDEPENDENCE, _TO_POOLED = 0.1, 0.15
_LEAST_VARIANCE = 0.02  # of a column's, in that independent target; a component may have no spread at all in a column
_LEAST_CHANCE = 1e-3  # of a level within a component
_ROUNDS = 3  # of k-means, which only has to start EM somewhere sensible


@record("mixture", "counts mean covariance")
@dataclass(frozen=True)
class Mixture:
    """`counts` are the rows that each component stands for."""

    counts: Array
    mean: Array
    covariance: Array

    @classmethod
    def independent(cls, encoding: Encoding) -> Mixture:
        return cls(np.ones(1), np.zeros((1, encoding.width)), encoding.independent[None])

    @classmethod
    def shrunk(cls, counts: Array, mean: Array, scatter: Array, encoding: Encoding) -> Mixture:
        """The M step. Components with next to no rows are dropped."""
        live, d = counts > min(0.5, counts.max() / 2), encoding.width
        counts, mean, scatter = counts[live], mean[live], scatter[live]
        within, n, independent, pooled = scatter.sum(axis=0), counts.sum(), _TO_INDEPENDENCE * d, _TO_POOLED * (d + 10)
        if len(counts) == 1:
            return cls(counts, mean, ((within + independent * encoding.independent) / (n + independent))[None])
        target = np.diag(np.diag(within)) / n + _LEAST_VARIANCE * encoding.independent
        common = (within + independent * target) / (n + independent)
        return cls(counts, mean, (scatter + pooled * common) / (counts + pooled)[:, None, None])

    @classmethod
    def clustered(cls, start: Moments, size: int, encoding: Encoding, rng: np.random.Generator) -> Mixture:
        """From k-means on a completed table, with a random weight on each column so that no two mixtures are alike."""
        table, owner = start.mean, np.argsort(encoding.order)[encoding.owner]
        points = table * (rng.exponential(size=len(encoding.order))[owner] / np.sqrt(np.bincount(owner)[owner]))
        centres = points[rng.choice(len(points), size, replace=False)]
        for _ in range(_ROUNDS):
            # Rows of a discrete table are often equally near to two centres, and rounding must not choose.
            nearest = np.argmax(np.round(points @ centres.T - np.sum(centres**2, axis=1) / 2, 8), axis=1)
            members = np.eye(size)[nearest]
            centres = members.T @ points / np.maximum(members.sum(axis=0), 1)[:, None]
        counts = members.sum(axis=0)
        mean = members.T @ table / np.maximum(counts, 1)[:, None]
        scatter = np.array([(own := table[nearest == k] - mean[k]).T @ own for k in range(size)])
        scatter += (members.T @ start.variance)[:, None] * np.eye(encoding.width)
        return cls.shrunk(counts, mean, scatter, encoding)

    def forms(self, encoding: Encoding) -> Array:
        return mixtures.quadratic_forms(self.counts, self.mean, self.covariance, encoding.categories.origin)

    def improved(
        self, table: Array, limits: Array | None, encoding: Encoding, steps: int, weights: Array | None = None
    ) -> Mixture:
        """After `steps` of EM."""
        mixture, weights = self, np.ones(len(table)) if weights is None else weights
        for _ in range(steps):
            components = Components.of([mixture.forms(encoding)], np.empty((0, 0)))
            mixture = Mixture.shrunk(
                *mixtures.expect(table, limits, weights, components, encoding.categories), encoding
            )
        return mixture


def stacked(members: list[Mixture], encoding: Encoding) -> Components:
    """An average of mixtures, in the form that the kernels take."""
    mean, covariance = (np.concatenate([getattr(each, name) for each in members]) for name in ("mean", "covariance"))
    logits = np.empty((len(mean), len(encoding.categories.codes)))
    for j, margin in encoding.categorical.items():
        own = encoding.span(j)
        away = margin.codes - mean[:, None, own]
        chances = np.maximum(margin.implied(mean[:, own]), _LEAST_CHANCE)
        logits[:, encoding.groups[j]] = (
            np.log(chances) + np.sum(away @ np.linalg.inv(covariance[:, own, own]) * away, axis=2) / 2
        )
    return Components.of([each.forms(encoding) for each in members], logits)


def conditioned(components: Components, table: Array, limits: Array | None, encoding: Encoding) -> Moments:
    """With the known cells as their own means."""
    mean, variance, chances = mixtures.predict(table, limits, components, encoding.categories)
    return Moments(np.where(np.isnan(table), mean, table), variance, chances)
