"""Loops over arbitrary cells, and over rows' small symmetric matrices."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.jit import kernel, read_only


@kernel
def _products(left: Array, right: Array, rows: Array, cols: Array, out: Array) -> None:
    for e in range(len(out)):
        i, j, s = np.uintp(rows[e]), np.uintp(cols[e]), 0.0
        for k in range(left.shape[1]):
            s += left[i, k] * right[j, k]
        out[e] = s


@kernel
def _quadratics(spread: Array, pairs: Array, partner: Array, rows: Array, cols: Array, out: Array) -> None:
    for e in range(len(out)):
        i, j, s = np.uintp(rows[e]), np.uintp(cols[e]), 0.0
        for q in range(len(pairs)):
            a, b = np.uintp(pairs[q, 0]), np.uintp(pairs[q, 1])
            s += (1.0 if a == b else 2.0) * spread[i, q] * partner[j, a] * partner[j, b]
        out[e] = max(s, 0.0)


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


def cell_quadratics(spread: Array, pairs: Array, partner: Array, rows: Array, cols: Array) -> Array:
    """y' S y for y = partner[col], where the symmetric S holds spread[row] at `pairs`."""
    out = np.empty(len(rows))
    _quadratics(read_only(spread), read_only(pairs), read_only(partner), *_cells(rows, cols), out)
    return out
