import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import matfill

LONG = "user,item,rating\n007,a,3.5\n007,b,4\n12,a,1\n12,c,2.25\nNA,b,5\nNA,c,-1\n"
LONG_ENTRIES = {("007", "a", 3.5), ("007", "b", 4), ("12", "a", 1), ("12", "c", 2.25), ("NA", "b", 5), ("NA", "c", -1)}
WIDE = "city,2019,2020,2021\nBern,1.5,,3\nKöln,,2.5,4.25\nOslo,7,8.5,\nRiga,1.25,6.5,2.5\n"
WIDE_ENTRIES = {("Bern", 2019, 1.5), ("Bern", 2021, 3), ("Köln", 2020, 2.5), ("Köln", 2021, 4.25), ("Oslo", 2019, 7)}
WIDE_ENTRIES |= {("Oslo", 2020, 8.5), ("Riga", 2019, 1.25), ("Riga", 2020, 6.5), ("Riga", 2021, 2.5)}


@pytest.fixture
def read(tmp_path):
    def run(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return entries(matfill.read(tmp_path / name, **options))

    return run


def entries(observations):
    return set(observations.to_frame().itertuples(index=False, name=None))


def marked(text, mark):
    return text.replace(",,", f",{mark},").replace(",\n", f",{mark}\n")


SPELLINGS = {
    "clean": lambda text: text,
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "spaces": lambda text: marked(text, "NA").replace(",", "   "),
    "colons": lambda text: text.replace(",", "::"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows": lambda text: text.replace("\n", "\r\n"),
    "title": lambda text: "Exported on Monday, by us\n\n" + text,
    "padded title": lambda text: "Our data" + "," * text.split("\n")[0].count(",") + "\n" + text,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n", 2) + ",,\n,,,\n  \n",
    "padded": lambda text: text.replace(",", " , "),
    "quoted": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "Mac": lambda text: text.replace("\n", "\r"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "separator after the data": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "separator after the header": lambda text: text.replace("\n", ",\n", 1),
    "separator after some lines": lambda text: text.replace("5\n", "5,\n"),
    "footnote": lambda text: text + "Source: our survey" + "," * text.split("\n")[0].count(",") + "\n",
    "short footnotes": lambda text: text + "\nPreliminary figures\n* rounded\n",
    "units": lambda text: text.replace("\n", "\n" + "," * text.split("\n")[0].count(",") + "kg\n", 1),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    **{mark: lambda text, mark=mark: marked(text, mark) for mark in ["NA", "N/A", "NaN", "null", "?", "-"]},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("text", "expected"), [(LONG, LONG_ENTRIES), (WIDE, WIDE_ENTRIES)], ids=["long", "wide"])
def test_files_as_people_save_them(read, text, expected, spelling):
    assert read(SPELLINGS[spelling](text)) == expected


def test_formats(read, tmp_path):
    assert read(gzip.compress(LONG.encode()), "t.csv.gz") == LONG_ENTRIES
    assert read(gzip.compress(WIDE.replace(",", "\t").encode()), "t.tsv.gz") == WIDE_ENTRIES
    long = pd.DataFrame(sorted(LONG_ENTRIES), columns=["user", "item", "rating"])
    wide = pd.DataFrame(WIDE_ENTRIES).pivot(index=0, columns=1, values=2).rename_axis(index="city", columns=None)
    long.to_parquet(tmp_path / "long.parquet")
    long.to_excel(tmp_path / "long.xlsx", index=False)
    wide.to_parquet(tmp_path / "wide.parquet")
    wide.to_excel(tmp_path / "wide.xlsx", startrow=2, startcol=1)
    for name, expected in ("long", LONG_ENTRIES), ("wide", WIDE_ENTRIES):
        assert entries(matfill.read(tmp_path / f"{name}.parquet")) == expected
        assert entries(matfill.read(tmp_path / f"{name}.xlsx")) == expected

    np.save(tmp_path / "m.npy", [[0, np.nan], [2, 99]])
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(([0.0, 2, 4], ([0, 1, 1], [0, 0, 0])), (2, 3)))
    assert entries(matfill.read(tmp_path / "m.npy", missing=99)) == {(0, 0, 0), (1, 0, 2)}
    assert entries(matfill.read(tmp_path / "m.mtx")) == {(0, 0, 0), (1, 0, 2), (1, 0, 4)}
    assert matfill.read(tmp_path / "m.mtx").shape == (2, 3)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1::10::5::978300760\n1::11::3::978302109\n2::10::4::978301968\n", {}, {(1, 10, 5), (1, 11, 3), (2, 10, 4)}),
        ("1 2 3\n1 3 4\n2 2 1\n", {}, {(1, 2, 3), (1, 3, 4), (2, 2, 1)}),
        (",u,i,r\n0,a,x,1\n1,a,y,2\n2,b,x,3\n", {}, {("a", "x", 1), ("a", "y", 2), ("b", "x", 3)}),
        ("Rating,User,Item\n1,a,x\n2,a,y\n", {}, {("a", "x", 1), ("a", "y", 2)}),
        ("day,item,rating,user\n2020-01-01,x,1,a\n2020-01-02,y,2,a\n", {}, {("a", "x", 1), ("a", "y", 2)}),
        (
            "a;b;town\n1\u00a0268,5;;敞悲\n\u22122;3;Köln\n",
            {},
            {("敞悲", "a", 1268.5), ("Köln", "a", -2), ("Köln", "b", 3)},
        ),
        ("1.5,,2\n,3.5,4\n", {}, {(0, 0, 1.5), (0, 2, 2), (1, 1, 3.5), (1, 2, 4)}),
        ("a,b\n1.5,\n,\n2.5,3\n", {}, {(0, "a", 1.5), (2, "a", 2.5), (2, "b", 3)}),
        (",0,1\n0,1.5,\n1,,2\n", {}, {(0, 0, 1.5), (1, 1, 2)}),
        ('"a","b"\n"x",1,NA\n"y",2,3\n', {}, {("x", "a", 1), ("y", "a", 2), ("y", "b", 3)}),
        ("id,team,a,b\nx,red,1,\ny,blue,99,2\n", {"missing": 99}, {("x", "a", 1), ("y", "b", 2)}),
        ("id,a,b\nx,1,5\ny,,2\n", {"ignore": "B"}, {("x", "a", 1)}),
        ('id,a,b\nx,"1,234.5",\ny,"2,000",2\n', {}, {("x", "a", 1234.5), ("y", "a", 2000), ("y", "b", 2)}),
        ("id;a;b\nx;1,234;\ny;;2\n", {"decimal": ","}, {("x", "a", 1.234), ("y", "b", 2)}),
        ('id,a,b\nx,941,\ny,"1,207",2\n', {}, {("x", "a", 941), ("y", "a", 1207), ("y", "b", 2)}),
        ("id;a;b\nx;941;\ny;1.207;2\n", {"decimal": ","}, {("x", "a", 941), ("y", "a", 1207), ("y", "b", 2)}),
        ("id;a;b\nx;12,5 %;\ny;-1 %;1.200,5 €\n", {}, {("x", "a", 12.5), ("y", "a", -1), ("y", "b", 1200.5)}),
        ('id,a,b\nx,-$5,\ny,"($1,000.5)",₹2\n', {}, {("x", "a", -5), ("y", "a", -1000.5), ("y", "b", 2)}),
        ("id,5%,95%\nx,1.5,\ny,2,3\n", {}, {("x", "5%", 1.5), ("y", "5%", 2), ("y", "95%", 3)}),
        ("u,i,ok\na,x,TRUE\na,y,false\nb,x,True\n", {}, {("a", "x", 1), ("a", "y", 0), ("b", "x", 1)}),
        ("id,1990,1991,1992,1993,1994,1995\nx" + ",1980" * 6, {}, {("x", year, 1980) for year in range(1990, 1996)}),
        ("1.5,,2,\n,3.5,4,\n", {}, {(0, 0, 1.5), (0, 2, 2), (1, 1, 3.5), (1, 2, 4)}),
        ("東京,1.5,\n京都,,2.5\n".encode("cp932"), {"encoding": "cp932"}, {("東京", 0, 1.5), ("京都", 1, 2.5)}),
        ("id,a,b\né,1,\ny,,2\n".encode("utf-8-sig"), {"encoding": "cp1252"}, {("é", "a", 1), ("y", "b", 2)}),
        ("u,i,p,q\na,x,1,5\na,y,2,6\n", {"value": "q"}, {("a", "x", 5), ("a", "y", 6)}),
        ("u,i,r,w\na,x,1,5\na,y,2,6\n", {"weights": "w"}, {("a", "x", 1, 5), ("a", "y", 2, 6)}),
    ],
)
def test_layouts(read, text, options, expected):
    assert read(text, **options) == expected


def test_late_cells_are_not_misread(read):
    found = read("u,i,r\n" + "".join(f"{i // 2},{i % 7},1\n" for i in range(50_000)) + "007,1,3.5\n")
    assert {("007", 1, 3.5), ("7", 1, 1)} <= found


@pytest.mark.parametrize(
    "below",
    [
        "Total,9.75,17.5,9.75",
        "Total,,17.5,\nMean,3.25,5.8,3.25\nSD,3,3,1",
        "Average,3.25,5.8,",
        "Summe,9.75,17.5,9.75",
        ",9.75,17.5,9.75",
        ",,,\nProvisional data,,,\nx,,,",
        "Figures are provisional,,,",
        "Source:,our survey,,",
    ],
)
def test_totals_and_notes_are_no_rows(tmp_path, below):
    (tmp_path / "t.csv").write_bytes(f"{WIDE}{below}\n".encode())
    assert list(matfill.read(tmp_path / "t.csv").row_ids) == ["Bern", "Köln", "Oslo", "Riga"]


@pytest.mark.parametrize("last", ["Rome,,,", "New South Wales,,,", "Mean,9,1,1", "(other),1,,", "Rome, 9.75, 1, 2"])
def test_a_last_row_that_is_no_note_stays(tmp_path, last):
    (tmp_path / "t.csv").write_bytes(f"{WIDE}{last}\n".encode())
    assert matfill.read(tmp_path / "t.csv").row_ids[-1] == last.split(",")[0]


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("a,b\n1.5,\n2.5,3\n,\n,\n", (2, 2)),
        ("a,b\n1.5,\n,\n2.5,3\n,\n", (4, 2)),
        ("a,b,notes,allergy\n1.5,,,None\n2.5,3,,None\n", (2, 2)),
        ("id,2024-01-01,2024-01-02,2024-01-03\nx,1.5,,2\ny,2.5,,\n", (2, 3)),
        (",x,y\nx,1.5,\ny,2.5,\n", (2, 2)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_empty_rows_and_columns_count_only_where_they_have_a_place(tmp_path, text, shape):
    (tmp_path / "t.csv").write_text(text)
    assert matfill.read(tmp_path / "t.csv").shape == shape


def test_a_very_long_cell(read):
    assert len(read(f'id,a,b,note\nx,1,,"{"word, " * 50_000}"\ny,,2,other\n')) == 2


def test_codes_are_labels(tmp_path):
    lines = (f"{at / 2},0{2100 + at % 2},{10**17 + at % 3}\n" for at in range(12))
    (tmp_path / "t.csv").write_text("x,zip,account\n" + "".join(lines))
    found = matfill.read(tmp_path / "t.csv")
    assert list(found.types["zip"].levels) == ["02100", "02101"]
    assert found.values[found.cols == 2].tolist() == [0, 1, 2] * 4


def test_error_values_are_holes_and_are_pointed_out(read):
    with pytest.warns(matfill.MatfillWarning, match="#DIV/0! .line 2, column '2020'"):
        assert read(WIDE.replace("1.5,,", "1.5,#DIV/0!,")) == WIDE_ENTRIES


def test_lookalike_ids_are_reported(read):
    with pytest.warns(matfill.MatfillWarning, match="'Ann', 'ann'"):
        assert len(read("u,i,r\nAnn,x,1\nann,x,2\nAnn,y,3\n")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("user,item,rating\n", "no entries"),
        (LONG + "x,y,high\n", "line 8, column 'rating': 'high' is not a number"),
        ("Title\n\n" + LONG + "\nx,y,inf\n", "line 11, column 'rating': 'inf' is infinite"),
        (LONG + ",y,1\n", "line 8, column 'user': the id is missing"),
        (LONG + "x,y,1\n" * 40 + "x,y,1,2\n", "line 48 has 4 cells"),
        (WIDE.replace("Oslo,7,", "Oslo,"), "line 4 has 3 cells"),
        (WIDE.replace("Oslo", "Bern").replace("city", "id"), "more than one row has the id 'Bern'"),
        (WIDE.replace("Oslo", "Note: from here on by hand\nOslo"), "line 4 has 1 cell"),
        (WIDE + "Rome,1.5", "line 6 has 2 cells"),
        (LONG + 'x,y,"1\nx,z,2\n', "line 8 opens a quote that is never closed"),
        (WIDE.encode("cp1252"), r'line 3 is not UTF-8: K.xf6ln,,2.5,4.25\n.*`encoding="cp1252"`'),
        (WIDE.encode("utf-16-le"), "not text.*utf-16-le"),
        ("id;a;b\nx;941;\ny;1.207;2\n", "point in '1.207' .line 3.*decimals or thousands.*`decimal=`"),
        ("id\ta\tb\nx\t941\t\ny\t1.207\t2\n", "decimals or thousands"),
        ("id,a,b\nx,$5,\ny,€6,2\n", r"line 3, column 'a': '€6' is not in the unit of '\$5'"),
        ("id,a,b\nx,50%,\ny,0.3,2\n", "'0.3' is not in the unit of '50%'"),
        ("id;a;b\nx;1,234;\ny;;2\n", "decimals or thousands.*`decimal=`"),
        ("id;a;b\nx;1,5;\ny;;2.5\n", "decimal point.*decimal comma"),
        ("u,i,p,q\na,x,1,5\na,y,2,6\n", "could be long.*`value=`"),
        ("2019,2020,2021\n2018,,2025\n2030,2010,\n", "header or data.*`header=`"),
        (b"\x00\x01\x02\xff" * 50, "not text"),
    ],
)
def test_bad_files(read, text, message):
    with pytest.raises(matfill.InputError, match=f"table.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    "end", ["parquet", "xlsx", "xls", "ods", "npy", "mtx", "gz", "xz", "zst", "bz2", "zip", "feather", "jsonl", "dta"]
)
def test_damaged_files(read, end):
    with pytest.raises(matfill.InputError, match=f"t.{end}"):
        read(LONG, f"t.{end}")


def test_names_that_seldom_recur_are_no_ids_of_a_long_table(tmp_path):
    rows = [f"F{at % 11},L{at % 10},{'ab'[at % 2]},{'xyz'[at % 3]},{at / 4}\n" for at in range(13)]
    (tmp_path / "staff.csv").write_text("first,last,status,subject,share\n" + "".join([*rows[:6], ",,,,\n", *rows[6:]]))
    found = matfill.read(tmp_path / "staff.csv")
    assert list(found.col_ids) == ["status", "subject", "share"]
    assert len(found.row_ids) == 13  # the empty row is nobody


def test_many_columns_of_numbers_without_a_header_are_wide(tmp_path):
    np.savetxt(tmp_path / "table.csv", np.random.default_rng(0).integers(30, size=(200, 8)), "%d", ",")
    assert matfill.read(tmp_path / "table.csv").shape == (200, 8)


@pytest.mark.parametrize(("late", "wanted"), [("007", "007"), (" 7", 7), ("x", "x")])
def test_an_id_far_down_a_long_file_keeps_its_spelling(tmp_path, late, wanted):
    rows = "".join(f"{at % 500},{at // 500},{at % 5}\n" for at in range(21_000))
    (tmp_path / "long.csv").write_text(f"user,item,rating\n{rows}{late},99,3\n")
    found = matfill.read(tmp_path / "long.csv")
    assert (found.row_ids[found.rows[-1]], found.values[-1]) == (wanted, 3)
