"""Columns of labels, dates and whole numbers: how they are read, and what goes into their holes."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import matfill
from matfill.data.examples import PENGUINS
from matfill.frames.containers import as_observations
from matfill.frames.fill import fill, fill_many

DAYS = 18263.7  # 2020-01-02, late in the day


def mixed():
    return pd.DataFrame(
        {
            "kind": pd.Categorical(["b", None, "a", "b", "a", "b"], ["b", "unused", "a"]),
            "stage": pd.Categorical(["low", "high", None, "low", "low", "high"], ["low", "high"], ordered=True),
            "town": ["Rome", "Oslo", "Rome", None, "Oslo", "Rome"],
            "smokes": pd.array([True, False, None, True, False, False], "boolean"),
            "visits": pd.array([1, None, 3, 4, 0, 2], "UInt8"),
            "large": pd.array([2**60 + 1, None, 3, 4, 0, 2], "Int64"),
            "weight": np.array([1.5, 2.5, 3.5, np.nan, 1, 2], np.float32),
            "seen": pd.to_datetime(["2020-01-01", None, *["2020-03-01"] * 4]).as_unit("ms").tz_localize("Asia/Tokyo"),
            "remark": ["one", "two", None, "four", "five", "six"],
        }
    )


ENTRIES = {"kind": 2, "stage": 1, "town": 0, "smokes": 1, "visits": 300.2, "large": 6.6, "weight": 2.25, "seen": DAYS}


def filled(table, entries=ENTRIES, **reading):
    read = as_observations(table, **reading)
    return fill(
        table, lambda _, cols: np.array([entries[col] for col in cols], float), read.ids, read.names, read.types
    )


def dense(read):
    matrix = np.full(read.shape, np.nan)
    matrix[read.rows, read.cols] = read.values
    return pd.DataFrame(matrix, *read.ids)


def written(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    return tmp_path / "table.csv"


def test_dtypes_state_the_types():
    read = as_observations(mixed())
    kinds = {"kind": "category", "stage": "ordinal", "town": "category", "smokes": "category", "seen": "date"}
    assert {name: kind.kind for name, kind in read.types.items()} == kinds
    assert list(read.passed) == ["remark"]
    assert dense(read).iloc[0].tolist() == [0, 0, 1, 1, 1, 2**60, 1.5, 18262 - 9 / 24]


def test_a_pandas_frame_keeps_every_dtype():
    wanted = mixed()
    cells = {"kind": "a", "stage": "high", "town": "Oslo", "smokes": True, "visits": 255, "large": 7, "weight": 2.25}
    wanted = wanted.fillna(cells | {"seen": pd.Timestamp("2020-01-03", tz="Asia/Tokyo")})
    pd.testing.assert_frame_equal(filled(mixed()), wanted, check_exact=True)


@pytest.mark.parametrize("container", ["polars", "lazy", "arrow", "pandas on arrow"])
def test_other_frames_keep_every_dtype(container):
    table = pa.Table.from_pandas(mixed(), preserve_index=False).replace_schema_metadata()
    table = table.append_column("day", pa.array([datetime.date(2020, 1, 1), None] * 3))
    entries = ENTRIES | {"day": DAYS}
    if container in ("polars", "lazy"):
        table = pl.from_arrow(table).cast({"stage": pl.String}).cast({"stage": pl.Enum(["low", "high"])})
        table, entries = table.lazy() if container == "lazy" else table, entries | {"kind": 0}
    elif container != "arrow":
        table = table.to_pandas(types_mapper=pd.ArrowDtype)
    assert as_observations(table).types["stage"].kind == "ordinal"
    result = filled(table, entries)
    if container == "lazy":
        table, result = table.collect(), result.collect()
    assert type(result) is type(table)
    assert pa.table(result).schema.types == pa.table(table).schema.types
    cells = pa.table(result).to_pydict()
    assert [cells[name][1] for name in ("kind", "visits", "large", "day")] == ["a", 255, 7, datetime.date(2020, 1, 3)]
    assert (cells["large"][0], cells["stage"][2], cells["smokes"][2], cells["town"][3]) == (
        2**60 + 1,
        "high",
        True,
        "Oslo",
    )
    assert cells["seen"][1] == pd.Timestamp("2020-01-03", tz="Asia/Tokyo")


def test_types_override_dtypes():
    frame = pd.DataFrame({"arm": [10, 30, np.nan, 20], "size": ["S", "L", "M", None], "x": [0.1, 0.2, 0.3, 0.4]})
    result = filled(frame, {"arm": 2, "size": 1}, types={"arm": "category", "size": ["S", "M", "L"]})
    pd.testing.assert_frame_equal(result, frame.fillna({"arm": 30, "size": "M"}))


def test_arrays_take_types_by_position():
    array = np.array([[5, 0.5], [7, np.nan], [np.nan, 1.5]])
    assert filled(array, [1, 0.25], types={0: "ordinal"}).tolist() == [[5, 0.5], [7, 0.25], [7, 1.5]]
    array = np.array([["a", 0.5], ["b", None], [None, 1.5], ["a", 1.0]], object)
    assert filled(array, [1, 0.25]).tolist() == [["a", 0.5], ["b", 0.25], ["b", 1.5], ["a", 1.0]]


def test_an_unseen_label_is_no_entry_and_is_not_overwritten():
    known = as_observations(mixed())
    new = pd.DataFrame({"town": ["Bern", "Rome", None], "weight": [1.0, 2, 3]})
    assert dense(as_observations(new, types=known.types))["town"].fillna(-1).tolist() == [-1, 1, -1]
    result = fill(new, lambda rows, _: np.zeros(len(rows)), known.ids, known.names, known.types)
    assert result["town"].tolist() == ["Bern", "Rome", "Oslo"]


def test_many_tables_come_from_one_draw():
    frame, calls = mixed()[["visits", "town"]], []
    read = as_observations(frame)

    def draw(rows, cols):
        calls.append(len(rows))
        return np.array([[0.0, 0.0], [1.0, 1.0]])

    tables = fill_many(frame, draw, read.ids, read.names, read.types)
    assert calls == [2]
    assert [(each["visits"][1], each["town"][3]) for each in tables] == [(0, "Oslo"), (1, "Rome")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"absent": "category"}}, "`types=` is 'absent', but the columns are"),
        ({"types": {"town": "colour"}}, "A type is number"),
        ({"types": {"town": ["Rome"]}}, "but not 'Oslo'"),
        ({"types": {"town": "date"}}, "does not hold dates"),
        ({"types": ["town"]}, "a dict by column"),
        ({"types": {"town": "category"}, "row": "kind", "col": "town", "value": "weight"}, "this one is long"),
    ],
)
def test_wrong_types_are_refused(options, message):
    with pytest.raises(matfill.InputError, match=message):
        as_observations(mixed(), **options)


def test_cells_state_limits_of_detection(tmp_path):
    path = written(tmp_path, "site;lead;zinc\nA;< 0,05;1\nB;<0,1;2\nC;<0,05;\nD;3;<1\n")
    frame = pd.DataFrame({"lead": ["< 0.05", "<0.1", "<0.05", "3"], "zinc": [1, 2, None, "<1"]})
    for read in matfill.read(path), as_observations(frame):
        assert [each.tolist() for each in read.limits] == [[0, 1, 2, 3], [0, 0, 0, 1], [0.05, 0.1, 0.05, 1]]
        assert (sorted(read.values), read.types) == ([1, 2, 3], {})
    assert filled(frame, {"lead": 0.01, "zinc": 0.5}).to_dict("list") == {
        "lead": ["0.01"] * 3 + ["3"],
        "zinc": [1, 2, 0.5, 0.5],
    }


def test_ranges_are_labels_and_not_limits(tmp_path):
    read = matfill.read(written(tmp_path, "age,x\n" + "<18,1.5\n18-65,2.5\n,3\n" * 3))
    assert read.limits is None
    assert set(read.types["age"].levels) == {"<18", "18-65"}


@pytest.mark.parametrize("kept", [slice(None), [0, 1, 5], [6, 0, 2, 3], [7, 0, 2, 5]])
def test_a_mixed_table_is_wide_without_an_option(tmp_path, kept):
    frame = pd.read_csv(PENGUINS).iloc[:, kept]
    for read in as_observations(frame), matfill.read(written(tmp_path, frame.to_csv(index=False))):
        assert (read.shape, len(read)) == (frame.shape, frame.count().sum())


def test_a_long_file_with_holes_and_remarks_stays_long(tmp_path):
    read = matfill.read(
        written(tmp_path, "country,crop,tonnes,remark\nNA,rice,1,\nNA,oats,,late\nDE,rice,3,\nDE,oats,4,\n")
    )
    assert (list(read.row_ids), list(read.col_ids)) == (["DE", "NA"], ["oats", "rice"])


def test_dates_with_holes_are_values_and_not_row_ids(tmp_path):
    read = matfill.read(written(tmp_path, "born,x,y\n1970-01-02,1.5,1\nNA,2.5,\n1970-01-05,1,2\n"))
    assert dense(read)["born"].fillna(-1).tolist() == [1, -1, 4]


def test_numbers_among_labels_are_labels_unless_a_word_may_mean_missing(tmp_path):
    read = matfill.read(written(tmp_path, "x,children\n" + "0.5,0\n1.5,1\n2.5,2\n3.5,3+\n" * 5))
    assert list(read.types["children"].levels) == ["0", "1", "2", "3+"]
    assert "3+" in matfill.read(written(tmp_path, "x,n\n" + "0.5,0\n1.5,1\n" * 9 + "3.5,3+\n")).types["n"].levels
    with pytest.raises(matfill.InputError, match="'refused' is not a number"):
        matfill.read(written(tmp_path, "x,children\n" + "0.5,0\n1.5,1\n2.5,2\n3.5,refused\n" * 5))


@pytest.mark.parametrize(
    "cells",
    [
        [[1], None, [2]],
        [np.ones(2), None, np.ones(3)],
        [{"a": 1}, None, {}],
        pd.to_timedelta([1, None, 1]),
        [b"a", None, b"a"],
    ],
)
def test_other_values_pass_through(cells):
    frame = pd.DataFrame({"other": cells, "x": [0.5, np.nan, 1.5]})
    assert as_observations(frame).passed == {"other": "its values are no numbers, labels or dates"}
    pd.testing.assert_frame_equal(filled(frame, {"x": 1}), frame.fillna({"x": 1}))


def test_an_empty_column_of_a_frame_stays_empty():
    frame = pd.read_csv(PENGUINS).assign(notes=np.nan, allergy="None")
    for given in frame, frame.select_dtypes("number"):
        with pytest.warns(matfill.MatfillWarning, match="the holes in 'notes' stay, since it is empty"):
            result = matfill.complete(given).fill(given)
        assert result.isna().sum().sum() == result["notes"].isna().sum() == len(frame)


def test_an_empty_column_of_a_mixed_file_stays_empty(tmp_path):
    read = matfill.read(written(tmp_path, "kind,x,y,remarks\n" + "a,1.5,,\nb,,2.5,\na,0.5,1.5,\n" * 4))
    assert (list(read.col_ids), read.passed) == (["kind", "x", "y"], {"remarks": "it is empty"})


def test_totals_under_a_category_are_set_aside_in_a_file_and_refused_in_a_frame(tmp_path):
    path = written(tmp_path, "kind,x,y\n" + "a,1.5,\nb,,2.5\na,0.5,1.5\n" * 4 + "Total,8,16\n")
    assert matfill.read(path).shape == (12, 3)
    with pytest.raises(matfill.InputError, match="holds the totals"):
        as_observations(pd.read_csv(path))


def test_labels_that_differ_only_in_case_are_pointed_out(tmp_path):
    with pytest.warns(matfill.MatfillWarning, match="'kind' labels differ only in case"):
        read = matfill.read(written(tmp_path, "kind,x,y\n" + "AA,1.5,\nAa,,2.5\nAA,0.5,1.5\n" * 4))
    assert list(read.types["kind"].levels) == ["AA", "Aa"]
