"""Fitting scores and coefficients to some games."""

from dataclasses import dataclass, replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.ranking.covariates import EXTRA_PLAYER, Coefficients
from matfill.ranking.cycles import Cycles
from matfill.ranking.games import Games
from matfill.ranking.measuring import measure, regressors_of
from matfill.ranking.pairing import pooled
from matfill.ranking.playing import appearances, centred, newcomer_shares
from matfill.solvers.scores.covariance import JOINT, Errors, errors_of
from matfill.solvers.scores.measurement import Measurement
from matfill.solvers.scores.newton import Learner, Normal, Scores, solve_scores


@dataclass(frozen=True)
class Scoring:
    """What all fits of one ranking share.

    Attributes:
        mode: whether the user has set a penalty, and so asks for the posterior's mode.
        owners: if the games' players stand for those of `cycles`, such as in one category each, who they are.
    """

    workers: Workers
    mode: bool
    cycles: Cycles | None = None
    owners: Array | None = None

    def measure(self, games: Games) -> Measurement:
        held = None
        if self.cycles:
            a, b = (side if self.owners is None else self.owners[side] for side in (games.a, games.b))
            held = self.cycles.held(a, b, self.mode)
        return measure(games, regressors_of(games, self.workers), held, self.mode)

    def fit(self, games: Games, prior: Normal, learn: Learner | None = None, start: Normal | None = None) -> Fit:
        lines = pooled(games)
        measurement = self.measure(lines)
        return Fit(self, games, lines, measurement, solve_scores(measurement, prior, learn, start, self.mode))


@dataclass(frozen=True)
class Fit:
    """A solution, with the games as they were `given`, and as they were measured."""

    scoring: Scoring
    given: Games
    games: Games
    measurement: Measurement
    solution: Scores

    @property
    def offsets(self) -> Array:
        """The players' unknowns. Without a cyclic part, they are the scores up to a constant."""
        return self.solution.posterior.mean[: len(self.games.players)]

    def scores(self, league: Array) -> Array:
        """Each player's mean logit against its league."""
        cycles = self.scoring.cycles
        return centred(self.offsets, league) + (cycles.against_league(league) if cycles else 0)

    def shift(self, games: Games) -> Array | None:
        """What the covariates add to the first side of these games."""
        found = Coefficients(games.terms, self.solution.posterior.mean[len(self.offsets) :], np.zeros(0))
        return np.asarray(found.shift(games.terms)) if games.terms else None

    def forecast(self) -> Normal:
        """The unknowns as they predict other games, in which a player who had none here is a newcomer."""
        (mean, variance), games = map(np.copy, self.solution.moments), appearances(self.given)
        share, new = newcomer_shares(games), np.flatnonzero(games == 0)
        mean[new] = share @ self.offsets
        variance[new] += np.var(self.solution.prior.mean[: len(games)]) * (not self.solution.mode)
        return Normal(mean, variance)

    def losses(self, games: Games) -> Array:
        """Of predicting other games among the same players."""
        return self.scoring.measure(games).losses(*self.forecast())

    def errors(self) -> Errors:
        """Of the unknowns, if any cyclic part were known."""
        return errors_of(self.measurement, self.solution, len(self.offsets))

    def uncertainty(self, league: Array, mean_root: Array) -> tuple[Array, Coefficients]:
        """R with R R' the scores' covariance, or for many players only their deviations; and the coefficients.

        A score follows the error of its prior mean, which is `mean_root`, as far as its games leave it to the prior.
        """
        games, cycles, (mean, _) = self.games, self.scoring.cycles, self.solution.posterior
        n, size = len(league), len(mean)
        if cycles and cycles.model.rank and size + n * cycles.model.rank <= JOINT:
            root, own = self._errors_with(cycles)
            root[:n] += cycles.moved_against_league(root[size:], league)
        else:
            root, own = self.errors()
            if cycles and cycles.model.rank:
                own[:n] += cycles.added_variance(league)
        estimate, of_coefficients = mean[n:].copy(), root[n:size].copy()
        if games.covariates and games.covariates[-1].name == EXTRA_PLAYER:  # to be that of an average player
            estimate[-1] += mean[:n].mean()
            of_coefficients[-1] += root[:n].mean(axis=0)
        coefficients = Coefficients.of_fit(games.terms, estimate, of_coefficients, games.kind == "races")
        undecided = (self.solution.posterior.variance / self.solution.prior.variance)[:n, None]
        return score_root(Errors(np.hstack([root[:n], undecided * mean_root]), own[:n]), league), coefficients

    def _errors_with(self, cycles: Cycles) -> Errors:
        """Of the unknowns, and then of the cyclic part's components."""
        games, solution = self.games, self.solution
        regressors, variance = cycles.freed(self.measurement.regressors, games.a, games.b)
        measurement = measure(games, regressors, cycles.held(games.a, games.b, solution.mode), solution.mode)
        posterior = Normal(*(np.pad(each, (0, len(variance))) for each in solution.posterior))
        prior = Normal(np.pad(solution.prior.mean, (0, len(variance))), np.append(solution.prior.variance, variance))
        return errors_of(measurement, replace(solution, posterior=posterior, prior=prior), len(self.offsets))


def score_root(errors: Errors, league: Array) -> Array:
    """For the scores, which are centred in each league. If few errors are shared, only the deviations."""
    root = centred(errors.root, league)
    if root.shape[1] < len(root):
        return np.sqrt(errors.own + np.sum(root**2, axis=1))
    if errors.own.any():
        root = np.hstack([root, centred(np.diag(np.sqrt(errors.own)), league)])
    return root.astype(np.float32)


def deviations(root: Array) -> Array:
    """From the result of `score_root`."""
    return np.linalg.norm(root, axis=1) if root.ndim == 2 else root
