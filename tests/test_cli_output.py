"""What the commands write, and how they fail when the environment does."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import long, table

import matfill

DATA = table(30, 5, rank=1, seen=0.8)[0].round(2)
FRAME = pd.DataFrame(DATA, pd.Index([f"Łódź {at}" for at in range(30)], name="town"), list("abcde"))
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")


def command(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, "-m", "matfill", *arguments], check=False, **options)


def test_fills_are_listed_with_their_intervals(cli):
    FRAME.to_csv("t.csv")
    cli("complete", "t.csv", "-o", "out.csv", "--fills", "fills.csv")
    fills, filled = pd.read_csv("fills.csv", index_col=["town", "col"]), pd.read_csv("out.csv", index_col=0).stack()
    assert list(fills.index) == list(filled.index[np.isnan(DATA).ravel()])
    np.testing.assert_allclose(fills["prediction"], filled[fills.index], atol=0.0051)
    assert ((fills["low"] < fills["prediction"]) & (fills["prediction"] < fills["high"])).all()
    np.save("m.npy", DATA)
    cli("complete", "m.npy", "--fills", "fills.parquet")
    np.testing.assert_array_equal(pd.read_parquet("fills.parquet").iloc[:, :2], np.argwhere(np.isnan(DATA)))


def test_fills_are_spelt_with_their_columns_signs(cli):
    forms = {"a": "{:.1f}%", "b": "${:,.2f}", "c": "{:,.0f} €"}
    spelt = {name: (5000 + 77.7 * FRAME[name]).map(form.format, na_action="ignore") for name, form in forms.items()}
    FRAME.assign(**spelt, notes=None, allergy="None").to_csv("t.csv")
    filled = pd.read_csv(io.StringIO(cli("complete", "t.csv").stdout), keep_default_na=False)
    for name, pattern in {
        "a": r"\d{4}\.\d%",
        "b": r"\$\d,\d{3}\.\d\d",
        "c": r"\d,\d{3} €",
        "notes": "",
        "allergy": "None",
    }.items():
        assert filled[name].str.fullmatch(pattern).all()


def test_fills_of_large_numbers_keep_the_digits_that_vary(cli):
    (FRAME / 10 + 1.7e9).to_csv("t.csv", float_format="%.3f")
    filled = pd.read_csv(io.StringIO(cli("complete", "t.csv").stdout), index_col=0)
    np.testing.assert_allclose(10 * (filled - 1.7e9), matfill.complete(FRAME).fill(FRAME), atol=0.05)


def test_the_encoding_holds_for_all_of_a_commands_files(cli):
    FRAME.to_csv("t.csv", encoding="cp1250")
    Path("pairs.csv").write_text("Łódź 3,a\n", "cp1250")
    assert "--encoding cp1252" in cli("complete", "t.csv", code=1).stderr
    assert "Łódź 3,".encode("cp1250") in cli("complete", "t.csv", "--encoding", "cp1250").stdout_bytes
    assert "Łódź 3,a," in cli("complete", "t.csv", "--encoding", "cp1250", "--at", "pairs.csv").stdout
    assert "no encoding that Python knows" in cli("complete", "t.csv", "--encoding", "ansi?", code=1).stderr


def test_ids_in_flags_match_exactly(cli):
    ids = 9148955329465700000 + np.arange(30)
    matfill.complete(pd.DataFrame(DATA, ids)).save("m")
    row = ids[np.isnan(DATA).any(axis=1)][1]
    result = cli("recommend", "m", "--for-row", row)
    assert result.stdout.splitlines()[1].startswith(f"{row},")
    assert "Warning" not in result.stderr


def test_a_composed_or_converted_csv_runs_no_formula(cli):
    runs, stays = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-x"], ["@ann", "-5", "+1.5e3", "-$5", "-", "a=b"]
    frame = FRAME.set_axis([*runs, *stays, *FRAME.index[12:]]).rename(columns={"a": "=a"}).rename_axis("id")
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv")
    converted, same = (pd.read_csv(io.StringIO(cli("complete", name).stdout)) for name in ("t.parquet", "t.csv"))
    assert list(converted["id"][:12]) == [*(f"'{text}" for text in runs), *stays]
    assert (converted.columns[1], converted.iloc[:, 1].dtype) == ("'=a", float)
    assert (same.columns[1], list(same["id"])) == ("=a", list(frame.index))

    cli("complete", "t.parquet", "--save", "m")
    Path("pairs.csv").write_text("id,col\n'=1+1,b\n")
    result = cli("predict", "m", "pairs.csv")
    assert result.stdout.splitlines()[1].startswith("'=1+1,b,")
    assert "Warning" not in result.stderr


def test_a_table_without_holes_is_pointed_out(cli):
    long(DATA).set_axis(["who", "what", "stars"], axis=1).assign(paid=1.5, hours=2.5).to_csv("t.csv", index=False)
    assert "no holes to fill. If it is long" in cli("complete", "t.csv").stderr


def test_an_ascii_locale(cli):
    FRAME.rename(columns={"a": "größe"}).assign(größe=None).to_csv("t.csv")
    plain = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    result = command("complete", "t.csv", env=plain)
    assert result.stdout == cli("complete", "t.csv").stdout_bytes
    assert rb"gr\xf6\xdfe" in result.stderr


@posix
def test_files_are_written_though_nothing_can_be_printed(cli):
    FRAME.to_csv("t.csv")
    closed, pipe = os.pipe()
    os.close(closed)
    result = command("complete", "t.csv", "-o", "out.csv", stdout=pipe)
    os.close(pipe)
    assert (result.returncode, result.stderr) == (1, b"")
    assert pd.read_csv("out.csv").notna().all(axis=None)


@posix
@pytest.mark.parametrize(
    "name", ["out.csv", "out.csv.zst", "out.xlsx", "out.parquet", "out.feather", "out.npy", "out.mtx"]
)
def test_a_full_disk(cli, name):
    import resource

    FRAME.to_csv("t.csv")
    cli("complete", "t.csv", "-o", name)
    before, limits = Path(name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        said = cli("complete", "t.csv", "-o", name, code=1).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"{name}: File too large" in said
    assert (sorted(os.listdir()), Path(name).read_bytes()) == ([name, "t.csv"], before)


@posix
def test_sigterm_leaves_no_temporary_file(tmp_path):
    script = """
import os, pathlib, signal
from matfill.atomic import replacing
with replacing(pathlib.Path("a")), replacing(pathlib.Path("b")):
    os.kill(os.getpid(), signal.SIGTERM)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == -signal.SIGTERM
    assert not os.listdir(tmp_path)
