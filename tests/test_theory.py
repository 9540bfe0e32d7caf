import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import STRUCTURES, planted

import matfill
from matfill import theory

every_structure = pytest.mark.parametrize("name", STRUCTURES)
seeds = st.integers(0, 999)
P, ALPHA, STRENGTH = 0.4, 1.2, 0.7


def setting(name, seed, rank=4, noise=0.2):
    structure, data, truth = planted(name, rank, P, noise, seed)
    objective = theory.Objective(data, structure, rank, p=P, alpha=ALPHA, strength=STRENGTH)
    return structure, data, truth, objective, *np.random.default_rng([seed, 1]).normal(size=(2, objective.size))


def squares(matrix):
    return np.nansum(matrix**2)


def g_alpha(factor):
    return np.sum(np.maximum(np.linalg.norm(factor, axis=1) - ALPHA, 0) ** 4)


def test_closed_form_1_7():
    structure, data, _, objective, theta, _ = setting("subspace", 0)
    (u, v), (a, b) = structure.bases, theta.reshape(2, 8, 4)
    expected = (
        squares(u @ a @ b.T @ v.T - data) / (2 * P)
        + squares(a.T @ a - b.T @ b) / 8
        + STRENGTH * (g_alpha(u @ a) + g_alpha(v @ b))
    )
    assert objective.value(theta) == pytest.approx(expected)


def test_closed_form_1_8():
    _, data, _, objective, theta, _ = setting("skew", 0)
    a, b = theta.reshape(2, 40, 2)
    expected = (
        squares(a @ b.T - b @ a.T - data) / (2 * P) + (squares(a.T @ a - b.T @ b) + squares(a.T @ b + b.T @ a)) / 4
    )
    assert objective.value(theta) == pytest.approx(expected + 2 * STRENGTH * g_alpha(np.hstack([b, a])))


def test_closed_form_2_5():
    _, data, _, objective, theta, _ = setting("semidefinite", 0)
    a = theta.reshape(40, 4)
    assert objective.value(theta) == pytest.approx(squares(a @ a.T - data) / (2 * P) + 2 * STRENGTH * g_alpha(a))


@every_structure
@given(seed=seeds)
def test_derivatives_agree_with_finite_differences(name, seed):
    *_, objective, theta, direction = setting(name, seed)
    ahead, behind = theta + 1e-5 * direction, theta - 1e-5 * direction
    assert objective.gradient(theta) @ direction == pytest.approx(
        (objective.value(ahead) - objective.value(behind)) / 2e-5, rel=1e-5
    )
    np.testing.assert_allclose(
        objective.hessian_product(theta, direction),
        (objective.gradient(ahead) - objective.gradient(behind)) / 2e-5,
        atol=1e-4,
    )
    assert objective.along(theta, direction)(0.3) == pytest.approx(
        objective.value(theta + 0.3 * direction) - objective.value(theta)
    )


@every_structure
@given(seed=seeds, kept=st.sampled_from([0, 0.02, 1]))
def test_correlated_factorization(name, seed, kept):
    structure, _, truth, objective, theta, _ = setting(name, seed)
    theta[int(kept * len(theta)) :] = 0  # also where theta leaves the rotation open
    (x, y), (u, v) = (
        objective.factors(theta),
        objective.factors(theory.correlated_factorization(structure, truth, theta)),
    )
    correlation = x.T @ u + y.T @ v
    np.testing.assert_allclose(u @ v.T, truth, atol=1e-9)
    np.testing.assert_allclose(u.T @ u, v.T @ v, atol=1e-9)
    np.testing.assert_allclose(correlation, correlation.T, atol=1e-8)
    assert np.linalg.eigvalsh(correlation).min() > -1e-8


@every_structure
@given(seed=seeds)
def test_lemma_4_1(name, seed):
    _, data, _, objective, theta, direction = setting(name, seed)
    free = theory.Objective(data, matfill.Rectangular(), 4, p=P, alpha=ALPHA, strength=STRENGTH)
    factors, change = (np.concatenate(objective.factors(each)).ravel() for each in (theta, direction))
    assert objective.auxiliary(theta, direction) == pytest.approx(free.auxiliary(factors, change))


@every_structure
@given(seed=seeds, size=st.sampled_from([0.03, 0.2, 1]))
def test_lemma_4_2(name, seed, size):
    structure, data, truth, objective, theta, _ = setting(name, seed)
    theta *= size
    xi = theory.correlated_factorization(structure, truth, theta)
    (x, y), (u, v), (dx, dy) = map(objective.factors, (theta, xi, theta - xi))
    z, w, seen, noise = np.vstack([x, y]), np.vstack([u, v]), ~np.isnan(data), np.nan_to_num(data - truth)

    def deviation(matrix):
        return squares(matrix * seen) / P - squares(matrix)

    def bound(t):
        return g_alpha(x + t * dx) + g_alpha(y + t * dy)

    k1 = (squares((z - w) @ (z - w).T) - 3 * squares(z @ z.T - w @ w.T)) / 4
    k2 = deviation(dx @ dy.T) - 3 * deviation(x @ y.T - truth)
    k3 = STRENGTH * ((bound(1e-4) - 2 * bound(0) + bound(-1e-4)) / 1e-8 - 4 * (bound(1e-4) - bound(-1e-4)) / 2e-4)
    k4 = np.sum((6 * dx @ dy.T + 4 * (u @ dy.T + dx @ v.T)) * noise) / P
    assert objective.auxiliary(theta, theta - xi) <= k1 + k2 + k3 + k4 + 1e-5 * (1 + abs(k3))


@pytest.mark.parametrize("rank", [2, 6])
def test_a_saddle_and_a_slope_are_not_minima(rank):
    structure, data, truth = planted("rectangular", rank, 0.8)
    objective = theory.Objective(data, structure, rank)
    solution = theory.correlated_factorization(structure, truth, np.zeros(objective.size))
    saddle = theory.check_local_minimum(objective, np.zeros(objective.size))
    assert theory.check_local_minimum(objective, solution).is_local_minimum
    assert not theory.check_local_minimum(objective, 1.1 * solution).is_local_minimum
    assert (saddle.is_local_minimum, saddle.gradient_norm) == (False, 0)
    assert objective.value(0.1 * saddle.direction) < objective.value(0 * solution)


@given(seed=seeds, rank=st.sampled_from([2, 6]))
def test_youla(seed, rank):
    truth = planted("skew", rank, 1, seed=seed)[2]
    values, a, b = theory.youla(truth)
    np.testing.assert_allclose(a * values @ b.T - b * values @ a.T, truth, atol=1e-12)
    np.testing.assert_allclose(np.hstack([a, b]).T @ np.hstack([a, b]), np.eye(rank), atol=1e-12)
    with pytest.raises(matfill.InputError, match="skew-symmetric"):
        theory.youla(truth @ truth)


def test_coherence_and_condition_number():
    spike = np.zeros((6, 4))
    spike[2, 1] = 5
    assert [theory.coherence(np.ones((6, 4))), theory.joint_coherence(np.ones((6, 4)))] == pytest.approx([1, 1])
    assert [theory.coherence(spike), theory.joint_coherence(spike)] == pytest.approx([6, np.sqrt(24)])
    assert theory.condition_number((np.eye(5, 2) * [8, 2], np.eye(4, 2))) == pytest.approx(4)


@every_structure
def test_psi(name):
    structure, data, _ = planted(name, 2, 0.5, noise=10)
    left, right = (
        np.eye(n) if basis is None else basis
        for basis, n in zip(structure.bases or (None, None), data.shape, strict=True)
    )
    assert theory.psi(data, structure) == pytest.approx(np.linalg.norm(left.T @ np.nan_to_num(data) @ right, 2))


def test_bounds_follow_their_formulas():
    general = theory.general_bound(np.ones((100, 400)), 0.1, 3)
    assert general.squared_error == pytest.approx(900)
    assert general.least_p == pytest.approx(np.log(400) / 100)
    assert (general.strength[0], general.alpha[1]) == pytest.approx((np.sqrt(4000), 10 * np.sqrt(2)))
    flat, log = matfill.Subspace(np.ones(100), np.ones(400)), np.log(500)
    assert theory.subspace_bound(np.ones((100, 400)), 0.1, flat, 2).squared_error == pytest.approx(
        400 * (0.2 * log + log**2 / 40_000)
    )
    skew, log = planted("skew", 2, 1)[2], np.log(40)
    assert theory.skew_bound(skew, 0.5, 1, 2).squared_error == pytest.approx(8 * (20 * log + 4 * log**2))


def test_sampling_models():
    rows, cols = theory.sample_independent((300, 200), 0.1)
    assert len(set(zip(rows, cols, strict=True))) == len(rows) == pytest.approx(6000, rel=0.05)
    rows, cols = theory.sample_symmetric(200, 0.1)
    assert set(zip(rows, cols, strict=True)) == set(zip(cols, rows, strict=True))
    assert (rows != cols).all()
    assert len(rows) == pytest.approx(3980, rel=0.07)
    assert len(set(zip(*theory.sample_with_replacement((10, 10), 100), strict=True))) == pytest.approx(63, abs=10)
