"""The `bounds=` and `transform=` options, and the bounds that the data suggest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.engine.summary import Summary
from matfill.errors import InputError, show
from matfill.likelihoods.bernoulli import expit
from matfill.likelihoods.columns import LINKS, LOG, LOGIT, Link
from matfill.solvers.problem import HeldOut

_REPEATS = 3  # of an extreme, which measurements on an open scale rarely share
_EXPECTED = 3  # values beyond an extreme. If there were no limit, finding none of them would have a chance of 5%


def _per_column(option: Any, name: str, columns: pd.Index) -> list[tuple[Any, Any]]:
    """(slots, setting) for an option that is one setting or a mapping from column id to setting."""
    if not isinstance(option, Mapping):
        return [(slice(None), option)]
    for label in option:
        if label not in columns:
            raise InputError(f"`{name}=` names the column {show(label)}, which the data do not have")
    return [(columns.get_loc(label), setting) for label, setting in option.items()]


def is_auto(bounds: Any) -> bool:
    return isinstance(bounds, str) and bounds == "auto"


def requested_link(observations: Observations, bounds: Any, transform: Any) -> Link:
    """The link that the options ask for, with NaN for a bound that is left to the data."""
    columns = observations.col_ids
    size = len(columns) + 1 if transform is not None or isinstance(bounds, Mapping) else 1
    link = Link(1, np.zeros(size, np.int8), np.full(size, np.nan), np.full(size, np.nan))
    for slots, name in _per_column(transform, "transform", columns):
        if not isinstance(name, str | None) or (name or "identity") not in LINKS:
            raise InputError(f"`transform=` is 'log', 'logit', or a dict of these by column, not {name!r}")
        link.kind[slots] = list(LINKS).index(name or "identity")
    for slots, ends in _per_column(bounds, "bounds", columns):
        if not is_auto(ends):
            try:
                low, high = (None, None) if ends is None or ends is False else ends
                low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
            except (TypeError, ValueError):
                raise InputError(
                    f"`bounds=` is (low, high), None, 'auto', or a dict of these by column, not {ends!r}"
                ) from None
            if not low < high:
                raise InputError(f"the lower bound must be below the upper one, but `bounds=` has {ends!r}")
            link.low[slots], link.high[slots] = low, high

    if (logit := link.kind == LOGIT).any():  # shares, or else percentages
        top = np.zeros(size)
        np.maximum.at(top, observations.cols, observations.values)
        top[-1] = top[logit].max()
        link.low[logit & ~np.isfinite(link.low)] = 0
        link.high[:] = np.where(logit & ~np.isfinite(link.high), np.where(top > 1, 100, 1), link.high)
    link.low[(link.kind == LOG) & np.isnan(link.low)] = 0
    link.high[(link.kind == LOG) & np.isnan(link.high)] = np.inf
    return link


def _last_steps(held: HeldOut, group: Array, ends: Array) -> Array:
    """For each group, the distance from its end to the nearest other held-out value."""
    gap, steps = np.abs(ends[group] - held.value), np.full(len(ends), 1e300)
    np.minimum.at(steps, group, np.where(gap > 1e-5 * np.sqrt(held.noise), gap, 1e300))
    return steps


def _overshoot(held: HeldOut, group: Array, ends: Array, sign: int) -> Array:
    """For each group, the share of its held-out entries that the fit expects beyond its end, on the side of `sign`."""
    deviation = np.sqrt(held.noise + held.doubt) + 1e-300
    scores = np.clip(sign * (held.mean - ends[group]), -9 * deviation, 9 * deviation) / deviation
    beyond = expit(1.6 * scores + 0.07 * scores**3)  # the Gaussian distribution, to 0.0003
    return np.bincount(group, beyond, len(ends)) / np.maximum(np.bincount(group, minlength=len(ends)), 1)


def suggested_bounds(summary: Summary, own: Array, held: HeldOut | None, lines: Array) -> tuple[Array, Array]:
    """Bounds for each line and, last, for a new one. Lines that are not in units of their `own` share theirs.

    An extreme is a bound if values repeat it, and the fit expects several beyond it although there are none. Values
    without a sign stay so; and if the fit expects several below zero, they stay above the least that was seen.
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
        bounds.append(np.where(firm, ends, np.where(unsigned, 0, sign * np.inf))[group])
    return bounds[0], bounds[1]


def with_bounds(link: Link, side: int, size: int, lines: Array, suggested: tuple[Array, Array] | None) -> Link:
    """Settle the bounds that were left to the data. `suggested` are for `lines`, of the `size` ids of `side`."""
    ends = []
    for given, found, unbounded in zip(
        (link.low, link.high), suggested or (None, None), (-np.inf, np.inf), strict=True
    ):
        default = np.full(size + 1, unbounded if found is None else found[-1])
        if found is not None:
            default[lines] = found[:-1]
        ends.append(np.where(np.isnan(given), default, given))
    arrays = np.broadcast_to(link.kind, size + 1), *ends
    same = all((array == array[0]).all() for array in arrays)
    kind, low, high = (array[: 1 if same else None].copy() for array in arrays)
    return replace(link, side=side, kind=kind, low=low, high=high)
