"""`Imputer` on rows with dates."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from test_series import error, holed, sensors

import matfill

TRUTH = sensors(24 * 21, 4)
GIVEN = holed(TRUTH)
TRAIN, TEST = GIVEN[:400], GIVEN[400:]


@pytest.fixture(scope="module")
def imputer():
    return matfill.Imputer().fit(TRAIN)


def test_random_walks_are_filled_as_well_as_by_their_last_value():
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(np.cumsum(rng.normal(size=(500, 3)), axis=0), pd.date_range("2024", periods=500))
    given = holed(truth)
    filled, last = matfill.Imputer().fit(given[:300]).transform(given), given.ffill().bfill()
    for part in slice(10, 300), slice(300, None):
        holes = given[part].isna()
        assert error(truth[part], filled[part], holes) < 1.1 * error(truth[part], last[part], holes)


def test_time_helps_unless_it_is_turned_off(imputer):
    alone = matfill.Imputer(ordered=False).fit(TRAIN).transform(TEST)
    assert error(TRUTH[400:], imputer.transform(TEST), TEST.isna()) < 0.7 * error(TRUTH[400:], alone, TEST.isna())
    with pytest.warns(UserWarning, match="feature names"):
        assert np.array_equal(imputer.transform(TEST.to_numpy()), alone)


def test_no_fill_depends_on_a_later_row(imputer):
    for data in TRAIN, TEST:
        changed = pd.concat([data[:50], -3 * data[50:].shift(1)])
        assert np.array_equal(imputer.transform(changed)[:50], imputer.transform(data)[:50])
        assert np.allclose(imputer.transform(data[:50]), imputer.transform(data)[:50])
        assert np.isfinite(imputer.transform(changed)).all()


def test_new_rows_go_on_from_those_of_the_fit_in_any_order(imputer):
    filled = imputer.transform(TEST)
    assert np.allclose(filled, imputer.transform(GIVEN)[400:])
    assert np.allclose(filled, pickle.loads(pickle.dumps(imputer)).transform(TEST[::-1])[::-1])
    assert np.allclose(imputer.transform(TEST[:1] * np.nan), TRUTH[400:401], rtol=0.15)
    undated = TEST.set_axis(TEST.index.where(np.arange(len(TEST)) < 90))
    assert np.allclose(imputer.transform(undated)[:90], filled[:90]) and np.isfinite(imputer.transform(undated)).all()


def test_draws_have_the_spread_of_the_errors(imputer):
    low, high = np.quantile(imputer.sample(TEST, 60), [0.05, 0.95], axis=0)
    assert 0.78 < ((low <= TRUTH[400:]) & (high >= TRUTH[400:])).to_numpy()[TEST.isna()].mean() < 0.98


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_dates_in_the_first_column_with_labels(frame):
    shift = pd.Series(np.array(["night", "day", "evening"])[TRUTH.index.hour // 8], TRUTH.index)
    given = GIVEN.assign(shift=shift.mask(GIVEN.s0.isna())).reset_index()
    filled = matfill.Imputer().fit(frame(given[:400])).transform(frame(given[400:]))
    assert np.mean(np.array(filled["shift"]) == shift[400:].to_numpy()) > 0.97
    assert error(TRUTH.s1[400:], np.array(filled["s1"]), TEST.s1.isna()) < 0.3


def test_dates_that_recur_are_no_series():
    assert matfill.Imputer().fit(pd.concat([TRAIN[:100], 2 * TRAIN[:100]])).series_ is None


def test_times_of_another_type_are_refused(imputer):
    with pytest.raises(matfill.InputError, match="the fit had times of the type datetime"):
        imputer.transform(TEST.set_axis(TEST.index - TEST.index[0]))
