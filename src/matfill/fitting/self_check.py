"""A fit's check of itself on held-out entries, and its retreat to the column's mean where that does as well."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.summary import Summary
from matfill.fitting.prepare.scaling import Units
from matfill.likelihoods.bernoulli import expit, moderation
from matfill.model.info import Check
from matfill.solvers.problem import HeldOut, Solution

_FEWEST = 8  # held-out entries on which a column is judged by itself; with fewer, it goes with all the others
_FLATTERY = 0.03  # of a column's squared error: what a fit gains by chance, and by not quite forgetting
_CLEAR_GAIN = 0.15  # about the chance error of such a share, from 60 entries


def _column_means(held: HeldOut, side: int, summary: Summary) -> Array:
    """Each held-out entry's column mean without it, or the mean of all if it is alone in its column."""
    n, mean = (each[held[side]] for each in (summary.count, summary.mean))
    return np.where(n > 1, (n * mean - held.value) / np.maximum(n - 1, 1), summary.pooled()[0])


def _losing(lines: Array, own: Array, trivial: Array, alone: Array) -> Array:
    """Of the columns that are judged `alone`, those in which the fit's squared errors are no less than the mean's.

    A few dozen entries tell that only roughly. So a loss is put down to chance if the column's share of explained
    error, drawn to the other columns' as far as those agree, is still a clear gain.
    """
    n, before, gain, squares = (
        np.bincount(lines, each, len(alone))[alone] for each in (None, trivial, trivial - own, (trivial - own) ** 2)
    )
    total = before + 1e-30
    drawn = shares = np.maximum(gain / total, -1)
    if len(shares) > 1:
        scatter = np.maximum(squares - gain**2 / n, 0) * n / total**2
        chance = np.minimum(scatter, np.median(scatter)) / n  # or one wild prediction would excuse itself
        between = max(np.var(shares, ddof=1) - chance.mean(), chance.mean() / 4) + 1e-30
        drawn = shares.mean() + (shares - shares.mean()) * between / (between + chance)
    return (shares <= _FLATTERY) & (drawn <= _CLEAR_GAIN)


def _variances(summary: Summary) -> Array:
    return np.where(summary.count > 2, summary.deviation, summary.pooled()[1]) ** 2 + 1e-30


def _as_means(solution: Solution, side: int, lost: Array, summary: Summary, logistic: bool) -> Solution:
    """With the `lost` lines of `side` the same in every cell, and as uncertain as their own values."""
    assert solution.beliefs is not None
    factors, beliefs, own = list(solution.factors), list(solution.beliefs), solution.beliefs[side]
    n, mean, variance = summary.count, summary.mean, _variances(summary)
    if logistic:
        share = (n * mean + 0.5) / (n + 1)
        mean, variance = np.log(share / (1 - share)), 1 / (share * (1 - share))
    factor, spread, noise = factors[side].copy(), own.spread.copy(), own.noise.copy()
    factor[lost] = spread[lost] = 0
    factor[lost, -side], spread[lost, 0] = mean[lost], (variance / n)[lost]
    if not logistic:
        noise[lost] = variance[lost] / solution.noise
    factors[side], beliefs[side] = factor, replace(own, spread=spread, noise=noise)

    def redone(held: HeldOut) -> HeldOut:
        lines = held[side]
        new = _column_means(held, side, summary), variance[lines] / n[lines], variance[lines]
        return HeldOut(*held[:3], *(np.where(lost[lines], *pair) for pair in zip(new, held[3:], strict=True)))

    held_out = {kind: held if kind == str(side) else redone(held) for kind, held in solution.held_out.items()}
    return replace(solution, factors=(factors[0], factors[1]), beliefs=(beliefs[0], beliefs[1]), held_out=held_out)


def self_check(
    solution: Solution, kind: str, side: int, summary: Summary, units: Units, logistic: bool, retreat: bool
) -> tuple[Solution, Check | None, Array]:
    """The solution to keep, its check on held-out entries of this `kind`, and which columns are left at their mean.

    `summary` is of the columns' standardised values, and the columns are `side` of the engine.
    """
    held, lost = solution.held_out.get(kind), np.zeros(len(summary.count), bool)
    if held is None or not len(held.value):
        return solution, None, lost
    predicted = expit(held.mean * moderation(held.doubt + solution.noise)) if logistic else held.mean
    own, trivial = ((held.value - each) ** 2 for each in (predicted, _column_means(held, side, summary)))
    if retreat:
        lines = held[side]
        alone = (np.bincount(lines, minlength=len(lost)) >= _FEWEST) & (units.own if units.side == side else False)
        lost[alone] = _losing(lines, own, trivial, alone)
        lost[~alone] = len(own) >= _FEWEST and np.sum((trivial - own)[~lost[lines]]) <= 0
        if lost.any():
            solution, own = _as_means(solution, side, lost, summary, logistic), np.where(lost[lines], trivial, own)
    standardised = bool(units.own.any())
    error, baseline = (float(np.sqrt(each.mean())) * (1 if standardised else units.typical) for each in (own, trivial))
    return solution, Check(error, baseline, len(own), standardised), lost
