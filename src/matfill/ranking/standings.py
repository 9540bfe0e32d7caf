"""A ranking as arrays, by the players' positions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.likelihoods.bernoulli import moderation
from matfill.likelihoods.transforms import expit
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.model.posterior import Posterior
from matfill.ranking.boards import Anchors
from matfill.ranking.categories import Categories
from matfill.ranking.covariates import HOME, Coefficients, Covariate
from matfill.ranking.timeline import Timeline

AS_LOGITS = np.sqrt(8 / np.pi)  # a margin of one standard deviation, in logits


def draw_probability(expected: Array, odds: float) -> Array:
    """Davidson's model, draw^2 = odds^2 * win * loss, for the expected result win + draw / 2."""
    variance = expected * (1 - expected)
    return 2 * odds * variance / (odds / 2 + np.sqrt(odds**2 / 4 + (4 - odds**2) * variance) + 1e-300)


@dataclass(frozen=True, repr=False, eq=False)
class Standings:
    """See `Ranking`."""

    model: Model
    scores: Array
    score_root: Array
    league: Array
    games: Array
    last_played: Array | None
    intransitivity: float
    logits: float  # in one unit of score
    draw_odds: float = 0.0
    half_life: float = np.inf
    ties: str = "half"
    plain_scores: Array | None = None
    effects: Coefficients | None = None
    kind: str = "pairs"
    contests: float | None = None  # the number of games or races
    backward: bool = False  # see `Games`
    sharpness: float = 1.0  # see `races.sharpness`
    anchors: Anchors | None = None
    by_category: Categories | None = None
    timeline: Timeline | None = None

    @property
    def _effects(self) -> Coefficients:
        """A file may have only the home advantage, in its model."""
        if self.effects is not None:
            return self.effects
        estimate, deviation = np.array([self.info.effect] * bool(self.info.effect[1])).reshape(-1, 2).T
        return Coefficients((Covariate(HOME, np.zeros(0)),) * len(estimate), estimate, deviation)

    @property
    def _posterior(self) -> Posterior:
        return self.model._posterior

    @property
    def players(self) -> pd.Index:
        """The players' ids."""
        return self.model.row_ids

    @property
    def rank(self) -> int:
        """Of the cyclic part."""
        return self.model.rank

    @property
    def info(self) -> Info:
        """What happened in the fit, as for `Model.info`."""
        return self.model.info

    @property
    def home_advantage(self) -> float:
        """In the units of the scores."""
        return self.info.effect[0]

    def _of_teams(self, slots: Array) -> Pair:
        """The mean and variance of the summed scores in each row of slots, which is padded with -1."""
        side = self._posterior.sides[0]
        mean, variance = (np.append(each[:, 0], 0)[slots].sum(axis=1) for each in (side.factor, side.variances))
        return mean, variance

    def _expected(self, chance: Array) -> Array:
        """The expected result, a draw counting half, from the result of `_chance_at`."""
        return chance if self.ties == "half" else 0.5 + (chance - 0.5) * (1 - draw_probability(chance, self.draw_odds))

    def _chance_at(self, a: Array, b: Array, shift: Array | float = 0.0) -> Array:
        """At the model's slots, or rows of teams' slots, under the tie rule of the fit. `a` gains `shift`."""
        posterior = self._posterior
        if a.ndim == 2:
            (first, own), (second, other) = self._of_teams(a), self._of_teams(b)
            mean, deviation = first - second, np.sqrt(own + other + self.info.noise**2)
        else:  # both directions are averaged, so that their chances sum to 1 beyond rounding
            mean = (posterior.estimate_at(a, b) - posterior.estimate_at(b, a)) / 2
            deviation = posterior.deviation_at(np.minimum(a, b), np.maximum(a, b))
        if not posterior.likelihood.learns_noise:
            return expit(self.sharpness * (mean + shift) * moderation(deviation**2))
        # Margins have heavier tails than a Gaussian, so this is the logistic curve with a Gaussian's slope.
        return expit(AS_LOGITS * (mean + shift) / np.maximum(deviation, 1e-150))
