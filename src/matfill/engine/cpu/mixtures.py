"""Conditioning Gaussian mixtures on the known cells of a table's rows.

Components are in precision form, so a row costs one Cholesky factor of the size of its holes, unless the row before
had the same holes. A vector's lanes hold neighbouring components, which all take the same steps. Rows are measured from
an origin at which most indicators of labels are zero, and zeros are skipped.
"""

import math
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import helper, kernel
from matfill.engine.cpu.kernels import inner
from matfill.engine.cpu.operations import aligned
from matfill.engine.cpu.simd import LANES, broadcast, fill, load, maximum, padded, sqrt, store

_NEGLIGIBLE = 2e-3  # a component's share of a row; most have less, and skipping them halves the time


class Categories(NamedTuple):
    """Category c has the latent columns from `first[c]`, and the levels `edges[c]:edges[c + 1]`: one more than those.

    Row l of `codes` is what level l puts in those columns. `origin` is a latent row with each category's last level.
    """

    first: Array
    edges: Array
    codes: Array
    origin: Array


class Components(NamedTuple):
    """Of several mixtures: mixture m has components `edges[m]:edges[m + 1]`. They count equally.

    `forms` holds each mixture's `quadratic_forms` in turn. `logits` holds a component's log odds for each level of each
    category, less the log density that its Gaussian gives the level's code.
    """

    forms: Array
    logits: Array
    edges: Array

    @classmethod
    def of(cls, forms: list[Array], logits: Array) -> Components:
        flat = aligned((sum(each.size for each in forms) + LANES,), float)  # the last vector overshoots
        np.concatenate([each.ravel() for each in forms], out=flat[:-LANES])
        return cls(flat, logits, np.cumsum([0, *(each.shape[2] for each in forms)]))


def quadratic_forms(weights: Array, mean: Array, covariance: Array, origin: Array) -> Array:
    """Q, such that component k's weight times its density is exp(-z' Q[:, :, k] z / 2) at z = (row - origin, 1)."""
    (size, d), precision, centre = mean.shape, np.linalg.inv(covariance), mean - origin
    forms, pull = np.empty((d + 1, d + 1, size)), np.einsum("kab,kb->ak", precision, centre)
    forms[:d, :d], forms[:d, d], forms[d, :d] = precision.transpose(1, 2, 0), -pull, -pull
    forms[d, d] = np.sum(pull * centre.T, axis=0) + np.linalg.slogdet(covariance)[1] - 2 * np.log(weights)
    return forms


class _Scratch(NamedTuple):
    """For one row.

    Attributes:
        z: the row as `quadratic_forms` takes it, with zeros in its holes.
        cells: the columns where z is not zero.
        holes: the columns of its holes; `place` gives a column's position among them.
        weights: each component's share of the row.
        means, covariances: of the holes, for each vector of components. `mean` and `covariance` are one component's.
        factors: Cholesky factors of the holes' precisions, likewise, with reciprocals on their diagonals.
        volumes: for each component, the logarithm of that diagonal's product.
        inverted: for each vector of components, whether its `covariances` are those of its `factors`.
    """

    z: Array
    cells: Array
    holes: Array
    place: Array
    weights: Array
    means: Array
    covariances: Array
    factors: Array
    volumes: Array
    inverted: Array
    lanes: Array
    mean: Array
    y: Array
    whitened: Array
    chances: Array
    covariance: Array

    @classmethod
    def of(cls, d: int, size: int) -> _Scratch:
        blocks, z = padded(size) // LANES, aligned((padded(d + 1),), float)
        means, squares = aligned((blocks, d * LANES), float), aligned((2 * blocks + 1, d * d * LANES), float)
        (cells, holes, place), (mean, y, chances) = np.empty((3, d + 1), np.intp), np.empty((3, d + 1))
        (weights, volumes), covariance = np.empty((2, padded(size))), np.empty((d, d))
        by_vector = means, squares[:blocks], squares[blocks:-1], volumes, np.zeros(blocks, bool), squares[-1]
        whitened = aligned((d * (2 * d + LANES),), float)
        return cls(z, cells, holes, place, weights, *by_vector, mean, y, whitened, chances, covariance)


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
def _read(row: Array, origin: Array, before: int, s: _Scratch) -> tuple[int, int, bool]:
    """Returns the numbers of `cells` and of `holes`, and whether those differ from the `before` that were there."""
    d, n, h, differ = len(row), 0, 0, False
    for a in range(d):
        hole = row[a] != row[a]
        s.z[a] = 0.0 if hole else row[a] - origin[a]
        differ |= s.place[a] != h
        s.cells[n], s.holes[h], s.place[a] = a, a, h
        n += s.z[a] != 0
        h += hole
    s.z[d], s.cells[n] = 1.0, d
    return n + 1, h, differ | (h != before)


@helper
def _factorise(forms: Array, size: int, width: int, block: int, h: int, s: _Scratch) -> None:
    """Find the `factors` and `volumes` of one vector of components."""
    factor, one = s.factors[block], fill(forms, 1.0)
    product = one
    for a in range(h):
        at = s.holes[a] * width
        for b in range(a):
            own = load(forms, (at + s.holes[b]) * size) - inner(factor, a * h, factor, b * h, b)
            store(factor, (a * h + b) * LANES, own * load(factor, (b * h + b) * LANES))
        own = load(forms, (at + s.holes[a]) * size) - inner(factor, a * h, factor, a * h, a)
        own = one / sqrt(maximum(own, fill(forms, 1e-12)))
        store(factor, (a * h + a) * LANES, own)
        product *= own
    store(s.lanes, 0, product)
    for lane in range(min(LANES, size - block * LANES)):
        s.volumes[block * LANES + lane] = math.log(s.lanes[lane] + 1e-300)
    s.inverted[block] = False


@helper
def _condition(forms: Array, size: int, width: int, block: int, n: int, h: int, s: _Scratch) -> None:
    """For one vector of components, put the log density of the known cells in `weights`, and the holes' `means`."""
    y, factor, zero = s.means[block], s.factors[block], fill(forms, 0.0)
    half = zero
    for a in range(n):
        at = s.cells[a] * width
        own = load(forms, (at + s.cells[a]) * size) * fill(forms, s.z[s.cells[a]] / 2)
        for b in range(a):
            own += load(forms, (at + s.cells[b]) * size) * broadcast(s.z, s.cells[b])
        half += own * broadcast(s.z, s.cells[a])
    for a in range(h):
        at, pull = s.holes[a] * width, zero
        for b in range(n):
            pull -= load(forms, (at + s.cells[b]) * size) * broadcast(s.z, s.cells[b])
        pull = (pull - inner(factor, a * h, y, 0, a)) * load(factor, (a * h + a) * LANES)
        store(y, a * LANES, pull)
        half -= pull * pull * fill(forms, 0.5)
    for a in range(h - 1, -1, -1):
        own = load(y, a * LANES)
        for c in range(a + 1, h):
            own -= load(factor, (c * h + a) * LANES) * load(y, c * LANES)
        store(y, a * LANES, own * load(factor, (a * h + a) * LANES))
    store(s.weights, block * LANES, load(s.volumes, block * LANES) - half)


@helper
def _invert(block: int, h: int, s: _Scratch) -> None:
    """Find the lower triangles of one vector of `covariances`, unless that has been done."""
    if s.inverted[block]:
        return
    factor, inverse, covariances, zero = s.factors[block], s.lanes, s.covariances[block], fill(s.lanes, 0.0)
    s.inverted[block] = True
    for a in range(h):  # row b of `inverse` is column b of the factor's inverse
        diagonal = load(factor, (a * h + a) * LANES)
        store(inverse, (a * h + a) * LANES, diagonal)
        for b in range(a):
            store(inverse, (b * h + a) * LANES, zero - inner(factor, a * h + b, inverse, b * h + b, a - b) * diagonal)
    for a in range(h):
        for b in range(a + 1):
            store(covariances, (a * h + b) * LANES, inner(inverse, a * h + a, inverse, b * h + a, h - a))


@helper
def _pick(k: int, h: int, origin: Array, s: _Scratch) -> None:
    """Take component k's `mean`, and the lower triangle of its `covariance`, out of their lanes."""
    block, lane = k // LANES, k % LANES
    _invert(block, h, s)
    for a in range(h):
        s.mean[a] = s.means[block, a * LANES + lane] + origin[s.holes[a]]
        for b in range(a + 1):
            s.covariance[a, b] = s.covariances[block, (a * h + b) * LANES + lane]


@helper
def _observe(a: int, move: float, share: float, h: int, s: _Scratch) -> None:
    """Move hole `a`, and take this share off its variance. The other holes follow."""
    variance = max(s.covariance[a, a], 1e-12)
    for b in range(h):
        s.y[b] = s.covariance[max(a, b), min(a, b)]
    for b in range(h):
        s.mean[b] += s.y[b] * move / variance
        step = share * s.y[b] / variance
        for c in range(b + 1):
            s.covariance[b, c] -= step * s.y[c]


@helper
def _censor(limits: Array, h: int, s: _Scratch) -> float:
    """Match the moments of each hole that lies below a limit, in turn. Returns the log chance that they all do."""
    total = 0.0
    for a in range(h):
        if limits[s.holes[a]] < np.inf:
            deviation = math.sqrt(max(s.covariance[a, a], 1e-12))
            z = (limits[s.holes[a]] - s.mean[a]) / deviation
            mass = _below(max(z, -30.0))
            ratio = 0.3989422804014327 * math.exp(-0.5 * z * z) / mass if z > -30 else -z - 1 / z
            _observe(a, -deviation * ratio, min(ratio * (ratio + z), 1 - 1e-6), h, s)
            total += math.log(mass)
    return total


@helper
def _chances(at: int, codes: Array, logits: Array, s: _Scratch) -> None:
    """Of a missing category's levels, by discriminant analysis. Its columns are the holes from `at` on."""
    m, y, width = len(codes) - 1, s.whitened, 2 * len(codes) - 2 + LANES
    # Row a has the covariances of column a with the later ones, and then its part of each level's deviation.
    # Elimination turns them into a row of the Cholesky factor, and into independent deviations.
    for a in range(m):
        row, mean = y[a * width :], s.mean[at + a]
        for b in range(a, m):
            row[np.uintp(b)] = s.covariance[np.uintp(at + b), np.uintp(at + a)]
        for level in range(m + 1):
            row[np.uintp(m + level)] = codes[level, a] - mean
        scale = 1.0
        for first in range(a, 2 * m + 1, LANES):
            part = load(row, first)
            for c in range(a):
                part -= broadcast(y, c * width + a) * load(y, c * width + first)
            if first == a:
                store(row, first, part)
                scale = 1 / math.sqrt(max(row[a], 1e-12))
            store(row, first, part * fill(y, scale))
    for level in range(m + 1):
        s.chances[level] = logits[level]
        for a in range(m):
            s.chances[level] -= 0.5 * y[np.uintp(a * width + m + level)] ** 2
    _normalise(s.chances, m + 1)


@helper
def _add_squares(out: Array, weight: float, n: int, h: int, origin: Array, s: _Scratch) -> None:
    """Add the lower triangle of the expected z z' to `out`, a flat matrix whose rows are as long as z."""
    width = len(s.z)
    for a in range(h):
        s.z[s.holes[a]] = s.mean[a] - origin[s.holes[a]]
    for at in range(n + h):
        a = s.cells[at] if at < n else s.holes[at - n]
        scale = fill(out, weight * s.z[a])
        for b in range(0, a + 1, LANES):
            store(out, a * width + b, load(out, a * width + b) + scale * load(s.z, b))
    for a in range(h):
        for b in range(a + 1):
            out[s.holes[a] * width + s.holes[b]] += weight * s.covariance[a, b]


@helper
def _draw_numbers(uniform: Array, floors: Array, limits: Array, h: int, s: _Scratch) -> None:
    for turn in range(2):  # the holes with limits come first, since these say most about the others
        for a in range(h):
            floor, top = floors[s.holes[a]], limits[s.holes[a]]
            if (top < np.inf) == (turn == 0) and s.covariance[a, a] > 1e-11:
                deviation, centre = math.sqrt(s.covariance[a, a]), s.mean[a]
                least, most = _below((floor - centre) / deviation), _below((top - centre) / deviation)
                value = centre + deviation * _quantile(least + uniform[s.holes[a]] * (most - least))
                _observe(a, min(max(value, floor), top) - centre, 1.0, h, s)


@helper
def _weigh(
    forms: Array, size: int, n: int, h: int, differ: bool, limits: Array | None, i: int, origin: Array, s: _Scratch
) -> None:
    """Condition one mixture's components on row `i`, and find their `weights`."""
    for block in range(-(-size // LANES)):
        if differ:
            _factorise(forms[block * LANES :], size, len(origin) + 1, block, h, s)
        _condition(forms[block * LANES :], size, len(origin) + 1, block, n, h, s)
    if limits is not None:
        censored = False
        for a in range(h):
            censored |= limits[i, s.holes[a]] < np.inf
        for k in range(size if censored and size > 1 else 0):
            _pick(k, h, origin, s)
            s.weights[k] += _censor(limits[i], h, s)
    _normalise(s.weights, size)


@kernel
def _moments(
    expecting: bool,
    table: Array,
    order: Array,
    limits: Array | None,
    components: Components,
    categories: Categories,
    s: _Scratch,
    first: Array,
    second: Array,
    third: Array,
) -> None:
    """See `expect` and `predict` for the last three. What concerns `limits` is compiled only if there are any."""
    d, origin = table.shape[1], categories.origin
    for m in range(len(components.edges) - 1):  # one mixture at a time stays in the cache
        start, size = components.edges[m], components.edges[m + 1] - components.edges[m]
        h = -1
        for i in order:
            n, h, differ = _read(table[i], origin, h, s)
            if not h and not expecting:
                continue
            _weigh(components.forms[start * (d + 1) * (d + 1) :], size, n, h, differ, limits, i, origin, s)
            for k in range(size):
                weight = s.weights[k]
                if weight < _NEGLIGIBLE:
                    continue
                _pick(k, h, origin, s)
                if limits is not None:
                    _censor(limits[i], h, s)
                if expecting:
                    _add_squares(first[k], weight * second[i, 0], n, h, origin, s)
                    continue
                for c in range(len(categories.first)):
                    column, low, high = categories.first[c], categories.edges[c], categories.edges[c + 1]
                    if table[i, column] != table[i, column]:
                        _chances(s.place[column], categories.codes[low:high], components.logits[start + k, low:high], s)
                        for level in range(high - low):
                            third[i, low + level] += weight * s.chances[level]
                third[i, third.shape[1] - 1] += weight
                for a in range(h):
                    first[i, s.holes[a]] += weight * s.mean[a]
                    second[i, s.holes[a]] += weight * (s.mean[a] * s.mean[a] + s.covariance[a, a])


@kernel
def _draws(
    table: Array,
    order: Array,
    limits: Array | None,
    uniform: Array,
    floors: Array,
    unlimited: Array,
    components: Components,
    categories: Categories,
    s: _Scratch,
) -> None:
    """Fill the holes of `table`. `unlimited` stands for a row's limits if there are none."""
    d, size, origin, h = table.shape[1], components.edges[1], categories.origin, -1
    for i in order:
        n, h, differ = _read(table[i], origin, h, s)
        if not h:
            continue
        _weigh(components.forms, size, n, h, differ, limits, i, origin, s)
        k = _chosen(s.weights, size, uniform[i, d])
        _pick(k, h, origin, s)
        for c in range(len(categories.first)):
            column, low, high = categories.first[c], categories.edges[c], categories.edges[c + 1]
            if table[i, column] != table[i, column]:
                at, codes = s.place[column], categories.codes[low:high]
                _chances(at, codes, components.logits[k, low:high], s)
                level = _chosen(s.chances, high - low, uniform[i, column])
                for a in range(high - low - 1):
                    _observe(at + a, codes[level, a] - s.mean[at + a], 1.0, h, s)
        _draw_numbers(uniform[i], floors, unlimited if limits is None else limits[i], h, s)
        for a in range(h):
            table[i, s.holes[a]] = s.mean[a]


def _plain(array: Array | None) -> Array | None:
    """In the one layout for which the kernels are compiled."""
    return None if array is None else np.require(array, float, ["C", "W"])


def _by_holes(table: Array, categories: Categories) -> Array:
    """An order of the rows in which those with the same holes mostly follow each other.

    It repays its time only with categories, each of which is many holes at once.
    """
    if not len(categories.first):
        return np.arange(len(table))
    marks = (np.sin(np.arange(1, table.shape[1] + 1)) * 2**40).astype(np.int64).astype(np.uint16)  # as good as random
    return np.argsort(np.einsum("ia,a->i", np.isnan(table), marks), kind="stable")


def _scratch(table: Array, components: Components) -> _Scratch:
    return _Scratch.of(table.shape[1], int(np.diff(components.edges).max()))


def expect(
    table: Array, limits: Array | None, weights: Array, components: Components, categories: Categories
) -> tuple[Array, Array, Array]:
    """The E step for one mixture: each component's expected weight of rows, their mean, and their scatter about it.

    `table` has NaN in its holes. `limits` has its shape, and says below what each hole lies.
    """
    size, d = components.edges[-1], table.shape[1]
    flat = aligned((size, (d + 1) * padded(d + 1)), float)
    s, given = _scratch(table, components), (_plain(table), _by_holes(table, categories), _plain(limits))
    _moments(True, *given, components, categories, s, flat, weights.reshape(-1, 1), flat)
    lower = flat.reshape(size, d + 1, -1)
    counts, sums = lower[:, d, d], lower[:, d, :d]
    squares = np.where(np.tri(d, dtype=bool), lower[:, :d, :d], lower[:, :d, :d].transpose(0, 2, 1))
    mean = sums / (counts[:, None] + 1e-300)
    return counts, mean + categories.origin, squares - sums[:, :, None] * mean[:, None]


def predict(
    table: Array, limits: Array | None, components: Components, categories: Categories
) -> tuple[Array, Array, Array]:
    """Each hole's mean and variance, and the chances of the levels of each missing category. They are 0 elsewhere."""
    (mean, square), chances = np.zeros((2, *table.shape)), np.zeros((len(table), len(categories.codes) + 1))
    s, given = _scratch(table, components), (_plain(table), _by_holes(table, categories), _plain(limits))
    _moments(False, *given, components, categories, s, mean, square, chances)
    total = np.maximum(chances[:, -1:], 1e-300)
    return mean / total, np.maximum(square / total - (mean / total) ** 2, 0), chances[:, :-1] / total


def draw(
    table: Array, limits: Array | None, floors: Array, components: Components, categories: Categories, uniform: Array
) -> Array:
    """The table with one joint draw from one mixture in each row's holes, above each column's floor.

    `uniform` has random numbers for each row, one more than there are columns.
    """
    out, unlimited = np.array(table, float, order="C"), np.full(table.shape[1], np.inf)
    s, order = _scratch(table, components), _by_holes(table, categories)
    _draws(out, order, _plain(limits), uniform, floors, unlimited, components, categories, s)
    return out
