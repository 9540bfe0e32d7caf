import itertools
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import hole_error, rms, table

import matfill


@pytest.mark.parametrize(("shape", "seen"), [((300, 40), 0.5), ((400, 300), 0.15)])
def test_learns_rank_and_noise(shape, seen):
    data, truth = table(*shape, rank=4, seen=seen)
    model = matfill.complete(data)
    least_squares = 0.3 * np.sqrt(4 * sum(shape) / np.count_nonzero(~np.isnan(data)))
    assert model.rank == 4
    assert model.info.converged
    assert model.info.noise == pytest.approx(0.3, rel=0.1)
    assert hole_error(model, data, truth) < 1.3 * least_squares


def test_offsets_do_not_count_in_the_rank():
    data, truth = table(400, 300, rank=2, seen=0.15)
    rng = np.random.default_rng(1)
    offsets = 10 + rng.normal(size=(400, 1)) + rng.normal(size=300)
    model = matfill.complete(data + offsets)
    assert model.rank == 2
    assert hole_error(model, data, truth + offsets) < 0.15


def test_rank_grows_past_its_start():
    data, truth = table(300, 280, rank=40, seen=0.7)
    model = matfill.complete(data)
    assert 40 <= model.rank < 50
    assert hole_error(model, data, truth) < 0.35


def test_pure_noise_gets_no_components():
    assert matfill.complete(table(200, 60, rank=0)[0]).rank <= 1


def test_higher_max_rank_is_no_worse():
    data, truth = table(200, 80, rank=5, noise=1, seen=0.3)
    errors = [hole_error(matfill.complete(data, max_rank=limit), data, truth) for limit in (2, 5, 10, 40, 10_000)]
    assert all(later < 1.03 * earlier for earlier, later in itertools.pairwise(errors))
    assert matfill.complete(data, max_rank=2).rank == 2


@pytest.mark.parametrize("offsets", [True, False])
@pytest.mark.parametrize("rank", [0, 2, 7])
def test_rank_is_exact_and_factors_give_the_estimate(rank, offsets):
    model = matfill.complete(table()[0], rank=rank, offsets=offsets)
    x, y = model.factors
    assert model.rank == rank
    assert x.shape[1] == rank + 2 * offsets
    np.testing.assert_allclose(x @ y.T, model.to_dense(), atol=1e-12)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_new_measurements(level):
    data, truth = table(300, 60, seen=0.3)
    rows, cols = np.nonzero(np.isnan(data))
    fresh = truth[rows, cols] + 0.3 * np.random.default_rng(1).normal(size=len(rows))
    low, high = matfill.complete(data).interval(rows, cols, level=level)
    assert np.mean((low < fresh) & (fresh < high)) == pytest.approx(level, abs=0.03)


def test_repeats_are_averaged_and_weights_count():
    data, truth = table(noise=0.05)
    rows, cols = np.nonzero(~np.isnan(data))
    twice = np.tile(rows, 2), np.tile(cols, 2)
    values = np.concatenate([data[rows, cols], data[rows, cols] + 1])
    plain = matfill.complete(matfill.Observations(*twice, values))
    weighted = matfill.complete(matfill.Observations(*twice, values, np.repeat([1, 9], len(rows))))
    assert np.mean(plain.to_dense() - truth) == pytest.approx(0.5, abs=0.03)
    assert np.mean(weighted.to_dense() - truth) == pytest.approx(0.9, abs=0.03)


def test_the_pattern_of_holes_is_used():
    rng = np.random.default_rng(0)
    taste, genre = rng.normal(size=(1500, 3)), rng.normal(size=(400, 3))
    truth = taste @ genre.T / 3
    seen = rng.random(truth.shape) < 0.012 * np.exp(np.minimum(2 * truth, 3))
    data = np.where(seen, truth + taste[:, :1] + rng.normal(size=truth.shape), np.nan)
    held = np.where(rng.random(data.shape) < 0.2, data, np.nan)
    train = np.where(np.isnan(held), data, np.nan)
    errors = [
        np.sqrt(np.nanmean((matfill.complete(train, solver=matfill.Variational(pattern=n)).to_dense() - held) ** 2))
        for n in (64, 0)
    ]
    assert errors[0] < 0.995 * errors[1]


def test_quick_settings_are_roughly_right():
    data, truth = table(400, 300, noise=1, seen=0.15)
    assert hole_error(matfill.complete(data, solver=matfill.Variational.quick()), data, truth) < 0.7


def fit_large(threads=None, seed=0):
    return matfill.complete(table(3000, 400, seen=0.12)[0], threads=threads, seed=seed).to_dense()


def test_same_result_on_any_threads():
    expected = fit_large(1)
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(fit_large, [1, 2, 5]):
            np.testing.assert_array_equal(result, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_same_result_after_a_fork():
    expected = fit_large(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fit_large, [2]).get(60), expected)


def test_empty_lines_keep_the_shape():
    data, _ = table()
    data[5] = data[:, 7] = np.nan
    model = matfill.complete(data)
    assert model.shape == data.shape
    assert np.isfinite(model.to_dense()).all()
    widths = np.diff(model.interval([5, 6], [0, 0]), axis=0)[0]
    assert widths[0] > 2 * widths[1]


@pytest.mark.parametrize("constant", [0.0, 3.0, -0.1, 1e12])
@pytest.mark.parametrize("shape", [(8, 5), (120, 30)])
def test_constant_data(constant, shape):
    data = table(*shape)[0] * 0 + constant
    np.testing.assert_allclose(matfill.complete(data).to_dense(), constant, rtol=1e-6, atol=1e-12)


def test_a_single_row_or_entry():
    filled = matfill.complete([[1.0, np.nan, 3.0, 2.0]]).fill([[1.0, np.nan, 3.0, 2.0]])
    assert filled[0][1] == pytest.approx(2, abs=0.2)
    np.testing.assert_allclose(matfill.complete([[np.nan, 7.0], [np.nan, np.nan]]).to_dense(), 7)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("shape", [(120, 30), (30, 20)])
def test_tiny_and_huge_values(unit, shape):
    data, _ = table(*shape)
    plain, scaled = matfill.complete(data), matfill.complete(data * unit)
    np.testing.assert_allclose(scaled.to_dense() / unit, plain.to_dense(), atol=1e-3)
    np.testing.assert_allclose(np.array(scaled.interval(0, 1)) / unit, plain.interval(0, 1), atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*too few")
@given(height=st.integers(1, 12), width=st.integers(1, 12), seed=st.integers(0, 999), whole=st.booleans())
def test_any_small_table_gets_sane_values(height, width, seed, whole):
    data, _ = table(height, width, seed=seed)
    data[0, 0] = 1
    data = np.rint(data) if whole else data
    model = matfill.complete(data)
    low, high = model.interval(*np.indices(data.shape).reshape(2, -1))
    assert rms(model.to_dense()) <= 3 * np.nanmax(np.abs(data))
    assert np.all((low <= model.to_dense().ravel() + 1e-9) & (model.to_dense().ravel() <= high + 1e-9))


def test_a_huge_sparse_matrix_is_never_made_dense():
    rng = np.random.default_rng(0)
    cells = rng.integers(10**6, size=(2, 50))[:, rng.integers(50, size=2000)]
    rng.shuffle(cells[0])
    model = matfill.complete(matfill.Observations.from_positions(*cells, rng.normal(size=2000), (10**6, 10**6)))
    assert np.isfinite(model.predict([0, 999_999], [5, 6])).all()
    with pytest.raises(matfill.InputError, match="8,000 GB"):
        model.to_dense()


def test_progress_is_reported():
    stages = []
    matfill.complete(table()[0], progress=lambda stage, done: stages.append(stage))
    assert stages[0] == "preparing"
    assert stages[1].startswith("sweep 1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank": 31}, "rank at most 30"),
        ({"rank": 2.5}, "whole number"),
        ({"rank": 3, "max_rank": 2}, "above `max_rank"),
        ({"threads": 0}, "at least 1"),
        ({"solver": "magic"}, "'variational'"),
        ({"row": "user"}, "data frames only"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(matfill.InputError, match=message):
        matfill.complete(table()[0], **options)


def test_a_tall_table_does_not_keep_components_that_fit_noise():
    assert matfill.complete(table(5000, 100, noise=0.5, seen=0.8)[0]).rank <= 4
