"""A user's feature table: aligned by id and encoded as groups of numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data import ids
from matfill.data.dates import dated_like
from matfill.errors import InputError, show, some
from matfill.frames.columns import Column
from matfill.frames.containers import is_sparse
from matfill.frames.layout import without_blank_records
from matfill.frames.sheet import Sheet, from_frame, is_frame
from matfill.linalg.spectral import leading
from matfill.reals import require_real

_SEPARATE = 64  # up to this many numeric features each learn their own strength; more are one group
_WIDEST = 192  # a group keeps its commonest levels or leading directions
_REACH = 8  # standard deviations; a wild feature value must not give a wild prediction


@dataclass(frozen=True)
class Features:
    """Named columns and a block of unnamed numbers, with one row for each of `ids`."""

    ids: pd.Index
    columns: dict[str, pd.Series]
    block: Any = None  # an array or a sparse matrix

    kind = "table"


def _id_column(sheet: Sheet, known: pd.Index, name: Any) -> Column | None:
    if (
        sheet.index is not None
        and (sheet.index.name is not None or sheet.index.dtype.kind != "i")
        and ids.kind(sheet.index) == ids.kind(known)
    ):
        return None
    for column in sheet.columns:
        if name is not None and str(column.name).casefold() == str(name).casefold():
            return column
    for column in sheet.columns:
        if (
            column.cells.is_unique
            and not column.cells.hasnans
            and (sheet.index is None or column.cells.dtype.kind != "f")
            and (column.is_whole or not column.is_numeric or column.from_text)
        ) and column.labels(known).isin(known).sum() > min(len(known), len(sheet)) / 2:
            return column
    return sheet.columns[0] if sheet.from_text else None


def as_features(table: Any, known: pd.Index, name: Any, option: str) -> Features:
    """`known` are the ids of the side that the table describes, and `name` is what their column was called."""
    positional = known.dtype.kind == "i" and known.min() >= 0
    if isinstance(table, pd.Series):
        table = table.to_frame()
    if isinstance(table, Sheet) or is_frame(table):
        sheet = without_blank_records(table) if isinstance(table, Sheet) else from_frame(table)
        sheet = sheet if sheet.index is None else replace(sheet, index=dated_like(sheet.index, known))
        key = _id_column(sheet, known, name)
        if key is None and sheet.index is None and not (positional and known.max() < len(sheet)):
            raise InputError(
                f"`{option}=` has no column whose ids match the data's ({some(known, 3)}); "
                f"its columns are {some(column.name for column in sheet.columns)}"
            )
        labels = key.labels(known) if key else pd.RangeIndex(len(sheet)) if sheet.index is None else sheet.index
        columns = {str(column.name): column.typed() for column in sheet.columns if column is not key}
        features = Features(ids.distinct(labels, f"row of `{option}=`"), columns)
    else:
        require_real(table, f"`{option}=`")
        block: Any = table.tocsr().astype(float) if is_sparse(table) else np.asarray(table)
        block = block[:, None] if block.ndim == 1 else block
        height = block.shape[0] if block.ndim == 2 else None
        if not positional or height is None:
            raise InputError(
                f"`{option}=` must be a frame that holds the ids; an array fits only ids that are positions"
            )
        if height <= known.max() or (isinstance(known, pd.RangeIndex) and height < len(known)):
            raise InputError(f"`{option}=` has {height} rows, but positions go up to {known.max()}")
        if is_sparse(block) and block.shape[1] > _SEPARATE:
            features = Features(pd.RangeIndex(height), {}, block)
        else:
            frame = pd.DataFrame(block.toarray() if is_sparse(block) else block).infer_objects()
            features = Features(
                pd.RangeIndex(height), {str(each.name): each.typed() for each in from_frame(frame).columns}
            )
    for label, cells in features.columns.items():
        if cells.dtype.kind == "f" and (infinite := np.isinf(cells.to_numpy(float, na_value=np.nan))).any():
            raise InputError(f"`{option}=`: feature {label!r} of {show(features.ids[infinite.argmax()])} is infinite")
    if features.block is not None and not np.isfinite(features.block.data).all():
        raise InputError(f"`{option}=` stores a value that is infinite or NaN")
    return features


def _as_numbers(cells: pd.Series) -> Array | None:
    """Numbers as they are, and dates as days. None for categories."""
    if cells.dtype.kind in "biuf":
        return np.asarray(cells.to_numpy(float, na_value=np.nan))
    held = ids.kind(pd.Index(cells.dropna()))
    if isinstance(cells.dtype, pd.CategoricalDtype) or (
        cells.dtype.kind != "m" and held not in ("dates", "numbers", "booleans")
    ):
        return None
    if held == "dates":
        cells = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC")
    return np.asarray(
        (cells.dt.total_seconds() / 86400 if cells.dtype.kind == "m" else cells)
        .astype("Float64")
        .to_numpy(float, na_value=np.nan)
    )


def _as_levels(cells: pd.Series) -> pd.Series:
    return cells.astype("string").str.strip().str.casefold().fillna("")


@record("table encoder", "numbers levels projection")
@dataclass(frozen=True)
class TableEncoder:
    """Turns features into the numbers that a fit saw.

    `numbers` maps a name to its mean, its deviation and whether a missing value has an indicator.
    `levels` maps a name to its categories. With a `projection`, the numbers, or the block, are one group.
    """

    numbers: dict[str, tuple[float, float, bool]]
    levels: dict[str, list[str]]
    projection: Array | None = None

    kind = "table"

    @classmethod
    def fit(cls, features: Features, rows: Array, rng: np.random.Generator) -> TableEncoder:
        """`rows` are the features' rows for the ids that have entries, with -1 where there is none."""
        numbers, levels = {}, {}
        for name, cells in sorted(features.columns.items()):
            values = _as_numbers(cells)
            if values is None:
                seen = _as_levels(cells).iloc[rows[rows >= 0]].value_counts().sort_index()
                levels[name] = seen[seen > 1].sort_values(ascending=False, kind="stable").index[:_WIDEST].tolist()
            else:
                known = np.append(values, np.nan)[rows]
                known = known[~np.isnan(known)]
                if len(known):
                    numbers[name] = float(known.mean()), float(known.std()) or 1.0, len(known) < len(rows)
        if features.block is None and len(numbers) <= _SEPARATE:
            return cls(numbers, levels)
        block = cls(numbers, {})._block(features, rows)
        directions = leading(lambda side, right: (block.T if side else block) @ right, block.shape, 1, _WIDEST, rng, 4)
        return cls(numbers, levels, directions / np.linalg.norm(directions, axis=0))

    def groups(self, features: Features, rows: Array) -> list[Array]:
        """The encoded features of the given rows."""
        absent = [name for name in [*self.numbers, *self.levels] if name not in features.columns]
        if absent:
            raise InputError(f"the features lack {some(absent)}, which the model was fitted with")
        groups = (
            self._numbers(features, rows)
            if self.projection is None
            else [self._block(features, rows) @ self.projection]
        )
        for name, levels in self.levels.items():
            codes = np.append(pd.Index(levels, dtype="string").get_indexer(_as_levels(features.columns[name])), -1)[
                rows
            ]
            groups.append(np.eye(len(levels) + 1, len(levels), dtype=np.float32)[codes])
        return [group for group in groups if group.shape[1]]

    def _numbers(self, features: Features, rows: Array) -> list[Array]:
        groups = []
        for name, (mean, deviation, indicated) in self.numbers.items():
            values = _as_numbers(features.columns[name])
            if values is None:
                raise InputError(f"feature {name!r} held numbers in the fit, but now holds text")
            scores = np.clip((np.append(values, np.nan)[rows] - mean) / deviation, -_REACH, _REACH)[:, None]
            groups += [np.nan_to_num(scores), *[np.isnan(scores).astype(float)] * indicated]
        return groups

    def _block(self, features: Features, rows: Array) -> Any:
        if features.block is None:
            return np.hstack(self._numbers(features, rows))
        return features.block[np.maximum(rows, 0)].multiply((rows >= 0)[:, None]).tocsr()
