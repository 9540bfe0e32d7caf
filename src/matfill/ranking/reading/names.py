"""What the names of a table's columns say about games and races."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from matfill.ranking.reading.outcomes import plain_word

# The ways to tell two sides apart, with the words for the first and for the second.
_FAMILIES = {
    "result": ("winner winning won", "loser losing lost"),
    "order": ("a 1 first left", "b 2 second right"),
    "venue": ("home host", "away visitor visiting guest"),
    "colour": ("white", "black"),
    "view": ("", "opponent opp rival"),
}
_TAGS = {word: (family, side) for family, both in _FAMILIES.items() for side in (0, 1) for word in both[side].split()}
PLAYER = "name", "team", "player", "model", "fighter", "club", "item", "option", "p", "id"  # the preferred first
SCORE = "score", "scores", "goals", "points", "pts", "runs"
WON = "win", "won", "victory", "wins"
_SPELT = {"hometeam": "home team", "awayteam": "away team", "fthg": "home goals", "ftag": "away goals"}
OUTCOME = "outcome", "winner", "loser", "result", "ftr", "vote", "preference", "win rate", "winrate", "win", "won"
MARGIN = "margin", "payoff", "difference", "diff"
DRAWS = "ties", "draws", "ties both bad", "ties bothbad"
_PARTNER = r"\b(partner|teammate|mate)\b"
_MARK = r"(?<!team )(?<!side )\b(\d+|[a-e])\b"  # a number or a letter that is not a side's
_MEMBER = rf"{_MARK}(?!.*{_MARK})"  # the last one
NEUTRAL = "neutral", "is neutral", "neutral site", "neutral venue", "neutral ground"
DATES = "date", "datetime", "timestamp", "tstamp", "match date", "game date", "race date", "tourney date", "played at"
SEASONS = "season", "year"  # which are times only if they are numbers
_ENTRANTS = "driver, driver id, driverid, player, player id, runner, athlete, rider, horse, competitor, entrant, name"
RACE = {
    "contest": ("race id", "raceid", "race", "contest id", "contest", "heat"),
    "player": tuple(_ENTRANTS.split(", ")),
    "position": ("position", "pos", "place", "finish", "rank", "finishing position"),
}


class Side(NamedTuple):
    """What a name such as `away_score` says: its family of words, which of the two sides, and its other words."""

    family: str
    second: int
    rest: tuple[str, ...]


def words_of(name: Any) -> str:
    return plain_word(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)", " ", str(name)))


def side_of(name: Any) -> Side:
    spaced = words_of(name)
    words = _SPELT.get(spaced, spaced).split()
    tagged = [word for word in words if word in _TAGS]
    tagged = [word for word in tagged if word != "won"] or tagged  # as in home_won
    if len(tagged) != 1:
        return Side("view", 0, tuple(words))
    return Side(*_TAGS[tagged[0]], tuple(word for word in words if word != tagged[0]))


def named_players(names: Iterable[Any]) -> tuple[int, int] | None:
    """The positions of the first and the second player's column, such as those of `winner_id` and `loser_id`."""
    sides, pairs = [side_of(name) for name in names], []
    for i, first in enumerate(sides):
        for j, second in enumerate(sides):
            alike = first.rest == second.rest or (first.family == "view" and set(second.rest) <= set(first.rest))
            if (
                (first.family, first.second, 1) == (second.family, 0, second.second)
                and alike
                and set(first.rest) <= set(PLAYER)
                and (first.rest or first.family != "view")
            ):
                pairs.append((list(_FAMILIES).index(first.family), max(map(PLAYER.index, first.rest), default=0), i, j))
    best = min(pairs, default=None)
    return best and (best[2], best[3])


def _as_partner(name: Any) -> Side | None:
    """Whose partner a column such as `winner_partner` holds."""
    rest, found = re.subn(_PARTNER, "", words_of(name))
    return side if found and set((side := side_of(rest)).rest) <= set(PLAYER) else None


def named_sides(names: Sequence[Any]) -> tuple[list[int], list[int], list[Any]] | None:
    """The positions of each side's columns, such as those of `winner1` and `winner2`, and a name for each side."""
    spaced = [words_of(name) for name in names]
    stems = [plain_word(re.sub(_MEMBER, "", name)) for name in spaced]  # without a member's number
    numbered = list(dict.fromkeys(stem for stem, name in zip(stems, spaced, strict=True) if stem != name))
    pair, teams = named_players(names), [numbered[at] for at in named_players(numbered) or ()]
    if teams and (not pair or stems[pair[0]] in teams):  # as in player1, player2, opponent1, opponent2
        first, second = ([at for at, stem in enumerate(stems) if stem == team] for team in teams)
        return first, second, teams

    def with_mates(own: int) -> list[int]:
        side = side_of(names[own])[:2]
        mates = (
            at for at, name in enumerate(names) if stems[at] == spaced[own] or (_as_partner(name) or ())[:2] == side
        )
        return list(dict.fromkeys([own, *mates]))

    return pair and (with_mates(pair[0]), with_mates(pair[1]), [names[at] for at in pair])


def side_names(first: Any, second: Any, teams: bool) -> list[Any]:
    """For the first columns of two sides, the names that tell the sides apart."""
    stems = [re.sub(_MEMBER, "", words_of(name)) for name in (first, second)]
    return stems if teams and named_players(stems) else [first, second]


def is_further_player(name: Any, second: Any) -> bool:
    """Whether a column is a partner's, or the one that follows the `second` player's, as p3 does p2."""
    third = re.sub(r"\bb\b", "c", re.sub(r"\b2\b", "3", words_of(second)))
    return words_of(name) == third or bool(_as_partner(name))


def names_players(names: Sequence[Any]) -> bool:
    """Whether these are the names of columns of games or races."""
    return bool(named_sides(names)) or all(set(words) & set(map(words_of, names)) for words in RACE.values())


def names_fixtures(names: Sequence[Any], races: bool) -> bool:
    """Whether these are the names of columns of games, or of `races`, that have no result yet."""
    return bool(named_sides(names) or (races and set(RACE["player"]) & set(map(words_of, names))))
