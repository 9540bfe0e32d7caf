"""Who won, from numbers, words or the winners' names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.errors import InputError, show, some
from matfill.frames.columns import reads_as_number
from matfill.frames.vectors import Place, per_game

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


@dataclass
class OutcomeReading:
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


def from_scores(first: Array, second: Array, margins: bool) -> Array:
    """The margin, or else who won."""
    return first - second if margins else (np.sign(first - second) + 1) / 2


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
