"""The short cuts that a fit of many entries takes."""

import numpy as np
import pytest
from problems import rms, table

import matfill
from matfill.engine import blocks
from matfill.solvers.variational import sweeps


def as_large(monkeypatch, call):
    with monkeypatch.context() as patch:
        patch.setattr(blocks, "MANY", 100)
        return call()


def test_rounded_values_give_the_same_model(monkeypatch):
    data = table(400, 60)[0]
    data[:, 0] = 1e9 + data[:, 0]  # single precision would lose this column, if it were not standardised first
    usual, large = matfill.complete(data), as_large(monkeypatch, lambda: matfill.complete(data))
    assert 0 < rms(large.to_dense() - usual.to_dense()) < 1e-4
    assert as_large(monkeypatch, large.recommend).col.equals(large.recommend().col)


@pytest.mark.parametrize("fit", [matfill.complete, matfill.complete_nuclear])
def test_exact_data_keep_their_precision(monkeypatch, fit):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(80, 2)) @ rng.normal(size=(2, 60))
    data = np.where(rng.random(truth.shape) < 0.5, truth, np.nan)
    assert rms(as_large(monkeypatch, lambda: fit(data)).to_dense() - truth) < 1e-10


def sparse_ratings(height, width, size, spectrum, noise):
    """The known entries, and 20,000 others."""
    rng = np.random.default_rng(0)
    rows, cols = np.divmod(rng.choice(height * width, size + 20_000, replace=False), width)
    left, right = rng.normal(size=(height, len(spectrum))) * spectrum, rng.normal(size=(width, len(spectrum)))
    entries = rows, cols, np.sum(left[rows] * right[cols], axis=1) + noise * rng.normal(size=len(rows))
    return matfill.Observations(*(each[:size] for each in entries)), [each[size:] for each in entries]


def error(model, hidden):
    return rms(model.predict(*hidden[:2]) - hidden[2])


def test_short_rows_lose_little_without_whole_covariances():
    data, hidden = sparse_ratings(6000, 150, 80_000, np.arange(1, 11) ** -0.6, 0.6)
    whole, variances = (matfill.complete(data, solver=matfill.Variational(covariance_bytes=n)) for n in (2**28, 0))
    assert error(variances, hidden) < 1.01 * error(whole, hidden)


@pytest.mark.parametrize(("shape", "rank"), [((9000, 5000), 8), ((60_000, 60), 2), ((2500, 1500), 36)])
def test_a_hurried_fit_is_as_good_and_as_honest(monkeypatch, shape, rank):
    data, hidden = sparse_ratings(*shape, 600_000, np.full(rank, rank**-0.5), 0.5)
    hurried = matfill.complete(data)
    low, high = hurried.interval(*hidden[:2])
    assert np.mean((low <= hidden[2]) & (hidden[2] <= high)) == pytest.approx(0.9, abs=0.02)
    assert hurried.rank == rank
    monkeypatch.setattr(sweeps, "_HURRIED", np.inf)
    assert error(hurried, hidden) < 1.01 * error(matfill.complete(data), hidden)


def test_a_hurried_fit_grows_while_its_weakest_component_is_still_emerging():
    data, _ = sparse_ratings(3300, 3300, 2_400_000, 0.04 * (40 / np.arange(1, 41)) ** 0.6, 0.75)
    assert matfill.complete(data).rank >= 36
