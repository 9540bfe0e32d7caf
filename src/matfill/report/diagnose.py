"""Can this matrix be recovered, and if not, why not?"""

import copy
import warnings
from typing import Any

import numpy as np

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
from matfill.model.info import Check
from matfill.model.model import Model
from matfill.model.pair_model import PairModel
from matfill.model.series_model import SeriesModel
from matfill.model.table_factors import TableFactors
from matfill.model.table_model import TableModel
from matfill.report import findings
from matfill.report.diagnose_series import diagnose_series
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
    Series over time are judged by their held-out error, by the shapes of their holes and by their lengths.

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
        if isinstance(model, SeriesModel | TableModel):
            observations.within((model.row_ids, model.col_ids), "the model")  # refuses a model of other data
        if isinstance(model, SeriesModel):
            return diagnose_series(model)
        mixtures = isinstance(model, TableModel) and not isinstance(model._table.latent, TableFactors)
        if isinstance(model, TableModel):
            options["solver"] = "variational"  # which asks for factors
            model = complete(observations, **options)
    form = structure or Rectangular()
    observations = form.embed(observations).within((model.row_ids, model.col_ids), "the model")
    return _of_factors(observations, model, form, check, mixtures, options.get("threads"))


def _of_factors(
    observations: Observations, model: Model, form: Structure, check: Check | None, mixtures: bool, threads: int | None
) -> Diagnosis:
    """If `mixtures` make the fills, the factors only describe the data, and their rank asks for no entries."""
    shape, coupling = observations.shape, form.coupling
    counts = np.bincount(observations.rows, minlength=shape[0]), np.bincount(observations.cols, minlength=shape[1])
    # A basis ties its side's lines together, so they need no entries of their own.
    free = [bool(coupling) or (form.bases is not None and form.bases[s] is None) for s in (0, 1)]
    # Short lines are shrunk to nothing, so a component is measured where the entries are.
    weights = [n / n.mean() if is_free else np.ones(len(n)) for n, is_free in zip(counts, free, strict=True)]
    estimate, seen = _estimate(model), _estimate(model, weights)
    with Workers(threads) as workers:
        engine, axes = load(observations, observations.values, Loading(), workers)
        blocks, spikes = _blocks(engine), _mostly_zeros(observations, engine, axes, model.rank)

    found_rank, step, copies = (spikes or estimate).rank, coupling.step if coupling else 1, 1 + bool(form.mirror)
    rank = form.rank or -(-max(found_rank, 1) // step) * step
    space = bound(form, shape, rank)
    freedom, entries = space.freedom or max(space.size - rank**2, 1), _cells(observations) // copies
    leverage, needed, sparse, heavy = (spikes or estimate).leverage(), 1 if mixtures else rank, [], []
    for s, against_seen in enumerate((spikes or seen).leverage()):
        against_seen = against_seen / np.maximum(1 if spikes else weights[s], 1e-9)
        weighty = _heavy(leverage[s], against_seen, counts[s], shape[1 - s], rank)
        sparse.append(observations.ids[s][(counts[s] < needed) & free[s]].tolist())
        heavy.append(observations.ids[s][weighty].tolist() if free[s] else [])
    coherence, most = max(1.0, *(float(each.max()) for each in leverage)), max(shape) / max(found_rank, 1)
    lengths = [each.sum() ** 2 / (each @ each) for each in weights]  # as many equal lines would hold the entries
    edge = np.sum(np.sqrt(lengths)) if coupling else np.sqrt(2 * freedom / rank)
    edge = float(model.info.noise * edge * np.sqrt(shape[0] * shape[1] / len(observations)))
    calibration = model._posterior.calibration
    found = [
        *([findings.of_check(check)] if check else []),
        *([findings.of_missing_ends(calibration.dropout, calibration.scores)] if calibration.dropout else []),
        *([] if mixtures else [findings.of_entries(entries, freedom, rank, shape)]),
        findings.of_sparse_lines(sparse, needed),
        findings.of_blocks(blocks if all(free) else blocks[:1]),
        findings.of_leverage(coherence, most, heavy, entries < shape[0] * shape[1] // copies),
        findings.of_spectrum(seen.values, edge),
    ]
    return Diagnosis(
        shape=shape,
        entries=entries,
        rank=rank,
        freedom=freedom,
        oversampling=entries / freedom,
        sparse_rows=sparse[0],
        sparse_cols=sparse[1],
        blocks=blocks,
        coherence=coherence,
        max_coherence=most,
        heavy_rows=heavy[0],
        heavy_cols=heavy[1],
        singular_values=seen.values.tolist(),
        noise_edge=edge,
        findings=found,
        counts=counts,
        leverage=leverage,
    )


def _cells(observations: Observations) -> int:
    """How many have an entry."""
    keys = np.sort(cell_keys(observations.rows, observations.cols, observations.shape[1]))
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))


def _blocks(engine: LocalEngine) -> list[tuple[int, int, int]]:
    rows, cols = engine.connected_blocks()
    sizes = np.bincount(rows), np.bincount(cols), np.bincount(cols, engine.counts[1]).astype(int)
    return list(zip(*(each.tolist() for each in sizes), strict=True))


def _numbers(observations: Observations) -> Observations:
    if observations.labelled[observations.cols].all():
        raise InputError("there is no column of numbers to diagnose. `evaluate` judges the fills of labels and dates")
    plain = copy.copy(observations)
    plain.limits = None
    return plain.numbers_only("a diagnosis")


def _estimate(model: Model, weights: list[Array] | None = None) -> Spectrum:
    """The model's components, without offsets, and with every line in a typical line's units and of this weight."""
    factors = []
    for side, weight in zip(model._posterior.sides, weights or (None, None), strict=True):
        n = len(side.ids)
        factor = side.factor[:n] * (np.median(side.scale) / side.scale[:n])[:, None]
        factor = factor - np.average(factor, 0, weight) if factor.shape[1] > model.rank else factor
        factors.append(factor if weight is None else factor * np.sqrt(weight)[:, None])
    return spectrum((factors[0], factors[1])).only(slice(model.rank))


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


def _heavy(leverage: Array, against_seen: Array, counts: Array, length: int, rank: int) -> Array:
    """The lines that weigh more than chance allows, or than their entries can support, the heaviest first.

    Their leverage is among all lines, and `against_seen` among the lines of all entries.
    """
    surprise = np.log(_FALSE_ALARMS * len(counts))
    chance = 1 + 2 * np.sqrt(surprise / rank) + 2 * surprise / rank  # a chi-squared tail
    dominant = (leverage * rank > _DOMINANT * len(counts)) & (len(counts) > 2 * rank)
    found = np.flatnonzero(
        (dominant | (against_seen > chance) & (counts < against_seen * rank)) & (counts < length)
        | dominant & (leverage >= _SOLE * len(counts))
    )
    return found[np.argsort(-leverage[found])]
