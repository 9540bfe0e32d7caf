"""Predicting known entries by further fits that never saw them.

The solver's own holdout only makes the rows and columns forget the hidden entries. Those still have a part in the
columns' scales, the rank, the priors and the noise, which flatters a fit of few entries.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from matfill.arrays import Array
from matfill.data.dropout import Dropout
from matfill.data.ids import cell_keys
from matfill.engine.base import Hides
from matfill.engine.cpu.operations import cell_hash
from matfill.fitting.prepare.prepared import Prepared
from matfill.fitting.sides import sides_of
from matfill.fitting.solving import PLACEBO_ENTRIES, solve
from matfill.model.posterior import Posterior
from matfill.solvers.solution import HeldOut, Solution
from matfill.solvers.variational.holdout import like_dropout

_FLATTERED = 2**13  # entries. With more, one of them has little part in those, and a refit would take long
_SHARE = 0.1  # that a refit hides. These are the cells of the solver's first fold, so the errors come in pairs
_FEWEST_PAIRS = 10  # with fewer, one error would decide


def with_placebos(prepared: Prepared, solution: Solution) -> Solution:
    """With predictions of made-up missing ends among its held-out entries, if the matrix is small."""
    if not (solution.held_out and prepared.dropout and prepared.engine.size <= PLACEBO_ENTRIES):
        return solution
    placebos = _predicted(prepared, _missing_ends(prepared, prepared.dropout))
    return replace(solution, held_out=solution.held_out | {"dropout": placebos}) if placebos else solution


def flattery(prepared: Prepared, held: HeldOut) -> float:
    """How many times larger the errors on scattered `held` entries would be, had the fit never seen them."""
    if not prepared.plan.learns_noise or prepared.engine.size > _FLATTERED:
        return 1.0
    unseen = _predicted(prepared, [lambda rows, cols: cell_hash(rows, cols, 0) < _SHARE])
    if unseen is None:
        return 1.0
    first, second = (cell_keys(each.rows, each.cols, prepared.engine.shape[1]) for each in (unseen, held))
    unseen, held = unseen.without(~np.isin(first, second)), held.without(~np.isin(second, first))
    if len(held.value) < _FEWEST_PAIRS:
        return 1.0
    honest, flattered = (
        float(np.mean(np.abs(each.value - each.mean) / (np.sqrt(each.noise + each.posterior_variance) + 1e-300)))
        for each in (unseen, held)
    )
    return max(honest / flattered, 1.0) if flattered else 1.0


def _missing_ends(prepared: Prepared, dropout: Dropout) -> Iterable[Hides]:
    axes = prepared.axes
    folds = like_dropout(axes.turned(dropout), axes.lines, np.random.default_rng(prepared.plan.seed))
    return islice(folds, 1 + PLACEBO_ENTRIES // prepared.engine.size)


def _predicted(prepared: Prepared, folds: Iterable[Hides]) -> HeldOut | None:
    """On the engine's lines and in its units."""
    engine, axes, found = prepared.engine, prepared.axes, []
    for fold in folds:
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
