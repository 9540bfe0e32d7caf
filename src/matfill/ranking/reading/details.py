"""What a table says of its games besides who played and who won."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show, some
from matfill.frames import vectors
from matfill.frames.columns import Column
from matfill.frames.sheet import Sheet
from matfill.ranking.covariates import Covariate, as_columns
from matfill.ranking.games import Games, game
from matfill.ranking.reading.roles import Roles

DETAILS = "weights", "home", "time", "groups", "category", "covariates"
_DAYS = 1e7, 3e7  # between which a whole number in a column called "date" is one such as 20240131


def with_details(games: Games, given: Mapping[str, Any], place: vectors.Place = game) -> Games:
    """Each of the `DETAILS` has one value for each game, or one for all. `types` are the covariates'."""
    size, changes = len(games), dict[str, Any]()
    if given.get("weights") is not None:
        changes["weight"] = games.weights * vectors.numbers(given["weights"], size, "weights", place, 0)
    if given.get("home") is not None:
        changes["home"] = vectors.numbers(given["home"], size, "home", place, -1, 1)
    if given.get("time") is not None:
        changes["time"] = vectors.times(given["time"], size, place)
    if given.get("groups") is not None:
        changes["group"] = ids.factorize(vectors.per_game(given["groups"], size, "groups"), "group")[0]
    if given.get("category") is not None:
        labels = vectors.per_game(given["category"], size, "category")
        changes["category"] = Covariate(labels.name or "category", *ids.factorize(labels, "category"))
    columns, types = given.get("covariates"), dict(given.get("types") or {})
    if columns is not None:
        listed = isinstance(columns, list) and all(isinstance(each, Column) for each in columns)
        columns = columns if listed else as_columns(columns, size)
        found = (Covariate.of(column, types.pop(column.name, None)) for column in columns)
        changes["covariates"] = (*games.covariates, *found)
    if types:
        raise InputError(f"`types=` names {some(types)}, which is not among the `covariates=`")
    return replace(games, **changes)


def flags(column: Column) -> Array:
    """Yes or no, in words or numbers."""
    words = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}
    found = (
        column.numbers()
        if not column.parsed[1].any()
        else column.cells.astype(str).str.strip().str.lower().map(words).to_numpy(float)
    )
    if (unknown := np.isnan(found)).any():
        at = int(unknown.argmax())
        raise InputError(
            f"{column.place(at)}, column {show(column.name)}: {show(column.cells.iloc[at])} is neither true nor false"
        )
    return found


def _times(column: Column) -> Array:
    cells = column.typed()
    if (
        cells.dtype.kind in "iuf"
        and "date" in str(column.name).lower()
        and column.is_whole
        and cells.between(*_DAYS).all()
    ):
        cells = cells.astype(np.int64).astype(str)
    return vectors.times(cells, len(cells), column.place)


def home_of(roles: Roles) -> Array | float | None:
    """1 where the first side is at home, if the columns say so."""
    first = -1.0 if roles.reading.swapped and roles.reading.family == "venue" else 1.0
    if "neutral" in roles.found:
        column = roles.found["neutral"]
        return first * (1 - vectors.numbers(flags(column), len(column.cells), "neutral", column.place, 0, 1))
    if "home" in roles.found:
        return flags(roles.found["home"])
    return first if roles.reading.family == "venue" else None


@contextmanager
def _if_stated(roles: Roles, role: str, given: Mapping[str, Any]) -> Iterator[None]:
    """An error in a column that only the header chose also says how to do without it."""
    try:
        yield
    except InputError as error:
        if role in given or role not in roles.found:
            raise
        name = show(roles.found[role].name)
        raise InputError(f"{error}. To fit without the column {name}, name it in `ignore=`") from None


def details_of(sheet: Sheet, given: Mapping[str, Any], roles: Roles) -> dict[str, Any]:
    """For `with_details`, from the columns that were found and the values that were given instead."""
    details = {role: ids.aligned(each, sheet.index, role) for role, each in given.items() if role in DETAILS}
    readers: dict[str, Any] = {
        "weights": Column.numbers,
        "time": _times,
        "groups": lambda column: column.factorize()[0],
        "category": Column.labels,
    }
    for role, read in readers.items():
        if role in roles.found:
            with _if_stated(roles, role, given):
                details[role] = read(roles.found[role])
    if "home" not in given or roles.found.keys() & {"home", "neutral"}:
        with _if_stated(roles, "neutral", given):
            details["home"] = home_of(roles)
    if "covariates" in roles.lists:
        details["covariates"] = roles.lists["covariates"]
    elif "covariates" in given:
        details["covariates"] = as_columns(
            given["covariates"], len(sheet), pd.RangeIndex(len(sheet)) if sheet.index is None else sheet.index
        )
    types = {
        sheet.find(name, "types").name if "covariates" in roles.lists else name: kind
        for name, kind in given.get("types", {}).items()
    }
    return {**details, "types": types}
