"""Simulated games and races, each with the true scores and coefficients."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import matfill


class League(NamedTuple):
    """`options` are those of `fit_ranking`."""

    frame: pd.DataFrame
    options: dict[str, Any]
    scores: pd.Series
    coefficients: dict[str, float]

    def fit(self, **options):
        return matfill.fit_ranking(self.frame, **self.options | options)

    def covered(self, ranking):
        """For each score, and for each coefficient, whether its 90% interval holds the truth."""
        table, found = ranking.table(), ranking.coefficients
        scores = self.scores[table.index] - self.scores[table.index].mean()
        coefficients = pd.Series(self.coefficients, dtype=float)[found.index]
        return scores.between(table.low, table.high), coefficients.between(found.low, found.high)


def _opponents(rng, players, games):
    a = rng.integers(players, size=games)
    return a, (a + rng.integers(1, players, size=games)) % players


def _played(rng, logits, **columns):
    return pd.DataFrame({**columns, "outcome": (rng.random(len(logits)) < expit(logits)).astype(float)})


def pairs(rng, players=40, games=2000):
    scores, (a, b) = rng.normal(0, 0.8, players), _opponents(rng, players, games)
    return League(_played(rng, scores[a] - scores[b], a=a, b=b), {}, pd.Series(scores), {})


def cycles(rng, players=40, games=12_000):
    """Players meet mostly those of their own time, as models in an arena do, and the first side is at home."""
    u, v, own = rng.normal(0, 0.7, (3, players))
    logits = own[:, None] - own + np.outer(u, v) - np.outer(v, u)
    a, b = _opponents(rng, players, 4 * games)
    near = np.flatnonzero(rng.random(len(a)) < np.exp(-5 * np.abs(a - b) / players))[:games]
    frame = _played(rng, logits[a[near], b[near]] + 0.3, a=a[near], b=b[near])
    return League(frame, {"home": True}, pd.Series(logits.mean(axis=1)), {"home": 0.3})


def covariates(rng, players=40, games=4000):
    """Four of style, each of which goes partly with the player."""
    scores, (a, b) = rng.normal(0, 0.8, players), _opponents(rng, players, games)
    style, effects = rng.normal(0, 0.5, (players, 4)), {"length": 0.5, "headers": 0.1, "lists": -0.2, "bold": 0.0}
    gaps = style[a] - style[b] + rng.normal(0, 0.5, (games, 4))
    frame = _played(rng, scores[a] - scores[b] + gaps @ list(effects.values()), a=a, b=b)
    return League(
        frame.join(pd.DataFrame(gaps, columns=list(effects))), {"covariates": list(effects)}, pd.Series(scores), effects
    )


def hosts(rng, players=40, games=2000):
    """Half of the players are at home in 19 of 20 games against the others."""
    scores, half = rng.normal(0, 0.8, players), players // 2
    a, b = rng.integers(half, size=games), rng.integers(half, players, size=games)
    home = np.where(rng.random(games) < 0.95, 1.0, 0.0)
    frame = _played(rng, scores[a] - scores[b] + 0.4 * home, a=a, b=b, at_home=home)
    return League(frame, {"home": "at_home"}, pd.Series(scores), {"home": 0.4})


def teams(rng, players=40, games=3000):
    """Doubles, mostly with a regular partner. In a tenth of the games the second side is one player."""
    scores, order = rng.normal(0, 0.6, players), rng.random((games, players)).argsort(axis=1)[:, :4]
    regular = rng.random(games) < 0.8
    first, second = _opponents(rng, players // 2, games)
    order[regular] = np.column_stack([2 * first, 2 * first + 1, 2 * second, 2 * second + 1])[regular]
    alone, side = rng.random(games) < 0.1, scores[order] - scores.mean() + 0.5
    logits = side[:, 0] + side[:, 1] - side[:, 2] - side[:, 3] * ~alone
    frame = _played(
        rng, logits, a1=order[:, 0], a2=order[:, 1], b1=order[:, 2], b2=np.where(alone, np.nan, order[:, 3])
    )
    return League(frame, {}, pd.Series(scores), {"extra player": 0.5})


def races(rng, players=40, races=200, entrants=10):
    """The last two of each race do not finish, and a fifth of the others tie with the one ahead."""
    scores, who = rng.normal(0, 0.8, players), rng.random((races, players)).argsort(axis=1)[:, :entrants]
    lane = rng.normal(size=who.shape)
    order = np.argsort(-(scores[who] + 0.3 * lane + rng.gumbel(size=who.shape)), axis=1)
    position = np.cumsum(rng.random(who.shape) > 0.2, axis=1) + 1.0
    position[:, -2:] = np.nan
    who, lane = (np.take_along_axis(each, order, axis=1).ravel() for each in (who, lane))
    frame = pd.DataFrame(
        {"race": np.repeat(np.arange(races), entrants), "player": who, "position": position.ravel(), "lane": lane}
    )
    return League(frame, {"covariates": ["lane"]}, pd.Series(scores), {"lane": 0.3})


def knockouts(rng, players=400, events=40, entrants=32):
    """Undated tournaments that one leaves on losing, so that winners play more games."""
    scores, games = rng.normal(0, 0.6, players), []
    for _ in range(events):
        left = rng.choice(players, entrants, replace=False)
        while len(left) > 1:
            a, b = left.reshape(2, -1)
            games.append(_played(rng, scores[a] - scores[b], a=a, b=b))
            left = np.where(games[-1].outcome, a, b)
    return League(pd.concat(games, ignore_index=True), {}, pd.Series(scores), {})


def like(ranking, counts, rng):
    """The same pairs meet as often as `counts` says, with the logits of a ranking as the truth."""
    x, y = ranking.model.factors
    logits = pd.DataFrame(x @ y.T, ranking.players, ranking.players)
    a, b = (ranking.players.get_indexer(counts[side]) for side in "ab")
    games = counts.drop(columns=["a", "b"]).sum(axis=1)
    wins = rng.binomial(games, expit(logits.to_numpy()[a, b]))
    return League(counts[["a", "b"]].assign(wins_a=wins, wins_b=games - wins), {}, logits.mean(axis=1), {})


KINDS = {each.__name__: each for each in (pairs, cycles, covariates, hosts, teams, races, knockouts)}
