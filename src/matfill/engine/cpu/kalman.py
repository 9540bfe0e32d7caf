"""The Kalman filter and smoother, for `LANES` series at once that share their times.

A series is a sum of stationary terms. Each has a state of two numbers whose prior covariance is the term's variance
times the identity, and of which the first is seen. `moves[t, m]` is the 2 x 2 matrix that takes term m from step t to
the next. Arrays end in an axis of `LANES`, and `state` and `square` are room to work in.
"""

from matfill.arrays import Array
from matfill.engine.cpu.jit import helper, kernel
from matfill.engine.cpu.simd import LANES, broadcast, fill, load, store


@helper
def _move(moves: Array, t: int, state: Array, start: int, stride: int, backward: bool) -> None:
    """Multiply a vector within `state` by the transition of step t, or by its transpose."""
    terms = moves.shape[1]
    for m in range(terms):
        at, first = 4 * (t * terms + m), start + 2 * m * stride
        x, y = load(state, first), load(state, first + stride)
        upper, lower = broadcast(moves, at + 1 + backward), broadcast(moves, at + 2 - backward)
        store(state, first, broadcast(moves, at) * x + upper * y)
        store(state, first + stride, lower * x + broadcast(moves, at + 3) * y)


@helper
def _move_square(moves: Array, t: int, square: Array, backward: bool) -> None:
    size = len(square)
    for a in range(size):
        _move(moves, t, square, a * size * LANES, LANES, backward)
    for a in range(size):
        _move(moves, t, square, a * LANES, size * LANES, backward)


@helper
def _seen(state: Array, start: int, size: int):  # type: ignore[no-untyped-def]
    total = fill(state, 0.0)
    for a in range(0, size, 2):
        total += load(state, start + a * LANES)
    return total


@helper
def _dot(first: Array, start: int, second: Array, other: int, size: int):  # type: ignore[no-untyped-def]
    total = fill(first, 0.0)
    for a in range(size):
        total += load(first, start + a * LANES) * load(second, other + a * LANES)
    return total


@helper
def _add_seen(state: Array, start: int, stride: int, size: int, step) -> None:  # type: ignore[no-untyped-def]
    for a in range(0, size, 2):
        store(state, start + a * stride, load(state, start + a * stride) + step)


@helper
def _add_gain(state: Array, gains: Array, t: int, step) -> None:  # type: ignore[no-untyped-def]
    for a in range(len(state)):
        store(state, a * LANES, load(state, a * LANES) + step * load(gains, (t * len(state) + a) * LANES))


@kernel
def factorise(moves: Array, variances: Array, noise: Array, gains: Array, precision: Array, square: Array) -> None:
    """Each step's covariance of state and value given the earlier steps, and the precision of its innovation.

    `noise` is infinite at a hole. `square` starts at 0, and is how much of the prior covariance has been explained.
    """
    size = len(square)
    for t in range(len(noise)):
        own = t * size * LANES
        for a in range(size):
            prior = fill(gains, 0.0) if a % 2 else load(variances, a // 2 * LANES)
            store(gains, own + a * LANES, prior - _seen(square, a * size * LANES, size))
        weight = fill(gains, 1.0) / (load(noise, t * LANES) + _seen(gains, own, size))
        store(precision, t * LANES, weight)
        for a in range(size):
            _add_gain(square[a], gains, t, weight * load(gains, own + a * LANES))
        _move_square(moves, t, square, False)


@kernel
def solve(moves: Array, gains: Array, precision: Array, values: Array, state: Array) -> None:
    """Multiply `values` by the inverse covariance of the known steps. Holes become 0."""
    size = len(state)
    state[:] = 0.0
    for t in range(len(values)):
        step = (load(values, t * LANES) - _seen(state, 0, size)) * load(precision, t * LANES)
        store(values, t * LANES, step)
        _add_gain(state, gains, t, step)
        _move(moves, t, state, 0, LANES, False)
    state[:] = 0.0
    for t in range(len(values) - 1, -1, -1):
        _move(moves, t, state, 0, LANES, True)
        step = load(values, t * LANES) - _dot(gains, t * size * LANES, state, 0, size) * load(precision, t * LANES)
        store(values, t * LANES, step)
        _add_seen(state, 0, LANES, size, step)


@kernel
def colour(moves: Array, gains: Array, precision: Array, values: Array, state: Array) -> None:
    """Turn innovations into the series that has them."""
    state[:] = 0.0
    for t in range(len(values)):
        innovation = load(values, t * LANES)
        store(values, t * LANES, _seen(state, 0, len(state)) + innovation)
        _add_gain(state, gains, t, innovation * load(precision, t * LANES))
        _move(moves, t, state, 0, LANES, False)


@kernel
def multiply(moves: Array, variances: Array, values: Array, out: Array, state: Array) -> None:
    """The product of `values` and the covariance of the terms, without the noise."""
    size = len(state)
    state[:] = 0.0
    for t in range(len(values)):
        store(out, t * LANES, _seen(state, 0, size))
        for m in range(size // 2):
            step = load(variances, m * LANES) * load(values, t * LANES)
            store(state, 2 * m * LANES, load(state, 2 * m * LANES) + step)
        _move(moves, t, state, 0, LANES, False)
    state[:] = 0.0
    for t in range(len(values) - 1, -1, -1):
        _move(moves, t, state, 0, LANES, True)
        _add_seen(state, 0, LANES, size, load(values, t * LANES))
        total = load(out, t * LANES)
        for m in range(size // 2):
            total += load(variances, m * LANES) * load(state, 2 * m * LANES)
        store(out, t * LANES, total)


@kernel
def smoothed_variance(moves: Array, gains: Array, precision: Array, out: Array, square: Array, state: Array) -> None:
    """The variance of the terms' sum at each step, given all known steps. `square` starts at 0.

    It is the backward recursion for N in Durbin and Koopman, Time Series Analysis by State Space Methods, 4.4.
    """
    size = len(square)
    for t in range(len(out) - 1, -1, -1):
        _move_square(moves, t, square, True)
        own, weight = t * size * LANES, load(precision, t * LANES)
        for a in range(size):
            store(state, a * LANES, _dot(square, a * size * LANES, gains, own, size))
        later, before = _dot(state, 0, gains, own, size), _seen(gains, own, size)
        kept = fill(out, 1.0) - before * weight
        store(out, t * LANES, kept * (before - kept * later))
        for a in range(size):
            step = fill(out, 0.0) - weight * load(state, a * LANES)
            _add_seen(square, a * size * LANES, LANES, size, step)
            _add_seen(square, a * LANES, size * LANES, size, step)
        for a in range(0, size, 2):
            _add_seen(square, a * size * LANES, LANES, size, weight + weight * weight * later)
