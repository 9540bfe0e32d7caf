"""What held-out entries say about a solution: whether to keep it, where its values end, and how far it may be off."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from matfill.arrays import Array
from matfill.data.dropout import Dropout
from matfill.data.observations import SIDES
from matfill.fitting.prepare.bounds import suggested_bounds, with_bounds
from matfill.fitting.prepare.prepared import Prepared
from matfill.fitting.self_check import self_check
from matfill.fitting.sides import sides_of
from matfill.fitting.solving import PLACEBO_ENTRIES, solve
from matfill.likelihoods.columns import Columns
from matfill.model.calibration import Calibration, Scores
from matfill.model.info import Check
from matfill.model.posterior import Posterior
from matfill.solvers.rowwise.outliers import Suspects
from matfill.solvers.solution import HeldOut, Solution
from matfill.solvers.variational.holdout import like_dropout

_NOISELESS = 0.02  # with less noise than this, in deviations of the values, extremes are signal and are not clipped


@dataclass(frozen=True)
class Trust:
    columns: Columns  # with their bounds settled
    calibration: Calibration
    check: Check | None
    at_mean: Array  # which of the engine's columns failed the check
    suspects: Suspects | None


def calibrate(prepared: Prepared, solution: Solution) -> tuple[Solution, Trust]:
    """The solution to keep, and how far to trust it."""
    dropout, screen = prepared.dropout, prepared.screen
    small = prepared.engine.size <= PLACEBO_ENTRIES
    if dropout and small and solution.held_out and (placebos := _placebos(prepared, dropout)):
        solution = replace(solution, held_out=solution.held_out | {"dropout": placebos})
    solution, check, at_mean = self_check(prepared, solution)
    columns = _bounded(prepared, solution)
    calibration = _calibration(prepared, solution, columns)
    return solution, Trust(columns, calibration, check, at_mean, screen.suspects if screen else None)


def _placebos(prepared: Prepared, dropout: Dropout) -> HeldOut | None:
    """Predictions of made-up missing ends, on the engine's lines and in its units.

    They come from fits of their own, since a line's end has a part in its scale, which a fit cannot forget.
    """
    engine, axes, found = prepared.engine, prepared.axes, []
    folds = like_dropout(axes.turned(dropout), axes.lines, np.random.default_rng(prepared.plan.seed))
    for fold in islice(folds, 1 + PLACEBO_ENTRIES // engine.size):
        cells = engine.hold_out(fold)[:2]
        first, second = (np.bincount(each, minlength=len(n)) < n for each, n in zip(cells, engine.counts, strict=True))

        def hides(rows: Array, cols: Array) -> Array:  # every line keeps an entry
            return fold(rows, cols) & first[rows] & second[cols]  # noqa: B023 (it is used in this round only)

        rows, cols, value = engine.hold_out(hides)
        if len(value):
            trial = Posterior(sides_of(*solve(prepared.again(hides, calibrate=False, check=False, start=None))))
            at, (shift, scale) = axes.cells(rows, cols), prepared.scaling.restored(rows, cols, np.zeros(len(rows)))
            variances = (each / scale**2 for each in (trial.variance_at(*at), trial.noise_at(*at)))
            found.append((rows, cols, value, (trial.estimate_at(*at) - shift) / scale, *variances))
    if not found:
        return None
    held = HeldOut(*map(np.concatenate, zip(*found, strict=True)))
    return held.without(prepared.screen.has_error(held.rows, held.cols)) if prepared.screen else held


def _in_units(held: HeldOut, prepared: Prepared) -> HeldOut:
    value, mean, scale = prepared.scaling.restored(held.rows, held.cols, held.value, held.mean)
    rows, cols = prepared.axes.cells(held.rows, held.cols)
    return HeldOut(rows, cols, value, mean, held.posterior_variance * scale**2, held.noise * scale**2)


def _bounded(prepared: Prepared, solution: Solution) -> Columns:
    """Settle the open bounds, along the side that the options or the units lie on."""
    columns, scaling, axes, held = (
        prepared.plan.columns,
        prepared.scaling,
        prepared.axes,
        solution.held_out.get("scattered"),
    )
    by_column = len(columns.kind) > 1 and scaling.side != axes.columns
    s = axes.columns if by_column else scaling.side
    own = np.zeros(len(axes.lines[s]), bool) if by_column else scaling.own
    own = own | (columns.kind[axes.lines[s]] > 0) if len(columns.kind) > 1 else own
    summary, suggested = prepared.given if by_column else prepared.ordinary, None
    if solution.noise > (_NOISELESS * (1 if scaling.applied else summary.pooled()[1])) ** 2:
        suggested = suggested_bounds(summary, own, held and _in_units(held, prepared), held[s] if held else own[:0])
    return with_bounds(columns, axes.sides[s], axes.shape[s], axes.lines[s], suggested)


def _calibration(prepared: Prepared, solution: Solution, columns: Columns) -> Calibration:
    scores, dropout = {"scattered": Scores(solution.scores)} if len(solution.scores) else {}, prepared.dropout
    for kind, standardised in solution.held_out.items() if columns.likelihood.learns_noise else ():
        held = _in_units(standardised, prepared)
        error = np.abs(held.value - columns.clipped(held.mean, held.rows, held.cols))
        unit = np.sqrt(held.noise + held.posterior_variance) + 1e-300  # so that no column's units decide
        name = SIDES[prepared.axes.sides[int(kind)]] if kind.isdigit() else kind
        scores[name] = Scores.fit(error / unit, held.noise / unit**2, held.posterior_variance / unit**2)
        if kind == "dropout" and dropout and len(error):  # errors along one line go together
            line = np.unique(held[dropout.side], return_inverse=True)[1]
            means = np.abs(np.bincount(line, held.value - held.mean)) / np.bincount(line, unit)
            scores["dropout means"] = Scores(np.sort(means).astype(np.float32))
    return Calibration(scores, dropout if "dropout" in scores else None, clipped=True)
