import json

import cvxpy
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from problems import exact, hole_error, planted, relative, table

import matfill
from matfill import theory

nan = np.nan
ONES, COHERENT = [[1, 1, nan], [1, 1, 1], [1, 1, 1]], [[1, 5, 2], [1, nan, 2], [0, 0, 0]]


def gaussian(n, rank, oversampling, seed=0):
    rng = np.random.default_rng(seed)
    left, right = rng.standard_normal((2, n, rank))
    rows, cols = np.divmod(rng.choice(n * n, int(oversampling * rank * (2 * n - rank)), replace=False), n)
    return matfill.Observations.from_positions(rows, cols, (left @ right.T)[rows, cols], (n, n)), left @ right.T


def as_matrix(observations, values):
    return scipy.sparse.coo_array((values, (observations.rows, observations.cols)), observations.shape).toarray()


def reference(observations, penalty=0, bases=(None, None)):
    left, right = (np.eye(n) if basis is None else basis for basis, n in zip(bases, observations.shape, strict=True))
    core = cvxpy.Variable((left.shape[1], right.shape[1]))
    residual = (left @ core @ right.T)[observations.rows, observations.cols] - observations.values
    if not penalty:
        return cvxpy.Problem(cvxpy.Minimize(cvxpy.normNuc(core)), [residual == 0]).solve(cvxpy.SCS, eps=1e-8)
    weights = np.ones(len(observations)) if observations.weights is None else observations.weights
    return cvxpy.Problem(cvxpy.Minimize(weights @ residual**2 / 2 + penalty * cvxpy.normNuc(core))).solve(
        cvxpy.SCS, eps=1e-8
    )


def test_ones_with_a_corner_hidden():
    model = matfill.complete_nuclear(ONES)
    np.testing.assert_allclose(model.to_dense(), 1)
    assert (model.certificate.optimal, model.certificate.proved_unique) == (True, True)
    assert model.certificate.outside_norm == pytest.approx(0.5)


def test_the_coherent_example_is_optimal_but_not_the_true_matrix():
    model, truth = matfill.complete_nuclear(COHERENT), np.nan_to_num(COHERENT, nan=5)
    assert model.predict(1, 1) == pytest.approx(np.sqrt(5))
    assert model.certificate.objective == pytest.approx(7.236, abs=5e-4)
    for certificate in model.certificate, matfill.certify(model, COHERENT):
        assert (certificate.optimal, certificate.proved_unique) == (True, False)
        assert "not injective" in certificate.reason
    judged = matfill.certify(truth, COHERENT)
    assert not judged.optimal
    assert (judged.objective, judged.gap) == pytest.approx((7.746, 1 - 7.236 / 7.746), abs=5e-4)


@pytest.mark.parametrize(("n", "rank", "oversampling", "seed"), [(40, 2, 5, 3), (400, 4, 6, 0)])
def test_a_proof_checks_out_in_dense_algebra(n, rank, oversampling, seed):
    observations, truth = gaussian(n, rank, oversampling, seed)
    model = matfill.complete_nuclear(observations)
    assert relative(model.to_dense(), truth) < 1e-9
    u, _, vt = np.linalg.svd(truth)
    for certificate in (
        model.certificate,
        matfill.certify(truth, observations),
        matfill.certify(truth.astype(np.float32), observations),
    ):
        assert certificate.proved_unique
        dual = u.T @ as_matrix(observations, certificate.dual) @ vt.T
        assert np.linalg.norm(dual[rank:, rank:], 2) <= certificate.outside_norm < 1
        dual[rank:, rank:] = 0
        np.testing.assert_allclose(dual, np.diag(np.arange(n) < rank), atol=1e-6)


def test_a_tie_is_not_proved_unique():
    data = [[nan, 1], [1, nan]]  # any equal diagonal entries from -1 to 1 are optimal
    for certificate in matfill.complete_nuclear(data).certificate, matfill.certify(np.ones((2, 2)), data):
        assert (certificate.optimal, certificate.proved_unique) == (True, False)


@pytest.mark.parametrize("oversampling", [0.7, 1.5, 2.5, 4])
@pytest.mark.parametrize("seed", range(3))
def test_objective_agrees_with_cvxpy(oversampling, seed):
    observations, _ = gaussian(18, 2, oversampling, seed)
    model = matfill.complete_nuclear(observations)
    assert model.certificate.optimal
    assert np.linalg.norm(model.to_dense(), "nuc") == pytest.approx(reference(observations), rel=1e-5)


@pytest.mark.parametrize("penalty", [0.05, 2, 1000])
def test_penalised_objective_with_weights_and_repeats_agrees_with_cvxpy(penalty):
    rng = np.random.default_rng(0)
    rows, cols = rng.integers(15, size=(2, 150))
    observations = matfill.Observations.from_positions(
        rows, cols, np.sin(rows + cols) + 0.2 * rng.normal(size=150), (15, 16), rng.random(150) + 0.5
    )
    model = matfill.complete_nuclear(observations, penalty=penalty)
    residual = observations.values - model.predict(rows, cols)
    objective = observations.weights @ residual**2 / 2 + penalty * np.linalg.norm(model.to_dense(), "nuc")
    assert (
        objective
        == pytest.approx(model.certificate.objective)
        == pytest.approx(reference(observations, penalty), rel=1e-5)
    )
    np.testing.assert_allclose(model.certificate.dual, observations.weights * residual / penalty, atol=1e-5)


@pytest.mark.parametrize("name", ["subspace", "one-sided"])
@pytest.mark.parametrize(("seen", "penalty"), [(0.03, 0), (0.45, 0), (0.2, 0.01)])
def test_subspaces_agree_with_cvxpy(name, seen, penalty):
    structure, data, truth = planted(name, 2, seen)
    observations = matfill.Observations.from_positions(*np.nonzero(~np.isnan(data)), data[~np.isnan(data)], data.shape)
    model = matfill.complete_nuclear(data, structure=structure, penalty=penalty)
    assert model.certificate.objective == pytest.approx(reference(observations, penalty, structure.bases), rel=1e-5)
    assert model.certificate.proved_unique == (relative(model.to_dense(), truth) < 1e-8) == (seen > 0.4)


@pytest.mark.parametrize("penalty", [0, 0.5])
@pytest.mark.parametrize("limit", [{"steps": 1}, {"steps": 4}, {"max_rank": 1}])
def test_stopping_early_gives_a_sound_gap(limit, penalty):
    observations, _ = gaussian(20, 3, 1.8)
    best = matfill.complete_nuclear(observations, penalty=penalty).certificate.objective
    with pytest.warns(matfill.MatfillWarning, match="stopped at"):
        model = matfill.complete_nuclear(observations, penalty=penalty, **limit)
    early, lower = model.certificate, model.certificate.dual @ observations.values
    assert not early.optimal
    assert not model.info.converged
    assert np.linalg.norm(as_matrix(observations, early.dual), 2) <= 1 + 1e-12
    assert (1 - early.gap) * early.objective <= best * (1 + 1e-9)
    assert penalty or lower <= best * (1 + 1e-9)


def test_a_large_dual_is_feasible():
    data, _ = table(500, 400, noise=1, seen=0.15)
    observations = matfill.Observations(*np.nonzero(~np.isnan(data)), data[~np.isnan(data)])
    model = matfill.complete_nuclear(observations, penalty=14)
    assert model.certificate.optimal
    assert model.rank > 10
    assert 0.999 < np.linalg.norm(as_matrix(observations, model.certificate.dual), 2) <= 1


def test_dual_follows_the_given_order_and_repeats_share_it():
    observations, _ = gaussian(30, 2, 5)
    again = observations.take(np.r_[np.arange(len(observations))[::-1], 5])
    first, second = (as_matrix(each, matfill.complete_nuclear(each).certificate.dual) for each in (observations, again))
    np.testing.assert_allclose(first, second, atol=1e-9)
    frame = pd.DataFrame(exact(30, 2, 5, 1)[0], np.arange(30)[::-1])
    assert matfill.complete_nuclear(frame).certificate.dual @ frame.stack().dropna() == pytest.approx(2)


def test_a_validated_path(tmp_path):
    data, truth = table(100, 60, noise=1, seen=0.4)
    matfill.complete_nuclear(data, penalty="auto").save(tmp_path / "m")
    model = matfill.load(tmp_path / "m")
    assert model.certificate.optimal
    assert model.certificate.penalty == model.path.penalty[model.path.rmse.idxmin()]
    assert hole_error(model, data, truth) < 1.05 * min(
        hole_error(matfill.complete_nuclear(data, penalty=each), data, truth) for each in (3, 5, 7, 10)
    )
    assert matfill.complete_nuclear(data, penalty=[0.5, 7, 40]).certificate.penalty == 7
    assert matfill.complete_nuclear(data, penalty=model.certificate.penalty, start=model).info.iterations == 0


def test_offsets_are_not_shrunk():
    data, truth = table(80, 50, noise=0.1)
    offsets = 100 + np.arange(50)
    assert hole_error(matfill.complete_nuclear(data + offsets, penalty=0.5, offsets=True), data, truth + offsets) < 0.2


@pytest.mark.parametrize("unit", [0, 1e-12, 1e12])
def test_any_scale(unit):
    data, truth = exact(30, 2, 5, 2)
    model = matfill.complete_nuclear(data * unit)
    assert model.certificate.optimal
    np.testing.assert_allclose(model.to_dense(), truth * unit, atol=1e-9 * unit)


def test_bad_input():
    structure, noisy, truth = planted("subspace", 2, 0.5, noise=0.1)
    for call, message in [
        (lambda: matfill.complete_nuclear(ONES, penalty=-1), "at least 0"),
        (lambda: matfill.complete_nuclear(ONES, penalty="best"), "at least 0"),
        (
            lambda: matfill.complete_nuclear(matfill.Observations(["a", "a"], ["x", "x"], [1, 2])),
            "row 'a', column 'x' is given as both 1 and 2",
        ),
        (lambda: matfill.complete_nuclear(ONES, structure=matfill.SkewSymmetric()), "Subspace or no structure"),
        (lambda: matfill.complete_nuclear(noisy, structure=structure), "no matrix within the subspaces"),
        (lambda: matfill.certify(np.ones((2, 3)), ONES), r"shape \(2, 3\)"),
        (lambda: matfill.certify(truth + 1, truth, structure=structure), "does not lie within"),
    ]:
        with pytest.raises(matfill.InputError, match=message):
            call()
    assert "misses the entries" in matfill.certify(2 * np.ones((3, 3)), ONES).reason


def test_tangent_space_agrees_with_dense_algebra():
    rng = np.random.default_rng(0)
    point, other = (rng.normal(size=(12, 2)), rng.normal(size=(9, 2))), rng.normal(size=(12, 9))
    tangent = theory.TangentSpace(point)
    u, v = tangent.bases
    outside = np.kron(np.eye(12) - u @ u.T, np.eye(9) - v @ v.T)
    rest = (outside @ other.ravel()).reshape(12, 9)
    for given in other, scipy.sparse.csr_array(other), (other, np.eye(9)):
        x, y = tangent.project(given)
        np.testing.assert_allclose(x @ y.T, other - rest, atol=1e-12)
        np.testing.assert_allclose(tangent.complement(given) @ np.eye(9), rest, atol=1e-12)
    rest /= np.linalg.norm(rest, 2)
    assert [tangent.is_subgradient(each) for each in (u @ v.T + rest, u @ v.T + 1.01 * rest, 1.01 * u @ v.T)] == [
        True,
        False,
        False,
    ]

    cells, inside = theory.sample_with_replacement((12, 9), 300), np.eye(108) - outside
    times = np.bincount(cells[0] * 9 + cells[1], minlength=108)
    constant = tangent.isometry_constant(cells)
    assert constant == pytest.approx(np.linalg.norm(inside * times @ inside * 108 / 300 - inside, 2))
    assert constant < theory.recht_bound(point, 300)


def test_sample_size_bounds():
    sizes = theory.sample_sizes(np.ones((100, 100)))
    assert (sizes.freedom, sizes.cells) == (199, 10_000)
    assert sizes.candes_recht == pytest.approx(100**1.25 * 2 * np.log(100))
    assert theory.recht_bound(np.ones((100, 100)), sizes.isometry) == pytest.approx(1)


def test_the_certify_command_takes_a_model_or_a_matrix(cli):
    ones = pd.DataFrame(np.ones((3, 3)), list("abc"), list("xyz"))
    holed = ones.mask(np.eye(3, k=2, dtype=bool))
    holed.to_csv("holed.csv")
    ones.iloc[::-1].to_csv("ones.csv")
    holed.fillna(5).to_csv("five.csv")
    cli("complete", "holed.csv", "--nuclear", "--save", "model")
    for candidate in "model", "ones.csv":
        assert "optimal and unique" in cli("certify", candidate, "holed.csv").output
    verdict = json.loads(cli("certify", "five.csv", "holed.csv", "--json", code=3).stdout)
    assert verdict["optimal"] is False and verdict["gap"] > 0.1
    assert "has 1 hole" in cli("certify", "holed.csv", "ones.csv", code=1).output


def test_the_certify_command_takes_subspaces(cli):
    np.save("ones.npy", np.ones((3, 3)))
    np.save("holed.npy", np.where(np.eye(3) * [1, 0, 0], 1, np.nan))
    np.save("basis.npy", np.ones(3))
    cli("certify", "ones.npy", "holed.npy", code=3)
    cli("certify", "ones.npy", "holed.npy", "--left", "basis.npy", "--right", "basis.npy")


def test_matching_noisy_entries_gives_honest_intervals():
    rng = np.random.default_rng(0)
    whole = rng.normal(size=(70, 3)) @ rng.normal(size=(3, 50)) + 0.5 * rng.normal(size=(70, 50))
    holes = rng.random(whole.shape) < 0.6
    low, high = matfill.complete_nuclear(np.where(holes, np.nan, whole)).interval(*np.nonzero(holes))
    assert np.mean((low <= whole[holes]) & (whole[holes] <= high)) == pytest.approx(0.9, abs=0.06)
