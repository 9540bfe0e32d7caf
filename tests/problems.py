"""Small synthetic problems."""

import numpy as np
import pandas as pd

import matfill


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


def relative(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)


def _basis(n, seed):
    """Neither orthonormal nor of full rank."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 8)) @ rng.normal(size=(8, 10))


STRUCTURES = {
    "rectangular": (matfill.Rectangular(), (40, 30)),
    "subspace": (matfill.Subspace(_basis(40, 1), _basis(30, 2)), (40, 30)),
    "one-sided": (matfill.Subspace(right=_basis(30, 2)), (40, 30)),
    "skew": (matfill.SkewSymmetric(), (40, 40)),
    "semidefinite": (matfill.PositiveSemidefinite(), (40, 40)),
}


def planted(name, rank, seen, noise=0.0, seed=0):
    """(structure, data with holes, matrix). The largest singular value is 1, as the paper's constants assume."""
    (structure, shape), rng = STRUCTURES[name], np.random.default_rng(seed)
    space = structure.bind(shape, rank)
    x, y = space.factors(rng.normal(size=space.size))
    truth = x @ y.T / np.linalg.norm(x @ y.T, 2)
    mask, errors = rng.random(shape) < seen, noise * truth.std() * rng.normal(size=shape)
    if shape[0] == shape[1]:
        mask, errors = (
            np.triu(mask, 1) | np.triu(mask, 1).T,
            np.triu(errors) + structure.coupling.mirror * np.triu(errors).T,
        )
    return structure, np.where(mask, truth + errors, np.nan), truth


def exact(n, rank, oversampling, condition, seed=0):
    """(data, matrix) with `oversampling` entries for each degree of freedom, and at least `rank` in each line."""
    rng = np.random.default_rng(seed)
    left, right = np.linalg.qr(rng.normal(size=(2, n, rank)))[0]
    truth = left * np.geomspace(1, 1 / condition, rank) @ right.T
    while True:
        mask = rng.permutation(n * n).reshape(n, n) < oversampling * rank * (2 * n - rank)
        if min(mask.sum(axis=0).min(), mask.sum(axis=1).min()) >= rank:
            return np.where(mask, truth, np.nan), truth
