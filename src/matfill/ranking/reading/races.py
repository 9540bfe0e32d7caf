"""Races from a table with a line for each entrant."""

import re

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.errors import InputError, show, some
from matfill.frames.columns import Column
from matfill.ranking.games import Games
from matfill.ranking.reading.lineups import lineups
from matfill.ranking.reading.outcomes import plain_word
from matfill.ranking.reading.roles import Roles

_UNFINISHED = (
    "dnf, dsq, dq, ret, retired, r, nc, n, d, e, ex, otl, pu, f, ur, did not finish, disqualified, not classified"
)
_ABSENT = "dns, dnq, dnpq, dnp, wd, w, nr, scr, did not start, withdrew, withdrawn"
_MARKS = dict.fromkeys(_UNFINISHED.split(", "), np.inf) | dict.fromkeys(_ABSENT.split(", "), -np.inf)
_PLACE = re.compile(r"[t=]?\s*(\d+)\s*(st|nd|rd|th|[.=t])?")  # as in T3, =3 and 3rd


def _positions(column: Column) -> Array:
    """Infinite for an entrant who did not finish, and minus that for one who did not start."""
    numbers, words = column.parsed
    found = np.where(np.isnan(numbers), np.inf, numbers)
    codes, distinct = pd.factorize(column.cells[words].astype(str).str.strip().str.lower())
    places = (_PLACE.fullmatch(word) for word in distinct)
    meant = [
        float(place[1]) if place else _MARKS.get(plain_word(word), np.nan)
        for word, place in zip(distinct, places, strict=True)
    ]
    found[words] = np.array(meant)[codes]
    if (unknown := np.isnan(found) | (numbers < 0)).any():
        at = int(unknown.argmax())
        raise InputError(
            f"{column.place(at)}, column {show(column.name)}: {show(column.cells.iloc[at])} is neither a position nor "
            f"a mark such as {some(['DNF', 'DSQ', 'DNS'])}. "
            "If it means that the entrant did not finish, leave the cell empty"
        )
    return found


def contests(columns: list[Column]) -> Array:
    """A number for each race, which these columns name together."""
    keys = pd.DataFrame(dict(enumerate(column.factorize()[0] for column in columns)))
    return keys.groupby(list(keys)).ngroup().to_numpy()


def from_entrants(roles: Roles, members: str | None) -> Games:
    """Those who did not start have no weight."""
    entrants, players = lineups(roles.columns("player"), members)
    entrants = entrants.reshape(len(entrants), -1)
    contest, position = contests(roles.columns("contest")), _positions(roles.found["position"])
    started = position > -np.inf
    if (again := pd.DataFrame(np.column_stack([contest, np.sort(entrants)])).duplicated().to_numpy()).any():
        at, column = int(again.argmax()), roles.found["contest"]
        raise InputError(
            f"{column.place(at)}: {show(players[entrants[at, 0]])} is in the race {show(column.cells.iloc[at])} twice. "
            "If several columns tell the races apart, such as season and round, name them all in `contest=`"
        )
    weight = None if started.all() else started.astype(float)
    return Games(players, entrants, entrants[:, :0], np.abs(position), weight, contest=contest)
