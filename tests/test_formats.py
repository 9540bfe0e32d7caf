"""Formats, archives and pipes, and workbooks that keep all but their holes."""

import bz2
import datetime
import gzip
import io
import lzma
import os
import threading
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from click.testing import CliRunner
from problems import table

import matfill
from matfill.cli.main import main

FRAME = pd.DataFrame(table(30, 4, rank=1, seen=0.8)[0].round(2), columns=list("abcd"))
FRAME.insert(0, "name", [f"Zoë {at}" for at in range(30)])
TEXT = FRAME.to_csv(index=False).encode()
WANTED = FRAME.set_index("name").stack().dropna().to_dict()


def entries(path, **options):
    return {(row, col): value for row, col, value in matfill.read(path, **options).to_frame().to_numpy()}


def saved(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def ods():
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        number = f' office:value-type="float" office:value="{value}"' * (value == value)
        return f"<table:table-cell{number}/>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in [FRAME, *FRAME.values])
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>',
        }
    )


FILES = {
    "T.CSV.GZ": lambda: gzip.compress(TEXT),
    "t.csv.bz2": lambda: bz2.compress(TEXT),
    "t.csv.XZ": lambda: lzma.compress(TEXT),
    "t.csv.zst": lambda: pa.compress(TEXT, "zstd", asbytes=True),
    "t.zip": lambda: zipped({"data/t.csv": TEXT, "__MACOSX/data/._t.csv": b"\0", ".DS_Store": b"\0"}),
    "book.zip": lambda: zipped({"t.xlsx": FILES["t.XLSX"]()}),
    "t.XLSX": lambda: saved(FRAME.to_excel, index=False, engine="xlsxwriter"),
    "t.ods": ods,
    "t.Parquet": lambda: saved(FRAME.to_parquet),
    "t.feather": lambda: saved(FRAME.to_feather),
    "t.dta": lambda: saved(FRAME.to_stata, write_index=False, version=118),
    "t.jsonl.gz": lambda: gzip.compress(saved(FRAME.to_json, orient="records", lines=True)),
}


@pytest.mark.parametrize("name", FILES)
def test_a_format_is_read_by_its_name_or_else_by_its_start(tmp_path, name):
    for path in tmp_path / name, tmp_path / "download":
        path.write_bytes(FILES[name]())
        assert entries(path) == WANTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", FRAME.to_json(), "is JSON, but not JSON Lines"),
        ("t.txt", FRAME.to_json(orient="records"), "is JSON"),
        ("t.SAV", "", "an SPSS file"),
        ("t.csv", "<!DOCTYPE html>\n<p>Sign in, please</p>", "HTML"),
        ("t.xyz", "\0\1", r"nor another format that matfill reads \(.xyz\)"),
        ("t.zip", zipped({"a.csv": TEXT, "b.csv": TEXT}), "must hold one file, but this has 'a.csv', 'b.csv'"),
        ("t.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n2 2 1,7\n", "line 3 .*'2 2 1,7'"),
    ],
    ids=lambda each: str(each)[:10],
)
def test_a_refusal_names_the_format(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(matfill.InputError, match=message):
        matfill.read(tmp_path / name)


def test_fortrans_exponents(tmp_path):
    (tmp_path / "m.mtx").write_text("%%MatrixMarket matrix array real general\n% 1D2\n3 1\n1.5D+02\n2d-1\n1.5-100\n")
    assert matfill.read(tmp_path / "m.mtx").values.tolist() == [150, 0.2, 1.5e-100]


def test_standard_input(cli):
    Path("t.csv").write_bytes(TEXT)
    for given in TEXT, gzip.compress(TEXT):
        assert CliRunner().invoke(main, ["complete", "-"], given).stdout == cli("complete", "t.csv").stdout


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_whose_first_line_is_read_twice(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["ann,bob\nbob,cy\nann,cy\ndan,ed\n"], daemon=True).start()
    assert len(matfill.read_games(pipe, a=1, b=2)) == 4


def test_games_that_are_still_to_be_played(tmp_path):
    (tmp_path / "g.csv").write_text("home,away,home_score,away_score\nA,B,1,0\nB,C,2,1\nC,A,,\n")
    with pytest.warns(matfill.MatfillWarning, match="1 game without a result, as in line 4"):
        assert len(matfill.read_games(tmp_path / "g.csv")) == 2


def test_json_lines_keep_their_text_and_digits(cli):
    given = FRAME.assign(day="2024-01-01T10:00", account=np.uint64(2**63 + 1))
    given.to_json("t.jsonl", orient="records", lines=True)
    cli("complete", "t.jsonl", "--ignore", "account", "-o", "out.jsonl")
    assert Path("out.jsonl").read_text("utf-8").count(f'"day": "2024-01-01T10:00", "account": {2**63 + 1}}}') == 30


def test_a_stata_column_with_labels_for_some_values(cli):
    given = FRAME.assign(smokes=[0, 1, 2, np.nan, 1] * 6)
    given.to_stata("t.dta", write_index=False, version=118, value_labels={"smokes": {0: "no", 1: "yes"}})
    cli("complete", "t.dta", "-o", "out.parquet")
    assert set(pd.read_parquet("out.parquet")["smokes"]) == {"no", "yes", "2.0"}


def test_aligned_text_stays_aligned(cli):
    Path("t.txt").write_text(text := FRAME[list("abcd")].to_string(na_rep="NA", col_space=7))
    filled = cli("complete", "t.txt").stdout
    assert "NA" not in filled
    assert list(map(len, filled.splitlines())) == list(map(len, text.splitlines()))


def test_a_parquet_folder(tmp_path):
    parts = {"user=007": {"item": [1, 2], "rating": [4, 5]}, "user=7": {"rating": [2.5], "item": [1]}}
    for key, columns in parts.items():
        (tmp_path / key).mkdir()
        pq.write_table(pa.table(columns), tmp_path / key / "part.parquet")
    assert entries(tmp_path) == {("007", 1): 4, ("007", 2): 5, ("7", 1): 2.5}
    (tmp_path / "user=007").rename(tmp_path / "user=8")
    assert list(matfill.read(tmp_path).row_ids) == [7, 8]
    pq.write_table(pa.table({"item": [3], "Rating": [1]}), tmp_path / "user=7" / "part.parquet")
    with pytest.raises(matfill.InputError, match=r"only one of the files .* 'Rating', 'rating'"):
        matfill.read(tmp_path)


def workbook(path, **options):
    """The table at B3, below a title and above its totals, beside a chart and a second sheet."""
    with xlsxwriter.Workbook(path, options) as book:
        book.add_worksheet("Read me").write("A1", "Measured in May")
        sheet, day = book.add_worksheet("Data"), book.add_format({"num_format": "dd.mm.yyyy"})
        sheet.write("B1", "Our survey")
        sheet.write_row("B3", [*FRAME, "day", "ok", "double"])
        for at, row in enumerate(FRAME.to_numpy(), 3):
            sheet.write_row(at, 1, [None if value != value else value for value in row])
            if at % 5:
                sheet.write_datetime(at, 6, datetime.date(2024, 1, at % 7 + 1), day)
                sheet.write_boolean(at, 7, bool(at % 2))
            sheet.write_formula(at, 8, f"=2*C{at + 1}", value="#N/A" if row[1] != row[1] else 2 * row[1])
        sheet.write("B34", "Total")
        sheet.write_formula("C34", "=SUM(C4:C33)", value=FRAME["a"].sum())
        (chart := book.add_chart({"type": "line"})).add_series({"values": "=Data!$C$4:$C$33"})
        sheet.insert_chart("L2", chart)


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_workbook_changes_only_in_its_holes_which_are_shaded(cli, from_1904):
    workbook("in.xlsx", date_1904=from_1904)
    assert "results of formulas, which are left" in cli("complete", "in.xlsx", "-o", "out.xlsx").stderr
    with zipfile.ZipFile("in.xlsx") as before, zipfile.ZipFile("out.xlsx") as after:
        changed = {name for name in before.namelist() if before.read(name) != after.read(name)}
    assert changed == {"xl/workbook.xml", "xl/styles.xml", "xl/worksheets/sheet2.xml"}
    for results in False, True:
        before, after = (openpyxl.load_workbook(name, data_only=results)["Data"] for name in ("in.xlsx", "out.xlsx"))
        for cell in (cell for row in after.iter_rows() for cell in row):
            hole = before[cell.coordinate].value is None and 3 < cell.row < 34 and cell.column > 1
            assert (cell.fill.fgColor.rgb == "FFFFF2CC") == hole
            assert cell.value is not None if hole else cell.value == before[cell.coordinate].value
    assert after["G6"].number_format == "dd.mm.yyyy"
    assert datetime.datetime(2024, 1, 1) <= after["G6"].value <= datetime.datetime(2024, 1, 7)
    assert (type(after["H6"].value), {cell.data_type for cell in after["C"][3:33]}) == (bool, {"n"})


def test_a_converted_workbook_keeps_its_types_and_says_what_it_leaves_out(cli):
    workbook("in.xlsx")
    said = cli("complete", "in.xlsx", "--ignore", "day", "-o", "out.parquet").stderr
    assert "without a title and a footer and the sheets 'Read me'" in said
    assert "".join(dtype.kind for dtype in pd.read_parquet("out.parquet").dtypes[1:]) == "ffffMbf"


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_without_results_are_neither_holes_nor_zeros(tmp_path, engine):
    FRAME.assign(e=[f"=B{at}*2" for at in range(2, 32)]).to_excel(tmp_path / "t.xlsx", index=False, engine=engine)
    with pytest.warns(matfill.MatfillWarning, match="no result for 30 formulas, as in F2"):
        assert entries(tmp_path / "t.xlsx") == WANTED


def test_a_merged_label_belongs_to_each_of_its_rows(tmp_path):
    pd.Series(WANTED, name="value").rename_axis(["user", "item"]).to_excel(tmp_path / "t.xlsx")
    assert entries(tmp_path / "t.xlsx") == WANTED


def test_a_new_workbook_holds_as_text_what_a_cell_cannot(cli):
    extras = {
        "zoned": pd.date_range("2024-03-30", periods=30, tz="Europe/Berlin"),
        "account": 2**60 + 1,
        "tags": [["x", "y"]] * 30,
        "third": 0.1 + 0.2,
        "single": np.float32(0.1),
    }
    FRAME.assign(**extras).to_parquet("in.parquet")
    cli("complete", "in.parquet", "-o", "out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet[2][5:]] == [
        "2024-03-30 00:00:00+01:00",
        str(2**60 + 1),
        '["x", "y"]',
        0.1 + 0.2,
        0.1,
    ]
    assert [cell.fill.fgColor.rgb == "FFFFF2CC" for cell in sheet["B"][1:]] == FRAME["a"].isna().tolist()


def test_a_fault_in_a_workbook_is_placed_by_its_row(tmp_path):
    FRAME.astype({"b": object}).assign(b=["refused", *FRAME.b[1:]]).to_excel(tmp_path / "table.xlsx", index=False)
    with pytest.raises(matfill.InputError, match="row 2, column 'b': 'refused' is not a number"):
        matfill.read(tmp_path / "table.xlsx")
