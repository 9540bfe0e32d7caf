"""The best items of many lists."""

from collections.abc import Callable

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.cpu.top_n import best_in_rows
from matfill.engine.workers import Workers, spans
from matfill.errors import InputError
from matfill.limits import require_memory

_CELLS, _LISTS = 2**21, (16, 256)  # scores that a thread holds at a time, and the fewest and most lists
_NOTHING_SEEN = np.zeros(1, np.int64), np.zeros(0, np.int32)


def pieces(lists: int, width: int) -> list[slice]:
    """Of some lists, each of which needs the scores of `width` items."""
    return spans(lists, min(max(_CELLS // width, _LISTS[0]), _LISTS[1]))


def best(scores: Array, n: int) -> Array:
    """The positions of each row's `n` highest scores, and -1 where only minus infinity is left."""
    out = np.empty((len(scores), min(n, scores.shape[1])), np.int32)
    best_in_rows(scores, np.zeros(len(scores), np.int64), *_NOTHING_SEEN, out)
    return out


def check_length(n: int) -> None:
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"`n=` is a whole number of at least 1, not {n!r}")


def top_lists(scores: Callable[[slice], Array], shape: tuple[int, int], n: int, threads: int | None) -> Pair:
    """The best `n` items of each list, as for `best`, and their scores. `scores` gives those of some of the lists."""
    check_length(n)
    require_memory(60.0 * min(n, shape[1]) * shape[0], f"{n:,} recommendations for each of {shape[0]:,} ids")

    def top(part: slice) -> Pair:
        own = scores(part)
        found = best(own, n)
        return found, own[np.arange(len(own))[:, None], found]

    if len(parts := pieces(*shape)) == 1:
        return top(parts[0])
    with Workers(threads) as workers:
        found, values = map(np.concatenate, zip(*workers.map(top, parts), strict=True))
    return found, values
