"""Evaluation, diagnosis and the report, on tables of mixed columns."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from problems import table

import matfill
from matfill.frames.containers import as_observations
from matfill.report.splits import held_out


def people(n=400):
    """`group` decides `size`, `grade` and `seen`, and `coin` is noise. A quarter of each but `seen` is missing."""
    rng = np.random.default_rng(0)
    group = rng.choice(3, n, p=[0.2, 0.5, 0.3])
    frame = pd.DataFrame(
        {
            "size": 100.0 * group + rng.normal(0, 10, n),
            "group": pd.Categorical.from_codes(group, ["a", "b", "c"]),
            "grade": pd.Categorical.from_codes(group, ["low", "mid", "high"], ordered=True),
            "coin": rng.choice(["heads", "tails"], n),
        }
    )
    frame = frame.mask(rng.permuted(np.tile(np.arange(n)[:, None] < n / 4, 4), axis=0))
    return frame.assign(seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(200 * group + rng.integers(30, size=n), "D"))


def test_labels_are_judged_beside_the_mode_and_numbers_beside_the_mean():
    result, entries = matfill.evaluate(people(), split="entry"), as_observations(people())
    held = held_out(entries, "entry", 0.2, None, np.random.default_rng(0))[0]
    train, test = (entries.take(mask).to_frame().groupby("col").value for mask in (~held, held))
    by = result.by_column
    assert by.type.tolist() == ["number", "category", "ordinal", "category", "date"]
    assert by.missing.tolist() == [0.25, 0.25, 0.25, 0.25, 0]
    assert by.baseline["group"] == pytest.approx(np.mean(test.get_group("group") != 1))
    assert by.baseline["size"] == pytest.approx(np.mean((test.get_group("size") - train.mean()["size"]) ** 2) ** 0.5)
    assert by.error["group"] < 0.1 < 0.35 < by.error["coin"]
    assert 7 < by.error["size"] == by.rmse["size"] < 30
    labels = by.loc[["group", "grade", "coin"]]
    assert labels[["rmse", "standardised", "coverage"]].isna().all(axis=None)
    assert result.labels == labels.held_out.sum()
    for name, column in ("matfill", "error"), ("column mode", "baseline"):
        assert result.misclassified[name] == pytest.approx(np.average(labels[column], weights=labels.held_out))
    assert result.coverage == pytest.approx(0.9, abs=0.08)
    assert "labels beat the column's mode" in result.verdict
    assert f"{result.misclassified['column mode']:.1%}" in repr(result).splitlines()[-1]
    assert json.loads(result.to_json(), parse_constant=pytest.fail)["by_column"][1]["rmse"] is None


def test_a_table_of_labels_alone(tmp_path):
    frame = people()[["group", "grade", "coin"]]
    result = matfill.write_report(frame, tmp_path / "page.html", layout="wide", row=False)
    assert (result.errors, result.coverage, result.labels) == ({}, None, result.held_out)
    assert result.verdict.startswith("The filled labels beat")
    assert "Calibration" not in (tmp_path / "page.html").read_text(encoding="utf-8")
    with pytest.raises(matfill.InputError, match="no column of numbers"):
        matfill.diagnose(frame, layout="wide", row=False)


def test_a_diagnosis_is_of_the_numbers():
    frame = pd.DataFrame(table(120, 30, rank=2, seen=0.8)[0]).add_prefix("c").assign(kind=["a", "b"] * 60)
    for model in None, matfill.complete(frame):
        with pytest.warns(matfill.MatfillWarning, match="numbers only: 'kind'"):
            diagnosis = matfill.diagnose(frame, model)
        assert (diagnosis.shape, diagnosis.rank) == ((120, 30), 2)


def test_the_page_of_a_table_goes_by_column_and_keeps_text_as_text(tmp_path):
    odd = '"><script>$\\frac$ \u8eab\u957f'
    frame = people().rename(columns={"size": odd})
    frame["group"] = frame.group.cat.rename_categories({"a": "<img src=x>"})
    frame["<b>remark"] = [None, *(f"a remark on person {at}" for at in range(1, len(frame)))]
    result = matfill.write_report(frame, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert not re.search("<script|<img src=x|<b>|degrees of freedom", page)
    assert "400 rows and 5 columns, with 400 missing cells (20.0%) in 4 columns" in page
    assert re.search("&lt;b&gt;remark</strong>: [a-z]", page)
    assert page.count("<figure>") == 4
    cells = re.findall("<td>(.*)</td>", page.split("<th>group</th>")[1].split("</tr>")[0])
    own = result.by_column.loc["group"]
    assert cells[:5] == ["category", "25.0%", str(own.held_out), f"{own.error:.1%} wrong", f"{own.baseline:.1%} wrong"]
    known = re.findall('title="known: (.*?)"', page.split("<strong>group</strong>")[1])[:3]
    assert known == [f"{share:.1%}" for share in frame.group.value_counts(normalize=True, sort=False)]


def test_the_page_of_a_matrix_has_its_diagnosis(tmp_path):
    matfill.write_report(table(100, 100, seen=0.2)[0], tmp_path / "page.html")
    assert "degrees of freedom of rank 3" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_held_out_cells_are_not_taken_to_lie_below_a_limit():
    data = table(200, 8, rank=2, seen=1)[0]
    data[data < -1.5] = np.nan
    result = matfill.evaluate(data, censored="low", split="entry")
    assert result.rmse < 0.6 * result.errors["column mean"].rmse
    assert matfill.diagnose(data, censored="low").entries == np.isfinite(data).sum()
