"""A table without its values, for a fill that replaces them."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from matfill.frames.containers import as_dense, is_sparse
from matfill.frames.sheet import is_frame


def emptied(table: Any, columns: pd.Index, value: Any) -> Any:
    """In the same container, with holes in a long frame's column `value`, or else in a wide one's `columns`."""
    if is_sparse(table):
        return type(table)(table.shape)
    if not is_frame(table):
        return np.full(as_dense(table).shape, np.nan)
    frame = table.copy() if isinstance(table, pd.DataFrame) else nw.from_native(table)
    present = list(frame.columns if isinstance(frame, pd.DataFrame) else frame.collect_schema())
    names = [value] if value in present else [name for name in present if name in columns]
    if isinstance(frame, pd.DataFrame):
        frame[names] = np.nan
        return frame
    return frame.with_columns(nw.lit(None, nw.Float64).alias(name) for name in names).to_native()
