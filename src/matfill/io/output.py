"""A table that is ready to be written."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from matfill.arrays import Array


@dataclass(frozen=True)
class Output:
    """
    Attributes:
        text: the columns as a text file or a worksheet spelt them, if the table came from one.
        separator, encoding, mark: of the text file that it came from, if any. The last is its byte order mark.
        matrix: the values alone, for npy and Matrix Market.
        holes: by position in the frame, which of a column's cells were filled.
        name: of the worksheet that it came from.
    """

    frame: pd.DataFrame
    text: list[pa.Array] | None = None
    header: bool = True
    separator: str | None = None
    matrix: Array | pd.DataFrame | None = None
    holes: Mapping[int, Array] = field(default_factory=dict)
    encoding: str = "utf-8"
    mark: str = ""
    name: str | None = None

    @property
    def is_indexed(self) -> bool:
        index = self.frame.index
        return index.name is not None or not index.equals(pd.RangeIndex(len(index)))

    def flat(self) -> pd.DataFrame:
        """The frame, with its index as its first columns if that says anything."""
        if not self.is_indexed:
            return self.frame
        names = ["" if name is None else name for name in self.frame.index.names]
        return self.frame.reset_index(names=names, allow_duplicates=True)
