"""Which cells to measure next."""

import heapq
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.data.ids import as_index, cell_keys
from matfill.data.observations import SIDES
from matfill.engine.cpu.cells import cell_quadratics
from matfill.errors import InputError
from matfill.model.fold_in import with_ids
from matfill.model.posterior import Posterior
from matfill.model.side import paired_slots
from matfill.reals import real_array

_CANDIDATES, _LINES = 200_000, 5000  # the most cells, and lines of a side, that are weighed, to bound time and memory
_NEARLY_BEST = 0.98  # of the next candidate's gain. At 1, near ties would be recomputed over and over


class _Covariances:
    """One side's covariances, as measurements would shrink them. Everything is in standardised units."""

    def __init__(self, posterior: Posterior, s: int, slots: Array) -> None:
        own, other = posterior.sides[s], posterior.sides[1 - s]
        self.lines, self.line_of = np.unique(slots, return_inverse=True)
        self.covariance = own.covariances(self.lines)
        self.partners = other.factor[:, own.free] / other.scale[:, None]
        known = self.partners[: len(other.ids)]
        self.reach = known.T @ known  # takes a line's covariance to the summed variance of its cells

    def at(self, partners: Array) -> tuple[Array, Array]:
        """For each candidate: the variance that this side gives its cell, and the numerator of its gain."""
        pairs = np.transpose(np.tril_indices(len(self.reach)))
        matrices = self.covariance, self.covariance @ self.reach @ self.covariance
        flat = np.ravel_multi_index(tuple(pairs.T), self.reach.shape)
        first, second = (
            cell_quadratics(each.reshape(len(each), -1).take(flat, 1), pairs, self.partners, self.line_of, partners)
            for each in matrices
        )
        return first, second


def most_informative(
    posterior: Posterior, rows: Array, cols: Array, n: int, cost: Array | None = None
) -> tuple[Array, Array]:
    """Greedily, the `n` candidate cells that most lower the summed variance of all cells, for their cost.

    Returns their positions among the candidates, and what each takes off the mean variance of a cell.
    """
    if not posterior.has_covariances:
        raise InputError(
            "this model has no posterior for its rows to plan with; "
            "fit one with matfill.complete and a row-wise structure"
        )
    if not len(rows):
        return np.zeros(0, int), np.zeros(0)
    cells = rows, cols
    noise = posterior.sides[0].noise[rows] * posterior.sides[1].noise[cols]
    if not posterior.likelihood.learns_noise:
        noise = noise + posterior.likelihood.noise(posterior.estimate_at(rows, cols))
    if posterior.mirror:  # rows and columns share their vectors, so both ends of a cell update one side
        shared = _Covariances(posterior, 0, np.concatenate(cells))
        variance, numerator = (each.reshape(2, -1).sum(axis=0) for each in shared.at(np.concatenate(cells[::-1])))
        ends = [(shared, lines) for lines in shared.line_of.reshape(2, -1)]
    else:
        sides = [_Covariances(posterior, s, cells[s]) for s in (0, 1)]
        variance, numerator = np.sum([side.at(cells[1 - s]) for s, side in enumerate(sides)], axis=0)
        ends = [(side, side.line_of) for side in sides]
    price = np.ones(len(rows)) if cost is None else cost

    # A gain only falls as others are taken, so one that still leads when it is recomputed is the best.
    queue = list(zip((-numerator / (noise + variance + 1e-300) / price).tolist(), range(len(rows)), strict=True))
    heapq.heapify(queue)
    chosen: list[int] = []
    gains = []
    while queue and len(chosen) < n:
        _, at = heapq.heappop(queue)
        partners = [side.partners[cells[1 - s][at]] for s, (side, _) in enumerate(ends)]
        moves = [side.covariance[lines[at]] @ partner for (side, lines), partner in zip(ends, partners, strict=True)]
        total = noise[at] + moves[0] @ partners[0] + moves[1] @ partners[1] + 1e-300
        gain = sum(move @ side.reach @ move for (side, _), move in zip(ends, moves, strict=True)) / total
        if queue and gain / price[at] < -_NEARLY_BEST * queue[0][0]:
            heapq.heappush(queue, (-gain / price[at], at))
            continue
        for (side, lines), move in zip(ends, moves, strict=True):
            side.covariance[lines[at]] -= np.outer(move, move) / total
        chosen.append(at)
        gains.append(gain)
    return np.array(chosen, int), np.array(gains) / (posterior.shape[0] * posterior.shape[1])


def _missing(posterior: Posterior, lines: list[Array]) -> tuple[Array, Array]:
    """The missing cells among these slots. Of very many, a sample that favours the least certain lines."""
    if posterior.seen is None:
        raise InputError("a model fitted on a cluster does not hold which cells were seen; give `candidates=`")
    width = len(posterior.sides[1].factor)
    if len(lines[0]) * len(lines[1]) > _CANDIDATES:
        rng, picks = np.random.default_rng(0), []
        for side, own in zip(posterior.sides, lines, strict=True):
            variance = side.variances[own].sum(axis=1) + 1e-300
            top = np.argsort(-variance, kind="stable")[:_LINES]
            picks.append(rng.choice(own[top], _CANDIDATES, p=variance[top] / variance[top].sum()))
        rows, cols = np.divmod(np.sort(pd.unique(cell_keys(picks[0], picks[1], width))), width)
    else:
        rows, cols = np.repeat(lines[0], len(lines[1])), np.tile(lines[1], len(lines[0]))
    near = np.isin(posterior.seen[0], rows)
    keys = cell_keys(rows, cols, width)
    keep = ~pd.Index(keys).isin(cell_keys(posterior.seen[0][near], posterior.seen[1][near], width))
    if posterior.mirror:  # a cell and its mirror image are one measurement, and a skew diagonal is none
        keep &= (
            (rows < cols)
            | (rows == cols) & (posterior.mirror > 0)
            | (rows > cols) & ~np.isin(cell_keys(cols, rows, width), keys)
        )
    return rows[keep], cols[keep]


def candidates(
    posterior: Posterior, n: int, rows: Any, cols: Any, listed: bool, cost: Any
) -> tuple[Posterior, Pair, Array | None]:
    """The cells that `rows` and `cols` list, or the missing ones within them: a posterior, slots in it, and costs."""
    if n < 0:
        raise InputError(f"`n=` must not be negative, but is {n}")
    posterior = with_ids(posterior, [None if each is None else as_index(each).unique() for each in (rows, cols)])
    if not listed:
        lines = [
            np.arange(len(side.ids)) if each is None else np.unique(side.slots(each, what))
            for side, each, what in zip(posterior.sides, (rows, cols), SIDES, strict=True)
        ]
        cells = _missing(posterior, lines)
    else:
        cells = paired_slots(posterior.sides, rows, cols)
    if isinstance(cost, (Mapping, pd.Series)) and not (
        listed and isinstance(cost, pd.Series) and not cost.index.isin(posterior.sides[1].ids).all()
    ):
        cost = pd.Series(cost, dtype=float).reindex(posterior.sides[1].ids).to_numpy()[cells[1]]
    elif cost is not None and (not listed or np.shape(cost) != cells[0].shape):
        raise InputError("`cost=` has one number for each of `candidates=`, or is a dict by column id")
    if cost is not None and not np.all((cost := real_array(cost, "`cost=`")) > 0):
        raise InputError("`cost=` must be above 0 for every cell that can be chosen")
    return posterior, cells, cost


def next_to_measure(
    posterior: Posterior, n: int, rows: Any, cols: Any, listed: bool, cost: Any
) -> tuple[tuple[pd.Index, pd.Index], Array]:
    """The chosen cells' ids and gains, among the `candidates`."""
    posterior, cells, cost = candidates(posterior, n, rows, cols, listed, cost)
    chosen, gain = most_informative(posterior, *cells, n, cost)
    rows, cols = cells[0][chosen], cells[1][chosen]
    return (posterior.sides[0].ids[rows], posterior.sides[1].ids[cols]), gain
