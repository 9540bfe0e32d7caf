"""Bounding the influence of extreme entries, within one fit.

A fit that has seen a gross error gives it a component, and does not forget it. So extreme values are set aside first,
and get their weight back as far as the other entries explain them. What stays unexplained is either an error or part
of a long tail, as the far fence of `engine.cpu.extremes.fences` tells. Neither may steer the fit, but a tail counts in
full towards its column's level, which would otherwise shrink.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.engine.base import Engine
from matfill.engine.cpu import extremes
from matfill.engine.cpu.extremes import Extremes, Marked
from matfill.engine.summary import Summary
from matfill.solvers.rowwise.state import RowwiseState

_SUSPECT = 5.0  # deviations from the fit; Gaussian noise puts one entry in two million there
_UNMASKED = 2.5  # deviations from a column's mean. Errors inflate those: a seventh of the entries can reach no more
# Among this many entries, values within this many typical deviations are left to the residuals, which saves a tenth
# of a fit's time. None of them can take a component.
_LARGE, _TAME = 2**19, 8.0
_MATERIAL = 0.1  # the share of a column's variance that its extreme values must hold to be worth setting aside
_QUIETEST = 0.02  # deviations of the values; nearer than this, a residual shows only how far the fit has converged
_FALSE_DISCOVERIES = 0.02  # among the rows that are taken to be extreme as a whole
_LONGEST = 20.0  # far fences. Counts of visits and e-mails reach 10, and codes such as 9999 lie beyond
_UNEXPLAINED = 0.25  # of a column's variance. If a fit leaves less, to take errors for a tail would double its error
_SAMPLE = 2**15  # residuals from which their common fences are found; all of them would have to be sorted
_REVISIONS = 8  # after this many, the weights only swing back and forth
_SKEWED = 2  # a column has a long tail on a side that reaches this many times as far from its mean as the other
_SET_ASIDE = 0.5  # an entry with less than this share of its weight counts as left out of the fit


@dataclass(frozen=True)
class Suspects:
    """Entries far from the fit: by how many deviations, the share of its weight that each has kept, and whether
    it belongs to its column's long tail."""

    rows: Array
    cols: Array
    value: Array
    deviations: Array
    weight: Array
    tail: Array


def _in_extreme_rows(rows: Array, counts: Array) -> Array:
    """Which extreme entries share a row with more others than chance allows, by Benjamini and Hochberg's rule.

    Errors strike one cell at a time, while a large case is extreme in several columns.
    """
    lines, line, found = np.unique(rows, return_inverse=True, return_counts=True)
    if found.max(initial=0) < 2:
        return np.zeros(len(rows), bool)
    from scipy.special import bdtrc

    chance = np.where(found > 1, bdtrc(found - 1, counts[lines], len(rows) / counts.sum()), 1)
    ordered = np.sort(chance)
    passed = ordered[ordered <= _FALSE_DISCOVERIES * np.arange(1, len(lines) + 1) / len(counts)]
    return (chance <= passed.max(initial=-1))[line]


def _looked_up(known: Marked, values: Array, wanted: Extremes, default: float) -> Array:
    if not len(values) or not len(wanted.rows):
        return np.full(len(wanted.rows), default)
    at = pd.MultiIndex.from_arrays(known).get_indexer(pd.MultiIndex.from_arrays(wanted[:3]))
    return np.where(at < 0, default, values[at])


class Screen:
    """The weights of an engine's extreme entries. Its arrays are by side `columns` of the engine, then the other.

    Args:
        tied: whether each entry has a mirror image, which must share its weight.
        drop: give every suspect no weight at all.

    Attributes:
        own_units: which columns have units of their own. The others' residuals show together how long their tails are.
        tails: what the long tail of each column adds to its mean, beyond the fit.
    """

    def __init__(self, engine: Engine, columns: int, summary: Summary, tied: bool, drop: bool) -> None:
        self.engine, self.columns, self.tied, self.drop = engine, columns, tied, drop
        self.suspects = Suspects(*np.zeros((2, 0), int), *np.zeros((4, 0)))
        self.own_units, self.tails = np.zeros(len(summary.count), bool), np.zeros(len(summary.count))
        self._skew = np.zeros(len(summary.count))  # the side on which each column has a long tail
        self._revisions, self._level = 0, np.inf
        centre = float(np.median(summary.mean))
        reach = max(summary.high.max() - centre, centre - summary.low.min())
        self._tame = engine.size > _LARGE and reach < _TAME * np.median(summary.distance(centre))
        self._set_aside(np.zeros((3, 0), int), np.zeros(0))
        if not self._tame:
            found, aside = self._extreme_values(columns, summary)
            self._set_aside(np.array(found[:3])[:, aside], found.far[aside])

    def summary(self, side: int, tails: bool) -> Summary:
        """Of the entries that are no errors, with or without the extreme values of long `tails`."""
        return self.engine.summaries(side, (self._errors if tails else self._extreme).seen_by(self.columns))

    @property
    def clean(self) -> bool:
        """Whether no entry is taken for an error."""
        return not len(self._errors.rows)

    def weighted(self) -> Engine:
        return self.engine.downweighted(self._marked.seen_by(self.columns), self._weight)

    def has_error(self, rows: Array, cols: Array) -> Array:
        """For each of these cells."""
        errors = self._errors.seen_by(self.columns)
        return np.isin((rows.astype(np.int64) << 32) + cols, (errors.rows << 32) + errors.cols)

    def standardised(self, own_units: Array) -> None:
        """Once it is known that columns share a scale, look along the rows too: short columns hide their errors."""
        self.own_units, side, bulk = own_units, 1 - self.columns, self.summary(self.columns, False)
        above, below = bulk.high - bulk.mean, bulk.mean - bulk.low
        self._skew = 1.0 * (above > _SKEWED * below) - (below > _SKEWED * above)
        if not (own_units.all() or self._tame):
            found, aside = self._extreme_values(side, self.engine.summaries(side))
            entries = np.hstack([self._extreme, np.array([found.cols, found.rows, found.repeat])[:, aside]])
            self._set_aside(entries, np.concatenate([self._far, found.far[aside]]))

    def revise(self, rows: RowwiseState, noise: float) -> bool:
        """Weigh the entries by their residuals, if the fit may have moved since. Returns whether it must go on."""
        if self._revisions >= _REVISIONS or noise > self._level / 2:
            return False
        found, (i, j), variance = self._residuals(rows, noise)
        mean, cell_variance = rows.moments(i, j)
        # Large cases are measured, and predicted, less precisely.
        sureness = 1 / np.sqrt(np.maximum(1, mean**2 / 2) + cell_variance / variance)
        scores, far = found.score * sureness, _looked_up(self._extreme, self._far, found, 0)
        excess, tail = np.abs(scores) / _SUSPECT, np.zeros(len(scores), bool)
        if not self.drop and len(scores):
            pooled = extremes.excess(found.score, extremes.fences(found.sample[None]))[1]
            own = self.own_units[found.rows]
            fenced = sureness * np.minimum(np.where(own & (found.far > 0), found.far, np.inf), pooled)
            long = np.sign(found.score) == self._skew[found.rows]
            unexplained = np.bincount(found.rows, np.log((variance + cell_variance) / _UNEXPLAINED))[found.rows] > 0
            long &= (far <= _LONGEST) & unexplained
            tail = long | (far > 0) & (np.maximum(far, fenced) <= 1)
            excess = np.where(own & (far > 0) | (far > 1), excess, np.minimum(excess, fenced))
            excess[excess > 1] *= ~_in_extreme_rows(found.cols[excess > 1], self.engine.counts[1 - self.columns])
        # An entry's noise grows to a multiple of the whole variance of its prediction, or a short row would still
        # follow it. The fourth power keeps a gross error out of the estimate of the noise too.
        inflated = (np.clip(excess, 1, 1e60) ** 4 - 1) * (variance + cell_variance) / rows.noise_at(i, j, noise)
        weight = 1.0 * (excess <= 1) if self.drop else 1 / (1 + inflated)

        old = _looked_up(self._marked, self._weight, found, 1)
        explained = np.sum(self._weight < _SET_ASIDE) > np.sum(old < _SET_ASIDE)
        changed = bool(explained or np.any(np.abs(weight - old) * scores**2 > _SUSPECT**2) or np.any(weight[old == 0]))
        if changed:
            self._set(np.array(found[:3]), weight)
            rows.engine = self.weighted()
        weight = weight if changed else old
        self._revisions, self._level = self._revisions + 1, np.inf if changed else noise
        self._errors = Marked(*np.array(found[:3])[:, (weight < _SET_ASIDE) & ~tail])
        counts, shared = self.engine.counts[self.columns], ~self.own_units
        sums = np.bincount(found.rows, tail * (1 - weight) * (found.value - mean), len(counts))
        self.tails = np.where(shared, sums @ shared / max(int(counts @ shared), 1), sums / counts)
        self.suspects = Suspects(
            *(each[np.abs(scores) > _SUSPECT] for each in (i, j, found.value, scores, weight, tail))
        )
        return changed

    def _extreme_values(self, side: int, summary: Summary) -> tuple[Extremes, Array]:
        """The values that stand out in the lines of a side, and which of them to set aside."""
        found = self.engine.extreme_values(side, summary, _UNMASKED)
        aside = found.near > 1
        aside &= np.bincount(found.rows, aside * found.score**2)[found.rows] > _MATERIAL * summary.count[found.rows]
        aside[aside] = ~_in_extreme_rows(found.cols[aside], self.engine.counts[1 - side])
        return found, aside

    def _residuals(self, rows: RowwiseState, noise: float) -> tuple[Extremes, tuple[Array, ...], Array]:
        """The entries that are far from the fit for their noise, their cells, and the variance of that noise."""
        variances = noise / rows.sides[0].precision + _QUIETEST**2, 1 / rows.sides[-1].precision
        deviations, order = (np.sqrt(variances[0]), np.sqrt(variances[1])), slice(None, None, 1 - 2 * self.columns)
        found = self.engine.extreme_residuals(self.columns, rows.factors(), deviations, _SUSPECT, _SAMPLE)
        i, j = (found.rows, found.cols)[order]
        return found, (i, j), variances[0][i] * variances[1][j]

    def _set_aside(self, entries: Array, far: Array) -> None:
        self._extreme, self._far = self._least(entries, far)
        self._errors = Marked(*np.array(self._extreme)[:, self._far > 1])
        self._set(entries, np.zeros(len(far)))

    def _set(self, entries: Array, weight: Array) -> None:
        self._marked, self._weight = self._least(entries[:, weight < 1], weight[weight < 1])

    def _least(self, entries: Array, values: Array) -> tuple[Marked, Array]:
        """Each entry, and its mirror image if it has one, with the least of its values."""
        if self.tied:
            entries, values = np.hstack([entries, entries[[1, 0, 2]]]), np.tile(values, 2)
        order = np.argsort(values, kind="stable")
        entries, first = np.unique(entries[:, order], return_index=True, axis=1)
        return Marked(*entries), values[order[first]]
