"""Predicting the games or races that a table lists."""

from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.errors import some
from matfill.frames.columns import Column, typed_ids
from matfill.frames.sheet import Sheet
from matfill.ranking.covariates import HOME, like
from matfill.ranking.reading.details import home_of
from matfill.ranking.reading.lineups import lineups
from matfill.ranking.reading.races import contests
from matfill.ranking.reading.roles import Roles, find_entrants, find_sides
from matfill.ranking.result import Ranking


def _players(ranking: Ranking, columns: list[Column], members: str | None) -> Any:
    """As `win_probability` takes them, with ids of the ranking's type."""
    codes, labels = lineups(columns, members)
    labels = typed_ids(labels.astype(str), ranking.players) if columns[0].from_text else labels
    return labels[codes] if codes.ndim == 1 else pd.DataFrame(np.array([*labels, None], object)[codes])


def _circumstances(ranking: Ranking, sheet: Sheet, roles: Roles) -> tuple[pd.DataFrame, pd.Index | None]:
    """The covariates and the category, from the columns that are called as in the fit."""
    titles, covariates = {str(column.name).strip().casefold(): column for column in sheet.without(roles.used())}, {}
    for each in ranking._effects.covariates:
        if (column := titles.get(str(each.name).casefold())) and each.name != HOME:
            roles.assign("covariates", [*roles.columns("covariates"), column])
            covariates[each.name] = like(each, column).values if each.levels is None else column.labels(each.levels)
    if ranking.by_category and (column := titles.get(str(ranking.by_category.column).casefold())):
        roles.found["category"] = column
        return pd.DataFrame(covariates), column.labels()
    return pd.DataFrame(covariates), None


def _winners(ranking: Ranking, roles: Roles, players: Any, covariates: pd.DataFrame, category: Any) -> Array:
    race = contests(roles.columns("contest")) if "contest" in roles.found else np.zeros(len(players))
    chances = np.zeros(len(race))
    for own in pd.Series(race).groupby(race).indices.values():
        chances[own] = ranking.race_probabilities(
            players.take(own),
            covariates=covariates.iloc[own] if len(covariates) else None,
            category=None if category is None else category[own],
        )
    return chances


def predict_sheet(ranking: Ranking, sheet: Sheet, given: dict[str, Any]) -> tuple[pd.DataFrame, str]:
    """The columns that were used, beside the chances; and how they were read. `given` names columns by role."""
    roles = (find_entrants(sheet, given) if ranking.kind == "races" else None) or find_sides(sheet, given)
    roles.found.pop("time", None)
    covariates, category = _circumstances(ranking, sheet, roles)
    sides = [
        _players(ranking, roles.columns(role), given.get("members"))
        for role in ("a", "b", "player")
        if role in roles.found
    ]
    if "player" in roles.found:
        chances = pd.DataFrame({"win": _winners(ranking, roles, sides[0], covariates, category)})
    else:
        home = home_of(roles) if ranking._effects.of(HOME)[1] or given.keys() & {"home", "neutral"} else None
        options = {"covariates": covariates if len(covariates) else None, "category": category}
        chances = ranking.outcome_probabilities(sides[0], sides[1], 0 if home is None else home, **options)
    used = [column for column in sheet.columns if id(column) in set(map(id, roles.used()))]
    table = pd.concat([*(column.cells.rename(column.name).reset_index(drop=True) for column in used), chances], axis=1)
    unused = some(column.name for column in sheet.without(used))
    return table, roles.account() + f"; not used: {unused}" * bool(unused)
