"""Games as a `Measurement` of the unknowns: first the players' scores, and then the covariates' coefficients."""

import numpy as np

from matfill.engine.regressors import Regressors
from matfill.engine.workers import Workers
from matfill.likelihoods.base import Likelihood
from matfill.likelihoods.options import as_likelihood
from matfill.likelihoods.plackett_luce import PlackettLuce
from matfill.ranking.covariates import coded
from matfill.ranking.games import Games
from matfill.solvers.scores.matches import Held, Matches
from matfill.solvers.scores.measurement import Measurement
from matfill.solvers.scores.races import Races

UNCOUNTED = 1000.0  # games that a rate is taken to rest on; the fit learns how far cells really scatter
_EXACT = 1e-12  # of the margins' mean square, the least noise variance; below it rounding takes over


def likelihood_of(games: Games) -> Likelihood:
    """Of a game between two sides."""
    return as_likelihood("squared" if games.margins else "logistic")


def unit_of(games: Games) -> float:
    """The size of a typical difference of scores, before they are known."""
    return float(np.sqrt(np.average(games.outcome**2, weights=games.evidence)) or 1) if games.margins else 1.0


def regressors_of(games: Games, workers: Workers) -> Regressors:
    """A line reads the sum of its first side's scores, less that of its second side's, plus its covariates' effects."""
    places = [(players, sign) for side, sign in zip(games.sides, (1, -1), strict=True) for players in side.T]
    shape = len(places) + len(games.terms), len(games)
    columns, values = np.empty(shape, np.int32), np.empty(shape)
    for at, (players, sign) in enumerate(places):
        columns[at], values[at] = np.maximum(players, 0), sign * (players >= 0)
    size = coded(games.terms, len(games.players), (columns[len(places) :], values[len(places) :]))
    return Regressors(columns, -values if games.backward else values, size, workers)


def measure(games: Games, regressors: Regressors, held: Held | None = None, penalised: bool = False) -> Measurement:
    """A `penalised` fit takes the weights as they are, and learns no noise."""
    weight = games.evidence * (1 if games.counted else UNCOUNTED)
    if games.contest is not None:
        return Races(regressors, PlackettLuce(games.contest, games.outcome, weight))
    least_noise = None
    if games.margins and not penalised:
        weight, least_noise = weight / np.median(games.weights), _EXACT * unit_of(games) ** 2
    elif not games.counted and not penalised and held is None:
        least_noise = 1.0
    count = len(games) if games.discount is None else games.discount.sum()
    outcome = np.asarray(games.outcome, float)
    return Matches(regressors, likelihood_of(games), outcome, np.asarray(weight, float), held, least_noise, count)
