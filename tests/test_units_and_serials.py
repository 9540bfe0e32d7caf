"""Numbers with units, and dates as a spreadsheet counts them."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import matfill

PENGUINS = pd.read_csv(matfill.example("penguins"))
DAYS = pd.date_range("2024-03-25", periods=40)
SERIALS = 45376 + np.arange(40)
SIZES = np.where(np.arange(40) % 9 == 4, np.nan, np.round(5 + np.sin(np.arange(40) / 4), 2))


def with_unit(numbers, form):
    return numbers.map(form.format, na_action="ignore")


def read(tmp_path, frame, **options):
    frame.to_csv(tmp_path / "table.csv", index=False)
    return matfill.read(tmp_path / "table.csv", **options)


def printed(result, **options):
    return pd.read_csv(io.StringIO(result.stdout), **options)


@pytest.mark.parametrize("form", ["{} mm", "{}mm", "{}\u00a0\u00b5g/L", "{} \u00b0C", "{} m\u00b2", "{:,} kg/m3"])
@pytest.mark.parametrize("name", ["bill_length_mm", "body_mass_g"])
def test_numbers_with_one_unit_are_those_numbers(tmp_path, name, form):
    found = read(tmp_path, PENGUINS.assign(**{name: with_unit(PENGUINS[name], form)}))
    pd.testing.assert_frame_equal(found.to_frame(), read(tmp_path, PENGUINS).to_frame())


def test_fills_get_the_unit_and_the_decimal_mark(cli):
    PENGUINS.to_csv("bare.csv", index=False)
    lengths = with_unit(PENGUINS.bill_length_mm, "{} mm").str.replace(".", ",")
    PENGUINS.assign(bill_length_mm=lengths).to_csv("units.csv", sep=";", decimal=",", index=False)
    wanted = printed(cli("complete", "bare.csv"), dtype=str).bill_length_mm.str.replace(".", ",") + " mm"
    assert list(printed(cli("complete", "units.csv"), sep=";").bill_length_mm) == list(wanted)


def test_a_frame_with_units_is_filled_like_one_without():
    given = PENGUINS.assign(bill_length_mm=with_unit(PENGUINS.bill_length_mm, "{} mm"))
    filled = matfill.complete(given).fill(given[2:4]).bill_length_mm
    assert filled[2] == "40.3 mm"
    assert float(filled[3].removesuffix(" mm")) == pytest.approx(matfill.complete(PENGUINS).predict(3, filled.name)[0])


def test_a_limit_of_detection_may_have_the_unit(tmp_path):
    found = read(tmp_path, pd.DataFrame({"a": [1.5, 2.5, 3.5], "lead": ["0.4 mg/L", "<0.05 mg/L", "0.7 mg/L"]}))
    assert (list(found.values[found.cols == 1]), list(found.limits.values)) == ([0.4, 0.7], [0.05])


def test_few_values_with_a_unit_are_labels_and_distinct_ones_may_be_ids(tmp_path):
    found = read(
        tmp_path,
        pd.DataFrame({"time": np.arange(40) / 2, "drive": ["2WD", "4WD"] * 20, "size": SIZES}).assign(
            time=lambda each: with_unit(each.time, "{} h")
        ),
    )
    assert (list(found.types["drive"].levels), found.row_ids[1]) == (["2WD", "4WD"], "0.5 h")


def test_a_stray_word_among_numbers_with_a_unit_is_pointed_out(tmp_path):
    table = PENGUINS.assign(bill_length_mm=with_unit(PENGUINS.bill_length_mm, "{} mm").fillna("escaped"))
    with pytest.raises(matfill.InputError, match="line 5, column 'bill_length_mm': 'escaped' is not a number"):
        read(tmp_path, table)
    np.testing.assert_array_equal(read(tmp_path, table, missing="escaped").values, read(tmp_path, PENGUINS).values)


def test_numbers_in_several_units_are_not_fitted(tmp_path):
    lengths = with_unit(PENGUINS.bill_length_mm, "{} mm").replace("39.1 mm", "3.91 cm")
    found = read(tmp_path, PENGUINS.assign(bill_length_mm=lengths))
    assert "several units, 'cm', 'mm'" in found.passed["bill_length_mm"]
    with pytest.raises(matfill.InputError, match=r"'3\.75 kg' is not a number"):
        read(tmp_path, PENGUINS.astype({"body_mass_g": object}).replace({3750: "3.75 kg"}))


@pytest.mark.parametrize(
    ("serials", "last"), [(SERIALS, "2024-05-03"), (45376 + np.arange(40) / 24, "2024-03-26 15:00")]
)
def test_serials_under_the_name_date_are_a_time_axis(cli, serials, last):
    pd.DataFrame({"Date": np.round(serials, 6), "size": SIZES}).to_csv("table.csv", index=False)
    assert matfill.read("table.csv").row_ids[-1] == pd.Timestamp(last)
    filled = printed(cli("complete", "table.csv"))
    np.testing.assert_allclose(filled.Date, serials)
    np.testing.assert_allclose(filled["size"], 5 + np.sin(np.arange(40) / 4), atol=0.1)


@pytest.mark.parametrize("days", [SERIALS, DAYS.strftime("%Y%m%d").astype(int)])
def test_numbered_dates_in_a_long_parquet_file_are_filled(cli, days):
    pd.DataFrame({"date": days, "item": "a", "value": SIZES}).to_parquet("table.parquet")
    assert matfill.read("table.parquet").row_ids.equals(DAYS)
    assert printed(cli("complete", "table.parquet")).value.notna().all()


def test_other_numbers_are_no_dates(tmp_path):
    for name, numbers in ("order", SERIALS), ("day", SERIALS - 26_000):
        assert list(read(tmp_path, pd.DataFrame({name: numbers, "size": SIZES})).row_ids) == list(numbers)


def test_serials_among_dates_are_dates(tmp_path):
    hired = np.where(np.arange(40) % 3, SERIALS.astype(str), DAYS.strftime("%Y-%m-%d"))
    hired[5] = ""
    found = read(tmp_path, pd.DataFrame({"size": SIZES, "hired": hired}))
    assert list(found.types["hired"].decoded(found.values[found.cols == 1])) == list(DAYS.delete(5))


def test_serials_that_are_said_to_be_dates_are_filled_as_serials(cli):
    Path("table.csv").write_text(
        "a,hired\n" + "".join(f"{at}.5,{day if at != 7 else ''}\n" for at, day in enumerate(SERIALS))
    )
    assert printed(cli("complete", "table.csv", "--type", "hired=date"), dtype=str).hired[7] == "45383"
