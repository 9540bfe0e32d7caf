"""The best unseen cells of many lines."""

from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import SIDES
from matfill.engine.cpu.top_n import best_in_rows
from matfill.engine.workers import Workers, spans
from matfill.errors import InputError
from matfill.limits import require_memory
from matfill.model.posterior import Posterior
from matfill.model.side import paired_slots

_CELLS = 2**19  # scored at a time by each thread


def recommend(
    posterior: Posterior, s: int, labels: pd.Index, n: int, exclude: Any, lowest: bool, threads: int | None
) -> tuple[tuple[pd.Index, ...], Array, Array]:
    """For the `labels` of side `s`: the best cells' ids, values and positions. `exclude` holds row and column ids."""
    if posterior.seen is None and exclude is None:
        raise InputError("a model fitted on a cluster does not hold which cells were seen; name them with `exclude=`")
    partners, order = posterior.sides[1 - s].ids, slice(None, None, 1 - 2 * s)
    slots = paired_slots(posterior.sides, *(labels, partners[:1])[order])[s]
    if exclude is None:
        best = _best_unseen(posterior, s, slots, np.zeros((2, 0), int), n, lowest, threads)
    else:  # by label rather than by slot, which all new ids share
        distinct, (own, other) = labels.unique(), exclude[order]
        cells = np.array([ids.locate(distinct, own, SIDES[s]), ids.locate(partners, other, SIDES[1 - s])])
        cells = cells[:, (cells >= 0).all(axis=0)]
        best = _best_unseen(posterior, s, slots[~labels.duplicated()], cells[:, cells[0].argsort()], n, lowest, threads)
        best = best[distinct.get_indexer(labels)]
    line, place = np.nonzero(best >= 0)
    prediction = posterior.values_at(*(slots[line], best[line, place])[order])
    return (labels[line], partners[best[line, place]])[order], prediction, place + 1


def _best_unseen(
    posterior: Posterior, s: int, slots: Array, excluded: Array, n: int, lowest: bool, threads: int | None
) -> Array:
    """For each of these slots of side `s`, the best `n` ids of the other side, by position; -1 where there are fewer.

    They are ordered by the estimate before bounds, which would make many equal. `excluded` holds
    positions in `slots`, in order, above those of the ids to leave out for them.
    """
    if n < 1:
        raise InputError(f"`n=` must be at least 1, not {n}")
    own, other = posterior.sides[s], posterior.sides[1 - s]
    size, sign = len(other.ids), -1 if lowest else 1
    n = min(n, size)
    require_memory(60.0 * n * len(slots), f"{n:,} recommendations for each of {len(slots):,} ids")
    indptr, index = posterior.seen_by(s)
    # Transforms that differ along the line change its order. Otherwise single precision will do, once
    # the part that all partners share is out.
    uneven = own.block is not None or (
        posterior.columns.side != s and len(posterior.columns.kind) > 1 and posterior.columns.kind.any()
    )
    lines, partners = posterior.factors_at(*(slots, slice(size))[:: 1 - 2 * s])[:: 1 - 2 * s]
    partners = partners if uneven else partners - partners.mean(axis=0)
    unit = np.abs(partners).max(axis=0, initial=0) + 1e-300
    right = np.ascontiguousarray((partners if uneven else partners / unit).T, float if uneven else np.float32)
    out = np.empty((len(slots), n), np.int32)

    def score(part: slice) -> None:
        left = lines[part]
        if uneven:
            cells, estimate = np.broadcast_arrays(slots[part, None], np.arange(size))[:: 1 - 2 * s], left @ right
            if (apart := posterior.apart_at(*cells)) is not None:
                estimate[apart] = posterior.estimate_at(cells[0][apart], cells[1][apart])
            scores = sign * posterior.columns.values(estimate, cells[0], cells[1], bounded=False)
        else:
            left = left * unit
            scores = (sign * left / (np.abs(left).max(axis=1, keepdims=True, initial=0) + 1e-300)).astype(
                np.float32
            ) @ right
        if posterior.mirror:  # nothing is recommended to itself
            inside = np.flatnonzero(slots[part] < size)
            scores[inside, slots[part][inside]] = -np.inf
        line, partner = excluded[:, slice(*np.searchsorted(excluded[0], [part.start, part.stop]))]
        scores[line - part.start, partner] = -np.inf
        best_in_rows(scores, slots[part], indptr, index, out[part])

    parts = spans(len(slots), max(32, _CELLS // size) if size < 2**18 else 2)
    if len(parts) == 1:
        score(parts[0])
    else:
        with Workers(threads) as workers:
            workers.map(score, parts)
    return out
