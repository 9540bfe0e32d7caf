"""A fit's check of itself on held-out entries, and its retreat to the column's mean where that does as well."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.summary import Summary
from matfill.fitting.prepare.prepared import Prepared
from matfill.fitting.refits import flattery
from matfill.likelihoods.columns import Columns
from matfill.model.info import Check
from matfill.solvers.solution import HeldOut, Solution

_FEWEST = 8  # held-out entries on which a column is judged by itself; with fewer, it goes with all the others
_FLATTERY = 0.03  # of a column's squared error: what a fit gains by chance, and by not quite forgetting
_CLEAR_GAIN = 0.15  # about the chance error of such a share, from 60 entries


def _column_means(held: HeldOut, side: int, summary: Summary) -> Array:
    """Each held-out entry's column mean without it, or the mean of all if it is alone in its column."""
    n, mean = (each[held[side]] for each in (summary.count, summary.mean))
    return np.where(n > 1, (n * mean - held.value) / np.maximum(n - 1, 1), summary.pooled()[0])


def losing(lines: Array, own: Array, trivial: Array, alone: Array) -> Array:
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


def _as_means(solution: Solution, side: int, lost: Array, summary: Summary, columns: Columns) -> Solution:
    """With the `lost` lines of `side` the same in every cell, and as uncertain as their own values."""
    assert solution.uncertainty is not None
    factors, uncertainty, own = list(solution.factors), list(solution.uncertainty), solution.uncertainty[side]
    n, mean, variance = summary.count, summary.mean, _variances(summary)
    if not (likelihood := columns.likelihood).learns_noise:
        mean = columns.transformed(likelihood.constant(mean, n), np.full(len(n), -1))
        variance = likelihood.noise(mean)
    factor, packed_cov, noise = factors[side].copy(), own.packed_cov.copy(), own.noise.copy()
    factor[lost] = packed_cov[lost] = 0
    factor[lost, -side], packed_cov[lost, 0] = mean[lost], (variance / n)[lost]
    if likelihood.learns_noise:
        noise[lost] = variance[lost] / solution.noise
    factors[side], uncertainty[side] = factor, replace(own, packed_cov=packed_cov, noise=noise)

    def redone(held: HeldOut) -> HeldOut:
        lines = held[side]
        new = _column_means(held, side, summary), variance[lines] / n[lines], variance[lines]
        return HeldOut(*held[:3], *(np.where(lost[lines], *pair) for pair in zip(new, held[3:], strict=True)))

    held_out = {kind: held if kind == str(side) else redone(held) for kind, held in solution.held_out.items()}
    return replace(
        solution, factors=(factors[0], factors[1]), uncertainty=(uncertainty[0], uncertainty[1]), held_out=held_out
    )


def _errors(held: HeldOut, prepared: Prepared, solution: Solution, summary: Summary) -> Pair:
    """The squared errors of the fit, and of the column's mean."""
    plan, predicted = prepared.plan, held.mean
    if not plan.likelihood.learns_noise:
        estimate = plan.likelihood.moderated(held.mean, held.posterior_variance + solution.noise)
        predicted = plan.columns.values(estimate.copy(), *prepared.axes.cells(held.rows, held.cols))
    return (held.value - predicted) ** 2, (held.value - _column_means(held, prepared.axes.columns, summary)) ** 2


def _like_the_holes(prepared: Prepared, solution: Solution) -> tuple[HeldOut, HeldOut]:
    """The held-out entries on which to judge each column, and those that are like most of the holes."""
    scattered, ends, dropout = solution.held_out["scattered"], solution.held_out.get("dropout"), prepared.dropout
    if not (ends and dropout and dropout.share > 0.5 and len(ends.value)):
        return scattered, scattered
    if dropout.side == 1:  # these ends were made up in columns that have none
        return scattered, ends
    side = prepared.axes.columns
    rest = scattered.without(np.isin(scattered[side], ends[side]))
    return HeldOut(*map(np.concatenate, zip(ends, rest, strict=True))), ends


def _unflattered(prepared: Prepared, solution: Solution) -> Solution:
    held = solution.held_out["scattered"]
    mean = held.mean + (flattery(prepared, held) - 1) * (held.mean - held.value)
    return replace(solution, held_out=solution.held_out | {"scattered": held._replace(mean=mean)})


def self_check(prepared: Prepared, solution: Solution, summary: Summary) -> tuple[Solution, Check | None, Array]:
    """The solution to keep, its check on held-out entries, and which columns are left at their mean.

    `summary` is of the columns.
    """
    plan, scaling, side = prepared.plan, prepared.scaling, prepared.axes.columns
    lost = np.zeros(len(prepared.counts[side]), bool)
    if "scattered" not in solution.held_out or not len(solution.held_out["scattered"].value):
        return solution, None, lost
    judged = _like_the_holes(prepared, solution)[0]
    if plan.offsets and plan.rank is None and not plan.mirror:
        lines, (own, trivial) = judged[side], _errors(judged, prepared, solution, summary)
        alone = (np.bincount(lines, minlength=len(lost)) >= _FEWEST) & (scaling.own if scaling.side == side else False)
        lost[alone] = losing(lines, own, trivial, alone)
        gains = (trivial - own)[~lost[lines]]
        lost[~alone] = len(gains) >= _FEWEST and gains.sum() <= 0
    honest = solution if lost.all() else _unflattered(prepared, solution)
    # A trial fit's error is compared with that of a table's mixtures, which are not refitted either.
    solution, reported = honest, _like_the_holes(prepared, honest if plan.check else solution)[1]
    own, trivial = _errors(reported, prepared, solution, summary)
    standardised = bool(scaling.own.any())
    error, baseline = (
        float(np.sqrt(each.mean())) * (1 if standardised else scaling.typical)
        for each in (np.where(lost[reported[side]], trivial, own), trivial)
    )
    solution = _as_means(solution, side, lost, summary, plan.columns) if lost.any() else solution
    return solution, Check(error, baseline, len(own), standardised), lost
