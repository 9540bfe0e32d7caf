"""Parquet, in little more memory than the frame takes."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from matfill.errors import InputError


def read_parquet(path: Path) -> pd.DataFrame:
    """A file, or a folder of them. A column comes in pieces that have to be joined, so few are read at a time."""
    from pyarrow.parquet import ParquetDataset

    files, columns = ParquetDataset(path), []
    if not files.files:
        raise InputError("the folder holds no Parquet file")
    names, pool = files.schema.names, pa.system_memory_pool()  # Arrow's own pool is slow to give memory back
    step = 1 + len(names) // 8
    for first in range(0, len(names), step):
        columns += files.read(names[first : first + step]).combine_chunks(pool).columns
        pa.default_memory_pool().release_unused()
    frame = pa.Table.from_arrays(columns, schema=files.schema).to_pandas(pool, split_blocks=True)
    for name, cells in zip(names, columns, strict=True):
        if pa.types.is_integer(cells.type) and cells.null_count and name in frame and frame[name].dtype.kind == "f":
            nullable = pd.api.types.pandas_dtype(str(cells.type).title().replace("Ui", "UI"))  # and not floats
            frame[name] = nullable.__from_arrow__(cells)
    if frame.index.name == "__null_dask_index__":  # Dask's name for line numbers
        frame.index.name = None
    return frame
