"""How far intervals must reach, as learned from held-out entries."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.dropout import Dropout
from matfill.errors import InputError, count, warn

KINDS = "scattered", "dropout", "row", "column"
# Candidates for the weight of the posterior variance. Most exceed 1, since variational Bayes tends to understate it.
_VARIANCE_WEIGHTS = 1, 0.5, 2, 0.25, 4, 8, 16, 64
_HANDICAP = 1.005  # on the score of any weight but 1, so that a near tie keeps the posterior as it is
_FEWEST = 100  # errors to choose a weight on; with fewer, under ten misses would decide
_LEVEL, _MISS_COST = 0.9, 10  # of the interval score. The cost is 1 / (1 - level), which makes the score proper
_GAUSSIAN_MEDIAN = 0.674  # of the absolute error, in deviations


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"`level=` is a probability between 0 and 1, such as 0.9, not {level!r}")
    return level


@record("scores", "errors variance_weight")
@dataclass(frozen=True)
class Scores:
    """Held-out errors, sorted, each over sqrt(noise + variance_weight * posterior variance).

    None stands for Gaussian errors.
    """

    errors: Array | None = None
    variance_weight: float = 1.0

    @classmethod
    def fit(cls, error: Array, noise: Array, variance: Array) -> Scores:
        """With the weight of the posterior variance that gives the best 90% intervals, by the interval score."""

        def cost(variance_weight: float) -> float:
            deviation = np.sqrt(noise + variance_weight * variance) + 1e-300
            reach = np.quantile(error / deviation, _LEVEL) * deviation
            score = float(np.mean(reach + _MISS_COST * np.maximum(error - reach, 0)))
            return score * (1 if variance_weight == 1 else _HANDICAP)

        variance_weight = min(_VARIANCE_WEIGHTS, key=cost) if len(error) >= _FEWEST else 1.0
        return cls(
            np.sort(error / (np.sqrt(noise + variance_weight * variance) + 1e-300)).astype(np.float32), variance_weight
        )

    @property
    def typical(self) -> float:
        """The median error, in deviations."""
        if self.errors is None or not len(self.errors):
            return _GAUSSIAN_MEDIAN
        return float(np.median(self.errors)) + 1e-12

    @cached_property
    def root_mean_square(self) -> float:
        return 1.0 if self.errors is None or not len(self.errors) else float(np.sqrt(np.mean(self.errors**2)))

    def reach(self, level: float) -> float:
        """In deviations, to each side. Infinite if there were too few errors to vouch for `level`."""
        if self.errors is None:
            return NormalDist().inv_cdf(0.5 + level / 2)
        position = math.ceil((len(self.errors) + 1) * level - 1e-9)
        if position <= len(self.errors):
            return float(self.errors[position - 1])
        warn(
            f"only {count(len(self.errors), 'entry', 'entries')} could be held out, "
            f"too few to calibrate {level * 100:g}% intervals, so these are unbounded"
        )
        return math.inf


@record("calibration", "scores dropout clipped")
@dataclass(frozen=True)
class Calibration:
    """Scores for each kind of hole: one of `KINDS`, where "row" and "column" are those of a line without entries.

    "dropout means" are for the mean over a line's missing end, in the mean deviation of its cells.
    """

    scores: dict[str, Scores] = field(default_factory=dict)
    dropout: Dropout | None = None
    clipped: bool = False  # whether errors count from estimates within their bounds, so that no interval lacks a width

    def at(self, rows: Array, cols: Array, empty: tuple[Array, Array], level: float) -> tuple[Array, Array]:
        """For each cell, the weight of its posterior variance, and how many deviations its interval reaches."""
        kind = np.where(empty[0], 2, np.where(empty[1], 3, self.dropout.contains(rows, cols) if self.dropout else 0))
        variance_weight, reach = np.ones(len(KINDS)), np.zeros(len(KINDS))
        for code in np.flatnonzero(np.bincount(kind)):
            scores = self.scores.get(KINDS[code], Scores())
            variance_weight[code], reach[code] = scores.variance_weight, scores.reach(level)
        return variance_weight[kind], reach[kind]
