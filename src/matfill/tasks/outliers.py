"""Finding gross errors, and leaving them out unless they prove to be signal.

Rare extreme values may be the very thing that is sought, such as the few strong bindings in a drug
screen. They differ from errors in that they predict each other.
"""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.data.observations import Observations
from matfill.engine.operations import cell_hash
from matfill.errors import count
from matfill.losses.robust import Robust
from matfill.model.links import Link
from matfill.model.model import Model
from matfill.solvers.variational import Variational
from matfill.tasks.fit import Fitted, fit
from matfill.tasks.plan import Plan
from matfill.tasks.sources import Source
from matfill.tasks.units import TABLE_LINES

_SUSPECT = 5.0  # deviations from a robust fit
_FEW = 2**18  # entries
_MOST = 0.1  # a larger share of suspects is the shape of the data


class _Suspects(NamedTuple):
    at: Array  # among the source's entries
    rows: Array
    cols: Array
    values: Array
    residuals: Array  # about a fit, in standardised units
    scores: Array  # and in its deviations

    def take(self, which: Array) -> "_Suspects":
        return _Suspects(*(each[which] for each in self))


def _unit(model: Model, rows: Array, cols: Array) -> Array:
    return model.sides[0].scale[rows] * model.sides[1].scale[cols]


def _far_from(observations: Observations, model: Model, link: Link, piles: list[float]) -> _Suspects:
    rows, cols, values = observations.rows, observations.cols, observations.values
    weighted = residual = link.forward(observations) - model.estimate_at(rows, cols)
    if observations.weights is not None:
        weighted = residual * np.sqrt(np.minimum(observations.weights / model.unit_weight, 1))
    at = np.flatnonzero((np.abs(weighted) > _SUSPECT * np.sqrt(model.noise_at(rows, cols))) & ~np.isin(values, piles))
    rows, cols = rows[at], cols[at]
    scores = weighted[at] / model.deviation_at(rows, cols)
    found = _Suspects(at, rows, cols, values[at], residual[at] / _unit(model, rows, cols), scores)
    return found.take(np.abs(scores) > _SUSPECT)


def _suspects(source: Source, model: Model, link: Link, piles: list[float]) -> _Suspects:
    parts, firsts = source.map(_far_from, model, link, piles), np.cumsum([0, *source.sizes])
    parts = [part._replace(at=part.at + first) for part, first in zip(parts, firsts, strict=False)]
    return _Suspects(*map(np.concatenate, zip(*parts, strict=True)))


def _heavy_tailed(source: Source, plain: Fitted, link: Link) -> bool:
    """Whether a search is worth its fits."""
    held, size = plain.held_out, sum(source.sizes)
    if held is None or len(held.value) < 30:
        return False
    scores = np.abs(held.value - held.mean) / (np.sqrt(held.noise + held.doubt) + 1e-300)
    far = int(np.count_nonzero(scores > 1.48 * _SUSPECT * np.median(scores)))
    # In a table, a value this far out holds half of its column's variance, and a fit may give it a component.
    columns = min(plain.model.shape)
    dominant = np.clip(np.sqrt(size / columns / 2), _SUSPECT, 10) if columns <= TABLE_LINES else 10
    if plain.extreme > dominant or far > max(1, 0.003 * len(scores)):
        return True
    # Among few entries one error matters, and it need not be among those held out.
    scores = _suspects(source, plain.model, link, plain.piles).scores if size < _FEW else np.zeros(0)
    return bool(np.any(np.abs(scores) > np.sqrt(2 * np.log(size)) + 2))


def _are_signal(source: Source, plan: Plan, robust: Model, suspects: _Suspects, errors: Array) -> bool:
    """Whether a fit that has half of the suspects predicts the others. `errors` are entries to leave out anyway.

    It takes a fit of its own. One that has seen a gross error may have given it a component, and does not forget it.
    """
    key = cell_hash(suspects.rows, suspects.cols, 2)
    test = suspects.take(key >= np.median(key))
    if len(test.at) < 4:  # fewer cannot reach two standard errors
        return False
    model = fit(source.without(np.concatenate([errors, test.at])), plan, 0.0).model
    sample, step = source.sample, 1 + len(source.sample) // 100_000

    def change(rows: Array, cols: Array) -> Array:
        return (model.estimate_at(rows, cols) - robust.estimate_at(rows, cols)) / _unit(robust, rows, cols)

    rows, cols = sample.rows[::step], sample.cols[::step]
    ordinary = ~np.isin(
        cell_keys(rows, cols, sample.shape[1]), cell_keys(suspects.rows, suspects.cols, sample.shape[1])
    )
    elsewhere = change(rows[ordinary], cols[ordinary])
    at_test = change(test.rows, test.cols) - elsewhere.mean()  # a common shift comes true even for errors that lean
    # Of what the half adds to the predictions of all entries, the share that comes true: 1 for signal, 0 for errors.
    added = at_test @ at_test + sum(source.sizes) * len(test.at) / len(suspects.at) * elsewhere.var()
    true = at_test * test.residuals
    return bool(true.sum() > max(0.3 * added, 2 * np.linalg.norm(true)))


def _farther(distance: Array) -> Array:
    """The upper of the two groups that best divide the distances' logarithms, or all if the groups are close."""
    ordered = np.sort(np.log(distance))
    below = np.arange(1, len(ordered))
    split = 1 + int(np.argmax(np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])))
    return np.log(distance) >= ordered[split if ordered[split:].mean() - ordered[:split].mean() > np.log(2) else 0]


def _errors(source: Source, plan: Plan, robust: Model, suspects: _Suspects) -> Array:
    """Which of the suspects are errors."""
    if _are_signal(source, plan, robust, suspects, suspects.at[:0]):
        return np.zeros(len(suspects.at), bool)
    if len(suspects.at) >= 20:  # gross errors drown the evidence for true extremes, so judge the nearer ones again
        far = _farther(np.abs(suspects.residuals) + 1e-300)
        if not far.all() and _are_signal(source, plan, robust, suspects.take(~far), suspects.at[far]):
            return far
    return np.ones(len(suspects.at), bool)


def fit_guarded(source: Source, plan: Plan, started: float, always: bool) -> Fitted:
    """A fit without those suspects that are errors, or `always` without any. The model lists them either way."""
    plain = fit(source, plan, started)
    if not (always or _heavy_tailed(source, plain, plan.link)):
        return plain
    plan = replace(plan, checkpoint=None)  # it is the plain fit's
    solver = plan.solver if isinstance(plan.solver, Variational) else Variational()
    trial = replace(plan, solver=solver, calibrate=False, check=False)
    robust = fit(source, replace(trial, loss=Robust()), started).model
    suspects, size = _suspects(source, robust, plan.link, plain.piles), sum(source.sizes)
    if not len(suspects.at) or (len(suspects.at) > _MOST * size and not always):
        return plain
    dropped = np.ones(len(suspects.at), bool) if always else _errors(source, trial, robust, suspects)
    chosen = fit(source.without(suspects.at[dropped]), plan, started) if dropped.any() else plain
    fates = {"left out as errors": dropped.sum(), "kept, since they predict each other": np.sum(~dropped)}
    told = " and ".join(f"{number:,} {fate}" for fate, number in fates.items() if number)
    note = f"{count(len(dropped), 'entry is', 'entries are')} far from the fit: {told}. See `suspects`"
    info = replace(chosen.model.info, notes=(*chosen.model.info.notes, note), seconds=time.perf_counter() - started)
    expected = robust.values_at(suspects.rows, suspects.cols)
    outliers = suspects.rows, suspects.cols, suspects.values, expected, suspects.scores, dropped
    return replace(chosen, model=replace(chosen.model, info=info, seen=plain.model.seen, outliers=outliers))
