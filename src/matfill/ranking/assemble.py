"""From a fit to a `Ranking`."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.errors import count
from matfill.likelihoods.columns import Columns
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.model.posterior import Posterior
from matfill.model.side import Side
from matfill.ranking import playing
from matfill.ranking.boards import positions
from matfill.ranking.covariates import HOME
from matfill.ranking.games import Games
from matfill.ranking.measuring import likelihood_of
from matfill.ranking.priors import Field, Priors
from matfill.ranking.result import Ranking
from matfill.ranking.scoring import Fit
from matfill.ranking.standings import AS_LOGITS, draw_probability

_LOG_ODDS, _BISECTIONS = 12.0, 30  # the search for the odds of a draw: from next to none to nearly all, to 7 digits
_SAMPLE = 20_000  # games on which those odds are found, since each bisection goes over them


def _model_of_scores(fit: Fit, field: Field, priors: Priors) -> Model:
    """The matrix of the scores' differences, which is (score, 1) times (1, -score)."""
    games, solution, cold = fit.games, fit.solution, priors.players.cold_start()
    n, features = len(games.players), np.concatenate([[1], *(group.mean(axis=0) for group in field.lines.features)])
    level = fit.offsets.mean()  # at which the coefficient of an extra player counts
    by_feature = priors.unit * cold.mean[:, 0] - level * np.eye(len(features))[0]
    scores = np.append(fit.offsets - level, features @ by_feature)
    variances = np.append(solution.posterior.variance[:n], priors.unit**2 * cold.variance)
    noise = float(np.sqrt(solution.noise)) * games.margins
    sides = []
    for s, turn in enumerate((np.eye(2), np.array([[0.0, -1], [1, 0]]))):
        side = Side(
            ids=games.players,
            described=games.players[:0],
            factor=np.column_stack([scores, np.ones(n + 1)]) @ turn,
            packed_cov=variances[:, None].copy(),
            pairs=np.array([[s, s]]),
            scale=np.ones(n + 1),
            noise=np.full(n + 1, noise),
            counts=np.append(playing.appearances(replace(games, weight=None)), 0),
            encoder=field.encoder,
            cold=np.column_stack([by_feature, np.eye(len(by_feature), 1)]) @ turn,
            warm=None,
        )
        sides.append(side.describing(field.sources) if field.sources else side)
    met = (games.a, games.b) if games.kind == "pairs" else (np.zeros(0, np.int32),) * 2
    likelihood, seen = likelihood_of(games), (np.concatenate(met), np.concatenate(met[::-1]))
    posterior = Posterior((sides[0], sides[1]), replace(Columns.plain(), likelihood=likelihood), mirror=-1, seen=seen)
    info = Info("newton", solution.status, solution.passes, 0.0, len(games), 0, noise, likelihood.name, (0.0, 0.0))
    return Model(posterior, (None, None, None), info)


def _with_newcomer(model: Model, played: Games) -> Model:
    """With what is expected of an unseen player who has no features."""
    share = playing.newcomer_shares(playing.appearances(played))
    sides = [side.copy() for side in model._posterior.sides]
    for side in sides:
        side.factor[-1] = share @ side.factor[: len(share)]
    return model._with(replace(model._posterior, sides=(sides[0], sides[1])))


def _draw_odds(expected: Array, weight: Array, draws: float) -> float:
    """The constant of Davidson's model that gives this many draws."""
    low, high = -_LOG_ODDS, _LOG_ODDS
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if weight @ draw_probability(expected, np.exp(middle)) < draws else (low, middle)
    return float(np.exp(low))


def with_draws(ranking: Ranking, fit: Fit, counted: Games) -> Ranking:
    """With the odds of a draw that give the share of draws among the `counted` games."""
    if counted.kind == "races" or not counted.counted:
        return ranking
    share = counted.evidence @ playing.drawn(counted) / counted.evidence.sum()
    if not share:
        return ranking
    some = fit.games.take(np.arange(0, len(fit.games), 1 + len(fit.games) // _SAMPLE))
    expected = ranking._chance_at(some.a, some.b, ranking._effects.shift(some.terms))
    return replace(ranking, draw_odds=_draw_odds(expected, some.evidence, share * some.evidence.sum()))


def standings(fit: Fit, plain: Fit, field: Field, priors: Priors, played: Games, notes: list[str]) -> Ranking:
    """`plain` is the fit without a cyclic part, whose `priors` these are. `played` are all real games."""
    games, cycles, league = fit.games, fit.scoring.cycles, playing.leagues(fit.games)
    model = cycles.with_offsets(fit.offsets) if cycles else _model_of_scores(fit, field, priors)
    model = _with_newcomer(model, played)
    scores, (root, coefficients) = fit.scores(league), fit.uncertainty(league, priors.mean_root())
    cyclic, ladder, plain_scores, notes = 0.0, 1.0, None, list(notes)
    if model.rank:
        gap, plain_scores = scores[games.a] - scores[games.b], plain.scores(league)
        cyclic = float(np.average((model._posterior.estimate_at(games.a, games.b) - gap) ** 2, weights=games.evidence))
        ladder = float(np.average(gap**2, weights=games.evidence))
        moved = int(np.count_nonzero(np.diff(positions(np.array([scores, plain_scores]), league), axis=0)))
        notes.append(
            f"a score is the mean {'margin' if games.margins else 'logit'} against its whole group, met or not; "
            "`plain_score` has no cyclic part, and "
            + (f"puts {count(moved, 'player')} in another position" if moved else "gives the same order")
        )
    if league.max():
        notes.append(f"{league.max() + 1:,} groups of players never met, and each is ranked by itself")
    return Ranking(
        model=model._with(model._posterior, notes=tuple(notes), effect=coefficients.of(HOME)),
        scores=scores,
        score_root=root,
        league=league,
        games=playing.appearances(played).astype(float),
        last_played=playing.last_played(played),
        intransitivity=cyclic / (cyclic + ladder or 1),
        logits=float(AS_LOGITS / np.sqrt(model.info.noise**2 + cyclic)) if games.margins else 1.0,
        plain_scores=plain_scores,
        effects=coefficients,
        kind=games.kind,
        contests=playing.contests(played),
    )
