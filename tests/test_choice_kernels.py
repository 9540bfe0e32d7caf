"""The kernels that score baskets, and the regressions of a large catalogue, against dense NumPy."""

import numpy as np
from choices import check_regressions, links

from matfill.engine.cpu.baskets import linked_sums, mix_in_links, take_first
from matfill.engine.local import LocalEngine
from matfill.engine.workers import Workers

RNG = np.random.default_rng(0)
CHOSEN = RNG.random((9, 45)) < np.linspace(0.3, 0.01, 45)
CHOSEN[7] = CHOSEN[:, 9] = False


def test_rare_columns_of_a_large_catalogue_are_regressed_too():
    chosen = np.random.default_rng(2).random((400, 6000)) < np.linspace(0.012, 0.004, 6000)
    with Workers(1) as workers:
        check_regressions(
            LocalEngine.build(*np.nonzero(chosen), np.ones(chosen.sum()), None, chosen.shape, workers),
            chosen,
            70,
            range(0, 6000, 300),
        )


def test_baskets_are_scored_through_links():
    weights = RNG.normal(size=(45, 45)) * (RNG.random((45, 45)) < 0.4)
    baskets, listed = CHOSEN * RNG.normal(size=(9, 45)), RNG.integers(-1, 45, (9, 6), np.int32)
    exact = np.take_along_axis(baskets @ weights.T, listed, 1) * (listed >= 0)
    twice = links(weights)._replace(value=np.outer(np.float32([1, 2]), links(weights).value))
    np.testing.assert_allclose(linked_sums(links(baskets), twice, listed), [exact, 2 * exact], atol=1e-5)

    mass, floor = RNG.uniform(1, 2, (2, 45)).astype(np.float32)
    scores = RNG.normal(size=(9, 45)).astype(np.float32)
    parts = np.array([scores, baskets / mass @ weights * mass]) * ~CHOSEN
    exact = np.sum(parts / (np.sum(parts**4, axis=2, keepdims=True) + 1e-30) ** 0.25, axis=0) + floor
    mix_in_links(links(baskets), links(weights), mass, floor, scores)
    np.testing.assert_allclose(scores, np.where(CHOSEN, -np.inf, exact), atol=1e-5)


def test_the_first_columns_left_are_taken():
    scores = np.float32([[1, -np.inf, 0, 5], [-np.inf, -np.inf, -1, -np.inf]])
    assert take_first(scores, np.int32([1, 2, 0, 3]), 2).tolist() == [[2, 0], [2, -1]]
    assert np.argwhere(np.isfinite(scores)).tolist() == [[0, 3]]
