"""Each named pass, on the local and the Dask engine, against dense NumPy."""

from contextlib import contextmanager

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
import scipy.sparse.csgraph
from choices import check_regressions
from hypothesis import given
from hypothesis import strategies as st

from matfill.engine.base import Engine, Marked, Working
from matfill.engine.cpu import kernels, operations
from matfill.engine.cpu.jit import source_digest
from matfill.engine.local import LocalEngine
from matfill.engine.misfit import Misfit
from matfill.engine.sparse import Sparse
from matfill.engine.workers import Workers
from matfill.fitting.prepare.axes import Loading
from matfill.fitting.prepare.partitioning import Partitioned
from matfill.likelihoods.bernoulli import Bernoulli
from matfill.likelihoods.columns import Columns
from matfill.solvers.rowwise.side import RowPosterior, covariance_pairs
from matfill.structures.coupling import Coupling

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")

RNG, SHAPE = np.random.default_rng(0), (60, 25)
KNOWN = RNG.random(SHAPE) < 0.7
KNOWN[:40, 20:] = KNOWN[40:, :20] = False  # two blocks
KNOWN[40:, 20] = True
VALUES, WEIGHTS = RNG.normal(size=SHAPE) * KNOWN, (RNG.random(SHAPE) + 0.1) * KNOWN
VALUES[KNOWN & (RNG.random(SHAPE) < 0.01)] = 30
CELLS = np.nonzero(KNOWN)
FACTORS = RNG.normal(size=(60, 5)), RNG.normal(size=(25, 5))
RESIDUALS = (VALUES - FACTORS[0] @ FACTORS[1].T) * KNOWN
MARKED = Marked(CELLS[0][::9], CELLS[1][::9], 0 * CELLS[0][::9])
IS_MARKED = scipy.sparse.coo_array((np.ones(len(MARKED.rows)), MARKED[:2]), SHAPE).toarray() > 0
sides = pytest.mark.parametrize("side", [0, 1])


def hides(rows, cols):
    return (rows + 2 * cols) % 5 == 0


HIDDEN = hides(*np.indices(SHAPE))


def seen(matrix, side):
    return matrix.T if side else matrix


@contextmanager
def local(rows, cols, values, weights, shape):
    with Workers() as workers:
        yield LocalEngine.build(rows, cols, values, weights, shape, workers)


@pytest.fixture(params=["local", "dask"])
def engine(request):
    if request.param == "local":
        with local(*CELLS, VALUES[KNOWN], WEIGHTS[KNOWN], SHAPE) as built:
            yield built
        return
    frame = pd.DataFrame({"row": CELLS[0], "col": CELLS[1], "value": VALUES[KNOWN], "weights": WEIGHTS[KNOWN]})
    source = Partitioned.of(
        dask.dataframe.from_pandas(frame, 3), request.getfixturevalue("client"), dict(zip(frame, frame, strict=True))
    )
    with Workers() as workers:
        yield source.load(Columns.plain(), Loading(), workers)[0]


def dense(engine, side):
    """The weights, and the weighted values, that one side of an engine holds."""
    identity, zero = np.eye(SHAPE[1 - side]), (np.zeros((60, 1)), np.zeros((25, 1)))
    return seen(engine.weight_product(side, identity), side), seen(engine.residual_product(side, zero, identity), side)


def check_row_solves(engine, entries, side, rank, full, dtype, tolerance, hidden=None):
    rng, k, (*cells, values, weights) = np.random.default_rng(rank), rank + 1, entries
    coupling, pairs, (height, n) = (
        Coupling(rank, offsets=True),
        covariance_pairs(k, full),
        seen(np.empty(engine.shape), side).shape,
    )
    roots = rng.normal(size=(n, k, k)) / k
    covariance = roots @ roots.transpose(0, 2, 1) * (1 if full else np.eye(k))
    packed = operations.table(covariance[:, pairs[:, 0], pairs[:, 1]], dtype)
    partner = RowPosterior(rng.normal(size=(n, k)).astype(dtype), packed, full, *rng.random((2, n)) + 0.5)
    precision, prior_mean, prior = rng.random(height) + 0.5, rng.normal(size=(height, k)), rng.random(k) + 1
    partners, priors = (
        partner.as_partners(coupling, side, engine.workers),
        (prior_mean.astype(dtype), prior.astype(dtype)),
    )
    lines, arguments = np.arange(0, height, 3 if hidden else 1), (partners, precision, priors, pairs)
    solved = engine.solve_without(side, lines, hidden, *arguments) if hidden else engine.solve_rows(side, *arguments)
    covariance = covariance if full else covariance * partner.narrowing[:, None, None]

    join, weights = coupling.matrix(side), weights * ~hidden(*cells) if hidden else weights
    for i, mean, packed, misfit, narrowing in zip(lines, *solved, strict=True):
        moments = np.zeros((k + 1, k + 1))
        for e in np.flatnonzero(cells[side] == i):
            j = cells[1 - side][e]
            p = join @ np.append(partner.mean[j], 1) - values[e] * np.eye(k + 1)[k]
            moments += (
                weights[e] * partner.precision[j] * (np.outer(p, p) + join[:, :k] @ covariance[j] @ join[:, :k].T)
            )
        posterior = np.linalg.inv(precision[i] * moments[:k, :k] + np.diag(prior))
        z = np.append(posterior @ (prior * prior_mean[i] - precision[i] * moments[k, :k]), 1)
        np.testing.assert_allclose(mean, z[:k], atol=tolerance)
        np.testing.assert_allclose(packed[: len(pairs)], posterior[pairs[:, 0], pairs[:, 1]], atol=tolerance)
        expected = z @ moments @ z + np.sum(moments[:k, :k] * posterior)
        assert misfit == pytest.approx(expected, rel=tolerance, abs=tolerance)
        whole, implied = np.sum(moments[:k, :k] * posterior), np.diag(moments)[:k] @ np.diag(posterior)
        assert narrowing == pytest.approx(min(whole / implied, 1) if implied else 1, abs=tolerance)


def random_entries(rng, shape, size):
    return *(rng.integers(n, size=size) for n in shape), rng.normal(size=size), rng.random(size) + 0.1


def test_every_pass_has_a_test():
    passes = {name for name, member in vars(Engine).items() if callable(member) and not name.startswith("_")}
    assert not {name for name in passes if f"test_{name}" not in globals()}


@sides
def test_solve_rows(engine, side):
    check_row_solves(engine, (*CELLS, VALUES[KNOWN], WEIGHTS[KNOWN]), side, 3, True, np.float64, 1e-8)


@sides
def test_solve_without(engine, side):
    entries = *CELLS, VALUES[KNOWN], WEIGHTS[KNOWN]
    check_row_solves(engine, entries, side, 3, False, np.float64, 1e-8, lambda rows, cols: (rows + 2 * cols) % 5 == 0)


def test_table(engine):
    found = engine.table(FACTORS[0], np.float32, FACTORS[0][:, 0])
    np.testing.assert_allclose(found[:, : FACTORS[0].shape[1]], FACTORS[0] * FACTORS[0][:, :1], rtol=1e-6)
    assert not found[:, FACTORS[0].shape[1] :].any()


@sides
def test_solve_choices(engine, side):
    known, extra, rng = seen(KNOWN, side), 0.2 * seen(VALUES, side), np.random.default_rng(0)
    partners = np.linalg.qr(rng.normal(size=(known.shape[1], 20)))[0] * np.linspace(3, 1, 20)
    diagonal, start = np.sum(partners**2, axis=0) + 0.5, rng.normal(size=(len(known), 20)).astype(np.float32)
    found = engine.solve_choices(side, partners.astype(np.float32), diagonal.astype(np.float32), 0.2, 30, start)
    for line, vector in enumerate(found):
        weighted = partners.T * (1 + extra[line])
        exact = np.linalg.solve(weighted @ partners + 0.5 * np.eye(20), weighted @ known[line])
        np.testing.assert_allclose(vector, exact, atol=1e-3)


@pytest.mark.parametrize("most", [5, 25])
def test_regress_on_neighbours(engine, most):
    check_regressions(engine, KNOWN, most, range(25))


@given(rank=st.integers(0, 35), size=st.integers(1, 900), full=st.booleans(), side=st.integers(0, 1))
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-3), (np.float64, 1e-9)])
def test_row_solves_of_any_size(dtype, tolerance, rank, size, full, side):
    entries = random_entries(np.random.default_rng(size), (21, 7), size)
    with local(*entries, (21, 7)) as engine:
        check_row_solves(engine, entries, side, rank, full, dtype, tolerance)


@sides
def test_residual_product(engine, side):
    right = RNG.normal(size=(SHAPE[1 - side], 70))
    np.testing.assert_allclose(engine.residual_product(side, FACTORS, right), seen(WEIGHTS * RESIDUALS, side) @ right)
    offsets, scales = tuple(each[:, :2] for each in FACTORS), tuple(each[:, 0] for each in FACTORS)
    expected = seen(WEIGHTS * (VALUES - offsets[0] @ offsets[1].T) * np.outer(*scales), side) @ right
    np.testing.assert_allclose(engine.residual_product(side, offsets, right, scales), expected)


@sides
def test_weight_product(engine, side):
    np.testing.assert_allclose(engine.weight_product(side, FACTORS[1 - side]), seen(WEIGHTS, side) @ FACTORS[1 - side])


@sides
def test_mask_product(engine, side):
    scales = tuple(np.abs(each[:, 0]).astype(np.float32) for each in FACTORS)
    expected = seen(KNOWN * np.outer(*scales), side) @ FACTORS[1 - side]
    np.testing.assert_allclose(engine.mask_product(side, FACTORS[1 - side], scales), expected, atol=1e-4)


@sides
@pytest.mark.parametrize("without", [None, MARKED])
def test_summaries(engine, side, without):
    values = np.ma.array(VALUES, mask=~KNOWN | (IS_MARKED if without else False))
    found, values = engine.summaries(side, without), seen(values, side)
    some = values.count(axis=1) > 0
    expected = values.count(axis=1), values.mean(axis=1), values.var(axis=1) * found.count, values.min(1), values.max(1)
    np.testing.assert_allclose(
        np.array([found.count, found.mean, found.squares, found.low, found.high])[:, some],
        np.array(expected)[:, some],
        atol=1e-12,
    )


@sides
def test_count_within(engine, side):
    np.testing.assert_array_equal(engine.count_within(side, -1, 1), seen(KNOWN & (np.abs(VALUES) <= 1), side).sum(1))


def test_count_weights(engine):
    assert engine.count_weights(0.5) == np.sum(WEIGHTS >= 0.5)


def test_connected_blocks(engine):
    graph = np.block([[np.zeros((60, 60)), KNOWN], [KNOWN.T, np.zeros((25, 25))]])
    expected = scipy.sparse.csgraph.connected_components(graph)[1]
    np.testing.assert_array_equal(np.concatenate(engine.connected_blocks()), expected)


@sides
def test_extreme_values(engine, side):
    summary = engine.summaries(side)
    found = engine.extreme_values(side, summary, 2)
    scores = (seen(VALUES, side) - summary.mean[:, None]) / (summary.deviation[:, None] + 1e-300) * seen(KNOWN, side)
    np.testing.assert_array_equal([found.rows, found.cols], np.nonzero(np.abs(scores) > 2))
    np.testing.assert_allclose(found.score, scores[found.rows, found.cols])
    assert np.all(found.value[found.far > 2] == 30)
    assert np.sum(found.far > 2) > 2


@sides
def test_extreme_residuals(engine, side):
    deviations = tuple(1 + np.abs(each[:, 0]) for each in FACTORS)
    found = engine.extreme_residuals(side, FACTORS, deviations, 1.5, 10**6)
    scores = seen(RESIDUALS / np.outer(*deviations) * np.sqrt(np.minimum(WEIGHTS, 1)), side)
    np.testing.assert_array_equal([found.rows, found.cols], np.nonzero(np.abs(scores) > 1.5))
    np.testing.assert_allclose(found.sample, scores[seen(KNOWN, side)])


def test_hold_out(engine):
    found = engine.hold_out(lambda rows, cols: (rows + 2 * cols) % 5 == 0)
    np.testing.assert_array_equal(found, [*np.nonzero(KNOWN & HIDDEN), VALUES[KNOWN & HIDDEN]])


@sides
def test_without(engine, side):
    rest = engine.without(lambda rows, cols: (rows + 2 * cols) % 5 == 0)
    np.testing.assert_allclose(dense(rest, side), [WEIGHTS * ~HIDDEN, WEIGHTS * VALUES * ~HIDDEN])
    np.testing.assert_array_equal(rest.counts[side], seen(KNOWN & ~HIDDEN, side).sum(axis=1))
    assert (engine.size, rest.size) == (KNOWN.sum(), np.sum(KNOWN & ~HIDDEN))


@sides
def test_downweighted(engine, side):
    weights = dense(engine.downweighted(MARKED, np.full(len(MARKED.rows), 0.25)), side)[0]
    np.testing.assert_allclose(weights, WEIGHTS * np.where(IS_MARKED, 0.25, 1))
    np.testing.assert_allclose(dense(engine, side)[0], WEIGHTS)


@sides
def test_reweight(engine, side):
    variances = FACTORS[0] ** 2, FACTORS[1] ** 2
    found, sums = engine.reweight(side, Working(Bernoulli().working, FACTORS, variances, 0), engine)
    weight, target = Bernoulli().working(VALUES, FACTORS[0] @ FACTORS[1].T, variances[0] @ variances[1].T)
    np.testing.assert_allclose(dense(found, side), [WEIGHTS * weight, WEIGHTS * weight * target])
    np.testing.assert_allclose(dense(found, 1 - side)[0], WEIGHTS)
    assert sums.weight == pytest.approx(np.sum(WEIGHTS * weight))


@sides
def test_standardise(engine, side):
    centre, scale = FACTORS[1][:, 0], np.exp(FACTORS[1][:, 1])
    engine.standardise(1, centre, scale)
    np.testing.assert_allclose(dense(engine, side)[1], WEIGHTS * (VALUES - centre) / scale)


def test_transposed(engine):
    assert engine.transposed().shape == SHAPE[::-1]
    np.testing.assert_allclose(engine.transposed().weight_product(0, FACTORS[0]), WEIGHTS.T @ FACTORS[0])


def test_the_passes_of_gauss_newton():
    with local(*CELLS, VALUES[KNOWN], WEIGHTS[KNOWN], SHAPE) as engine:
        (x, y), (dx, dy), misfit = FACTORS, (each[::-1] for each in FACTORS), Misfit(engine.light(), FACTORS)
        value, gradient = misfit.gradient()
        assert value == pytest.approx(np.sum(WEIGHTS * RESIDUALS**2) / 2)
        np.testing.assert_allclose(gradient[1], -(WEIGHTS * RESIDUALS).T @ x)
        np.testing.assert_allclose(misfit.curvature()(dx, dy)[0], WEIGHTS * (dx @ y.T + x @ dy.T) @ y)
        assert misfit.along((dx, dy)).sum() == pytest.approx(
            np.sum(WEIGHTS * (VALUES - (x + dx) @ (y + dy).T) ** 2) / 2
        )
        np.testing.assert_allclose(Sparse(engine).plus_product((-x, y)).product(0, y), RESIDUALS @ y)
        some, rest = (dense(each, 0)[0] for each in engine.split(0.2, 0))
        np.testing.assert_allclose(some + rest, WEIGHTS)
        assert np.count_nonzero(some) / KNOWN.sum() == pytest.approx(0.2, abs=0.05)


def test_blocks_do_not_depend_on_the_order_of_entries_or_on_threads():
    rng, shape = np.random.default_rng(0), (900, 300)
    entries = random_entries(rng, shape, 300_000)

    def contents(order, threads):
        with Workers(threads) as workers:
            engine = LocalEngine.build(*(each[order] for each in entries), shape, workers)
            return [[(block.rows, *block.arrays) for block in side] for side in engine._parts]

    expected = contents(slice(None), 1)
    assert len(expected[0]) > 1
    np.testing.assert_equal(contents(rng.permutation(300_000), 3), expected)


def test_the_kernel_cache_is_keyed_on_all_of_the_engines_source(tmp_path, monkeypatch):
    assert kernels.sparse_product.py_func.__qualname__.endswith(source_digest("matfill.engine"))
    monkeypatch.syspath_prepend(tmp_path)
    for name, callee in ("before", "8"), ("after", "16"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("")
        (tmp_path / name / "callee.py").write_text(f"LANES = {callee}")
    assert source_digest("before") != source_digest("after")
