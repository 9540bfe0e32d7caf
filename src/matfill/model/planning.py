"""Which cells to measure next."""

import heapq
from typing import TYPE_CHECKING

import numpy as np

from matfill.arrays import Array
from matfill.engine.cells import cell_quadratics
from matfill.errors import InputError
from matfill.losses.logistic import expit

if TYPE_CHECKING:
    from matfill.model.model import Model


class _Doubt:
    """One side's covariances, as measurements would shrink them. Everything is in standardised units."""

    def __init__(self, model: "Model", s: int, slots: Array) -> None:
        own, other = model.sides[s], model.sides[1 - s]
        self.lines, self.line_of = np.unique(slots, return_inverse=True)
        self.covariance = own.covariances(self.lines)
        self.partners = other.factor[:, own.free] / other.scale[:, None]
        known = self.partners[: len(other.ids)]
        self.reach = known.T @ known  # takes a line's covariance to the summed variance of its cells

    def at(self, partners: Array) -> tuple[Array, Array]:
        """For each candidate: the variance that this side gives its cell, and the numerator of its gain."""
        pairs = np.transpose(np.tril_indices(len(self.reach)))
        matrices = self.covariance, self.covariance @ self.reach @ self.covariance
        first, second = (
            cell_quadratics(each[:, pairs[:, 0], pairs[:, 1]], pairs, self.partners, self.line_of, partners)
            for each in matrices
        )
        return first, second


def most_informative(
    model: "Model", rows: Array, cols: Array, n: int, cost: Array | None = None
) -> tuple[Array, Array]:
    """Greedily, the `n` candidate cells that most lower the summed variance of all cells, for their cost.

    Returns their positions among the candidates, and what each takes off the mean variance of a cell.
    """
    if n < 0:
        raise InputError(f"`n=` must not be negative, but is {n}")
    if not model.has_posterior:
        raise InputError(
            "this model has no posterior for its rows to plan with; fit one with matfill.complete and a row-wise structure"
        )
    if not len(rows):
        return np.zeros(0, int), np.zeros(0)
    cells = rows, cols
    noise = model.sides[0].noise[rows] * model.sides[1].noise[cols]
    if model.info.loss == "logistic":
        p = expit(model.estimate_at(rows, cols))
        noise = noise + 1 / np.maximum(p * (1 - p), 1e-6)
    if model.mirror:  # rows and columns share their vectors, so both ends of a cell update one side
        shared = _Doubt(model, 0, np.concatenate(cells))
        variance, numerator = (each.reshape(2, -1).sum(axis=0) for each in shared.at(np.concatenate(cells[::-1])))
        ends = [(shared, lines) for lines in shared.line_of.reshape(2, -1)]
    else:
        sides = [_Doubt(model, s, cells[s]) for s in (0, 1)]
        variance, numerator = np.sum([side.at(cells[1 - s]) for s, side in enumerate(sides)], axis=0)
        ends = [(side, side.line_of) for side in sides]
    price = np.ones(len(rows)) if cost is None else cost

    # A gain only falls as others are taken, so one that still leads when it is recomputed is the best.
    queue = list(zip((-numerator / (noise + variance + 1e-300) / price).tolist(), range(len(rows)), strict=True))
    heapq.heapify(queue)
    chosen, gains = [], []
    while queue and len(chosen) < n:
        _, at = heapq.heappop(queue)
        partners = [side.partners[cells[1 - s][at]] for s, (side, _) in enumerate(ends)]
        moves = [side.covariance[lines[at]] @ partner for (side, lines), partner in zip(ends, partners, strict=True)]
        total = noise[at] + moves[0] @ partners[0] + moves[1] @ partners[1] + 1e-300
        gain = sum(move @ side.reach @ move for (side, _), move in zip(ends, moves, strict=True)) / total
        if queue and gain / price[at] < -0.98 * queue[0][0]:
            heapq.heappush(queue, (-gain / price[at], at))
            continue
        for (side, lines), move in zip(ends, moves, strict=True):
            side.covariance[lines[at]] -= np.outer(move, move) / total
        chosen.append(at)
        gains.append(gain)
    return np.array(chosen, int), np.array(gains) / (model.shape[0] * model.shape[1])
