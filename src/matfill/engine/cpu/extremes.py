"""Finding the entries that lie far out in their lines, and changing single entries' weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.blocks import Block
from matfill.engine.cpu.operations import only, predictions, summaries
from matfill.engine.workers import spans

_SAMPLE = 1024  # entries of a line from which its quantiles are taken
_FEWEST = 10  # values off the median; fewer say nothing about a tail
_NEAR, _FAR = 3.0, 4.0  # fences over their side's 80% point: for Gaussian values, 3.8 and 5.1 deviations
_STRETCH = 1.5  # keeps 999 in 1,000 values of exponential, and of lognormal, columns inside the far fence


class Marked(NamedTuple):
    """Some of an engine's entries. `repeat` tells the measurements of one cell apart."""

    rows: Array
    cols: Array
    repeat: Array

    def seen_by(self, side: int) -> Marked:
        return Marked(self.cols, self.rows, self.repeat) if side else self


class Extremes(NamedTuple):
    """`near` and `far` are an entry's distance from its line's median, over those of the line's two `fences`."""

    rows: Array
    cols: Array
    repeat: Array
    value: Array
    score: Array
    near: Array
    far: Array
    sample: Array  # of all entries' scores


def fences(samples: Array) -> Array:
    """For each row, which is padded with NaN: its median, and the distances below and above it of two fences.

    Few values of a bell-shaped column pass the near fence. The far one grows with the ratio of its side's 80% point
    to the typical distance. So it moves out with a long tail, and lognormal values and counts stay inside.
    Values equal to the median count for nothing. With too few others, the fences are infinitely far.
    """

    def at(ordered: Array, position: Array) -> Array:
        return np.take_along_axis(ordered, np.clip(position, 0, ordered.shape[1] - 1)[:, None], axis=1)[:, 0]

    ordered, n = np.sort(samples, axis=1), np.count_nonzero(~np.isnan(samples), axis=1)
    median = at(ordered, n // 2)
    ordered -= median[:, None]
    sizes = np.array([np.count_nonzero(ordered < 0, axis=1), np.count_nonzero(ordered > 0, axis=1)])
    varied = sizes.sum(axis=0)
    typical = at(np.sort(np.abs(ordered), axis=1), n - 1 - varied // 2)
    outside = np.minimum(-(-sizes // 5), sizes - 1)
    fifth = np.maximum(np.abs([at(ordered, outside[0]), at(ordered, n - 1 - outside[1])]), typical)
    both = np.array([_NEAR * fifth, fifth * np.maximum(_FAR, (fifth / np.maximum(typical, 1e-100)) ** _STRETCH)])
    # Next to a floor or a ceiling, a side may hold nothing but errors.
    both = np.where(5 * sizes < varied, both.min(axis=1, keepdims=True), both)
    return np.vstack([median, *np.where(varied < _FEWEST, np.inf, both)])


def excess(scores: Array, limits: Array) -> Array:
    """The scores' distances from the median, over those of the near and of the far fence."""
    distance = scores - limits[0]
    return np.maximum(-distance / limits[1::2], distance / limits[2::2])


def _extremes(block: Block, scores: Array, least: float) -> Extremes:
    found = np.flatnonzero(np.abs(scores) > least)
    lines, line = np.unique(np.searchsorted(block.indptr, found, "right") - 1, return_inverse=True)
    limits = [np.zeros((5, 0))]
    for part in spans(len(lines), 512) if len(lines) else []:
        first, n = block.indptr[lines[part], None], block.counts[lines[part], None]
        steps = np.arange(min(_SAMPLE, n.max()))
        picks = first + np.minimum(steps * np.maximum(n, _SAMPLE) // _SAMPLE, n - 1)
        limits.append(fences(np.where(steps < n, scores[picks], np.nan)))
    cell = found.copy()  # back to the first measurement of each cell
    while (again := (cell > block.indptr[lines[line]]) & (block.index[cell - 1] == block.index[cell])).any():
        cell -= again
    near, far = excess(scores[found], np.hstack(limits)[:, line])
    return Extremes(
        block.rows.start + lines[line],
        block.index[found].astype(np.int64),
        found - cell,
        block.value[found].astype(float),
        scores[found],
        near,
        far,
        scores[:0],
    )


def extreme_values(block: Block, mean: Array, deviation: Array, least: float) -> Extremes:
    """The entries that are over `least` deviations from their line's mean."""
    return _extremes(block, (block.value - block.per_entry(mean)) / block.per_entry(deviation), least)


def extreme_residuals(block: Block, tables: Pair, deviations: Pair, least: float, step: int) -> Extremes:
    """The entries that are over `least` deviations from a fit. Each pair holds this side's array, then the partners'.

    The sample takes every entry whose two positions add up to a multiple of `step`, which is a power of 2.
    """
    scores = predictions(block, *tables)
    np.subtract(block.value, scores, out=scores)
    scores /= block.per_entry(deviations[0])
    scores /= deviations[1].take(block.index)
    if len(block.weight):
        scores *= np.sqrt(np.minimum(block.weight, 1))
    sampled = (block.per_entry(np.arange(block.rows.stop, dtype=np.int32)) + block.index) & (step - 1) == 0
    return _extremes(block, scores, least)._replace(sample=scores[sampled])


def _positions(block: Block, marked: Marked) -> Pair:
    """Which of the marked entries the block holds, and where."""
    own = np.flatnonzero((marked.rows >= block.rows.start) & (marked.rows < block.rows.stop))
    if not len(own):
        return own, own
    keys = block.per_entry(np.arange(block.rows.stop) << 32) + block.index
    return own, np.searchsorted(keys, (marked.rows[own] << 32) + marked.cols[own]) + marked.repeat[own]


def downweighted(block: Block, marked: Marked, factors: Array) -> tuple[Block, None]:
    own, positions = _positions(block, marked)
    if not len(own):
        return block, None
    weight = block.weight.copy() if len(block.weight) else np.ones(len(block.value))
    weight[positions] *= factors[own]
    return replace(block, weight=weight), None


def summaries_without(block: Block, marked: Marked) -> tuple[Array, ...]:
    """Each row's count and `operations.summaries`."""
    if len(positions := _positions(block, marked)[1]):
        keep = np.ones(len(block.value), bool)
        keep[positions] = False
        block = only(block, keep)
    return block.counts, *summaries(block)
