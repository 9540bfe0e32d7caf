"""Series over time, as users meet them."""

import numpy as np
import pandas as pd
import pytest
from problems import table

import matfill


def sensors(steps=24 * 21, width=6, seed=0, index=None):
    """A daily cycle that is weaker at weekends, a shared drift, and noise, in different units."""
    rng = np.random.default_rng(seed)
    index = pd.date_range("2024-01-01", periods=steps, freq="h", name="time") if index is None else index
    hours = (index.hour + index.minute / 60).to_numpy()[:, None]
    daily = np.sin(2 * np.pi * (hours - np.arange(width)) / 24) * np.where(index.day_of_week < 5, 1, 0.3)[:, None]
    drift = pd.Series(rng.normal(size=len(index) + 50)).ewm(span=30).mean().to_numpy()[50:, None]
    values = 5 + daily + 3 * drift * rng.uniform(0.5, 1, width) + 0.1 * rng.normal(size=daily.shape)
    return pd.DataFrame(values * 10.0 ** (np.arange(width) % 3), index).add_prefix("s")


def holed(frame, kind="cells", seed=0):
    length, width = {"cells": (1, frame.shape[1]), "gaps": (24, frame.shape[1]), "blackout": (6, 1)}[kind]
    blocks = np.random.default_rng(seed).random((len(frame) // length + 1, width)) < 0.2
    return frame.mask(np.broadcast_to(blocks.repeat(length, axis=0)[: len(frame)], frame.shape))


def error(truth, filled, where=None):
    errors = np.asarray((filled - truth) / truth.std())
    return np.sqrt(np.mean((errors if where is None else errors[np.asarray(where)]) ** 2))


def panel(seed=0, units=25, years=30):
    rng = np.random.default_rng(seed)
    paths = np.cumsum(rng.normal(size=(2, years)), axis=1)
    own = 0.2 * np.cumsum(rng.normal(size=(units, years)), axis=1)
    values = 100 + rng.normal(0, 10, (units, 1)) + rng.normal(1, 0.5, (units, 2)) @ paths + own
    return pd.DataFrame(values, [f"u{i}" for i in range(units)], range(1990, 1990 + years))


TRUTH = sensors()
HOLED = holed(TRUTH)


@pytest.fixture(scope="module")
def model():
    return matfill.complete(HOLED)


@pytest.mark.parametrize(("kind", "most"), [("cells", 0.85), ("gaps", 0.3), ("blackout", 0.8)])
def test_fills_beat_interpolation_and_the_check_and_intervals_are_honest(kind, most):
    truth = sensors(24 * 60)
    given = holed(truth, kind)
    fitted, hidden = matfill.complete(given), given.isna()
    real = error(truth, fitted.fill(given), hidden)
    assert real < most * error(truth, given.interpolate(limit_direction="both"), hidden)
    assert fitted.info.check.error == pytest.approx(real, rel=0.3)
    assert fitted.info.check.error < min(fitted.info.check.others[name] for name in ("interpolation", "seasonal mean"))
    rows, cols = np.nonzero(hidden.to_numpy())
    (low, high), values = fitted.interval(truth.index[rows], truth.columns[cols]), truth.to_numpy()[rows, cols]
    assert 0.85 < np.mean((low <= values) & (values <= high)) < 0.95


@pytest.mark.parametrize(("kind", "split"), [("cells", "entry"), ("gaps", "gap"), ("blackout", "blackout")])
def test_evaluate_hides_cells_like_the_real_holes(kind, split):
    result = matfill.evaluate(holed(TRUTH, kind))
    assert result.split == split
    assert result.errors["matfill"].standardised < min(
        result.errors[name].standardised for name in ("interpolation", "seasonal mean")
    )
    assert "The fills beat" in result.verdict and "baseline: interpolation" in repr(result)


def test_layout_order_and_threads_change_nothing(model):
    expected = model.fill(HOLED)
    long = HOLED.reset_index().melt("time").sample(frac=1, random_state=0)
    others = [
        matfill.complete(long, row="time", col="variable", value="value").to_frame(),
        matfill.complete(HOLED.iloc[::-1, ::-1], threads=1).to_frame(),
        matfill.complete(HOLED.T).to_frame().T,
    ]
    for other in others:
        assert np.allclose(HOLED.fillna(other), expected)


def test_units_change_nothing(model):
    scaled = HOLED * [1e-9, 1, 1, 1e9, 1, 1]
    assert np.allclose(matfill.complete(scaled).fill(scaled) / [1e-9, 1, 1, 1e9, 1, 1], model.fill(HOLED), rtol=1e-3)


def test_a_forecast_follows_the_cycle_and_its_interval_widens():
    truth = sensors(24 * 28)
    fitted, later = matfill.complete(truth.iloc[:-24]), truth.iloc[-24:]
    forecast = fitted.forecast(24)
    assert forecast.index.equals(later.index) and forecast.columns.equals(later.columns)
    assert np.abs((forecast - later) / truth.std()).to_numpy()[:6].mean() < 0.4
    assert np.allclose(fitted.predict(later.index, "s0"), forecast.s0)
    low, high = fitted.interval(later.index, "s0")
    assert (high - low)[0] < (high - low)[3] < (high - low)[20]


def test_intervals_widen_into_a_gap_and_any_time_can_be_asked_for():
    given = TRUTH.drop(TRUTH.index[200:240])  # absent from the table
    fitted = matfill.complete(given)
    width = np.subtract(*fitted.interval(TRUTH.index[200:240], "s0")[::-1])
    assert width[20] > 1.5 * max(width[0], width[-1])
    around = fitted.predict(["2024-01-02 03:00", "2024-01-02 03:30", "2024-01-02 04:00"], "s0")
    assert abs(around[1] - around[[0, 2]].mean()) < 0.2


def test_extend_takes_new_steps_and_new_series():
    old = matfill.complete(TRUTH.iloc[:400, :5])
    newer = old.extend(TRUTH.iloc[400:450, :5] * 1.2)
    assert newer.shape == (450, 5) and old.shape == (400, 5) and newer._table.prior is old._table.prior
    assert np.allclose(newer.forecast(1), TRUTH.iloc[450:451, :5] * 1.2, rtol=0.15)
    wider = old.extend(HOLED.iloc[:400, 5:])
    assert error(TRUTH.s5[:400], wider.fill(HOLED[:400]).s5, HOLED.s5[:400].isna()) < 0.3
    assert old.extend(TRUTH.iloc[400:420, :5] - 1000).predict(TRUTH.index[410], "s0") < -500


@pytest.mark.parametrize("period", [7, 12.42])
def test_one_series_with_a_trend_and_a_cycle_of_its_own(period):
    steps = np.arange(420)
    truth = steps / 50 + np.sin(2 * np.pi * steps / period) + np.random.default_rng(0).normal(0, 0.1, 420)
    given = np.where((steps // 10 % 7 == 3)[:400], np.nan, truth[:400])
    fitted = matfill.complete(given)
    assert np.abs(fitted.fill(given) - truth[:400])[np.isnan(given)].mean() < 0.15
    assert np.abs(fitted.forecast(20)[0] - truth[400:]).mean() < 0.25
    assert not matfill.complete(given, ordered="rows", period=False)._table.prior.cycles


def test_a_pandas_series_comes_back_as_one():
    filled = matfill.complete(HOLED.s0).fill(HOLED.s0)
    assert filled.name == "s0" and error(TRUTH.s0, filled, HOLED.s0.isna()) < 0.3


def test_irregular_times_and_sensors_with_times_of_their_own():
    minutes = np.sort(np.random.default_rng(0).choice(60 * 24 * 14, 4000, replace=False))
    index = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")
    phase = 2 * np.pi * minutes[:, None] / 1440 + np.arange(10)
    truth = pd.DataFrame(np.sin(phase) + np.sin(minutes / 3000)[:, None], index)
    for given in holed(truth), truth.where(np.arange(4000)[:, None] % 10 == np.arange(10)):
        assert error(truth, matfill.complete(given).fill(given), given.isna()) < 0.1


def test_cycles_follow_the_wall_clock_across_a_change():
    index = pd.date_range("2024-10-14", "2024-11-04", freq="h", tz="Europe/Berlin")
    truth = pd.DataFrame({"a": 1.0 * (index.hour == 8), "b": 2.0 * (index.hour == 17)}, index)
    truth += np.random.default_rng(0).normal(0, 0.02, truth.shape)
    for each in truth, truth.tz_localize(None):  # without its zone, an hour occurs twice
        given = each.mask(np.broadcast_to((index.day == 30)[:, None], truth.shape))
        assert np.abs(matfill.complete(given).fill(given).to_numpy() - truth.to_numpy()).max() < 0.15


def test_non_negative_series_stay_so_and_keep_their_mean():
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.poisson(np.maximum(TRUTH / TRUTH.mean() * 30 - 29, 0.02)), TRUTH.index).astype(float)
    given = holed(truth, "gaps")
    fitted = matfill.complete(given)
    filled = fitted.fill(given).to_numpy()[given.isna()]
    assert min(filled.min(), fitted.interval(truth.index, 0)[0].min(), fitted.forecast(48).min().min()) >= 0
    assert filled.mean() == pytest.approx(truth.to_numpy()[given.isna()].mean(), rel=0.1)


def test_labels_are_filled_from_time_too():
    shift = pd.Categorical(np.array(["night", "day", "evening"])[TRUTH.index.hour // 8])
    truth = TRUTH.assign(shift=shift, busy=TRUTH.s0 > 5)
    given = holed(truth.astype({"busy": "boolean"}), "blackout")
    fitted, hidden = matfill.complete(given), given.s0.isna()
    filled = fitted.fill(given)
    assert (filled.dtypes == given.dtypes).all()
    assert (filled["shift"] == shift)[hidden].mean() > 0.95 and (filled.busy == truth.busy)[hidden].mean() > 0.75
    assert fitted.forecast(3)["shift"].tolist() == ["night"] * 3
    assert fitted.probabilities("2024-01-22 12:00", "shift")["day"].item() > 0.8
    assert set(fitted.fill_many(given, 2)[1]["shift"]) == set(shift.categories)


def test_spikes_are_named_and_do_little_harm(model):
    wrong = (np.random.default_rng(1).random(HOLED.shape) < 0.02) & HOLED.notna()
    spoilt = HOLED + wrong * 15 * TRUTH.std()
    fitted = matfill.complete(spoilt)
    assert len(fitted.suspects) >= 0.9 * wrong.sum().sum() and not len(model.suspects)
    assert error(TRUTH, fitted.fill(spoilt), HOLED.isna()) < 1.2 * error(TRUTH, model.fill(HOLED), HOLED.isna())


def test_time_fades_where_order_means_nothing():
    given, truth = (pd.DataFrame(each) for each in table(300, 8, rank=2, seen=0.8)[:2])
    dated = given.set_axis(pd.date_range("2020", periods=300))
    fitted = matfill.complete(dated)
    plain = error(truth, matfill.complete(given).fill(given), given.isna())
    assert error(truth, fitted.fill(dated).reset_index(drop=True), given.isna()) < 1.05 * plain
    assert np.abs((fitted.forecast(5) - given.mean()) / given.std()).max().max() < 0.4


def test_a_note_points_to_an_axis_that_was_not_named():
    for data, side in (HOLED.to_numpy(), "rows"), ((HOLED / TRUTH.mean()).to_numpy().T, "cols"):
        assert f"`ordered={side}`" in str(matfill.complete(data).info)
        assert "ordered" not in str(matfill.complete(data, ordered=False).info)
    assert "ordered" not in str(matfill.complete(table()[0]).info)
    assert "no account of time" in str(matfill.complete(HOLED, solver="variational").info)


def test_effects_of_one_unit_and_of_staggered_starts():
    data, starts = panel(), {"u0": 2010, "u1": 2013, "u2": 2015}
    treated = pd.DataFrame([data.columns >= starts.get(unit, 9999) for unit in data.index], data.index, data.columns)
    for hide in treated, treated & (data.index == "u0")[:, None]:
        fitted = matfill.complete(data + 5 * hide, hide=hide)
        effects = fitted.effects()
        assert fitted.info.ordered == "cols" and 2.5 < effects.low < 5 < effects.high < 7.5
        assert matfill.complete((data + 5 * hide).T, hide=hide.T).effects().mean == pytest.approx(effects.mean)


def test_placebos_hold_zero_and_a_period_without_controls_is_wide():
    data = panel(1, units=16)
    found = [matfill.complete(data, hide=(unit, range(2012, 2020))).effects() for unit in data.index]
    assert np.mean([each.low < 0 < each.high for each in found]) >= 0.75
    everyone = matfill.complete(data, hide=np.broadcast_to(data.columns >= 2012, data.shape)).effects()
    assert everyone.high - everyone.low > 1.5 * np.median([each.high - each.low for each in found])


def test_draws_are_joint_in_time(model):
    later = model.forecast(12).index
    draws, (low, high) = model.sample(later, "s0", n=200), model.interval(later, "s0")
    assert np.corrcoef(draws[:, -2:].T)[0, 1] > 0.6 and 0.8 < np.mean((low <= draws) & (draws <= high)) < 0.98


def test_the_other_methods_of_a_model(model, tmp_path):
    model.save(tmp_path / "m.matfill")
    assert matfill.load(tmp_path / "m.matfill").forecast(3).equals(model.forecast(3))
    assert np.allclose(model.factors[0] @ model.factors[1].T, model.to_dense())
    best = model.recommend(cols="s0", n=1)
    assert best.prediction.item() == pytest.approx(model.fill(HOLED).s0[HOLED.s0.isna()].max())
    dark = TRUTH.mask(np.broadcast_to((np.arange(len(TRUTH)) // 40 == 5)[:, None], TRUTH.shape))
    chosen = np.sort(TRUTH.index.get_indexer(matfill.complete(dark).next_to_measure(2).time))
    assert 200 <= chosen[0] < chosen[1] - 3 < 240


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, np.nan, 4, 5],
        [3.0] * 20 + [np.nan],
        [0] * 30 + [np.nan, 0],
        [*range(40), np.nan],
        [1e12 + k for k in range(9)],
    ],
)
def test_short_flat_and_exact_series(values):
    series = pd.Series(values, pd.date_range("2024", periods=len(values)), float)
    expected = series.interpolate("slinear", fill_value="extrapolate")
    fitted = matfill.complete(series)
    assert np.allclose(fitted.fill(series), expected, rtol=0, atol=0.5) and np.isfinite(fitted.forecast(2)).all().all()


def test_long_series_are_learned_from_stretches(monkeypatch):
    truth = sensors(24 * 100)
    given = holed(truth)
    given.iloc[:1000, 0] = given.iloc[1150:, 0] = np.nan
    whole = error(truth, matfill.complete(given).fill(given), given.isna())
    monkeypatch.setattr("matfill.series.learning._SAMPLE", (0, 800))
    assert error(truth, matfill.complete(given).fill(given), given.isna()) < 1.25 * whole


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ordered": "time"}, "'rows', 'cols' or False"),
        ({"ordered": "rows", "penalty": 1.0}, "`penalty=` is given"),
        ({"period": 1}, "number of steps from 2"),
        ({"period": "soon"}, "a duration"),
        ({"period": 24, "ordered": False}, "does not go with"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(matfill.InputError, match=message):
        matfill.complete(HOLED, **options)


def test_what_cannot_be_forecast_says_why():
    with pytest.raises(matfill.InputError, match="needs a time axis"):
        matfill.complete(table()[0]).forecast(1)
    with pytest.raises(matfill.InputError, match="what follows 'wave 29'"):
        matfill.complete(panel().set_axis([f"wave {k}" for k in range(30)], axis=1), ordered="cols").forecast(1)


def test_the_commands(cli, tmp_path):
    HOLED.round(2).to_csv("in.csv", date_format="%d/%m/%Y %H:%M")
    assert "cycles of a day" in cli("complete", "in.csv", "-o", "out.csv", "--save", "m", "--report", "r.html").output
    assert pd.read_csv("out.csv").notna().all().all() and "with its fills" in (tmp_path / "r.html").read_text()
    cli("forecast", "m", "--steps", 2, "-o", "next.csv")
    later = pd.read_csv("next.csv")
    assert len(later) == 12 and later.time[0].startswith("2024-01-22") and (later.low < later.high).all()
    cli("plot", "m", "--series", "s1", "-o", "s1.png")
    assert "blackouts" in cli("evaluate", "in.csv", "--split", "blackout", "--period", "1D").output
    assert "cycles" not in cli("complete", "in.csv", "--save", "n", "--ordered", "no").output

    panel().rename_axis("unit").to_csv("panel.csv")
    pd.DataFrame({"unit": "u3", "year": range(2012, 2020)}).to_csv("treated.csv", index=False)
    cli("complete", "panel.csv", "--hide", "treated.csv", "-o", "effects.csv", "--report", "p.html")
    assert "counterfactual" in (tmp_path / "p.html").read_text()


def test_a_sensor_that_starts_with_one_value_or_was_stuck_is_not_trusted():
    given = TRUTH.assign(s0=np.nan, s1=50.0)
    given.iloc[399, 0] = 5.0
    fitted = matfill.complete(given.iloc[:400])
    low, high = fitted.interval(TRUTH.index[0], "s0")
    assert fitted.predict(TRUTH.index[0], "s0") == 5 and 0 <= low < 4 and high > 6
    for start in 400, 405, 440:
        fitted = fitted.extend(TRUTH.iloc[start : {400: 405, 405: 440, 440: 480}[start]])
    assert np.allclose(fitted.forecast(1), TRUTH.iloc[480:481], rtol=0.25)


def test_bounds_and_transforms_hold_along_either_side():
    given = HOLED / TRUTH.max()
    for data in given, given.T:
        for options in {"bounds": (0, 1)}, {"transform": "log"}:
            fitted = matfill.complete(data, **options)
            assert fitted.info.ordered and fitted.forecast(3).stack().between(0, 1).all()
    assert matfill.complete(given, bounds={"s0": (0, 1)}).interval(given.index, "s0", 0.99)[1].max() == 1
    assert "no account of time" in str(matfill.complete(given.T, bounds={given.index[0]: (0, 1)}).info)


def test_a_file_of_local_times_may_repeat_an_hour(cli):
    truth = sensors(index=pd.date_range("2024-10-21", "2024-11-04", freq="h", tz="Europe/Berlin", name="when"))
    holed(truth, "blackout").round(2).to_csv("in.csv", date_format="%d.%m.%Y %H:%M")
    assert "the rows are times" in cli("complete", "in.csv", "-o", "out.csv").output
    assert error(truth.reset_index(drop=True), pd.read_csv("out.csv").drop(columns="when")) < 0.2


def test_the_last_of_units_that_are_listed_by_size_is_still_a_unit():
    data = panel(units=10, years=20).reset_index(drop=True).mul(np.geomspace(30, 1, 10), axis=0)
    assert matfill.complete(data, hide=(9, range(2004, 2010))).info.ordered == "cols"


def test_whole_days_of_a_short_series_are_covered_on_average():
    inside = []
    for seed in range(8):
        truth = sensors(24 * 7, 1, seed)
        gone = np.isin(np.arange(len(truth)) // 24, np.random.default_rng(seed).choice(5, 2, replace=False))
        low, high = matfill.complete(truth[~gone]).interval(truth.index[gone], "s0")
        inside.append(np.mean((low <= truth.s0[gone]) & (truth.s0[gone] <= high)))
    assert 0.8 < np.mean(inside) < 0.98
