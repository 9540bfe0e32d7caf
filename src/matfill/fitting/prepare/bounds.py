"""The bounds that the data suggest."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.summary import Summary
from matfill.likelihoods.columns import Columns
from matfill.likelihoods.transforms import expit
from matfill.solvers.solution import HeldOut

_REPEATS = 3  # of an extreme, which measurements on an open scale rarely share
_EXPECTED = 3  # values beyond an extreme. If there were no limit, finding none of them would have a chance of 5%
_CROSSING = 5  # lines, likewise. It is more, since their shared end is the best of many candidates


def _last_steps(held: HeldOut, group: Array, ends: Array) -> Array:
    """For each group, the distance from its end to the nearest other held-out value."""
    gap, steps = np.abs(ends[group] - held.value), np.full(len(ends), 1e300)
    np.minimum.at(steps, group, np.where(gap > 1e-5 * np.sqrt(held.noise), gap, 1e300))
    return steps


def _overshoot(held: HeldOut, group: Array, ends: Array, sign: int) -> Array:
    """For each group, the share of its held-out entries that the fit expects beyond its end, on the side of `sign`."""
    deviation = np.sqrt(held.noise + held.posterior_variance) + 1e-300
    scores = np.clip(sign * (held.mean - ends[group]), -9 * deviation, 9 * deviation) / deviation
    beyond = expit(scores * (1.6 + 0.07 * scores**2))  # the Gaussian distribution, to 0.0003
    return np.bincount(group, beyond, len(ends)) / np.maximum(np.bincount(group, minlength=len(ends)), 1)


def _shared_end(summary: Summary, held: HeldOut, lines: Array, sign: int) -> Array:
    """For each line, an end that many have in common, as percentages have 100; or infinity. Both are times `sign`.

    The candidate is the extreme that most lines come near, for each line that crosses it. It is an end if the fit
    expects several times as many lines to cross it as do. One line counts once, so its range never bounds another's.
    """
    near, far = (sign * each for each in (summary.high, summary.low)[::sign])
    ends = np.sort(near)
    short_of = np.searchsorted(ends, ends, "right")
    close = short_of - np.searchsorted(np.sort(near + summary.deviation), ends)
    crossing = np.searchsorted(np.sort(far), ends, "right") - short_of
    best = np.argmax(close / (1 + crossing))
    needed, within = _CROSSING * (1 + crossing[best]), near <= ends[best]
    if within.sum() < needed:
        return np.full(len(near), np.inf)
    expected = summary.count * _overshoot(held, lines, np.full(len(near), sign * ends[best]), sign)
    return np.where(within & (-np.expm1(-expected[within]).sum() >= needed), ends[best], np.inf)


def suggested_bounds(summary: Summary, own: Array, held: HeldOut | None, lines: Array) -> tuple[Array, Array]:
    """Bounds for each line and, last, for a new one. Lines that are not in units of their `own` share theirs.

    An extreme is a bound if values repeat it, and the fit expects several beyond it although there are none. Values
    without a sign stay so; and if the fit expects several below zero, they stay above the least that was seen.
    Lines that are left open may still have a `_shared_end`.
    `held` are held-out entries in the values' units, in the `lines` given. Without any, repeats alone make a bound.
    """
    group = np.append(np.where(own, np.arange(len(own)), len(own)), len(own))
    size, bounds = np.bincount(group[:-1], summary.count, len(group)), []
    for sign, extremes, ties in (-1, summary.low, summary.at_low), (1, summary.high, summary.at_high):
        ends = np.full(len(group), -np.inf)
        np.maximum.at(ends, group[:-1], sign * extremes)
        ends = sign * np.where(size > 0, ends, np.inf)
        firm = np.bincount(group[:-1], ties * (extremes == ends[group[:-1]]), len(group)) >= _REPEATS
        unsigned = (ends >= 0) & (sign < 0)
        if held is not None:
            beyond = ends + sign * _last_steps(held, group[lines], ends) / 4  # values come in steps
            firm &= size * _overshoot(held, group[lines], beyond, sign) >= _EXPECTED
            firm |= unsigned & (size * _overshoot(held, group[lines], np.zeros(len(ends)), sign) >= _EXPECTED)
        bound = np.where(firm, ends, np.where(unsigned, 0, sign * np.inf))[group]
        if held is not None and np.isinf(bound).any():
            shared = sign * _shared_end(summary, held, lines, sign)
            bound[:-1] = np.where(np.isinf(bound[:-1]), shared, bound[:-1])
        bounds.append(bound)
    return bounds[0], bounds[1]


def with_bounds(columns: Columns, side: int, size: int, lines: Array, suggested: tuple[Array, Array] | None) -> Columns:
    """Settle the bounds that were left to the data. `suggested` are for `lines`, of the `size` ids of `side`."""
    ends = []
    for given, found, unbounded in zip(
        (columns.low, columns.high), suggested or (None, None), (-np.inf, np.inf), strict=True
    ):
        default = np.full(size + 1, unbounded if found is None else found[-1])
        if found is not None:
            default[lines] = found[:-1]
        ends.append(np.where(np.isnan(given), default, given))
    arrays = np.broadcast_to(columns.kind, size + 1), *ends
    same = all((array == array[0]).all() for array in arrays)
    kind, low, high = (array[: 1 if same else None].copy() for array in arrays)
    return replace(columns, side=side, kind=kind, low=low, high=high)
