"""All that was given comes back equal, over generated tables of every type of column and in every format."""

import datetime
import io
import os
import re
import tempfile
from contextlib import chdir
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from matfill.cli.main import main

ROWS = 24
START = datetime.datetime(2024, 3, 13)
# By name, a column's cells from a random generator. Those that are in `UNFILLED` may keep their holes.
COLUMNS = {
    "float": lambda rng: rng.normal(size=ROWS).tolist(),
    "tiny": lambda rng: (1e-9 * rng.random(ROWS)).tolist(),
    "whole": lambda rng: rng.integers(-5, 500, ROWS).tolist(),
    "millis": lambda rng: (1_700_000_000_000 + rng.integers(0, 999, ROWS)).tolist(),
    "flag": lambda rng: (rng.random(ROWS) < 0.5).tolist(),
    "label": lambda rng: rng.choice(["né", 'a "b", c', "x;y", "two\nlines", "None"], ROWS).tolist(),
    "zip": lambda rng: rng.choice(["02100", "00501", "90210"], ROWS).tolist(),
    "account": lambda rng: [str(1234567890123456789 + each) for each in rng.integers(0, 3, ROWS).tolist()],
    "day": lambda rng: [START + datetime.timedelta(days=each) for each in rng.integers(0, 9, ROWS).tolist()],
    "moment": lambda rng: [START + datetime.timedelta(seconds=each) for each in rng.integers(0, 9999, ROWS).tolist()],
    "remark": lambda rng: [f"seen {at}, 東京" for at in range(ROWS)],
}
ARROW_ONLY = {
    "int64": lambda rng: (2**60 + rng.integers(0, 9, ROWS)).tolist(),
    "zoned": lambda rng: list(pd.date_range(START, periods=ROWS, freq="50h", tz="Europe/Berlin")),
    "money": lambda rng: [Decimal(each) / 100 for each in rng.integers(1, 999, ROWS).tolist()],
    "list": lambda rng: [list(range(each)) for each in rng.integers(1, 4, ROWS)],
    "bytes": lambda rng: [bytes([255, at]) for at in range(ROWS)],
}
UNFILLED = {"remark", "list", "bytes"}


@st.composite
def tables(draw, makers=COLUMNS):
    """Columns by name with None in their holes, and the flags that leave one of them out."""
    rng, names = np.random.default_rng(draw(st.integers(0, 99))), draw(st.permutations(list(makers)))
    makers = {"x": COLUMNS["float"], "y": COLUMNS["float"]} | {name: makers[name] for name in names[:6]}
    columns = {"id": [f"{at:03d}" for at in range(ROWS)]}
    for name, make in makers.items():
        holes = rng.choice(ROWS, 3, replace=False)
        columns[name] = [None if at in holes else cell for at, cell in enumerate(make(rng))]
    return columns, names[0]


def filled(source, save, target, *flags):
    """The bytes that `matfill complete` writes."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        save(source)
        result = CliRunner().invoke(main, ["complete", source, "-o", target, *flags], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert sorted(os.listdir()) == sorted([source, target])
        return Path(target).read_bytes()


def save_workbook(columns, path):
    (book := openpyxl.Workbook()).active.append(list(columns))
    for row in zip(*columns.values(), strict=True):
        book.active.append(row)
    book.save(path)


def open_workbook(data):
    return {name: cells for name, *cells in openpyxl.load_workbook(io.BytesIO(data)).active.iter_cols(values_only=True)}


def open_text(data, **options):
    frame = pd.read_csv(io.BytesIO(data), dtype=object, keep_default_na=False, na_values=[""], **options)
    return frame.where(frame.notna(), None).to_dict("list")


SAVERS = {
    "csv": lambda columns, path: pd.DataFrame(columns, dtype=object).to_csv(path, index=False),
    "xlsx": save_workbook,
    "parquet": lambda columns, path: pq.write_table(pa.table(columns), path),
    "feather": lambda columns, path: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype).to_feather(path),
}
OPENERS = {
    "csv": open_text,
    "tsv": lambda data: open_text(data, sep="\t"),
    "xlsx": open_workbook,
    "parquet": lambda data: pq.read_table(io.BytesIO(data)).to_pydict(),
    "feather": lambda data: pa.ipc.open_file(data).read_all().to_pydict(),
}


def is_same(before, after, through_text):
    """Text has no types, so there a value is compared with what its spelling stands for."""
    if through_text and isinstance(after, str) and not isinstance(before, str):
        read = {bool: lambda word: word.lower() == "true", datetime.datetime: pd.Timestamp}
        after = read.get(type(before), type(before))(after)
    return before == after and isinstance(before, bool) == isinstance(after, bool)


@pytest.mark.parametrize("target", OPENERS)
@pytest.mark.parametrize("source", SAVERS)
@settings(max_examples=5)
@given(table=tables())
def test_any_format_to_any_other(source, target, table):
    columns, ignored = table
    if source == "xlsx":  # as the library that makes the input stores them
        save_workbook(columns, file := io.BytesIO())
        columns = open_workbook(file.getvalue())
    data = filled(f"in.{source}", lambda path: SAVERS[source](columns, path), f"out.{target}", "--ignore", ignored)
    found = OPENERS[target](data)
    assert list(found) == list(columns)
    for name, cells in columns.items():
        for before, after in zip(cells, found[name], strict=True):
            if before is None:
                assert (after is None) == (name in UNFILLED or name == ignored), name
            else:
                assert is_same(before, after, bool({source, target} & {"csv", "tsv"})), (name, before, after)


@settings(max_examples=12)
@given(table=tables(COLUMNS | ARROW_ONLY))
def test_parquet_keeps_its_schema(table):
    before = pa.table(table[0], metadata={"made by": "us"})
    after = pq.read_table(io.BytesIO(filled("in.parquet", lambda path: pq.write_table(before, path), "out.parquet")))
    assert (after.schema.types, after.schema.metadata) == (before.schema.types, before.schema.metadata)
    for name in before.column_names:
        assert after[name].filter(before[name].is_valid()).equals(before[name].drop_null())
        assert bool(after[name].null_count) == (name in UNFILLED)


@given(
    table=tables(),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    around=st.sampled_from([("", ""), ("Our survey\n\n", ""), ("", "\nSource: ourselves\n")]),
)
def test_text_changes_only_in_its_holes(table, separator, decimal, end, encoding, around):
    def spelt(cell):
        word = str(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)
        return "N/A" if cell is None else '"' + word.replace('"', '""') + '"'

    rows = [list(table[0]), *zip(*table[0].values(), strict=True)]
    text = (around[0] + "".join(separator.join(map(spelt, row)) + "\n" for row in rows) + around[1]).replace("\n", end)
    flags = ["--encoding", encoding] * (encoding == "gb18030")
    data = filled("in.csv", lambda path: Path(path).write_bytes(text.encode(encoding)), "out.csv", *flags)
    assert data.startswith(text[:2].encode(encoding))
    pieces = text.split("N/A")
    assert re.fullmatch(f'(?:"(?:[^"]|"")*"|[^{separator}"]+)'.join(map(re.escape, pieces)), data.decode(encoding))
    assert data.decode(encoding).count("N/A") == 3 * ("remark" in table[0])
