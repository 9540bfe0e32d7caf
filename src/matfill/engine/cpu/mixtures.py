"""Conditioning Gaussian mixtures on the known cells of a table's rows.

Components are in precision form, so a row costs one Cholesky factor of the size of its holes.
"""

import math
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import helper, kernel

EXPECT, PREDICT, DRAW = range(3)
_NEGLIGIBLE = 2e-3  # a component's share of a row; most have less, and skipping them halves the time


class Components(NamedTuple):
    """Of several mixtures: mixture m has components `edges[m]:edges[m + 1]`. They count equally.

    `constant` is a component's log weight plus half the log determinant of its precision. `logits` holds its log odds
    for each level of each category, less the log density that its Gaussian gives the level's code.
    """

    mean: Array
    precision: Array
    constant: Array
    logits: Array
    edges: Array


class Categories(NamedTuple):
    """Category c has the latent columns from `first[c]`, and the levels `edges[c]:edges[c + 1]`: one more than those.

    Row l of `codes` is what level l puts in those columns.
    """

    first: Array
    edges: Array
    codes: Array


@helper
def _below(z: float) -> float:
    return 0.5 * math.erfc(-z * 0.7071067811865476)


@helper
def _quantile(p: float) -> float:
    """Of the standard normal, by Newton's method on the logarithm of its tail."""
    tail = max(min(p, 1 - p), 1e-300)
    z = -math.sqrt(-2 * math.log(2 * tail))
    for _ in range(5):
        mass = _below(z)
        z -= math.log(mass / tail) * mass / (0.3989422804014327 * math.exp(-0.5 * z * z))
    return z if p < 0.5 else -z


@helper
def _cholesky(matrix: Array, index: Array, first: int, n: int, factor: Array) -> float:
    """Of `matrix` at index[first : first + n], with reciprocals on its diagonal. Returns their product."""
    product = 1.0
    for a in range(n):
        for b in range(a + 1):
            s = matrix[index[first + a], index[first + b]]
            for c in range(b):
                s -= factor[a, c] * factor[b, c]
            factor[a, b] = s * factor[b, b] if b < a else 1 / math.sqrt(max(s, 1e-12))
        product *= factor[a, a]
    return product


@helper
def _condition(
    x: Array, mean: Array, precision: Array, holes: Array, h: int, r: Array, factor: Array, y: Array
) -> float:
    """Put the row, with its holes at their conditional mean, in `r`. Returns the log density of its known cells."""
    d, square = len(x), 0.0
    for a in range(d):
        r[a] = x[a] - mean[a]
    for a in range(h):
        r[holes[a]] = 0.0
    at = 0
    for a in range(d):
        s = 0.0
        for b in range(d):
            s += precision[a, b] * r[b]
        square += s * r[a]
        if at < h and holes[at] == a:
            y[at] = s
            at += 1
    product = _cholesky(precision, holes, 0, h, factor)
    for a in range(h):
        s = y[a]
        for c in range(a):
            s -= factor[a, c] * y[c]
        y[a] = s * factor[a, a]
        square -= y[a] * y[a]
    for a in range(h - 1, -1, -1):
        s = y[a]
        for c in range(a + 1, h):
            s -= factor[c, a] * y[c]
        y[a] = s * factor[a, a]
        r[holes[a]] = -y[a]
    for a in range(d):
        r[a] += mean[a]
    return math.log(product + 1e-300) - 0.5 * square


@helper
def _covariance(factor: Array, h: int, inverse: Array, out: Array) -> None:
    """Of the holes, from the Cholesky factor of their precision."""
    for a in range(h):
        inverse[a, a] = factor[a, a]
        for b in range(a):
            s = 0.0
            for c in range(b, a):
                s -= factor[a, c] * inverse[b, c]
            inverse[b, a] = s * factor[a, a]
    for a in range(h):
        for b in range(a + 1):
            s = 0.0
            for c in range(a, h):
                s += inverse[a, c] * inverse[b, c]
            out[a, b] = out[b, a] = s


@helper
def _observe(r: Array, covariance: Array, holes: Array, h: int, a: int, move: float, share: float, y: Array) -> None:
    """Move hole `a`, and take this share off its variance. The other holes follow."""
    variance = max(covariance[a, a], 1e-12)
    for b in range(h):
        y[b] = covariance[a, b]
    for b in range(h):
        r[holes[b]] += y[b] * move / variance
        for c in range(h):
            covariance[b, c] -= share * y[b] * y[c] / variance


@helper
def _censor(limits: Array, r: Array, covariance: Array, holes: Array, h: int, y: Array) -> float:
    """Match the moments of each hole that lies below a limit, in turn. Returns the log chance that they all do."""
    total = 0.0
    for a in range(h):
        if limits[holes[a]] < np.inf:
            deviation = math.sqrt(max(covariance[a, a], 1e-12))
            z = (limits[holes[a]] - r[holes[a]]) / deviation
            mass = _below(max(z, -30.0))
            ratio = 0.3989422804014327 * math.exp(-0.5 * z * z) / mass if z > -30 else -z - 1 / z
            _observe(r, covariance, holes, h, a, -deviation * ratio, min(ratio * (ratio + z), 1 - 1e-6), y)
            total += math.log(mass)
    return total


@helper
def _normalise(logs: Array, n: int) -> None:
    top, total = -np.inf, 0.0
    for at in range(n):
        top = max(top, logs[at])
    for at in range(n):
        logs[at] = math.exp(logs[at] - top)
        total += logs[at]
    for at in range(n):
        logs[at] /= total


@helper
def _chosen(chances: Array, n: int, uniform: float) -> int:
    for at in range(n - 1):
        uniform -= chances[at]
        if uniform < 0:
            return at
    return n - 1


@helper
def _chances(
    r: Array, covariance: Array, at: int, codes: Array, logits: Array, count: Array, factor: Array, y: Array, out: Array
) -> None:
    """Of a missing category's levels, by discriminant analysis. `r` has its columns, which are holes from `at` on."""
    m = len(r)
    _cholesky(covariance, count, at, m, factor)
    for level in range(m + 1):
        out[level] = logits[level]
        for a in range(m):
            s = codes[level, a] - r[a]
            for c in range(a):
                s -= factor[a, c] * y[c]
            y[a] = s * factor[a, a]
            out[level] -= 0.5 * y[a] * y[a]
    _normalise(out, m + 1)


@kernel
def _rows(
    mode: int,
    table: Array,
    limits: Array,
    given: Array,
    floors: Array,
    components: Components,
    categories: Categories,
    whole: Array,
    rows: Array,
    factors: Array,
    vectors: Array,
    squares: Array,
    first: Array,
    second: Array,
    third: Array,
) -> None:
    """See `expect`, `predict` and `draw` for what is `given`, and for the three results."""
    d, holes, place, count = table.shape[1], whole[0], whole[1], whole[2]
    logs, y, chances, covariance, scratch = vectors[0], vectors[1], vectors[2], squares[0], squares[1]
    for i in range(len(table)):
        x, h, censored = table[i], 0, False
        for a in range(d):
            if x[a] != x[a]:
                holes[h], place[a] = a, h
                h += 1
                censored |= len(limits) > 0 and limits[i, a] < np.inf
        for m in range(len(components.edges) - 1 if h or mode == EXPECT else 0):
            start, size = components.edges[m], components.edges[m + 1] - components.edges[m]
            for k in range(size):
                own = components.mean[start + k], components.precision[start + k]
                logs[k] = components.constant[start + k] + _condition(
                    x, own[0], own[1], holes, h, rows[k], factors[k], y
                )
                if censored and size > 1:
                    _covariance(factors[k], h, scratch, covariance)
                    for a in range(d):
                        chances[a] = rows[k, a]
                    logs[k] += _censor(limits[i], chances, covariance, holes, h, y)
            _normalise(logs, size)
            drawn = _chosen(logs, size, given[i, d]) if mode == DRAW else -1
            for k in range(size):
                if k != drawn if mode == DRAW else logs[k] < _NEGLIGIBLE:
                    continue
                r, weight = rows[k], logs[k]
                _covariance(factors[k], h, scratch, covariance)
                if censored and mode != DRAW:
                    _censor(limits[i], r, covariance, holes, h, y)
                if mode == EXPECT:
                    weight *= given[i, 0]
                    third[k, 0] += weight
                    for a in range(d):
                        first[k, a] += weight * r[a]
                        s, out = weight * r[a], second[k * d + a]
                        for b in range(d):
                            out[b] += s * r[b]
                    for a in range(h):
                        for b in range(h):
                            second[k * d + holes[a], holes[b]] += weight * covariance[a, b]
                    continue
                for c in range(len(categories.first)):
                    column, low, high = categories.first[c], categories.edges[c], categories.edges[c + 1]
                    if x[column] == x[column]:
                        continue
                    part, codes = r[column : column + high - low - 1], categories.codes[low:high]
                    logits = components.logits[start + k, low:high]
                    _chances(part, covariance, place[column], codes, logits, count, scratch, y, chances)
                    if mode == PREDICT:
                        for level in range(high - low):
                            third[i, low + level] += weight * chances[level]
                    else:
                        level = _chosen(chances, high - low, given[i, column])
                        for a in range(len(part)):
                            _observe(r, covariance, holes, h, place[column] + a, codes[level, a] - part[a], 1.0, y)
                if mode == PREDICT:
                    third[i, third.shape[1] - 1] += weight
                    for a in range(h):
                        first[i, holes[a]] += weight * r[holes[a]]
                        second[i, holes[a]] += weight * (r[holes[a]] ** 2 + covariance[a, a])
                    continue
                for turn in range(2):  # the holes with limits come first, since these say most about the others
                    for a in range(h):
                        top = limits[i, holes[a]] if censored else np.inf
                        if (top < np.inf) == (turn == 0) and covariance[a, a] > 1e-11:
                            deviation, centre = math.sqrt(covariance[a, a]), r[holes[a]]
                            least, most = (
                                _below((floors[holes[a]] - centre) / deviation),
                                _below((top - centre) / deviation),
                            )
                            value = centre + deviation * _quantile(least + given[i, holes[a]] * (most - least))
                            _observe(
                                r, covariance, holes, h, a, min(max(value, floors[holes[a]]), top) - centre, 1.0, y
                            )
                for a in range(h):
                    first[i, holes[a]] = r[holes[a]]


def _run(mode: int, table: Array, limits: Array | None, given: Array, floors: Array, *rest: object) -> None:
    components, categories, *results = rest
    assert isinstance(components, Components)
    d, size = table.shape[1], int(np.diff(components.edges).max())
    scratch = np.tile(np.arange(d), (3, 1)), np.empty((size, d)), np.empty((size, d, d)), np.empty((3, size + d + 1))
    limits = np.empty((0, d)) if limits is None else np.require(limits, float, ["C", "W"])
    table = np.require(table, float, ["C", "W"])
    _rows(mode, table, limits, given, floors, components, categories, *scratch, np.empty((2, d, d)), *results)


def expect(
    table: Array, limits: Array | None, weights: Array, components: Components, categories: Categories
) -> tuple[Array, Array, Array]:
    """The E step for one mixture: each component's expected weight of rows, their sum, and that of their squares.

    `table` has NaN in its holes. `limits` has its shape, and says below what each hole lies.
    """
    size, d = components.mean.shape
    sums, squares, counts = np.zeros((size, d)), np.zeros((size * d, d)), np.zeros((size, 1))
    _run(EXPECT, table, limits, weights.reshape(-1, 1), np.empty(0), components, categories, sums, squares, counts)
    return counts[:, 0], sums, squares.reshape(size, d, d)


def predict(
    table: Array, limits: Array | None, components: Components, categories: Categories
) -> tuple[Array, Array, Array]:
    """Each hole's mean and variance, and the chances of the levels of each missing category. They are 0 elsewhere."""
    mean, square, chances = (
        np.zeros(table.shape),
        np.zeros(table.shape),
        np.zeros((len(table), len(categories.codes) + 1)),
    )
    _run(PREDICT, table, limits, np.empty((0, 0)), np.empty(0), components, categories, mean, square, chances)
    total = np.maximum(chances[:, -1:], 1e-300)
    return mean / total, np.maximum(square / total - (mean / total) ** 2, 0), chances[:, :-1] / total


def draw(
    table: Array,
    limits: Array | None,
    floors: Array,
    components: Components,
    categories: Categories,
    rng: np.random.Generator,
) -> Array:
    """The table with one joint draw from one mixture in each row's holes, above each column's floor."""
    out, uniform, unused = table.copy(), rng.random((len(table), table.shape[1] + 1)), np.empty((0, 0))
    _run(DRAW, table, limits, uniform, floors, components, categories, out, unused, unused)
    return out
