"""What held-out entries say about a solution: whether to keep it, where its values end, and how far it may be off."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import SIDES
from matfill.fitting.prepare.bounds import suggested_bounds, with_bounds
from matfill.fitting.prepare.prepared import Prepared
from matfill.fitting.refits import with_placebos
from matfill.fitting.selection import Effects, with_selection
from matfill.fitting.self_check import self_check
from matfill.likelihoods.columns import Columns
from matfill.model.calibration import Calibration, Scores
from matfill.model.info import Check
from matfill.solvers.rowwise.outliers import Suspects
from matfill.solvers.solution import HeldOut, Solution

_NOISELESS = 0.02  # with less noise than this, in deviations of the values, extremes are signal and are not clipped


@dataclass(frozen=True)
class Trust:
    columns: Columns  # with their bounds settled
    calibration: Calibration
    check: Check | None
    at_mean: Array  # which of the engine's columns failed the check
    suspects: Suspects | None
    selection: Effects


def calibrate(prepared: Prepared, solution: Solution) -> tuple[Solution, Trust]:
    """The solution to keep, and how far to trust it."""
    screen, summary = prepared.screen, prepared.summary(prepared.axes.columns)
    solution, check, at_mean = self_check(prepared, with_placebos(prepared, solution), summary)
    columns = _bounded(prepared, solution)
    solution, selection = with_selection(prepared, solution, summary)
    calibration = _calibration(prepared, solution, columns)
    return solution, Trust(columns, calibration, check, at_mean, screen.suspects if screen else None, selection)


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
