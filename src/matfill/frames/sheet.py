"""A table before its layout is known: named columns, from a file or a data frame."""

from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa

from matfill.errors import show
from matfill.frames.columns import Column, find
from matfill.frames.numerals import Spelling


@dataclass(frozen=True)
class Sheet:
    columns: list[Column]
    index: pd.Index | None = None  # a pandas frame's own row labels
    header: bool = True
    separator: str | None = None
    notes: tuple[str, ...] = field(default=())  # how the file was read
    origin: Any = None  # what it was read from, if a file, so that fills can be written into that

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def from_text(self) -> bool:
        return bool(self.columns) and self.columns[0].from_text

    def find(self, name: Any, option: str) -> Column:
        """A column, or a level of the index, by name."""
        levels = (
            [] if self.index is None or not self.columns else [name for name in self.index.names if name is not None]
        )
        if name in levels and self.index is not None:
            return replace(self.columns[0], name=name, cells=pd.Series(self.index.get_level_values(name)))
        return find(self.columns, name, option)

    def without(self, columns: list[Column]) -> list[Column]:
        dropped = set(map(id, columns))
        return [column for column in self.columns if id(column) not in dropped]


def is_frame(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) or isinstance(
        nw.from_native(data, pass_through=True), (nw.DataFrame, nw.LazyFrame)
    )


def data_columns(table: pa.Table) -> list[int]:
    """The positions of an Arrow table's columns, but for those that hold a pandas index."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return [at for at, name in enumerate(table.column_names) if name not in index]


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(pa.system_memory_pool(), split_blocks=True)  # Arrow's own pool is slow to give memory back
    for at, cells in enumerate(table.select(data_columns(table)).columns):
        if pa.types.is_integer(cells.type) and cells.null_count:  # as floats they would lose digits
            nullable = pd.api.types.pandas_dtype(str(cells.type).title().replace("Ui", "UI"))
            frame.isetitem(at, nullable.__from_arrow__(cells))
    if frame.index.name == "__null_dask_index__":  # Dask's name for line numbers
        frame.index.name = None
    return frame


def as_pandas(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    if isinstance(frame, pa.Table):
        return _from_arrow(frame)
    table = nw.from_native(frame).lazy().collect()
    converted = table.to_pandas()
    for name, dtype in table.schema.items():
        if dtype == nw.Enum:
            converted[name] = converted[name].cat.as_ordered()
        elif dtype == nw.Categorical and table.implementation.is_polars():  # its categories are shared and in no order
            used = converted[name].cat.remove_unused_categories()
            converted[name] = used.cat.reorder_categories(used.cat.categories.sort_values())
    return converted


def from_frame(frame: Any, spelling: Spelling | None = None) -> Sheet:
    """A pandas, Polars or Arrow frame as a sheet."""
    table, spelling = as_pandas(frame), spelling or Spelling()
    counted = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))

    def place(position: int) -> str:
        return f"row {show(table.index[position])}"

    return Sheet(
        [Column(name, cells, place, spelling) for name, cells in table.items()], None if counted else table.index
    )
