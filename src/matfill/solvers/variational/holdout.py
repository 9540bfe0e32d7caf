"""Hiding known entries from a finished fit, in the shape of the real holes, to see how well it predicts them.

A few row solves without the hidden entries make the fit forget them. That costs a small part of a
second fit, and leaves the fit itself as it is.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.data.dropout import Dropout
from matfill.engine.base import Hides
from matfill.engine.cpu.operations import cell_hash
from matfill.solvers.rowwise.state import RowwiseState
from matfill.solvers.solution import HeldOut
from matfill.solvers.variational.sweeps import Sweeps

_WANTED = 3000  # hidden entries; the share that a 90% interval covers is then known to about 0.5%
_SHARE = 0.1  # the most to hide at a time


def _copied(rows: RowwiseState) -> RowwiseState:
    other = copy(rows)
    other.sides = [replace(side) for side in rows.sides]
    return other


def _forgetting(state: Sweeps, hides: Hides, sweeps: int) -> RowwiseState:
    rows, engine = _copied(state.rows), state.rows.engine
    small = engine.local and engine.size < 2**20  # then it is faster to set the kept entries aside once
    engine = engine.without(hides) if small else engine
    for sweep in range(sweeps):
        for s, own in enumerate(rows.sides):
            before, arguments = own.mean, (*state.solve_arguments(rows, s), own.pairs)
            own.mean, own.packed_cov, _ = engine.solve_rows(s, *arguments, None if small else hides)
            del arguments  # as large as the side
            if rows.coupling.tied and sweep:
                own.mean = (own.mean + before) / 2
    return rows


def _without_side(state: Sweeps, s: int) -> RowwiseState:
    """Every line of one side as it would be predicted from its features alone."""
    rows, prior = _copied(state.rows), state.priors[min(s, len(state.priors) - 1)]
    own = rows.sides[-s]
    if rows.coupling.tied:
        rows.sides = [own, replace(own)][:: 1 - 2 * s]
    own.mean, own.full = prior.left_out_means(own.mean, own.variance), False
    own.packed_cov = np.tile(prior.cold_start().variance, (len(own.mean), 1))
    return rows


def _predicted(state: Sweeps, rows: RowwiseState, hides: Hides) -> HeldOut:
    i, j, value = state.engine.hold_out(hides)
    mean, posterior_variance = rows.moments(i, j)
    return HeldOut(i, j, value, mean, posterior_variance, rows.noise_at(i, j, state.noise))


def _scattered(size: int) -> Iterator[Hides]:
    share = min(_SHARE, max(2 * _WANTED / size, 0.004))
    for fold in range(10 if size < 300 else int(np.clip(np.ceil(_WANTED / 2 / (share * size)), 1, 5))):
        yield lambda rows, cols, fold=fold: (cell_hash(rows, cols, 0) / share).astype(np.int32) == fold  # type: ignore[misc]


def like_dropout(dropout: Dropout, lines: tuple[Array, Array], rng: np.random.Generator) -> Iterator[Hides]:
    """Give the lines that have no tail one of the real ones, a few lines at a time."""
    own, folds = lines[dropout.side], round(1 / _SHARE)
    starts, fold = (
        rng.choice(dropout.start[np.isfinite(dropout.start)], len(dropout.start)),
        rng.permutation(len(dropout.start)) % folds,
    )
    whole = np.isinf(dropout.start[own])
    if whole.mean() < 0.3:  # nearly all have one, so lengthen them
        end = (dropout.direction * lines[1 - dropout.side]).max() + 1
        starts = np.where(np.isinf(dropout.start), starts, dropout.start - (end - starts))
    for each in range(min(folds, 1 + 3000 // len(own))):
        pretend = replace(dropout, start=np.where(fold == each, starts, np.inf))
        yield lambda rows, cols, pretend=pretend: pretend.contains(lines[0][rows], lines[1][cols])  # type: ignore[misc]


def hold_out(state: Sweeps) -> dict[str, HeldOut]:
    """Held-out predictions for each kind of hole: "scattered", "dropout", and whole lines of side "0" or "1"."""
    problem, size = state.problem, state.engine.size
    problem.report("calibrating", None)
    # Each sweep leaves about the share of a hidden entry's influence that the fit's doubt has in a prediction's.
    left = np.clip(state.rows.uncertain / (state.rows.uncertain + state.level), 0.01, 0.6)
    sweeps = 1 if size > 2**19 else int(np.ceil(np.log(0.1) / np.log(left)))
    found = {"scattered": [_predicted(state, _forgetting(state, hides, sweeps), hides) for hides in _scattered(size)]}
    if problem.dropout:
        found["dropout"] = [
            _predicted(state, _forgetting(state, hides, 6), hides)
            for hides in like_dropout(problem.dropout, problem.lines, problem.rng)
        ]
    share = 2 * _WANTED / size
    for s in 0, 1:
        if problem.features[s] or len(problem.lines[s]) < problem.shape[s]:
            found[str(s)] = [
                _predicted(state, _without_side(state, s), lambda rows, cols: cell_hash(rows, cols, 1) < share)
            ]
    return {kind: HeldOut(*map(np.concatenate, zip(*parts, strict=True))) for kind, parts in found.items()}
