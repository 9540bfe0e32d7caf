"""The pieces of the model of time, each against dense NumPy or a case whose answer is known."""

import numpy as np
import pandas as pd
import pytest

from matfill.engine.workers import Workers
from matfill.series import holes
from matfill.series.bands import Bands
from matfill.series.clock import Clock
from matfill.series.dynamics import Dynamics
from matfill.series.periods import peak_period
from matfill.series.processes import Processes
from matfill.series.smoother import Filter, Smoother
from matfill.series.spikes import find_spikes
from matfill.series.synthetic import synthetic_trends
from matfill.series.terms import Terms

RNG = np.random.default_rng(0)
TIMES, TERMS = np.cumsum(RNG.exponential(1, 50)), Terms.spanning(50, [7.0])
MOVES, WORKERS = TERMS.moves(TIMES), Workers(1)


def covariance(variances):
    lag = np.abs(TIMES[:, None] - TIMES)
    kernels = [np.eye(len(lag)), *((1 + lag / scale) * np.exp(-lag / scale) for scale in TERMS.scales)]
    return np.tensordot(variances, [*kernels, np.exp(-lag / 14) * np.cos(2 * np.pi * lag / 7)], 1)


def test_the_kalman_passes_match_dense_algebra():
    rng = np.random.default_rng(1)
    variances, values, known = rng.random((1 + len(TERMS), 19)), rng.normal(size=(50, 19)), rng.random((50, 19)) < 0.7
    holed, whole = Processes(MOVES, variances, WORKERS, known), Processes(MOVES, variances, WORKERS)
    for j in 0, 18:
        full, seen, y = covariance(variances[:, j]), known[:, j], values[:, j]
        signal, inverse = full - variances[0, j] * np.eye(50), np.linalg.inv(full[np.ix_(seen, seen)])
        assert np.allclose(holed.multiply(values)[:, j], signal @ y)
        assert np.allclose(holed.solve(values)[seen, j], inverse @ y[seen]) and not holed.solve(values)[~seen, j].any()
        assert np.allclose(holed.variance()[:, j], np.diag(signal - signal[:, seen] @ inverse @ signal[seen]))
        assert np.allclose(whole.coloured(values)[:, j], np.linalg.cholesky(full) @ y)


def test_the_smoother_gives_the_exact_posterior_mean_and_draws():
    rng, size = np.random.default_rng(2), 1 + len(TERMS)
    loadings, factors, residuals = rng.normal(size=(4, 2)), rng.random((size, 2)), 0.2 * rng.random((size, 4))
    dynamics = Dynamics(TERMS, loadings, factors, residuals, np.full((size, 2), 0.03), np.full((4, 2), 0.25))
    values, known = rng.normal(size=(50, 4)), rng.random((50, 4)) < 0.7
    parts = zip([*loadings.T, *np.eye(4)], [*factors.T, *residuals.T], strict=True)
    full, seen = sum(np.kron(covariance(variances), np.outer(each, each)) for each, variances in parts), known.ravel()
    weights = full[np.ix_(~seen, seen)] @ np.linalg.inv(full[np.ix_(seen, seen)])
    smoother = Smoother(dynamics, MOVES, known, WORKERS)
    assert np.allclose(smoother.mean(values, 1e-8)[~known], weights @ values[known], atol=1e-5)
    exact = np.diag(full[np.ix_(~seen, ~seen)] - weights @ full[np.ix_(seen, ~seen)])
    assert np.mean([smoother.error(rng, 0.01)[~known] ** 2 / exact for _ in range(100)]) == pytest.approx(1, abs=0.1)


def test_a_band_has_the_power_that_its_gains_predict():
    bands, variances = Bands(TIMES, TERMS, MOVES, WORKERS), np.linspace(0.2, 1, 1 + len(TERMS))
    power = [np.sum(part**2) / len(part) for part in bands.split(np.linalg.cholesky(covariance(variances)))]
    assert bands.counts.sum() == 49 and np.allclose(power, bands.gains @ variances, rtol=0.5)


@pytest.mark.parametrize("period", [7, 12.42, 96])
def test_a_period_is_found_from_its_harmonics_too(period):
    times = np.arange(1500.0)
    phase, noise = 2 * np.pi * times / period, np.random.default_rng(0).normal(size=1500)
    found, sure = peak_period(times, (np.sin(phase) + np.sin(2 * phase) + 0.3 * noise + times / 100)[:, None])
    assert sure and found == pytest.approx(period, abs=0.005)


def test_noise_and_random_walks_have_no_cycle():
    for seed in range(40):
        noise = np.random.default_rng(seed).normal(size=(300, 1))
        peak = peak_period(np.arange(300.0), noise.cumsum(axis=0) if seed % 2 else noise)
        assert peak is None or not peak[1]


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2021-01-31", periods=30, freq="ME"),
        pd.date_range("2021-01-01", periods=30, freq="QS"),
        pd.date_range("2001-01-01", periods=30, freq="YS"),
        pd.bdate_range("2021-01-04", periods=30),
        pd.date_range("2021-03-01", periods=30, tz="Europe/Paris"),
        pd.date_range("2021-10-30", periods=30, freq="h", tz="Europe/Paris"),
        pd.date_range("2021-01-04 09:00", periods=100, freq="bh"),
        pd.period_range("2020-01", periods=30, freq="M"),
        pd.period_range("2020-01", periods=30, freq="W"),
        pd.timedelta_range(0, periods=30, freq="250ms"),
        pd.Index(range(1950, 2100, 5)),
    ],
)
def test_the_following_times_continue_the_calendar(times):
    given = times[:-6][::-1]
    assert Clock.of(given).following(given, 6).tolist() == times[-6:].tolist()


def test_holes_are_told_apart_and_rehearsed_in_their_own_shape():
    known = np.ones((400, 10), bool)
    known[5, 0] = known[50:70, 1] = known[100:106] = known[300:, 2] = False
    kinds = holes.kinds_of(known)
    assert [kinds[at] for at in [(5, 0), (60, 1), (103, 1), (350, 2)]] == [0, 1, 2, 3]
    rng = np.random.default_rng(0)
    gaps, dark, ends = (holes.hidden(known, 0.1 * np.eye(4)[kind], rng) for kind in (1, 2, 3))
    assert np.median(holes.find_runs(~gaps).length) >= 20 and not (gaps & ~known).any()
    assert dark.any() and (dark == known)[dark.any(axis=1)].all()
    assert ends.any() and not ends[:300].any() and ends[300:, ends.any(axis=0)].all()


def test_a_spike_is_found_but_no_jump_shower_or_daily_burst():
    rng, wall = np.random.default_rng(0), np.arange(2000.0)
    smooth = np.sin(wall / 50) + 0.01 * rng.normal(size=2000)
    assert find_spikes(smooth + 0.5 * (wall == 700), wall, []).steps.tolist() == [700]
    rain = np.where(rng.random(2000) < 0.2, rng.exponential(size=2000) ** 2, 0)
    for series in smooth + 5 * (wall > 700), rain, smooth + 5 * (wall % 288 == 36):
        assert not len(find_spikes(series, wall, [288]).steps)


def test_a_series_with_nearly_all_the_holes_keeps_most_of_its_values():
    known = np.ones((5000, 8), bool)
    known[:, 0] = np.arange(5000) % 60 < 10
    hidden = holes.hidden(known, 0.2 * holes.shares(known), np.random.default_rng(0))
    assert 0.1 < hidden[:, 0].sum() / known[:, 0].sum() < 0.45


def test_an_absent_series_follows_the_controls_that_it_was_like():
    paths = np.cumsum(np.random.default_rng(0).normal(size=(60, 2)), axis=0) + np.outer(np.arange(60), [1, -1])
    truth = paths[:, [0, 0, 0, 1, 1, 1]] + 10 * np.arange(6)
    given = truth.copy()
    given[40:, 0] = np.nan
    assert np.abs(synthetic_trends(np.arange(60.0), given) - truth).max() < 0.5


def test_the_filter_of_one_series_is_the_smoother_of_its_past():
    rng, terms, times = np.random.default_rng(0), Terms.spanning(30, [7.0]), np.cumsum(np.arange(30) % 3 + 1.0)
    empty = np.zeros((1 + len(terms), 0))
    dynamics = Dynamics(terms, empty[:1], empty, rng.random((1 + len(terms), 1)), empty, empty[:1])
    values, known = rng.normal(size=(30, 1)), rng.random((30, 1)) < 0.6
    with Workers(1) as workers:
        causal = Filter(dynamics, terms.moves(times), known, workers)
        for end in np.flatnonzero(~known) + 1:
            past = Smoother(dynamics, terms.moves(times[:end]), known[:end], workers)
            assert np.allclose(causal.mean(values, 0)[end - 1], past.mean(values[:end], 0)[-1])
            assert np.allclose(causal.variance()[end - 1], past.variance()[-1])
