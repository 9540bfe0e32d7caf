"""Updating rows' Gaussian beliefs by further entries, one at a time."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import kernel


@kernel
def _update(
    line: Array,
    partner: Array,
    residual: Array,
    noise: Array,
    regressors: Array,
    covariance: Array,
    step: Array,
    gain: Array,
) -> None:
    k = step.shape[1]
    for e in range(len(line)):
        own, x, shift = covariance[line[e]], regressors[partner[e]], step[line[e]]
        variance, left = noise[e], residual[e]
        for a in range(k):
            s = 0.0
            for b in range(k):
                s += own[a, b] * x[b]
            gain[a] = s
            variance += s * x[a]
            left -= shift[a] * x[a]
        if variance > 0:
            for a in range(k):
                share = gain[a] / variance
                shift[a] += share * left
                for b in range(k):
                    own[a, b] -= share * gain[b]


def rank_one_updates(
    line: Array, partner: Array, residual: Array, noise: Array, regressors: Array, covariance: Array
) -> Array:
    """The change of each line's mean, given that residual[e] = change[line[e]] . regressors[partner[e]] + noise.

    `covariance` holds each line's prior one, and is overwritten by the posterior one.
    """
    step = np.zeros(covariance.shape[:2])
    cells = (np.ascontiguousarray(each, np.int64) for each in (line, partner))
    _update(*cells, residual, noise, np.ascontiguousarray(regressors), covariance, step, np.empty(step.shape[1]))
    return step
