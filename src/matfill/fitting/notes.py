"""Saying in words what a fit chose, and what it noticed in the values."""

import numpy as np

from matfill.data.observations import SIDES, Observations
from matfill.engine.summary import Summary
from matfill.errors import count, some
from matfill.fitting.solving import Solved
from matfill.likelihoods.columns import Link


def describe_choices(solved: Solved, link: Link, row_wise: bool) -> list[str]:
    notes, tails = [], solved.tails
    for s, name in zip(solved.layout.sides, SIDES, strict=True):
        labels, lines, own = solved.ids[s], solved.layout.lines[s], solved.units.own
        if s == solved.units.side and own.any() and not own.all():
            notes.append(
                f"{count(int(own.sum()), name)} in other units than the rest: {some(labels[np.sort(lines[own])], 3)}"
            )
        if name == "column" and (lost := solved.at_mean).any():
            which = "every column" if lost.all() else some(labels[np.sort(lines[lost])], 8)
            notes.append(f"filled with the column's mean, since the fit did no better on held-out entries: {which}")
        if row_wise and (empty := len(labels) - len(lines)):
            notes.append(f"{count(empty, name)} without entries, predicted from features or else the prior")
    if len(link.kind) == 1 and np.isfinite([link.low, link.high]).any():
        notes.append(f"values stay between {link.low[0]:g} and {link.high[0]:g}")
    if solved.suspects and len(weight := solved.suspects.weight) and weight.min() < 1:
        fate = f"{np.sum(weight < 1):,} " + ("with less weight" if weight.all() else "left out")
        notes.append(f"{count(len(weight), 'entry is', 'entries are')} far from the fit: {fate}. See `suspects`")
    if tails:
        lines_with = count(int(np.isfinite(tails.start).sum()), SIDES[tails.side])
        notes.append(
            f"{lines_with} with the {'end' if tails.direction > 0 else 'start'} missing; "
            "intervals there are calibrated on such blocks"
        )
    return notes


def find_piles(observations: Observations, summary: Summary) -> tuple[list[str], list[str]]:
    """Of extremes that many values share: notes on likely detection limits, and warnings of likely missing codes."""
    values, total = observations.values, int(summary.count.sum())
    notes, warnings = [], []
    if summary.low.min() == summary.high.max() == 1 and 100 <= total < np.prod(observations.shape, dtype=float) / 2:
        warnings.append("every value is 1, so every fill is 1. Clicks or purchases alone need a model of their own")
    sample = values[:: 1 + len(values) // 50_000]
    for sign, ends, ties in (1, summary.high, summary.at_high), (-1, summary.low, summary.at_low):
        end = sign * np.max(sign * ends)
        size, rest = int(ties @ (ends == end)), sample[sample != end]
        if size < max(5, 0.005 * total) or len(rest) < 5 or np.sum(ends == end) < 2:  # or it is one column's range
            continue
        nearest, found = (
            sign * np.max(sign * rest),
            f"{count(size, 'value')} ({size / total:.1%}) are exactly {end:g}",
        )
        if abs(end - nearest) > max(np.ptp(rest), 0) > 0 and size < total / 2:
            warnings.append(
                f"{found}, far from all others. If that stands for a missing value, "
                "name it with `missing=` or make it NaN"
            )
        elif size > 0.02 * total and size / total > 10 * np.unique(rest, return_counts=True)[1].mean() / len(sample):
            notes.append(f"{found}, which may be a limit of detection; they are fitted as they are")
    return notes, warnings
