"""The forms in which `fit_ranking` takes games."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.frames import vectors
from matfill.frames.containers import from_matrix
from matfill.frames.sheet import from_frame, is_frame
from matfill.ranking.games import Games, game
from matfill.ranking.reading.details import DETAILS, with_details
from matfill.ranking.reading.lineups import as_teams, joined, lineups
from matfill.ranking.reading.names import RACE
from matfill.ranking.reading.outcomes import from_scores, outcomes
from matfill.ranking.reading.tables import OPTIONS, from_matrix_entries, from_sheet, wants_margins


def as_games(data: Any, second: Any, columns: dict[str, Any], words: Mapping[Any, float] | None, loss: str) -> Games:
    """From the arguments of `fit_ranking`."""
    margins, columns = wants_margins(loss), dict(columns)
    if data is None and set(RACE) <= set(columns):
        size = len(columns["position"])
        player = columns.pop("player")
        cells = {role: vectors.per_game(columns.pop(role), size, role) for role in ("contest", "position")}
        teams = as_teams(player)
        members = (
            {"player": vectors.per_game(player, size, "player")}
            if teams is None
            else {"player": teams.to_numpy().tolist()}
        )
        columns = {role: each.to_numpy() if isinstance(each, pd.Series) else each for role, each in columns.items()}
        data, columns = pd.DataFrame(cells | members), columns | dict(zip(RACE, RACE, strict=True))
    elif data is None:
        if not {"a", "b"} <= set(columns):
            raise TypeError(
                "fit_ranking() needs games, their players `a` and `b`, or `contest`, `player` and `position`"
            )
        data, second = columns.pop("a"), columns.pop("b")
    framed = second is None and is_frame(data)
    allowed = OPTIONS if framed else (*DETAILS, "types", *["outcome", "score_a", "score_b"] * (second is not None))
    if unknown := set(columns) - set(allowed):
        raise TypeError(f"fit_ranking() got an unexpected keyword argument {min(unknown)!r}")
    if framed:
        return from_sheet(from_frame(data), columns, words, margins)[0]
    if second is not None:
        data = _from_sides(data, second, columns, words, bool(margins))
    elif not isinstance(data, Games):
        weights = columns.pop("weights", None)
        data = from_matrix_entries(data if isinstance(data, Observations) else from_matrix(data, weights), margins)[0]
    return with_details(data, columns)


def _side(given: Any, what: str) -> tuple[Array, pd.Index]:
    teams = as_teams(given)
    return ids.factorize(given, what) if teams is None else lineups(from_frame(teams).columns)


def _from_sides(
    first: Any, second: Any, columns: dict[str, Any], words: Mapping[Any, float] | None, margins: bool
) -> Games:
    players, a, b = joined(_side(first, "first player's"), _side(second, "second player's"))

    def numbers(role: str) -> Array:
        return vectors.numbers(columns.get(role), len(a), role, game)

    if "score_a" in columns or "score_b" in columns:
        outcome = from_scores(numbers("score_a"), numbers("score_b"), margins)
    elif margins:
        outcome = numbers("outcome")
    elif columns.get("outcome") is None:
        outcome = np.ones(len(a))
    else:
        outcome = outcomes(columns["outcome"], (players, a, b), words, game)
    return Games(players, a, b, outcome, margins=margins)
