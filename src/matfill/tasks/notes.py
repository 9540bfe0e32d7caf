"""Saying in words what a fit chose, and what it noticed in the values."""

import numpy as np

from matfill.data.observations import SIDES, Observations
from matfill.engine.summary import Summary
from matfill.errors import count, some
from matfill.model.links import Link
from matfill.tasks.solving import Solved


def describe_choices(solved: Solved, link: Link, row_wise: bool) -> list[str]:
    notes, tails = [], solved.tails
    for s, name in zip(solved.layout.sides, SIDES, strict=True):
        labels, lines, own = solved.ids[s], solved.layout.lines[s], solved.units.own[s]
        if own.all():
            notes.append(f"each {name} is in units of its own")
        elif own.any():
            notes.append(f"{count(int(own.sum()), name)} in other units than the rest: {some(labels[lines[own]], 3)}")
        if row_wise and (empty := len(labels) - len(lines)):
            notes.append(f"{count(empty, name)} without entries, predicted from features or else the prior")
    if np.isfinite([link.low, link.high]).any():
        ends, times = np.unique(np.column_stack([link.low, link.high]), axis=0, return_counts=True)
        low, high = ends[times.argmax()]
        if 2 * times.max() > times.sum() and np.isfinite([low, high]).any():
            notes.append(
                f"values stay between {low:g} and {high:g}" + f" in most {SIDES[link.side]}s" * (len(ends) > 1)
            )
        else:
            notes.append(f"each {SIDES[link.side]} has its own bounds")
    if tails:
        lines_with = count(int(np.isfinite(tails.start).sum()), SIDES[tails.side])
        notes.append(
            f"{lines_with} with the {'end' if tails.direction > 0 else 'start'} missing; "
            "intervals there are calibrated on such blocks"
        )
    return notes


def find_piles(observations: Observations, summary: Summary) -> tuple[list[float], list[str], list[str]]:
    """Extremes that many values share, notes on likely detection limits, and warnings of likely missing codes."""
    values, total = observations.values, int(summary.count.sum())
    piles, notes, warnings = [], [], []
    sample = values[:: 1 + len(values) // 50_000]
    for sign, ends, ties in (1, summary.high, summary.at_high), (-1, summary.low, summary.at_low):
        end = sign * np.max(sign * ends)
        size, rest = int(ties @ (ends == end)), sample[sample != end]
        if size < max(5, 0.005 * total) or len(rest) < 5:
            continue
        piles.append(float(end))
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
    return piles, notes, warnings
