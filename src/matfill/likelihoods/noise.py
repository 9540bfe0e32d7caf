"""How noisy each row is, relative to the others."""

import numpy as np

from matfill.arrays import Array

_ROUNDS = 3  # between the rows' precisions and the common level, which start near their fixed point


def learn_noise(misfit: Array, counts: Array, least_strength: Array) -> tuple[Array, float]:
    """Each row's relative precision (geometric mean 1 over the entries) and the common noise variance.

    `misfit` is each row's expected squared residual. The precisions have a gamma prior, worth as
    many entries as their scatter allows but at least `least_strength`. That floor matters on heavy
    tails: without it the fit follows the quiet rows, and predicts the mode rather than the mean.
    """
    counts = counts.astype(float)
    variance = np.maximum(misfit / counts, 1e-30)
    say = least_strength * counts / (least_strength + counts)  # what a row's variance tells of the common one
    level = float(say @ variance / say.sum())
    excess = say @ ((variance / level - 1) ** 2 - 2 / counts) / say.sum()
    strength = least_strength * max(1, 2 / max(excess, 1e-6) / least_strength.max())
    evidence, squares = strength + counts, counts * variance
    for _ in range(_ROUNDS):
        precision = evidence / (strength * level + squares)
        level = float(strength.sum() / (strength @ precision))
    typical = float(np.exp(counts @ np.log(precision) / counts.sum()))
    return precision / typical, 1 / typical
