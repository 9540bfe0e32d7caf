"""One table of structures, and what must hold for each."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from problems import STRUCTURES, planted, relative, rms

import matfill
from matfill import theory

every_structure = pytest.mark.parametrize("name", STRUCTURES)


@every_structure
@given(rank=st.sampled_from([2, 4]))
def test_contract(name, rank):
    structure, shape = STRUCTURES[name]
    matfill.check_structure(structure, shape, rank)
    matfill.check_structure(structure)
    space, rng = structure.bind(shape, rank), np.random.default_rng(0)
    x, y = space.factors(rng.normal(size=space.size))
    slopes = [(dx @ y.T + x @ dy.T).ravel() for dx, dy in map(space.factors, np.eye(space.size))]
    assert np.linalg.matrix_rank(slopes) == space.freedom


@every_structure
@pytest.mark.parametrize(("solver", "rank"), [("gauss-newton", 2), ("gauss-newton", None), ("auto", 2), ("auto", None)])
def test_exact_recovery(name, solver, rank):
    structure, data, truth = planted(name, 2, 0.5)
    model = matfill.complete(data, structure=structure, solver=solver, rank=rank)
    assert (model.rank, model.info.status, model.factors[0].shape[1]) == (2, "converged", 2)
    assert relative(model.to_dense(), truth) < 1e-9


@every_structure
def test_gradient_descent_reaches_a_local_minimum(name):
    structure, data, truth = planted(name, 2, 0.7)
    model = matfill.complete(
        data, structure=structure, rank=2, solver=matfill.GradientDescent(steps=5000, tolerance=1e-16)
    )
    assert relative(model.to_dense(), truth) < 1e-6
    assert theory.check_local_minimum(theory.Objective(data, structure, 2), model).is_local_minimum


@every_structure
def test_noisy_fit_is_near_least_squares_on_the_tangent_space(name):
    structure, data, truth = planted(name, 2, 0.6, noise=0.05)
    space = structure.bind(truth.shape, 2)
    x, y = space.factors(theory.correlated_factorization(structure, truth, np.zeros(space.size)))
    tangent = np.array([dx @ y.T + x @ dy.T for dx, dy in map(space.factors, np.eye(space.size))])
    seen = ~np.isnan(data)
    oracle = np.tensordot(np.linalg.lstsq(tangent[:, seen].T, (data - truth)[seen], rcond=1e-9)[0], tangent, 1)
    model = matfill.complete(data, structure=structure)
    assert model.rank == 2
    assert rms(model.to_dense() - truth) < 1.15 * rms(oracle)
    cells = np.nonzero(~seen)
    fresh = truth[cells] + 0.05 * truth.std() * np.random.default_rng(5).normal(size=len(cells[0]))
    low, high = model.interval(*cells)
    assert 0.8 < np.mean((low < fresh) & (fresh < high)) < 0.97


@every_structure
def test_a_saved_model_needs_no_structure(name, tmp_path):
    structure, data, _ = planted(name, 2, 0.6, noise=0.05)
    model = matfill.complete(data, structure=structure)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(
        matfill.load(tmp_path / "m").predict_with_interval([0, 1], 2), model.predict_with_interval([0, 1], 2)
    )


@pytest.mark.parametrize(("name", "sign"), [("skew", -1), ("semidefinite", 1)])
@pytest.mark.parametrize("options", [{}, {"solver": "gauss-newton", "rank": 2}, {"offsets": True}])
def test_either_triangle_or_both(name, sign, options):
    structure, data, _ = planted(name, 2, 0.6, noise=0.1)
    upper = np.where(np.tri(len(data), dtype=bool), np.nan, data)
    both = np.where(np.isnan(upper), sign * upper.T, upper)
    rows, cols = np.nonzero(~np.isnan(upper))
    labelled = matfill.Observations(rows + 100, cols + 100, upper[rows, cols])
    first, *others = (
        matfill.complete(each, structure=structure, **options).to_dense()
        for each in (upper, sign * upper.T, both, labelled)
    )
    np.testing.assert_allclose(first, sign * first.T, atol=1e-6)
    np.testing.assert_allclose(others, [first] * 3, atol=1e-9)


def test_two_noisy_measurements_of_a_pair_both_count():
    structure, _, truth = planted("skew", 2, 1)
    data = truth + 0.3 * truth.std() * np.random.default_rng(0).normal(size=truth.shape)
    errors = [
        rms(matfill.complete(each, structure=structure).to_dense() - truth)
        for each in (data, np.where(np.tri(40), data, np.nan))
    ]
    assert errors[0] < 0.85 * errors[1]


def test_a_subspace_predicts_rows_without_entries_and_aligns_frames():
    structure, data, truth = planted("subspace", 2, 0.5)
    rows, cols = np.nonzero(~np.isnan(data[:20]))
    left = pd.DataFrame(structure.bases[0], [f"r{i:02d}" for i in range(40)]).sample(frac=1, random_state=0)
    observations = matfill.Observations([f"r{i:02d}" for i in rows], cols, data[rows, cols])
    model = matfill.complete(observations, structure=matfill.Subspace(left, structure.bases[1]))
    assert relative(model.to_frame().sort_index(), truth) < 1e-9


def test_a_badly_scaled_structure_of_ones_own():
    rng = np.random.default_rng(0)
    basis = np.vander(np.linspace(0, 10, 50), 5)
    truth = basis @ (rng.normal(size=(5, 2)) / np.linalg.norm(basis, axis=0)[:, None]) @ rng.normal(size=(2, 30))
    left = scipy.sparse.hstack([scipy.sparse.kron(basis, scipy.sparse.eye_array(2)), scipy.sparse.csr_array((100, 60))])
    right = scipy.sparse.linalg.aslinearoperator(scipy.sparse.eye_array(60, 70, k=10))
    data = np.where(rng.random(truth.shape) < 0.25, truth, np.nan)
    assert relative(matfill.complete(data, structure=matfill.Linear(left, right, rank=2)).to_dense(), truth) < 1e-8


class Faulty(matfill.Structure):
    def __init__(self, **faults):
        self.faults = faults

    def bind(self, shape, rank):
        good = matfill.Rectangular().bind(shape, rank)
        factors, adjoint = (self.faults.get(name, lambda each: each) for name in ("factors", "adjoint"))
        return matfill.Parameterization(
            good.size, lambda theta: good.factors(factors(theta)), lambda dx, dy: adjoint(good.adjoint(dx, dy))
        )


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"factors": np.tanh}, "not linear"),
        ({"factors": lambda x: x + 1}, "`constant`"),
        ({"adjoint": np.flip}, "not the transpose"),
        ({"adjoint": np.diff}, "has shape"),
    ],
)
def test_faulty_structures_are_caught(faults, message):
    with pytest.raises(matfill.InputError, match=message):
        matfill.check_structure(Faulty(**faults))
    with pytest.raises(matfill.InputError, match=message):
        matfill.complete(np.ones((4, 4)), structure=Faulty(**faults), rank=1)


def test_data_or_options_that_do_not_fit_the_structure():
    skew, semidefinite = matfill.SkewSymmetric(), matfill.PositiveSemidefinite()
    antisymmetric, symmetric = planted("skew", 2, 0.5)[1], planted("semidefinite", 2, 0.5)[1]
    for data, options, message in [
        (antisymmetric, {"structure": skew, "rank": 3}, "even rank"),
        (antisymmetric[:, :30], {"structure": skew}, "square, but this one is 40 x 30"),
        (symmetric, {"structure": skew}, "not skew-symmetric"),
        (antisymmetric, {"structure": semidefinite}, "not symmetric"),
        (-np.ones((5, 5)), {"structure": semidefinite}, "diagonal should be positive"),
        (
            np.triu(np.ones((5, 5))) + np.where(np.tri(5, k=-1), np.nan, 0),
            {"structure": skew},
            "diagonal should be zero",
        ),
        (matfill.Observations(["a", "b"], ["x", "y"], [1, 2]), {"structure": skew}, "share no id"),
        (symmetric, {"structure": matfill.Subspace(np.eye(7))}, "has 7 rows, but the matrix has 40"),
        (symmetric, {"structure": matfill.Subspace(np.eye(40, 2)), "rank": 3}, "only 2 dimensions"),
        (symmetric, {"structure": matfill.Subspace(np.eye(40, 2)), "solver": "variational"}, "row-wise"),
        (symmetric, {"structure": semidefinite, "scale": True}, "break the structure"),
        (symmetric, {"structure": matfill.Rectangular}, "an instance"),
        (symmetric, {"solver": "gradient-descent"}, "needs `rank="),
        (symmetric, {"penalty": -1}, "at least 0"),
    ]:
        with pytest.raises(matfill.InputError, match=message):
            matfill.complete(data, **options)
