"""What is expected of scores and coefficients before the games."""

from dataclasses import dataclass, replace

import numpy as np

from matfill.arrays import Array, Pair
from matfill.data.ids import renumbered
from matfill.engine.local import LocalEngine
from matfill.engine.workers import Workers
from matfill.features.encoding import Encoder, Sources
from matfill.priors.base import Lines, Prior
from matfill.priors.fixed import FixedPrior
from matfill.priors.pattern import pattern_features
from matfill.priors.regression import RegressionPrior
from matfill.ranking.covariates import Covariate
from matfill.ranking.games import Games
from matfill.ranking.measuring import unit_of
from matfill.ranking.pairing import pairs_of
from matfill.ranking.playing import appearances
from matfill.solvers.scores.newton import Normal

_PATTERN = 64  # features of who met whom, as many as `complete` draws from the pattern of a matrix
# The prior deviation of the effect of a typical change in a numeric covariate, in logits. It only keeps the coefficient
# finite if the covariate decides every game (Gelman, Jakulin, Pittau and Su, 2008, use this scale).
_EFFECT = 2.5
_FAINT = 1e-4  # the least precision of a level's prior, which alone keeps the levels apart from a constant


class PlayersPrior(RegressionPrior):
    """Who meets whom goes by strength, so even a single opponent says much, unlike a single rated film."""

    prior_count = 0.0


class UnpatternedPrior(RegressionPrior):
    uses_pattern = False


@dataclass(frozen=True)
class Field:
    """What the prior knows of the players: their features and, if `patterned`, whom and how much they played."""

    lines: Lines
    sources: Sources | None
    encoder: Encoder | None

    @classmethod
    def of(cls, games: Games, sources: Sources | None, workers: Workers, seed: int, patterned: bool) -> "Field":
        n, rng = len(games.players), np.random.default_rng(seed)
        encoder = Encoder.fit(sources, games.players, rng) if sources else None
        features = encoder.groups(sources, games.players) if encoder and sources else []
        pattern: Pair | None = (np.zeros((n, 0)), np.zeros((0, 0))) if patterned else None
        if games.kind == "pairs" and patterned:
            counts, pattern = _who_met_whom(games, workers, rng)
        else:
            counts = appearances(replace(games, weight=None))
        return cls(Lines(0, np.arange(n), np.maximum(counts, 1), features, pattern, workers), sources, encoder)

    @property
    def prior(self) -> type[RegressionPrior]:
        return PlayersPrior if self.lines.pattern else UnpatternedPrior


def _who_met_whom(games: Games, workers: Workers, rng: np.random.Generator) -> tuple[Array, Pair]:
    """Each player's number of opponents, and features of who they were."""
    n = len(games.players)
    a, b, _ = pairs_of(games.a, games.b, n)
    present, rows = renumbered(np.concatenate([a, b]), n)
    engine = LocalEngine.build(rows, np.roll(rows, len(a)), np.zeros(len(rows)), None, (len(present),) * 2, workers)
    found = pattern_features(engine, _PATTERN, rng, PlayersPrior.prior_count)[0]
    counts, features, by_partner = (np.zeros((n, *each.shape[1:]), each.dtype) for each in (engine.counts[0], *found))
    counts[present], features[present], by_partner[present] = engine.counts[0], *found
    return counts, (features, by_partner)


class Priors:
    """A `Prior` for the players and one for each covariate, which the solver of scores sees as one.

    The effects of a covariate's levels are drawn together, by a variance that is learned as the players' is.
    """

    def __init__(self, games: Games, field: Field, penalty: float | None) -> None:
        self.unit, self._logits = unit_of(games) if penalty is None else 1.0, not games.margins
        self.players = field.prior(field.lines) if penalty is None else FixedPrior(field.lines, penalty)
        self._priors = [self.players, *(self._of(each, games, field.lines, penalty) for each in games.terms)]
        for part in self._priors:
            part.grow(np.ones(1))

    @staticmethod
    def _of(covariate: Covariate, games: Games, players: Lines, penalty: float | None) -> Prior:
        size = len(covariate.names)
        lines = Lines(0, np.arange(size), np.ones(size), [], None, players.workers)
        if covariate.levels is not None:
            return Prior(lines) if penalty is None else FixedPrior(lines, float(np.clip(penalty, _FAINT, _EFFECT**-2)))
        values = covariate.values
        change = values.std() if values.min() < values.max() else abs(values[0]) or 1.0
        share = 1.0 if penalty is None else min(penalty * _EFFECT**2, 1) / unit_of(games) ** 2
        return FixedPrior(lines, share, _EFFECT / change)

    def normal(self) -> Normal:
        means = [part.offsets() for part in self._priors]
        variances = [np.full(len(mean), part.variance[0]) for mean, part in zip(means, self._priors, strict=True)]
        return Normal(self.unit * np.concatenate(means, dtype=float), self.unit**2 * np.concatenate(variances))

    def learn(self, posterior: Normal, prior: Normal) -> Normal:
        columns = np.array([posterior.mean, posterior.variance / self.unit, prior.mean])[..., None] / self.unit
        stops = np.cumsum([len(part.lines.counts) for part in self._priors])
        for part, own in zip(self._priors, np.split(columns, stops[:-1], axis=1), strict=True):
            part.learn(*own)
            part.temper(1, 1.0, self._logits)
        return self.normal()
