"""Choosing entries to hold out. No cell is ever on both sides of a split."""

from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.dropout import Dropout, find_dropout
from matfill.data.observations import Observations
from matfill.errors import InputError, some
from matfill.fitting.series.axis import TimeAxis, time_axis
from matfill.fitting.tables.choosing import is_panel
from matfill.fitting.tables.table import censored_holes
from matfill.frames.containers import take_observations
from matfill.frames.sheet import Sheet, from_frame, is_frame
from matfill.frames.vectors import times
from matfill.report import columns
from matfill.series import holes

SPLITS = "auto", "entry", "gap", "blackout", "block", "row", "col", "time"
_IN_TIME = "entry", "gap", "blackout", "block"  # the splits that stand for `holes.KINDS`


def _cells(observations: Observations) -> tuple[int, Array]:
    """The number of cells, and each entry's, which depends on neither the order of the entries nor that of the ids.

    Where rows and columns are the same things, a cell and its mirror image are one.
    """
    first, second = observations.ids
    rows = np.argsort(ids.order(first))[observations.rows]
    cols = np.argsort(ids.order(second))[observations.cols]
    if len(first) == len(second) and first.isin(second).all():
        rows, cols = np.minimum(rows, cols), np.maximum(rows, cols)
    cells, of_entry = np.unique(ids.cell_keys(rows, cols, len(second)), return_inverse=True)
    return len(cells), of_entry


def _some(n: int, share: float, rng: np.random.Generator) -> Array:
    return rng.permutation(n) < round(share * n)


def _blocks(observations: Observations, share: float, dropout: Dropout | None, rng: np.random.Generator) -> Array:
    """Tails like the real ones; if there are none, the last part of twice `share` of the rows."""
    side, direction = (dropout.side, dropout.direction) if dropout else (0, 1)
    n, length = observations.shape[side], observations.shape[1 - side]
    starts = dropout.start[np.isfinite(dropout.start)] if dropout else np.array([length * (1 - max(share, 0.5))])
    chosen = _some(n, max(min(2 * share, 0.6), 1 / n), rng)
    return Dropout(side, direction, np.where(chosen, rng.choice(starts, n), np.inf)).contains(
        observations.rows, observations.cols
    )


def _where_holes_are(
    observations: Observations, share: float, dropout: Dropout, rng: np.random.Generator
) -> tuple[Array, str]:
    """For a table with missing ends, in which no column stands for another: entries of each column that has holes.

    A column whose end is missing loses the entries next to it. The split is named after the commoner kind.
    """
    cols, width = observations.cols, observations.shape[1]
    if dropout.side:
        places = pd.Series(dropout.direction * observations.rows).groupby(cols).rank(method="dense", pct=True)
        ends = np.isfinite(dropout.start)[cols] & (places.to_numpy() > 1 - share)
    else:
        ends = _blocks(observations, share, dropout, rng)
    cells, cell = _cells(observations)
    untested = (columns.missing(observations) > 0) & (np.bincount(cols, ends, width) == 0)
    scattered = untested[cols] & _some(cells, share, rng)[cell]
    return (np.bincount(cell, ends | scattered) > 0)[cell], "block" if ends.sum() >= scattered.sum() else "entry"


def entry_times(observations: Observations, time: Any, sheet: Sheet | None, weights: Any) -> Array:
    """From one time for each entry, or from the name of a column of the long table that the entries came from."""
    if isinstance(time, str):
        if sheet is None or observations.names[2] is None:
            raise InputError("`time=` can name a column only in a long table with a header")
        entered = ~np.isnan(sheet.find(observations.names[2], "value").numbers())
        if weights is not None:
            entered &= (
                np.asarray(
                    sheet.find(weights, "weights").numbers()
                    if isinstance(weights, str)
                    else ids.aligned(weights, sheet.index, "weights")
                )
                > 0
            )
        time = sheet.find(time, "time").labels()[entered]
    elif sheet is not None:
        time = ids.aligned(time, sheet.index, "time")
    if np.size(time) != len(observations):
        raise InputError(f"`time=` has {np.size(time):,} values for {len(observations):,} entries")
    return times(time, len(observations), observations.place)


def take_timed(data: Any, time: Any, options: dict[str, Any]) -> tuple[Observations, Array | None]:
    """`take_observations`, and the entries' times if `time` is given.

    `censored=` is settled here, or else the fit would take held-out cells to lie below the limit too.
    """
    weights = options.get("weights")
    observations = censored_holes(take_observations(data, options), options.pop("censored", None))
    if time is None:
        return observations, None
    return observations, entry_times(observations, time, from_frame(data) if is_frame(data) else None, weights)


def axis_of(observations: Observations, options: dict[str, Any]) -> TimeAxis | None:
    """The time axis that the data or the options state, whether or not the fit will use it."""
    return time_axis(observations, options.get("ordered"), options.get("period"))


def _in_time(
    observations: Observations, axis: TimeAxis, split: str, share: float, rng: np.random.Generator
) -> tuple[Array, str]:
    """With "auto", the split is named after the commonest kind of hole."""
    series = axis.series(observations)
    known = np.zeros(series.shape, bool)
    known[series.rows, series.cols] = True
    order = ids.order(series.col_ids)
    wanted = holes.shares(known := known[:, order])
    if split != "auto" or not wanted.any():
        wanted = np.eye(len(wanted))[_IN_TIME.index("entry" if split == "auto" else split)]
    hidden = holes.hidden(known, share * wanted, rng)
    return hidden[series.rows, np.argsort(order)[series.cols]], _IN_TIME[wanted.argmax()]


def held_out(
    observations: Observations,
    split: str,
    share: float,
    time: Array | None,
    rng: np.random.Generator,
    axis: TimeAxis | None = None,
) -> tuple[Array, str]:
    """A mask over the entries, and the split that was made."""
    if split not in SPLITS:
        raise InputError(f"`split=` is one of {some(SPLITS, 8)}, not {split!r}")
    if axis and time is None and split in ("auto", *_IN_TIME[1:]):
        return _in_time(observations, axis, split, share, rng)
    if split in ("gap", "blackout"):
        raise InputError(f"`split={split}` needs a time axis: dates as ids, or `ordered=`")
    if axis and time is None and split == "time":
        time = axis.place[(observations.rows, observations.cols)[axis.side]]
    dropout = find_dropout(observations) if split in ("auto", "block") else None
    if split == "auto" and time is None and dropout and not is_panel(observations, dropout):
        return _where_holes_are(observations, share, dropout, rng)
    split = split if split != "auto" else "time" if time is not None else "block" if dropout else "entry"
    cells, cell = _cells(observations)
    if split == "entry":
        return _some(cells, share, rng)[cell], split
    if split == "block":
        held = _blocks(observations, share, dropout, rng)
    elif split == "time":
        moment = observations.cols if time is None else np.unique(time, return_inverse=True)[1]
        held = moment > np.quantile(moment, 1 - share, method="lower")
        # A cell that was measured early is known, so its later measurements are no test.
        return (np.bincount(cell, ~held) == 0)[cell], split
    else:
        side = int(split == "col")
        held = _some(observations.shape[side], share, rng)[np.argsort(ids.order(observations.ids[side]))][
            (observations.rows, observations.cols)[side]
        ]
    return (np.bincount(cell, held) > 0)[cell], split
