"""The fit under `Correlation`.

Factors are fitted off the diagonal, and each variable gets the rest of its variance as its own. The result is the valid
matrix with the given entries that diverges least from that model. Held-out entries decide how far to trust the model.
"""

import math
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array, Pair
from matfill.data.observations import Observations
from matfill.errors import count
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.sources import InMemory
from matfill.geometry.correlations import KEPT, MATCHED, Nearest, least_divergent, nearest, semidefinite
from matfill.geometry.network import components, graph
from matfill.geometry.variances import guess_variances
from matfill.model.calibration import Scores
from matfill.model.correlation_model import CorrelationModel, Correlations
from matfill.model.info import Check, Info
from matfill.model.records import SuspectCells
from matfill.model.table_model import as_table
from matfill.solvers.solution import Status
from matfill.structures.semidefinite import PositiveSemidefinite

_TRUSTS = 0.9, 0.5, 0.0  # in the factors. With none, the completion is that of greatest determinant
_LEAST_OWN = 0.02  # the share of its variance that a variable keeps to itself, even if the factors explain it all
# Of the variables' own variances, the share by which their common part may be off. On 38 real matrices, less suited
# scattered holes better, and more suited missing blocks.
_LEEWAY = 0.06
_FOLDS, _HELD_OUT = 10, 200  # folds are fitted until this many entries have been held out
# The tolerance and the most steps of a search for the nearest valid matrix: in a fold, and in the end.
_ROUGH, _FINE = (1e-3, 100), (1e-11, 3000)
_TOGETHER = 128  # variables whose absence is allowed for at once. The time grows with the cube of their number
# How much larger than a partial correlation is that of two parts that no variable was measured with. It gave the best
# intervals on 13 published matrices, with scattered holes and with whole blocks missing.
_UNLINKED = 4.0
_UNIT = 1e-6  # by which a diagonal of correlations may differ from 1


@dataclass(frozen=True)
class _Entries:
    """A matrix with zero in its holes, and the entries' weights: zero in the holes, and infinite on the diagonal."""

    values: Array
    weight: Array

    @property
    def known(self) -> Array:
        return self.weight > 0

    def without(self, rows: Array, cols: Array) -> _Entries:
        weight = self.weight.copy()
        weight[rows, cols] = weight[cols, rows] = 0
        return _Entries(self.values * (weight > 0), weight)


class _HeldOut(NamedTuple):
    trust: float | None  # None if no completion is positive definite
    cells: Pair
    errors: Array
    check: Check | None


def fit_correlations(source: InMemory, plan: Plan) -> tuple[CorrelationModel, list[str]]:
    """The model, and its warnings."""
    observations = source.sample
    entries, scale = _standardised(observations)
    plan.report("checking", None)
    held = _held_out(entries, plan)
    plan.report("completing", None)
    common, rank = _common(entries, plan)
    found = _completed(entries, _kept_apart(common, entries.known) if held.trust else common, held.trust, _FINE)
    definite, guessed = found.definite, ~np.diag(entries.known)
    with_variances, doubt = guess_variances(found.matrix, scale, guessed)
    found = replace(found, matrix=with_variances)
    deviation = _deviation(entries, found.matrix)
    scores, check = Scores(np.sort(held.errors / deviation[held.cells]).astype(np.float32)), held.check
    deviation[np.diag_indices_from(deviation)] = doubt
    suspects = _changed(observations, found.matrix, scale, deviation)
    repaired = len(suspects.rows) > 0
    matrix = found.matrix if repaired else np.where(entries.known, entries.values, found.matrix)
    pairs = Correlations(
        observations.row_ids, matrix, scale, entries.known, deviation * ~entries.known, scores, repaired
    )
    warnings = _warnings(observations, entries, suspects, found.converged)
    misfit = (entries.values - common)[np.triu(entries.known, 1)]
    info = Info(
        solver="least divergence" if definite else "nearest valid matrix",
        status=Status.CONVERGED if found.converged else Status.ITERATION_LIMIT,
        iterations=found.steps,
        seconds=time.perf_counter() - plan.started,
        entries=source.given,
        rank=rank,
        noise=float(np.sqrt(np.mean(misfit**2))) if len(misfit) else 0.0,
        loss=plan.likelihood.name,
        effect=(0.0, 0.0),
        notes=(*_notes(scale, definite and check is not None and not held.trust), *warnings),
        check=check and replace(check, standardised=bool(np.any(scale != 1))),
    )
    return CorrelationModel(pairs, observations.names, info, suspects, source.withheld), warnings


def _standardised(observations: Observations) -> tuple[_Entries, Array]:
    """The entries as correlations, and each variable's deviation. That is only a rough unit if it was not given."""
    values, weight = as_table(observations)[0], np.zeros(observations.shape)
    np.add.at(
        weight, (observations.rows, observations.cols), 1 if observations.weights is None else observations.weights
    )
    variances, values, weight = np.diag(values).copy(), np.nan_to_num(values), weight / np.median(weight[weight > 0])
    unknown = np.isnan(variances)
    if not np.any(np.abs(variances - 1) > _UNIT):
        variances[:], unknown[:] = 1, False
    elif unknown.any():
        variances[unknown] = _rough_variances(values, weight > 0, variances)[unknown]
    scale = np.sqrt(variances)
    values = (values + values.T) / 2 / np.outer(scale, scale)
    np.fill_diagonal(values, ~unknown)
    np.fill_diagonal(weight, np.where(unknown, 0, np.inf))
    return _Entries(values, weight), scale


def _rough_variances(values: Array, known: Array, variances: Array) -> Array:
    """The variances at which each variable's correlations would be of the usual size."""
    given, known = ~np.isnan(variances), known & ~np.eye(len(values), dtype=bool)
    squares = values[:, given] ** 2 / variances[given] * known[:, given]
    power = squares.sum(axis=1) / np.maximum(known[:, given].sum(axis=1), 1)
    if not len(ratios := np.log((variances / np.where(power > 0, power, np.nan))[given & (power > 0)])):
        ratios = np.log([4.0])
    guess = np.where(power > 0, power * np.exp(ratios.mean()), np.nanmedian(variances))
    return np.maximum(guess, squares.max(axis=1) / (1 - _LEAST_OWN))


def _common(entries: _Entries, plan: Plan) -> tuple[Array, int]:
    """The part of the matrix that factors explain, and their number."""
    n, (rows, cols) = len(entries.values), np.nonzero(entries.known & ~np.eye(len(entries.values), dtype=bool))
    if not entries.values[rows, cols].any():
        return np.zeros((n, n)), 0
    weights = entries.weight[rows, cols]
    off = Observations.from_positions(
        rows, cols, entries.values[rows, cols], (n, n), weights if np.ptp(weights) else None
    )
    model = fit(InMemory(off, len(off)), replace(plan, structure=PositiveSemidefinite(), check=False, calibrate=False))
    block = components(graph(n, rows, cols, weights))  # between blocks, not even the sign is known
    block[np.bincount(block)[block] == 1] = 0  # a lone variable is taken for a typical one
    return model.to_dense() * (block[:, None] == block), model.rank


def _kept_apart(common: Array, known: Array) -> Array:
    """The common part, with its holes filled again for the greatest determinant.

    A fit of low rank merges factors whose variables were never measured together, and so makes up correlations between
    them. Held-out entries cannot show that. Holes that the known cells determine change little.
    """
    own = np.diag(_LEEWAY * np.maximum(1 - np.diag(common), _LEAST_OWN))
    root, identity = np.sqrt(np.diag(common + own)), np.eye(len(common))
    unit = np.outer(root, root)
    found = least_divergent((common + own) / unit, known | (identity > 0), identity, _ROUGH[0])
    return common if found is None else semidefinite(found * unit - own)


def _completed(entries: _Entries, common: Array, trust: float | None, effort: tuple[float, int]) -> Nearest:
    """`trust` is None if no completion is positive definite."""
    identity, own = np.eye(len(common)), 1 - np.diag(common)
    if trust is not None:
        precision = trust * np.linalg.inv(common + np.diag(np.maximum(own, _LEAST_OWN))) + (1 - trust) * identity
        if (matrix := least_divergent(entries.values, entries.known, precision, max(effort[0], MATCHED))) is not None:
            return Nearest(matrix, 1, True, definite=True)
    return nearest(common + np.diag(np.maximum(own, 0)), entries.values, entries.weight, *effort)


def _deviation(entries: _Entries, matrix: Array) -> Array:
    """Of each cell, were it a hole, up to a common factor.

    It is a partial correlation times what is left of both variables, given those whose correlations with both are
    known. A partial correlation is the smaller, the more variables it allows for. To that comes what each shares only
    with variables that the other was not measured with, as when two batteries of tests went to different people.
    """
    precision = np.linalg.inv(matrix + _LEAST_OWN * np.eye(len(matrix)))
    known = entries.known & ~np.eye(len(matrix), dtype=bool)
    left = np.array([_left(precision, np.flatnonzero(~each)) for each in known | np.eye(len(known), dtype=bool)])
    shared = known.astype(np.float32) @ known.astype(np.float32)
    apart = left - 1 / np.diag(precision)
    return np.sqrt((left * left.T) ** (shared / (1 + shared)) / (1 + shared) + _UNLINKED**2 * apart * apart.T)


def _left(precision: Array, absent: Array) -> Array:
    """Each variable's variance, given all others but the `absent` ones."""
    left = 1 / np.diag(precision)
    for start in range(0, len(absent), _TOGETHER):
        rows = precision[part := absent[start : start + _TOGETHER]]
        covariance = np.linalg.inv(rows[:, part])
        own = np.diag(precision) - np.einsum("ai,ai->i", covariance @ rows, rows)
        own[part] = 1 / np.diag(covariance)
        np.maximum(left, 1 / own, out=left)
    return left


def _held_out(entries: _Entries, plan: Plan) -> _HeldOut:
    """With the trust in the factors that predicts them best."""
    rows, cols = np.nonzero(np.triu(entries.known, 1))
    if entries.known.all() or len(rows) < _FOLDS:
        return _HeldOut(0.0, (rows[:0], cols[:0]), np.zeros(0), None)
    folds = np.array_split(np.random.default_rng(plan.seed).permutation(len(rows)), _FOLDS)
    folds, definite, errors, plain = folds[: math.ceil(_HELD_OUT / len(folds[0]))], True, [], []
    for cells in ((rows[fold], cols[fold]) for fold in folds):
        rest = entries.without(*cells)
        common = _common(rest, plan)[0]
        first = _completed(rest, common, _TRUSTS[0] if definite else None, _ROUGH)
        definite = first.definite
        others = [_completed(rest, common, trust, _ROUGH) if definite else first for trust in _TRUSTS[1:]]
        errors.append([np.abs(each.matrix - entries.values)[cells] for each in (first, *others)])
        means = (rest.values.sum(axis=0) - np.diag(rest.values)) / np.maximum(rest.known.sum(axis=0) - 1, 1)
        plain.append(entries.values[cells] - means[cells[1]])
    error, held = np.hstack(errors), np.concatenate(folds)
    best = int(np.mean(error**2, axis=1).argmin())
    own, baseline = (float(np.sqrt(np.mean(each**2))) for each in (error[best], np.concatenate(plain)))
    check = Check(own, baseline, len(held), False)
    return _HeldOut(_TRUSTS[best] if definite else None, (rows[held], cols[held]), error[best], check)


def _changed(observations: Observations, matrix: Array, scale: Array, deviation: Array) -> SuspectCells:
    """The given entries that the matrix does not have."""
    rows, cols, values = observations.rows, observations.cols, observations.values
    unit = scale[rows] * scale[cols]
    change = values / unit - matrix[rows, cols]
    at = (np.abs(change) > KEPT) & (rows < cols)
    cells = rows[at], cols[at]
    return SuspectCells(*cells, values[at], matrix[cells] * unit[at], change[at] / deviation[cells], np.ones(at.sum()))


def _notes(scale: Array, by_determinant: bool) -> list[str]:
    notes = ["the diagonal is not 1, so the entries are covariances"] * bool(np.any(scale != 1))
    if by_determinant:
        notes.append("factors did not help on held-out entries, so this is the completion of greatest determinant")
    return notes


def _warnings(observations: Observations, entries: _Entries, changed: SuspectCells, converged: bool) -> list[str]:
    warnings = []
    if len(changed.rows):
        worst = int(np.abs(changed.value - changed.expected).argmax())
        cell = (observations.rows == changed.rows[worst]) & (observations.cols == changed.cols[worst])
        verdict = "no valid matrix has the given entries" if converged else "no valid matrix was found with the entries"
        entries_changed, place = count(len(changed.rows), "entry", "entries"), observations.place(int(cell.argmax()))
        warnings.append(
            f"{verdict}, so this is the nearest. It changes {entries_changed}, most of all "
            f"{changed.value[worst]:.6g} to {changed.expected[worst]:.6g} at {place}"
        )
    if unknown := int(np.sum(~np.diag(entries.known))):
        warnings.append(
            f"{count(unknown, 'variance')} had to be guessed: covariances set only a lower limit. See `interval`"
        )
    return warnings
