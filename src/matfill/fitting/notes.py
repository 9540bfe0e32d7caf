"""Saying in words what a fit chose, and what it noticed in the values."""

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import SIDES
from matfill.engine.summary import Summary
from matfill.errors import count, some
from matfill.fitting.calibrating import Trust
from matfill.fitting.prepare.prepared import Prepared
from matfill.likelihoods.columns import Columns
from matfill.solvers.solution import Solution, Status

_MORE = "matfill.diagnose says more"
_JUDGED = 10  # lines on each side. A smaller matrix seldom has two entries for each degree of freedom
_FEW = 2  # entries for each degree of freedom of the lowest rank; with fewer, a learned rank says little
_FEWEST_ONES = 100  # values that must all be 1 before they look like clicks rather than a small example
_SAMPLE = 50_000  # values with which a pile is compared; all of them would have to be sorted
_PILE, _PILE_SHARE = 5, 0.005  # the fewest values in a pile, and their least share. Fewer tie by chance or rounding
_FEWEST_OTHERS = 5  # values outside the pile, whose range its distance is measured in
# A limit of detection holds this share of the values, and this many times what a typical value does. The second keeps
# the ends of a rating scale from passing for one.
_LIMIT_SHARE, _LIMIT_EXCESS = 0.02, 10
_LEVELS = 12  # a column that repeats no more values than this holds answers or grades, and no measurements


def _of_bounds(columns: Columns) -> list[str]:
    """The bounds of all values, or else the commonest upper bound, if several columns have it."""
    low, high = columns.low[0], columns.high[0]
    if len(columns.kind) > 1:
        ends, sharing = np.unique(columns.high[:-1][np.isfinite(columns.high[:-1])], return_counts=True)
        if sharing.max(initial=0) < 2:
            return []
        return [f"values are at most {ends[sharing.argmax()]:g} in {count(int(sharing.max()), SIDES[columns.side])}"]
    if np.isfinite([low, high]).all():
        return [f"values stay between {low:g} and {high:g}"]
    return [f"values are at {word} {end:g}" for word, end in (("least", low), ("most", high)) if np.isfinite(end)]


def describe_choices(prepared: Prepared, trust: Trust) -> list[str]:
    notes, axes, own, columns = [], prepared.axes, prepared.scaling.own, trust.columns
    for s, name in zip(axes.sides, SIDES, strict=True):
        labels, lines = axes.ids[s], axes.lines[s]
        if s == prepared.scaling.side and own.any() and not own.all():
            listed = some(labels[np.sort(lines[own])], 3)
            notes.append(f"{count(int(own.sum()), name)} on a different scale from the rest: {listed}")
        if s == axes.columns and (lost := trust.at_mean).any():
            which = "every column" if lost.all() else some(labels[np.sort(lines[lost])], 8)
            notes.append(f"filled with the column's mean, since the fit did no better on held-out entries: {which}")
        if prepared.plan.structure.coupling and (empty := len(labels) - len(lines)):
            notes.append(f"{count(empty, name)} without entries, predicted from features or else the prior")
    notes += _of_bounds(columns)
    if trust.suspects and len(weight := trust.suspects.weight) and weight.min() < 1:
        fate = f"{np.sum(weight < 1):,} " + ("with less weight" if weight.all() else "left out")
        notes.append(f"{count(len(weight), 'entry is', 'entries are')} far from the fit: {fate}. See `suspects`")
    if dropout := prepared.dropout:
        lines_with = count(int(np.isfinite(dropout.start).sum()), SIDES[dropout.side])
        notes.append(
            f"{lines_with} with the {'end' if dropout.direction > 0 else 'start'} missing; "
            "intervals there are calibrated on such blocks"
        )
    return notes


def undetermined(prepared: Prepared, solution: Solution) -> list[str]:
    """Warnings, from the cheap checks of whether the entries can determine the answer at all.

    Features and subspaces join rows without entries, so these checks do not apply to them.
    """
    plan, shape, found = prepared.plan, (len(prepared.counts[0]), len(prepared.counts[1])), []
    judged = plan.learns_prior or (solution.status == Status.CONVERGED and not solution.certificate)
    if not (plan.check and judged and (coupling := plan.structure.coupling)) or any(plan.features) or min(shape) < 2:
        return []
    if prepared.blocks:
        found.append(
            f"the entries fall into {len(set(prepared.blocks[0].tolist()) - {0}):,} disconnected blocks, so the data "
            f"cannot determine the cells between them, which get their column's mean. {_MORE}"
        )
    entries, rank = int(prepared.counts[0].sum()) // (2 if coupling.tied else 1), plan.rank or coupling.step
    freedom = coupling.at(rank).freedom(shape)
    if (plan.rank and not plan.penalty and entries < freedom) or (
        plan.rank is None and min(shape) >= _JUDGED and entries < _FEW * freedom
    ):
        size = f"{count(entries, 'entry', 'entries')} are too few for the {freedom:,} degrees of freedom of rank {rank}"
        found.append(f"{size}, so the data cannot determine the answer, and the prior fills in. {_MORE}")
    return found


def _typical_ties(values: Array) -> float:
    return np.unique(values, return_counts=True)[1].mean()


def _is_limit(end: float, values: Array, cols: Array) -> bool:
    """Whether measurements pile up at `end`, in several columns and far more than at those columns' other values."""
    order = np.lexsort([values, cols])
    values, (_, cols, sizes) = values[order], np.unique(cols[order], return_inverse=True, return_counts=True)
    distinct = np.bincount(cols, np.r_[True, (np.diff(values) != 0) | (np.diff(cols) != 0)])
    piled = (np.bincount(cols, values == end) > 0) & (distinct > np.minimum(_LEVELS, sizes / 2))
    if end == 0:  # among whole numbers, that is a count like any other
        piled &= np.bincount(cols, values % 1 != 0) > 0
    rest = values[piled[cols] & (values != end)]
    size = np.sum(piled[cols]) - len(rest)
    if piled.sum() < 2 or len(rest) < _FEWEST_OTHERS:
        return False
    return bool(size > _LIMIT_SHARE * len(values) and size > _LIMIT_EXCESS * _typical_ties(rest))


def find_piles(values: Array, cols: Array, shape: tuple[int, int], summary: Summary) -> tuple[list[str], list[str]]:
    """Of extremes that many values share: notes on likely detection limits, and warnings of likely missing codes.

    `cols` has each value's column.
    """
    total = int(summary.count.sum())
    notes, warnings = [], []
    cells = np.prod(shape, dtype=float)
    if summary.low.min() == summary.high.max() == 1 and _FEWEST_ONES <= total < cells / 2:
        warnings.append("every value is 1, so every fill is 1. Clicks or purchases alone need a model of their own")
    sample, cols = (each[:: 1 + len(values) // _SAMPLE] for each in (values, cols))
    for sign, ends, ties in (1, summary.high, summary.at_high), (-1, summary.low, summary.at_low):
        end = sign * np.max(sign * ends)
        size, rest = int(ties @ (ends == end)), sample[(sample != end) & np.isin(cols, cols[sample == end])]
        shared = np.sum(ends == end) >= 2  # or it is one column's range
        if size < max(_PILE, _PILE_SHARE * total) or len(rest) < _FEWEST_OTHERS or not shared:
            continue
        nearest = sign * np.max(sign * rest)
        found = f"{count(size, 'value')} ({size / total:.1%}) are exactly {end:g}"
        if abs(end - nearest) > max(np.ptp(rest), 0) > 0 and size < total / 2:
            warnings.append(
                f"{found}, far from all others. If that stands for a missing value, "
                "name it with `missing=` or make it NaN"
            )
        elif size > _LIMIT_SHARE * total and _is_limit(end, sample, cols):
            notes.append(f"{found}, which may be a limit of detection; they are fitted as they are")
    return notes, warnings
