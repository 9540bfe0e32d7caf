"""Fitting Gaussian mixtures to a table.

Each mixture is first fitted without a tenth of the known cells. So the members of the average also supply the held-out
errors that choose the margins and the members' shares, and that calibrate the intervals.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.fitting.self_check import losing
from matfill.fitting.tables.table import Learned, Table
from matfill.model.calibration import Calibration, Scores
from matfill.model.info import Check
from matfill.tables.encoding import Encoding, Moments
from matfill.tables.ensemble import Ensemble
from matfill.tables.margins import CategoryMargin
from matfill.tables.mixture import Mixture, conditioned, stacked

CURVE = 0.5  # of a margin; see `NumericMargin.fit`. On the corpus it beats both 0 and 1
_STRAIGHT = 0.9  # z-scores replace the curved margins if their held-out error is under this share, as for sums
_PARTS, _FOLDS = 10, 5  # of the known cells: each fold hides one part
_PER_FOLD = 2  # mixtures. Ten in all are 3% better on the corpus than four, and twenty add under 1%
_TINY, _FEWEST_ROWS = 300, 30  # with fewer cells, every part is held out; with fewer rows, there is no mixture
_ENOUGH = 2000  # held-out cells on which to choose the margins, or to drop the mixtures
_MOST_COMPONENTS = 32
_TRAINING = 30_000, 5e7  # the most rows to fit to, and the most of rows times squared latent columns
_WORK = 3e10  # rows times components times squared latent columns, over all passes: some twenty seconds on one core
_GAUSSIAN_STEPS, _FINAL_STEPS, _MIXTURE_STEPS = 4, 16, 3  # of EM. More steps overfit a mixture
_SHARES = 0.1, 0.4, 0.7, 1.0  # candidates for the plain Gaussian's share of the average
_HANDICAP = 0.02  # on the loss of the plain Gaussian, since the folds' two mixtures are noisier than all ten
_MOST_DOUBT = 0.5  # beyond this the mode would nearly always win, though weak evidence picks better labels
_CHECKED = 20_000  # held-out cells that calibrate


class _Held(NamedTuple):
    """The rows that have `hidden` cells, and their moments under the plain Gaussian and under the mixtures."""

    entries: Array
    hidden: Array
    plain: Moments
    mixed: Moments

    def blended(self, share: float) -> Moments:
        a, b = self.plain, self.mixed
        variance = share * a.variance + (1 - share) * b.variance + share * (1 - share) * (a.mean - b.mean) ** 2
        return Moments(share * a.mean + (1 - share) * b.mean, variance, share * a.chances + (1 - share) * b.chances)


@dataclass
class _Fold:
    encoding: Encoding
    latent: Array
    limits: Array | None
    gaussian: Mixture
    start: Moments
    held: _Held
    rows: Array

    @classmethod
    def of(cls, table: Table, encoding: Encoding, whole: Array, hidden: Array) -> "_Fold":
        latent, limits = np.where(hidden[:, encoding.owner], np.nan, whole), encoding.encode_limits(table.limits)
        gaussian = Mixture.independent(encoding).improved(latent, limits, encoding, _GAUSSIAN_STEPS)
        start = conditioned(stacked([gaussian], np.ones(1), encoding), latent, limits, encoding)
        rows = np.flatnonzero(hidden.any(axis=1))
        rows = rows[:: 1 + int(hidden.sum()) // _CHECKED]
        plain = Moments(*(each[rows] for each in start))
        return cls(
            encoding, latent, limits, gaussian, start, _Held(table.entries[rows], hidden[rows], plain, plain), rows
        )

    def mixtures(self, size: int, rng: np.random.Generator) -> list[Mixture]:
        encoding, limits = self.encoding, None if self.limits is None else self.limits[self.rows]
        found = [
            Mixture.clustered(self.start, size, encoding, rng).improved(
                self.latent, self.limits, encoding, _MIXTURE_STEPS - 1
            )
            for _ in range(_PER_FOLD)
        ]
        mixed = conditioned(stacked(found, np.ones(len(found)), encoding), self.latent[self.rows], limits, encoding)
        self.held = self.held._replace(mixed=mixed)
        return found


def _joined(folds: list[_Fold]) -> _Held:
    entries, hidden, plain, mixed = zip(*(fold.held for fold in folds), strict=True)
    both = (Moments(*map(np.concatenate, zip(*each, strict=True))) for each in (plain, mixed))
    return _Held(np.concatenate(entries), np.concatenate(hidden), *both)


def _squared_errors(encoding: Encoding, held: _Held, moments: Moments) -> tuple[Array, Array, Array]:
    """For each held-out cell: its column, and the errors of the fit and of the column's mean. A label's is Brier's."""
    found = [np.zeros((3, 0))]
    for j in np.flatnonzero(held.hidden.any(axis=0)).tolist():
        rows = np.flatnonzero(held.hidden[:, j])
        values = held.entries[rows, j]
        if margin := encoding.categorical.get(j):
            truth = margin.indicators(values)
            errors = [
                np.sum((truth - each) ** 2, axis=1) / 2
                for each in (moments.chances[rows, encoding.groups[j]], margin.shares)
            ]
        else:
            errors = [(values - each) ** 2 for each in (encoding.expected(j, moments, rows), encoding.margins[j].mean)]
        found.append(np.array([np.full(len(rows), j), *errors]))
    cols, own, trivial = np.hstack(found)
    return cols.astype(int), own, trivial


def _loss(encoding: Encoding, held: _Held, share: float) -> float:
    """The mean over columns of the RMSE, in that of the column's mean."""
    cols, own, trivial = _squared_errors(encoding, held, held.blended(share))
    own, trivial, n = (np.bincount(cols, each) for each in (own, trivial, None))
    varied = trivial > 0
    return float(np.sqrt(own[varied] / trivial[varied]) @ n[varied] / max(n[varied].sum(), 1))


def _calibration(table: Table, encoding: Encoding, held: _Held, moments: Moments) -> Calibration:
    errors: dict[str, list[Array]] = {}
    for j in np.flatnonzero(held.hidden.any(axis=0)).tolist():
        rows, margin = np.flatnonzero(held.hidden[:, j]), encoding.margins[j]
        if table.types[j].kind == "category":
            continue
        if isinstance(margin, CategoryMargin):
            group = margin.group[np.searchsorted(margin.values, held.entries[rows, j])]
            errors.setdefault("paired", []).append(1 - moments.chances[rows, encoding.groups[j].start + group])
        elif len(margin.values) > 3:  # or it is constant
            mean, deviation = encoding.gaussian(j, moments, rows)
            errors.setdefault("scattered", []).append(
                np.abs(margin.encode(held.entries[rows, j])[:, 0] - mean) / deviation
            )
    return Calibration(
        {kind: Scores(np.sort(np.concatenate(each)).astype(np.float32)) for kind, each in errors.items()}
    )


def _parts(table: Table, rng: np.random.Generator) -> Array:
    """For each known cell, which part it is in. A column with one cell keeps it."""
    part, known = np.empty(table.entries.shape, np.int8), ~np.isnan(table.entries)
    part[:, table.order] = rng.permuted(np.arange(part.size).reshape(part.shape[::-1]) % _PARTS, axis=1).T
    return np.where(known & (known.sum(axis=0) > 1), part, -1)


def fit_ensemble(table: Table, encoding: Encoding, seed: int, workers: Workers) -> Learned:
    """`table` has its rows in the order of their ids, and none of them is empty."""
    rng, (height, width), square = np.random.default_rng(seed), table.entries.shape, encoding.width**2
    most, whole = int(min(_TRAINING[0], _TRAINING[1] / square)), table
    table = table.take(np.sort(rng.choice(height, most, replace=False))) if height > most else table
    part, n = _parts(table, rng), len(table.entries)
    size = int(np.clip(np.sqrt(n) / 2, 2, _MOST_COMPONENTS))
    affordable = _WORK / (_PER_FOLD * size * square * (height + 2 * _MIXTURE_STEPS * n))
    count = _PARTS if np.sum(part >= 0) < _TINY else int(np.clip(affordable, 1, _FOLDS))
    early = int(np.clip(np.ceil(_ENOUGH * _PARTS / max(int(np.sum(part >= 0)), 1)), 1, count))

    def folds_of(encoding: Encoding, numbers: range) -> list[_Fold]:
        latent = encoding.encode(table.entries)
        return workers.map(lambda number: _Fold.of(table, encoding, latent, part == number), numbers)

    def mixtures_of(numbers: range) -> list[Mixture]:
        found = workers.map(lambda at: folds[at].mixtures(size, np.random.default_rng([seed, at])), numbers)
        return [each for some in found for each in some]

    def best_share() -> float:
        held = _joined(folds)
        return min(_SHARES, key=lambda share: _loss(encoding, held, share) * (1 + _HANDICAP * share))

    folds, straight = folds_of(encoding, range(early)), whole.encoding(0.0)
    others = folds_of(straight, range(early))
    if _loss(straight, _joined(others), 1) < _STRAIGHT * _loss(encoding, _joined(folds), 1):
        encoding, folds = straight, others
    members = mixtures_of(range(early)) if n >= _FEWEST_ROWS and width > 1 else []
    share = best_share() if members else 1.0
    if share < 1 and early < count:
        folds += folds_of(encoding, range(early, count))
        members += mixtures_of(range(early, count))
        share = best_share()

    latent, limits = encoding.encode(table.entries), encoding.encode_limits(table.limits)
    starts = [(folds[0].gaussian, _FINAL_STEPS), *((each, 1) for each in members if share < 1)]
    members = workers.map(lambda start: start[0].improved(latent, limits, encoding, start[1]), starts)
    shares = np.array([share, *[(1 - share) / max(len(members) - 1, 1)] * (len(members) - 1)])
    return _checked(whole, Ensemble(encoding, members, shares, latent, limits, workers.threads), _joined(folds))


def _doubted(encoding: Encoding, held: _Held, moments: Moments) -> tuple[Array, Moments]:
    """For each column of labels, the share of its frequencies that gives its chances the best Brier score."""
    doubt, chances = np.zeros(len(encoding.margins)), moments.chances.copy()
    for j, margin in encoding.categorical.items():
        rows, own = np.flatnonzero(held.hidden[:, j]), chances[:, encoding.groups[j]]
        own[:] = margin.adjusted(own + 1e-300)
        step, error = margin.shares - own[rows], margin.indicators(held.entries[rows, j]) - own[rows]
        doubt[j] = np.clip(np.sum(step * error) / (np.sum(step**2) + 1), 0, _MOST_DOUBT)
        own += doubt[j] * (margin.shares - own)
    return doubt, moments._replace(chances=chances)


def _stretched(table: Table, encoding: Encoding, held: _Held, moments: Moments) -> Encoding:
    margins = list(encoding.margins)
    for j, margin in enumerate(margins):
        if len(rows := np.flatnonzero(held.hidden[:, j])) < 2:
            continue
        if isinstance(margin, CategoryMargin):
            margins[j] = margin.stretched(moments.chances[rows, encoding.groups[j]], held.entries[rows, j])
        elif margin.skewed and (table.limits is None or np.isinf(table.limits[:, j]).all()):
            margins[j] = margin.stretched(encoding.expected(j, moments, rows), held.entries[rows, j], table.tails[j])
    return Encoding(margins, encoding.order)


def _checked(table: Table, ensemble: Ensemble, held: _Held) -> Learned:
    moments, width = held.blended(ensemble.shares[0]), len(table.types)
    encoding = _stretched(table, ensemble.encoding, held, moments)
    doubt, moments = _doubted(encoding, held, moments)
    ensemble, (cols, own, trivial) = replace(ensemble, encoding=encoding), _squared_errors(encoding, held, moments)
    n, known = np.bincount(cols, minlength=width), np.maximum(np.sum(~np.isnan(table.entries), axis=0), 2)
    trivial = trivial * (known / (known - 1))[cols] ** 2  # as from a mean without the cell itself
    sums = np.bincount(cols, trivial, width)
    at_mean, unit = np.zeros(width, bool), (sums / np.maximum(n, 1) + 1e-300)[cols]
    at_mean[n > 0] = losing(cols, own / unit, trivial / unit, n > 0) if len(cols) else False
    at_mean &= [kind.levels is None for kind in table.types]  # weak evidence still picks better labels than the mode
    if table.limits is not None:  # its mean is that of the values above the limit
        at_mean &= ~np.isfinite(table.limits).any(axis=0)
    own, varied = np.where(at_mean[cols], trivial, own), sums[cols] > 0
    check = Check(float(np.sqrt(np.mean((own / unit)[varied]))), 1.0, int(varied.sum()), True) if varied.any() else None
    errors = np.sqrt(np.bincount(cols, own, width) / np.maximum(n, 1))
    return Learned(
        ensemble, _calibration(table, encoding, held, moments), np.maximum(doubt, at_mean), errors, check, _FINAL_STEPS
    )
