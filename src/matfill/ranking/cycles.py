"""The cyclic part: a low-rank skew-symmetric term in the logits of pairs, which scores cannot express.

It is fitted as `complete` fits a matrix. The solver of scores then holds it fixed.
"""

from dataclasses import dataclass, replace

import numpy as np

from matfill.arrays import Array, Pair
from matfill.data.observations import Observations
from matfill.engine.regressors import Regressors
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.sources import InMemory
from matfill.model.model import Model
from matfill.priors.regression import RegressionPrior
from matfill.ranking.games import Games
from matfill.ranking.measuring import UNCOUNTED
from matfill.ranking.pairing import pairs_of, pooled
from matfill.ranking.playing import centred
from matfill.solvers.scores.matches import Held
from matfill.solvers.variational.solver import Variational

# A game says far less than a rating does, so the search starts from a lower rank and stops sooner.
_FIRST_RANK, _TOLERANCE, _SWEEPS = 14, 2e-4, 120
_POOLED_SHIFT = 1.0  # logits. Games of a pair whose covariates' effects lie this close are pooled, which flattens by 2%
_NOTICED = 0.02  # scatter that adds less than this share to a typical pair's variance is left out


class CycleSolver(Variational):
    takes_penalty = True  # margins come in the units that the penalty is meant for
    wants_offsets = False


class PlayersPrior(RegressionPrior):
    """Who meets whom goes by strength, so even a single opponent says much, unlike a single rated film."""

    prior_count = 0.0


SOLVER = CycleSolver(prior=PlayersPrior, first_rank=_FIRST_RANK, tolerance=_TOLERANCE, sweeps=_SWEEPS)


def entries_of(games: Games) -> Observations:
    """Both triangles of the matrix of results."""
    value = np.concatenate([games.outcome, -games.outcome if games.margins else 1 - games.outcome])
    cells = np.concatenate([games.a, games.b]), np.concatenate([games.b, games.a])
    weight = np.tile(games.evidence * (1 if games.counted else UNCOUNTED), 2)
    return Observations.from_codes(*cells, value, weight, (games.players, games.players))


@dataclass(frozen=True)
class Cycles:
    """The components of a skew-symmetric model, whose first and last coordinates are its offsets.

    A cell also scatters about that model, by a term of its own that only many games of one pair reveal.
    """

    model: Model

    @classmethod
    def fit(cls, games: Games, shift: Array | None, plan: Plan) -> Cycles | None:
        """From games to which the covariates add `shift`. None if scores alone explain them."""
        if games.margins:
            games = replace(games, outcome=games.outcome - (0 if shift is None else shift), home=None)
        else:
            games = pooled(replace(games, home=shift, covariates=()), _POOLED_SHIFT)
        entries = entries_of(games)
        known = None if games.home is None else np.concatenate([games.home, -games.home])
        found = cls(fit(InMemory(entries, len(entries), covariate=known), plan))
        information = np.median(games.evidence) * (1 if games.counted else UNCOUNTED) / 4
        return found if found.model.rank or found.scatter * information > _NOTICED else None

    @property
    def scatter(self) -> float:
        return 0.0 if self.model._posterior.likelihood.learns_noise else self.model.info.noise**2

    @property
    def components(self) -> Pair:
        """X and Y, of which X Y' is the part."""
        x, y = (factor[:, 1 : 1 + self.model.rank] for factor in self.model.factors)
        return x, y

    def held(self, a: Array, b: Array, mode: bool) -> Held:
        """For these games. In a posterior's `mode` it has no variance."""
        posterior = self.model._posterior
        first, second, pair = pairs_of(a, b, posterior.shape[0])
        offsets, own = self.offsets, self._variances()[:, 0]
        mean = posterior.estimate_at(first, second) - offsets[first] + offsets[second]
        variance = np.maximum(posterior.variance_at(first, second) - own[first] - own[second], 0) * (not mode)
        sign = 2.0 * (a < b) - 1
        return Held(sign * mean[pair], variance[pair], pair, sign, self.scatter)

    def against_league(self, league: Array) -> Array:
        """What the part adds to each player's mean logit against its league."""
        x, y = self.components
        return centred(np.sum(x * (y - centred(y, league)), axis=1), league)

    def freed(self, regressors: Regressors, a: Array, b: Array) -> tuple[Regressors, Array]:
        """With small changes of X as further unknowns, and their prior variances.

        A change dX moves the cell (a, b) by dX[a] Y[b] - dX[b] Y[a].
        """
        y, rank = self.components[1], self.model.rank
        columns = np.concatenate([each * rank + np.arange(rank, dtype=np.int32)[:, None] for each in (a, b)])
        side = self.model._posterior.sides[0]
        prior = side.warm.variance * side.scale[-1] ** 2 if side.warm else self._variances()[-1]
        prior = np.tile(prior[1 : 1 + rank], len(y))
        return regressors.widened(columns, np.concatenate([y[b].T, -y[a].T]), y.size), prior

    def moved_against_league(self, changes: Array, league: Array) -> Array:
        """How `against_league` follows changes of X, which are the columns of `changes`."""
        y = self.components[1]
        changes = changes.reshape(*y.shape, changes.shape[1])
        own = np.einsum("ikc,ik->ic", changes, y - centred(y, league))
        return own - np.einsum("ikc,ik->ic", changes - centred(changes, league), y)

    def added_variance(self, league: Array) -> Array:
        """What each player's score loses in precision since its own components are uncertain too."""
        side, y = self.model._posterior.sides[0], self.components[1]
        covariances = side.covariances(np.arange(len(y)))
        other = self.model._posterior.sides[1].factor
        reads = np.column_stack([other[: len(y), 0], y - centred(y, league)]) * side.scale[: len(y), None]
        covariances[:, range(reads.shape[1]), range(reads.shape[1])] += 1e-30  # a player without games has none
        if_known = reads[:, 0] ** 2 / np.linalg.pinv(covariances, hermitian=True)[:, 0, 0]
        return np.maximum(np.einsum("ij,ijk,ik->i", reads, covariances, reads) - if_known, 0)

    def with_offsets(self, offsets: Array) -> Model:
        """The model with these offsets, moved to the level of its own, on which it predicts unseen players."""
        posterior, change = self.model._posterior, offsets - self.offsets
        first, second = (side.copy() for side in posterior.sides)
        first.factor[: len(change), 0] += (change - change.mean()) / second.factor[0, 0]
        second.factor[: len(change), -1] -= (change - change.mean()) / first.factor[0, -1]
        return self.model._with(replace(posterior, sides=(first, second)))

    @property
    def offsets(self) -> Array:
        x, y = self.model.factors
        return x[:, 0] * y[:, 0]

    def _variances(self) -> Array:
        """Of each slot's offset and its row of X. The last slot has the prior's."""
        first, second = self.model._posterior.sides
        variances = first.variances * first.scale[:, None] ** 2
        variances[:, 0] *= second.factor[0, 0] ** 2
        return variances
