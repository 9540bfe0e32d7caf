"""A model of time beside the plain answers, on the cells that its rehearsal hid."""

from collections.abc import Callable

import numpy as np

from matfill.arrays import Array
from matfill.fitting.series.rehearsal import Rehearsal
from matfill.model.info import Check
from matfill.model.series_calibration import SeriesCalibration
from matfill.series import holes
from matfill.series.baselines import plain_fills
from matfill.series.channels import Channels
from matfill.series.clock import Steps


class Judge:
    """Errors are in each series' standard deviations, and each kind of hole counts as much as it does in the data."""

    def __init__(self, entries: Array, numbers: Array, channels: Channels, rehearsal: Rehearsal) -> None:
        """`numbers` says which series to judge by."""
        held, known = rehearsal.held, ~np.isnan(entries[:, channels.owner])
        self.entries, self.channels, self.rehearsal, self.owner = (
            entries,
            channels,
            rehearsal,
            channels.owner[held.channel],
        )
        self.truth = self.of(lambda _: entries)
        deviation = np.array([np.nanstd(entries[:, j]) for j in channels.owner])[held.channel]
        real, counts = holes.shares(known), np.bincount(held.kind, minlength=len(holes.KINDS))
        share = real if real @ counts else np.ones(len(real))
        self.weight = (share / np.maximum(counts, 1))[held.kind] * numbers[self.owner] * (deviation > 0)
        self.deviation = np.where(deviation > 0, deviation, 1)

    def of(self, fill: Callable[[Array], Array]) -> Array:
        """What a way to `fill` entries gives for the hidden cells. It may stack several answers."""
        found, owner = [], self.channels.owner
        for mask in self.rehearsal.masks:
            (steps, channel), train = np.nonzero(mask), self.entries.copy()
            train[steps, owner[channel]] = np.nan
            found.append(fill(train)[..., steps, owner[channel]])
        return np.concatenate(found, axis=-1)

    def own(self, calibration: SeriesCalibration) -> Array:
        held = self.rehearsal.held
        mean = held.blended(calibration.shares)
        deviation = held.deviation * calibration.stretch[held.channel] * calibration.typical(held.kind)
        return self.channels.expected(mean, deviation, held.channel)

    def error(self, filled: Array) -> float:
        return float(
            np.sqrt(self.weight @ ((filled - self.truth) / self.deviation) ** 2 / (self.weight.sum() + 1e-300))
        )

    def by_series(self, filled: Array) -> Array:
        """The RMSE in each series' own units."""
        width = self.entries.shape[1]
        return np.sqrt(
            np.bincount(self.owner, (filled - self.truth) ** 2, width)
            / np.maximum(np.bincount(self.owner, None, width), 1)
        )

    def check(self, own: Array, steps: Steps, period: float | None) -> Check | None:
        if not self.weight.any():
            return None
        names = list(plain_fills(steps.take(slice(1)), period, self.entries[:1]))
        plain = self.of(lambda train: np.array(list(plain_fills(steps, period, train).values())))
        errors = dict(zip(names, map(self.error, plain), strict=True))
        return Check(self.error(own), errors.pop("column mean"), int(np.count_nonzero(self.weight)), True, errors)
