"""Finding gross errors, and leaving them out if held-out entries show that they are errors.

Rare extreme values may be the very thing that is sought, such as the few strong bindings in a drug
screen. They differ from errors in that they predict each other.
"""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import count
from matfill.losses.robust import Robust
from matfill.model.links import Link
from matfill.model.model import Model
from matfill.solvers.variational import Variational
from matfill.tasks.fit import Fitted, fit
from matfill.tasks.plan import Plan
from matfill.tasks.sources import Source

_SUSPECT = 5.0  # deviations from a robust fit
_HARM = 3.0  # suspects that multiply the error of the other entries by this mislead, whatever they predict
_MOST = 0.1  # a larger share of suspects is the shape of the data


def _heavy_tailed(plain: Fitted) -> bool:
    held = plain.held_out
    if held is None or len(held.value) < 30:
        return False
    scores = np.abs(held.value - held.mean) / (np.sqrt(held.noise + held.doubt) + 1e-300)
    far = int(np.count_nonzero(scores > 1.48 * _SUSPECT * np.median(scores)))
    return plain.extreme > 10 or far > max(1, 0.003 * len(scores))


def _far_from(observations: Observations, model: Model, link: Link, piles: list[float]) -> tuple[Array, ...]:
    """The suspect entries' indices, rows, columns and values, and how many deviations off they are."""
    rows, cols = observations.rows, observations.cols
    residual = link.forward(observations) - model.estimate_at(rows, cols)
    if observations.weights is not None:
        residual *= np.sqrt(np.minimum(observations.weights / model.unit_weight, 1))
    at = np.flatnonzero(
        (np.abs(residual) > _SUSPECT * np.sqrt(model.noise_at(rows, cols))) & ~np.isin(observations.values, piles)
    )
    scores = residual[at] / model.deviation_at(rows[at], cols[at])
    at, scores = at[np.abs(scores) > _SUSPECT], scores[np.abs(scores) > _SUSPECT]
    return at, rows[at], cols[at], observations.values[at], scores


def _suspects(source: Source, plan: Plan, piles: list[float], started: float) -> tuple[Array, ...]:
    """As `_far_from` a robust fit, and then that fit's values for them."""
    solver = plan.solver if isinstance(plan.solver, Variational) else Variational()
    model = fit(source, replace(plan, loss=Robust(), solver=solver, calibrate=False, check=False), started).model
    parts, firsts = source.map(_far_from, model, plan.link, piles), np.cumsum([0, *source.sizes])
    parts = [(at + first, *rest) for (at, *rest), first in zip(parts, firsts, strict=False)]
    at, rows, cols, values, scores = map(np.concatenate, zip(*parts, strict=True))
    return at, rows, cols, values, scores, model.values_at(rows, cols)


def _errors_mislead(plain: Fitted, clean: Fitted, cells: tuple[Array, Array]) -> bool:
    """Whether the fit without the suspects, which are at `cells`, predicts held-out entries better, the
    suspects among them too.
    """
    assert plain.held_out is not None and clean.held_out is not None
    held, model, width = plain.held_out, plain.model, plain.model.shape[1]
    keys = held.rows * width + held.cols
    without = (
        pd.Series(clean.held_out.mean, clean.held_out.rows * width + clean.held_out.cols)
        .groupby(level=0)
        .mean()
        .reindex(keys)
        .to_numpy()
    )
    suspect = np.isin(keys, cells[0].astype(np.int64) * width + cells[1])
    without = np.where(suspect, clean.model.estimate_at(held.rows, held.cols), without)
    known, scale = ~np.isnan(without), model.sides[0].scale[held.rows] * model.sides[1].scale[held.cols]
    error, change = ((each - without)[known] / scale[known] for each in (held.value, held.mean))
    ordinary = ~suspect[known]
    if np.linalg.norm((error - change)[ordinary]) > _HARM * np.linalg.norm(error[ordinary]):
        return True
    # The share of what the suspects add to the predictions that comes true: 1 for signal, 0 for errors.
    # A common shift comes true even for errors, if they lean one way.
    error, change = error - error.mean(), change - change.mean()
    share, doubt = (
        error @ change / (change @ change + 1e-300),
        np.linalg.norm(error * change) / (change @ change + 1e-300),
    )
    return bool(share < 0.2 or share < min(doubt, 0.35))


def _farther(distance: Array) -> Array:
    """The upper of the two groups that best divide the distances' logarithms."""
    ordered = np.sort(np.log(distance))
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    return np.log(distance) > ordered[between.argmax()]


def fit_guarded(source: Source, plan: Plan, started: float, always: bool) -> Fitted:
    """A plain fit, or one without the suspects: if that is better, or `always`. The model lists them either way."""
    chosen = plain = fit(source, plan, started)
    if not (always or _heavy_tailed(plain)):
        return plain
    plan = replace(plan, checkpoint=None)  # it is the plain fit's
    at, rows, cols, values, scores, expected = _suspects(source, plan, plain.piles, started)
    if not len(at) or (len(at) > _MOST * sum(source.sizes) and not always):
        return plain
    clean, dropped = fit(source.without(at), plan, started), np.zeros(len(at), bool)
    if always or clean.held_out is None or _errors_mislead(plain, clean, (rows, cols)):
        chosen, dropped = clean, ~dropped
    if chosen is clean and not always and clean.held_out is not None and len(at) >= 20:
        # Gross errors drown the evidence for true extremes among the nearer suspects, so judge those again.
        first, second = plain.model.sides
        far = _farther(np.abs(values - expected) / (first.scale[rows] * second.scale[cols]) + 1e-300)
        partial = fit(source.without(at[far]), plan, started)
        if partial.held_out is not None and not _errors_mislead(partial, clean, (rows[~far], cols[~far])):
            chosen, dropped = partial, far
    fates = {"left out as errors": dropped.sum(), "kept, since they help to predict others": np.sum(~dropped)}
    told = " and ".join(f"{number:,} {fate}" for fate, number in fates.items() if number)
    note = f"{count(len(at), 'entry is', 'entries are')} far from the fit: {told}. See `suspects`"
    info = replace(chosen.model.info, notes=(*chosen.model.info.notes, note), seconds=time.perf_counter() - started)
    outliers = rows, cols, values, expected, scores, dropped
    return replace(chosen, model=replace(chosen.model, info=info, seen=plain.model.seen, outliers=outliers))
