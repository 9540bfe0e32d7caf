"""Events from a frame, a sparse matrix, a file or a Dask frame."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import LARGEST, Observations
from matfill.errors import InputError, count, show, some
from matfill.frames import vectors
from matfill.frames.columns import Column
from matfill.frames.containers import is_sparse, stored_entries
from matfill.frames.layout import without_blank_records
from matfill.frames.sheet import Sheet, from_frame, is_frame
from matfill.io.read import file_kind, naming, read_matrix, read_sheet
from matfill.limits import require_memory
from matfill.recommender.events import DETAILS, Events, joined

ROLES = "row", "col", "counts", "ratings", "time"  # the options that name columns
NOUNS = "user", "item"
_NAMES = {
    "row": re.compile(r"(?i)(user|customer|visitor|member|session|basket|order|row)[_ .]?(id)?"),
    "col": re.compile(r"(?i)(item|product|movie|article|song|track|artist|book|sku|col|column)[_ .]?(id)?"),
}
_PER_ID = 2000.0  # bytes that a fit needs for each user and item
Known = tuple[pd.Index, pd.Index] | tuple[None, None]  # ids whose types a file's text should take


def _columns(sheet: Sheet, roles: dict[str, Any]) -> dict[str, Column]:
    """The ids are the columns named, else those with the usual names, else the only two or a bare file's first two."""
    if wrong := [role for role, name in roles.items() if not pd.api.types.is_hashable(name)]:
        raise InputError(f"`{wrong[0]}=` takes the name of a column; add the values to the frame as one")
    found = {role: sheet.find(name, role) for role, name in roles.items() if name is not None}
    for role, pattern in _NAMES.items():
        named = [each for each in sheet.without(list(found.values())) if pattern.fullmatch(str(each.name).strip())]
        if role not in found and len(named) == 1:
            found[role] = named[0]
    free, open_roles = sheet.without(list(found.values())), [role for role in _NAMES if role not in found]
    if len(free) < len(open_roles) or (open_roles and len(free) > len(open_roles) and sheet.header):
        raise InputError(
            "events have a row for each choice. Name the column of users with `row=` and that of items with "
            f"`col=`, out of {some((each.name for each in sheet.columns), 12)}"
        )
    found |= dict(zip(open_roles, free, strict=False))
    names = pd.Index([each.name for each in found.values()], tupleize_cols=False)
    if not names.is_unique:
        raise InputError(f"the column {show(names[names.duplicated()][0])} is named for two roles")
    return found


def _checked(values: Array, what: str, place: vectors.Place) -> Array:
    """A rating may be missing, and a count may not."""
    bad = ~((values >= 0) & (values <= LARGEST)) if what == "count" else np.abs(values) > LARGEST
    if bad.any():
        at = int(bad.argmax())
        problem = (
            "is missing"
            if np.isnan(values[at])
            else f"{values[at]:g} is " + ("negative", "too large")[int(values[at] > 0)]
        )
        raise InputError(f"{place(at)}: the {what} {problem}")
    return values


def _numbers(column: Column, what: str) -> Array:
    values, stray = column.parsed
    if stray.any():
        at = int(stray.argmax())
        raise InputError(f"{column.place(at)}: the {what} {show(column.cells.iloc[at])} is not a number")
    return _checked(values, what, column.place)


def _chosen(events: Events) -> Events:
    """A count of 0 is no event."""
    counts = events.details.get("counts")
    return events if counts is None or counts.all() else events.take(counts > 0)


def _from_sheet(sheet: Sheet, roles: dict[str, Any], known: Known = (None, None)) -> Events:
    found = _columns(without_blank_records(sheet), roles)
    (rows, users), (cols, items) = found["row"].factorize(known[0]), found["col"].factorize(known[1])
    details = {role: _numbers(column, role[:-1]) for role, column in found.items() if role in DETAILS}
    dated = False
    if "time" in found:
        times = vectors.times(found["time"].typed(), len(rows), found["time"].place)
        details["times"], dated = times.astype(float), times.dtype.kind == "M"
    names = {role: column.name for role, column in found.items()}
    return _chosen(Events((users, items), rows, cols, details, names if sheet.header else {}, dated))


def _from_sparse(matrix: Any, roles: dict[str, Any]) -> Events:
    if given := [role for role, name in roles.items() if name is not None]:
        raise InputError(f"`{given[0]}=` names a column of a frame; a sparse matrix has users by items, and counts")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"counts must be real numbers, not {matrix.dtype}")
    require_memory(_PER_ID * sum(matrix.shape), f"a recommender for a matrix of shape {matrix.shape}")
    rows, cols, values = stored_entries(matrix.tocoo())
    counts = _checked(values.astype(float), "count", lambda at: f"row {rows[at]}, column {cols[at]}")
    labels = pd.RangeIndex(matrix.shape[0]), pd.RangeIndex(matrix.shape[1])
    return _chosen(Events(labels, rows.astype(np.int32), cols.astype(np.int32), {"counts": counts}, {}))


def _from_partition(frame: pd.DataFrame, roles: dict[str, Any]) -> Events | None:
    return _from_sheet(from_frame(frame), roles) if len(frame) else None


def _from_cluster(data: Any, roles: dict[str, Any], client: Any) -> Events:
    """The workers read the partitions, and send only positions and numbers."""
    import dask.dataframe

    from matfill.engine.dask.shards import require_same_source

    require_same_source(client)
    frame = dask.dataframe.read_parquet(os.fspath(data)) if isinstance(data, (str, os.PathLike)) else data
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    roles = {role: each.name for role, each in _columns(from_frame(pd.DataFrame(columns=frame.columns)), roles).items()}
    tasks = [dask.delayed(_from_partition)(part, roles) for part in frame[list(roles.values())].to_delayed()]
    if not (parts := [part for part in client.gather(client.compute(tasks)) if part is not None]):
        raise InputError("there are no events: the table is empty")
    users, items = (
        ids.factorize(parts[0].ids[s].append([part.ids[s] for part in parts[1:]]), NOUNS[s])[1] for s in (0, 1)
    )
    return joined(parts, (users, items))


def as_events(data: Any, roles: dict[str, Any], client: Any = None) -> Events:
    """Whatever a public call was given as its events. `roles` are those of `ROLES` that it was given."""
    is_path = isinstance(data, (str, os.PathLike))
    if isinstance(data, Events):
        events = data
    elif client is not None and (is_path or hasattr(data, "to_delayed")):
        events = _from_cluster(data, roles, client)
    elif is_path:
        events = read_events(Path(data), roles)[0]
    elif is_sparse(data):
        events = _from_sparse(data, roles)
    elif is_frame(data):
        events = _from_sheet(from_frame(data), roles)
    elif isinstance(data, Observations):
        raise InputError("pass these entries' `to_frame()`, and name their values with `counts=` or `ratings=`")
    else:
        raise InputError(
            "events are a frame with a row for each choice, a file of one, or a SciPy sparse matrix of users by "
            f"items; not {type(data).__name__}"
        )
    if not len(events):
        raise InputError("there are no events" + ": every count is 0" * all(map(len, events.ids)))
    return events


def _header_is_an_event(sheet: Sheet) -> bool:
    """Among nothing but text, the first line passes for a header unless its ids come again."""
    columns = sheet.columns[:2]
    usual = any(pattern.fullmatch(str(each.name)) for each in columns for pattern in _NAMES.values())
    return sheet.header and sheet.from_text and not usual and any((each.cells == each.name).any() for each in columns)


def read_events(
    path: Path, roles: dict[str, Any], known: Known = (None, None), usual: dict[str, Any] | None = None, **spelling: Any
) -> tuple[Events, str]:
    """A file's events, and an account of how it was read. See `with_usual` for `usual`."""
    with naming(path):
        if file_kind(path) == ".mtx" and is_sparse(matrix := read_matrix(path)):
            return _from_sparse(matrix, roles), "a matrix of counts, whose ids are positions from 0"
        sheet = read_sheet(path, **spelling)
        if spelling.get("header") is None and not any(roles.values()) and _header_is_an_event(sheet):
            spelling["header"] = False
            sheet = read_sheet(path, **spelling)
        roles = with_usual(roles, usual or {}, [column.name for column in sheet.columns])
        events, found = _from_sheet(sheet, roles, known), _columns(sheet, roles)
    for labels, noun in zip(events.ids, NOUNS, strict=True):
        ids.report_lookalikes(labels, f"{noun} id")
    nouns = {"row": "users", "col": "items", "time": "times"}
    sources = ", ".join(f"{nouns.get(role, role)} from {show(found[role].name)}" for role in ROLES if role in found)
    unused = sheet.without(list(found.values()))
    parts = ", ".join(sheet.notes), f"{count(len(events), 'event')}, with {sources}"
    return events, "; ".join(filter(None, [*parts, f"not used: {some(each.name for each in unused)}" * bool(unused)]))


def with_usual(roles: dict[str, Any], usual: dict[str, Any], columns: list[Any]) -> dict[str, Any]:
    """The `roles` given, and for the others the `usual` names that are among the columns, in any letter case."""
    present = {str(name).strip().casefold() for name in columns}
    kept = {role: name for role, name in usual.items() if str(name).strip().casefold() in present}
    return kept | {role: name for role, name in roles.items() if name is not None}


def read_items(path: Path, known: pd.Index, **spelling: Any) -> pd.Index | None:
    """The ids in a file with one item a line, below an optional header. None if no whole line is a `known` item."""
    with naming(path):
        sheet = without_blank_records(read_sheet(path, header=False, separator="\t", **spelling))  # ids may hold commas
        labels = sheet.columns[0].labels(known) if len(sheet.columns) == 1 else pd.Index([])
    if not (found := labels.isin(known)).any():
        return None
    return labels if found[0] or not sheet.from_text else ids.as_index(labels[1:].tolist())
