"""A ranking as arrays, by the players' positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.likelihoods.bernoulli import moderation
from matfill.likelihoods.transforms import expit
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.model.posterior import Posterior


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
    draw_odds: float
    half_life: float
    ties: str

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

    def _chance_at(self, a: Array, b: Array, home: Any = 0) -> Array:
        """At the model's slots, under the tie rule of the fit."""
        home = np.asarray(home, float)
        if home.size not in (1, len(a)):
            raise InputError(f"`home=` has {home.size:,} values for {len(a):,} games")
        # Both directions are averaged, so that their chances sum to 1 beyond rounding.
        mean = (self._posterior.estimate_at(a, b) - self._posterior.estimate_at(b, a)) / 2 + self.home_advantage * home
        deviation = self._posterior.deviation_at(np.minimum(a, b), np.maximum(a, b))
        if not self._posterior.likelihood.learns_noise:
            return expit(mean * moderation(deviation**2))
        from scipy.special import ndtr

        return ndtr(mean / np.maximum(deviation, 1e-300))
