import warnings

import numpy as np
import pytest
from problems import exact, relative, table

import matfill


@pytest.mark.parametrize(
    ("n", "rank", "oversampling", "condition"), [(300, 5, 1.5, 10), (150, 10, 1.2, 10), (300, 4, 1.7, 1e5)]
)
def test_gauss_newton_near_the_information_limit(n, rank, oversampling, condition):
    data, truth = exact(n, rank, oversampling, condition)
    assert relative(matfill.complete(data, rank=rank, solver="gauss-newton").to_dense(), truth) < 1e-8


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize(("n", "rank", "condition"), [(10, 1, 1), (30, 2, 10), (300, 5, 10), (200, 4, 1e4)])
def test_default_call_finds_the_rank_of_exact_data(n, rank, condition, unit):
    data, truth = exact(n, rank, 3.5, condition)
    model = matfill.complete(data * unit)
    assert model.rank == rank
    assert relative(model.to_dense() / unit, truth) < 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_lines_that_the_strongest_component_misses_do_not_hide_the_weakest(seed):
    data, truth = exact(1000, 5, 3, 1e4, seed)
    assert relative(matfill.complete(data).to_dense(), truth) < 1e-9


def test_a_matrix_with_a_few_huge_rows():
    data, truth = exact(100, 3, 5, 3)
    size = np.where(np.arange(100) < 2, 50, 1)[:, None]
    assert relative(matfill.complete(data * size, rank=3, solver="gauss-newton").to_dense(), truth * size) < 1e-8


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("oversampling", [0.95, 1.02])
def test_a_failed_fit_says_so(oversampling, seed):
    data, truth = exact(30, 6, oversampling, 10, seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = matfill.complete(data, rank=6, solver=matfill.GaussNewton(attempts=1), seed=seed)
    assert model.info.converged == (relative(model.to_dense(), truth) < 1e-6) == (not caught)


def test_rows_with_too_few_entries_and_too_few_steps_are_reported():
    data, _ = exact(60, 3, 4, 2)
    with pytest.warns(matfill.MatfillWarning, match="not converged after 2 steps"):
        assert matfill.complete(data, rank=3, solver=matfill.GaussNewton(steps=2)).info.status == "iteration limit"
    data[0, np.flatnonzero(~np.isnan(data[0]))[2:]] = np.nan
    with pytest.warns(matfill.MatfillWarning, match="fewer entries than the rank"):
        assert matfill.complete(data, rank=3, solver="gauss-newton").info.status == "undetermined"


def test_gradient_descent_on_data_of_another_scale_does_not_claim_success():
    with pytest.warns(matfill.MatfillWarning):
        assert not matfill.complete(exact(40, 2, 4, 1)[0] * 1e12, rank=2, solver="gradient-descent").info.converged


@pytest.mark.parametrize("penalty", [0, 3.0])
def test_penalty_on_a_full_matrix_shrinks_singular_values(penalty):
    data, _ = table(30, 20, seen=1)
    u, values, vt = np.linalg.svd(data, full_matrices=False)
    model = matfill.complete(data, rank=3, penalty=penalty)
    np.testing.assert_allclose(model.to_dense(), u[:, :3] * (values[:3] - penalty) @ vt[:3], atol=1e-5)
    doubled = matfill.complete(data, rank=3, penalty=2 * penalty, weights=np.full(data.shape, 2))
    np.testing.assert_allclose(doubled.to_dense(), model.to_dense(), atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"penalty": 1e-9}, {"scale": True}])
def test_gauss_newton_with_offsets(options):
    data, truth = table(60, 40, rank=2, noise=0)
    offsets = np.arange(60)[:, None] / 20 + np.arange(40) % 3
    model = matfill.complete(
        data + offsets, rank=2 + ("scale" in options), solver="gauss-newton", offsets=True, **options
    )
    assert relative(model.to_dense(), truth + offsets) < 1e-7
