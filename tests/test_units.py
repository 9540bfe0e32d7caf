import numpy as np
import pandas as pd
import pytest
from problems import hole_error, rms, table

import matfill
from matfill.data.examples import BENCHPRESS


@pytest.mark.parametrize("factor", [1000, 0.001])
@pytest.mark.parametrize("mean", [0, 20])
@pytest.mark.parametrize("shape", [(200, 3), (200, 8), (100, 40), (60, 250), (400, 300)])
def test_one_columns_unit_leaves_the_others_alone(shape, mean, factor):
    data = table(*shape, rank=2, seen=0.7)[0] + mean
    scaled = data * np.where(np.arange(shape[1]) == 1, factor, 1)
    before, after = (matfill.complete(each).to_dense() for each in (data, scaled))
    others = np.delete(after - before, 1, axis=1)
    assert rms(others) < 0.01 * np.delete(before, 1, axis=1).std()
    assert rms(after[:, 1] / factor - before[:, 1]) < 0.1 * before.std()


@pytest.mark.parametrize("shape", [(120, 30), (50, 50), (300, 280)])
def test_rows_get_units_of_their_own_on_request(shape):
    (data, truth), unit = table(*shape), np.geomspace(1, 1e6, shape[0])[:, None]
    estimate = matfill.complete(data * unit, scale="rows").to_dense() / unit
    assert rms((estimate - truth)[np.isnan(data)]) < 0.3


@pytest.mark.parametrize("shape", [(200, 12), (25, 10), (40, 400)])
def test_every_column_in_its_own_units(shape):
    data, truth = table(*shape, rank=2, seen=0.8)
    rng = np.random.default_rng(0)
    unit = 10 ** rng.uniform(-4, 6, shape[1])
    origin = unit * rng.uniform(-50, 50, shape[1])
    mixed = (matfill.complete(data * unit + origin).to_dense() - origin) / unit
    assert rms((mixed - truth)[np.isnan(data)]) < 1.4 * hole_error(matfill.complete(data), data, truth)


def test_a_constant_column_stays_constant():
    data, truth = table()
    data[:, 3] = data[:, 3] * 0 + 5
    estimate = matfill.complete(data).to_dense()
    np.testing.assert_allclose(estimate[:, 3], 5, rtol=1e-5)
    assert rms(np.delete(estimate - truth, 3, axis=1)) < 0.2


@pytest.mark.parametrize("shape", [(1500, 8), (300, 280)])
def test_ratings_stay_on_their_scale(shape):
    data = np.clip(np.rint(3 + 1.5 * table(*shape)[0]), 1, 5)
    model = matfill.complete(data)
    ends = model.interval(*np.indices(shape).reshape(2, -1))
    assert (np.min(ends), np.max(ends)) == (1, 5)
    assert np.max(matfill.complete(data, bounds=None).interval(*np.indices(shape).reshape(2, -1))) > 5


def test_a_sparse_table_in_mixed_units_keeps_each_columns_range():
    estimates = matfill.complete(matfill.read(BENCHPRESS / "scores.csv")).to_frame()
    assert estimates["chatbot_arena_elo"].between(1000, 1700).all()
    assert estimates["gpqa_diamond"].between(0, 110).all()


@pytest.mark.parametrize("n", [10, 40])
def test_exact_data_is_never_clipped(n):
    truth = np.outer(np.arange(1, n + 1), np.arange(1, 12)).astype(float)
    data = np.where(np.random.default_rng(0).random(truth.shape) < 0.8, truth, np.nan)
    data[-1, -2:] = data[-2, -1] = data[0, 0] = np.nan
    np.testing.assert_allclose(matfill.complete(data).to_dense(), truth, atol=0.05)


def test_bounds_by_column():
    data = pd.DataFrame(table()[0]).add_prefix("c")
    data["c1"] = data["c1"].clip(-0.5, 0.5)
    data["c2"] = data["c2"].clip(upper=0)
    estimates = matfill.complete(data, bounds={"c1": (-0.55, 0.55), "c2": (None, 0.01)}).to_frame()
    assert (estimates.c1.min(), estimates.c1.max(), estimates.c2.max()) == (-0.55, 0.55, 0.01)
    assert estimates.c3.max() > 1


def test_transforms_make_the_data_low_rank():
    data, truth = table(noise=0.05)
    to_values = [np.exp] * 10 + [lambda x: 100 / (1 + np.exp(-x / 2))] * 10 + [lambda x: x] * 10
    values, expected = (
        np.column_stack([f(x) for f, x in zip(to_values, each.T, strict=True)]) for each in (data, truth)
    )
    model = matfill.complete(values, transform=dict.fromkeys(range(10), "log") | dict.fromkeys(range(10, 20), "logit"))
    assert rms(np.log(model.to_dense()[:, :10] / expected[:, :10])) < 0.05
    assert rms((model.to_dense() - expected)[:, 10:20]) < 0.5
    assert rms(np.log(matfill.complete(np.exp(data), transform="log").to_dense()) - truth) < 0.05


def test_logit_takes_values_at_the_ends():
    data = np.clip(np.round(0.5 + table()[0] / 5, 2), 0, 1)
    estimates = matfill.complete(data, transform="logit").to_dense()
    assert 0 < estimates.min() < 0.05
    assert 0.95 < estimates.max() < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": "log"}, r"at row 0, column \d+ has no logarithm"),
        ({"transform": "sqrt"}, "'log', 'logit'"),
        ({"bounds": (-1, 1)}, "outside its bounds, -1 to 1"),
        ({"bounds": (5, 1)}, "must be below"),
        ({"bounds": 5}, r"\(low, high\)"),
        ({"bounds": {"height": (0, 1)}}, "'height'"),
    ],
)
def test_bad_ranges(options, message):
    with pytest.raises(matfill.InputError, match=message):
        matfill.complete(table()[0], **options)
