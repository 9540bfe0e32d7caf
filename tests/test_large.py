"""The smaller types that many entries are kept in, tried on few."""

import numpy as np
import pytest
from problems import rms, table

import matfill
from matfill.engine import blocks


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
