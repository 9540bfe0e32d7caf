"""A fitted ranking."""

import html
import os
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record, write_archive
from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, count, some, warn
from matfill.model.active_learning import most_informative
from matfill.model.calibration import check_level
from matfill.ranking import matchups
from matfill.ranking.standings import Standings, draw_probability

ELO_MEAN, ELO_UNIT = 1000.0, 400 / np.log(10)  # on Elo's scale, 400 points are odds of 10 to 1
# Intervals of positions come from draws of all scores: this many numbers, to bound the time, but at least enough draws
# for a quantile, and no more than one needs.
_DRAWN_SCORES, _DRAWS = 3e6, (60, 1000)
_MATCH_FIELD = 600  # players among whom matches are proposed by default; the pairs grow as its square


@record("ranking", "model scores score_root league games last_played intransitivity logits draw_odds half_life ties")
@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Standings):
    """The result of `fit_ranking`.

    Attributes:
        model: of the logit, or the margin, with which one player beats another on neutral ground.
        scores: each player's mean logit, or margin, against its group, in the order of `players`.
        intransitivity: the cyclic share of the logits' variance over the games played, from 0 to 1.

    Example:
        >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
        >>> ranking.players[ranking.scores.argmax()]
        'ann'
    """

    def win_probability(self, a: Any, b: Any, home: Any = 0) -> Array:
        """The expected result for each `a` against each `b`, a draw counting half.

        Args:
            a, b: players, paired in order. A single one is paired with all on the other side. Unseen players, and
                pairs from groups that never met, are answered from the prior, with a warning.
            home: 1 if `a` is at home, -1 if `b` is, or 0; one for each pair, or one for all.

        Returns:
            An array with a number from 0 to 1 for each pair.

        Raises:
            InputError: if the players cannot be paired, or `home` has another length.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> (ranking.win_probability("bob", ["ann", "cy"]) > 0.5).tolist()
            [False, True]
        """
        chance = self._chance_at(*self._slots(a, b), home)
        return chance if self.ties == "half" else 0.5 + (chance - 0.5) * (1 - draw_probability(chance, self.draw_odds))

    def outcome_probabilities(self, a: Any, b: Any, home: Any = 0) -> pd.DataFrame:
        """The probabilities that `a` wins, draws and loses, with the arguments and errors of `win_probability`.

        Returns:
            A frame of `win`, `draw` and `loss`, with a line for each pair.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> ranking.outcome_probabilities("ann", "bob").sum(axis=1).round(6).tolist()
            [1.0]
        """
        chance = self._chance_at(*self._slots(a, b), home)
        draw = draw_probability(chance, self.draw_odds)
        win = chance - draw / 2 if self.ties == "half" else chance * (1 - draw)
        return pd.DataFrame({"win": win, "draw": draw, "loss": np.maximum(1 - win - draw, 0)})

    def table(self, level: float = 0.9) -> pd.DataFrame:
        """The leaderboard. Groups that never met are ranked apart.

        Args:
            level: of the intervals of scores and positions.

        Returns:
            A frame indexed by player, each group's best first: `position`, `score` with its `low` and `high`, `elo`,
            `best_position`, `worst_position`, `games`, `group`, and `last_played` if the games had times.

        Raises:
            InputError: if `level` is not between 0 and 1.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> ranking.table().position.to_dict()
            {'ann': 1, 'bob': 2, 'cy': 3}
        """
        ends, n, root = 0.5 + np.array([-0.5, 0.5]) * check_level(level), len(self.scores), self.score_root
        deviation = np.linalg.norm(root, axis=1) if root.ndim == 2 else root
        noise = np.random.default_rng(0).standard_normal((int(np.clip(_DRAWN_SCORES / n, *_DRAWS)), n), np.float32)
        draws = self.scores + (noise @ root.T if root.ndim == 2 else noise * root)
        first, last = np.quantile(self._positions(draws), ends, axis=0, method="nearest")
        position, reach = self._positions(self.scores[None])[0], NormalDist().inv_cdf(ends[1]) * deviation
        columns = {
            "position": position,
            "score": self.scores,
            "low": self.scores - reach,
            "high": self.scores + reach,
            "elo": ELO_MEAN + ELO_UNIT * self.logits * self.scores,
            "best_position": np.minimum(first, position),
            "worst_position": np.maximum(last, position),
            "games": self.games.astype(int) if np.all(self.games == np.rint(self.games)) else self.games,
            "group": self.league + 1,
        }
        if self.last_played is not None:
            columns["last_played"] = self.last_played
        return pd.DataFrame(columns, self.players.rename("player")).sort_values(["group", "position"])

    def cycles(self, n: int = 10, level: float = 0.95) -> pd.DataFrame:
        """The strongest triples in which a beats b, b beats c and c beats a, among the players with most games.

        Args:
            n: the most triples.
            level: the least probability that all three hold.

        Returns:
            A frame of `a`, `b` and `c`, the three chances of a win, and that probability as `support`.

        Raises:
            InputError: if `level` is not between 0 and 1.

        Example:
            >>> ranking = matfill.fit_ranking(["rock", "paper", "scissors"] * 40, ["scissors", "rock", "paper"] * 40)
            >>> len(ranking.cycles())
            1
        """
        return matchups.cycles(self, n, check_level(level))

    def counters(self, players: Any = None, n: int = 3) -> pd.DataFrame:
        """For each player, its hardest opponents among those who do clearly better against it than the scores say.

        Args:
            players: by default, all.
            n: the most opponents for each.

        Returns:
            A frame of `player`, `counter`, the chance that the `counter_wins`, and its `edge` beyond the scores.

        Raises:
            InputError: if a player is unknown.

        Example:
            >>> ranking = matfill.fit_ranking(["rock", "paper", "scissors"] * 40, ["scissors", "rock", "paper"] * 40)
            >>> ranking.counters("rock").counter.tolist()
            ['paper']
        """
        return matchups.counters(self, np.arange(len(self.players)) if players is None else self._known(players), n)

    def next_matches(self, n: int = 10, players: Any = None) -> pd.DataFrame:
        """The games from which most would be learned, each allowing for those before it.

        Args:
            n: how many.
            players: choose only among these. By default, among those with most games.

        Returns:
            A frame of `a`, `b`, `win_probability`, and `gain` as for `Model.next_to_measure`.

        Raises:
            InputError: if a player is unknown, or `n` is negative.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> len(ranking.next_matches(2))
            2
        """
        among = matchups.field(self, _MATCH_FIELD) if players is None else self._known(players)
        a, b = (among[each] for each in np.triu_indices(len(among), 1))
        chosen, gain = most_informative(self._posterior, a, b, n)
        a, b = a[chosen], b[chosen]
        return pd.DataFrame(
            {"a": self.players[a], "b": self.players[b], "win_probability": self._chance_at(a, b), "gain": gain}
        )

    def plot(self, path: str | os.PathLike[str] | None = None, top: int = 30) -> Any:
        """Draw the leaderboard, the matchups and the leading cyclic plane. It needs Matplotlib.

        Args:
            path: a file to write the picture to.
            top: how many lines of the leaderboard to show.

        Returns:
            The Matplotlib figure.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> figure = ranking.plot("leaderboard.png")
        """
        from matfill.ranking.plots import draw_ranking

        return draw_ranking(self, self.table().head(top), None if path is None else Path(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ranking to one file, which is replaced whole or not at all. `matfill.load` opens it.

        Args:
            path: the file.

        Raises:
            InputError: if its folder does not exist, or a player's id is of a type that cannot be saved.

        Example:
            >>> matfill.fit_ranking(["ann", "bob"], ["bob", "cy"]).save("league.matfill")
            >>> len(matfill.load("league.matfill").players)
            3
        """
        write_archive(Path(path), self)

    def summary(self) -> str:
        """The fit in words.

        Returns:
            A few lines: the games and players, the cyclic part, any home advantage, and the fit's notes.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> ranking.summary()
            '30 games among 3 players; ...'
        """
        cyclic = (
            f"cyclic part of rank {self.rank}, {self.intransitivity:.1%} of the variance"
            if self.rank
            else "no cyclic part"
        )
        lines = [
            f"{count(round(self.games.sum() / 2), 'game')} among {len(self.players):,} players; "
            f"{cyclic} ({self.info.seconds:.2f} s)"
        ]
        if self.info.effect[1]:
            lines.append(f"home advantage {self.home_advantage:.3g} (standard deviation {self.info.effect[1]:.2g})")
        return "\n".join([*lines, *self.info.notes])

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.table().to_string(max_rows=12, float_format='{:.2f}'.format)}"

    def _repr_html_(self) -> str:
        return (
            f"<pre>{html.escape(self.summary())}</pre>{self.table().to_html(max_rows=20, float_format='{:.2f}'.format)}"
        )

    def _positions(self, scores: Array) -> Array:
        """Within each group, for each row of scores."""
        order = np.argsort(self.league * (np.ptp(scores) + 1) - scores, axis=1, kind="stable")
        starts = np.cumsum(np.bincount(self.league)) - np.bincount(self.league)
        positions = np.empty(scores.shape, np.int32)
        np.put_along_axis(positions, order, np.arange(1, scores.shape[1] + 1, dtype=np.int32)[None], axis=1)
        return positions - starts[self.league]

    def _known(self, players: Any) -> Array:
        found = ids.locate(self.players, players, "player")
        if (found < 0).any():
            raise InputError(f"there is no player {some(ids.as_index(players)[found < 0])}")
        return found

    def _slots(self, a: Any, b: Any) -> tuple[Array, Array]:
        side, n = self._posterior.sides[0], len(self.players)
        first, second = side.slots(a, "player"), side.slots(b, "player")
        if len(first) != len(second) and 1 not in (len(first), len(second)):
            raise InputError(f"players are paired in order, but there are {len(first)} and {len(second)}")
        unseen = len({*ids.as_index(a)[first >= n], *ids.as_index(b)[second >= n]})
        first, second = np.broadcast_arrays(first, second)
        both = (first < n) & (second < n)
        apart = int(np.count_nonzero(self.league[first[both]] != self.league[second[both]]))
        causes = [count(unseen, "unseen player")] * bool(unseen)
        causes += [f"{count(apart, 'pair')} from groups that never met"] * bool(apart)
        if causes:
            warn(f"answered from the prior: {' and '.join(causes)}")
        return first, second
