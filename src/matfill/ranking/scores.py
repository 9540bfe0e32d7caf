"""From a fitted skew-symmetric model to a leaderboard."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.connectivity import connected_players
from matfill.model.model import Model
from matfill.ranking.games import Games
from matfill.ranking.pairing import PairResults
from matfill.ranking.result import Ranking
from matfill.ranking.standings import draw_probability

_JOINT = 1500  # players up to which the scores' whole covariance is kept; its time grows as their cube
_LOG_ODDS, _BISECTIONS = 12.0, 30  # the search for the odds of a draw: from next to none to nearly all, to 7 digits
_SAMPLE = 20_000  # pairs on which those odds are found, since each bisection goes over them


def _centred(values: Array, league: Array) -> Array:
    """Less the mean of each league, along the first axis."""
    means = np.zeros((league.max() + 1, *values.shape[1:]))
    np.add.at(means, league, values)
    return values - (means.T / np.bincount(league)).T[league]


def _score_root(model: Model, pairs: PairResults, logit: Array, league: Array, margins: bool) -> Array:
    """R with R R' the covariance of the centred scores; for many players, only their deviations.

    The fit's own variances treat each player's opponents as known. Within a league that plays mostly
    itself they share an error, so this inverts the whole Hessian.
    """
    side, n = model._posterior.sides[0], len(league)
    own, prior = (
        side.variances[:n, 0] * (side.scale[:n] * model._posterior.sides[1].scale[:n]) ** 2,
        side.variances[-1, 0] * (side.scale[-1] * model._posterior.sides[1].scale[-1]) ** 2,
    )
    if n > _JOINT:
        return np.sqrt(own)
    if margins:
        weight = pairs.weight / np.median(pairs.weight) / model._posterior.noise_at(pairs.a, pairs.b)
    else:
        weight = pairs.weight * model._posterior.likelihood.working(pairs.value, logit, np.zeros(1))[0]
        weight /= 1 + model.info.noise**2 * weight
    met = np.bincount(pairs.a * n + pairs.b, weight, n * n).reshape(n, n)
    met += met.T
    hessian = np.diag(met.sum(axis=1) * (1 + 1e-12) + 1 / prior) - met
    return _centred(np.linalg.inv(np.linalg.cholesky(hessian)).T, league).astype(np.float32)


def _draw_odds(expected: Array, weight: Array, draws: float) -> float:
    """The constant of Davidson's model that gives this many draws."""
    low, high = -_LOG_ODDS, _LOG_ODDS
    for _ in range(_BISECTIONS if draws else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if weight @ draw_probability(expected, np.exp(middle)) < draws else (low, middle)
    return float(np.exp(low)) if draws else 0.0


def standings(model: Model, played: Games, weighed: Games, half_life: float, ties: str) -> Ranking:
    """`played` are all real games, and `weighed` those of the fit."""
    n, pairs = len(played.players), PairResults.of(weighed)
    league = connected_players(pairs.a, pairs.b, n)
    x, y = model.factors
    # A score is the mean logit against the league. What that leaves is the cyclic part.
    scores = _centred(np.sum(x * (y - _centred(y, league)), axis=1), league)
    logit = model._posterior.estimate_at(pairs.a, pairs.b)
    ladder = scores[pairs.a] - scores[pairs.b]
    cyclic = pairs.weight @ (logit - ladder) ** 2 if model.rank else 0.0
    at_venue = logit + (0 if pairs.home is None else model.info.effect[0] * pairs.home)

    games = np.bincount(played.a, played.weight, n) + np.bincount(played.b, played.weight, n)
    last = None
    if played.time is not None:
        last = np.full(n, played.time.min())
        for side in played.a, played.b:
            np.maximum.at(last, side, played.time)
    ranking = Ranking(
        model=model,
        scores=scores,
        score_root=_score_root(model, pairs, at_venue, league, played.margins),
        league=league,
        games=games,
        last_played=last,
        intransitivity=float(cyclic / (cyclic + pairs.weight @ ladder**2 or 1)),
        logits=float(np.sqrt(8 / np.pi / (model.info.noise**2 + cyclic / pairs.weight.sum())))
        if played.margins
        else 1.0,
        draw_odds=0.0,
        half_life=half_life,
        ties=ties,
    )
    if leagues := league.max():
        note = f"{leagues + 1:,} groups of players never met, and each is ranked by itself"
        ranking = replace(ranking, model=model._with(model._posterior, notes=(*model.info.notes, note)))
    counted = weighed if ties == "half" else played
    drawn = (
        counted.weights @ (counted.outcome == (0 if played.margins else 0.5)) / counted.weights.sum() * played.counted
    )
    some = slice(None, None, 1 + len(pairs.a) // _SAMPLE)
    expected = ranking._chance_at(pairs.a[some], pairs.b[some], 0 if pairs.home is None else pairs.home[some])
    return replace(ranking, draw_odds=_draw_odds(expected, pairs.weight[some], drawn * pairs.weight[some].sum()))
