"""The largest entries of each row of a block of scores."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import helper, kernel

_STRIDE = 32  # scores that are tested at once; a longer stretch is less often without a candidate


@helper
def _sift(values: Array, positions: Array, n: int, value: float, position: int) -> None:
    """Put a value at the root of a heap whose least is there, and restore the order. Of equals, the first stays."""
    at = 0
    while 2 * at + 1 < n:
        child = 2 * at + 1
        if child + 1 < n and (
            values[child + 1] < values[child]
            or (values[child + 1] == values[child] and positions[child + 1] > positions[child])
        ):
            child += 1
        if values[child] > value or (values[child] == value and positions[child] < position):
            break
        values[at], positions[at] = values[child], positions[child]
        at = child
    values[at], positions[at] = value, position


@kernel
def _best(scores: Array, lines: Array, indptr: Array, index: Array, values: Array, out: Array) -> None:
    size, n = scores.shape[1], out.shape[1]
    for i in range(len(lines)):
        if lines[i] < len(indptr) - 1:
            for e in range(indptr[lines[i]], indptr[lines[i] + 1]):
                scores[i, index[e]] = -np.inf
        row, positions = scores[i], out[i]
        for at in range(n):
            values[at], positions[at] = -np.inf, -1
        for first in range(0, size, _STRIDE):
            stop, least, above = min(first + _STRIDE, size), values[0], 0
            if stop - first == _STRIDE:  # most stretches hold nothing, and this test of one is a few instructions
                for t in range(_STRIDE):
                    above += row[np.uintp(first + t)] > least
                if not above:
                    continue
            for j in range(first, stop):
                if row[j] > values[0]:
                    _sift(values, positions, n, row[j], j)
        for last in range(n - 1, 0, -1):
            value, position = values[last], positions[last]
            values[last], positions[last] = values[0], positions[0]
            _sift(values, positions, last, value, position)


def best_in_rows(scores: Array, lines: Array, indptr: Array, index: Array, out: Array) -> None:
    """out[i] gets the positions of the largest of scores[i], falling, and -1 once they run out.

    Row lines[i] of the pattern is left out.
    """
    _best(scores, np.array(lines, np.int64), indptr, index, np.empty(out.shape[1], scores.dtype), out)
