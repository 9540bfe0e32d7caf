"""Which columns of a table of games hold the players and the result. Only their names decide, never their order."""

import re
from collections.abc import Iterable, Sequence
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
_PARTNER = r"\b(partner|teammate|mate)\b"
_MEMBER = r"(?<!team )(?<!side )\b\d+\b(?!.*(?<!team )(?<!side )\b\d)"  # the last number that is not a side's
_NEUTRAL = "neutral", "is neutral", "neutral site", "neutral venue", "neutral ground"
_DATES = "date", "datetime", "timestamp", "tstamp", "match date", "game date", "race date", "tourney date", "played at"
_SEASONS = "season", "year"  # which are times only if they are numbers
RACE = {
    "contest": ("race id", "raceid", "race", "contest id", "contest", "heat"),
    "player": (
        "driver",
        "driver id",
        "driverid",
        "player",
        "player id",
        "runner",
        "athlete",
        "rider",
        "horse",
        "competitor",
        "entrant",
        "name",
    ),
    "position": ("position", "pos", "place", "finish", "rank", "finishing position"),
}
_SINGLE = (
    "outcome",
    "score_a",
    "score_b",
    "wins_a",
    "wins_b",
    "weights",
    "home",
    "neutral",
    "time",
    "groups",
    "category",
    "position",
)
_SEVERAL = "a", "b", "player", "contest", "covariates"


class Side(NamedTuple):
    """What a name such as `away_score` says: its family of words, which of the two sides, and its other words."""

    family: str
    second: int
    rest: tuple[str, ...]


def _spaced(name: Any) -> str:
    return plain_word(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)", " ", str(name)))


def _side(name: Any) -> Side:
    spaced = _spaced(name)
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


def _named_sides(names: Sequence[Any]) -> tuple[list[int], list[int], list[Any]] | None:
    """The positions of each side's columns, such as those of `winner1` and `winner2`, and a name for each side."""
    spaced = [_spaced(name) for name in names]
    stems = [plain_word(re.sub(_MEMBER, "", name)) for name in spaced]  # without a member's number
    if pair := named_players(names):
        own = [_side(names[at]) for at in pair]
        partners = [_side(re.sub(_PARTNER, "", name)) if re.search(_PARTNER, name) else None for name in spaced]

        def mates(at: int, side: Side) -> list[int]:
            numbered = (i for i, stem in enumerate(stems) if stem == spaced[at] and i != at)
            return [
                at,
                *numbered,
                *(
                    i
                    for i, each in enumerate(partners)
                    if each and each[:2] == side[:2] and set(each.rest) <= set(side.rest)
                ),
            ]

        return mates(pair[0], own[0]), mates(pair[1], own[1]), [names[at] for at in pair]
    numbered = list(dict.fromkeys(stem for stem, name in zip(stems, spaced, strict=True) if stem != name))
    if pair := named_players(numbered):
        first, second = ([i for i, stem in enumerate(stems) if stem == numbered[at]] for at in pair)
        return first, second, [numbered[at] for at in pair]
    return None


def names_players(names: Sequence[Any]) -> bool:
    """Whether these are the names of columns of games or races."""
    return bool(_named_sides(names)) or all(set(words) & set(map(_spaced, names)) for words in RACE.values())


def _is_name(given: Any) -> bool:
    return isinstance(given, str | int) and not isinstance(given, bool)


@dataclass
class Roles:
    """
    Attributes:
        found: the column for each role.
        lists: all the columns of a role that may have several, such as a team.
        margins: whether the outcome is a margin.
        reversed, family, swapped, named: see `OutcomeReading`.
    """

    found: dict[str, Column]
    lists: dict[str, list[Column]] = field(default_factory=dict)
    margins: bool = False
    reversed: bool = False
    family: str | None = None
    swapped: bool = False
    named: bool = False

    @property
    def reading(self) -> OutcomeReading:
        return OutcomeReading(self.reversed, self.family, self.swapped, self.named)

    def columns(self, role: str) -> list[Column]:
        return self.lists.get(role) or ([self.found[role]] if role in self.found else [])

    def used(self) -> list[Column]:
        return [column for role in self.found | self.lists for column in self.columns(role)]

    def assign(self, role: str, columns: list[Column]) -> None:
        self.lists[role] = columns
        if columns:
            self.found[role] = columns[0]


def _refusal(sheet: Sheet, what: str) -> InputError:
    return InputError(
        f"the columns' names ({some((column.name for column in sheet.columns), 12)}) do not say {what}. Name the "
        "players with `a=` and `b=`, and the result with `outcome=` (1 if a won), `score_a=` and `score_b=`, or "
        "`wins_a=` and `wins_b=`. If a always won, call the two columns winner and loser. For races, name "
        "`contest=`, `player=` and `position=`"
    )


def _called(columns: list[Column], names: tuple[str, ...]) -> Column | None:
    """The column with the earliest of these names."""
    plain = {key: column for column in columns for key in (plain_word(column.name), _spaced(column.name))}
    return next((plain[name] for name in names if name in plain), None)


def _find_race(sheet: Sheet, roles: Roles) -> bool:
    """Whether the lines are entrants of races."""
    free, asked = sheet.without(roles.used()), RACE.keys() & roles.found.keys()
    if asked and (stray := roles.found.keys() & {"a", "b", "outcome", "score_a", "wins_a", "neutral"}):
        raise InputError(f"`{min(asked)}=` is for races and `{min(stray)}=` for games of two sides; leave out one")
    found = {role: roles.found.get(role) or _called(free, names) for role, names in RACE.items()}
    if not asked and (not all(found.values()) or "a" in roles.found or _named_sides([each.name for each in free])):
        return False
    for role, column in found.items():
        if column is None:
            raise InputError(f"races need `contest=`, `player=` and `position=`, but no column is named for `{role}=`")
        roles.found[role] = column
    return True


def _find_players(sheet: Sheet, roles: Roles) -> None:
    found = roles.found
    roles.named = "a" in found and "b" in found
    if roles.named:
        teams = len(roles.columns("a")) + len(roles.columns("b")) > 2
        titles = [re.sub(_MEMBER, "", _spaced(found[role].name)) if teams else found[role].name for role in "ab"]
        titles = titles if named_players(titles) or named_players(titles[::-1]) else [found[role].name for role in "ab"]
    else:
        free = sheet.without([each for role in found.keys() - {"a", "b"} for each in roles.columns(role)])
        sides = _named_sides([column.name for column in free]) if sheet.header else None
        if sides is None or any(
            found.get(role, free[at[0]]) is not free[at[0]] for role, at in zip("ab", sides, strict=False)
        ):
            raise _refusal(sheet, "who played")
        roles.assign("a", [free[at] for at in sides[0]])
        roles.assign("b", [free[at] for at in sides[1]])
        titles, third = sides[2], re.sub(r"\b2\b", "3", _spaced(found["b"].name))
        if any(_spaced(column.name) == third for column in sheet.without(roles.used())) and len(sides[1]) == 1:
            raise InputError(
                f"the columns' names ({some((column.name for column in sheet.columns), 12)}) do not say which "
                "players are partners. List each side's columns in `a=` and `b=`"
            )
    first, second = map(_side, titles)
    if sheet.header and first.family == second.family and first.second != second.second:
        roles.family, roles.swapped = first.family, bool(first.second)


def _find_circumstances(sheet: Sheet, roles: Roles, given: dict[str, Any]) -> None:
    """The venue and the time, where the header states them and the user has not."""
    free = sheet.without(roles.used())
    if (
        not given.keys() & {"home", "neutral"}
        and "a" in roles.found
        and roles.family != "result"
        and (column := _called(free, _NEUTRAL))
    ):
        roles.found["neutral"] = column
    if "time" not in given:
        seasons = [column for column in free if _spaced(column.name) in _SEASONS and not column.parsed[1].any()]
        if column := _called(free, _DATES) or _called(seasons, _SEASONS):
            roles.found["time"] = column


def _find_result(sheet: Sheet, roles: Roles, margins: bool | None) -> None:
    free, found = sheet.without(roles.used()), roles.found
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

    scores, wins, flags = sided(_SCORE), sided(("wins",)), sided(_WON)
    if len(wins) < 2 and {"wins", "losses"} <= set(plain):
        wins = {0: plain["wins"], 1: plain["losses"]}
    if margins and len(scores) == 2:
        found["score_a"], found["score_b"] = scores[0], scores[1]
    elif column := _called(free, OUTCOME):
        found["outcome"] = column
    elif margins is not False and (column := _called(free, MARGIN)):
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
            losers, roles.swapped = roles.columns("a"), False
            roles.assign("a", roles.columns("b"))
            roles.assign("b", losers)
    elif free or not roles.named:
        raise _refusal(sheet, "who won")


def _named(sheet: Sheet, given: dict[str, Any], margins: bool | None) -> Roles:
    """The columns that the user has named. `home=1` is a value, unless a column is called so."""
    roles, titles = Roles({}, margins=bool(margins)), [str(column.name) for column in sheet.columns]
    for role, name in given.items():
        if role in _SEVERAL and (_is_name(name) or (isinstance(name, list | tuple) and all(map(_is_name, name)))):
            roles.assign(role, [sheet.find(each, role) for each in ([name] if _is_name(name) else name)])
        elif role in _SINGLE and _is_name(name) and (role != "home" or isinstance(name, str) or str(name) in titles):
            roles.found[role] = sheet.find(name, role)
        elif role in _SEVERAL and role != "covariates":
            raise InputError(f"with a frame, `{role}=` is the name of a column, or a list of names")
    return roles


def find_sides(sheet: Sheet, given: dict[str, Any]) -> Roles:
    """Who plays, and where, in games that have no result yet."""
    roles = _named(sheet, given, None)
    _find_players(sheet, roles)
    _find_circumstances(sheet, roles, given)
    return roles


def find_roles(sheet: Sheet, given: dict[str, Any], margins: bool | None) -> Roles:
    """`given` names columns by role; for a detail it may hold the values instead."""
    roles = _named(sheet, given, margins)
    found = roles.found
    if _find_race(sheet, roles):
        _find_circumstances(sheet, roles, given)
        return roles
    for first, second in ("score_a", "score_b"), ("wins_a", "wins_b"):
        if (first in found) != (second in found):
            raise InputError(f"`{first}=` and `{second}=` go together")
    _find_players(sheet, roles)
    _find_circumstances(sheet, roles, given)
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
        roles.assign("draws", [sheet.find(given["draws"], "draws")])
    elif "wins_a" in found:
        roles.assign("draws", [column for column in sheet.columns if plain_word(column.name) in _DRAWS])
    return roles
