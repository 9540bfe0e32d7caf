import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from problems import hole_error, long, rms, table

import matfill

ROLES = {"row": "user", "col": "item", "value": "rating"}


@pytest.fixture(scope="module")
def world():
    """Sparse ratings whose rows follow a number, a category and a date. The last 50 rows have no entries."""
    rng, n = np.random.default_rng(0), 500
    age, job, days = rng.normal(40, 10, n), rng.integers(5, size=n), rng.integers(2000, size=n)
    vectors = np.column_stack([(age - 40) / 10, rng.normal(size=5)[job], days / 600 - 1.7]) + 0.1 * rng.normal(
        size=(n, 3)
    )
    truth = vectors @ rng.normal(size=(3, 60))
    data = np.where(rng.random(truth.shape) < 0.08, truth + 0.5 * rng.normal(size=truth.shape), np.nan)
    data[-50:] = np.nan
    users = pd.DataFrame(
        {"age": age, "job": np.array(list("abcde"))[job], "joined": pd.Timestamp("2020") + pd.to_timedelta(days, "D")}
    )
    users.loc[::40, ["age", "job"]] = None
    return data, truth, users.set_axis(pd.Index([f"r{i:04d}" for i in range(n)], name="user"))


def test_features_help_and_predict_ids_without_entries(world):
    data, truth, users = world
    plain, informed = matfill.complete(data), matfill.complete(data, row_features=users.reset_index(drop=True))
    assert hole_error(informed, data, truth) < 0.5 * hole_error(plain, data, truth)
    assert rms((informed.to_dense() - truth)[-50:]) < 0.35 * truth.std()


def test_column_features_are_the_transposed_case(world):
    data, _, users = world
    by_row = matfill.complete(data, row_features=users.reset_index(drop=True), scale=False)
    by_col = matfill.complete(data.T, col_features=users.reset_index(drop=True))
    assert rms(by_col.to_dense().T - by_row.to_dense()) < 0.02


def test_features_of_the_short_side_predict_its_offsets():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(80, 3))
    truth = rng.normal(size=(200, 2)) @ features[:, :2].T + 3 * features[:, 2]
    data = np.where(rng.random(truth.shape) < 0.5, truth + 0.3 * rng.normal(size=truth.shape), np.nan)
    data[:, :10] = np.nan
    assert rms((matfill.complete(data, col_features=features).to_dense() - truth)[:, :10]) < 0.3


@pytest.mark.parametrize("width", [5, 60, 400])
def test_useless_features_do_no_harm(width):
    data, truth = table(300, 100, seen=0.15, noise=0.5)
    rng = np.random.default_rng(1)
    noisy = matfill.complete(
        data, row_features=rng.normal(size=(300, width)), col_features=rng.normal(size=(100, width))
    )
    assert hole_error(noisy, data, truth) < 1.06 * hole_error(matfill.complete(data), data, truth)


def test_any_container_gives_the_same_model(world):
    data, truth, users = world
    shuffled = users.sample(frac=1, random_state=0).iloc[:, ::-1]
    as_text = users.assign(joined=users.joined.dt.strftime("%d/%m/%Y"), job=users.job.str.upper())
    tables = users, shuffled, shuffled.reset_index(), pl.from_pandas(users.rename_axis("person").reset_index()), as_text
    results = []
    for each in tables:
        model = matfill.complete(long(data), **ROLES, row_features=each)
        with pytest.warns(matfill.MatfillWarning, match="50 row ids"):
            results.append(model.predict(users.index[-50:], "c0003"))
    np.testing.assert_allclose(results, [results[0]] * len(tables), atol=1e-6)
    assert rms(results[0] - truth[-50:, 3]) < 0.4 * truth[:, 3].std()


def test_features_can_come_after_the_fit(world, tmp_path):
    data, _, users = world
    matfill.complete(long(data), **ROLES, row_features=users[:-50]).save(tmp_path / "m")
    late = matfill.load(tmp_path / "m").extend(row_features=users[-50:])
    early = matfill.complete(long(data), **ROLES, row_features=users)
    with pytest.warns(matfill.MatfillWarning):
        np.testing.assert_allclose(late.predict(users.index, "c0001"), early.predict(users.index, "c0001"))


def test_thousands_of_sparse_features():
    rng = np.random.default_rng(0)
    topic = rng.integers(6, size=600)
    words = scipy.sparse.csr_array(
        rng.random((600, 3000)) < np.where(np.arange(3000) % 6 == topic[:, None], 0.05, 0.001)
    )
    truth = rng.normal(size=(6, 40))[topic]
    data = np.where(rng.random(truth.shape) < 0.15, truth + 0.3 * rng.normal(size=truth.shape), np.nan)
    data[:50] = np.nan
    assert rms((matfill.complete(data, row_features=words).to_dense() - truth)[:50]) < 0.5


def test_bad_features(world):
    data, _, users = world
    for features, message in [
        (users.set_axis("x" + users.index), "no id of `row_features=`"),
        (users.reset_index(drop=True), "no column whose ids match"),
        (np.ones((500, 2)), "must be a frame"),
        (pd.concat([users, users[:1]]), "more than one row.*'r0000'"),
        (users.assign(age=np.inf), "'age' of 'r0000' is infinite"),
    ]:
        with pytest.raises(matfill.InputError, match=message):
            matfill.complete(long(data), **ROLES, row_features=features)
    with pytest.raises(matfill.InputError, match="has 10 rows"):
        matfill.complete(data, row_features=np.ones((10, 2)))
