import cvxpy
import numpy as np
import pandas as pd
import polars as pl
import pytest

import matfill
from matfill import Correlation, InputError, MatfillWarning
from matfill.geometry.correlations import least_divergent

NAN = np.nan


def sampled(n=30, cases=400, seed=0):
    rng = np.random.default_rng(seed)
    return np.corrcoef((rng.normal(size=(cases, 3)) @ rng.normal(size=(3, n)) / 2 + rng.normal(size=(cases, n))).T)


def holes(n, share=0.3):
    upper = np.triu(np.random.default_rng(1).random((n, n)) < share, 1)
    return upper | upper.T


def completed(known, **options):
    return matfill.complete(known, structure=Correlation(), **options)


def rmse(found, true, hidden):
    return np.sqrt(np.mean((found - true)[hidden] ** 2))


def is_valid(matrix):
    return (
        np.allclose(matrix, matrix.T, 0, 1e-12)
        and np.allclose(np.diag(matrix), 1)
        and np.linalg.eigvalsh(matrix)[0] > -1e-8
    )


TRUE, HIDDEN = sampled(), holes(30)
KNOWN = np.where(HIDDEN, NAN, TRUE)
IMPOSSIBLE = pd.DataFrame([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], list("abc"), list("abc"))
NEAREST = np.array([[1, 0.5, 0.5], [0.5, 1, -0.5], [0.5, -0.5, 1]])


@pytest.fixture(scope="module")
def model():
    return completed(KNOWN)


def test_fills_and_draws_are_valid_and_keep_the_entries(model):
    drawn = model.fill_many(KNOWN, 20)
    for filled in model.to_dense(), model.fill(KNOWN), *drawn:
        assert is_valid(filled) and np.allclose(filled[~HIDDEN], TRUE[~HIDDEN], 0, 1e-14)
    assert np.std(drawn, axis=0)[HIDDEN].mean() == pytest.approx(rmse(model.to_dense(), TRUE, HIDDEN), rel=0.35)
    assert np.allclose(model.factors[0] @ model.factors[1].T, model.to_dense())


def test_it_beats_the_greatest_determinant_and_its_intervals_hold(model):
    assert rmse(model.to_dense(), TRUE, HIDDEN) < 0.9 * rmse(least_divergent(TRUE, ~HIDDEN, np.eye(30)), TRUE, HIDDEN)
    low, high = model.interval(*np.nonzero(HIDDEN))
    assert np.mean((low <= TRUE[HIDDEN]) & (TRUE[HIDDEN] <= high)) == pytest.approx(0.9, abs=0.07)


def test_the_greatest_determinant_recovers_a_markov_chain():
    lags = np.abs(np.subtract.outer(range(20), range(20)))
    assert np.allclose(least_divergent(0.8**lags, lags <= 1, np.eye(20)), 0.8**lags)


def test_blocks_that_nothing_joins_get_wide_intervals():
    half = np.arange(30) < 15
    apart = half[:, None] != half
    low, high = completed(np.where(apart, NAN, TRUE)).interval(*np.nonzero(apart))
    assert np.mean((low <= TRUE[apart]) & (TRUE[apart] <= high)) > 0.85


def test_one_triangle_without_its_diagonal_is_enough(model):
    assert np.allclose(completed(np.where(np.tri(30), NAN, KNOWN)).to_dense(), model.to_dense(), atol=1e-6)


def test_covariances_are_correlations_in_units(model):
    scale = np.outer(*[np.geomspace(1e-3, 1e4, 30)] * 2)
    found = completed(KNOWN * scale)
    assert np.allclose(found.to_dense() / scale, model.to_dense(), atol=1e-6)
    known = KNOWN * scale
    known[7, 7] = NAN
    with pytest.warns(MatfillWarning, match="1 variance had to be guessed"):
        found = completed(known)
    assert np.linalg.eigvalsh(found.to_dense() / scale)[0] > 0 and 0.7 < found.predict(7, 7)[0] / scale[7, 7] < 1.4


@pytest.mark.parametrize(
    ("true", "hidden"),
    [
        (np.corrcoef(np.random.default_rng(0).normal(size=(30, 5))), HIDDEN),
        (np.array([[1, 1, 0.5], [1, 1, 0.5], [0.5, 0.5, 1]]), np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]], bool)),
    ],
)
def test_a_singular_matrix_is_recovered(true, hidden):
    found = completed(np.where(hidden, NAN, true)).to_dense()
    assert is_valid(found) and np.allclose(found, true, atol=1e-5)


def test_entries_that_no_valid_matrix_has_give_the_nearest():
    change = np.random.default_rng(2).normal(0, 0.2, (12, 12)) * ~np.eye(12, dtype=bool)
    given, hidden = np.clip(sampled(12) + change + change.T, -1, 1), holes(12, 0.15)
    with pytest.warns(MatfillWarning, match="no valid matrix has the given entries"):
        found = completed(np.where(hidden, NAN, given))
    matrix = cvxpy.Variable((12, 12), PSD=True)
    misfit = cvxpy.sum_squares(cvxpy.multiply(~hidden, matrix - given))
    least = cvxpy.Problem(cvxpy.Minimize(misfit), [cvxpy.diag(matrix) == 1]).solve(cvxpy.CLARABEL)
    assert is_valid(found.to_dense()) and len(found.suspects)
    assert np.sum((found.to_dense() - given)[~hidden] ** 2) == pytest.approx(least, rel=1e-5)
    assert all(map(is_valid, found.fill_many(np.where(hidden, NAN, given), 3)))


@pytest.mark.filterwarnings("ignore:no valid matrix")
def test_the_nearest_replaces_the_entries_in_any_container():
    found, table = completed(IMPOSSIBLE), pl.from_pandas(IMPOSSIBLE.reset_index(names="name"))
    assert np.allclose(found.fill(IMPOSSIBLE), NEAREST) and IMPOSSIBLE.iloc[0, 1] == 0.9
    assert np.allclose(found.fill(IMPOSSIBLE.to_numpy()), NEAREST)
    assert np.allclose(completed(table, row="name").fill(table).drop("name").to_numpy(), NEAREST)
    long = IMPOSSIBLE.stack().reset_index().set_axis(["a", "b", "r"], axis=1)
    assert np.allclose(completed(long, row="a", col="b", value="r").fill(long).r, NEAREST.ravel())


@pytest.mark.filterwarnings("ignore:no valid matrix")
def test_a_heavy_entry_changes_least():
    weights = np.array([[1, 100, 1], [100, 1, 1], [1, 1, 1]])
    assert completed(IMPOSSIBLE.to_numpy(), weights=weights).predict(0, 1)[0] == pytest.approx(0.9, abs=0.03)


def test_an_evaluation_keeps_the_diagonal(tmp_path):
    result = matfill.write_report(4 * KNOWN, tmp_path / "page.html", structure=Correlation())
    assert result.rmse < 0.4 * result.errors["column mean"].rmse and not any("guessed" in n for n in result.info.notes)
    assert "A valid matrix has the given entries" in (tmp_path / "page.html").read_text()


def test_a_saved_model_answers_the_same(model, tmp_path):
    model.save(tmp_path / "model")
    opened = matfill.load(tmp_path / "model")
    assert np.array_equal(opened.predict_with_interval(0, range(30)), model.predict_with_interval(0, range(30)))


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([[NAN, 3], [3, NAN]], "give the variances"),
        ([[0, 0.5], [0.5, 0]], "a variance is positive"),
        (matfill.Observations.from_positions([0], [1], [0.5], (5000, 5000)), "3,000 variables"),
    ],
)
def test_bad_input_is_refused(known, message):
    with pytest.raises(InputError, match=message):
        completed(known)


def test_the_command_writes_valid_matrices(cli):
    names = [f"v{i}" for i in range(30)]
    pd.DataFrame(np.where(np.tri(30), KNOWN.round(2), NAN), names, names).to_csv("lower.csv")
    cli("complete", "lower.csv", "--structure", "correlation", "-o", "filled.csv")
    assert is_valid(pd.read_csv("filled.csv", index_col=0).to_numpy())
    IMPOSSIBLE.to_csv("impossible.csv")
    assert "nearest" in cli("complete", "impossible.csv", "--structure", "correlation", "-o", "near.csv").output
    near = pd.read_csv("near.csv", index_col=0)
    assert np.allclose(near, NEAREST) and near.index.equals(near.columns)


@pytest.mark.parametrize("nugget", [0, 1])
def test_a_kernel_is_not_hurt_by_noise_on_its_diagonal(nugget):
    points = np.random.default_rng(0).normal(size=(30, 3))
    kernel = points @ points.T
    found = matfill.complete(
        np.where(HIDDEN, NAN, kernel + nugget * np.eye(30)), structure=matfill.PositiveSemidefinite()
    )
    assert found.rank == 3 and np.allclose(found.to_dense(), kernel)
    assert any("not fitted" in note for note in found.info.notes) == bool(nugget)


@pytest.mark.filterwarnings("ignore:.*had to be guessed")
def test_a_missing_variance_is_what_the_others_explain_and_the_usual_rest():
    rng, inside = np.random.default_rng(0), []
    truth = np.cov(rng.normal(size=(500, 2)) @ rng.normal(size=(2, 10)) + rng.normal(size=(500, 10)), rowvar=False)
    for j in range(10):
        given = truth.copy()
        given[j, j] = NAN
        found = completed(given)
        guess, low, high = np.ravel(found.predict_with_interval(j, j)) / truth[j, j]
        assert 0.7 < guess < 1.3 and low > 1 - 1 / np.linalg.inv(truth)[j, j] / truth[j, j] and high < 2
        inside.append(low < 1 < high)
    draws = found.sample(9, 9, n=200) / truth[9, 9]
    assert sum(inside) >= 8 and 0.8 < np.mean((low < draws) & (draws < high)) < 0.99


def test_two_groups_that_were_never_measured_together_have_wide_intervals():
    group = np.arange(18) // 6
    truth = 0.2 + 0.4 * (group[:, None] == group) + 0.4 * np.eye(18)
    truth += (noise := np.triu(np.random.default_rng(0).normal(0, 0.02, truth.shape), 1)) + noise.T
    spread = np.arange(18) % 3

    def width(part):
        holes = np.abs(part[:, None] - part) == 2
        return np.mean(np.diff(completed(np.where(holes, NAN, truth)).interval(*np.nonzero(holes)), axis=0))

    assert width(group) > 2 * width(spread)


@pytest.mark.parametrize("seed", range(3))
def test_topics_that_were_never_measured_together_are_not_merged(seed):
    rng = np.random.default_rng(seed)
    topic = np.arange(24) // 4
    true = np.corrcoef((rng.normal(size=(1000, 6))[:, topic] + rng.normal(size=(1000, 24))).T)
    hidden = np.abs(topic[:, None] // 2 - topic // 2) == 2
    assert rmse(completed(np.where(hidden, NAN, true)).to_dense(), true, hidden) < 2 * rmse(0, true, hidden)


@pytest.mark.parametrize(
    ("structure", "unit"), [(Correlation(), 1), (Correlation(), 4), (matfill.PositiveSemidefinite(), 4)]
)
def test_a_diagonal_far_above_weak_correlations_is_no_code_for_missing_values(structure, unit):
    rng = np.random.default_rng(0)
    true = np.corrcoef((rng.normal(size=(3000, 2)) @ rng.normal(size=(2, 30)) / 6 + rng.normal(size=(3000, 30))).T)
    found = matfill.complete(np.where(HIDDEN, NAN, unit * true), structure=structure).to_dense() / unit
    assert rmse(found, true, HIDDEN) < 0.7 * rmse(0, true, HIDDEN)
