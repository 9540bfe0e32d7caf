"""Synthetic problems. The noiseless ones return the observations, the true factors, and the structure."""

import numpy as np
import pandas as pd
from scipy.special import expit

import matfill
from matfill.experiments.problems import haar, observe


def _cells(n, size, rng):
    return np.divmod(rng.choice(n * n, int(size), replace=False), n)


def conditioned(n, rank, oversampling, condition, rng):
    """Singular values fall geometrically. The cells are redrawn until every row and column has `rank`."""
    truth = haar(n, rank, rng) * np.geomspace(1, 1 / condition, rank), haar(n, rank, rng)
    while True:
        cells = _cells(n, oversampling * rank * (2 * n - rank), rng)
        if min(np.bincount(each, minlength=n).min() for each in cells) >= rank:
            return observe(truth, cells), truth, None


def in_subspaces(n, s, rank, oversampling, condition, rng):
    left, right = haar(n, s, rng), haar(n, s, rng)
    truth = left @ haar(s, rank, rng) * np.geomspace(1, 1 / condition, rank), right @ haar(s, rank, rng)
    return observe(truth, _cells(n, oversampling * rank * (2 * s - rank), rng)), truth, matfill.Subspace(left, right)


def gaussian(n, rank, oversampling, rng):
    truth = rng.normal(size=(n, rank)), rng.normal(size=(n, rank))
    return observe(truth, _cells(n, oversampling * rank * (2 * n - rank), rng)), truth, None


def regression(kind, seed, n=200):
    """A table with y = x / 2 + z / 2 + noise, in which 40% of x is missing, more often where y is high.

    "three" has those columns, and so has "binary", whose x is 0 or 1. "correlated" adds five columns that share a
    factor with x and z, and "unrelated" five of noise.
    """
    rng = np.random.default_rng(seed)
    shared, own = rng.normal(size=(n, 1)), rng.normal(size=(n, 7 if kind == "correlated" else 2))
    x, z, *more = (np.sqrt(0.3) * shared + np.sqrt(0.7) * own).T
    x = (x > 0).astype(float) if kind == "binary" else x
    y = (x + z) / 2 + rng.normal(size=n)
    x[rng.random(n) < expit(1.2 * (y - y.mean()) / y.std() - 0.5)] = np.nan
    more = rng.normal(size=(n, 5)).T if kind == "unrelated" else more
    return pd.DataFrame({"y": y, "x": x, "z": z} | {f"w{at}": column for at, column in enumerate(more)})


def below_limit(seed, n=200, width=60):
    """Log-normal intensities of rank 5, and a copy in which every other column lacks its lowest fifth."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(n, 5)) @ rng.normal(size=(5, width)) / np.sqrt(5)
    truth = pd.DataFrame(np.exp(signal + rng.normal(size=(n, width)) / 2 + rng.uniform(0, 10, width)))
    return truth, truth.mask((truth < truth.quantile(0.2)) & (truth.columns % 2 == 0))


def mixed_table(n, seed):
    """30 columns that are curved functions of six factors in five clusters, with noise.

    There are five each of plain, skewed, zero-inflated, count, yes/no and nominal columns.
    """
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(5, 6))[rng.integers(5, size=n)] + rng.normal(size=(n, 6))
    factors = (factors - factors.mean(axis=0)) / factors.std(axis=0)

    def score():
        straight, *crossed = (factors @ rng.normal(size=(6, 3)) / np.sqrt(6)).T
        signal = straight + np.tanh(crossed[0]) * crossed[1] / 2
        return signal / signal.std() + rng.normal(size=n) / 2

    def labels(scores):
        return pd.Categorical.from_codes(np.argmax(scores, axis=0), list("abcdefgh"[: len(scores)]))

    columns = {}
    for at in range(5):
        columns[f"plain{at}"] = 50 + 10 * score()
        columns[f"skewed{at}"] = np.exp(0.6 * score())
        columns[f"zeros{at}"] = np.maximum(score(), 0)
        columns[f"count{at}"] = rng.poisson(np.exp(1 + score() / 2)).astype(float)
        columns[f"flag{at}"] = labels([score(), np.full(n, 0.3)])
        columns[f"nominal{at}"] = labels([score() for _ in range(3 + at)])
    return pd.DataFrame(columns)
