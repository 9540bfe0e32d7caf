"""Mixed tables on the command line: how fills are spelt, limits of detection, and stacked imputations."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import matfill
from matfill.data.examples import PENGUINS
from matfill.frames.columns import Column
from matfill.frames.numerals import Spelling
from matfill.frames.spell import spelt_dates, spelt_numbers


def column(cells, decimal="."):
    return Column("x", pd.Series(cells, dtype="string"), str, Spelling(decimal), from_text=True, censored=True)


def printed(result, **options):
    return pd.read_csv(io.StringIO(result.stdout), **options)


@pytest.mark.parametrize(
    ("cells", "value", "error", "limit", "whole", "wanted"),
    [
        (["1", "20"], 3.678, 0.01, np.nan, True, "4"),
        (["1", "20"], -0.2, 1, np.nan, True, "0"),
        (["1", "20"], 3.678, 10, np.nan, False, "3.7"),
        (["1.25", "2.5"], 3.678912, 1, np.nan, True, "3.68"),
        (["1.25", "2.5"], 3.678912, 0.001, np.nan, True, "3.6789"),
        (["1.25", "2.5"], 3.6789120000001, 0, np.nan, True, "3.678912"),
        (["1.5e-9", "2.5e-9"], 1.234e-9, 1e-9, np.nan, True, "0.0000000012"),
        (["1.25", "2.5"], 0.04997, 1, 0.05, True, "0.04997"),
        (["1.25", "2.5"], 0.00123, 1, 0.05, True, "0.0012"),
        (["7", "20"], 4.8, 1, 5, True, "4"),
        (["7", "20"], 0.678, 1, 1, True, "0.68"),
    ],
)
def test_decimals_follow_the_column_the_error_and_the_limit(cells, value, error, limit, whole, wanted):
    for mark in ".,":
        known = column([cell.replace(".", mark) for cell in cells], mark)
        assert spelt_numbers(known, np.array([value]), error, np.array([limit]), whole) == [wanted.replace(".", mark)]


@pytest.mark.parametrize(
    ("known", "wanted"),
    [
        ("2020-01-25", "2021-03-04"),
        ("25.01.2020", "04.03.2021"),
        ("1/25/2020", "3/4/2021"),
        ("25 Jan 2020", "04 Mar 2021"),
        ("2020-01-25T10:00:00Z", "2021-03-04T00:00:00Z"),
        ("2020-01-25T10:00:00+02:00", "2021-03-04T00:00:00Z"),
    ],
)
def test_dates_are_spelt_like_their_column(known, wanted):
    assert spelt_dates(column([known, None]), pd.DatetimeIndex(["2021-03-04"])) == [wanted]


def test_the_penguins_get_labels_and_whole_numbers(cli):
    before, after = pd.read_csv(PENGUINS, dtype=str), printed(cli("complete", PENGUINS), dtype=str)
    pd.testing.assert_frame_equal(after.where(before.notna()), before)
    assert set(after["sex"]) == {"female", "male"}
    assert after["body_mass_g"].str.fullmatch(r"\d{4}").all()
    assert after["bill_length_mm"].str.fullmatch(r"\d\d(\.\d)?").all()
    expected = printed(cli("complete", PENGUINS, "--expected"), dtype=str)["body_mass_g"][3]
    assert "." in expected
    assert abs(float(expected) - int(after["body_mass_g"][3])) <= 0.55


def test_parquet_keeps_its_integers_and_booleans(cli):
    frame = pd.read_csv(PENGUINS).convert_dtypes().assign(sex=lambda frame: frame["sex"] == "male")
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    pyarrow.parquet.write_table(table, "in.parquet")
    cli("complete", "in.parquet", "-o", "out.parquet")
    filled = pyarrow.parquet.read_table("out.parquet")
    assert filled.schema.types[2:] == table.schema.types[2:]
    assert not any(each.null_count for each in filled.columns)


def test_a_stated_type_gets_its_levels(cli):
    x = np.random.default_rng(0).normal(size=200)
    dose = np.array([10, 50, 1000])[np.digitize(x, [-0.5, 0.5])]
    pd.DataFrame({"x": x, "dose": pd.Series(dose, dtype="Int64").mask(np.arange(200) % 5 == 0)}).to_csv(
        "in.csv", index=False
    )
    for kind in "ordinal", "10,50,1000":
        assert np.mean(printed(cli("complete", "in.csv", "--type", f"dose={kind}"))["dose"][::5] == dose[::5]) > 0.8
    assert "--type is 'absent'" in cli("complete", "in.csv", "--type", "absent=date", code=1).stderr
    assert "COLUMN=TYPE" in cli("complete", "in.csv", "--type", "ordinal", code=2).stderr


@pytest.mark.parametrize(("mark", "flags"), [("<0.5", []), ("", ["--censored", "a=0.5"]), ("", ["--censored", "low"])])
def test_fills_lie_below_their_limit(cli, mark, flags):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        np.exp(rng.normal(size=(150, 1)) + 0.3 * rng.normal(size=(150, 3))), columns=list("abc")
    ).round(2)
    below = frame["a"] < 0.5
    frame.assign(a=frame["a"].astype(str).mask(below, mark)).to_csv("in.csv", index=False)
    limit = frame["a"][~below].min() if "low" in flags else 0.5
    assert printed(cli("complete", "in.csv", *flags))["a"][below].between(0, limit, "neither").all()


def test_imputations_are_stacked_below_the_table(cli):
    stack, before = printed(cli("complete", PENGUINS, "--imputations", 3)), pd.read_csv(PENGUINS)
    assert list(stack.columns) == [".imp", ".id", *before.columns]
    assert stack[".id"].tolist() == list(range(1, 345)) * 4
    tables = [part.iloc[:, 2:].reset_index(drop=True) for _, part in stack.groupby(".imp")]
    pd.testing.assert_frame_equal(tables[0], before)
    for table in tables[1:]:
        assert table.notna().all(axis=None)
        pd.testing.assert_frame_equal(table.where(before.notna()), before)
    assert len({table["body_mass_g"][3] for table in tables[1:]}) == 3
    cli("complete", PENGUINS, "--imputations", 3, "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet").isna(), stack.isna())


def test_a_saved_model_extends_and_predicts_labels(cli):
    frame = pd.read_csv(PENGUINS).rename("p{}".format).rename_axis("id")
    frame[:-2].to_csv("old.csv")
    frame.iloc[[200]].rename(lambda _: "new").assign(species=None).to_csv("new.csv")
    Path("pairs.csv").write_text("id,column\nnew,species\np3,body_mass_g\n")
    cli("complete", "old.csv", "--save", "old")
    cli("extend", "old", "new.csv", "--save", "new")
    species, mass = printed(cli("predict", "new", "pairs.csv", "--draws", 2))["prediction"]
    assert species == frame["species"].iloc[200]
    assert float(mass) == pytest.approx(matfill.load("new").predict("p3", "body_mass_g")[0])
    cli("predict", "new", "pairs.csv", "-o", "out.parquet")


def test_labels_pass_through_a_fit_of_numbers_only(cli):
    after = printed(cli("complete", PENGUINS, "--nuclear", "--penalty", 1))
    assert after.isna().sum()[lambda holes: holes > 0].to_dict() == {"sex": 11}


def test_a_matrix_file_gets_the_numbers_of_a_table_with_labels(cli):
    assert "without the columns 'species', 'island', 'sex'" in cli("complete", PENGUINS, "-o", "out.npy").stderr
    np.testing.assert_array_equal(np.load("out.npy"), printed(cli("complete", PENGUINS)).select_dtypes("number"))
