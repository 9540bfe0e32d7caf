"""Formats that store their columns' types: Parquet, Feather, JSON Lines and Stata."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from matfill.errors import InputError, some
from matfill.frames.columns import typed_ids
from matfill.io.source import FEATHER, JSON_LINES, PARQUET, Source, decoded

KINDS = *PARQUET, *FEATHER, *JSON_LINES, ".dta"


def _in_little_memory(schema: pa.Schema, read: Callable[..., pa.Table]) -> pa.Table:
    """A column comes in pieces that have to be joined, so few are read at a time."""
    names, columns, step = schema.names, [], 1 + len(schema) // 8
    for first in range(0, len(names), step):
        # Arrow's own pool is slow to give memory back.
        columns += read(columns=names[first : first + step]).combine_chunks(pa.system_memory_pool()).columns
        pa.default_memory_pool().release_unused()
    return pa.Table.from_arrays(columns, schema=schema)


def _shared_schema(files: Any) -> pa.Schema:
    """Left to itself, Arrow takes the first file's, and drops or empties the columns that differ."""
    schemas = {part.path: part.physical_schema for part in files.get_fragments() if part.metadata.num_rows}
    if not schemas:
        raise InputError("the folder holds no Parquet file with entries")
    (first, schema), *others = schemas.items()
    for name, other in others:
        if differing := {each for each in set(schema.names) ^ set(other.names) if not each.startswith("__")}:
            raise InputError(f"only one of the files {first} and {name} has the columns {some(sorted(differing))}")
    return pa.unify_schemas(list(schemas.values()), promote_options="permissive")


def _parquet_folder(path: Path) -> pa.Table:
    """Keys in folders' names, as in zip=02100, are text unless all of them are plain integers."""
    import pyarrow.dataset

    found = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    keys = list(
        dict.fromkeys(key for file in found.files for key in re.findall(r"([^/=]+)=[^/]*/", file[len(str(path)) :]))
    )
    schema = _shared_schema(pyarrow.dataset.dataset(found.files, format="parquet"))
    keys = [key for key in keys if key not in schema.names]
    hive = pyarrow.dataset.partitioning(pa.schema((key, pa.string()) for key in keys), flavor="hive")
    schema = pa.schema([*schema, *hive.schema], schema.metadata)
    table = _in_little_memory(schema, pyarrow.dataset.dataset(path, schema, "parquet", partitioning=hive).to_table)
    for key in keys:
        if typed_ids(pd.Index(pc.unique(table[key]).drop_null().to_pylist())).dtype.kind == "i":
            table = table.set_column(schema.get_field_index(key), key, table[key].cast(pa.int64()))
    return table


def _json_lines(text: bytes) -> pa.Table:
    """Arrow would respell text that looks like a date, and round integers beyond 63 bits."""
    import pyarrow.json

    def read(schema: pa.Schema | None) -> pa.Table:
        options = pyarrow.json.ReadOptions(block_size=2**24), pyarrow.json.ParseOptions(schema)
        return pyarrow.json.read_json(pa.BufferReader(text), *options)

    def exact(field: pa.Field) -> pa.Field:
        huge = pa.types.is_floating(field.type) and 2**63 <= (pc.max(table[field.name]).as_py() or 0) < 2**64
        return field.with_type(
            pa.string() if pa.types.is_timestamp(field.type) else pa.uint64() if huge else field.type
        )

    table = read(None)
    schema = pa.schema(map(exact, table.schema))
    return table if schema == table.schema else read(schema)


def read_stored(source: Source, encoding: str | None) -> pa.Table | pd.DataFrame:
    if source.kind == ".dta":
        return pd.read_stata(source.file(), order_categoricals=False)
    if source.kind in JSON_LINES:
        return _json_lines(decoded(source, encoding)[0])
    if source.kind in FEATHER:
        return pa.ipc.open_file(source.read()).read_all()
    if isinstance(source.data, Path) and source.data.is_dir():
        return _parquet_folder(source.data)
    from pyarrow.parquet import ParquetDataset  # its batches take less memory than `ParquetFile`'s whole columns

    file = ParquetDataset(source.file(), partitioning=None)
    return _in_little_memory(file.schema, file.read)
