"""Noiseless problems. Each returns the observations, the true factors, and the structure."""

import numpy as np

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
