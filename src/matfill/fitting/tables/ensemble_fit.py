"""Fitting Gaussian mixtures to a table.

Each mixture is first fitted without a tenth of the known cells. So the members of the average also supply the held-out
errors that choose the margins and the members' shares, and that calibrate the intervals.
"""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.fitting.tables.held_out import Held, best_shares, checked, plain_loss
from matfill.fitting.tables.table import Learned, Table
from matfill.tables.encoding import Encoding, Moments
from matfill.tables.ensemble import Ensemble
from matfill.tables.mixture import Mixture, conditioned, stacked

CURVE = 0.5  # of a margin; see `NumericMargin.fit`. On the corpus it beats both 0 and 1
_STRAIGHT = 0.9  # z-scores replace the curved margins if their held-out error is under this share, as for sums
_PARTS, _FOLDS = 10, 5  # of the known cells: each fold hides one part
_PER_FOLD = 2  # mixtures, whose difference shows their noise. Twice as many gain under 1% on the corpus
_TINY, _FEWEST_ROWS = 300, 30  # with fewer cells, every part is held out; with fewer rows, there is no mixture
_ENOUGH = 2000  # held-out cells on which to choose the margins, or to drop the mixtures
_MOST_COMPONENTS = 32
_TRAINING = 30_000, 5e7  # the most rows to fit to, and the most of rows times squared latent columns
_WORK = 3e10  # rows times components times squared latent columns, over all passes: some twenty seconds on one core
_GAUSSIAN_STEPS, _FINAL_STEPS, _MIXTURE_STEPS = 4, 16, 3  # of EM. More steps overfit a mixture
_NEARLY_PLAIN = 0.9  # if the plain Gaussian has this share on average, the mixtures are not worth their time
_CHECKED = 20_000  # held-out cells that calibrate


@dataclass
class _Fold:
    encoding: Encoding
    latent: Array
    limits: Array | None
    gaussian: Mixture
    start: Moments
    held: Held
    rows: Array

    @classmethod
    def of(cls, table: Table, encoding: Encoding, whole: Array, hidden: Array) -> "_Fold":
        latent, limits = np.where(hidden[:, encoding.owner], np.nan, whole), encoding.encode_limits(table.limits)
        gaussian = Mixture.independent(encoding).improved(latent, limits, encoding, _GAUSSIAN_STEPS)
        start = conditioned(stacked([gaussian], encoding), latent, limits, encoding)
        rows = np.flatnonzero(hidden.any(axis=1))
        rows = rows[:: 1 + int(hidden.sum()) // _CHECKED]
        plain = Moments(*(each[rows] for each in start))
        return cls(
            encoding,
            latent,
            limits,
            gaussian,
            start,
            Held(table.entries[rows], hidden[rows], plain, plain, plain),
            rows,
        )

    def mixture(self, size: int, rng: np.random.Generator) -> tuple[Mixture, Moments]:
        """With its moments in the held-out rows."""
        encoding, limits = self.encoding, None if self.limits is None else self.limits[self.rows]
        found = Mixture.clustered(self.start, size, encoding, rng)
        found = found.improved(self.latent, self.limits, encoding, _MIXTURE_STEPS - 1)
        return found, conditioned(stacked([found], encoding), self.latent[self.rows], limits, encoding)


def _parts(table: Table, rng: np.random.Generator) -> Array:
    """For each known cell, which part it is in. A column with one cell keeps it."""
    part, known = np.empty(table.entries.shape, np.int8), ~np.isnan(table.entries)
    part[:, table.order] = rng.permuted(np.arange(part.size).reshape(part.shape[::-1]) % _PARTS, axis=1).T
    return np.where(known & (known.sum(axis=0) > 1), part, -1)


def fit_ensemble(table: Table, encoding: Encoding, seed: int, workers: Workers, to_beat: float = np.inf) -> Learned:
    """`table` has its rows in the order of their ids, and none of them is empty.

    A large table's fit stops early, unfinished, if its check is no better than a rival's error `to_beat`.
    """
    rng, (height, width), square = np.random.default_rng(seed), table.entries.shape, encoding.width**2
    most, whole = int(min(_TRAINING[0], _TRAINING[1] / square)), table
    table = table.take(np.sort(rng.choice(height, most, replace=False))) if height > most else table
    part, n = _parts(table, rng), len(table.entries)
    size = int(np.clip(np.sqrt(n) / 2, 2, _MOST_COMPONENTS))
    affordable = _WORK / (_PER_FOLD * size * square * (height + 2 * _MIXTURE_STEPS * n))
    count = _PARTS if np.sum(part >= 0) < _TINY else int(np.clip(affordable, 1, _FOLDS))
    size = max(int(size * np.clip(affordable, 0.5, 1)), 2)
    early = int(np.clip(np.ceil(_ENOUGH * _PARTS / max(int(np.sum(part >= 0)), 1)), 1, count))

    def folds_of(encoding: Encoding, numbers: range) -> list[_Fold]:
        latent = encoding.encode(table.entries)
        return workers.map(lambda number: _Fold.of(table, encoding, latent, part == number), numbers)

    def mixtures_of(numbers: range) -> list[Mixture]:
        pairs = [(at, k) for at in numbers for k in range(_PER_FOLD)]
        found = workers.map(lambda pair: folds[pair[0]].mixture(size, np.random.default_rng([seed, *pair])), pairs)
        for at, (_, first), (_, second) in zip(numbers, found[::2], found[1::2], strict=True):
            folds[at].held = folds[at].held._replace(first=first, second=second)
        return [mixture for mixture, _ in found]

    def held_by(folds: list[_Fold]) -> Held:
        return Held.joined([fold.held for fold in folds])

    folds, straight = folds_of(encoding, range(early)), whole.encoding(0.0)
    others = folds_of(straight, range(early))
    if plain_loss(straight, held_by(others)) < _STRAIGHT * plain_loss(encoding, held_by(folds)):
        encoding, folds = straight, others
    members = mixtures_of(range(early)) if n >= _FEWEST_ROWS and width > 1 else []
    shares = best_shares(encoding, held_by(folds), _PER_FOLD * count) if members else np.ones(width)
    latent, limits = encoding.encode(table.entries), encoding.encode_limits(table.limits)
    if early < count and np.isfinite(to_beat):
        rough = checked(
            whole, Ensemble(encoding, [folds[0].gaussian, *members], shares, latent, limits), held_by(folds), 0
        )
        if rough.check and rough.check.error >= to_beat:
            return rough
    if shares.mean() > _NEARLY_PLAIN:
        members, shares = [], np.ones(width)
    elif early < count:
        folds += folds_of(encoding, range(early, count))
        members += mixtures_of(range(early, count))
        shares = best_shares(encoding, held_by(folds), len(members))

    starts = [(folds[0].gaussian, _FINAL_STEPS), *((each, 1) for each in members)]
    members = workers.map(lambda start: start[0].improved(latent, limits, encoding, start[1]), starts)
    ensemble = Ensemble(encoding, members, shares, latent, limits, workers.threads)
    return checked(whole, ensemble, held_by(folds), _FINAL_STEPS)
