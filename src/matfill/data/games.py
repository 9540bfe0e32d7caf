"""Pairwise comparisons."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.columns import parse_dates, reads_as_number
from matfill.errors import InputError, show, some

Place = Callable[[int], str]

_WORDS = {
    1.0: (
        "a, model a, player a, team a, left, first, home, h, win, won, "
        "w, true, yes, white, 1 0, a win, a wins, home win"
    ),
    0.0: (
        "b, model b, player b, team b, right, second, away, loss, lose, "
        "lost, l, false, no, black, 0 1, b win, b wins, away win"
    ),
    0.5: (
        "tie, tied, draw, drawn, d, t, x, equal, both, neither, tie bothbad, "
        "tie both bad, both bad, bothbad, 1 2 1 2, \u00bd \u00bd"
    ),
}
_OUTCOMES = {word: value for value, words in _WORDS.items() for word in words.split(", ")}


def plain_word(word: Any) -> str:
    return " ".join(re.findall(r"[^\W_]+", str(word).casefold()))


def game(position: int) -> str:
    return f"game {position}"


@dataclass(frozen=True, repr=False)
class Games:
    """Games between `players[a]` and `players[b]`.

    Attributes:
        outcome: 1 if a won, 0 if b won, 0.5 for a draw; or a's share of wins; or, if `margins`, a's margin.
        weight: how many games a line stands for.
        home: 1 if a played at home, -1 if b did, 0 on neutral ground.
        time: numbers or datetimes.
        group: a number that games share if they are not independent.
        counted: False if the outcomes are rates from an unknown number of games.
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

    def __len__(self) -> int:
        return len(self.a)

    def __repr__(self) -> str:
        return f"<Games: {len(self):,} lines among {len(self.players):,} players>"

    @property
    def weights(self) -> Array:
        return np.ones(len(self)) if self.weight is None else self.weight

    def take(self, which: Array) -> "Games":
        arrays = {name: array[which] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]


def joined(first: tuple[Array, pd.Index], second: tuple[Array, pd.Index]) -> tuple[pd.Index, Array, Array]:
    """From two factorized columns: the players, and each column's positions among them."""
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
    return players, codes[: len(first[1])][first[0]], codes[len(first[1]) :][second[0]]


def per_game(given: Any, size: int, what: str) -> pd.Index:
    values = ids.as_index(given)
    if len(values) not in (1, size):
        raise InputError(f"`{what}=` has {len(values):,} values for {size:,} games")
    return values if len(values) == size else values.repeat(size)


def numbers(given: Any, size: int, what: str, place: Place, low: float = -np.inf, high: float = np.inf) -> Array:
    values = per_game(given, size, what)
    found = np.asarray(pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan))
    if not (good := np.isfinite(found) & (found >= low) & (found <= high)).all():
        wanted = (
            f"a number from {low:g} to {high:g}"
            if high < np.inf
            else f"a number of at least {low:g}"
            if low > -np.inf
            else "a finite number"
        )
        raise InputError(f"{place(int(good.argmin()))}: the {what} {show(values[good.argmin()])} is not {wanted}")
    return found


def outcomes(
    given: Any, games: tuple[pd.Index, Array, Array], words: Mapping[Any, float] | None, place: Place
) -> Array:
    """From numbers, known words, the user's `words`, or the winners' own names."""
    (players, a, b), values = games, per_game(given, len(games[1]), "outcome")
    if not words and values.dtype.kind in "biuf":
        found = np.asarray(values.to_numpy(float, na_value=np.nan))
        if not (good := (found >= 0) & (found <= 1)).all():
            if players.dtype.kind == "i" and np.all(
                (found == players.to_numpy()[a]) | (found == players.to_numpy()[b])
            ):
                return (found == players.to_numpy()[a]).astype(float)
            raise InputError(
                f"{place(int(good.argmin()))}: the outcome {show(values[good.argmin()])} is not 1 (a won), "
                "0 (b won) or between. "
                "For margins set `loss=squared`; for other codes, give their meaning with `words=`"
            )
        return found
    codes, distinct = values.factorize(use_na_sentinel=False)
    own = {
        plain_word(word) if isinstance(word, str) and not reads_as_number(word) else float(word): value
        for word, value in (words or {}).items()
    }
    if not all(0 <= value <= 1 for value in own.values()):
        raise InputError("`words=` maps each word to 1 (a won), 0 (b won) or 0.5 (a draw)")
    keys = [float(str(word).replace(",", ".")) if reads_as_number(str(word)) else plain_word(word) for word in distinct]
    usual = np.array(
        [
            key if isinstance(key, float) and 0 <= key <= 1 and not own else _OUTCOMES.get(str(key), np.nan)
            for key in keys
        ]
    )
    if {"h", "a"} <= set(keys):  # home, draw, away
        usual[[key == "a" for key in keys]] = 0
    winner = players.astype(str).get_indexer(distinct.astype(str).str.strip())[codes]
    named = (winner == a) | (winner == b)
    # Players called "a" and "b" must not turn the words "a" and "b" into names.
    found = (
        np.where(named, winner == a, usual[codes])
        if (named | (usual[codes] == 0.5)).all() or np.isnan(usual).any()
        else usual[codes]
    )
    meant = np.array([own.get(key, np.nan) for key in keys])[codes]
    found = np.where(np.isnan(meant), found, meant)
    if (unknown := np.isnan(found)).any():
        at = int(unknown.argmax())
        raise InputError(
            f"{place(at)}: the outcome {show(values[at])} is neither a known word, "
            f"such as {some(['a', 'b', 'left', 'right', 'tie'])}, "
            "nor one of the game's players. Give its meaning with `words=`"
        )
    return found


def times(given: Any, size: int, place: Place) -> Array:
    """Numbers, or datetimes."""
    values = per_game(given, size, "time")
    if ids.kind(values) == "text":
        codes, distinct = values.factorize(use_na_sentinel=False)
        try:
            values = parse_dates(distinct)[codes]
        except ValueError as error:
            raise InputError(f"`time=` must hold dates or numbers: {str(error).splitlines()[0]}") from None
    if values.hasnans:
        raise InputError(f"{place(int(values.isna().argmax()))}: the time is missing")
    if ids.kind(values) == "dates":
        return np.asarray(pd.to_datetime(values, utc=True).tz_localize(None).to_numpy("datetime64[s]"))
    return numbers(values, size, "time", place)


def with_details(
    games: Games, place: Place = game, *, weights: Any = None, home: Any = None, time: Any = None, groups: Any = None
) -> Games:
    """Each detail has one value for each game, or one for all."""
    size = len(games)
    return replace(
        games,
        weight=games.weight if weights is None else games.weights * numbers(weights, size, "weights", place, 0),
        home=games.home if home is None else numbers(home, size, "home", place, -1, 1),
        time=games.time if time is None else times(time, size, place),
        group=games.group if groups is None else ids.factorize(per_game(groups, size, "groups"), "group")[0],
    )
