"""Boards by category.

A player's score in a category is its general score plus a deviation, whose variance is learned. So a category with few
games stays near the overall board, and one with many speaks for itself.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.errors import InputError, some
from matfill.ranking.game_weights import fading
from matfill.ranking.games import Games
from matfill.ranking.playing import appearances, centred, last_played
from matfill.ranking.scoring import Fit, deviations, score_root
from matfill.solvers.scores.covariance import errors_of
from matfill.solvers.scores.newton import Normal

_MOST = 1000  # categories. Each gets a covariance of its own, and more are ids, not boards
_SPREADS = np.geomspace(0.005, 3, 40)  # the deviations' possible sizes, as shares of the general scores'
_HELD = 1e-6  # of its variance, what a coefficient of the overall fit keeps here


@record("categories", "column names category player change deviation games last_played spread")
@dataclass(frozen=True)
class Categories:
    """Arrays with an item for each player in each category in which it played, sorted by category and player.

    Attributes:
        column: what the categories' column was called.
        change, deviation: its score there less its overall score, and that score's standard deviation.
        spread: how far a player's score in a category typically lies from its general one.
    """

    column: Any
    names: pd.Index
    category: Array
    player: Array
    change: Array
    deviation: Array
    games: Array
    last_played: Array | None
    spread: float

    def locate(self, names: Any) -> Array:
        """The positions of categories, which may also be given as text."""
        wanted = pd.Index(names if pd.api.types.is_list_like(names) else [names])
        found = self.names.get_indexer(wanted)
        found = np.where(found < 0, self.names.astype(str).get_indexer(wanted.astype(str)), found)
        if (found < 0).any():
            raise InputError(
                f"there is no category {some(wanted[found < 0].unique())}; there are {some(self.names, 12)}"
            )
        return found

    def changes(self, category: Array, players: Array, n: int) -> Array:
        """For slots among `n` players. It is 0 for one who has not played in the category."""
        keys = pd.Index(cell_keys(self.category, self.player, n))
        found = keys.get_indexer(np.where((players >= 0) & (players < n), cell_keys(category, players, n), -1))
        return np.append(self.change, 0)[found]


class _Hierarchy:
    """Gives each player, in each category, the prior that its games in the other categories imply.

    Faded games scatter less than their weights say, which would hide the deviations. So for learning their variance,
    the weights are multiplied by `gain`.
    """

    def __init__(self, player: Array, general: Normal, scale: float, gain: float) -> None:
        self.gain = gain
        self.player, self.general, self.variances = player, general, (scale * _SPREADS) ** 2
        self.variance = float(np.median(self.variances))

    def learn(self, posterior: Normal, prior: Normal) -> Normal:
        own = slice(len(self.player))
        precision = np.maximum(1 / posterior.variance - 1 / prior.variance, 0)[own]  # of the games alone
        shift = (posterior.mean / posterior.variance - prior.mean / prior.variance)[own]
        evidence = np.array([self._evidence(self.gain * precision, self.gain * shift, each) for each in self.variances])
        chance = np.exp(evidence - evidence.max()) * _SPREADS  # under a flat prior on the spread
        self.variance = float(chance @ self.variances / chance.sum())
        kept, total, moment = self._general(precision, shift, self.variance)
        rest = np.maximum(total[self.player] - kept * precision, 1 / self.general.variance[self.player])
        found = (moment[self.player] - kept * shift) / rest, 1 / rest + self.variance
        return Normal(*(np.append(new, old[len(new) :]) for new, old in zip(found, prior, strict=True)))

    def _general(self, precision: Array, shift: Array, variance: float) -> tuple[Array, Array, Array]:
        """The share of each item's evidence that reaches the general score, and that score's natural parameters."""
        kept, (mean, spread) = 1 / (1 + variance * precision), self.general
        total = 1 / spread + np.bincount(self.player, kept * precision, len(mean))
        return kept, total, mean / spread + np.bincount(self.player, kept * shift, len(mean))

    def _evidence(self, precision: Array, shift: Array, variance: float) -> float:
        kept, total, moment = self._general(precision, shift, variance)
        return float(np.sum(np.log(kept) + variance * kept * shift**2) + np.sum(moment**2 / total - np.log(total))) / 2


def _renamed(games: Games, keys: Array, category: Array, n: int) -> Games:
    """Among the items with these keys, in place of the players."""
    a, b = (
        np.where(side < 0, -1, np.searchsorted(keys, (category.astype(np.int64) * n + side.T).T))
        for side in (games.a, games.b)
    )
    return replace(games, players=pd.RangeIndex(len(keys)), a=a, b=b)


def fit_categories(games: Games, overall: Fit, league: Array, half_life: float) -> Categories | None:
    """The coefficients, and any cyclic part, stay those of the `overall` fit."""
    if games.category is None:
        return None
    fade = fading(games, half_life)
    gain = 1.0 if fade is None else float(games.evidence.sum() / (games.evidence @ fade))  # Kish's effective size
    n, category, names, solution = len(league), games.category.values, games.category.levels, overall.solution
    assert names is not None
    if len(names) > _MOST:
        raise InputError(f"`category=` has {len(names):,} different values, and at most {_MOST:,} boards are fitted")
    keys = np.unique(np.concatenate([cell_keys(category[lines], who, n) for who, lines, _ in games.appearances()]))
    (of_item, player), items = np.divmod(keys, n), _renamed(games, keys, category, n)

    def widened(normal: Normal, which: Array) -> Normal:
        """With the coefficients, held."""
        mean, variance = (each[n:] for each in solution.posterior)
        return Normal(np.append(normal.mean[which], mean), np.append(normal.variance[which], _HELD * variance))

    general = Normal(*(each[:n] for each in solution.prior))
    scale = float(np.sqrt(np.var(overall.offsets) + np.median(solution.posterior.variance[:n])))
    hierarchy = _Hierarchy(player, general, scale, gain)
    start = widened(solution.posterior, player)
    prior = start._replace(variance=start.variance + hierarchy.variance * (np.arange(len(start.mean)) < len(keys)))
    found = replace(overall.scoring, owners=player).fit(items, prior, hierarchy.learn, start).solution

    change, deviation = found.posterior.mean[: len(keys)] - overall.offsets[player], np.zeros(len(keys))
    for each in np.unique(of_item):
        own, lines = np.flatnonzero(of_item == each), category == each
        scoring = replace(overall.scoring, owners=player[own])
        measurement = scoring.measure(_renamed(games.take(lines), keys[own], category[lines], n))
        part = replace(found, posterior=widened(found.posterior, own), prior=widened(found.prior, own))
        errors = errors_of(measurement, part, len(own)).head(len(own))
        deviation[own] = deviations(score_root(errors, league[player[own]]))
        change[own] = centred(change[own], league[player[own]])
    spread = float(np.sqrt(hierarchy.variance))
    return Categories(
        games.category.name, names, of_item, player, change, deviation, appearances(items), last_played(items), spread
    )
