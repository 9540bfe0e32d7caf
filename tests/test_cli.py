import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import long, planted, table
from python_calamine import CalamineWorkbook

import matfill

DATA = table(40, 6, rank=2, seen=0.8)[0].round(3)


@pytest.fixture
def wide(cli):
    frame = pd.DataFrame(DATA, pd.Index([f"{i:03d}" for i in range(40, 0, -1)], name="id"), list("fedcba"))
    frame.insert(2, "note", ["=1+1", "a, b", "", "NA", *(f"note {at}" for at in range(36))])
    frame.to_csv("wide.csv", float_format="%.4f")
    return frame


@pytest.fixture
def ratings(cli):
    long(DATA).to_csv("long.csv", index=False)
    Path("pairs.csv").write_text("user,item\nr0003,c0001\nr0001,c0002\n")
    return matfill.complete(DATA).predict_with_interval([3, 1], [1, 2])


def as_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_a_wide_file_changes_only_in_its_holes(cli, wide):
    output = cli("complete", "wide.csv", "-o", "out.csv").output
    assert "wide: row ids from 'id'" in output
    assert "passed through: 'note'" in output
    before, after = as_text("wide.csv"), as_text("out.csv")
    pd.testing.assert_frame_equal(after.where(before != "", ""), before)
    values = wide.drop(columns="note")
    np.testing.assert_allclose(after[values.columns].astype(float), matfill.complete(values).fill(values), atol=5.1e-5)
    assert cli("complete", "wide.csv").stdout == Path("out.csv").read_text()


def test_output_formats(cli, wide):
    for name in "out.csv", "out.tsv.gz", "out.parquet", "out.xlsx", "out.npy", "out.mtx":
        cli("complete", "wide.csv", "-o", name)
        np.testing.assert_allclose(matfill.read(name).values, matfill.read("out.csv").values, rtol=1e-8)
    first = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[1]
    assert (first[0], first[3]) == ("040", "=1+1")


def test_semicolons_come_back_as_semicolons(cli, wide):
    wide.to_csv("de.csv", sep=";", decimal=",")
    cli("complete", "de.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv", sep=";", decimal=",")["a"].dtype == float


def test_a_matrix_file(cli):
    np.save("m.npy", DATA)
    cli("complete", "m.npy", "-o", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), matfill.complete(DATA).fill(DATA))


def test_long_file_at_pairs_and_from_a_saved_model(cli, ratings):
    cli("complete", "long.csv", "--at", "pairs.csv", "-o", "out.csv", "--save", "m.matfill")
    result = pd.read_csv("out.csv")
    assert list(result) == ["user", "item", "prediction", "low", "high"]
    np.testing.assert_allclose(result.iloc[:, 2:].T, ratings)
    for text in (
        "item;user\nc0001;r0003\nc0002;r0001\n",
        "r0003,c0001\nr0001,c0002\n",
        "a,b\nr0003,c0001\nr0001,c0002\n",
    ):
        Path("pairs.csv").write_text(text)
        np.testing.assert_allclose(
            pd.read_csv(io.StringIO(cli("predict", "m.matfill", "pairs.csv").stdout)).iloc[:, 2:].T, ratings
        )


def test_pairs_are_read_in_the_models_type(cli):
    matfill.complete(matfill.Observations(["1", "1", "2", "x"], [1, 2, 2, 2], [1, 4, 2, 3])).save("m")
    Path("pairs.csv").write_text("1,2\n2,1\n")
    result = cli("predict", "m", "pairs.csv")
    assert len(result.stdout.splitlines()) == 3
    assert "not in the data" not in result.stderr
    Path("pairs.csv").write_text("1,2\n3,1\n")
    assert "Warning: not in the data" in cli("predict", "m", "pairs.csv").stderr
    Path("pairs.csv").write_text("1,2\n2,1\n2,1\n2,b\n")
    assert "line 4" in cli("predict", "m", "pairs.csv", code=1).stderr


def test_fitting_flags_match_the_library(cli, wide):
    features = pd.DataFrame({"size": np.nanmean(DATA, axis=1), "kind": ["p", "q"] * 20}, wide.index)
    features.to_csv("rows.csv")
    cli(
        "complete",
        "wide.csv",
        "--save",
        "m",
        "--row-features",
        "rows.csv",
        "--rank",
        1,
        "--bounds",
        "-9:9",
        "--bounds",
        "a=none",
    )
    bounds = dict.fromkeys("bcdef", (-9, 9)) | {"a": None}
    expected = matfill.complete(wide, ignore=["note"], row_features=features, rank=1, bounds=bounds)
    np.testing.assert_allclose(matfill.load("m").to_dense(), expected.to_dense(), atol=1e-6)


def test_evaluate(cli, wide):
    result = json.loads(cli("evaluate", "wide.csv", "--json").stdout)
    assert result["errors"]["matfill"]["rmse"] == matfill.evaluate(wide, ignore=["note"]).rmse
    assert result["errors"]["matfill"]["rmse"] < 0.7 * result["errors"]["column mean"]["rmse"]
    assert "baseline: offsets" in cli("evaluate", "wide.csv").stdout


def test_demo_fills_the_penguins(cli):
    printed = cli("demo", "-o", "filled.csv").stdout
    assert printed.index("Palmer penguins") < printed.index("19 filled cells") < printed.index("BenchPress")
    assert "The fills beat the column's mean" in printed
    filled = pd.read_csv("filled.csv")
    assert filled.count().sum() == 344 * 8
    assert 4500 < filled["body_mass_g"][271] < 5700  # a Gentoo, of which nothing was measured


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["complete", "bad.csv", "-o", "old.csv"], "bad.csv: line 3, column 'a': 'inf' is infinite"),
        (["complete", "long.csv", "-o", "old.csv"], "list the cells you want with --at"),
        (["complete", "wide.csv", "-o", "wide.csv"], "is also an input"),
        (["complete", "wide.csv", "-o", "old.csv", "--save", "old.csv"], "another output"),
        (["complete", "wide.csv", "-o", "old.csv", "--save", "nowhere/m"], "does not exist"),
        (["complete", "wide.csv", "-o", "out.doc"], "must end in"),
        (["complete", "wide.csv", "-o", "old.csv", "--rank", 50], "--rank is 50"),
        (["complete", "wide.csv", "-o", "old.csv", "--row-features", "pairs.csv"], "no id of --row-features"),
        (["predict", "wide.csv", "pairs.csv", "-o", "old.csv"], "not a matfill model"),
    ],
)
def test_errors_name_the_cause_and_touch_no_file(cli, wide, ratings, arguments, message):
    Path("bad.csv").write_text("id,a,b\nx,1,\ny,inf,2\n")
    Path("old.csv").write_text("precious")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in cli(*arguments, code=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "matfill", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "complete" in result.stdout
    assert "numpy" not in result.stderr


@pytest.mark.parametrize(("name", "flag"), [("skew", "skew"), ("semidefinite", "psd"), ("rectangular", "rectangular")])
def test_structures(cli, name, flag):
    _, data, truth = planted(name, 2, 0.5)
    np.save("m.npy", data)
    cli("complete", "m.npy", "-o", "out.npy", "--structure", flag, "--solver", "gauss-newton", "--rank", 2)
    np.testing.assert_allclose(np.load("out.npy"), truth, atol=1e-9)


def test_subspace_bases_by_id_or_in_order(cli):
    structure, data, truth = planted("subspace", 2, 0.5)
    long(data[:30]).to_csv("long.csv", index=False)
    pd.DataFrame(structure.bases[0], pd.Index([f"r{i:04d}" for i in range(40)], name="user"))[::-1].add_prefix(
        "u"
    ).to_csv("left.csv")
    np.savetxt("right.csv", structure.bases[1], delimiter=",")
    cli("complete", "long.csv", "--save", "m", "--structure", "subspace", "--left", "left.csv", "--right", "right.csv")
    np.testing.assert_allclose(matfill.load("m").to_frame().sort_index(), truth, atol=1e-9)
    assert "--left" in cli("complete", "long.csv", "--save", "m", "--structure", "subspace", code=1).stderr


def test_nuclear(cli, wide):
    Path("ones.csv").write_text("a,b,c\n1,1,\n1,1,1\n1,1,1\n")
    result = cli("complete", "ones.csv", "--nuclear")
    assert result.stdout == "a,b,c\n1,1,1\n1,1,1\n1,1,1\n"
    assert "optimal and unique" in result.stderr
    assert "on held-out entries" in cli("complete", "wide.csv", "--nuclear", "--penalty", "auto").stderr
    assert "nuclear" in cli("evaluate", "wide.csv", "--nuclear", "--penalty", 1).stdout
    assert "--rank does not go with --nuclear" in cli("complete", "wide.csv", "--nuclear", "--rank", 2, code=1).stderr


@pytest.mark.parametrize("name", ["plain", 'a "quoted", name'])
def test_text_comes_back_quoted_only_where_it_must_be(cli, name):
    pd.DataFrame(DATA, [name, *(f"r{at}" for at in range(1, len(DATA)))]).add_prefix("c").to_csv("in.csv")
    cli("complete", "in.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv", index_col=0).index[0] == name
    assert Path("out.csv").read_text().count('"') == Path("in.csv").read_text().count('"')
