"""The members of teams, from columns, from lists, or from text such as "ann/bob"."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError, show
from matfill.frames.columns import Column
from matfill.frames.sheet import as_pandas, is_frame

_LISTS = list, set, frozenset, np.ndarray  # a tuple may be one player's id


def holds_lists(cells: pd.Series) -> bool:
    return cells.dtype.kind == "O" and bool(len(cells)) and isinstance(cells.iloc[0], _LISTS)


def as_teams(given: Any, tuples: bool = False) -> pd.DataFrame | None:
    """A column for each member, if `given` is a frame, a table of ids, or a sequence of lists (or of `tuples`)."""
    if is_frame(given):
        return as_pandas(given)
    if not isinstance(given, list | tuple | np.ndarray | pd.Series):
        return None
    first = next(iter(given), None) if getattr(given, "ndim", 1) else None
    if isinstance(first, _LISTS) or (tuples and isinstance(first, tuple)):
        teams = [each if pd.api.types.is_list_like(each) else [each] for each in given]
        return pd.DataFrame(dict(enumerate(zip_longest(*teams))), pd.RangeIndex(len(teams)), dtype=object)
    return None


def _members(column: Column, separator: str | None, partner: bool) -> pd.Series:
    """The players that a column names, indexed by line. A `partner`'s place may be marked as missing."""
    cells = column.cells.reset_index(drop=True)
    if separator:
        cells = cells.astype("string").str.split(separator, regex=False).explode().str.strip()
    elif holds_lists(cells):
        cells = cells.explode()
    cells = cells.dropna().astype(object).infer_objects()
    if cells.dtype.kind == "f" and (cells == cells.round()).all():  # whole ids in a column with holes
        return cells.astype(np.int64)
    if pd.api.types.infer_dtype(cells) == "string":
        marks = column.spelling.missing if partner and column.from_text else {""}
        return cells[~cells.str.strip().str.lower().isin(marks)]
    return cells


def lineups(columns: Sequence[Column], separator: str | None = None) -> tuple[Array, pd.Index]:
    """Each line's players as positions among the distinct ones, padded with -1, and those players.

    The positions are one-dimensional if one column has one player in each cell.
    """
    first = columns[0]
    if separator is not None and not (isinstance(separator, str) and separator):
        raise InputError(f"`members=` is the text between the players of a team, such as '/', not {show(separator)}")
    if len(columns) == 1 and not separator and not holds_lists(first.cells):
        return first.factorize()
    parts = [_members(column, separator, bool(at)) for at, column in enumerate(columns)]
    cells = pd.concat([part for part in parts if len(part)] or parts).sort_index(kind="stable")
    lines = cells.index.to_numpy()
    sizes = np.bincount(lines, minlength=len(first.cells))
    if not sizes.all():
        raise InputError(f"{first.place(int(sizes.argmin()))}, column {show(first.name)}: the side has no player")
    codes, players = replace(first, cells=cells, place=lambda at: first.place(int(lines[at]))).factorize()
    found = np.full((len(sizes), sizes.max()), -1, np.int32)
    found[lines, np.arange(len(lines)) - (np.cumsum(sizes) - sizes)[lines]] = codes
    ordered = np.sort(found, axis=1)
    if (twice := (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
        at = int(twice.any(axis=1).argmax())
        raise InputError(f"{first.place(at)}: {show(players[ordered[at, twice[at].argmax()]])} is twice in one team")
    return found, players


def joined(first: tuple[Array, pd.Index], second: tuple[Array, pd.Index]) -> tuple[pd.Index, Array, Array]:
    """From two factorized sides: the players, and each side's positions among them. Teams' rows are padded with -1."""
    if len(first[0]) != len(second[0]):
        raise InputError(f"each game needs two players, but there are {len(first[0]):,} and {len(second[0]):,}")
    if not len(first[0]):
        raise InputError("there are no games")
    if ids.kind(first[1]) != ids.kind(second[1]):
        raise InputError(
            f"the players on one side are {ids.kind(first[1])}, "
            f"and on the other {ids.kind(second[1])}; convert one to the other's type"
        )
    codes, players = ids.factorize(first[1].append(second[1]), "player")
    a, b = (
        np.append(own, np.int32(-1))[side].reshape(len(side), -1)
        for own, side in zip(np.split(codes, [len(first[1])]), (first[0], second[0]), strict=True)
    )
    return (players, a[:, 0], b[:, 0]) if a.shape[1] == b.shape[1] == 1 else (players, a, b)
