"""A Kalman filter for a dynamic factor model, whose estimate at each step uses no later step.

The processes are the series' residuals and then the factors, along the last axis. Each has the state that `kalman`
describes. A step is taken in jointly, and the covariances between processes are then dropped (assumed density
filtering, as in Boyen and Koller, 1998), so that the time is linear in their number.
"""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import helper, kernel


@helper
def _predict(variances: Array, state: Array, square: Array, gains: Array, mean: Array, variance: Array) -> None:
    """Each process' mean and variance before a step, and its covariance with its state."""
    size, count = state.shape
    for p in range(count):
        mean[p], variance[p] = 0.0, variances[0, p]
    for a in range(size):
        for p in range(count):
            gains[a, p] = 0.0 if a % 2 else variances[1 + a // 2, p]
        for b in range(0, size, 2):
            for p in range(count):
                gains[a, p] -= square[a, b, p]
    for a in range(0, size, 2):
        for p in range(count):
            mean[p] += state[a, p]
            variance[p] += gains[a, p]


@helper
def _product(loadings: Array, j: int, covariance: Array, out: Array) -> float:
    """The factors' covariance with series j. It returns the variance that they give the series."""
    total = 0.0
    for k in range(len(out)):
        own = 0.0
        for m in range(len(out)):
            own += covariance[k, m] * loadings[j, m]
        out[k] = own
        total += own * loadings[j, k]
    return total


@helper
def _estimate(loadings: Array, j: int, mean: Array, factors: Array) -> float:
    total = mean[j]
    for k in range(len(factors)):
        total += loadings[j, k] * factors[k]
    return total


@helper
def _advance(move: Array, state: Array, square: Array, gains: Array, step: Array, weight: Array) -> None:
    """Take in a step's innovations, and move on to the next step."""
    size, count = state.shape
    for m in range(0, size, 2):
        e, f, g, h = move[m // 2, 0], move[m // 2, 1], move[m // 2, 2], move[m // 2, 3]
        for p in range(count):
            x, y = state[m, p] + gains[m, p] * step[p], state[m + 1, p] + gains[m + 1, p] * step[p]
            state[m, p], state[m + 1, p] = e * x + f * y, g * x + h * y
        for n in range(0, size, 2):
            q, r, s, t = move[n // 2, 0], move[n // 2, 1], move[n // 2, 2], move[n // 2, 3]
            for p in range(count):
                x, y, u, v = weight[p] * gains[m, p], weight[p] * gains[m + 1, p], gains[n, p], gains[n + 1, p]
                a, b = square[m, n, p] + x * u, square[m, n + 1, p] + x * v
                c, d = square[m + 1, n, p] + y * u, square[m + 1, n + 1, p] + y * v
                a, b, c, d = e * a + f * c, e * b + f * d, g * a + h * c, g * b + h * d
                square[m, n, p], square[m, n + 1, p] = q * a + r * b, s * a + t * b
                square[m + 1, n, p], square[m + 1, n + 1, p] = q * c + r * d, s * c + t * d


@kernel
def _filter(
    moves: Array,
    variances: Array,
    loadings: Array,
    known: Array,
    values: Array,
    out: Array,
    state: Array,
    square: Array,
    gains: Array,
    by_process: Array,
    by_factor: Array,
) -> None:
    width, rank = loadings.shape
    mean, variance, step, weight = by_process[0], by_process[1], by_process[2], by_process[3]
    factors, reach, covariance = by_factor[0], by_factor[1], by_factor[2:]
    for t in range(len(values)):
        _predict(variances, state, square, gains, mean, variance)
        covariance[:] = 0.0
        for k in range(rank):
            factors[k], covariance[k, k] = mean[width + k], variance[width + k]
        for j in range(width):
            if known[t, j]:
                precision = 1 / (variance[j] + _product(loadings, j, covariance, reach))
                error = values[t, j] - _estimate(loadings, j, mean, factors)
                for k in range(rank):
                    factors[k] += precision * reach[k] * error
                    for m in range(rank):
                        covariance[k, m] -= precision * reach[k] * reach[m]
        for j in range(width):
            common = _product(loadings, j, covariance, reach)
            out[0, t, j], out[1, t, j] = _estimate(loadings, j, mean, factors), variance[j] + common
            step[j] = known[t, j] * (values[t, j] - out[0, t, j]) / variance[j]
            weight[j] = known[t, j] * (1 - common / variance[j]) / variance[j]
        for k in range(rank):
            p = width + k
            step[p], weight[p] = (
                (factors[k] - mean[p]) / variance[p],
                (1 - covariance[k, k] / variance[p]) / variance[p],
            )
        _advance(moves[t], state, square, gains, step, weight)


def filtered(moves: Array, variances: Array, loadings: Array, known: Array, values: Array) -> Array:
    """The mean, and below it the variance, of each hole, given the `known` values up to and including its step.

    `variances` has a column for each process, with its white noise and then its terms. Holes hold any finite number.
    """
    size, count, rank = 2 * moves.shape[1], variances.shape[1], loadings.shape[1]
    room = (size, count), (size, size, count), (size, count), (4, count), (2 + rank, rank)
    given = map(np.ascontiguousarray, (moves, variances, loadings, known, values))
    _filter(*given, out := np.empty((2, *values.shape)), *map(np.zeros, room))
    return out
