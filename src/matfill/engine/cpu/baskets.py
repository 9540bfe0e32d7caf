"""Scores of columns for baskets, which are the rows of a pattern."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.jit import kernel
from matfill.engine.cpu.neighbours import Links

_LEAST = 1e-30  # keeps the scale of an empty basket finite


@kernel
def _mix(baskets: Links, links: Links, mass: Array, floor: Array, spread: Array, scores: Array) -> None:
    width = scores.shape[1]
    for i in range(len(scores)):
        row = scores[i]
        for j in range(width):
            spread[j] = 0
        for e in range(baskets.indptr[i], baskets.indptr[i + 1]):
            own = baskets.partner[e]
            weight = baskets.value[e] / mass[own]
            for f in range(links.indptr[own], links.indptr[own + 1]):
                spread[np.uintp(links.partner[np.uintp(f)])] += weight * links.value[np.uintp(f)]
        for e in range(baskets.indptr[i], baskets.indptr[i + 1]):
            row[baskets.partner[e]] = spread[baskets.partner[e]] = 0
        first = second = _LEAST  # squares of squares, whose sums vectorise and go by the largest
        for j in range(width):
            spread[j] *= mass[j]
            first += np.float64(row[j] * row[j]) ** 2
            second += np.float64(spread[j] * spread[j]) ** 2
        of_first, of_second = np.float32(first**-0.25), np.float32(second**-0.25)
        for j in range(width):
            row[j] = of_first * row[j] + of_second * spread[j] + floor[j]
        for e in range(baskets.indptr[i], baskets.indptr[i + 1]):
            row[baskets.partner[e]] = -np.inf


def mix_in_links(baskets: Links, links: Links, mass: Array, floor: Array, scores: Array) -> None:
    """To each basket's `scores`, add what its columns' links give, and `floor`. Its own columns get minus infinity.

    A link is weighted by the `mass` at its end over that at its start. The old scores and the links' are each
    scaled so that their largest are near 1.
    """
    _mix(baskets, links, mass, floor, np.empty(scores.shape[1], np.float32), scores)


@kernel
def _linked(baskets: Links, links: Links, listed: Array, held: Array, met: Array, out: Array) -> None:
    for i in range(len(listed)):
        for e in range(baskets.indptr[i], baskets.indptr[i + 1]):
            held[baskets.partner[e]] = baskets.value[e]
        for t in range(listed.shape[1]):
            first = links.indptr[max(listed[i, t], 0)]
            n = links.indptr[listed[i, t] + 1] - first
            for f in range(n):
                met[f] = held[np.uintp(links.partner[np.uintp(first + f)])]
            for r in range(len(out)):
                total = np.float32(0)
                for f in range(n):
                    total += met[f] * links.value[r, np.uintp(first + f)]
                out[r, i, t] = total
        for e in range(baskets.indptr[i], baskets.indptr[i + 1]):
            held[baskets.partner[e]] = 0


def linked_sums(baskets: Links, links: Links, listed: Array) -> Array:
    """The product of each basket with the links of each of its `listed` columns, or 0 at -1.

    The links have several rows of values, and the result has a plane for each.
    """
    out = np.empty((len(links.value), *listed.shape), np.float32)
    _linked(baskets, links, listed, *np.zeros((2, len(links.indptr) - 1), np.float32), out)
    return out


@kernel
def _first_left(scores: Array, order: Array, out: Array) -> None:
    for i in range(len(scores)):
        taken = 0
        for j in order:
            if taken == out.shape[1]:
                break
            if scores[i, j] > -np.inf:
                out[i, taken], scores[i, j] = j, -np.inf
                taken += 1


def take_first(scores: Array, order: Array, n: int) -> Array:
    """For each row, the first `n` columns in `order` that are not minus infinity, which they then become; or -1."""
    out = np.full((len(scores), n), -1, np.int32)
    _first_left(scores, order, out)
    return out
