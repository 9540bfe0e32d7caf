"""Can this matrix be recovered, and if not, why not?"""

import copy
import warnings
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.data.observations import Observations
from matfill.engine.local import LocalEngine
from matfill.engine.sparse import Sparse
from matfill.engine.workers import Workers
from matfill.errors import InputError, MatfillWarning
from matfill.fitting.complete import complete
from matfill.fitting.prepare.axes import Axes, Loading, load
from matfill.frames.containers import take_observations
from matfill.linalg.spectral import top_singular
from matfill.model.model import Model
from matfill.model.pair_model import PairModel
from matfill.model.table_model import TableModel
from matfill.report import findings
from matfill.report.diagnosis import Diagnosis
from matfill.report.pairwise import diagnose_pairs
from matfill.structures.base import Structure, bound
from matfill.structures.rectangular import Rectangular
from matfill.theory.spectrum import Spectrum, spectrum

_MOSTLY_ZEROS = 10  # entries for each one that is not zero, from which a fit may take those for noise
_ROUGHLY = 1e-3  # the relative error of the singular value there; leverage needs no more
_FALSE_ALARMS = 100  # at most about one in this many Gaussian factors has a line whose leverage passes for heavy
# A line with the first share of a component holds it alone. With the second, it is named even if it has no holes.
_DOMINANT, _SOLE = 0.9, 0.99


def diagnose(data: Any, model: Model | None = None, *, structure: Structure | None = None, **options: Any) -> Diagnosis:
    """Check whether the entries can determine the matrix, and say what would help.

    The checks are about a low-rank matrix of numbers. Labels and dates are left out, and values below a limit of
    detection are plain holes. A table's model gives only its held-out error, and factors are fitted for the rest.

    Args:
        data: as for `complete`.
        model: a fit of the data, whose rank, leverage and spectrum are judged. Without one, `complete` is called.
        structure: as for `complete`. Give a model's too, since it decides how many entries are needed.
        options: how to read the data, and any other options of `complete`.

    Returns:
        A diagnosis that prints as a report: `ok`, the `verdict`, a list of `findings`, and the numbers behind them.

    Raises:
        InputError: as for `complete`, if no column holds numbers, or if `model` is no model or lacks some of the ids.

    Example:
        >>> diagnosis = matfill.diagnose(table, model)
        >>> diagnosis.shape, len(diagnosis.blocks)
        ((60, 8), 1)
    """
    observations = _numbers(take_observations(data, options))
    options |= {"structure": structure, "censored": None}
    if model is not None and not isinstance(model, Model):
        raise InputError(f"`model=` is a fitted model, not {type(model).__name__}")
    with warnings.catch_warnings(action="ignore", category=MatfillWarning):
        model = model or complete(observations, **options)
        if isinstance(model, PairModel):
            return diagnose_pairs(model)
        check = model.info.check
        if isinstance(model, TableModel):
            observations.within((model.row_ids, model.col_ids), "the model")  # refuses a model of other data
            options["solver"] = "variational"  # which asks for factors
            model = complete(observations, **options)
    form = structure or Rectangular()
    observations = form.embed(observations).within((model.row_ids, model.col_ids), "the model")
    tied = bool(form.coupling and form.coupling.tied)
    with Workers(options.get("threads")) as workers:
        engine, axes = load(observations, observations.values, Loading(), workers)
        labels = engine.connected_blocks()
        estimate, noise = _estimate(model)
        weighed = _mostly_zeros(observations, engine, axes, model.rank) or estimate

    shape, rank = observations.shape, max(weighed.rank, form.coupling.step if form.coupling else 1)
    counts = np.bincount(observations.rows, minlength=shape[0]), np.bincount(observations.cols, minlength=shape[1])
    entries = len(pd.unique(cell_keys(observations.rows, observations.cols, shape[1]))) // (2 if tied else 1)
    rank = form.rank or rank + (rank % form.coupling.step if form.coupling else 0)
    space = bound(form, shape, rank)
    freedom = space.freedom or max(space.size - rank**2, 1)
    # A basis ties its side's lines together, so they need no entries of their own.
    free = [bool(form.coupling) or (form.bases is not None and form.bases[s] is None) for s in (0, 1)]
    sparse = [observations.ids[s][(counts[s] < rank) & free[s]].tolist() for s in (0, 1)]
    sizes = (
        np.bincount(labels[0]),
        np.bincount(labels[1]),
        np.bincount(labels[1], engine.counts[1]).astype(int),
    )
    blocks = [(rows, cols, size) for rows, cols, size in zip(*(each.tolist() for each in sizes), strict=True)]
    leverage = weighed.leverage()
    heavy = [
        observations.ids[s][_heavy(leverage[s], counts[s], shape[1 - s], rank) if free[s] else []].tolist()
        for s in (0, 1)
    ]
    coherence, most = max(1.0, *(float(each.max()) for each in leverage)), max(shape) / max(weighed.rank, 1)
    edge = noise * float(np.sum(np.sqrt(shape)) * np.sqrt(shape[0] * shape[1] / len(observations)))
    if not form.coupling:
        edge = noise * float(np.sqrt(2 * freedom / rank * shape[0] * shape[1] / len(observations)))
    calibration = model._posterior.calibration
    found = [
        *([findings.of_check(check)] if check else []),
        *([findings.of_missing_ends(calibration.dropout, calibration.scores)] if calibration.dropout else []),
        findings.of_entries(entries, freedom, rank, shape),
        findings.of_sparse_lines(sparse, rank),
        findings.of_blocks(blocks if all(free) else blocks[:1]),
        findings.of_leverage(coherence, most, heavy, entries < shape[0] * shape[1] // (2 if tied else 1)),
        findings.of_spectrum(estimate.values, edge),
    ]
    return Diagnosis(
        shape,
        entries,
        rank,
        freedom,
        entries / freedom,
        sparse[0],
        sparse[1],
        blocks,
        coherence,
        most,
        heavy[0],
        heavy[1],
        estimate.values.tolist(),
        edge,
        found,
        counts,
        leverage,
    )


def _numbers(observations: Observations) -> Observations:
    if observations.labelled[observations.cols].all():
        raise InputError("there is no column of numbers to diagnose. `evaluate` judges the fills of labels and dates")
    plain = copy.copy(observations)
    plain.limits = None
    return plain.numbers_only("a diagnosis")


def _estimate(model: Model) -> tuple[Spectrum, float]:
    """The model's components and its noise, without offsets, and with every line in a typical line's units."""
    factors = []
    for side in model._posterior.sides:
        n = len(side.ids)
        factor = side.factor[:n] * (np.median(side.scale) / side.scale[:n])[:, None]
        factors.append(factor - factor.mean(axis=0) if factor.shape[1] > model.rank else factor)
    return spectrum((factors[0], factors[1])).only(slice(model.rank)), model.info.noise


def _mostly_zeros(observations: Observations, engine: LocalEngine, axes: Axes, rank: int) -> Spectrum | None:
    """A fit takes a few values among zeros for noise, so their leverage is read from the entries themselves."""
    if not 0 < np.count_nonzero(observations.values) <= max(1, len(observations) / _MOSTLY_ZEROS):
        return None
    top = top_singular(
        Sparse(engine).product,
        engine.shape,
        max(rank, 1),
        lambda value, error: error < _ROUGHLY * value,
        np.random.default_rng(0),
    )
    left, right = (np.zeros((n, len(top.values))) for n in observations.shape)
    left[axes.lines[0]], right[axes.lines[1]] = top.vectors
    return Spectrum(left, top.values, right)


def _heavy(leverage: Array, counts: Array, length: int, rank: int) -> Array:
    """The lines that weigh more than chance allows, or than their entries can support, the heaviest first."""
    surprise = np.log(_FALSE_ALARMS * len(counts))
    chance = 1 + 2 * np.sqrt(surprise / rank) + 2 * surprise / rank  # a chi-squared tail
    dominant = (leverage * rank > _DOMINANT * len(counts)) & (len(counts) > 2 * rank)
    found = np.flatnonzero(
        (dominant | (leverage > chance) & (counts < leverage * rank)) & (counts < length)
        | dominant & (leverage >= _SOLE * len(counts))
    )
    return found[np.argsort(-leverage[found])]
