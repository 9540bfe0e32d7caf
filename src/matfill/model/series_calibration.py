"""What held-out cells of series teach: how far intervals must reach, and how far to trust the plain answer instead."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.errors import InputError
from matfill.model.calibration import Scores
from matfill.series.holes import ABSENCE, KINDS

_FEWEST = 40  # errors of one kind of hole; with fewer, all kinds calibrate it together
_PRIOR_RUNS = 10  # a channel's own errors decide half of its stretch once it has this many runs of them
_SURE = 2.0  # standard errors by which the plain answer's share must exceed 0
_GRID = np.linspace(0.01, 0.99, 50)
_PRIOR = (_GRID * (1 - _GRID)) ** 2  # Beta(3, 3). Two sound forecasts do best near an even mix, and placebos are few
FEWEST_PLACEBOS = 5


class HeldOut(NamedTuple):
    """Held-out cells of channels. Those of one `run` lie next to each other, so their errors go together.

    `trends` and `centre` are the simple answers of `TimePrior.plain`.
    """

    value: Array
    mean: Array
    deviation: Array
    trends: Array
    centre: Array
    kind: Array
    channel: Array
    run: Array

    def take(self, which: Array) -> HeldOut:
        return HeldOut(*(each[which] for each in self))

    def blended(self, shares: Array) -> Array:
        return self.mean + np.sum(shares[:, self.kind] * ([self.trends, self.centre] - self.mean), axis=0)


def _shares(held: HeldOut, kind: int) -> Array:
    """Of the two simple answers, by least squares. Only the one that helps more gets any, and only beyond chance.

    Absences are the exception. They are few and long, so the model has no claim to them over parallel trends.
    """
    held, shares = held.take(held.kind == kind), np.zeros(2)
    _, run = np.unique(held.run, return_inverse=True)
    if run.max(initial=0) + 1 < FEWEST_PLACEBOS:
        return shares
    error, others = held.value - held.mean, [held.trends, held.centre] - held.mean
    sizes = np.sum(others**2, axis=1) + 1e-300
    which = 0 if kind == ABSENCE else int(np.argmax(others @ error / np.sqrt(sizes)))
    share = others[which] @ error / sizes[which]
    doubt = np.linalg.norm(np.bincount(run, (error - share * others[which]) * others[which])) / sizes[which]
    if kind == ABSENCE:  # the posterior mean
        log = -0.5 * ((_GRID - share) / (doubt + 1e-3)) ** 2
        shares[which] = np.average(_GRID, weights=_PRIOR * np.exp(log - log.max()))
    elif share > _SURE * doubt:
        shares[which] = min(share - (_SURE * doubt) ** 2 / share, 1)
    return shares


@record("series calibration", "scores stretch shares placebos")
@dataclass(frozen=True)
class SeriesCalibration:
    """
    Attributes:
        scores: for each of `holes.KINDS`.
        stretch: of each channel's deviations.
        shares: of each simple answer in the estimate, with a column for each kind.
        placebos: the mean error over each absence that was rehearsed, in the mean deviation of its cells.
    """

    scores: list[Scores]
    stretch: Array
    shares: Array
    placebos: Array

    @classmethod
    def fit(cls, held: HeldOut, width: int) -> SeriesCalibration:
        shares = np.transpose([_shares(held, kind) for kind in range(len(KINDS))])
        error = held.value - held.blended(shares)
        size, counts = np.abs(error) / held.deviation, np.bincount(held.kind, minlength=len(KINDS))
        relative = size / ((np.bincount(held.kind, size, len(KINDS)) + 1e-9) / np.maximum(counts, 1))[held.kind]
        own = held.kind != ABSENCE
        _, first, run, lengths = np.unique(held.run, return_index=True, return_inverse=True, return_counts=True)
        runs = np.bincount(held.channel[first], own[first], width)
        mean = np.bincount(held.channel, relative * own, width) / np.maximum(np.bincount(held.channel, own, width), 1)
        stretch = (runs * mean + _PRIOR_RUNS) / (runs + _PRIOR_RUNS)
        deviation = held.deviation * stretch[held.channel]
        size = (np.abs(error) / deviation).astype(np.float32)
        scores = [Scores(np.sort(size[held.kind == k] if n >= _FEWEST else size)) for k, n in enumerate(counts)]
        placebos = (np.bincount(run, error, len(lengths)) / np.bincount(run, deviation, len(lengths)))[~own[first]]
        return cls(scores, stretch, shares, placebos)

    def reach(self, kind: Array, level: float) -> Array:
        """In deviations, for cells of these kinds."""
        present = np.bincount(kind, minlength=len(KINDS)) > 0
        return np.array([each.reach(level) if used else 0 for each, used in zip(self.scores, present, strict=True)])[
            kind
        ]

    def spread(self, kind: Array) -> Array:
        """Of Gaussian draws whose 90% intervals are the calibrated ones."""
        if np.isinf(reach := self.reach(kind, 0.9)).any():
            raise InputError("there are too few entries to calibrate draws on")
        return reach / NormalDist().inv_cdf(0.95)

    def typical(self, kind: Array) -> Array:
        """The root mean square error, in deviations."""
        return np.array([each.root_mean_square for each in self.scores])[kind]
