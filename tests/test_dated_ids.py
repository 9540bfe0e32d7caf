"""Ids that are dates or periods, from frames and from files."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from problems import table

import matfill
from matfill.frames.containers import as_observations

DATA = pd.DataFrame(table(20, 4, rank=1, seen=0.8)[0], columns=list("abcd")).add(np.arange(20), axis=0).round(2)
DAYS, HOURS = pd.date_range("2024-03-25", periods=20), pd.date_range("2024-03-25 05:00", periods=20, freq="7h")
BERLIN = DAYS.tz_localize("Europe/Berlin")  # the clocks change among them
MONTHS, QUARTERS, WEEKS = (pd.period_range("2023-11", periods=20, freq=each) for each in "MQW")
SPELLINGS = {
    **{
        form: (DAYS.strftime(form), DAYS)
        for form in ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y")
    },
    **{form: (HOURS.strftime(form), HOURS) for form in ("%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M %p")},
    "Z": (HOURS.strftime("%Y-%m-%dT%H:%M:%SZ"), HOURS.tz_localize("UTC")),
    "one offset": (HOURS.strftime("%Y-%m-%dT%H:%M:%S+05:30"), HOURS.tz_localize("+05:30")),
    "two offsets": (BERLIN.astype(str), BERLIN.tz_convert("UTC")),
    **{form: (MONTHS.strftime(form), MONTHS) for form in ("%Y-%m", "%YM%m", "%m/%Y", "%b %Y", "%b-%y")},
    **{form: (QUARTERS.strftime(form), QUARTERS) for form in ("%YQ%q", "Q%q %Y")},
    "weeks": (WEEKS.start_time.strftime("%G-W%V"), WEEKS),
}


def layouts(ids):
    """Each frame, the side that has the dates, and how to read it."""
    wide = DATA.set_axis(ids).rename_axis("when")
    yield wide.reset_index(), 0, {}
    yield wide.T.rename_axis(index="sensor", columns=None).reset_index(), 1, {}
    yield wide.reset_index().melt("when", var_name="sensor"), 0, {"row": "when", "col": "sensor", "value": "value"}


def assert_same(found, wanted):
    assert (type(found), str(getattr(found, "tz", None))) == (type(wanted), str(getattr(wanted, "tz", None)))
    assert list(found) == list(wanted)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_becomes_a_time_index(tmp_path, spelling):
    text, wanted = SPELLINGS[spelling]
    for frame, side, roles in layouts(text):
        frame.to_csv(tmp_path / "t.csv", index=False)
        assert_same(matfill.read(tmp_path / "t.csv").ids[side], wanted)
        assert_same(as_observations(frame, **roles).ids[side], wanted)


@pytest.mark.parametrize("ids", [DAYS, DAYS.date, BERLIN, BERLIN.tz_convert("-03:30"), MONTHS])
def test_typed_dates_survive_the_fit_and_the_file(tmp_path, ids):
    wanted = DAYS if isinstance(ids, np.ndarray) else ids
    for frame, side, roles in layouts(ids):
        (model := matfill.complete(frame, **roles)).save(tmp_path / "m")
        loaded = matfill.load(tmp_path / "m")
        assert_same((model.row_ids, model.col_ids)[side], wanted)
        assert list((loaded.row_ids, loaded.col_ids)[side].astype(str)) == list(wanted.astype(str))
        pd.testing.assert_frame_equal(loaded.fill(frame), model.fill(frame))
        assert loaded.fill(frame).notna().all(axis=None)


def test_other_containers_and_formats(tmp_path):
    wide = next(layouts(BERLIN))[0]
    wide.to_parquet(tmp_path / "t.parquet")
    assert_same(matfill.read(tmp_path / "t.parquet").row_ids, BERLIN)
    assert_same(as_observations(pl.from_pandas(wide)).row_ids, BERLIN)
    assert_same(matfill.Observations(DAYS.date, ["a"] * 20, np.ones(20)).row_ids, DAYS)
    for frame, side, _ in layouts(HOURS):
        frame.to_excel(tmp_path / "t.xlsx", index=False)
        assert_same(matfill.read(tmp_path / "t.xlsx").ids[side], HOURS)
    DATA.set_axis(DAYS.strftime("%Y%m%d")).to_csv(tmp_path / "t.csv", index_label="Date")
    assert_same(matfill.read(tmp_path / "t.csv").row_ids, DAYS)


@pytest.mark.parametrize("spelling", ["%d.%m.%Y", "two offsets", "%b %Y"])
def test_a_filled_table_keeps_its_spelling_and_questions_may_use_it(cli, spelling):
    text, wanted = SPELLINGS[spelling]
    for frame, side, _ in layouts(text):
        frame.to_csv("t.csv", index=False)
        cli("complete", "t.csv", "-o", "out.csv", "--save", "m")
        model, cell = matfill.load("m"), slice(None, None, -1 if side else 1)
        for filled in pd.read_csv("out.csv"), model.fill(frame):
            assert filled.notna().all(axis=None)
            pd.testing.assert_frame_equal(filled.where(frame.notna()), frame)
        answer = model.predict(*(wanted[8], "a")[cell])[0]
        assert model.predict(*(text[8], "a")[cell])[0] == answer
        Path("pairs.csv").write_text(",".join((text[8], "a")[cell]))
        assert pd.read_csv(io.StringIO(cli("predict", "m", "pairs.csv").stdout))["prediction"][0] == pytest.approx(
            answer
        )


def test_text_in_other_tables_finds_the_dates():
    text = DAYS.strftime("%d.%m.%Y")
    wide = DATA.set_axis(text)
    features = pd.DataFrame({"level": DATA.mean(axis=1).fillna(0).to_numpy()}, text)
    by_text, by_date = (matfill.complete(wide, row_features=features.set_axis(ids)) for ids in (text, DAYS))
    np.testing.assert_array_equal(by_text.to_dense(), by_date.to_dense())
    assert matfill.Imputer(types={}).fit_transform(wide.T).notna().all(axis=None)


def test_day_and_month_in_doubt(cli):
    days = pd.date_range("2024-03-01", periods=10)
    frame = DATA[:10].set_axis(days.strftime("%d/%m/%Y")).rename_axis("day")
    frame.to_csv("t.csv")
    said = cli("complete", "t.csv", code=1).stderr
    assert "column 'day': the date '01/03/2024' could have its day or its month first" in said
    assert "--dayfirst or --monthfirst" in said
    assert cli("complete", "t.csv", "--dayfirst").stdout.splitlines()[1].startswith("01/03/2024,")
    assert_same(matfill.read("t.csv", dayfirst=True).row_ids, days)
    assert matfill.read("t.csv", dayfirst=False).row_ids[0] == pd.Timestamp("2024-01-03")
    assert list(matfill.read("t.csv", types={"day": "text"}).row_ids) == list(frame.index)
    with pytest.warns(matfill.MatfillWarning, match="taken for text.*day or its month first"):
        assert list(as_observations(frame).row_ids) == list(frame.index)


@pytest.mark.parametrize(
    "ids",
    [
        ["2001-02", "2002-03", "2003-04"],
        ["1.2.10", "1.3.11", "2.1.10"],
        ["10-11-12", "10-11-13", "10-11-14"],
        ["2024-01-01", "2024-01-02", "later"],
        ["2024-01-01", "2024-13-01", "2024-01-03"],
        ["13/01/2024", "01/13/2024", "02/02/2024"],
        ["May", "June", "July"],
    ],
)
def test_other_text_stays_text(ids):
    assert list(as_observations(DATA[:3].set_axis(ids)).row_ids) == ids


def test_a_filtered_frame_keeps_its_column_of_dates_as_the_axis():
    days = pd.DataFrame({"day": pd.date_range("2024", periods=90), "a": np.arange(90.0), "b": np.arange(90.0) ** 2})
    given = days[days.index % 9 > 0].assign(a=days.a.drop(40))
    model = matfill.complete(given)
    assert model.row_ids.equals(pd.Index(given.day)) and model.fill(given).a[40] == pytest.approx(40, abs=0.5)
