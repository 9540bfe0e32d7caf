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
from matfill.model.links import LINKS, LOG, LOGIT, Link


def _per_column(option: Any, name: str, columns: pd.Index) -> list[tuple[Any, Any]]:
    """(slots, setting) for an option that is one setting or a mapping from column id to setting."""
    if not isinstance(option, Mapping):
        return [(slice(None), option)]
    for label in option:
        if label not in columns:
            raise InputError(f"`{name}=` names the column {show(label)}, which the data do not have")
    return [(columns.get_loc(label), setting) for label, setting in option.items()]


def _is_auto(bounds: Any) -> bool:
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
        if not _is_auto(ends):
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


def _ends(low: Array, high: Array, at_low: Array, at_high: Array, crowded: Array) -> tuple[Array, Array]:
    """Bounds for groups of values with these extremes. `crowded` says, for each end, whether values pile up near it."""
    scale = (low == np.rint(low)) & (high == np.rint(high)) & (low >= 0) & (high <= 10) & (at_low + at_high > 2)
    floor = np.where(scale | (at_low > 2), low, np.where(low >= 0, 0, np.where(crowded[0], low, -np.inf)))
    cap = np.where((low >= 0) & (high <= 100), np.where(high <= 1, 1, 100), np.where(crowded[1], high, np.inf))
    return floor, np.where(scale | (at_high > 2), high, cap)


def suggested_bounds(summary: Summary, own: Array) -> tuple[Array, Array]:
    """Bounds for each line and, last, for a new one. Lines that are not in units of their `own` share theirs.

    An extreme is a bound if values repeat it or crowd against it. Otherwise, values without a sign
    stay so, and shares and percentages stay within 1 or 100.
    """
    low, high = _ends(summary.low, summary.high, summary.at_low, summary.at_high, np.zeros(2, bool))
    shared = np.array([-np.inf, np.inf])
    if not own.all():
        lows, highs = summary.low[~own], summary.high[~own]
        least, most = lows.min(), highs.max()
        near = 0.05 * (most - least)
        crowded = np.array([np.mean(lows <= least + near), np.mean(highs >= most - near)]) * (len(lows) >= 10) > 0.75
        shared[:] = _ends(
            least, most, summary.at_low[~own] @ (lows == least), summary.at_high[~own] @ (highs == most), crowded
        )
    return np.append(np.where(own, low, shared[0]), shared[0]), np.append(np.where(own, high, shared[1]), shared[1])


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
