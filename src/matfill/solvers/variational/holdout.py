"""Hiding known entries from a finished fit, in the shape of the real holes, to see how well it predicts them.

A few row solves without the hidden entries make the fit forget them. That costs a small part of a
second fit, and leaves the fit itself as it is.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from matfill.arrays import Array
from matfill.data.dropout import Dropout
from matfill.engine.base import Engine, Hides
from matfill.engine.cpu.operations import aligned, cell_hash
from matfill.solvers.rowwise.state import RowwiseState
from matfill.solvers.solution import HeldOut
from matfill.solvers.variational.sweeps import Sweeps

_WANTED = 3000  # hidden entries; the share that a 90% interval covers is then known to about 0.5%
_SHARE = 0.1  # the most to hide at a time; without more, the fit would be much worse than the real one
_LEAST_SHARE = 0.004  # to hide, so that a large matrix gives more than the wanted entries at the same cost
_TINY, _MOST_FOLDS = 300, 5  # with fewer entries, each is hidden in turn; otherwise these folds bound the time
_COPIED = 2**20  # entries. With fewer, it is faster to set the kept ones aside once than to pass over the hidden
_ONE_SWEEP = 2**19  # entries. With more, one sweep must do, to bound the time
_TESTED_LINES = 3000  # of a side of such a matrix, which hold the hidden entries. Fewer would be too much alike
_REMEMBERED = 0.1  # the share of a hidden entry's influence that may remain; more makes intervals too narrow
_LEFT_BY_SWEEP = 0.01, 0.6  # limits on the share that a sweep is taken to leave, which allow 1 to 5 sweeps
_DROPOUT_SWEEPS = 6  # a line's whole end has more influence to forget than a scattered entry
_DROPOUT_LINES = 3000  # a side with fewer lines gets further folds of made-up ends, since one gives it few
_FEW_WHOLE = 0.3  # the share of the lines without dropout below which they are too few to test on


def _copied(rows: RowwiseState) -> RowwiseState:
    other = copy(rows)
    other.sides = [replace(side) for side in rows.sides]
    return other


def _forgotten(state: Sweeps, hides: Hides, sweeps: int) -> HeldOut:
    """Predictions of the hidden entries after `sweeps` without them."""
    rows, engine, hidden = _copied(state.rows), state.rows.engine, state.engine.hold_out(hides)
    if engine.local and engine.size < _COPIED and sweeps > 1:
        engine = engine.without(hides)
        touched = None
    else:
        touched = [np.unique(each) for each in hidden[:2]]
    for sweep in range(sweeps):
        for s, own in enumerate(rows.sides):
            before, arguments = own.mean, (*state.solve_arguments(rows, s), own.pairs)
            if touched is None:
                own.mean, own.packed_cov, *_ = engine.solve_rows(s, *arguments)
            else:
                solved = engine.solve_without(s, touched[s], hides, *arguments)
                del arguments  # as large as the side
                own.mean, own.packed_cov = (
                    engine.workers.fill(aligned(each.shape, each.dtype), each.__getitem__)
                    for each in (own.mean, own.packed_cov)
                )
                own.mean[touched[s]], own.packed_cov[touched[s]] = solved[:2]
            if rows.coupling.tied and sweep:
                own.mean = (own.mean + before) / 2
    return _predicted(state, rows, hidden)


def _without_side(state: Sweeps, s: int) -> RowwiseState:
    """Every line of one side as it would be predicted from its features alone."""
    rows, prior = _copied(state.rows), state.priors[min(s, len(state.priors) - 1)]
    own = rows.sides[-s]
    if rows.coupling.tied:
        rows.sides = [own, replace(own)][:: 1 - 2 * s]
    own.mean, own.full = prior.left_out_means(own.mean, own.variance), False
    own.packed_cov = np.broadcast_to(prior.cold_start().variance, own.mean.shape)
    return rows


def _predicted(state: Sweeps, rows: RowwiseState, hidden: tuple[Array, Array, Array]) -> HeldOut:
    i, j, value = hidden
    mean, posterior_variance = rows.moments(i, j)
    return HeldOut(i, j, value, mean, posterior_variance, rows.noise_at(i, j, state.noise))


def _scattered(engine: Engine) -> Iterator[Hides]:
    """A large matrix has its hidden cells in a sample of its lines, since only those must then be solved again."""
    size = reach = float(engine.size)
    chosen = []
    for n in engine.shape if size > _ONE_SWEEP else ():
        part = min(1, max(_TESTED_LINES / n, np.sqrt(2 * _WANTED / _SHARE / size)))
        chosen.append(cell_hash(np.arange(n), np.arange(n), 2) < part)
        reach *= part
    share = min(_SHARE, max(2 * _WANTED / reach, _LEAST_SHARE))

    def hides(fold: int, rows: Array, cols: Array) -> Array:
        hidden = (cell_hash(rows, cols, 0) / share).astype(np.int32) == fold
        if chosen:
            at = np.flatnonzero(hidden)
            hidden[at] = chosen[0][rows[at]] & chosen[1][cols[at]]
        return hidden

    needed = int(np.clip(np.ceil(_WANTED / 2 / (share * reach)), 1, _MOST_FOLDS))
    return (partial(hides, fold) for fold in range(round(1 / _SHARE) if size < _TINY else needed))


def like_dropout(dropout: Dropout, lines: tuple[Array, Array], rng: np.random.Generator) -> Iterator[Hides]:
    """Give the lines that have no dropout one of the real missing ends, a few lines at a time."""
    own, folds = lines[dropout.side], round(1 / _SHARE)
    starts, fold = (
        rng.choice(dropout.start[np.isfinite(dropout.start)], len(dropout.start)),
        rng.permutation(len(dropout.start)) % folds,
    )
    whole = np.isinf(dropout.start[own])
    if whole.mean() < _FEW_WHOLE:  # so lengthen the real ends too
        end = (dropout.direction * lines[1 - dropout.side]).max() + 1
        starts = np.where(np.isinf(dropout.start), starts, dropout.start - (end - starts))
    for each in range(min(folds, 1 + _DROPOUT_LINES // len(own))):
        pretend = replace(dropout, start=np.where(fold == each, starts, np.inf))
        yield lambda rows, cols, pretend=pretend: pretend.contains(lines[0][rows], lines[1][cols])  # type: ignore[misc]


def hold_out(state: Sweeps) -> dict[str, HeldOut]:
    """Held-out predictions for each kind of hole: "scattered", "dropout", and whole lines of side "0" or "1"."""
    problem, size = state.problem, state.engine.size
    problem.report("calibrating", None)
    # Of a hidden entry's influence, a sweep leaves about the posterior's share of a prediction's variance.
    left = np.clip(state.rows.uncertain / (state.rows.uncertain + state.level), *_LEFT_BY_SWEEP)
    sweeps = 1 if size > _ONE_SWEEP else int(np.ceil(np.log(_REMEMBERED) / np.log(left)))
    found = {"scattered": [_forgotten(state, hides, sweeps) for hides in _scattered(state.engine)]}
    if problem.dropout:
        found["dropout"] = [
            _forgotten(state, hides, _DROPOUT_SWEEPS)
            for hides in like_dropout(problem.dropout, problem.lines, problem.rng)
        ]
    share = 2 * _WANTED / size
    for s in 0, 1:
        if problem.features[s] or len(problem.lines[s]) < problem.shape[s]:
            hidden = state.engine.hold_out(lambda rows, cols: cell_hash(rows, cols, 1) < share)
            found[str(s)] = [_predicted(state, _without_side(state, s), hidden)]
    return {kind: HeldOut(*map(np.concatenate, zip(*parts, strict=True))) for kind, parts in found.items()}
