"""Whether the rows or the columns are a time axis."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import SIDES, Observations
from matfill.errors import InputError, show
from matfill.model.records import Withheld
from matfill.model.series_posterior import by_step
from matfill.model.table_model import as_table
from matfill.series.baselines import neighbourliness
from matfill.series.clock import Clock, Steps, is_dated

type Obstacles = tuple[str | None, str | None]  # the options that rule out time along the rows, and the columns
NAMES = "rows", "cols"
_FEWEST_STEPS = 4
_DENSE = 0.03  # the least share of known cells. Sparser entries, such as purchases by day, are no series
_APART = 0.2  # with a smaller share, sensors may each report at times of their own, which are then rounded
_ALIKE, _LONG_ENOUGH = 0.8, 20  # the `neighbourliness` that gets a note, and the fewest steps for one
_CORNER = 2**16  # cells that are looked at


@dataclass(frozen=True)
class TimeAxis:
    """`place` is each id's position among the `steps`. `periods` are in steps, and None leaves them to the data."""

    side: int
    clock: Clock
    steps: Steps
    place: Array
    periods: list[float] | None = None

    def series(self, observations: Observations) -> Observations:
        return by_step(observations, self.side, self.place)


def time_axis(
    observations: Observations,
    ordered: Any,
    period: Any,
    withheld: Withheld | None = None,
    obstacles: Obstacles = (None, None),
) -> TimeAxis | None:
    """What `ordered=` names, dates state, or `hide=` implies."""
    if ordered is False and period is None:
        return None
    if ordered is not None and not (isinstance(ordered, str) and ordered in NAMES):
        problem = "does not go with `period=`" if ordered is False else f"is 'rows', 'cols' or False, not {ordered!r}"
        raise InputError(f"this `ordered=` {problem}")
    asked = "ordered" if ordered else "period" if period is not None else None
    side = NAMES.index(ordered) if ordered else _implied_side(observations, withheld)
    if side is None:
        if asked:
            raise InputError("`period=` needs a time axis: dates as ids, or `ordered=`")
        return None
    found = f"`{obstacles[side]}=` is given" if obstacles[side] else _axis(observations, side, period)
    if isinstance(found, str) and asked:
        raise InputError(f"`{asked}=` asks for a model of time, but {found}")
    return None if isinstance(found, str) else found


def _axis(observations: Observations, side: int, period: Any) -> TimeAxis | str:
    """Or why there is none."""
    labels, cells = observations.ids[side], (observations.rows, observations.cols)
    if side and observations.labelled.any():
        return "the columns hold labels or dates, so they are variables and not times"
    if min(np.count_nonzero(np.bincount(cells[side])), np.bincount(cells[1 - side]).max()) < _FEWEST_STEPS:
        return f"no series has {_FEWEST_STEPS} values"
    clock, width = Clock.of(labels), np.count_nonzero(np.bincount(cells[1 - side]))
    if clock.labels is not None and observations.names[2] is not None:
        return f"ids such as {show(labels[0])} have no known order in a long table. Use numbers or dates"
    steps, place = clock.steps(labels)
    if len(observations) < _APART * len(steps.times) * width:
        order = np.lexsort([place[cells[side]], cells[1 - side]])
        pauses = np.diff(steps.times[place[cells[side][order]]])[np.diff(cells[1 - side][order]) == 0]
        if (steps.times % 1 > 1e-6).any() and len(pauses) and (usual := np.median(pauses) / 2) > 1:
            clock = clock.coarser(float(usual))
            steps, place = clock.steps(labels)
    if len(observations) < _DENSE * len(steps.times) * width or len(steps.times) < _FEWEST_STEPS:
        return f"under {_DENSE:.0%} of the cells are known, too few to be series"
    return TimeAxis(side, clock, steps, place, _periods(period, clock, np.ptp(steps.times) + 1))


def _periods(period: Any, clock: Clock, span: float) -> list[float] | None:
    if period is None or period is False:
        return None if period is None else []
    found = []
    for each in period if isinstance(period, (list, tuple)) else [period]:
        steps = float(each) if isinstance(each, numbers.Real) else clock.length(each)
        if not 2 <= steps <= span:
            raise InputError(
                f"`period=` is a number of steps from 2 to {span:.0f}, a duration as long, such as '7D', or False; "
                f"not {each!r}"
            )
        found.append(steps)
    return sorted(found)


def _implied_side(observations: Observations, withheld: Withheld | None) -> int | None:
    sides = [side for side in (0, 1) if is_dated(observations.ids[side])]
    single = observations.shape[1] == 1 and not observations.labelled.any()
    if not sides and single and ids.kind(observations.row_ids) == "numbers":
        return 0  # the order is all that a single series has
    if sides or withheld is None:
        return sides[0] if len(sides) == 1 else None
    sides = [side for side in (0, 1) if _covers_ends(observations, withheld, side)]
    return min(sides, key=lambda side: _typical_change(_corner(observations, side))) if sides else None


def _covers_ends(observations: Observations, withheld: Withheld, side: int) -> bool:
    """Whether each series with withheld cells has known ones, and all before those."""
    if observations.shape[side] < _FEWEST_STEPS:
        return False
    cells, hidden = (observations.rows, observations.cols), (withheld.rows, withheld.cols)
    times, last = (
        Clock.of(labels := observations.ids[side]).times(labels),
        np.full(observations.shape[1 - side], -np.inf),
    )
    np.maximum.at(last, cells[1 - side], times[cells[side]])
    last = last[hidden[1 - side]]
    return bool(np.all((times[hidden[side]] > last) & np.isfinite(last)))


def _typical_change(series: Array) -> float:
    """A unit changes less from year to year than from the next unit, even if the units are listed by size."""
    changes = np.abs(np.diff(series, axis=0))
    return np.inf if np.isnan(changes).all() else float(np.nanmedian(changes))


def _corner(observations: Observations, side: int) -> Array:
    """A corner of the matrix, with one side in order along the rows."""
    labels, shape = observations.ids[side], [0, 0]
    shape[side] = min(len(labels), int(_CORNER**0.6))
    shape[1 - side] = min(observations.shape[1 - side], _CORNER // shape[side])
    if not (corner := (observations.rows < shape[0]) & (observations.cols < shape[1])).any():
        return np.zeros((0, 0))
    part = observations.take(corner)
    table = as_table(Observations.from_positions(part.rows, part.cols, part.values, (shape[0], shape[1])))[0]
    order = ids.order(labels[: shape[side]]) if ids.kind(labels) != "text" else slice(None)
    return (table.T if side else table)[order]


def order_notes(observations: Observations, obstacles: Obstacles) -> list[str]:
    """For a fit without a time axis, where the data seem to have one."""
    if len(observations) < _DENSE * np.prod(observations.shape, dtype=float):
        return []
    for side, (name, obstacle) in enumerate(zip(NAMES, obstacles, strict=True)):
        if obstacle and is_dated(observations.ids[side]):
            return [f"the {SIDES[side]} ids are dates, but a fit with `{obstacle}=` takes no account of time"]
        if obstacle or observations.shape[side] < _LONG_ENOUGH:
            continue
        if neighbourliness(_corner(observations, side)) > _ALIKE:
            return [
                f"neighbouring {SIDES[side]}s are alike. If they are in order of time, say so with `ordered={name}`"
            ]
    return []
