"""Reading further entries for a model whose columns have types."""

from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from matfill.data import ids
from matfill.data.observations import SIDES, Observations
from matfill.data.types import NUMBER, ColumnType
from matfill.errors import InputError, show, some, warn
from matfill.frames.containers import as_observations
from matfill.frames.sheet import from_frame, is_frame
from matfill.frames.typed import entries, holes


def _warn_of_labels(name: Any, labels: pd.Series | pd.Index) -> None:
    if len(labels):
        warn(f"left out until a refit, as labels that {show(name)} did not have: {some(labels.unique())}")


def read_more(
    edges: tuple[pd.Index, pd.Index], types: list[ColumnType], data: Any, reading: dict[str, Any]
) -> tuple[Observations, tuple[pd.Index, pd.Index], list[ColumnType]]:
    """The entries, with labels coded as the model codes them; its ids and then the new ones; and their types."""
    stated = {name: kind for name, kind in zip(edges[1], types, strict=True) if kind.kind != "number"}
    if is_frame(data) and "value" not in reading:
        reading = {"layout": "wide", **reading, "types": stated | dict(reading.get("types") or {})}
        for column in from_frame(data).columns:
            if (kind := stated.get(column.name, NUMBER)).levels is not None:
                _warn_of_labels(column.name, column.cells[np.isnan(entries(column, kind)) & ~holes(column, kind)])
    new = as_observations(data, **reading)
    rows, cols = (
        ids.plain(own.append(given[ids.locate(own, given, side) < 0]))
        for own, given, side in zip(edges, new.ids, SIDES, strict=True)
    )
    values = new.values.copy()
    for name in edges[1].intersection(new.col_ids[new.col_ids.isin([*stated, *new.types])]):
        ours, theirs = stated.get(name, NUMBER), new.types.get(name, NUMBER)
        own = new.cols == new.col_ids.get_loc(name)
        if own.any() and ((theirs.levels is None) != (ours.levels is None) or theirs.is_number != ours.is_number):
            raise InputError(
                f"the column {show(name)} is of type {ours.kind} in the model, but {theirs.kind} in the new data"
            )
        if ours.levels is not None and theirs.levels is not None:
            codes = ours.levels.get_indexer(theirs.levels)[values[own].astype(int)]
            _warn_of_labels(name, theirs.levels[values[own][codes < 0].astype(int)])
            values[own] = np.where(codes < 0, np.nan, codes)
    new = copy(new)
    kept = ~np.isnan(values)
    new.rows, new.cols, new.values = new.rows[kept], new.cols[kept], values[kept]
    return new, (rows, cols), [*types, *(new.types.get(name, NUMBER) for name in cols[len(types) :])]
