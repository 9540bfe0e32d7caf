"""Compiled loops over the entries of one block.

A block is in compressed-row form: row `i` owns entries `indptr[i]:indptr[i + 1]`, and `index` names
each entry's partner on the other side. Tables that are read by vector (`partner`, `spread`, ...)
have a padded width. An empty `weight` means that every weight is 1.
"""

import numpy as np

from matfill.arrays import Array
from matfill.engine.jit import helper, kernel
from matfill.engine.simd import LANES, broadcast, fill, load, maximum, sqrt, store, total

CHUNK = 64  # entries gathered at a time; their vectors stay in the first-level cache


@helper
def _add_weighted_rows(out: Array, at: int, table: Array, index: Array, first: int, weight: Array, n: int) -> None:
    """out[at:] += sum over t < n of weight[t] * table[index[first + t]]."""
    width = table.shape[1]
    c = 0
    while c + 4 * LANES <= width:
        s0, s1 = load(out, at + c), load(out, at + c + LANES)
        s2, s3 = load(out, at + c + 2 * LANES), load(out, at + c + 3 * LANES)
        for t in range(n):
            w, p = broadcast(weight, t), index[np.uintp(first + t)] * width + c
            s0 += w * load(table, p)
            s1 += w * load(table, p + LANES)
            s2 += w * load(table, p + 2 * LANES)
            s3 += w * load(table, p + 3 * LANES)
        store(out, at + c, s0)
        store(out, at + c + LANES, s1)
        store(out, at + c + 2 * LANES, s2)
        store(out, at + c + 3 * LANES, s3)
        c += 4 * LANES
    while c < width:
        s0 = load(out, at + c)
        for t in range(n):
            s0 += broadcast(weight, t) * load(table, index[np.uintp(first + t)] * width + c)
        store(out, at + c, s0)
        c += LANES


@helper
def _add_gram(gram: Array, buffer: Array, n: int, d: int) -> None:
    """Add buffer[:n].T @ buffer[:n] to the lower triangle of `gram`, in tiles of 8 rows by one vector."""
    width = buffer.shape[1]
    for a in range(0, d, 8):
        for c in range(0, a + 8, LANES):
            g = a * width + c
            s0, s1, s2, s3 = load(gram, g), load(gram, g + width), load(gram, g + 2 * width), load(gram, g + 3 * width)
            h = g + 4 * width
            s4, s5, s6, s7 = load(gram, h), load(gram, h + width), load(gram, h + 2 * width), load(gram, h + 3 * width)
            for t in range(n):
                v, p = load(buffer, t * width + c), t * width + a
                s0 += v * broadcast(buffer, p)
                s1 += v * broadcast(buffer, p + 1)
                s2 += v * broadcast(buffer, p + 2)
                s3 += v * broadcast(buffer, p + 3)
                s4 += v * broadcast(buffer, p + 4)
                s5 += v * broadcast(buffer, p + 5)
                s6 += v * broadcast(buffer, p + 6)
                s7 += v * broadcast(buffer, p + 7)
            store(gram, g, s0)
            store(gram, g + width, s1)
            store(gram, g + 2 * width, s2)
            store(gram, g + 3 * width, s3)
            store(gram, h, s4)
            store(gram, h + width, s5)
            store(gram, h + 2 * width, s6)
            store(gram, h + 3 * width, s7)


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
                j = np.uintp(index[e])
                weights[t] = partner_weight[j] * weight[e] if len(weight) else partner_weight[j]
                root = np.sqrt(weights[t])
                for c in range(0, width, LANES):
                    store(buffer, t * width + c, fill(buffer, root) * load(partner, index[e] * width + c))
                buffer[t, np.uintp(d - 1)] = root * (partner[j, np.uintp(d - 1)] - value[e])
            _add_gram(gram, buffer, n, d)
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
            for a in range(b + 1, k + 1):
                row_a = base + a * (a + 1) // 2
                entry = tau * load(moments, (row_a + b) * LANES) - _inner(moments, row_a, moments, row_b, b)
                store(moments, (row_a + b) * LANES, (entry - prior * mu if a == k else entry) * scale)
            objective += prior * mu * mu
        objective -= _inner(moments, last, moments, last, k)

        # Row b of `inverse` is column b of the factor's inverse.
        for gap in range(1, k):
            for b in range(k - gap):
                a = b + gap
                entry = _inner(moments, base + a * (a + 1) // 2 + b, inverse, b * k + b, gap)
                store(inverse, (b * k + a) * LANES, (zero - entry) * load(inverse, (a * k + a) * LANES))

        uncertain = zero
        for q in range(len(pairs)):
            a, b = pairs[q, 0], pairs[q, 1]
            covariance = _inner(inverse, a * k + a, inverse, b * k + a, k - a)
            store(work, (k + 1 + q) * LANES, covariance)
            if q < k:
                z = zero - _inner(inverse, a * k + a, moments, last + a, k - a)
                prior, step = broadcast(prior_precision, a), z - load(work, a * LANES)
                objective -= prior * step * step
                uncertain += one - prior * covariance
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
            _add_weighted_rows(out, i * out.shape[1], table, index, first, weights, n)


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
    """out += R @ right, where R holds the weighted residuals value - own @ partner.T. squares[0] gets their
    squared size.
    """
    width, summed = own.shape[1], 0.0
    for i in range(len(indptr) - 1):
        for first in range(indptr[i], indptr[i + 1], CHUNK):
            n = min(CHUNK, indptr[i + 1] - first)
            for t in range(n):
                e = np.uintp(first + t)
                residual = value[e] - total(_products(own, i * width, partner, index[e] * width))
                weighted = residual * weight[e] if len(weight) else residual
                weights[t] = weighted
                summed += weighted * residual
            _add_weighted_rows(out, i * out.shape[1], right, index, first, weights, n)
    squares[0] = summed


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
            _add_weighted_rows(out, i * width, partner, index, first, slopes, n)
            if len(value):
                _add_weighted_rows(out, i * width, partner_step, index, first, misfits, n)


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
