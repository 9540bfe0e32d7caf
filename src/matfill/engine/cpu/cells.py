"""Loops over arbitrary cells, and over rows' small symmetric matrices."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import kernel, read_only

_PRODUCTS = 2**16  # numbers in one batch of partners


@kernel
def _products(left: Array, right: Array, rows: Array, cols: Array, out: Array) -> None:
    for e in range(len(out)):
        i, j, s = np.uintp(rows[e]), np.uintp(cols[e]), 0.0
        for k in range(left.shape[1]):
            s += left[i, k] * right[j, k]
        out[e] = s


@kernel
def _symmetric_products(packed: Array, pairs: Array, vectors: Array, out: Array) -> None:
    k = vectors.shape[1]
    for i in range(len(out)):
        for q in range(k):
            a = np.uintp(pairs[q, 0])
            out[i, a] = packed[i, q] * vectors[i, a]
        for q in range(k, len(pairs)):
            a, b = np.uintp(pairs[q, 0]), np.uintp(pairs[q, 1])
            out[i, a] += packed[i, q] * vectors[i, b]
            out[i, b] += packed[i, q] * vectors[i, a]


def symmetric_products(packed: Array, pairs: Array, vectors: Array, out: Array) -> None:
    """out[i] = S vectors[i], where the symmetric S holds packed[i] at `pairs`, the diagonal first."""
    _symmetric_products(packed, pairs, np.ascontiguousarray(vectors), out)


def _cells(rows: Array, cols: Array) -> tuple[Array, Array]:
    return read_only(np.asarray(rows, np.int32)), read_only(np.asarray(cols, np.int32))


def cell_products(left: Array, right: Array, rows: Array, cols: Array) -> Array:
    """(left @ right.T)[rows, cols], without the product."""
    out = np.empty(len(rows))
    _products(read_only(left), read_only(right), *_cells(rows, cols), out)
    return out


def cell_quadratics(packed_cov: Array, pairs: Array, partner: Array, rows: Array, cols: Array) -> Array:
    """y' S y for y = partner[col], where the symmetric S holds packed_cov[row] at `pairs`."""
    out, (rows, cols), (a, b) = np.empty(len(rows)), _cells(rows, cols), pairs.T
    step, twice = 1 + _PRODUCTS // (1 + len(pairs)), np.where(a == b, 1.0, 2.0)

    def evaluate(vectors: Array, cells: tuple[Array, Array], found: Array) -> Array:
        squares = vectors.take(a, axis=1) * vectors.take(b, axis=1) * twice
        # The sum runs over the width of the first table, and `packed_cov` may be padded.
        _products(read_only(squares), read_only(packed_cov), cells[1], cells[0], found)
        return np.maximum(found, 0, out=found)

    if len(partner) <= min(step, len(cols)):
        return evaluate(partner, (rows, cols), out)
    ordered, order = np.divmod(np.sort(cols * np.int64(len(cols)) + np.arange(len(cols))), max(len(cols), 1))
    is_first = np.diff(ordered, prepend=-1) > 0
    partners, starts, places = ordered[is_first], np.flatnonzero(is_first), np.cumsum(is_first) - 1
    for first in range(0, len(partners), step):  # each partner's products are formed once, for all its cells
        part = slice(starts[first], starts[first + step] if first + step < len(starts) else None)
        cells = _cells(rows[order[part]], places[part] - first)
        out[order[part]] = evaluate(partner[partners[first : first + step]], cells, np.empty(len(cells[0])))
    return out
