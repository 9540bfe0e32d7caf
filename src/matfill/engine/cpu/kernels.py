"""Compiled loops over the entries of one block.

A block is in compressed-row form: row `i` owns entries `indptr[i]:indptr[i + 1]`, and `index` names
each entry's partner on the other side. Tables that are read by vector (`partner`, `packed_cov`, ...)
have a padded width. An empty `weight` means that every weight is 1.
"""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import helper, kernel
from matfill.engine.cpu.simd import LANES, fill, load, prefetch, total
from matfill.engine.cpu.tiles import weighted_rows

CHUNK = 64  # entries gathered at a time; their vectors stay in the first-level cache

_row1, _row2, _row3, _row4 = map(weighted_rows, (1, 2, 3, 4))


@helper
def inner(left: Array, i: int, right: Array, j: int, n: int):  # type: ignore[no-untyped-def]
    """Lane by lane, the inner product of `n` vectors that start at vector `i` and at vector `j`."""
    s = fill(left, 0.0)
    for c in range(n):
        s += load(left, (i + c) * LANES) * load(right, (j + c) * LANES)
    return s


@helper
def add_weighted_rows(out: Array, i: int, table: Array, index: Array, first: int, weight: Array, n: int) -> None:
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
def fetch_row(table: Array, index: Array, entry: int) -> None:
    """Ask for a later entry's row. In a table larger than the cache, each entry would otherwise wait for its own."""
    start = index[np.uintp(min(entry, len(index) - 1))] * table.shape[1]
    for c in range(0, table.shape[1], LANES):
        prefetch(table, start + c)


@helper
def row_products(left: Array, i: int, right: Array, j: int):  # type: ignore[no-untyped-def]
    """A vector whose total is the inner product of the rows of two tables that start at offsets `i` and `j`."""
    s = load(left, i) * load(right, j)
    for c in range(LANES, left.shape[1], LANES):
        s += load(left, i + c) * load(right, j + c)
    return s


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
            add_weighted_rows(out, i, table, index, first, weights, n)


@kernel
def entry_products(indptr: Array, index: Array, own: Array, partner: Array, out: Array) -> None:
    """For each entry, the inner product of its row of `own` and its row of `partner`."""
    width = own.shape[1]
    for i in range(len(indptr) - 1):
        for e in range(indptr[i], indptr[i + 1]):
            out[np.uintp(e)] = total(row_products(own, i * width, partner, index[np.uintp(e)] * width))


@kernel
def residual_product(
    indptr: Array,
    index: Array,
    value: Array,
    weight: Array,
    own: Array,
    partner: Array,
    right: Array,
    narrow: bool,
    weights: Array,
    out: Array,
    squares: Array,
) -> None:
    """out += R @ right, where R holds the weighted residuals value - own @ partner.T.

    `squares` gets each row's weighted sum of squared residuals. `narrow` factors have at most two columns.
    """
    width = own.shape[1]
    for i in range(len(indptr) - 1):
        summed = 0.0
        for first in range(indptr[i], indptr[i + 1], CHUNK):
            n = min(CHUNK, indptr[i + 1] - first)
            for t in range(n):
                e = np.uintp(first + t)
                if narrow:
                    j = np.uintp(index[e])
                    residual = value[e] - (own[i, 0] * partner[j, 0] + own[i, 1] * partner[j, 1])
                else:
                    fetch_row(partner, index, first + t + CHUNK)
                    residual = value[e] - total(row_products(own, i * width, partner, index[e] * width))
                weighted = residual * weight[e] if len(weight) else residual
                weights[t] = weighted
                summed += weighted * residual
            add_weighted_rows(out, i, right, index, first, weights, n)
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
                    row_products(own_step, i * width, partner, p) + row_products(own, i * width, partner_step, p)
                )
                if len(value):
                    misfits[t] = w * (total(row_products(own, i * width, partner, p)) - value[e])
            add_weighted_rows(out, i, partner, index, first, slopes, n)
            if len(value):
                add_weighted_rows(out, i, partner_step, index, first, misfits, n)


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
            r = total(row_products(own, o, partner, p)) - value[e]
            a = total(row_products(own_step, o, partner, p) + row_products(own, o, partner_step, p))
            b = total(row_products(own_step, o, partner_step, p))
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
