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
from matfill.ranking.covariates import Covariate
from matfill.ranking.cycles import PlayersPrior
from matfill.ranking.games import Games
from matfill.ranking.measuring import unit_of
from matfill.ranking.pairing import pairs_of
from matfill.ranking.playing import appearances
from matfill.ranking.scoring import Scoring
from matfill.solvers.scores.newton import Normal

_PATTERN = 64  # features of who met whom, as many as `complete` draws from the pattern of a matrix
# The prior deviation of the effect of a typical change in a numeric covariate, in logits. It only keeps the coefficient
# finite if the covariate decides every game (Gelman, Jakulin, Pittau and Su, 2008, use this scale).
_EFFECT = 2.5
_FAINT = 1e-4  # the least precision of a level's prior, which alone keeps the levels apart from a constant
_TEMPERED = 2  # players' worth of evidence that `Prior.temper` adds on a variance
_LEAST_DECIDED = 0.15  # limits how far a step on a variance is lengthened, since the games' curvature changes with it


@dataclass(frozen=True)
class Field:
    """What the prior knows of the players: their features, and among whom they play.

    How much they play often tells their strength too. But in a knockout every win brings a further game, so luck would
    count twice, and the games alone do not show whether it does. So the `counts` are kept from the prior, until
    forecasts of later games speak for `counting` them.
    """

    lines: Lines
    counts: Array
    sources: Sources | None
    encoder: Encoder | None

    @classmethod
    def of(cls, games: Games, sources: Sources | None, scoring: Scoring, seed: int) -> Field:
        n, rng, workers = len(games.players), np.random.default_rng(seed), scoring.workers
        encoder = Encoder.fit(sources, games.players, rng) if sources else None
        features = encoder.groups(sources, games.players) if encoder and sources else []
        if games.kind == "pairs" and not scoring.mode:
            counts, circles = _who_met_whom(games, workers, rng)
        else:
            counts, circles = appearances(replace(games, weight=None)), np.zeros((n, 0))
        lines = Lines(0, np.arange(n), np.ones(n), features, (circles, np.zeros((0, circles.shape[1]))), workers)
        return cls(lines, np.maximum(counts, 1), sources, encoder)

    def counting(self) -> Field:
        return replace(self, lines=replace(self.lines, counts=self.counts))


def _who_met_whom(games: Games, workers: Workers, rng: np.random.Generator) -> Pair:
    """Each player's number of opponents, and features of who they were that do not tell that number.

    The features are means over the opponents, shrunk if those are few. The pattern's leading direction is left out,
    since it only says how busy a player is.
    """
    n = len(games.players)
    a, b, _ = pairs_of(games.a, games.b, n)
    present, rows = renumbered(np.concatenate([a, b]), n)
    engine = LocalEngine.build(rows, np.roll(rows, len(a)), np.zeros(len(rows)), None, (len(present),) * 2, workers)
    found = pattern_features(engine, _PATTERN, rng)[0][0][:, 1:]
    counts, circles = np.zeros(n), np.zeros((n, found.shape[1]), np.float32)
    counts[present], circles[present] = engine.counts[0], found / np.sqrt(engine.counts[0])[:, None]
    return counts, circles


class Priors:
    """A `Prior` for the players and one for each covariate, which the solver of scores sees as one.

    The effects of a covariate's levels are drawn together, by a variance that is learned as the players' is.
    """

    def __init__(self, games: Games, field: Field, penalty: float | None) -> None:
        self.unit, self._logits = unit_of(games) if penalty is None else 1.0, not games.margins
        self._learned = PlayersPrior(field.lines) if penalty is None else None
        self.players = self._learned or FixedPrior(field.lines, penalty or 0)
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

    def mean_root(self) -> Array:
        """R with R R' the covariance of the players' prior means, which are themselves learned from the games."""
        if self._learned is None:
            return np.zeros((len(self.players.lines.counts), 0))
        return self.unit * self._learned.design.columns[:, 1:] * np.sqrt(self._learned.weight_variance[1:, 0])

    def learn(self, posterior: Normal, prior: Normal) -> Normal:
        columns = np.array([posterior.mean, posterior.variance / self.unit, prior.mean])[..., None] / self.unit
        stops = np.cumsum([len(part.lines.counts) for part in self._priors])
        for part, own in zip(self._priors, np.split(columns, stops[:-1], axis=1), strict=True):
            before = part.variance.copy()
            part.learn(*own)
            part.temper(1, 1.0, self._logits)
            # That step goes only as far as the games decide the unknowns, so it is lengthened, as in MacKay's rule.
            decided = 1 - np.mean(own[1]) / before + _TEMPERED / (_TEMPERED + len(own[1]))
            part.variance = before * (part.variance / before) ** (1 / np.clip(decided, _LEAST_DECIDED, 1))
        return self.normal()
