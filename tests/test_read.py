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
        ("u,i,p,q\na,x,1,5\na,y,2,6\n", {"value": "q"}, {("a", "x", 5), ("a", "y", 6)}),
        ("u,i,r,w\na,x,1,5\na,y,2,6\n", {"weights": "w"}, {("a", "x", 1, 5), ("a", "y", 2, 6)}),
    ],
)
def test_layouts(read, text, options, expected):
    assert read(text, **options) == expected


def test_late_cells_are_not_misread(read):
    found = read("u,i,r\n" + "".join(f"{i // 2},{i % 7},1\n" for i in range(50_000)) + "007,1,3.5\n")
    assert {("007", 1, 3.5), ("7", 1, 1)} <= found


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
        (WIDE + "Total,9.75,17.5,9.75\n", "line 6 holds the totals"),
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


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.npy", "t.mtx", "t.csv.gz"])
def test_damaged_files(read, name):
    with pytest.raises(matfill.InputError, match=name):
        read(LONG, name)
