"""Factors for choices, under which every unseen cell is a weak zero (Hu, Koren and Volinsky, ICDM 2008).

A row's vector x minimises the sum of (x . y)^2 over its unseen cells, plus that of (1 + c) (x . y - 1)^2 over its
entries, plus a ridge. Here c is an entry's value times `confidence`. So

    (Y'Y + ridge + sum of c y y') x = sum of (1 + c) y,

in which all rows share the Gram matrix Y'Y. The partners Y are turned so that it is diagonal. A step of conjugate
gradients then costs no more than a pass over the row's entries, and the diagonal is a good preconditioner.
"""

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.cpu.jit import helper, kernel
from matfill.engine.cpu.kernels import add_weighted_rows, fetch_row, row_products
from matfill.engine.cpu.operations import aligned, own_table, table
from matfill.engine.cpu.simd import total

_CHUNK = 16  # entries at a time; even long vectors then stay in the first-level cache between their two uses
_SOLVED = 1e-10  # of the first squared residual, below which single precision has nothing to add
_RESIDUAL, _DIRECTION, _IMAGE, _INVERSE = range(4)  # the rows of a kernel's scratch table


@helper
def _add_entries(
    index: Array,
    value: Array,
    first: int,
    stop: int,
    partner: Array,
    confidence: float,
    target: float,
    work: Array,
    into: int,
    weights: Array,
) -> None:
    """work[into] += the sum over the entries of (c y . direction - target (1 + c)) y."""
    width = partner.shape[1]
    for start in range(first, stop, _CHUNK):
        n = min(_CHUNK, stop - start)
        for t in range(n):
            e = np.uintp(start + t)
            if width <= 128:  # the processor foresees the rest of a longer row by itself
                fetch_row(partner, index, start + t + _CHUNK)
            c = confidence * value[e]
            weights[t] = c * total(row_products(work, _DIRECTION * width, partner, index[e] * width)) - target * (1 + c)
        add_weighted_rows(work, into, partner, index, start, weights, n)


@kernel
def _solve(
    indptr: Array,
    index: Array,
    value: Array,
    partner: Array,
    diagonal: Array,
    confidence: float,
    steps: int,
    work: Array,
    weights: Array,
    own: Array,
) -> None:
    width, zero = partner.shape[1], np.float32(0)
    for c in range(width):
        work[_INVERSE, c] = 1 / diagonal[c]
    for i in range(len(indptr) - 1):
        first, stop = indptr[i], indptr[i + 1]
        for c in range(width):
            work[_DIRECTION, c], work[_RESIDUAL, c] = own[i, c], diagonal[c] * own[i, c]
        _add_entries(index, value, first, stop, partner, confidence, 1.0, work, _RESIDUAL, weights)
        size = zero
        for c in range(width):
            work[_DIRECTION, c] = work[_RESIDUAL, c] * work[_INVERSE, c]
            size += work[_DIRECTION, c] * work[_RESIDUAL, c]
        solved = _SOLVED * size + 1e-30
        for _ in range(steps):
            if not size > solved:
                break
            for c in range(width):
                work[_IMAGE, c] = diagonal[c] * work[_DIRECTION, c]
            _add_entries(index, value, first, stop, partner, confidence, 0.0, work, _IMAGE, weights)
            curvature = zero
            for c in range(width):
                curvature += work[_DIRECTION, c] * work[_IMAGE, c]
            step, previous, size = size / curvature, size, zero
            for c in range(width):
                own[i, c] -= step * work[_DIRECTION, c]
                work[_RESIDUAL, c] -= step * work[_IMAGE, c]
                size += work[_RESIDUAL, c] * work[_RESIDUAL, c] * work[_INVERSE, c]
            kept = size / previous
            for c in range(width):
                work[_DIRECTION, c] = work[_RESIDUAL, c] * work[_INVERSE, c] + kept * work[_DIRECTION, c]


def solve_choices(
    block: Block, partner: Array, diagonal: Array, confidence: float, steps: int, start: Array | None
) -> Array:
    """The rows' vectors after some `steps` from `start`, which is over all rows of the side, or from zero.

    All is in single precision. `diagonal` is that of the partners' Gram matrix, plus the ridge.
    """
    partner, rank = own_table(partner), len(diagonal)
    width = partner.shape[1]
    own = aligned((len(block.indptr) - 1, width), np.float32) if start is None else table(start[block.rows])
    if rank < width:
        diagonal = np.append(diagonal, np.ones(width - rank, np.float32))
    scratch = np.empty((4, width), np.float32), np.empty(_CHUNK, np.float32)
    _solve(block.indptr, block.index, block.value, partner, diagonal, confidence, steps, *scratch, own)
    return own[:, :rank]
