"""Fitting Gaussian mixtures to a table.

Each mixture is first fitted without a tenth of the known cells. So the members of the average also supply the held-out
errors that choose the margins and the members' shares, and that calibrate the intervals.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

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
_MOST_COMPONENTS = 16  # twice as many take longer, and fill no better even with 30,000 rows
_TRAINING = 30_000, 5e7  # the most rows to fit to, and the most of rows times squared latent columns
_WORK = 3e10  # rows times components times squared latent columns, over all passes: a few seconds on one core
_GAUSSIAN_STEPS, _MIXTURE_STEPS = 4, 3  # of EM. More steps overfit a mixture
_FINAL_STEPS, _SETTLED = 16, 1e-3  # the plain Gaussian's last steps end early once no covariance moves this much
_NEARLY_PLAIN = 0.9  # if the plain Gaussian has this share on average, the mixtures are not worth their time
_NO_GAIN = 0.999  # nor if a large table keeps this share of its error with them
_HEAD_START = 0.98  # a gain down to this share may only be that of the mixtures' further steps of EM
_CHECKED = 20_000  # held-out cells that calibrate


class _Budget(NamedTuple):
    """The `components` of each mixture, the `folds` in all, and the `early` ones on which choices are made."""

    components: int
    folds: int
    early: int

    @classmethod
    def of(cls, sample: Table, cells: int, height: int, width: int) -> _Budget:
        """For a `sample`, with this many `cells` to hide, of a latent table of this height and width."""
        n = len(sample.entries)
        size = int(np.clip(np.sqrt(n) / 2, 2, _MOST_COMPONENTS))
        affordable = _WORK / (_PER_FOLD * size * width**2 * (height + 2 * _MIXTURE_STEPS * n))
        folds = _PARTS if cells < _TINY else int(np.clip(affordable, 1, _FOLDS))
        early = int(np.clip(np.ceil(_ENOUGH * _PARTS / max(cells, 1)), 1, folds))
        return cls(max(int(size * np.clip(affordable, 0.5, 1)), 2), folds, early)


@dataclass
class _Fold:
    """The latent table without one part of its cells, and what was learned from it. `rows` are those of `held`."""

    latent: Array
    gaussian: Mixture
    start: Moments
    rows: Array
    held: Held
    mixtures: list[Mixture] = field(default_factory=list)


@dataclass
class _Trial:
    """Cross-validation of one encoding of a table, whose known cells each belong to a `part`."""

    table: Table
    encoding: Encoding
    part: Array
    workers: Workers
    folds: list[_Fold] = field(default_factory=list)

    @cached_property
    def latent(self) -> Array:
        return self.encoding.encode(self.table.entries)

    @cached_property
    def limits(self) -> Array | None:
        return self.encoding.encode_limits(self.table.limits)

    @property
    def held(self) -> Held:
        return Held.joined([fold.held for fold in self.folds])

    @property
    def mixtures(self) -> list[Mixture]:
        return [each for fold in self.folds for each in fold.mixtures]

    def add_folds(self, n: int) -> None:
        """Up to `n` in all, each with its plain Gaussian."""
        encoding, whole, limits = self.encoding, self.latent, self.limits

        def fold(number: int) -> _Fold:
            hidden = self.part == number
            latent = np.where(hidden[:, encoding.owner], np.nan, whole)
            gaussian = Mixture.independent(encoding).improved(latent, limits, encoding, _GAUSSIAN_STEPS)
            start = conditioned(stacked([gaussian], encoding), latent, limits, encoding)
            rows = np.flatnonzero(hidden.any(axis=1))[:: 1 + int(hidden.sum()) // _CHECKED]
            plain = Moments(*(each[rows] for each in start))
            return _Fold(latent, gaussian, start, rows, Held(self.table.entries[rows], hidden[rows], *[plain] * 3))

        self.folds += self.workers.map(fold, range(len(self.folds), n))

    def add_mixtures(self, size: int, seed: int) -> None:
        """To each fold that has none yet."""
        encoding, limits = self.encoding, self.limits

        def mixture(which: tuple[int, int]) -> tuple[Mixture, Moments]:
            fold = self.folds[which[0]]
            found = Mixture.clustered(fold.start, size, encoding, np.random.default_rng([seed, *which]))
            found = found.improved(fold.latent, limits, encoding, _MIXTURE_STEPS - 1)
            return found, self._held_moments(found, fold)

        bare = [at for at, fold in enumerate(self.folds) if not fold.mixtures]
        found = self.workers.map(mixture, [(at, k) for at in bare for k in range(_PER_FOLD)])
        for at, (first, a), (second, b) in zip(bare, found[::2], found[1::2], strict=True):
            fold = self.folds[at]
            fold.mixtures, fold.held = [first, second], fold.held._replace(first=a, second=b)

    def gains_little(self, shares: Array) -> bool:
        """Whether enough held-out cells show that the mixtures add next to nothing to the plain Gaussian.

        They started from it and took more steps. So in a close case it takes as many, and keeps them if it wins.
        """
        held, encoding = self.held, self.encoding
        if held.hidden.sum() < _CHECKED / 2:
            return False
        mixed = plain_loss(encoding, held._replace(plain=held.blended(encoding, shares)))
        if not _HEAD_START < (kept := mixed / (plain_loss(encoding, held) + 1e-300)) <= _NO_GAIN:
            return kept > _NO_GAIN
        further = self.workers.map(self._caught_up, self.folds)
        if little := mixed > _NO_GAIN * plain_loss(encoding, Held.joined([fold.held for fold in further])):
            self.folds = further
        return little

    def _caught_up(self, fold: _Fold) -> _Fold:
        gaussian = fold.gaussian.improved(fold.latent, self.limits, self.encoding, _MIXTURE_STEPS)
        return replace(fold, gaussian=gaussian, held=fold.held._replace(plain=self._held_moments(gaussian, fold)))

    def _held_moments(self, member: Mixture, fold: _Fold) -> Moments:
        limits = None if self.limits is None else self.limits[fold.rows]
        return conditioned(stacked([member], self.encoding), fold.latent[fold.rows], limits, self.encoding)

    def ensemble(self, members: list[Mixture], shares: Array) -> Ensemble:
        tailed = None if self.table.tailed is None else self.encoding.encode(self.table.tailed)
        return Ensemble(self.encoding, members, shares, self.latent, self.limits, self.workers.threads, tailed=tailed)

    def finished(self, mixtures: list[Mixture]) -> tuple[list[Mixture], int]:
        """The plain Gaussian and these mixtures, once they have seen all the cells, and the former's steps of EM."""

        def finish(member: Mixture) -> tuple[Mixture, int]:
            steps, most = 0, _FINAL_STEPS if member is self.folds[0].gaussian else 1
            while True:
                last, member, steps = member, member.improved(self.latent, self.limits, self.encoding, 1), steps + 1
                if steps == most or np.abs(member.covariance - last.covariance).max() < _SETTLED:
                    return member, steps

        found = self.workers.map(finish, [self.folds[0].gaussian, *mixtures])
        return [member for member, _ in found], found[0][1]


def _sample(table: Table, width: int, rng: np.random.Generator) -> Table:
    """The rows to fit to, given the number of latent columns."""
    height, most = len(table.entries), int(min(_TRAINING[0], _TRAINING[1] / width**2))
    return table.take(np.sort(rng.choice(height, most, replace=False))) if height > most else table


def _parts(table: Table, rng: np.random.Generator) -> Array:
    """For each known cell, which part it is in. A column with one cell keeps it."""
    part, known = np.empty(table.entries.shape, np.int8), ~np.isnan(table.entries)
    part[:, table.order] = rng.permuted(np.arange(part.size).reshape(part.shape[::-1]) % _PARTS, axis=1).T
    return np.where(known & (known.sum(axis=0) > 1), part, -1)


def _better_margins(curved: _Trial, straight: _Trial, folds: int) -> _Trial:
    if folds == 1:  # then each is a single task
        curved.workers.map(lambda trial: trial.add_folds(1), [curved, straight])
    for trial in curved, straight:
        trial.add_folds(folds)
    losses = [plain_loss(trial.encoding, trial.held) for trial in (curved, straight)]
    return straight if losses[1] < _STRAIGHT * losses[0] else curved


def fit_ensemble(table: Table, encoding: Encoding, seed: int, workers: Workers, to_beat: float = np.inf) -> Learned:
    """`table` has its rows in the order of their ids, and none of them is empty.

    A large table's fit stops early, unfinished, if its check is no better than a rival's error `to_beat`.
    """
    rng, (height, width) = np.random.default_rng(seed), table.entries.shape
    sample = _sample(table, encoding.width, rng)
    part = _parts(sample, rng)
    budget = _Budget.of(sample, int(np.sum(part >= 0)), height, encoding.width)
    curved, straight = (_Trial(sample, each, part, workers) for each in (encoding, table.encoding(0.0, workers)))
    trial, shares = _better_margins(curved, straight, budget.early), np.ones(width)

    if len(sample.entries) >= _FEWEST_ROWS and width > 1:
        trial.add_mixtures(budget.components, seed)
        shares = best_shares(trial.encoding, trial.held, _PER_FOLD * budget.folds)
    if budget.early < budget.folds and np.isfinite(to_beat):
        rough = checked(table, trial.ensemble([trial.folds[0].gaussian, *trial.mixtures], shares), trial.held, 0)
        if rough.check and rough.check.error >= to_beat:
            return rough

    if not (mixed := shares.mean() <= _NEARLY_PLAIN and not trial.gains_little(shares)):
        shares = np.ones(width)
    elif budget.early < budget.folds:
        trial.add_folds(budget.folds)
        trial.add_mixtures(budget.components, seed)
        shares = best_shares(trial.encoding, trial.held, len(trial.mixtures))
    members, steps = trial.finished(trial.mixtures if mixed else [])
    return checked(table, trial.ensemble(members, shares), trial.held, steps)
