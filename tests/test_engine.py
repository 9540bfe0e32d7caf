import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matfill.engine.cpu import kernels, operations
from matfill.engine.cpu.jit import source_digest
from matfill.engine.cpu.row_solves import solve_rows
from matfill.engine.local import Engine
from matfill.engine.workers import Workers
from matfill.solvers.rowwise.side import Posterior, covariance_pairs
from matfill.structures.coupling import Coupling


def entries(rng, shape, size):
    return (
        rng.integers(shape[0], size=size),
        rng.integers(shape[1], size=size),
        rng.normal(size=size),
        rng.random(size) + 0.1,
    )


@given(
    rank=st.integers(0, 35),
    size=st.integers(1, 900),
    full=st.booleans(),
    side=st.integers(0, 1),
    seed=st.integers(0, 99),
)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-3), (np.float64, 1e-9)])
def test_row_solves_agree_with_dense_algebra(dtype, tolerance, rank, size, full, side, seed):
    rng, shape, k = np.random.default_rng(seed), (21, 7), rank + 1
    *cells, values, weights = entries(rng, shape, size)
    coupling, pairs, n = Coupling(rank, offsets=True), covariance_pairs(k, full), shape[1 - side]
    roots = rng.normal(size=(n, k, k)) / k
    covariance = roots @ roots.transpose(0, 2, 1) * (1 if full else np.eye(k))
    spread = operations.table(covariance[:, pairs[:, 0], pairs[:, 1]], dtype)
    partner = Posterior(rng.normal(size=(n, k)).astype(dtype), spread, full, rng.random(n) + 0.5)
    precision, prior_mean, prior = rng.random(shape[side]) + 0.5, rng.normal(size=(shape[side], k)), rng.random(k) + 1

    with Workers() as workers:
        engine = Engine.build(*cells, values, weights, shape, workers)
        partners = partner.as_partners(coupling, side, workers)
        arguments = partners, precision, prior_mean.astype(dtype), prior.astype(dtype), pairs
        mean, spread, misfit = engine.stack(side, solve_rows, *arguments)

    join = coupling.matrix(side)
    for i in range(shape[side]):
        moments = np.zeros((k + 1, k + 1))
        for e in np.flatnonzero(cells[side] == i):
            j = cells[1 - side][e]
            p = join @ np.append(partner.mean[j], 1) - values[e] * np.eye(k + 1)[k]
            moments += (
                weights[e] * partner.precision[j] * (np.outer(p, p) + join[:, :k] @ covariance[j] @ join[:, :k].T)
            )
        posterior = np.linalg.inv(precision[i] * moments[:k, :k] + np.diag(prior))
        z = np.append(posterior @ (prior * prior_mean[i] - precision[i] * moments[k, :k]), 1)
        np.testing.assert_allclose(mean[i], z[:k], atol=tolerance)
        np.testing.assert_allclose(spread[i, : len(pairs)], posterior[pairs[:, 0], pairs[:, 1]], atol=tolerance)
        assert misfit[i] == pytest.approx(
            z @ moments @ z + np.sum(moments[:k, :k] * posterior), rel=tolerance, abs=tolerance
        )


def test_blocks_do_not_depend_on_the_order_of_entries_or_on_threads():
    rng, shape = np.random.default_rng(0), (900, 300)
    given_entries = entries(rng, shape, 300_000)

    def contents(order, threads):
        with Workers(threads) as workers:
            engine = Engine.build(*(each[order] for each in given_entries), shape, workers)
            return [
                engine.map(side, lambda block: (block.rows, block.index, block.value, block.weight)) for side in (0, 1)
            ]

    expected = contents(slice(None), 1)
    assert len(expected[0]) > 1
    np.testing.assert_equal(contents(rng.permutation(300_000), 3), expected)


def test_residual_product_agrees_with_dense_algebra():
    rng, shape = np.random.default_rng(1), (40, 25)
    rows, cols, values, weights = entries(rng, shape, 3000)
    x, y, right = rng.normal(size=(40, 5)), rng.normal(size=(25, 5)), rng.normal(size=(25, 70))
    residual = np.zeros(shape)
    np.add.at(residual, (rows, cols), weights * (values - (x @ y.T)[rows, cols]))
    with Workers() as workers:
        engine = Engine.build(rows, cols, values, weights, shape, workers)
        product, _ = engine.stack(0, operations.residual_product, *map(operations.table, (x, y, right)))
    np.testing.assert_allclose(product[:, :70], residual @ right, atol=1e-9)


def test_the_kernel_cache_is_keyed_on_all_of_the_engines_source(tmp_path, monkeypatch):
    assert kernels.sparse_product.py_func.__qualname__.endswith(source_digest("matfill.engine"))
    monkeypatch.syspath_prepend(tmp_path)
    for name, callee in ("before", "8"), ("after", "16"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("")
        (tmp_path / name / "callee.py").write_text(f"LANES = {callee}")
    assert source_digest("before") != source_digest("after")
