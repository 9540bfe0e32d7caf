"""A fitted ranking."""

import html
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record, write_archive
from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, count, some
from matfill.model.active_learning import most_informative
from matfill.model.calibration import check_level
from matfill.ranking import fixtures, matchups, races, views
from matfill.ranking.boards import as_anchors
from matfill.ranking.covariates import HOME
from matfill.ranking.standings import Standings, draw_probability

_LISTED = 8  # coefficients in a summary
MATCH_FIELD = 600  # players among whom matches are proposed by default; the pairs grow as its square


@record(
    "ranking",
    "model scores score_root league games last_played intransitivity logits draw_odds half_life ties "
    "plain_scores effects kind contests backward sharpness anchors by_category timeline",
)
@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Standings):
    """The result of `fit_ranking`.

    Attributes:
        model: of the logit, or the margin, with which one player beats another on neutral ground.
        scores: each player's mean logit, or margin, against its group, in the order of `players`.
        plain_scores: if there is a cyclic part, the scores of a fit without it.
        kind: "pairs", "teams" or "races".
        intransitivity: the cyclic share of the logits' variance over the games played, from 0 to 1.

    Example:
        >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
        >>> ranking.players[ranking.scores.argmax()]
        'ann'
    """

    @property
    def coefficients(self) -> pd.DataFrame:
        """A frame by covariate: the `estimate` of what one unit of it adds to the first side, in the units of the
        scores, its standard `deviation`, and the `low` and `high` ends of its 90% interval.
        """
        return self._effects.frame(0.9)

    @property
    def categories(self) -> pd.Index:
        """The names of the categories that have a board of their own."""
        return (
            pd.Index([]) if self.by_category is None else self.by_category.names[np.unique(self.by_category.category)]
        )

    def win_probability(self, a: Any, b: Any, home: Any = 0, *, covariates: Any = None, category: Any = None) -> Array:
        """The expected result for each `a` against each `b`, a draw counting half.

        Args:
            a, b: players, paired in order. A single one is paired with all on the other side. Unseen players, and
                pairs from groups that never met, are answered from the prior, with a warning. Teams are a list of
                lists of players, or a frame with a column for each member.
            home: 1 if `a` is at home, -1 if `b` is, or 0; one for each pair, or one for all.
            covariates: a frame or a dict, with a value for each pair or one for all. One that is left out adds nothing.
            category: predict from this category's board; one for each pair, or one for all.

        Returns:
            An array with a number from 0 to 1 for each pair.

        Raises:
            InputError: if the players cannot be paired, or another argument does not fit them or the ranking.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> (ranking.win_probability("bob", ["ann", "cy"]) > 0.5).tolist()
            [False, True]
        """
        return self._expected(self._chance(a, b, home, covariates, category))

    def outcome_probabilities(
        self, a: Any, b: Any, home: Any = 0, *, covariates: Any = None, category: Any = None
    ) -> pd.DataFrame:
        """The probabilities that `a` wins, draws and loses, with the arguments and errors of `win_probability`.

        Returns:
            A frame of `win`, `draw` and `loss`, with a row for each pair.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> ranking.outcome_probabilities("ann", "bob").sum(axis=1).round(6).tolist()
            [1.0]
        """
        chance = self._chance(a, b, home, covariates, category)
        draw = draw_probability(chance, self.draw_odds)
        win = chance - draw / 2 if self.ties == "half" else chance * (1 - draw)
        return pd.DataFrame({"win": win, "draw": draw, "loss": np.maximum(1 - win - draw, 0)})

    def race_probabilities(self, players: Any, *, covariates: Any = None, category: Any = None) -> Array:
        """Each entrant's chance of winning one race among them all.

        Args:
            players: the entrants; for crews, a list of lists.
            covariates, category: as for `win_probability`, with a value for each entrant.

        Returns:
            An array that sums to 1.

        Raises:
            InputError: if the ranking was not fitted to races, or there is no entrant.

        Example:
            >>> races = pd.DataFrame({"race": np.arange(30) // 3, "driver": list("xyz") * 10, "place": [1, 2, 3] * 10})
            >>> int(matfill.fit_ranking(races).race_probabilities(["z", "x", "y"]).argmax())
            1
        """
        if self.kind != "races":
            raise InputError("this ranking was not fitted to races; use `win_probability`")
        if not len(slots := fixtures.entrants(self, players)):
            raise InputError("a race needs entrants")
        mean, variance = self._of_teams(slots)
        mean = mean + fixtures.shift(self, (slots, slots[:, :0]), 0, covariates, category)
        return races.winning_chances(self.sharpness * mean, self.sharpness**2 * variance, self.backward)

    def table(
        self, level: float = 0.9, *, category: Any = None, as_of: Any = None, active_since: Any = None
    ) -> pd.DataFrame:
        """The leaderboard. Groups that never met are ranked apart.

        Args:
            level: of the intervals of scores and positions.
            category: give the board of this category, with the players who have played in it.
            as_of: give the board from the games up to this time; see `history`.
            active_since: list only those who have played at or after this time, with their positions among each other.

        Returns:
            A frame indexed by player, each group's best first: `position`, `score` with its `low` and `high`, `elo`,
            `best_position`, `worst_position`, `games`, `group`, and `last_played` if the games had times. Anchors add
            `elo_low` and `elo_high`, for the distance from them. A cyclic part adds `plain_position` and `plain_score`
            to the present overall board.

        Raises:
            InputError: if `level` is not between 0 and 1, or the ranking has no such category or no games at that time.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> ranking.table().position.to_dict()
            {'ann': 1, 'bob': 2, 'cy': 3}
        """
        return views.board_of(self, category, as_of, active_since).table(level)

    def history(self, players: Any = None, times: Any = None, level: float = 0.9) -> pd.DataFrame:
        """Each player's score through time.

        The score at a time is fitted to the games up to then, faded by their age then. The prior, the half-life and any
        cyclic part are those of the whole fit.

        Args:
            players: by default, all.
            times: by default, up to 40 that are evenly spread over the games' times.
            level: of the intervals.

        Returns:
            A frame with a row for each player at each time from its first game on: `player`, `time`, `score`, `low`,
            `high`, `elo` as in `table`, and the `games` so far.

        Raises:
            InputError: if the games had no times, a player is unknown, or a time is before the first game.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "bob"] * 5, ["bob", "cy"] * 5, time=np.repeat([2023, 2024], 5))
            >>> ranking.history("ann").games.tolist()
            [3, 5]
        """
        return views.history(self, self._known(players), times, level)

    def anchored(self, anchor: Any) -> Ranking:
        """The same ranking with its Elo scale tied to some players.

        Args:
            anchor: (player, rating), or a dict of several, whose mean rating is then kept. None unties the scale.

        Returns:
            A new `Ranking`.

        Raises:
            InputError: if a player is unknown, or a rating is no number.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> round(ranking.anchored(("bob", 1500)).table().elo["bob"])
            1500
        """
        return replace(self, anchors=as_anchors(anchor, self.players))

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
        return matchups.counters(self, self._known(players), n)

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
        among = matchups.field(self, MATCH_FIELD) if players is None else self._known(players)
        a, b = (among[each] for each in np.triu_indices(len(among), 1))
        chosen, gain = most_informative(self._posterior, a, b, n)
        a, b = a[chosen], b[chosen]
        return pd.DataFrame(
            {"a": self.players[a], "b": self.players[b], "win_probability": self._chance_at(a, b), "gain": gain}
        )

    def plot(self, path: str | os.PathLike[str] | None = None, top: int = 30, **view: Any) -> Any:
        """Draw the leaderboard, the matchups and the leading cyclic plane. It needs Matplotlib.

        Args:
            path: a file to write the picture to.
            top: how many players of the leaderboard to show.
            view: `category`, `as_of` and `active_since`, as for `table`. The matchups are always the present ones.

        Returns:
            The Matplotlib figure.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> figure = ranking.plot("leaderboard.png")
        """
        from matfill.ranking.plots import draw_ranking

        return draw_ranking(self, self.table(**view).head(top), None if path is None else Path(path))

    def plot_history(self, path: str | os.PathLike[str] | None = None, players: Any = None, level: float = 0.9) -> Any:
        """Draw some players' scores through time, with their intervals. It needs Matplotlib.

        Args:
            path: a file to write the picture to.
            players: by default, the best six.
            level: of the intervals.

        Returns:
            The Matplotlib figure.

        Raises:
            InputError: as for `history`.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "bob"] * 5, ["bob", "cy"] * 5, time=range(10))
            >>> figure = ranking.plot_history("history.png")
        """
        from matfill.ranking.plots import LINES, draw_history

        players = self.table().index[:LINES] if players is None else players
        return draw_history(self.history(players, level=level), level, None if path is None else Path(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ranking to one file, which is replaced whole or not at all. `matfill.load` opens it.

        If the games had times, the file holds them all, for `history`.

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
            A few lines: the games and players, the cyclic part, the coefficients, and the fit's notes.

        Example:
            >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
            >>> ranking.summary()
            '30 games among 3 players; ...'
        """
        cyclic = f"; cyclic part of rank {self.rank}, {self.intransitivity:.1%} of the variance"
        played = round(self.games.sum() / 2 if self.contests is None else self.contests)
        noun = {"pairs": "game", "teams": "team game", "races": "race"}[self.kind]
        lines = [
            f"{count(played, noun)} among {len(self.players):,} players"
            f"{cyclic if self.rank else '; no cyclic part' * (self.kind == 'pairs')} ({self.info.seconds:.2f} s)"
        ]
        coefficients = self.coefficients
        for name, estimate, deviation, *_ in coefficients.head(_LISTED).itertuples():
            what = "home advantage" if name == HOME else f"coefficient of {name}:"
            lines.append(f"{what} {estimate:.3g} (standard deviation {deviation:.2g})")
        if len(coefficients) > _LISTED:
            lines.append(f"and {count(len(coefficients) - _LISTED, 'more coefficient')}")
        if self.by_category:
            lines.append(
                f"{count(len(self.categories), 'category', 'categories')}, in which a score typically differs "
                f"from the player's general one by {self.by_category.spread:.2g}"
            )
        return "\n".join([*lines, *self.info.notes])

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.table().to_string(max_rows=12, float_format='{:.2f}'.format)}"

    def _repr_html_(self) -> str:
        return (
            f"<pre>{html.escape(self.summary())}</pre>{self.table().to_html(max_rows=20, float_format='{:.2f}'.format)}"
        )

    def _known(self, players: Any) -> Array:
        """Their positions. None stands for all."""
        if players is None:
            return np.arange(len(self.players))
        found = ids.locate(self.players, players, "player")
        if (found < 0).any():
            raise InputError(f"there is no player {some(ids.as_index(players)[found < 0])}")
        return found

    def _chance(self, a: Any, b: Any, home: Any, covariates: Any, category: Any) -> Array:
        sides = fixtures.paired(self, a, b)
        return self._chance_at(*sides, fixtures.shift(self, sides, home, covariates, category))
