"""Games between players or teams, and races."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.ranking.covariates import HOME, Covariate


def game(position: int) -> str:
    return f"game {position}"


@record(
    "games", "players a b outcome weight home time group margins counted covariates category contest backward discount"
)
@dataclass(frozen=True, repr=False)
class Games:
    """Games between `players[a]` and `players[b]`.

    Attributes:
        a, b: for teams, a row of members for each game, padded with -1. In races a row is an entrant, `a` has a row
            of its members, and `b` has no columns.
        outcome: 1 if a won, 0 if b won, 0.5 for a draw; or a's share of wins; or, if `margins`, a's margin. In races
            it is the position, which is infinite for one who did not finish.
        weight: how many games a row stands for.
        home: 1 if a played at home, -1 if b did, 0 on neutral ground.
        time: numbers or datetimes.
        group: a number that games share if they are not independent.
        counted: False if the outcomes are rates from an unknown number of games.
        covariates, category: as `read_games` makes them.
        contest: in races, a number that the entrants of one race share.
        backward: in races, whether a fit gives the places from the last to the first.
        discount: the share of its weight that a fit gives a row, since it is old or one of a group.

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
        return f"<Games: {len(self):,} rows among {len(self.players):,} players>"

    @property
    def weights(self) -> Array:
        """`weight`, or 1 for each row."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def evidence(self) -> Array:
        """Each row's weight in a fit."""
        return self.weights if self.discount is None else self.weights * self.discount

    @property
    def kind(self) -> str:
        """One of "pairs", "teams" and "races"."""
        return "races" if self.contest is not None else "pairs" if self.a.ndim == 1 else "teams"

    @property
    def sides(self) -> tuple[Array, Array]:
        """`a` and `b`, with a row of members for each game."""
        return (self.a[:, None], self.b[:, None]) if self.a.ndim == 1 else (self.a, self.b)

    @property
    def terms(self) -> tuple[Covariate, ...]:
        """The covariates, after playing at home if that is known."""
        return self.covariates if self.home is None else (Covariate(HOME, self.home), *self.covariates)

    def appearances(self) -> list[tuple[Array, slice | Array, int]]:
        """For each place in a side: the players who have it, the rows in which anyone does, and its side's sign."""
        found: list[tuple[Array, slice | Array, int]] = []
        for side, sign in zip(self.sides, (1, -1), strict=True):
            for players in side.T:
                lines = slice(None) if players.min(initial=0) >= 0 else np.flatnonzero(players >= 0)
                found.append((players[lines], lines, sign))
        return found

    def discounted(self, share: Array) -> Games:
        """With each row's `discount` multiplied by this."""
        return replace(self, discount=share if self.discount is None else self.discount * share)

    def take(self, which: Array) -> Games:
        """The rows at these positions, or under this mask, among the same players."""
        arrays = {name: array[which] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        covariates = tuple(each.take(which) for each in self.covariates)
        category = self.category and self.category.take(which)
        return replace(self, **arrays, covariates=covariates, category=category)  # type: ignore[arg-type]
