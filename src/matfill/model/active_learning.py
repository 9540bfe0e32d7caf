"""Which cells to measure next."""

import heapq
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.ids import as_index, cell_keys
from matfill.data.observations import SIDES
from matfill.engine.cpu.cells import cell_quadratics
from matfill.errors import InputError
from matfill.frames.containers import as_pairs
from matfill.likelihoods.bernoulli import expit
from matfill.model.fold_in import with_ids

if TYPE_CHECKING:
    from matfill.model.model import Model

_CANDIDATES, _LINES = 200_000, 5000  # the most cells, and lines of a side, that are weighed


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
            "this model has no posterior for its rows to plan with; "
            "fit one with matfill.complete and a row-wise structure"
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
    chosen: list[int] = []
    gains = []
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


def _missing(model: "Model", lines: list[Array]) -> tuple[Array, Array]:
    """The missing cells among these slots. Of very many, a sample that favours the lines most in doubt."""
    if model.seen is None:
        raise InputError("a model fitted on a cluster does not hold which cells were seen; give `candidates=`")
    width = len(model.sides[1].factor)
    if len(lines[0]) * len(lines[1]) > _CANDIDATES:
        rng, picks = np.random.default_rng(0), []
        for side, own in zip(model.sides, lines, strict=True):
            doubt = side.variances[own].sum(axis=1) + 1e-300
            own, doubt = (each[np.argsort(-doubt, kind="stable")[:_LINES]] for each in (own, doubt))
            picks.append(rng.choice(own, _CANDIDATES, p=doubt / doubt.sum()))
        rows, cols = np.divmod(np.sort(pd.unique(cell_keys(picks[0], picks[1], width))), width)
    else:
        rows, cols = np.repeat(lines[0], len(lines[1])), np.tile(lines[1], len(lines[0]))
    near = np.isin(model.seen[0], rows)
    keys = cell_keys(rows, cols, width)
    keep = ~pd.Index(keys).isin(cell_keys(model.seen[0][near], model.seen[1][near], width))
    if model.mirror:  # a cell and its mirror image are one measurement, and a skew diagonal is none
        keep &= (
            (rows < cols)
            | (rows == cols) & (model.mirror > 0)
            | (rows > cols) & ~np.isin(cell_keys(cols, rows, width), keys)
        )
    return rows[keep], cols[keep]


def next_to_measure(model: "Model", n: int, rows: Any, cols: Any, candidates: Any, cost: Any) -> pd.DataFrame:
    if candidates is not None:
        if rows is not None or cols is not None:
            raise InputError("give `candidates=`, or `rows=` and `cols=`, but not both")
        rows, cols = as_pairs(candidates, model.names, "candidates")
    model = with_ids(model, [None if each is None else as_index(each).unique() for each in (rows, cols)])
    if candidates is None:
        lines = [
            np.arange(len(side.ids)) if each is None else np.unique(side.slots(each, what))
            for side, each, what in zip(model.sides, (rows, cols), SIDES, strict=True)
        ]
        cells = _missing(model, lines)
    else:
        cells = model.slots(rows, cols)
    if isinstance(cost, (Mapping, pd.Series)) and not (
        candidates is not None and isinstance(cost, pd.Series) and not cost.index.isin(model.col_ids).all()
    ):
        cost = pd.Series(cost, dtype=float).reindex(model.col_ids).to_numpy()[cells[1]]
    elif cost is not None and (candidates is None or np.shape(cost) != cells[0].shape):
        raise InputError("`cost=` has one number for each of `candidates=`, or is a dict by column id")
    if cost is not None and not np.all((cost := np.asarray(cost, float)) > 0):
        raise InputError("`cost=` must be above 0 for every cell that can be chosen")
    chosen, gain = most_informative(model, *cells, n, cost)
    rows, cols = cells[0][chosen], cells[1][chosen]
    return model.cell_frame(rows, cols, prediction=model.values_at(rows, cols), gain=gain)
