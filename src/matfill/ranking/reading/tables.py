"""Games from tables as people keep them: a row for each game or pair, or a matrix."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.ids import cell_keys
from matfill.data.observations import Observations
from matfill.errors import InputError, count, some, warn
from matfill.frames import vectors
from matfill.frames.columns import Column
from matfill.frames.containers import from_matrix
from matfill.frames.layout import arrange, blank_records, without_blank_records, without_records
from matfill.frames.sheet import Sheet
from matfill.io.read import holds_matrix, naming, read_matrix, read_sheet
from matfill.ranking.games import Games
from matfill.ranking.reading.details import DETAILS, details_of, with_details
from matfill.ranking.reading.lineups import joined, lineups
from matfill.ranking.reading.names import MARGIN, OUTCOME, RACE, names_players
from matfill.ranking.reading.outcomes import from_scores, outcomes, plain_word
from matfill.ranking.reading.races import from_entrants
from matfill.ranking.reading.roles import Roles, find_roles

_RESULTS = "outcome", "score_a", "score_b", "wins_a", "wins_b", "draws"
OPTIONS = "a", "b", *_RESULTS, *RACE, *DETAILS, "neutral", "members", "types", "ignore"  # on the columns of a table
# How far a cell and its mirror image may typically miss their total, as rates. Whole numbers get only the rounding of
# percentages, or counts of about 100 games would pass for rates.
_WHOLE_SLACK, _RATE_SLACK = 0.011, 0.1
_TALLEST = 4  # rows for each column of a matrix of players; a longer table is a list of games
_FEW_COLUMNS = 3  # a square of numbers no wider than this may as well be games: two players and an outcome


def from_matrix_entries(entries: Observations, margins: bool | None) -> tuple[Games, str]:
    """A matrix of how the row does against the column: win rates, win counts or payoffs."""
    rows, cols = entries.ids
    if isinstance(rows, pd.RangeIndex) or isinstance(cols, pd.RangeIndex):
        if len(rows) != len(cols):
            raise InputError(
                f"a matrix of players against players is square, but this one is {len(rows)} x {len(cols)}"
            )
        rows = cols = cols if isinstance(rows, pd.RangeIndex) else rows
    if not rows.isin(cols).any():
        raise InputError(
            f"the rows ({some(rows, 3)}) and the columns ({some(cols, 3)}) "
            "of a matrix of results must name the same players"
        )
    players, a, b = joined((entries.rows, rows), (entries.cols, cols))
    games = Games(players, a, b, entries.values, entries.weights).take(a != b)
    values = games.outcome
    cells = pd.Series(values, cell_keys(games.a, games.b, len(players))).groupby(level=0).mean()
    totals = values + cells.reindex(cell_keys(games.b, games.a, len(players))).to_numpy()
    totals = totals[~np.isnan(totals)]
    if margins or (margins is None and (values < 0).any()):
        return replace(games, margins=True), "a matrix of payoffs"
    whole = bool(np.all(values == np.rint(values)))
    for top in 1, 100:
        rates = (
            np.median(np.abs(totals / top - 1)) < (_WHOLE_SLACK if whole else _RATE_SLACK)
            if len(totals)
            else top == 1 or margins is False
        )
        if rates and values.min(initial=0) >= 0 and values.max(initial=0) <= top:
            return replace(
                games, outcome=values / top, counted=entries.weights is not None or (whole and top == 1)
            ), "a matrix of win rates"
    if whole and len(totals) and values.min() >= 0:
        return replace(games, outcome=np.ones(len(values)), weight=games.weights * values), "a matrix of win counts"
    raise InputError(
        "the matrix holds neither win rates that add up nor win counts. "
        "For payoffs set `loss=squared`, and for percentages `loss=logistic`"
    )


def _is_matrix(sheet: Sheet) -> bool:
    """Whether the header names the players that the first column, or the index, names."""
    names = pd.Index([str(column.name).strip() for column in sheet.columns])
    edge = sheet.columns[0].cells if sheet.index is None else sheet.index
    if (
        sheet.header
        and len(sheet) <= _TALLEST * len(names)
        and names[1:].isin(pd.Index(edge).astype(str).str.strip()).mean() > 0.5
        and len(names) > 1
    ):
        return sheet.index is not None or edge.is_unique
    return len(sheet) == len(names) > _FEW_COLUMNS and all(column.is_numeric for column in sheet.columns)


def from_sheet(
    sheet: Sheet, given: dict[str, Any], words: Mapping[Any, float] | None, margins: bool | None
) -> tuple[Games, str]:
    """The games, and how they were read. `given` names columns by role; for a detail it may hold the values instead."""
    given = {role: each for role, each in given.items() if each is not None}
    sheet = without_blank_records(sheet)
    if not len(sheet):
        raise InputError("there are no games")
    ignored = [sheet.find(name, "ignore") for name in _listed(given.pop("ignore", None))]
    sheet = replace(sheet, columns=sheet.without(ignored))
    if not given and _is_matrix(sheet):
        return from_matrix_entries(arrange(sheet, layout="wide").observations(), margins)
    roles = find_roles(sheet, given, margins)
    if (unplayed := _unplayed(sheet, roles)).any():
        first = sheet.columns[0].place(int(unplayed.argmax()))
        warn(f"left out as not yet played: {count(int(unplayed.sum()), 'game')} without a result, as in {first}")
        return from_sheet(without_records(sheet, unplayed), given, words, margins)
    if "contest" not in roles.found:
        games = _two_sides(sheet, roles, words, given.get("members"))
    elif margins:
        raise InputError("races have positions and no margins; leave out `loss=`")
    else:
        games = from_entrants(roles, given.get("members"))
    games = with_details(games, details_of(sheet, given, roles), sheet.columns[0].place)
    return _counted(games, roles) if "wins_a" in roles.found else games, _account(sheet, roles, games)


def _unplayed(sheet: Sheet, roles: Roles) -> Array:
    """A file of fixtures also lists the games that are still to be played."""
    results = [roles.found[role] for role in ("outcome", "score_a", "score_b") if role in roles.found]
    if not results or sheet.origin is None:
        return np.zeros(0, bool)
    unplayed = np.all([np.isnan(each.parsed[0]) & ~each.parsed[1] for each in results], axis=0)
    return unplayed & ("outcome" not in roles.found or blank_records(results))  # a word such as "none" may be a result


def _listed(names: Any) -> list[Any]:
    return [] if names is None else list(names) if pd.api.types.is_list_like(names) else [names]


def _numbers(column: Column, role: str, low: float = -np.inf) -> Array:
    return vectors.numbers(column.numbers(), len(column.cells), role, column.place, low)


def _two_sides(sheet: Sheet, roles: Roles, words: Mapping[Any, float] | None, members: str | None) -> Games:
    found, margins = roles.found, roles.margins
    sides = [lineups(roles.columns(role), members) for role in ("a", "b")]
    if sheet.from_text and ids.kind(sides[0][1]) != ids.kind(sides[1][1]):
        sides = [(codes, labels.astype(str)) for codes, labels in sides]
    players, a, b = joined(*sides)
    outcome = np.ones(len(sheet))
    if "score_a" in found:
        outcome = from_scores(_numbers(found["score_a"], "score_a"), _numbers(found["score_b"], "score_b"), margins)
    elif margins and "outcome" in found:
        outcome = _numbers(found["outcome"], "outcome")
    elif column := found.get("outcome"):
        cells = column.cells if column.parsed[1].any() else column.parsed[0]
        outcome = outcomes(cells, (players, a, b), words, column.place, roles.reading)
    elif margins:
        raise InputError("`loss=squared` needs margins or two scores")
    return Games(players, a, b, outcome, margins=margins)


def _counted(games: Games, roles: Roles) -> Games:
    """Three lines for each: of its wins, its losses and its draws."""
    size = len(games)
    tied = sum((_numbers(column, "draws", 0) for column in roles.columns("draws")), np.zeros(size))
    counts = np.concatenate([*(_numbers(roles.found[role], role, 0) for role in ("wins_a", "wins_b")), tied])
    games = games.take(np.tile(np.arange(size), 3))
    return replace(games, outcome=np.repeat([1, 0, 0.5], size), weight=games.weights * counts)


def _account(sheet: Sheet, roles: Roles, games: Games) -> str:
    used = [roles.account()]
    used += ["a always won"] * (not {"outcome", "score_a", "wins_a", "position"} & set(roles.found))
    if games.home is not None and games.home.any() and not {"home", "neutral"} & set(roles.found):
        used.append(f"{'a' if games.home[0] > 0 else 'b'} at home")
    unused = some(column.name for column in sheet.without(roles.used()))
    return ", ".join(used) + f"; not used: {unused}" * bool(unused)


def wants_margins(loss: str) -> bool | None:
    if loss not in ("auto", "logistic", "squared"):
        raise InputError(f"`loss=` is 'auto', 'logistic' or 'squared', not {loss!r}")
    return None if loss == "auto" else loss == "squared"


def read_game_file(
    path: Path, words: Mapping[Any, float] | None = None, loss: str = "auto", **options: Any
) -> tuple[Games, str]:
    given = {role: options.pop(role, None) for role in OPTIONS}
    with naming(path):
        if holds_matrix(path):
            return from_matrix_entries(from_matrix(read_matrix(path), None), wants_margins(loss))
        sheet = read_sheet(path, **options)
        if options.get("header") is None and sheet.from_text and len(sheet) and len(sheet.columns) > 1:
            # Players' names look like a header, so ask whether the first line's are known ones or recur below.
            first = [str(column.name if sheet.header else column.cells.iloc[0]).strip() for column in sheet.columns]
            named = [name for each in given.values() if isinstance(each, str | list | tuple) for name in _listed(each)]
            titled = names_players(first) or any(str(name) in first for name in named if not str(name).isdecimal())
            recurs = any(
                column.cells.iloc[int(not sheet.header) :].isin([name]).any()
                for name in first[:2]
                for column in sheet.columns[:2]
            )
            header = (titled and (not recurs or plain_word(first[-1]) in OUTCOME + MARGIN)) or (
                sheet.header and (not recurs or _is_matrix(sheet))
            )
            if header != sheet.header:
                sheet = read_sheet(path, **{**options, "header": header})
        games, account = from_sheet(sheet, given, words, wants_margins(loss))
    return games, "; ".join(filter(None, [", ".join(sheet.notes), account]))


def read_games(path: str | os.PathLike[str], **options: Any) -> Games:
    """Read games from a file, for `fit_ranking`. Usual column names are recognised.

    Args:
        path: a table with a row for each game, pair or entrant of a race, or a matrix of players against players.
        options: the keywords that name columns, `words` and `loss`, as for `fit_ranking`; and those on how the file
            is spelt, such as `header`, `missing`, `separator`, `decimal` and `sheet`, as for `read`.

    Returns:
        The `Games`.

    Raises:
        InputError: if the file holds no games, or its players' columns or an outcome are not recognised.

    Example:
        >>> pd.DataFrame({"winner": ["ann", "bob"], "loser": ["bob", "cy"]}).to_csv("games.csv", index=False)
        >>> matfill.read_games("games.csv")
        <Games: 2 rows among 3 players>
    """
    return read_game_file(Path(path), **options)[0]
