"""Bringing the values to order 1. Columns are variables, so each may have units of its own; a row only on request.

In a table, each column is standardised by its own entries, so that its unit cannot touch the others. Many short
columns, as in ratings, cannot each tell their own scale. They share one, unless their entries disagree: a few such
columns are then mapped onto the rest, and if there are many, every column is standardised.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.base import Engine
from matfill.engine.summary import Summary

_ENOUGH = 30  # entries from which a column's own mean and deviation are known to a fifth of that deviation
_TABLE_COLUMNS = 256  # among more, one column's units barely touch the others' predictions
# A line in other units differs from the rest by this factor, just short of a decimal place, and by this many robust
# deviations, so that it also stands out among lines that vary widely.
_FAR, _FAR_DEVIATIONS = 8.0, 4.0
# A nearly whole line is half corrected if the leading component leaves this share of its variance.
_NEARLY_ALL = 0.05
_ROUNDS = 4  # of alternating regressions for `whole_lines`; each takes four passes, and the fit corrects the rest
_MIXED = 10.0  # the ratio between the large and the small columns of a matrix in mixed units
# How many entries' worth a line's noise is drawn to its side's. The variables of a table do differ, and so do
# the lines of the short side. The noise of a line in other units has nothing to do with the others'.
_LONG_STRENGTH, _SHORT_STRENGTH, _OTHER_UNITS_STRENGTH = 100, 20, 2
_SMALL_AND_LARGE = 0.1, 0.9  # the quantiles that `_MIXED` compares; a few odd lines are mapped onto the rest instead
_FEWEST = 8  # entries. With fewer, a line's deviation, even one of zero, may be chance
_CONSTANT_SCALE = 1e-6  # of its guessed scale, for a constant line, so that its fills stay constant
_BORROWED = 10  # entries' worth by which a short line's deviation is drawn to that of lines like it
_LEAST_BETWEEN = 1e-3  # the least variance of lines' means, over that within a line; at zero all would share one
_FACTOR_SLACK = 3  # how far a factor alone may leave a line's centre and deviation off, before it is shifted too
_SCORE_RIDGE = 0.1  # entries' worth that keeps the score of a partner with few entries from running away
_TOO_SHORT = 3  # entries, which a level and a slope fit almost whatever they are
_LEAST_VARIANCE = 0.25  # of a whole line, over that of its seen cells, so that a correction at most halves its scale
# For Gaussian values: the deviation over the median distance, and the variance over the median square.
_MEDIAN_TO_DEVIATION, _MEDIAN_TO_VARIANCE = 1.48, 2.2


def line_of_slot(lines: Array, ids: int) -> Array:
    """For each id, and then for any other: its line, or the row after the lines if it has none."""
    source = np.full(ids + 1, len(lines))
    source[lines] = np.arange(len(lines))
    return source


@dataclass
class Scaling:
    """value = scales[0][i] * scales[1][j] * standard + shifts[0][i] @ shifts[1][j].

    Each array has one more row than its side has lines, for an id without entries.
    """

    scales: list[Array]
    shifts: list[Array]
    noise_prior_strength: list[Array]  # see `likelihoods.noise.learn_noise`
    side: int  # of the engine, whose lines may have units of their own
    own: Array  # which of them do
    mixed: bool = False  # whether they have them only because their values look unlike the others'
    unknown_level: float = 0.0  # the variance of the centre of a line without entries, in its standard units
    steps: list[tuple[int, Array, Array]] = field(default_factory=list)  # see `apply`

    @property
    def applied(self) -> bool:
        return bool(self.steps)

    @classmethod
    def none(cls, shape: tuple[int, int], side: int) -> Scaling:
        strengths = [np.full(shape[0], float(_LONG_STRENGTH)), np.full(shape[1], float(_SHORT_STRENGTH))]
        scales, shifts = [np.ones(n + 1) for n in shape], [np.zeros((n + 1, 0)) for n in shape]
        return cls(scales, shifts, strengths, side, np.zeros(shape[side], bool))

    @property
    def typical(self) -> float:
        """The unit of a typical cell."""
        return float(np.median(self.scales[0]) * np.median(self.scales[1]))

    def restored(self, rows: Array, cols: Array, *standard: Array) -> list[Array]:
        """Values from the standardised ones of these cells, and last the cells' unit."""
        scale = self.scales[0][rows] * self.scales[1][cols]
        shift = np.sum(self.shifts[0][rows] * self.shifts[1][cols], axis=1)
        return [*(each * scale + shift for each in standard), scale]

    def over(self, lines: tuple[Array, Array], shape: tuple[int, int]) -> Scaling:
        """The scales and shifts of all rows and columns, given where the lines are among them."""
        sources = [line_of_slot(each, n) for each, n in zip(lines, shape, strict=True)]
        scales, shifts = (
            [array[source] for array, source in zip(arrays, sources, strict=True)]
            for arrays in (self.scales, self.shifts)
        )
        return replace(self, scales=scales, shifts=shifts)

    def apply(self, engine: Engine, centre: Array, scale: Array) -> None:
        """Standardise the engine's values by a centre and a scale for each line, or one for all."""
        side = self.side if centre.ndim else 1
        engine.standardise(side, centre, scale)
        self.steps.append((side, centre, scale))
        if centre.any():
            self.shifts[side] = np.column_stack([self.shifts[side], self.scales[side] * centre])
            self.shifts[1 - side] = np.column_stack([self.shifts[1 - side], self.scales[1 - side]])
        self.scales[side] = self.scales[side] * scale

    def undo(self, engine: Engine) -> None:
        for side, centre, scale in reversed(self.steps):
            engine.standardise(side, np.asarray(-centre / scale), np.asarray(1 / scale))


def _bulk(summary: Summary, centred: bool) -> tuple[float, float]:
    """The centre and the scale of a typical line."""
    centre = float(np.median(summary.mean)) if centred else 0.0
    distance = summary.distance(centre)
    return centre, float(np.median(distance[distance > 0])) if distance.any() else abs(centre) or 1.0


def _far(sizes: Array) -> Array:
    """Each size's log ratio to the typical one, in units of the ratio that marks other units."""
    logs = np.log(sizes, where=sizes > 0, out=np.full(len(sizes), np.nan))
    if not sizes.any():
        return logs
    logs -= np.nanmedian(logs)
    return logs / max(np.log(_FAR), _FAR_DEVIATIONS * _MEDIAN_TO_DEVIATION * float(np.nanmedian(np.abs(logs))))


def _in_other_units(engine: Engine, side: int, summary: Summary, centred: bool) -> Array:
    """The lines that are in other units than the rest."""
    centre, scale = _bulk(summary, centred)
    large = _far(summary.distance(centre)) > 1
    if large.any():  # other units show in most of a line's values; an outlier shows in one
        reach = _FAR * scale
        large &= 2 * engine.count_within(side, centre - reach, centre + reach) < summary.count
    return large | (_far(summary.distance(0)) < -1) & (summary.count > 2) & (summary.squares > 0) & (
        summary.deviation < scale / _FAR
    )


def _is_mixed(summary: Summary, centred: bool) -> bool:
    """Whether the lines differ in deviation, or lie far apart for their deviation, more than lines in one unit do."""
    usable = (summary.count >= min(_FEWEST, np.median(summary.count))) & (summary.squares > 0)
    if usable.sum() < 2:
        return False
    deviation = summary.deviation[usable] if centred else summary.distance(0)[usable]
    small, large = np.quantile(deviation, _SMALL_AND_LARGE, method="nearest")
    apart = np.ptp(np.quantile(summary.mean[usable], _SMALL_AND_LARGE, method="nearest")) * centred
    return bool(large > _MIXED * small or apart > _MIXED**2 * np.median(deviation))


def _own_units(summary: Summary, centred: bool, alike: Array | bool, enough: float = _ENOUGH) -> tuple[Array, Array]:
    """Each line's centre and scale. One without `enough` entries borrows from the others, and more if it is `alike`."""
    centre, scale = _bulk(summary, centred)
    n, mean, size = summary.count, summary.mean * centred, summary.distance(0)
    deviation = summary.deviation if centred else size
    varied = deviation > 0
    within = float(np.median(deviation[varied])) if varied.any() else scale
    between = max(float(np.median((mean - centre) ** 2)) * _MEDIAN_TO_VARIANCE, _LEAST_BETWEEN * within**2)
    alike &= n < enough
    mean = np.where(alike, centre + n / (n + within**2 / between) * (mean - centre), mean)
    by_size = np.where(size > 0, size, scale) * (np.median(deviation[varied] / size[varied]) if varied.any() else 1.0)
    guess = np.where(alike, within, by_size)
    trust = np.where(n < enough, (n - 1) / (n - 1 + np.where(alike, _BORROWED, 1)), 1.0)
    blended = np.where(varied, deviation, guess) ** trust * guess ** (1 - trust)
    return mean, np.where(varied | (n < _FEWEST), blended, _CONSTANT_SCALE * blended)


def _onto_the_rest(summary: Summary, other_units: Array, centred: bool) -> tuple[Array, Array]:
    """The centres and scales that make the lines in other units look like the rest.

    A factor alone keeps the rank, so it is preferred unless it leaves a large line's deviation far off.
    """
    (centre, scale), (own_centre, own_scale) = _bulk(summary, centred), _own_units(summary, centred, False)
    factor = summary.distance(0) / (np.median(summary.distance(0)[~other_units]) or scale)
    ratio = own_scale / np.median(own_scale[~other_units])
    enough = (ratio < _FACTOR_SLACK * factor) & (factor < _FACTOR_SLACK * ratio)
    enough &= np.abs(own_centre - factor * centre) < _FACTOR_SLACK * factor * scale
    enough |= factor < 1
    scales = np.where(other_units, np.where(enough, factor, ratio), 1.0)
    return np.append(np.where(other_units & ~enough, own_centre - ratio * centre, 0.0), 0.0), np.append(scales, 1.0)


def whole_lines(engine: Engine, side: int) -> tuple[Array, Array]:
    """The mean and deviation that standardised lines would have with all of their cells.

    The seen cells of a line need not be typical of it: a growing series may lack its end. The leading component of
    the lines tells how they differ from the rest. The correction is trusted as far as that component explains the
    line, and the more of the line is missing.
    """
    zero = np.zeros((engine.shape[0], 1)), np.zeros((engine.shape[1], 1))

    def sums(s: int, *vectors: Array) -> tuple[Array, Array]:
        """For each line of side `s`, its partners' `vectors`, summed with and without the values."""
        right = np.column_stack(vectors)
        return engine.residual_product(s, zero, right).T, engine.weight_product(s, right).T

    level, slope = np.zeros(engine.shape[side]), np.ones(engine.shape[side])
    for _ in range(_ROUNDS):
        (along, _, _), (_, shift, weight) = sums(1 - side, slope, slope * level, slope**2)
        score = (along - shift) / (weight + _SCORE_RIDGE * np.mean(slope**2) + 1e-300)
        score = (score - score.mean()) / (score.std() + 1e-300)
        (total, product, _), (n, first, second) = sums(side, np.ones(len(score)), score, score**2)
        n = np.maximum(n, 1e-300)
        seen = np.maximum(second - first**2 / n, 0)
        covariance = product - total * first / n
        unexplained = np.clip(1 - covariance**2 / (seen * n + 1e-300), 0, 1)
        slope = covariance / (seen + 1e-9 * n)
        level = (total - slope * first) / n
    missing = 1 - engine.counts[side] / len(score)
    trust = np.where(engine.counts[side] > _TOO_SHORT, 1 / (1 + (unexplained / (_NEARLY_ALL + missing)) ** 2), 0)
    return trust * (level - total / n), np.sqrt(np.maximum(1 + trust * slope**2 * (1 - seen / n), _LEAST_VARIANCE))


def standardise(
    engine: Engine, side: int, summarise: Callable[[], Summary], centred: bool, by_line: bool | None, described: bool
) -> Scaling:
    """Rewrite the engine's values to be of order 1. `by_line` forces or forbids scaling each line of `side`.

    `summarise` gives that side's summary as the engine stands. If the side is `described` by features, it is left
    in common units if it can be, since a line's own mean and scale are what its features are to predict.
    """
    scaling, summary = Scaling.none(engine.shape, side), summarise()
    lines, typical = len(summary.count), float(np.median(summary.count))
    if by_line is not False:
        tabular = by_line or (lines <= _TABLE_COLUMNS and typical >= min(_ENOUGH, lines) and not described)
        other_units = _in_other_units(engine, side, summary, centred) & (lines > 2)
        if other_units.any() and not tabular:
            scaling.apply(engine, *_onto_the_rest(summary, other_units, centred))
            scaling.noise_prior_strength[side][other_units] = _OTHER_UNITS_STRENGTH
            scaling.own, summary = other_units, summarise()
        mixed = _is_mixed(summary, centred)
        scaling.mixed = not tabular and (mixed or bool(other_units.any()))
        if tabular or mixed:
            enough = min(_ENOUGH, max(typical / 2, 2)) if tabular else _ENOUGH
            centres, scales = _own_units(summary, centred, ~other_units & (not mixed), enough)
            centre, scale = np.median(centres), _bulk(summary, centred)[1]
            scaling.apply(engine, np.append(centres, centre), np.append(scales, scale))
            scaling.own[:], scaling.noise_prior_strength[side][:] = True, _SHORT_STRENGTH
            scaling.unknown_level = float(np.mean(((centres - centre) / scale) ** 2))
            return scaling
    centre, scale = summary.pooled(centred)
    scaling.apply(engine, np.array(centre), np.array(scale or 1e-9 * abs(centre) or 1e-30))
    return scaling
