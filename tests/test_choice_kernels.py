"""The engine's passes for choices, here and on Dask, against dense NumPy."""

import numpy as np
import pytest

from matfill.engine.cpu.baskets import linked_sums, mix_in_links, take_first
from matfill.engine.cpu.neighbours import Links
from matfill.engine.dask.cluster import ClusterEngine
from matfill.engine.local import LocalEngine
from matfill.engine.workers import Workers

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")

RNG = np.random.default_rng(0)
CHOSEN = RNG.random((2500, 45)) < np.linspace(0.3, 0.01, 45)
CHOSEN[7] = CHOSEN[:, 9] = False


def links(dense):
    rows, cols = np.nonzero(dense)
    indptr = np.searchsorted(rows, np.arange(len(dense) + 1))
    return Links(indptr, cols.astype(np.int32), dense[rows, cols].astype(np.float32))


def built(chosen, workers):
    return LocalEngine.build(*np.nonzero(chosen), np.ones(chosen.sum()), None, chosen.shape, workers)


@pytest.fixture(params=["local", "cluster"])
def engine(request):
    with Workers(2) as workers:
        local = built(CHOSEN, workers)
        yield local if request.param == "local" else ClusterEngine.copy_of(local, request.getfixturevalue("client"))


@pytest.mark.parametrize("side", [0, 1])
def test_unseen_cells_are_weak_zeros(engine, side):
    chosen = CHOSEN.T if side else CHOSEN
    partners = np.linalg.qr(RNG.normal(size=(chosen.shape[1], 20)))[0] * np.linspace(3, 1, 20)
    diagonal, start = np.sum(partners**2, axis=0) + 0.5, RNG.normal(size=(len(chosen), 20)).astype(np.float32)
    found = engine.solve_choices(side, partners.astype(np.float32), diagonal.astype(np.float32), 4.0, 30, start)
    for line in 0, 7, 9, len(chosen) - 1:
        weighted = partners.T * (1 + 4 * chosen[line])
        exact = np.linalg.solve(weighted @ partners + 0.5 * np.eye(20), weighted @ chosen[line])
        np.testing.assert_allclose(found[line], exact, atol=1e-3)


def check_regressions(engine, chosen, most, items):
    rng, width = np.random.default_rng(1), chosen.shape[1]
    weight, discount = (rng.uniform(0.5, 1.5, n).astype(np.float32) for n in chosen.shape)
    ridges = np.outer(rng.uniform(1, 2, width), [5, 20, 100])
    limits = np.tile([most, width], (width, 1))
    indptr, index, weights = engine.regress_on_neighbours(
        links(chosen)._replace(value=weight), ridges, discount, limits
    )
    for item in items:
        own = slice(indptr[item], indptr[item + 1])
        near, products = index[own], (weight * chosen[:, item]) @ chosen * (np.arange(width) != item)
        assert len(set(near)) == len(near) == min(most, np.count_nonzero(products))
        assert np.delete(products * discount, near).max() <= 1.04 * (products * discount)[near].min(initial=np.inf)
        gram = (chosen[:, near].T * weight) @ chosen[:, near]
        for r in range(3):
            exact = np.linalg.solve(gram + np.diag(ridges[near, r]), products[near])
            assert np.linalg.norm(weights[r, own] - exact) <= 0.04 * np.linalg.norm(exact)


@pytest.mark.parametrize("most", [5, 45])
def test_columns_are_regressed_on_their_nearest(engine, most):
    check_regressions(engine, CHOSEN, most, range(45))


def test_rare_columns_of_a_large_catalogue_are_regressed_too():
    chosen = np.random.default_rng(2).random((400, 6000)) < np.linspace(0.012, 0.004, 6000)
    with Workers(1) as workers:
        check_regressions(built(chosen, workers), chosen, 70, range(0, 6000, 300))


def test_baskets_are_scored_through_links():
    weights = RNG.normal(size=(45, 45)) * (RNG.random((45, 45)) < 0.4)
    baskets, listed = CHOSEN[:9] * RNG.normal(size=(9, 45)), RNG.integers(-1, 45, (9, 6), np.int32)
    exact = np.take_along_axis(baskets @ weights.T, listed, 1) * (listed >= 0)
    twice = links(weights)._replace(value=np.outer(np.float32([1, 2]), links(weights).value))
    np.testing.assert_allclose(linked_sums(links(baskets), twice, listed), [exact, 2 * exact], atol=1e-5)

    mass, floor = RNG.uniform(1, 2, (2, 45)).astype(np.float32)
    scores = RNG.normal(size=(9, 45)).astype(np.float32)
    parts = np.array([scores, baskets / mass @ weights * mass]) * ~CHOSEN[:9]
    exact = np.sum(parts / (np.sum(parts**4, axis=2, keepdims=True) + 1e-30) ** 0.25, axis=0) + floor
    mix_in_links(links(baskets), links(weights), mass, floor, scores)
    np.testing.assert_allclose(scores, np.where(CHOSEN[:9], -np.inf, exact), atol=1e-5)


def test_the_first_columns_left_are_taken():
    scores = np.float32([[1, -np.inf, 0, 5], [-np.inf, -np.inf, -1, -np.inf]])
    assert take_first(scores, np.int32([1, 2, 0, 3]), 2).tolist() == [[2, 0], [2, -1]]
    assert np.argwhere(np.isfinite(scores)).tolist() == [[0, 3]]
