"""Bringing a table's lines into common units, on whichever side the units lie.

A few lines in other units than the rest are strays: they are mapped onto the rest. After that, one
side may be standardised line by line. That is done if its lines differ widely, and also to the short
side of any ordinary table, where it costs little and makes the fit independent of the units.
"""

from dataclasses import dataclass, replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.core import Engine
from matfill.engine.operations import count_within, standardised
from matfill.engine.summary import Summary

_ENOUGH = 30  # entries from which a line's own mean and deviation are used as they are
TABLE_LINES = 256  # among more lines, one line's units barely touch the others' predictions
_FAR, _FAR_DEVIATIONS = 8.0, 4.0  # a stray differs from the rest by this factor, and by this many robust deviations
_MIXED = 10.0  # the ratio between the large and the small lines of a side in mixed units
_OTHER_SIDE = 0.5  # how much better (in log variance) the long side must explain the sizes of the values
# How many entries' worth a line's noise is drawn to its side's. The lines of the short side are the
# variables of a table, which do differ. The noise of a stray has nothing to do with the others'.
_LONG_PULL, _SHORT_PULL, _STRAY_PULL = 100, 20, 2


def line_of_slot(lines: Array, ids: int) -> Array:
    """For each id, and then for any other: its line, or the row after the lines if it has none."""
    source = np.full(ids + 1, len(lines))
    source[lines] = np.arange(len(lines))
    return source


@dataclass
class Units:
    """value = scales[0][i] * scales[1][j] * standard + shifts[0][i] @ shifts[1][j].

    Each array has one more row than its side has lines, for an id without entries.
    """

    scales: list[Array]
    shifts: list[Array]
    own: list[Array]  # which lines are in units of their own
    pull: list[Array]  # see `priors.noise.learn_noise`
    applied: bool = False

    @classmethod
    def none(cls, shape: tuple[int, int]) -> "Units":
        pull = [np.full(n, float(least)) for n, least in zip(shape, (_LONG_PULL, _SHORT_PULL), strict=True)]
        return cls(
            [np.ones(n + 1) for n in shape],
            [np.zeros((n + 1, 0)) for n in shape],
            [np.zeros(n, bool) for n in shape],
            pull,
        )

    @property
    def typical(self) -> float:
        """The unit of a typical cell."""
        return float(np.median(self.scales[0]) * np.median(self.scales[1]))

    def over(self, lines: tuple[Array, Array], shape: tuple[int, int]) -> "Units":
        """The scales and shifts of all rows and columns, given where the lines are among them."""
        sources = [line_of_slot(each, n) for each, n in zip(lines, shape, strict=True)]
        scales, shifts = (
            [array[source] for array, source in zip(arrays, sources, strict=True)]
            for arrays in (self.scales, self.shifts)
        )
        return replace(self, scales=scales, shifts=shifts)

    def apply(self, engine: Engine, side: int, centre: Array, scale: Array) -> None:
        """Standardise the engine's values by a centre and a scale for each line of a side, or one for all."""
        for s in 0, 1:
            engine.rewrite(s, standardised, s == side, centre, scale)
        if centre.any():
            self.shifts[side] = np.column_stack([self.shifts[side], self.scales[side] * centre])
            self.shifts[1 - side] = np.column_stack([self.shifts[1 - side], self.scales[1 - side]])
        self.scales[side], self.applied = self.scales[side] * scale, True


def _explained(summary: Summary) -> float:
    """By how much, in log variance per entry, the lines' own means and variances beat the pooled ones."""
    _, pooled = summary.pooled()
    varied = (summary.count > 2) & (summary.squares > 0)
    return (
        float(2 * summary.count[varied] @ np.log(pooled / summary.deviation[varied]) / summary.count.sum())
        if pooled
        else 0.0
    )


def _bulk(summary: Summary, centred: bool) -> tuple[float, float]:
    """The centre and the scale of a typical line."""
    centre = float(np.median(summary.mean)) if centred else 0.0
    distance = summary.distance(centre)
    return centre, float(np.median(distance[distance > 0])) if distance.any() else abs(centre) or 1.0


def _far(sizes: Array) -> Array:
    """Each size's log ratio to the typical one, in units of the ratio that makes a stray."""
    logs = np.log(sizes, where=sizes > 0, out=np.full(len(sizes), np.nan))
    if not sizes.any():
        return logs
    logs -= np.nanmedian(logs)
    return logs / max(np.log(_FAR), _FAR_DEVIATIONS * 1.48 * float(np.nanmedian(np.abs(logs))))


def _strays(engine: Engine, side: int, summary: Summary, centred: bool) -> Array:
    centre, scale = _bulk(summary, centred)
    large = _far(summary.distance(centre)) > 1
    if large.any():  # other units show in most of a line's values; an outlier shows in one
        reach = _FAR * scale
        large &= 2 * engine.stack(side, count_within, centre - reach, centre + reach) < summary.count
    return large | (_far(summary.distance(0)) < -1) & (summary.count > 2) & (summary.squares > 0) & (
        summary.deviation < scale / _FAR
    )


def _is_mixed(summary: Summary, centred: bool) -> bool:
    """Whether the lines differ in spread, or lie far apart for their spread, more than lines in one unit do."""
    usable = (summary.count >= min(8, np.median(summary.count))) & (summary.squares > 0) & (summary.count > 2)
    if usable.sum() < 2:
        return False
    deviation = summary.deviation[usable] if centred else summary.distance(0)[usable]
    small, large = np.quantile(deviation, [0.1, 0.9], method="nearest")
    apart = np.ptp(np.quantile(summary.mean[usable], [0.1, 0.9], method="nearest")) * centred
    return bool(large > _MIXED * small or apart > _MIXED**2 * np.median(deviation))


def _own_units(summary: Summary, centred: bool, alike: bool) -> tuple[Array, Array]:
    """Each line's centre and scale. A short line borrows from the others, and more so if they are `alike`."""
    centre, scale = _bulk(summary, centred)
    n, mean = summary.count, summary.mean * centred
    deviation = summary.deviation if centred else summary.distance(0)
    varied = deviation > 0
    if alike:
        within = float(np.median(deviation[varied])) if varied.any() else scale
        between = max(float(np.median((mean - centre) ** 2)) * 2.2, 1e-3 * within**2)
        trust = np.where(n < _ENOUGH, n / (n + within**2 / between), 1.0)
        mean, guess, borrowed = np.where(trust < 1, centre + trust * (mean - centre), mean), np.full(len(n), within), 10
    else:  # guess a line's spread from its size
        size = summary.distance(0)
        guess = np.where(size > 0, size, scale) * (np.median(deviation[varied] / size[varied]) if varied.any() else 1.0)
        borrowed = 1
    trust = np.where(n < _ENOUGH, (n - 1) / (n - 1 + borrowed), 1.0)
    blended = np.where(varied, deviation, guess) ** trust * guess ** (1 - trust)
    return mean, np.where(varied | (n < 8), blended, 1e-6 * blended)  # a constant line stays constant


def _onto_the_rest(summary: Summary, strays: Array, centred: bool) -> tuple[Array, Array]:
    """The centres and scales that make the strays look like the other lines.

    A factor alone keeps the rank, so it is preferred unless it leaves a large line's spread far off.
    """
    (centre, scale), (own_centre, own_scale) = _bulk(summary, centred), _own_units(summary, centred, False)
    factor = summary.distance(0) / (np.median(summary.distance(0)[~strays]) or scale)
    ratio = own_scale / np.median(own_scale[~strays])
    enough = (ratio < 3 * factor) & (factor < 3 * ratio) & (np.abs(own_centre - factor * centre) < 3 * factor * scale)
    enough |= factor < 1
    scales = np.where(strays, np.where(enough, factor, ratio), 1.0)
    return np.append(np.where(strays & ~enough, own_centre - ratio * centre, 0.0), 0.0), np.append(scales, 1.0)


def standardise(
    engine: Engine, summaries: list[Summary], centred: bool, by_line: bool | None, described: tuple[bool, bool]
) -> Units:
    """Rewrite the engine's values to be of order 1. `by_line` forces or forbids scaling each line.

    `described` says which sides have features. Those are left in common units if they can be, since
    a line's own mean and scale are what its features are to predict.
    """
    units = Units.none(engine.shape)
    side = None
    if by_line is not False:
        for s in (0, 1) if _explained(summaries[0]) > _explained(summaries[1]) + _OTHER_SIDE else (1, 0):
            strays = _strays(engine, s, summaries[s], centred)
            if strays.any() and len(strays) > 2:
                units.apply(engine, s, *_onto_the_rest(summaries[s], strays, centred))
                units.own[s], units.pull[s][strays] = strays, _STRAY_PULL
                summaries = [Summary.of(engine, each) for each in (0, 1)]
            if _is_mixed(summaries[s], centred):
                break
        mixed = [_is_mixed(summary, centred) for summary in summaries]
        table = engine.shape[1] <= TABLE_LINES and np.median(engine.counts[1]) >= _ENOUGH and not described[1]
        if mixed[0] and _explained(summaries[0]) > _explained(summaries[1]) + _OTHER_SIDE:
            side = 0
        elif mixed[1] or table or by_line:
            side = 1
    if side is None:
        centre, scale = summaries[1].pooled(centred)
        units.apply(engine, 1, np.array(centre), np.array(scale or 1e-9 * abs(centre) or 1e-30))
    else:
        centres, scales = _own_units(summaries[side], centred, not mixed[side])
        units.apply(
            engine, side, np.append(centres, np.median(centres)), np.append(scales, _bulk(summaries[side], centred)[1])
        )
        units.own[side] |= mixed[side]
        units.pull[side][:] = _SHORT_PULL
    return units
