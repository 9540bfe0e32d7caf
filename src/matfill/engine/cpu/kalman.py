"""The Kalman filter and smoother, for `LANES` series at once that share their times.

A series is a sum of stationary terms. Each has a state of two numbers whose prior covariance is the term's variance
times the identity, and of which the first is seen. `moves[t, m]` is the 2 x 2 matrix that takes term m from step t to
the next. Arrays end in an axis of `LANES`, and `state` and `square` are room to work in. `square`
holds a symmetric matrix as the 2 x 2 blocks on and below its diagonal.
"""

from typing import Any

from matfill.arrays import Array
from matfill.engine.cpu.jit import helper, kernel
from matfill.engine.cpu.simd import LANES, broadcast, fill, load, store


@helper
def _turned(moves: Array, t: int, m: int, backward: bool, x: Any, y: Any) -> tuple[Any, Any]:
    """A term's two numbers times its transition at step t, or times the transpose."""
    at = 4 * (t * moves.shape[1] + m)
    upper, lower = broadcast(moves, at + 1 + backward), broadcast(moves, at + 2 - backward)
    return broadcast(moves, at) * x + upper * y, lower * x + broadcast(moves, at + 3) * y


@helper
def _pair(array: Array, at: int) -> tuple[Any, Any]:
    return load(array, at * LANES), load(array, (at + 1) * LANES)


@helper
def _put(array: Array, at: int, x: Any, y: Any) -> None:
    store(array, at * LANES, x)
    store(array, (at + 1) * LANES, y)


@helper
def _add(array: Array, at: int, x: Any, y: Any) -> None:
    _put(array, at, load(array, at * LANES) + x, load(array, (at + 1) * LANES) + y)


@helper
def _move(moves: Array, t: int, state: Array, backward: bool) -> None:
    for m in range(moves.shape[1]):
        x, y = _pair(state, 2 * m)
        x, y = _turned(moves, t, m, backward, x, y)
        _put(state, 2 * m, x, y)


@helper
def _move_block(moves: Array, t: int, m: int, n: int, backward: bool, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Both sides of the block [[a, b], [c, d]] of terms m and n."""
    a, c = _turned(moves, t, m, backward, a, c)
    b, d = _turned(moves, t, m, backward, b, d)
    a, b = _turned(moves, t, n, backward, a, b)
    c, d = _turned(moves, t, n, backward, c, d)
    return a, b, c, d


@helper
def _seen(state: Array, start: int, size: int) -> Any:
    total = fill(state, 0.0)
    for a in range(0, size, 2):
        total += load(state, start + a * LANES)
    return total


@helper
def _dot(first: Array, start: int, second: Array, other: int, size: int) -> Any:
    total = fill(first, 0.0)
    for a in range(size):
        total += load(first, start + a * LANES) * load(second, other + a * LANES)
    return total


@helper
def _add_seen(state: Array, step: Any) -> None:
    for a in range(0, len(state), 2):
        store(state, a * LANES, load(state, a * LANES) + step)


@helper
def _add_gain(state: Array, gains: Array, t: int, step: Any) -> None:
    for a in range(len(state)):
        store(state, a * LANES, load(state, a * LANES) + step * load(gains, (t * len(state) + a) * LANES))


@kernel
def factorise(
    moves: Array, variances: Array, noise: Array, gains: Array, precision: Array, square: Array, state: Array
) -> None:
    """Each step's covariance of state and value given the earlier steps, and the precision of its innovation.

    `noise` is infinite at a hole. `square` is how much of the prior covariance has been explained, and `state` is its
    product with the seen numbers. Both start at 0.
    """
    size, zero = len(state), fill(gains, 0.0)
    for t in range(len(noise)):
        for m in range(size // 2):
            x, y = _pair(state, 2 * m)
            _put(gains, t * size + 2 * m, load(variances, m * LANES) - x, zero - y)
            _put(state, 2 * m, zero, zero)
        weight = fill(gains, 1.0) / (load(noise, t * LANES) + _seen(gains, t * size * LANES, size))
        store(precision, t * LANES, weight)
        for m in range(size // 2):
            x, y = _pair(gains, t * size + 2 * m)
            x, y = weight * x, weight * y
            for n in range(m + 1):
                at, (u, v) = 2 * (m * size + 2 * n), _pair(gains, t * size + 2 * n)
                (a, b), (c, d) = _pair(square, at), _pair(square, at + 2)
                a, b, c, d = _move_block(moves, t, m, n, False, a + x * u, b + x * v, c + y * u, d + y * v)
                _put(square, at, a, b)
                _put(square, at + 2, c, d)
                _add(state, 2 * m, a, c)
                if n < m:
                    _add(state, 2 * n, a, b)


@kernel
def solve(moves: Array, gains: Array, precision: Array, values: Array, state: Array) -> None:
    """Multiply `values` by the inverse covariance of the known steps. Holes become 0."""
    size = len(state)
    state[:] = 0.0
    for t in range(len(values)):
        step = (load(values, t * LANES) - _seen(state, 0, size)) * load(precision, t * LANES)
        store(values, t * LANES, step)
        _add_gain(state, gains, t, step)
        _move(moves, t, state, False)
    state[:] = 0.0
    for t in range(len(values) - 1, -1, -1):
        _move(moves, t, state, True)
        step = load(values, t * LANES) - _dot(gains, t * size * LANES, state, 0, size) * load(precision, t * LANES)
        store(values, t * LANES, step)
        _add_seen(state, step)


@kernel
def colour(moves: Array, gains: Array, precision: Array, values: Array, state: Array) -> None:
    """Turn innovations into the series that has them."""
    state[:] = 0.0
    for t in range(len(values)):
        innovation = load(values, t * LANES)
        store(values, t * LANES, _seen(state, 0, len(state)) + innovation)
        _add_gain(state, gains, t, innovation * load(precision, t * LANES))
        _move(moves, t, state, False)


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
        _move(moves, t, state, False)
    state[:] = 0.0
    for t in range(len(values) - 1, -1, -1):
        _move(moves, t, state, True)
        _add_seen(state, load(values, t * LANES))
        total = load(out, t * LANES)
        for m in range(size // 2):
            total += load(variances, m * LANES) * load(state, 2 * m * LANES)
        store(out, t * LANES, total)


@kernel
def smoothed_variance(moves: Array, gains: Array, precision: Array, out: Array, square: Array, state: Array) -> None:
    """The variance of the terms' sum at each step, given all known steps. `square` starts at 0.

    It is the backward recursion for N in Durbin and Koopman, Time Series Analysis by State Space Methods, 4.4.
    """
    size, zero = len(state), fill(out, 0.0)
    for t in range(len(out) - 1, -1, -1):
        state[:] = 0.0  # becomes the product of `square` and the gains
        for m in range(size // 2):
            x, y = _pair(gains, t * size + 2 * m)
            for n in range(m + 1):
                at, (u, v) = 2 * (m * size + 2 * n), _pair(gains, t * size + 2 * n)
                (a, b), (c, d) = _pair(square, at), _pair(square, at + 2)
                a, b, c, d = _move_block(moves, t, m, n, True, a, b, c, d)
                _put(square, at, a, b)
                _put(square, at + 2, c, d)
                _add(state, 2 * m, a * u + b * v, c * u + d * v)
                if n < m:
                    _add(state, 2 * n, a * x + c * y, b * x + d * y)
        own, weight = t * size * LANES, load(precision, t * LANES)
        later, before = _dot(state, 0, gains, own, size), _seen(gains, own, size)
        kept, less = fill(out, 1.0) - before * weight, zero - weight
        store(out, t * LANES, kept * (before - kept * later))
        for m in range(size // 2):
            x, y = _pair(state, 2 * m)
            for n in range(m + 1):
                at, (u, v) = 2 * (m * size + 2 * n), _pair(state, 2 * n)
                _add(square, at, weight + weight * weight * later + less * (x + u), less * v)
                _add(square, at + 2, less * y, zero)
