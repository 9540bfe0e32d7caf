"""Small synthetic problems."""

import numpy as np
import pandas as pd


def table(height=120, width=30, rank=3, noise=0.3, seen=0.6, seed=0):
    """(the table with NaN in its holes, the noiseless matrix)."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(height, rank)) @ rng.normal(size=(rank, width))
    return np.where(rng.random(truth.shape) < seen, truth + noise * rng.normal(size=truth.shape), np.nan), truth


def long(matrix, prefixes=("r", "c")):
    rows, cols = np.nonzero(~np.isnan(matrix))
    user, item = ([f"{prefix}{i:04d}" for i in each] for prefix, each in zip(prefixes, (rows, cols), strict=True))
    return pd.DataFrame({"user": user, "item": item, "rating": matrix[rows, cols]})


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def hole_error(model, data, truth):
    return rms((model.to_dense() - truth)[np.isnan(data)])
