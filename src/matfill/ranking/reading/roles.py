"""Which columns of a table of games hold the players and the result. Only their names decide, never their order."""

from dataclasses import dataclass, field
from typing import Any

from matfill.errors import InputError, show, some
from matfill.frames.columns import Column
from matfill.frames.sheet import Sheet
from matfill.ranking.reading.names import (
    DATES,
    DRAWS,
    MARGIN,
    NEUTRAL,
    OUTCOME,
    PLAYER,
    RACE,
    SCORE,
    SEASONS,
    WON,
    is_further_player,
    named_sides,
    side_names,
    side_of,
    words_of,
)
from matfill.ranking.reading.outcomes import OutcomeReading, plain_word

# The roles that have one column, and those that may have several.
_SINGLE = "outcome score_a score_b wins_a wins_b weights home neutral time groups category position".split()  # noqa: SIM905
_SEVERAL = "a", "b", "player", "contest", "covariates"


def _is_name(given: Any) -> bool:
    return isinstance(given, str | int) and not isinstance(given, bool)


@dataclass
class Roles:
    """
    Attributes:
        found: the column for each role.
        lists: all the columns of a role that may have several, such as a team.
        margins: whether the outcome is a margin.
    """

    found: dict[str, Column]
    lists: dict[str, list[Column]] = field(default_factory=dict)
    margins: bool = False
    reading: OutcomeReading = field(default_factory=lambda: OutcomeReading(named=False))

    def columns(self, role: str) -> list[Column]:
        return self.lists.get(role) or ([self.found[role]] if role in self.found else [])

    def used(self) -> list[Column]:
        return [column for role in self.found | self.lists for column in self.columns(role)]

    def account(self) -> str:
        names = {role: " and ".join(show(each.name) for each in self.columns(role)) for role in self.found}
        return ", ".join(f"{role} from {columns}" for role, columns in names.items())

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
    plain = {key: column for column in columns for key in (plain_word(column.name), words_of(column.name))}
    return next((plain[name] for name in names if name in plain), None)


def _find_race(sheet: Sheet, roles: Roles) -> bool:
    """Whether the lines are entrants of races."""
    free, asked = sheet.without(roles.used()), RACE.keys() & roles.found.keys()
    if asked and (stray := roles.found.keys() & {"a", "b", "outcome", "score_a", "wins_a", "neutral"}):
        raise InputError(f"`{min(asked)}=` is for races and `{min(stray)}=` for games of two sides; leave out one")
    found = {
        role: roles.found.get(role) or _called(free, names) or _called(sheet.columns, names)
        for role, names in RACE.items()
    }
    if not asked and (not all(found.values()) or "a" in roles.found or named_sides([each.name for each in free])):
        return False
    for role, column in found.items():
        if column is None:
            raise InputError(f"races need `contest=`, `player=` and `position=`, but no column is named for `{role}=`")
        roles.found[role] = column
    return True


def _find_players(sheet: Sheet, roles: Roles) -> None:
    found = roles.found
    roles.reading.named = "a" in found and "b" in found
    if roles.reading.named:
        titles = side_names(found["a"].name, found["b"].name, len(roles.columns("a")) + len(roles.columns("b")) > 2)
    else:
        free = sheet.without([each for role in found.keys() - {"a", "b"} for each in roles.columns(role)])
        sides = named_sides([column.name for column in free]) if sheet.header else None
        if sides is None or any(
            found.get(role, free[at[0]]) is not free[at[0]] for role, at in zip("ab", sides, strict=False)
        ):
            raise _refusal(sheet, "who played")
        for role, (own, *mates) in zip(
            "ab", sides, strict=False
        ):  # numbers beside a name, as in home_1, are no players
            kin = (free[at] for at in mates if free[at].is_numeric == free[own].is_numeric)
            roles.assign(role, [free[own], *kin])
        titles = sides[2]
        if any(is_further_player(each.name, found["b"].name) for each in sheet.without(roles.used())):
            raise InputError(
                f"the columns' names ({some((column.name for column in sheet.columns), 12)}) do not say which "
                "players are partners. List each side's columns in `a=` and `b=`"
            )
    first, second = map(side_of, titles)
    if sheet.header and first.family == second.family and first.second != second.second:
        roles.reading.family, roles.reading.swapped = first.family, bool(first.second)


def _find_circumstances(sheet: Sheet, roles: Roles, given: dict[str, Any]) -> None:
    """The venue and the time, where the header states them and the user has not."""
    free = sheet.without(roles.used())
    if (
        not given.keys() & {"home", "neutral"}
        and "a" in roles.found
        and roles.reading.family != "result"
        and (column := _called(free, NEUTRAL))
    ):
        roles.found["neutral"] = column
    if "time" not in given:
        free += roles.columns("contest")
        seasons = [column for column in free if words_of(column.name) in SEASONS and not column.parsed[1].any()]
        if column := _called(free, DATES) or _called(seasons, SEASONS):
            roles.found["time"] = column


def _find_result(sheet: Sheet, roles: Roles, margins: bool | None) -> None:
    free, found = sheet.without(roles.used()), roles.found
    plain = {plain_word(column.name): column for column in free}
    family = roles.reading.family or "order"

    def sided(words: tuple[str, ...]) -> dict[int, Column]:
        """The columns, such as `home_goals`, that have one of these words, by the player whom they are about."""
        sides = ((side_of(column.name), column) for column in free)
        return {
            side.second ^ roles.reading.swapped: column
            for side, column in sides
            if side.family == family and len(rest := set(side.rest) - set(PLAYER)) == 1 and rest <= set(words)
        }

    scores, wins, flags = sided(SCORE), sided(("wins",)), sided(WON)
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
    elif roles.reading.family == "result":
        if roles.reading.swapped:
            losers, roles.reading.swapped = roles.columns("a"), False
            roles.assign("a", roles.columns("b"))
            roles.assign("b", losers)
    elif free or not roles.reading.named:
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


def find_entrants(sheet: Sheet, given: dict[str, Any]) -> Roles | None:
    """Who is to start in which race, unless the table lists pairs."""
    roles = _named(sheet, given, None)
    if "a" in roles.found or ("player" not in roles.found and named_sides([each.name for each in sheet.columns])):
        return None
    for role in "contest", "player":
        if role not in roles.found and (column := _called(sheet.without(roles.used()), RACE[role])):
            roles.found[role] = column
    return roles if "player" in roles.found else None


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
        name, side = plain_word(column.name), side_of(column.name)
        reading = roles.reading
        about_second = side.family == reading.family and side.second != reading.swapped and set(side.rest) & set(WON)
        reading.reversed = name == "loser" or bool(about_second)
        if name in ("winner", "loser") and "outcome" not in given and column.is_whole and column.parsed[0].max() <= 1:
            raise InputError(
                f"the column {show(column.name)} holds 0 and 1, which do not say who that is. "
                f"If 1 stands for {show(found['a'].name)}, name the column with `outcome=`; otherwise also set `words=`"
            )
    if given.get("draws") is not None:
        roles.assign("draws", [sheet.find(given["draws"], "draws")])
    elif "wins_a" in found:
        roles.assign("draws", [column for column in sheet.columns if plain_word(column.name) in DRAWS])
    return roles
