"""Extending, recommending, relations between ids, and scikit-learn."""

import io

import numpy as np
import pandas as pd
import pytest
from problems import hole_error, long, rms, table
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import matfill

DATA, TRUTH = table(300, 40)
MODEL = matfill.complete(DATA)


def entries(matrix, mask):
    rows, cols = np.nonzero(mask & ~np.isnan(matrix))
    return matfill.Observations(rows, cols, matrix[rows, cols])


@pytest.mark.parametrize("new", [np.s_[270:], np.s_[:, 36:], np.s_[::3, ::3]], ids=["rows", "columns", "entries"])
def test_extending_is_nearly_a_refit(new):
    later = np.zeros(DATA.shape, bool)
    later[new] = True
    first = matfill.complete(entries(DATA, ~later))
    before, holes = first.to_dense(), np.nonzero(np.isnan(DATA))
    error = rms(first.extend(entries(DATA, later)).predict(*holes) - TRUTH[holes])
    assert error < 1.1 * hole_error(MODEL, DATA, TRUTH)
    np.testing.assert_array_equal(first.to_dense(), before)


def test_a_warm_start_is_as_good():
    assert hole_error(matfill.complete(DATA, start=MODEL), DATA, TRUTH) < 1.03 * hole_error(MODEL, DATA, TRUTH)


@pytest.mark.parametrize("lowest", [False, True])
def test_recommendations_are_the_best_unseen(lowest):
    found, dense = MODEL.recommend(n=15, lowest=lowest), MODEL.to_dense()
    for row, own in found.groupby("row"):
        expected = np.sort(dense[row, np.isnan(DATA[row])])[:: 1 if lowest else -1][:15]
        np.testing.assert_allclose(own.prediction, expected, atol=1e-4)
    assert MODEL.recommend(cols=[3], n=1).row[0] == np.where(np.isnan(DATA), dense, -np.inf)[:, 3].argmax()


def test_commands_extend_recommend_and_draw(cli):
    frame = long(DATA).replace({"user": {"r0299": "7"}})
    frame[frame.user != "7"].to_csv("old.csv", index=False)
    frame[frame.user == "7"].to_csv("new.csv", index=False)
    cli("complete", "old.csv", "--save", "old")
    cli("extend", "old", "new.csv", "--save", "new")
    cli("recommend", "new", "--for-row", 7, "-n", 2, "-o", "best.csv")
    best = pd.read_csv("best.csv")
    np.testing.assert_allclose(best.prediction, np.sort(TRUTH[299, np.isnan(DATA[299])])[:-3:-1], atol=0.6)
    draws = pd.read_csv(io.StringIO(cli("predict", "new", "best.csv", "--draws", 200).stdout)).filter(like="draw")
    np.testing.assert_allclose(draws.mean(axis=1), best.prediction, atol=0.1)
    assert "Wrote again" in cli("complete", "old.csv", "--start", "old", "--save", "again").stdout


@pytest.mark.parametrize("kind", ["similarity", "distance", "graph"])
def test_relations_predict_rows_without_entries(cli, kind):
    rng = np.random.default_rng(0)
    place, names = rng.random(150), [f"r{i:04d}" for i in range(150)]
    truth = np.sin(6 * place[:, None] + [0, 1.5]) @ rng.normal(size=(2, 20))
    distance = pd.DataFrame(np.abs(place[:, None] - place), pd.Index(names, name="user"), names)
    edges = pd.DataFrame(np.take(names, np.argwhere(np.triu(distance < 0.04, 1))), columns=["from", "to"])
    relation = {"similarity": np.exp(-20 * distance**2), "distance": distance, "graph": edges}[kind]
    relation.to_csv("relation.csv", index=kind != "graph")
    long(truth[:120] + 0.1 * rng.normal(size=(120, 20))).to_csv("long.csv", index=False)
    long(truth).iloc[2400:, :2].to_csv("pairs.csv", index=False)
    cli("complete", "long.csv", f"--row-{kind}", "relation.csv", "--at", "pairs.csv", "-o", "out.csv")
    assert rms(pd.read_csv("out.csv").prediction - truth[120:].ravel()) < 0.35 * truth.std()


def test_a_distance_is_no_similarity():
    with pytest.raises(matfill.InputError, match="it is a distance"):
        matfill.Similarity(1 - np.eye(3))


@pytest.mark.filterwarnings("ignore::matfill.MatfillWarning")
@parametrize_with_checks([matfill.Imputer()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_imputer_fills_new_rows_one_by_one_or_together():
    frame = pd.DataFrame(DATA).add_prefix("x").assign(empty=np.nan)
    imputer = matfill.Imputer().set_output(transform="pandas").fit(frame[:250])
    filled, holes = imputer.transform(frame[250:]), np.isnan(DATA[250:])
    assert filled.columns.equals(frame.columns)
    assert filled.notna().all(axis=None)
    np.testing.assert_array_equal(filled.to_numpy()[:, :40][~holes], DATA[250:][~holes])
    assert rms((filled.to_numpy()[:, :40] - TRUTH[250:])[holes]) < 0.2
    np.testing.assert_allclose(imputer.transform(frame[260:261]), filled[10:11], atol=1e-6)
    np.testing.assert_array_equal(imputer.sample(frame[250:], 3).std(axis=0)[:, :40] > 1e-9, holes)


def test_the_imputer_in_a_search():
    search = GridSearchCV(make_pipeline(matfill.Imputer(), Ridge()), {"imputer__rank": [1, 3]}, cv=2)
    assert search.fit(DATA, TRUTH[:, 0]).best_params_ == {"imputer__rank": 3}


def test_excluded_cells_are_not_recommended():
    model = matfill.complete(table(seen=0.3)[0])
    with pytest.warns(matfill.MatfillWarning):
        three = model.recommend([4, 900, 901, 4], n=3)
        left = model.recommend([4, 900, 901, 4], n=2, exclude=([4, 900, 77], [three.col[0], three.col[3], 999]))
    assert left.col.tolist() == three.col[[1, 2, 4, 5, 6, 7, 10, 11]].tolist()
    first, second = model.recommend(cols=3, n=2).row
    assert model.recommend(cols=3, n=1, exclude=(first, 3)).row.tolist() == [second]


def test_imputed_rows_do_not_depend_on_their_batch():
    data = table(40, 300)[0] * np.geomspace(1, 1000, 40)[:, None]  # the units lie on the rows
    imputer, batch = matfill.Imputer().fit(data), np.tile(data, (3, 1))
    np.testing.assert_allclose(imputer.transform(batch)[:2], imputer.transform(batch[:2]), rtol=1e-6)
