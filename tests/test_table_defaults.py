"""Tables on which a plain Gaussian mixture, or linear factors, would give a wrong answer."""

import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest

import matfill


@cache
def houses():
    """A price is its town's level plus the size. Each town has one of 50 mayors."""
    rng = np.random.default_rng(0)
    town, size = rng.integers(100, size=1200), rng.normal(size=1200)
    price = rng.normal(size=100)[town] + size + 0.05 * rng.normal(size=1200)
    truth = pd.DataFrame({"town": town.astype(str), "mayor": (town % 50).astype(str), "size": size, "price": price})
    truth = truth.astype({"town": "category", "mayor": "category"})
    data = truth.assign(price=truth.price.mask(truth.index < 200), mayor=truth.mayor.mask(truth.index % 6 == 0))
    return truth, data, matfill.complete(data)


def rmse(found, true):
    return np.sqrt(np.mean((np.asarray(found) - np.asarray(true)) ** 2))


def test_every_level_of_a_category_has_its_own_effect():
    (truth, data, model), rows = houses(), np.arange(200)
    assert rmse(model.fill(data).price[rows], truth.price[rows]) < 0.2
    assert rmse(model.sample(rows, "price", 1)[0], truth.price[rows]) < 0.5
    low, high = model.interval(rows, "price")
    assert 0.8 < truth.price[rows].between(low, high).mean() < 0.99
    assert np.median(high - low) < 1


def test_a_rare_label_is_filled_where_another_column_decides_it():
    truth, data, model = houses()
    rows = data.index[data.mayor.isna()]
    chances = model.probabilities(rows, "mayor")
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    for found in model.fill(data).mayor[rows], chances.idxmax(axis=1), model.sample(rows, "mayor", 1)[0]:
        assert np.mean(np.asarray(found) == truth.mayor[rows].to_numpy()) > 0.97


def test_donors_serve_saved_models_and_new_rows(tmp_path):
    truth, data, model = houses()
    model.save(tmp_path / "m")
    pd.testing.assert_frame_equal(matfill.load(tmp_path / "m").fill(data), model.fill(data))
    new = truth[:200].set_axis(range(5000, 5200))
    assert rmse(model.extend(new.drop(columns="price")).predict(new.index, "price"), new.price) < 0.2


def test_a_curve_with_many_bends():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 60, 400)
    data = pd.DataFrame({"x": x, "y": np.where(np.arange(400) < 80, np.nan, np.sin(x) + 0.05 * rng.normal(size=400))})
    assert rmse(matfill.complete(data).fill(data).y[:80], np.sin(x[:80])) < 0.2


def test_the_order_of_the_rows_is_no_evidence():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"side": rng.choice(["a", "b"], 400), "y": np.sort(rng.normal(size=400))})
    data.loc[::4, "y"] = np.nan
    assert matfill.complete(data).fill(data).y[::4].std() < 0.15


def test_a_middle_class_in_a_wide_table():
    rng = np.random.default_rng(0)
    z = rng.normal(size=400)
    size = np.select([z < -0.43, z < 0.43], ["s", "m"], "l")
    data = pd.DataFrame(z[:, None] + 0.3 * rng.normal(size=(400, 140))).add_prefix("x").copy().assign(size=size)
    data.loc[:99, "size"] = None
    model = matfill.complete(data)
    filled = model.fill(data)["size"][:100]
    assert model.info.solver == "variational"
    assert np.mean(filled == size[:100]) > 0.85
    assert np.mean(filled[size[:100] == "m"] == "m") > 0.8


def test_fills_and_draws_keep_the_mean_of_a_long_tail():
    ratios, rows = [], np.arange(1000)
    for rng in map(np.random.default_rng, range(6)):
        x = rng.normal(size=(3000, 2))
        visits = rng.poisson(np.exp(1 + 0.8 * x[:, 0] + 1.3 * rng.normal(size=3000)))
        data = pd.DataFrame(x, columns=["a", "b"]).assign(visits=np.r_[np.full(1000, np.nan), visits[1000:]])
        model, mean = matfill.complete(data), data.visits.mean()
        ratios.append([model.predict(rows, "visits").mean() / mean, model.sample(rows, "visits", 20).mean() / mean])
    np.testing.assert_allclose(np.mean(ratios, axis=0), 1, atol=0.06)


def test_a_count_gets_whole_numbers_and_must_hold_them():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": (age := rng.normal(size=200)), "visits": 1.0 * rng.poisson(np.exp(1 + age / 2))})
    data.loc[:39, "visits"] = np.nan
    model, plain = matfill.complete(data, types={"visits": "count"}), matfill.complete(data)
    np.testing.assert_array_equal(model.fill(data).visits, plain.fill(data).visits.round())
    assert (np.array(model.interval(range(40), "visits")) % 1 == 0).all()
    with pytest.raises(matfill.InputError, match=r"'age' is typed as a count.*not whole"):
        matfill.complete(data, types={"age": "count"})


def test_recommending_in_a_wide_table_takes_little_memory():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12, 1)) * rng.normal(size=1000) + rng.normal(size=(12, 1000))
    data = pd.DataFrame(np.where(rng.random(values.shape) < 0.1, np.nan, values)).add_prefix("c")
    data = data.copy().assign(kind=pd.Categorical(["a", "b"] * 6))
    model = matfill.complete(data, rank=1)
    best = model.recommend(3, 2)
    holes = data.columns[data.loc[3].isna()]
    np.testing.assert_allclose(best.prediction, np.sort(model.predict(3, holes))[:-3:-1])
    tracemalloc.start()
    model.recommend(3, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 1000**2 / 4


def test_drawn_labels_have_the_frequencies_of_the_known_ones():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 6))
    data = pd.DataFrame(np.where(z > 0.8, "yes", "no")).add_prefix("c").assign(age=z[:, 0] + rng.normal(size=1000))
    data = data.mask(rng.random(data.shape) < 0.2)
    labels, holes = data.columns[:6], data.iloc[:, :6].isna().to_numpy()
    drawn = [(each[labels] == "yes").to_numpy()[holes].mean() for each in matfill.complete(data).fill_many(data, 10)]
    assert np.mean(drawn) == pytest.approx((data[labels] == "yes").to_numpy()[~holes].mean(), abs=0.015)
