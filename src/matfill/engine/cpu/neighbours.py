"""Columns that are chosen together, and ridge regressions of each column on its neighbours among them.

The Gram matrix of the columns is never held whole. A column's *rarity* is its place when the commonest come first.
Each pair is kept once, with its rarer column, so that the common columns, which are everyone's neighbours, have
short rows. Such a row has all its entries in order, so that its length is its rarity; the others have their largest.
"""

from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.cpu.jit import helper, kernel
from matfill.engine.cpu.operations import aligned
from matfill.engine.cpu.simd import LANES, broadcast, fill, load, padded, prefetch, store, total

RIDGES = 3  # regressions of each column, which share the passes over its neighbours' Gram matrix
# A row is kept whole up to this rarity, which bounds them all to 64 MB, if at least one in so many entries is filled.
# It is then looked into rather than searched.
_WHOLE, _FULL = 4096, 16
_BINS, _BIN_BITS = 512, 18  # strengths are sorted into bins of 2%, which is all that a choice of neighbours needs
_STEPS, _SOLVED = 15, 1e-5  # of conjugate gradients: the most, and the fall in the squared residual that ends them
_FLATTEST = 0.02  # curvature, relative to the diagonal's, along which a step is still taken
_WEIGHT, _RESIDUAL, _DIRECTION, _IMAGE, _DIAGONAL = range(5)  # the planes of the regressions' scratch table
_PLACE, _COLUMN, _RARITY, _UNSORTED = range(4)  # the rows of the table that sorts a column's neighbours


class Links(NamedTuple):
    """A sparse matrix in compressed-row form."""

    indptr: Array
    partner: Array
    value: Array

    @classmethod
    def stacked(cls, parts: list[Links]) -> Links:
        counts, partner, value = zip(*((np.diff(each.indptr), *each[1:]) for each in parts), strict=True)
        return cls(np.concatenate([[0], *counts]).cumsum(), np.concatenate(partner), np.concatenate(value))


@helper
def _keep_strongest(
    found: Array, strength: Array, n: int, sums: Array, bins: Array, most: int, out: Links, row: int
) -> None:
    """Add a row to `out` with the `most` strongest of `found[:n]`. `strength` has the bits of positive floats."""
    at, top, last, spare = out.indptr[row], 0, _BINS, most
    if n > most:
        for t in range(n):
            top = max(top, strength[t])
        for b in range(_BINS):
            bins[b] = 0
        for t in range(n):
            bins[np.uintp(min((top - strength[t]) >> _BIN_BITS, _BINS - 1))] += 1
        last = 0
        while bins[last] < spare:
            spare -= bins[last]
            last += 1
    for t in range(n):
        b = min((top - strength[t]) >> _BIN_BITS, _BINS - 1)
        if b < last or (b == last and spare > 0):
            spare -= b == last
            out.partner[np.uintp(at)], out.value[np.uintp(at)] = found[t], sums[np.uintp(found[t])]
            at += 1
    out.indptr[row + 1] = at


@kernel
def _cooccur(
    first: int,
    indptr: Array,
    index: Array,
    rows: Links,
    rarity: Array,
    discount: Array,
    most: Array,
    sums: Array,
    found: Array,
    strength: Array,
    bits: Array,
    bins: Array,
    nearest: Links,
    gram: Links,
) -> None:
    for i in range(len(indptr) - 1):
        own, n = first + i, 0
        sums[own] = 1  # so that it is never found
        for e in range(indptr[i], indptr[i + 1]):
            row = np.uintp(index[np.uintp(e)])
            prefetch(rows.indptr, index[np.uintp(min(e + 8, len(index) - 1))])
            prefetch(rows.partner, rows.indptr[index[np.uintp(min(e + 4, len(index) - 1))]])
            weight = rows.value[row]
            for f in range(rows.indptr[row], rows.indptr[row + np.uintp(1)]):
                j = np.uintp(rows.partner[np.uintp(f)])
                found[0, np.uintp(n)] = j
                n += sums[j] == 0
                sums[j] += weight
        commoner = 0
        for t in range(n):
            j = np.uintp(found[0, t])
            strength[0, t] = sums[j] * discount[j]
            found[1, np.uintp(commoner)], strength[1, np.uintp(commoner)] = j, sums[j]
            commoner += rarity[j] < rarity[own]
        _keep_strongest(found[0], bits[0], n, sums, bins, most[own, 0], nearest, i)
        at = gram.indptr[i]
        if rarity[own] < _WHOLE and _FULL * commoner >= rarity[own]:
            gram.indptr[i + 1] = at + rarity[own]
            for t in range(commoner):
                gram.value[at + rarity[found[1, t]]] = strength[1, t]
        else:
            _keep_strongest(found[1], bits[1], commoner, sums, bins, most[own, 1], gram, i)
        sums[own] = 0
        for t in range(n):
            sums[np.uintp(found[0, t])] = 0


def cooccurrences(block: Block, rows: Links, rarity: Array, discount: Array, most: Array) -> list[Links]:
    """For a block of columns: each one's nearest neighbours, and its largest products with commoner columns.

    `most` has a row for each column, which says how many of each it may keep.
    `rows` is the whole pattern by row, with one positive weight for each row as its `value`. A product is the
    sum of the weights of the rows that two columns share, and nearness is that times the neighbour's `discount`.
    """
    height, width = len(block.indptr) - 1, len(rarity)
    found, strength = np.empty((2, width), np.int32), np.empty((2, width), np.float32)
    scratch = np.zeros(width, np.float32), found, strength, strength.view(np.int32), np.empty(_BINS, np.int32)
    own = rarity[block.rows]
    room = most[block.rows, 0].sum(), np.where(own < _WHOLE, own, most[block.rows, 1]).sum()
    out = [Links(np.zeros(height + 1, np.int64), np.zeros(n, np.int32), np.zeros(n, np.float32)) for n in room]
    _cooccur(block.rows.start, block.indptr, block.index, rows, rarity, discount, most, *scratch, *out)
    return [Links(indptr, index[: indptr[-1]].copy(), value[: indptr[-1]].copy()) for indptr, index, value in out]


@helper
def _by_rarity(neighbours: Array, rarity: Array, order: Array) -> None:
    """The rows of `order` get each neighbour's place, and by place the neighbours and their rarities."""
    n = len(neighbours)
    for a in range(n):
        order[_UNSORTED, a] = rarity[neighbours[a]]
    for a in range(n):
        own, place = order[_UNSORTED, a], np.int32(0)
        for b in range(n):
            place = np.int32(place + (order[_UNSORTED, b] < own))
        order[_PLACE, a], order[_COLUMN, place], order[_RARITY, place] = place, neighbours[a], own


@helper
def _gather(order: Array, n: int, gram: Links, slot: Array, matrix: Array, stride: int) -> None:
    """The neighbours' Gram matrix, below its diagonal. Other columns have a `slot` beyond it."""
    outside = slot[order[_COLUMN, 0]]
    for a in range(n):
        slot[order[_COLUMN, a]] = a
    for a in range(n):
        first, stop = gram.indptr[order[_COLUMN, a]], gram.indptr[order[_COLUMN, a] + 1]
        later = gram.indptr[order[_COLUMN, min(a + 2, n - 1)]]
        for c in range(0, 8 * LANES, LANES):
            prefetch(gram.value, later + c)
        row = matrix[a * stride : (a + 1) * stride]
        for c in range(0, a + 1, LANES):
            store(row, c, fill(matrix, 0))
        if stop - first == order[_RARITY, a]:
            for b in range(a):
                row[b] = gram.value[np.uintp(first + order[_RARITY, b])]
        else:
            for c in range(0, 8 * LANES, LANES):
                prefetch(gram.partner, later + c)
            for e in range(first, stop):
                row[slot[np.uintp(gram.partner[np.uintp(e)])]] = gram.value[np.uintp(e)]
    for a in range(n):
        slot[order[_COLUMN, a]] = outside


@helper
def _multiply(matrix: Array, stride: int, n: int, work: Array) -> None:
    """The images of the three directions, from the lower triangle, whose rows are followed by zeros."""
    direction, image = _DIRECTION * RIDGES * stride, _IMAGE * RIDGES * stride
    for c in range(0, n, LANES):  # a strip of columns at a time, whose sums stay in registers
        one = two = three = fill(matrix, 0)
        for a in range(c, n):
            part, at = load(matrix, a * stride + c), direction + a
            one += part * broadcast(work, at)
            two += part * broadcast(work, at + stride)
            three += part * broadcast(work, at + 2 * stride)
        at = image + c
        store(work, at, one)
        store(work, at + stride, two)
        store(work, at + 2 * stride, three)
    for a in range(n):
        one = two = three = fill(matrix, 0)
        for c in range(0, a, LANES):
            part, at = load(matrix, a * stride + c), direction + c
            one += part * load(work, at)
            two += part * load(work, at + stride)
            three += part * load(work, at + 2 * stride)
        work[_IMAGE, 0, a] += total(one)
        work[_IMAGE, 1, a] += total(two)
        work[_IMAGE, 2, a] += total(three)


@helper
def _step(work: Array, r: int, n: int, size: float) -> float:
    """One step of conjugate gradients for ridge `r`. A pruned Gram matrix may lack curvature, which ends them."""
    curvature = np.float32(0)
    for a in range(n):
        work[_IMAGE, r, a] += work[_DIAGONAL, r, a] * work[_DIRECTION, r, a]
        curvature += work[_IMAGE, r, a] * work[_DIRECTION, r, a]
    if not curvature > _FLATTEST * size:
        return 0.0
    step, left = np.float32(size / curvature), np.float32(0)
    for a in range(n):
        work[_WEIGHT, r, a] += step * work[_DIRECTION, r, a]
        work[_RESIDUAL, r, a] -= step * work[_IMAGE, r, a]
        left += work[_RESIDUAL, r, a] * work[_RESIDUAL, r, a] / work[_DIAGONAL, r, a]
    kept = np.float32(left / size)
    for a in range(n):
        work[_DIRECTION, r, a] = work[_RESIDUAL, r, a] / work[_DIAGONAL, r, a] + kept * work[_DIRECTION, r, a]
    return float(left)


@kernel
def _regress(
    first: int,
    stop: int,
    nearest: Links,
    gram: Links,
    rarity: Array,
    diagonal: Array,
    slot: Array,
    order: Array,
    matrix: Array,
    work: Array,
    sizes: Array,
    out: Array,
) -> None:
    stride = work.shape[2]
    for i in range(first, stop):
        start, n = nearest.indptr[i], nearest.indptr[i + 1] - nearest.indptr[i]
        if not n:
            continue
        _by_rarity(nearest.partner[start : start + n], rarity, order)
        _gather(order, n, gram, slot, matrix, stride)
        for r in range(RIDGES):
            sizes[0, r] = 0
            for a in range(stride):
                work[_WEIGHT, r, a] = work[_DIRECTION, r, a] = 0
            for a in range(n):
                work[_RESIDUAL, r, order[_PLACE, a]] = nearest.value[start + a]
                work[_DIAGONAL, r, a] = diagonal[order[_COLUMN, a], r]
            for a in range(n):
                work[_DIRECTION, r, a] = work[_RESIDUAL, r, a] / work[_DIAGONAL, r, a]
                sizes[0, r] += work[_DIRECTION, r, a] * work[_RESIDUAL, r, a]
            sizes[1, r] = _SOLVED * sizes[0, r]
        for _ in range(_STEPS):
            _multiply(matrix, stride, n, work)
            unsolved = 0
            for r in range(RIDGES):
                if sizes[0, r] > sizes[1, r]:
                    sizes[0, r] = _step(work, r, n, sizes[0, r])
                    unsolved += sizes[0, r] > sizes[1, r]
            if not unsolved:
                break
        for r in range(RIDGES):
            for a in range(n):
                out[r, start - nearest.indptr[first] + a] = work[_WEIGHT, r, order[_PLACE, a]]


def regressions(block: Block, nearest: Links, gram: Links, rarity: Array, diagonal: Array) -> Array:
    """For each ridge, the weights of the links in `nearest` of a block of columns.

    `diagonal` has each column's product with itself, plus each of its ridges.
    """
    first, stop = block.rows.start, block.rows.stop
    most = int(np.diff(nearest.indptr[first : stop + 1]).max(initial=0))
    stride = padded(most) + LANES  # the last vector takes what is no neighbour's
    out = np.empty((RIDGES, nearest.indptr[stop] - nearest.indptr[first]), np.float32)
    scratch = aligned((most * stride,), np.float32), aligned((5, RIDGES, stride), np.float32), np.empty((2, RIDGES))
    slot, order = np.full(len(rarity), stride - 1, np.uint16), np.empty((4, stride), np.int32)
    _regress(first, stop, nearest, gram, rarity, diagonal, slot, order, *scratch, out)
    return out
