"""A leaderboard, from scores and their errors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show, some
from matfill.model.calibration import check_level
from matfill.ranking.scoring import deviations

ELO_MEAN, ELO_UNIT = 1000.0, 400 / np.log(10)  # on Elo's scale, 400 points are odds of 10 to 1
# Intervals of positions come from draws of all scores: this many numbers, to bound the time, but at least enough draws
# for a quantile, and no more than one needs.
_DRAWN_SCORES, _DRAWS = 3e6, (60, 1000)

Anchors = tuple[Array, Array]  # players' positions, and the Elo ratings that they are to have


def as_anchors(given: Any, players: pd.Index) -> Anchors | None:
    """From (player, Elo), or a dict of several."""
    if given is None:
        return None
    try:
        pairs = dict(given) if isinstance(given, Mapping | pd.Series) else dict([given] if len(given) == 2 else None)  # type: ignore[arg-type]
        ratings = np.array(list(pairs.values()), float)
    except TypeError, ValueError:
        ratings = np.zeros(0)
    if isinstance(given, str) or ratings.ndim != 1 or not len(ratings) or not np.isfinite(ratings).all():
        raise InputError(f"`anchor=` is (player, Elo rating), or a dict of several, not {show(given)}")
    found = ids.locate(players, list(pairs), "player")
    if (found < 0).any():
        raise InputError(f"`anchor=` names {some(ids.as_index(list(pairs))[found < 0])}, who is not among the players")
    return found, ratings


def positions(scores: Array, league: Array) -> Array:
    """Within each group, for each row of scores."""
    order = np.argsort(league * (np.ptp(scores) + 1) - scores, axis=1, kind="stable")
    starts = np.cumsum(np.bincount(league)) - np.bincount(league)
    found = np.empty(scores.shape, np.int32)
    np.put_along_axis(found, order, np.arange(1, scores.shape[1] + 1, dtype=np.int32)[None], axis=1)
    return found - starts[league]


@dataclass(frozen=True)
class Board:
    """Arrays over some players.

    Attributes:
        root: see `scoring.score_root`.
        elo: the scores on Elo's scale, and with anchors, `elo_deviation` is that of the distance from them.
        plain: the scores of a fit without the cyclic part, if there is one.
    """

    players: pd.Index
    scores: Array
    root: Array
    league: Array
    games: Array
    last_played: Array | None
    elo: Array
    elo_deviation: Array | None = None
    plain: Array | None = None

    def anchored(self, anchors: Anchors, unit: float) -> Board:
        """With each group's anchors at their ratings on average. A score of 1 is `unit` points."""
        (players, ratings), elo, deviation = anchors, self.elo.copy(), unit * deviations(self.root).astype(float)
        for group in np.unique(self.league[players]):
            members, own = self.league == group, self.league[players] == group
            elo[members] += np.mean(ratings[own] - self.elo[players[own]])
            if self.root.ndim == 2:
                deviation[members] = unit * deviations(self.root[members] - self.root[players[own]].mean(axis=0))
            else:
                share = np.bincount(players[own], minlength=len(elo)) / own.sum()
                variance = self.root**2 * (1 - 2 * share) + share**2 @ self.root**2
                deviation[members] = unit * np.sqrt(np.maximum(variance[members], 0))
        return replace(self, elo=elo, elo_deviation=deviation)

    def take(self, which: Array) -> Board:
        return replace(self, **{name: each[which] for name, each in vars(self).items() if each is not None})

    def intervals(self, level: float) -> dict[str, Array]:
        """The columns of scores and of Elo ratings."""
        reach = NormalDist().inv_cdf(0.5 + check_level(level) / 2)
        margin = reach * deviations(self.root)
        columns = {"score": self.scores, "low": self.scores - margin, "high": self.scores + margin, "elo": self.elo}
        if self.elo_deviation is not None:
            columns |= {
                "elo_low": self.elo - reach * self.elo_deviation,
                "elo_high": self.elo + reach * self.elo_deviation,
            }
        return columns

    def counts(self) -> Array:
        """Of games, as integers if they are whole."""
        return self.games.astype(int) if np.all(self.games == np.rint(self.games)) else self.games

    def table(self, level: float) -> pd.DataFrame:
        intervals, root, league = self.intervals(level), self.root, self.league
        shape = int(np.clip(_DRAWN_SCORES / len(root), *_DRAWS)), root.shape[-1]
        noise = np.random.default_rng(0).standard_normal(shape, np.float32)
        draws = self.scores + (noise @ root.T if root.ndim == 2 else noise * root)
        ends = 0.5 + np.array([-0.5, 0.5]) * level
        first, last = np.quantile(positions(draws, league), ends, axis=0, method="nearest")
        position = positions(self.scores[None], league)[0]
        columns = {
            "position": position,
            **intervals,
            "best_position": np.minimum(first, position),
            "worst_position": np.maximum(last, position),
        }
        if self.plain is not None:
            columns |= {"plain_position": positions(self.plain[None], league)[0], "plain_score": self.plain}
        columns |= {"games": self.counts(), "group": league + 1}
        if self.last_played is not None:
            columns["last_played"] = self.last_played
        return pd.DataFrame(columns, self.players.rename("player")).sort_values(["group", "position"])
