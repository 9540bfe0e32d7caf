"""Compiled loops over the entries of one block.

A block is in compressed-row form: row `i` owns entries `indptr[i]:indptr[i + 1]`, and `index` names
each entry's partner on the other side. Tables that are read by vector (`partner`, `spread`, ...)
have a padded width. An empty `weight` means that every weight is 1.
"""

import numpy as np

from matfill.arrays import Array
from matfill.engine.jit import helper, kernel
from matfill.engine.simd import LANES, broadcast, fill, load, maximum, prefetch, sqrt, store, total
from matfill.engine.tiles import HEIGHT, gram_tile, weighted_rows

Four = tuple[int, int, int, int]
CHUNK = 64  # entries gathered at a time; their vectors stay in the first-level cache

_row1, _row2, _row3, _row4 = map(weighted_rows, (1, 2, 3, 4))
_tile1, _tile2, _tile3 = map(gram_tile, (1, 2, 3))


@helper
def _add_weighted_rows(out: Array, i: int, table: Array, index: Array, first: int, weight: Array, n: int) -> None:
    """out[i] += sum over t < n of weight[t] * table[index[first + t]]."""
    for c in range(0, table.shape[1], 4 * LANES):
        vectors = (table.shape[1] - c) // LANES
        if vectors > 3:
            _row4(out, i, c, weight, table, index, first, n)
        elif vectors == 3:
            _row3(out, i, c, weight, table, index, first, n)
        elif vectors == 2:
            _row2(out, i, c, weight, table, index, first, n)
        else:
            _row1(out, i, c, weight, table, index, first, n)


@helper
def _add_gram(
    gram: Array, buffer: Array, n: int, d: int, partner: Array, spread: Array, index: Array, first: int
) -> None:
    """Add buffer[:n].T @ buffer[:n] to the lower triangle of `gram`, and fetch what the next entries will need."""
    ahead = min(first + n, len(index) - n)
    for a in range(0, d, HEIGHT):
        table, at = (spread, first) if a % LANES else (partner, ahead)
        for c in range(0, a + 1, 3 * LANES):
            if a - c >= 2 * LANES:
                _tile3(gram, a, c, buffer, n, table, a - a % LANES, index, at)
            elif a - c >= LANES:
                _tile2(gram, a, c, buffer, n, table, a - a % LANES, index, at)
            else:
                _tile1(gram, a, c, buffer, n, table, a - a % LANES, index, at)


@helper
def _fetch(table: Array, index: Array, entry: int) -> None:
    """Ask for a later entry's row. In a table larger than the cache, each entry would otherwise wait for its own."""
    start = index[np.uintp(min(entry, len(index) - 1))] * table.shape[1]
    for c in range(0, table.shape[1], LANES):
        prefetch(table, start + c)


@helper
def _clear(array: Array) -> None:
    for at in range(0, array.size, LANES):
        store(array, at, fill(array, 0.0))


@helper
def _inner(left: Array, i: int, right: Array, j: int, n: int):  # type: ignore[no-untyped-def]
    """Lane by lane, the inner product of `n` vectors that start at vector `i` and at vector `j`."""
    s = fill(left, 0.0)
    for c in range(n):
        s += load(left, (i + c) * LANES) * load(right, (j + c) * LANES)
    return s


@helper
def _inners(left: Array, i: Four, right: Array, j: int, n: int):  # type: ignore[no-untyped-def]
    """`_inner` for four starts on the left, which take little longer than one."""
    s0 = s1 = s2 = s3 = fill(left, 0.0)
    for c in range(n):
        shared = load(right, (j + c) * LANES)
        s0 += load(left, (i[0] + c) * LANES) * shared
        s1 += load(left, (i[1] + c) * LANES) * shared
        s2 += load(left, (i[2] + c) * LANES) * shared
        s3 += load(left, (i[3] + c) * LANES) * shared
    return s0, s1, s2, s3


@helper
def _four(first: int, last: int) -> Four:
    """The numbers from `first`, with `last` in place of any beyond it."""
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@helper
def _products(left: Array, i: int, right: Array, j: int):  # type: ignore[no-untyped-def]
    """A vector whose total is the inner product of the rows of two tables that start at offsets `i` and `j`."""
    s = load(left, i) * load(right, j)
    for c in range(LANES, left.shape[1], LANES):
        s += load(left, i + c) * load(right, j + c)
    return s


@kernel
def row_moments(
    indptr: Array,
    index: Array,
    value: Array,
    weight: Array,
    partner: Array,
    partner_weight: Array,
    spread: Array,
    place: Array,
    sign: Array,
    d: int,
    buffer: Array,
    weights: Array,
    gram: Array,
    summed: Array,
    out: Array,
) -> None:
    """For each row, H = sum of w E[p p'] over its entries. p is the partner, less the value in its last coordinate.

    Then (z, 1)' H (z, 1) is the row's expected squared residual. `spread` holds the partners'
    covariances; its column q belongs at `place[q]` of H's packed lower triangle, times `sign[q]`.
    Row i goes to `out[i // LANES, :, i % LANES]`, so that `solve_moments` treats a vector of rows at once.
    """
    width = partner.shape[1]
    for i in range(len(indptr) - 1):
        _clear(gram)
        _clear(summed)
        for first in range(indptr[i], indptr[i + 1], CHUNK):
            n = min(CHUNK, indptr[i + 1] - first)
            for t in range(n):
                e = np.uintp(first + t)
                prefetch(partner_weight, index[np.uintp(min(first + n, len(index) - n) + t)])
                weights[t] = partner_weight[np.uintp(index[e])] * (weight[e] if len(weight) else 1)
            for t in range(0, n, LANES):
                store(weights, CHUNK + t, sqrt(load(weights, t)))
            for c in range(0, width, LANES):
                for t in range(n):
                    j = index[np.uintp(first + t)]
                    store(buffer, t * width + c, broadcast(weights, CHUNK + t) * load(partner, j * width + c))
            for t in range(n):
                buffer[t, np.uintp(d - 1)] -= weights[np.uintp(CHUNK + t)] * value[np.uintp(first + t)]
            _add_gram(gram, buffer, n, d, partner, spread, index, first)
            _add_weighted_rows(summed, 0, spread, index, first, weights, n)
        batch, lane = np.uintp(i // LANES), np.uintp(i % LANES)
        for a in range(d):
            for b in range(a + 1):
                out[batch, np.uintp(a * (a + 1) // 2 + b), lane] = gram[a, b]
        for q in range(len(place)):
            out[batch, np.uintp(place[q]), lane] += sign[q] * summed[q]


@kernel
def solve_moments(
    moments: Array,
    precision: Array,
    prior_mean: Array,
    prior_precision: Array,
    pairs: Array,
    epsilon: float,
    inverse: Array,
    work: Array,
    mean: Array,
    spread: Array,
    misfit: Array,
) -> None:
    """The Gaussian posterior of each row, from `row_moments`, whose output it overwrites. One row to a lane.

    Gives the mean, the covariances named by `pairs` (which start with the diagonal), and the row's
    expected squared residual.
    """
    rows, k = mean.shape
    size = moments.shape[1]
    zero, one = fill(work, 0.0), fill(work, 1.0)
    for batch in range(moments.shape[0]):
        base, first = batch * size, batch * LANES
        live = min(LANES, rows - first)
        for lane in range(LANES):
            i = first + min(lane, live - 1)
            work[k, lane] = precision[i]
            for a in range(k):
                work[a, lane] = prior_mean[i, a]
        tau = load(work, k * LANES)

        # Cholesky factor of [[tau H + P, -P mu], [., mu' P mu]] by columns. Its last pivot is the
        # least value of the row's objective.
        last = base + k * (k + 1) // 2
        objective = tau * load(moments, (last + k) * LANES)
        for b in range(k):
            row_b = base + b * (b + 1) // 2
            prior, mu = broadcast(prior_precision, b), load(work, b * LANES)
            # Rounding must not make the matrix indefinite where the prior is all that holds a direction.
            diagonal = tau * load(moments, (row_b + b) * LANES) + prior
            jitter = diagonal * fill(work, epsilon)
            pivot = maximum(diagonal + jitter - _inner(moments, row_b, moments, row_b, b), jitter)
            scale = one / sqrt(pivot)
            store(inverse, (b * k + b) * LANES, scale)
            for top in range(b + 1, k + 1, 4):
                a0, a1, a2, a3 = _four(top, k)
                starts = (
                    base + a0 * (a0 + 1) // 2,
                    base + a1 * (a1 + 1) // 2,
                    base + a2 * (a2 + 1) // 2,
                    base + a3 * (a3 + 1) // 2,
                )
                sums = _inners(moments, starts, moments, row_b, b)
                for r in range(4):
                    if top + r <= k:
                        entry = tau * load(moments, (starts[r] + b) * LANES) - sums[r]
                        store(moments, (starts[r] + b) * LANES, (entry - prior * mu if top + r == k else entry) * scale)
            objective += prior * mu * mu
        objective -= _inner(moments, last, moments, last, k)

        # Row b of `inverse` is column b of the factor's inverse. It is zero before b, so sums may start early.
        for a in range(1, k):
            scale = zero - load(inverse, (a * k + a) * LANES)
            for top in range(0, a, 4):
                b0, b1, b2, b3 = _four(top, a - 1)
                row, starts = base + a * (a + 1) // 2 + top, (b0 * k + top, b1 * k + top, b2 * k + top, b3 * k + top)
                sums = _inners(inverse, starts, moments, row, a - top)
                for r in range(4):
                    store(inverse, (starts[r] + a - top) * LANES, sums[r] * scale)
        for q in range(len(pairs)):
            a, b = pairs[q, 0], pairs[q, 1]
            store(work, (k + 1 + q) * LANES, _inner(inverse, a * k + a, inverse, b * k + a, k - a))
        uncertain = zero
        for a in range(k):
            z = zero - _inner(inverse, a * k + a, moments, last + a, k - a)
            prior, step = broadcast(prior_precision, a), z - load(work, a * LANES)
            objective -= prior * step * step
            uncertain += one - prior * load(work, (k + 1 + a) * LANES)
            store(work, a * LANES, z)
        store(work, k * LANES, (maximum(objective, zero) + maximum(uncertain, zero)) / tau)
        for lane in range(live):
            row = np.uintp(first + lane)
            misfit[row] = work[k, lane]
            for a in range(k):
                mean[row, a] = work[a, lane]
            for q in range(len(pairs)):
                spread[row, q] = work[np.uintp(k + 1 + q), lane]


@kernel
def sparse_product(indptr: Array, index: Array, coefficient: Array, table: Array, weights: Array, out: Array) -> None:
    """out += A @ table, where A has the block's pattern and the values `coefficient` (all 1 if it is empty)."""
    for t in range(CHUNK):
        weights[t] = 1.0
    for i in range(len(indptr) - 1):
        for first in range(indptr[i], indptr[i + 1], CHUNK):
            n = min(CHUNK, indptr[i + 1] - first)
            if len(coefficient):
                for t in range(n):
                    weights[t] = coefficient[np.uintp(first + t)]
            _add_weighted_rows(out, i, table, index, first, weights, n)


@kernel
def entry_products(indptr: Array, index: Array, own: Array, partner: Array, out: Array) -> None:
    """For each entry, the inner product of its row of `own` and its row of `partner`."""
    width = own.shape[1]
    for i in range(len(indptr) - 1):
        for e in range(indptr[i], indptr[i + 1]):
            out[np.uintp(e)] = total(_products(own, i * width, partner, index[np.uintp(e)] * width))


@kernel
def residual_product(
    indptr: Array,
    index: Array,
    value: Array,
    weight: Array,
    own: Array,
    partner: Array,
    right: Array,
    weights: Array,
    out: Array,
    squares: Array,
) -> None:
    """out += R @ right, where R holds the weighted residuals value - own @ partner.T.

    `squares` gets each row's weighted sum of squared residuals.
    """
    width = own.shape[1]
    for i in range(len(indptr) - 1):
        summed = 0.0
        for first in range(indptr[i], indptr[i + 1], CHUNK):
            n = min(CHUNK, indptr[i + 1] - first)
            for t in range(n):
                e = np.uintp(first + t)
                _fetch(partner, index, first + t + CHUNK)
                residual = value[e] - total(_products(own, i * width, partner, index[e] * width))
                weighted = residual * weight[e] if len(weight) else residual
                weights[t] = weighted
                summed += weighted * residual
            _add_weighted_rows(out, i, right, index, first, weights, n)
        squares[i] = summed


@kernel
def curvature_product(
    indptr: Array,
    index: Array,
    value: Array,
    weight: Array,
    own: Array,
    partner: Array,
    own_step: Array,
    partner_step: Array,
    slopes: Array,
    misfits: Array,
    out: Array,
) -> None:
    """out += this side's rows of the misfit's Hessian times a step. With an empty `value`, of its Gauss-Newton part."""
    width = own.shape[1]
    chunk = max(4, min(CHUNK, 1024 // width))  # two tables' rows must stay in the first-level cache
    for i in range(len(indptr) - 1):
        for first in range(indptr[i], indptr[i + 1], chunk):
            n = min(chunk, indptr[i + 1] - first)
            for t in range(n):
                e = np.uintp(first + t)
                w, p = weight[e] if len(weight) else 1.0, index[e] * width
                slopes[t] = w * total(
                    _products(own_step, i * width, partner, p) + _products(own, i * width, partner_step, p)
                )
                if len(value):
                    misfits[t] = w * (total(_products(own, i * width, partner, p)) - value[e])
            _add_weighted_rows(out, i, partner, index, first, slopes, n)
            if len(value):
                _add_weighted_rows(out, i, partner_step, index, first, misfits, n)


@kernel
def line_moments(
    indptr: Array,
    index: Array,
    value: Array,
    weight: Array,
    own: Array,
    partner: Array,
    own_step: Array,
    partner_step: Array,
    out: Array,
) -> None:
    """Along a step an entry's misfit is r + t a + t^2 b. `out` gets the weighted Gram matrix of r, a and b."""
    width = own.shape[1]
    rr = ra = rb = aa = ab = bb = 0.0
    for i in range(len(indptr) - 1):
        for entry in range(indptr[i], indptr[i + 1]):
            e = np.uintp(entry)
            w, o, p = weight[e] if len(weight) else 1.0, i * width, index[e] * width
            r = total(_products(own, o, partner, p)) - value[e]
            a = total(_products(own_step, o, partner, p) + _products(own, o, partner_step, p))
            b = total(_products(own_step, o, partner_step, p))
            rr, ra, rb, aa, ab, bb = (
                rr + w * r * r,
                ra + w * r * a,
                rb + w * r * b,
                aa + w * a * a,
                ab + w * a * b,
                bb + w * b * b,
            )
    out[0, 0], out[1, 1], out[2, 2] = rr, aa, bb
    out[0, 1] = out[1, 0] = ra
    out[0, 2] = out[2, 0] = rb
    out[1, 2] = out[2, 1] = ab


@kernel
def hash_cells(rows: Array, cols: Array, salt: np.uint64, out: Array) -> None:
    for e in range(len(out)):
        key = (
            (np.uint64(min(rows[e], cols[e])) << np.uint64(32) | np.uint64(max(rows[e], cols[e]))) + salt + np.uint64(1)
        )
        key = (key ^ key >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
        key = (key ^ key >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ key >> np.uint64(31)) * np.uint64(0x94D049BB133111EB)
        out[e] = np.float32(np.int32(key >> np.uint64(40))) * np.float32(2.0**-24)


@kernel
def link_partners(indptr: Array, index: Array, parent: Array) -> None:
    """Union-find over the other side: the partners of one row come to share a root, which is the least of them."""
    for i in range(len(indptr) - 1):
        root = -1
        for e in range(indptr[i], indptr[i + 1]):
            node = int(index[np.uintp(e)])
            while parent[node] != node:
                parent[node] = parent[parent[node]]
                node = parent[node]
            if root >= 0 and node != root:
                parent[max(node, root)] = min(node, root)
                node = min(node, root)
            root = node


@kernel
def row_summaries(indptr: Array, value: Array, out: Array) -> None:
    """Each row's mean, sum of squared deviations, least and greatest value, and how often it has each of these two."""
    for i in range(len(indptr) - 1):
        first, stop = indptr[i], indptr[i + 1]
        if stop > first:
            origin = low = high = value[first]
            shift = squares = 0.0
            for e in range(first, stop):
                v = value[np.uintp(e)]
                shift += v - origin
                squares += (v - origin) * (v - origin)
                low, high = min(low, v), max(high, v)
            lows = highs = 0
            for e in range(first, stop):
                lows += value[np.uintp(e)] == low
                highs += value[np.uintp(e)] == high
            n = stop - first
            out[0, i], out[1, i] = origin + shift / n, max(squares - shift * shift / n, 0.0)
            out[2, i], out[3, i], out[4, i], out[5, i] = low, high, lows, highs
