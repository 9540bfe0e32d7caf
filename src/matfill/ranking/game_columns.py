"""Which columns of a table of games hold the players and the result. Only their names decide, never their order."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matfill.errors import InputError, show, some
from matfill.frames.columns import Column
from matfill.frames.sheet import Sheet
from matfill.ranking.games import OutcomeReading, plain_word

# The ways to tell two sides apart, with the words for the first and for the second.
_FAMILIES = {
    "result": ("winner winning won", "loser losing lost"),
    "order": ("a 1 first left", "b 2 second right"),
    "venue": ("home host", "away visitor visiting guest"),
    "colour": ("white", "black"),
    "view": ("", "opponent opp rival"),
}
_TAGS = {word: (family, side) for family, both in _FAMILIES.items() for side in (0, 1) for word in both[side].split()}
_PLAYER = "name", "team", "player", "model", "fighter", "club", "item", "option", "p", "id"  # the preferred first
_SCORE = "score", "scores", "goals", "points", "pts", "runs"
_WON = "win", "won", "victory", "wins"
_SPELT = {"hometeam": "home team", "awayteam": "away team", "fthg": "home goals", "ftag": "away goals"}
OUTCOME = "outcome", "winner", "loser", "result", "ftr", "vote", "preference", "win rate", "winrate", "win", "won"
MARGIN = "margin", "payoff", "difference", "diff"
_DRAWS = "ties", "draws", "ties both bad", "ties bothbad"


class Side(NamedTuple):
    """What a name such as `away_score` says: its family of words, which of the two sides, and its other words."""

    family: str
    second: int
    rest: tuple[str, ...]


def _side(name: Any) -> Side:
    spaced = plain_word(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)", " ", str(name)))
    words = _SPELT.get(spaced, spaced).split()
    tagged = [word for word in words if word in _TAGS]
    tagged = [word for word in tagged if word != "won"] or tagged  # as in home_won
    if len(tagged) != 1:
        return Side("view", 0, tuple(words))
    return Side(*_TAGS[tagged[0]], tuple(word for word in words if word != tagged[0]))


def named_players(names: Iterable[Any]) -> tuple[int, int] | None:
    """The positions of the first and the second player's column, such as those of `winner_id` and `loser_id`."""
    sides, pairs = [_side(name) for name in names], []
    for i, first in enumerate(sides):
        for j, second in enumerate(sides):
            alike = first.rest == second.rest or (first.family == "view" and set(second.rest) <= set(first.rest))
            if (
                (first.family, first.second, 1) == (second.family, 0, second.second)
                and alike
                and set(first.rest) <= set(_PLAYER)
                and (first.rest or first.family != "view")
            ):
                pairs.append(
                    (list(_FAMILIES).index(first.family), max(map(_PLAYER.index, first.rest), default=0), i, j)
                )
    best = min(pairs, default=None)
    return best and (best[2], best[3])


@dataclass
class Roles:
    """
    Attributes:
        found: the column for each role.
        margins: whether the outcome is a margin.
        reversed, family, swapped, named: see `OutcomeReading`.
    """

    found: dict[str, Column]
    draws: list[Column] = field(default_factory=list)
    margins: bool = False
    reversed: bool = False
    family: str | None = None
    swapped: bool = False
    named: bool = False

    @property
    def reading(self) -> OutcomeReading:
        return OutcomeReading(self.reversed, self.family, self.swapped, self.named)


def _refusal(sheet: Sheet, what: str) -> InputError:
    return InputError(
        f"the columns' names ({some((column.name for column in sheet.columns), 12)}) do not say {what}. Name the "
        "players with `a=` and `b=`, and the result with `outcome=` (1 if a won), `score_a=` and `score_b=`, or "
        "`wins_a=` and `wins_b=`. If a always won, call the two columns winner and loser"
    )


def _find_players(sheet: Sheet, roles: Roles) -> None:
    found = roles.found
    roles.named = "a" in found and "b" in found
    if not roles.named:
        free = sheet.without([column for role, column in found.items() if role not in ("a", "b")])
        pair = named_players(column.name for column in free) if sheet.header else None
        if pair is None or any(found.get(role, free[at]) is not free[at] for role, at in zip("ab", pair, strict=True)):
            raise _refusal(sheet, "who played")
        found["a"], found["b"] = (free[at] for at in pair)
    first, second = (_side(found[role].name) for role in "ab")
    if sheet.header and first.family == second.family and first.second != second.second:
        roles.family, roles.swapped = first.family, bool(first.second)


def _find_result(sheet: Sheet, roles: Roles, margins: bool | None) -> None:
    free, found = sheet.without(list(roles.found.values())), roles.found
    plain = {plain_word(column.name): column for column in free}
    family = roles.family or "order"

    def sided(words: tuple[str, ...]) -> dict[int, Column]:
        """The columns, such as `home_goals`, that have one of these words, by the player whom they are about."""
        sides = ((_side(column.name), column) for column in free)
        return {
            side.second ^ roles.swapped: column
            for side, column in sides
            if side.family == family and len(rest := set(side.rest) - set(_PLAYER)) == 1 and rest <= set(words)
        }

    def one_of(names: tuple[str, ...]) -> Column | None:
        return next((plain[name] for name in names if name in plain), None)

    scores, wins, flags = sided(_SCORE), sided(("wins",)), sided(_WON)
    if len(wins) < 2 and {"wins", "losses"} <= set(plain):
        wins = {0: plain["wins"], 1: plain["losses"]}
    if margins and len(scores) == 2:
        found["score_a"], found["score_b"] = scores[0], scores[1]
    elif column := one_of(OUTCOME):
        found["outcome"] = column
    elif margins is not False and (column := one_of(MARGIN)):
        found["outcome"], roles.margins = column, True
    elif len(wins) == 2:
        found["wins_a"], found["wins_b"] = wins[0], wins[1]
    elif len(scores) == 2 or len(flags) == 2:
        both = scores if len(scores) == 2 else flags
        found["score_a"], found["score_b"] = both[0], both[1]
    elif flags:
        (found["outcome"],) = flags.values()
    elif roles.family == "result":
        if roles.swapped:
            found["a"], found["b"], roles.swapped = found["b"], found["a"], False
    elif free or not roles.named:
        raise _refusal(sheet, "who won")


def find_roles(sheet: Sheet, given: dict[str, Any], margins: bool | None) -> Roles:
    """`given` names columns by role; for a detail it may hold the values instead."""
    found = {
        role: sheet.find(name, role)
        for role, name in given.items()
        if role != "draws" and isinstance(name, (str, int)) and not isinstance(name, bool)
    }
    roles = Roles(found, margins=bool(margins))
    for first, second in ("score_a", "score_b"), ("wins_a", "wins_b"):
        if (first in found) != (second in found):
            raise InputError(f"`{first}=` and `{second}=` go together")
    _find_players(sheet, roles)
    if not {"outcome", "score_a", "wins_a"} & set(found):
        _find_result(sheet, roles, margins)
    if column := found.get("outcome"):
        name, side = plain_word(column.name), _side(column.name)
        about_second = side.family == roles.family and side.second != roles.swapped and set(side.rest) & set(_WON)
        roles.reversed = name == "loser" or bool(about_second)
        if name in ("winner", "loser") and "outcome" not in given and column.is_whole and column.parsed[0].max() <= 1:
            raise InputError(
                f"the column {show(column.name)} holds 0 and 1, which do not say who that is. "
                f"If 1 stands for {show(found['a'].name)}, name the column with `outcome=`; otherwise also set `words=`"
            )
    if given.get("draws") is not None:
        roles.draws = [sheet.find(given["draws"], "draws")]
    elif "wins_a" in found:
        roles.draws = [column for column in sheet.columns if plain_word(column.name) in _DRAWS]
    return roles
