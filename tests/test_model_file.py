import datetime
import io
import json
import uuid
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models.questions import answers
from problems import table

import matfill


def labelled(ids):
    return pd.DataFrame(np.exp(table(len(ids), 6)[0]), pd.Index(ids, tupleize_cols=False))


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "NA", "é", ""],
        [5, -1, 2**62, 0],
        [0.5, 1.5, 2.5, 3.5],
        [1, "1", (1, "a"), b"x"],
        pd.date_range("2020", periods=4),
        pd.date_range("2020", periods=4, tz="Europe/Paris"),
        pd.period_range("2020", periods=4, freq="M"),
        [datetime.date(2020, 1, day) for day in range(1, 5)],
        [uuid.UUID(int=i) for i in range(4)],
    ],
)
def test_round_trip(ids, tmp_path):
    model = matfill.complete(labelled(ids), transform={2: "log"})
    model.save(tmp_path / "m.matfill")
    loaded = matfill.load(tmp_path / "m.matfill")
    assert list(loaded.row_ids) == list(pd.to_datetime(ids) if type(ids[0]) is datetime.date else ids)
    assert loaded.info == model.info
    np.testing.assert_array_equal(loaded.predict_with_interval(ids, 2), model.predict_with_interval(ids, 2))


@pytest.fixture
def saved(tmp_path):
    matfill.complete(table()[0]).save(tmp_path / "m.matfill")
    return tmp_path / "m.matfill"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for each, content in members.items():
            archive.writestr(each, change(content) if each == name else content)


@pytest.mark.parametrize("keep", [0, 0.5, 0.999])
def test_truncated_file(saved, keep):
    saved.write_bytes(saved.read_bytes()[: int(keep * saved.stat().st_size)])
    with pytest.raises(matfill.InputError, match=r"m\.matfill.*truncated"):
        matfill.load(saved)


def npy(array):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version=(2, 0))
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", lambda text: json.dumps(json.loads(text) | {"matfill": 99}), "format 99"),
        ("model.json", lambda text: text.replace(b'"mirror"', b'"of a later release"'), "Upgrade it"),
        ("0.npy", lambda _: npy(np.array([print], object)), "damaged"),
        ("0.npy", lambda _: npy(np.zeros((3, 2))), "do not fit together"),
        ("0.npy", lambda _: npy(np.zeros((1, 1))).replace(b"(1, 1), }" + b" " * 14, b"(10000000, 10000000), }"), "GB"),
    ],
)
def test_unusable_contents(saved, name, change, message):
    rewrite(saved, name, change)
    with pytest.raises(matfill.InputError, match=message):
        matfill.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    model, before = matfill.load(saved), saved.read_bytes()

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("models/*/*.matfill")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_kept_files_answer_as_they_did(path, tmp_path):
    expected = json.loads(path.with_name("answers.json").read_text())[path.stem]
    matfill.load(path).save(tmp_path / "again")
    for saved in path, tmp_path / "again":
        for question, found in answers(path.stem, matfill.load(saved)).items():
            np.testing.assert_allclose(found, expected[question], rtol=1e-6, atol=1e-8, err_msg=question)


def test_files_of_every_format_open():
    folder = Path(__file__).parent / "models"
    expected = json.loads((folder / "1.json").read_text())
    model, ranking = matfill.load(folder / "1.model"), matfill.load(folder / "1.ranking")
    np.testing.assert_allclose(model.predict_with_interval("r0001", ["c0002", "c0003"]), expected["model"])
    assert len(model.extend(matfill.Observations(["new"], ["c0001"], [1.0])).recommend("new", 2)) == 2
    np.testing.assert_allclose(ranking.table().score, expected["ranking"])


def test_a_model_that_holds_dates_as_text_takes_more_of_them():
    """Format 1 kept such ids as text, and so does the type text."""
    days = pd.date_range("2020", periods=61).strftime("%Y-%m-%d")
    frame = pd.DataFrame(table(61, 8)[0]).add_prefix("c")
    model = matfill.complete(frame[:60].assign(day=days[:60]), row="day", types={"day": "text"}, solver="variational")
    plain = matfill.complete(frame[:60].set_axis("day " + days[:60]), solver="variational")
    ours, theirs = model.extend(frame[59:].set_axis(days[59:])), plain.extend(frame[59:].set_axis("day " + days[59:]))
    assert ours.shape == (61, 8)
    np.testing.assert_allclose(ours.predict(days[58:], "c1"), theirs.predict("day " + days[58:], "c1"))
