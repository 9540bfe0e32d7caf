"""Games between players or teams, and races."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show, some
from matfill.frames.columns import reads_as_number
from matfill.frames.vectors import Place, per_game
from matfill.ranking.covariates import HOME, Covariate

# Words for a win of the first and of the second player. Those of a family name a side, and the others a result.
_WORDS = {
    "order": (
        "a, model a, player a, team a, left, first, a win, a wins, team1, team 1",
        "b, model b, player b, team b, right, second, b win, b wins, team2, team 2",
    ),
    "venue": ("home, h, home win", "away, away win, visitor"),
    "colour": ("white", "black"),
    None: ("win, won, w, true, yes, 1 0", "loss, lose, lost, l, false, no, 0 1"),
}
_DRAWS = "tie, tied, draw, drawn, d, t, x, equal, both, neither, tie bothbad, tie both bad, both bad, bothbad, 1 2 1 2"
_OUTCOMES = {
    word: (family, 1.0 - side) for family, both in _WORDS.items() for side in (0, 1) for word in both[side].split(", ")
} | dict.fromkeys([*_DRAWS.split(", "), "\u00bd \u00bd"], (None, 0.5))


class OutcomeReading(NamedTuple):
    """What the columns' names say about an outcome.

    Attributes:
        reversed: whether it is told from the second player's side, as `away_win` and `loser` are.
        family, swapped: the family of words that names the players' columns, and whether `a` is its second side.
        named: whether the user said which player is the first.
    """

    reversed: bool = False
    family: str | None = None
    swapped: bool = False
    named: bool = True

    def meaning(self, key: Any, venues: bool) -> float:
        """Of a number or a plain word, or NaN. Among `venues`, A stands for away."""
        if isinstance(key, float):
            return key if 0 <= key <= 1 else np.nan
        family, value = ("venue", 0.0) if venues and key == "a" else _OUTCOMES.get(key, (None, np.nan))
        if family == self.family:
            return 1 - value if self.swapped and family else value
        return value if family is None or self.named else np.nan


def plain_word(word: Any) -> str:
    return " ".join(re.findall(r"[^\W_]+", str(word).casefold()))


def game(position: int) -> str:
    return f"game {position}"


@record(
    "games", "players a b outcome weight home time group margins counted covariates category contest backward discount"
)
@dataclass(frozen=True, repr=False)
class Games:
    """Games between `players[a]` and `players[b]`.

    Attributes:
        a, b: for teams, a row of members for each game, padded with -1. In races a line is an entrant, `a` has a row
            of its members, and `b` has no columns.
        outcome: 1 if a won, 0 if b won, 0.5 for a draw; or a's share of wins; or, if `margins`, a's margin. In races
            it is the position, which is infinite for one who did not finish.
        weight: how many games a line stands for.
        home: 1 if a played at home, -1 if b did, 0 on neutral ground.
        time: numbers or datetimes.
        group: a number that games share if they are not independent.
        counted: False if the outcomes are rates from an unknown number of games.
        covariates, category: as `read_games` makes them.
        contest: in races, a number that the entrants of one race share.
        backward: in races, whether a fit gives the places from the last to the first.
        discount: the share of its weight that a fit gives a line, since it is old or one of a group.

    Example:
        >>> players, a, b = pd.Index(["ann", "bob"]), np.array([0, 0]), np.array([1, 1])
        >>> games = matfill.Games(players, a, b, outcome=np.array([1.0, 0.0]), weight=np.array([8.0, 2.0]))
        >>> matfill.fit_ranking(games).table().games.tolist()
        [10, 10]
    """

    players: pd.Index
    a: Array
    b: Array
    outcome: Array
    weight: Array | None = None
    home: Array | None = None
    time: Array | None = None
    group: Array | None = None
    margins: bool = False
    counted: bool = True
    covariates: tuple[Covariate, ...] = ()
    category: Covariate | None = None
    contest: Array | None = None
    backward: bool = False
    discount: Array | None = None

    def __len__(self) -> int:
        return len(self.a)

    def __repr__(self) -> str:
        return f"<Games: {len(self):,} lines among {len(self.players):,} players>"

    @property
    def weights(self) -> Array:
        """`weight`, or 1 for each line."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def evidence(self) -> Array:
        """Each line's weight in a fit."""
        return self.weights if self.discount is None else self.weights * self.discount

    @property
    def kind(self) -> str:
        """One of "pairs", "teams" and "races"."""
        return "races" if self.contest is not None else "pairs" if self.a.ndim == 1 else "teams"

    @property
    def sides(self) -> tuple[Array, Array]:
        """`a` and `b`, with a row of members for each line."""
        return (self.a[:, None], self.b[:, None]) if self.a.ndim == 1 else (self.a, self.b)

    @property
    def terms(self) -> tuple[Covariate, ...]:
        """The covariates, after playing at home if that is known."""
        return self.covariates if self.home is None else (Covariate(HOME, self.home), *self.covariates)

    def appearances(self) -> list[tuple[Array, slice | Array, int]]:
        """For each place in a side: the players who have it, the lines in which anyone does, and its side's sign."""
        found: list[tuple[Array, slice | Array, int]] = []
        for side, sign in zip(self.sides, (1, -1), strict=True):
            for players in side.T:
                lines = slice(None) if players.min(initial=0) >= 0 else np.flatnonzero(players >= 0)
                found.append((players[lines], lines, sign))
        return found

    def discounted(self, share: Array) -> "Games":
        """With each line's `discount` multiplied by this."""
        return replace(self, discount=share if self.discount is None else self.discount * share)

    def take(self, which: Array) -> "Games":
        """The lines at these positions, or under this mask, among the same players."""
        arrays = {name: array[which] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        covariates = tuple(each.take(which) for each in self.covariates)
        category = self.category and self.category.take(which)
        return replace(self, **arrays, covariates=covariates, category=category)  # type: ignore[arg-type]


def joined(first: tuple[Array, pd.Index], second: tuple[Array, pd.Index]) -> tuple[pd.Index, Array, Array]:
    """From two factorized sides: the players, and each side's positions among them. Teams' rows are padded with -1."""
    if len(first[0]) != len(second[0]):
        raise InputError(f"each game needs two players, but there are {len(first[0]):,} and {len(second[0]):,}")
    if not len(first[0]):
        raise InputError("there are no games")
    if ids.kind(first[1]) != ids.kind(second[1]):
        raise InputError(
            f"the players on one side are {ids.kind(first[1])}, "
            f"and on the other {ids.kind(second[1])}; convert one to the other's type"
        )
    codes, players = ids.factorize(first[1].append(second[1]), "player")
    a, b = (
        np.append(own, np.int32(-1))[side].reshape(len(side), -1)
        for own, side in zip(np.split(codes, [len(first[1])]), (first[0], second[0]), strict=True)
    )
    return (players, a[:, 0], b[:, 0]) if a.shape[1] == b.shape[1] == 1 else (players, a, b)


def outcomes(
    given: Any,
    games: tuple[pd.Index, Array, Array],
    words: Mapping[Any, float] | None,
    place: Place,
    reading: OutcomeReading = OutcomeReading(),  # noqa: B008
) -> Array:
    """From numbers, known words, the user's `words`, or the winners' own names; a team goes by its first member's."""
    (players, a, b), values = games, per_game(given, len(games[1]), "outcome")
    a, b = (side if side.ndim == 1 else side[:, 0] for side in (a, b))
    if not words and values.dtype.kind in "biuf":
        found = np.asarray(values.to_numpy(float, na_value=np.nan))
        if not (good := (found >= 0) & (found <= 1)).all():
            if players.dtype.kind == "i" and np.all(
                (found == players.to_numpy()[a]) | (found == players.to_numpy()[b])
            ):
                return ((found == players.to_numpy()[a]) != reading.reversed).astype(float)
            raise InputError(
                f"{place(int(good.argmin()))}: the outcome {show(values[good.argmin()])} is not 1 (a won), "
                "0 (b won) or between. "
                "For margins set `loss=squared`; for other codes, give their meaning with `words=`"
            )
        return 1 - found if reading.reversed else found
    codes, distinct = values.factorize(use_na_sentinel=False)
    own = {
        plain_word(word) if isinstance(word, str) and not reads_as_number(word) else float(word): value
        for word, value in (words or {}).items()
    }
    if not all(0 <= value <= 1 for value in own.values()):
        raise InputError("`words=` maps each word to 1 (a won), 0 (b won) or 0.5 (a draw)")
    keys = [float(str(word).replace(",", ".")) if reads_as_number(str(word)) else plain_word(word) for word in distinct]
    venues = "h" in keys or reading.family == "venue"
    usual = np.array([np.nan if own and isinstance(key, float) else reading.meaning(key, venues) for key in keys])
    winner = players.astype(str).get_indexer(distinct.astype(str).str.strip())[codes]
    named = (winner == a) | (winner == b)
    # Players called "a" and "b" must not turn the words "a" and "b" into names.
    found = (
        np.where(named, winner == a, usual[codes])
        if (named | (usual[codes] == 0.5)).all() or np.isnan(usual).any()
        else usual[codes]
    )
    found = 1 - found if reading.reversed else found
    if own:
        meant = np.array([own.get(key, np.nan) for key in keys])[codes]
        found = np.where(np.isnan(meant), found, meant)
    if (unknown := np.isnan(found)).any():
        at = int(unknown.argmax())
        raise InputError(
            f"{place(at)}: the outcome {show(values[at])} is neither a word that fits the players' columns, "
            f"such as {some(['win', 'loss', 'tie'])}, nor one of the game's players. Give its meaning with `words=`"
        )
    return found
