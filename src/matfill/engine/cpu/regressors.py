"""Kernels on lines that each read a few unknowns: line e is the sum of `values[:, e] * unknowns[columns[:, e]]`."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import kernel


@kernel
def read(
    columns: Array, values: Array, first: int, mean: Array, variance: Array, means: Array, variances: Array
) -> None:
    for e in range(len(means)):
        total, spread, line = 0.0, 0.0, np.uintp(first + e)
        for k in range(len(columns)):
            column, value = np.uintp(columns[k, line]), values[k, line]
            total += value * mean[column]
            spread += value * value * variance[column]
        means[e], variances[e] = total, spread


@kernel
def gather(columns: Array, values: Array, first: int, stop: int, slope: Array, weight: Array, out: Array) -> None:
    for e in range(np.uintp(first), np.uintp(stop)):
        for k in range(len(columns)):
            column, value = np.uintp(columns[k, e]), values[k, e]
            out[column, 0] += value * slope[e]
            out[column, 1] += value * value * weight[e]


@kernel
def normal_product(
    columns: Array, values: Array, first: int, stop: int, weight: Array, right: Array, out: Array
) -> None:
    for e in range(np.uintp(first), np.uintp(stop)):
        total = 0.0
        for k in range(len(columns)):
            total += values[k, e] * right[np.uintp(columns[k, e])]
        total *= weight[e]
        for k in range(len(columns)):
            out[np.uintp(columns[k, e])] += values[k, e] * total


@kernel
def half_gram(columns: Array, values: Array, first: int, stop: int, weight: Array, out: Array) -> None:
    """`out` plus its transpose is the weighted Gram matrix."""
    for e in range(np.uintp(first), np.uintp(stop)):
        for k in range(len(columns)):
            column, value = np.uintp(columns[k, e]), weight[e] * values[k, e]
            out[column, column] += 0.5 * value * values[k, e]
            for other in range(k):
                out[column, np.uintp(columns[other, e])] += value * values[other, e]


@kernel
def half_cross_gram(
    columns: Array, values: Array, ends: Array, blocks: Array, own: Array, other: Array, out: Array
) -> None:
    """As `half_gram`, for the weights between lines i < j < ends[i].

    That weight is own[0, i] * other[j] if the lines are in different `blocks`, and else own[1, i] * other[j].
    """
    for i in range(len(ends)):
        for j in range(i + 1, ends[i]):
            weight = own[int(blocks[i] == blocks[j]), i] * other[j]
            for k in range(len(columns)):
                for m in range(len(columns)):
                    out[columns[k, i], columns[m, j]] += weight * values[k, i] * values[m, j]


@kernel
def running_sums(values: Array, ends: Array, backward: bool, out: Array) -> None:
    """Sums within each run of lines that share their `ends`. One sum over all runs would lose small ones' digits."""
    total, run = 0.0, -1
    for step in range(len(values)):
        e = len(values) - 1 - step if backward else step
        total = values[e] + (total if ends[e] == run else 0.0)
        out[e], run = total, ends[e]
