"""Loops over arbitrary cells, and over rows' small symmetric matrices."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.jit import kernel, read_only

_PRODUCTS = 2**16  # numbers in one batch of partners


@kernel
def _products(left: Array, right: Array, rows: Array, cols: Array, out: Array) -> None:
    for e in range(len(out)):
        i, j, s = np.uintp(rows[e]), np.uintp(cols[e]), 0.0
        for k in range(left.shape[1]):
            s += left[i, k] * right[j, k]
        out[e] = s


@kernel
def _quadratics(spread: Array, products: Array, rows: Array, cols: Array, out: Array) -> None:
    for e in range(len(out)):
        i, j, s = np.uintp(rows[e]), np.uintp(cols[e]), 0.0
        for q in range(products.shape[1]):
            s += spread[i, q] * products[j, q]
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
    out, (rows, cols), (a, b) = np.empty(len(rows)), _cells(rows, cols), pairs.T
    order, step = np.argsort(cols, kind="stable"), 1 + _PRODUCTS // (1 + len(pairs))
    partners, starts, places = np.unique(cols[order], return_index=True, return_inverse=True)
    for first in range(0, len(partners), step):  # each partner's products are formed once, for all its cells
        vectors, stop = partner[partners[first : first + step]], first + step
        part = slice(starts[first], starts[stop] if stop < len(starts) else None)
        products = vectors.take(a, axis=1) * vectors.take(b, axis=1) * np.where(a == b, 1.0, 2.0)
        found = np.empty(len(order[part]))
        _quadratics(read_only(spread), products, *_cells(rows[order[part]], places[part] - first), found)
        out[order[part]] = found
    return out
