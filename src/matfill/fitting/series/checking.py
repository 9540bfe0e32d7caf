"""A model of time beside the plain answers, on the cells that its rehearsal hid."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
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
        self.entries, self.channels, self.rehearsal = entries, channels, rehearsal
        self.owner = channels.owner[held.channel]
        self.truth = self.of(lambda _: entries)
        deviation = pd.DataFrame(entries).std(ddof=0).to_numpy()[self.owner]
        real, counts = holes.shares(known), np.bincount(held.kind, minlength=len(holes.KINDS))
        share = real if real @ counts else np.ones(len(real))
        self.weight = (share / np.maximum(counts, 1))[held.kind] * numbers[self.owner] * (deviation > 0)
        self.deviation = np.where(deviation > 0, deviation, 1)

    def of(self, fill: Callable[[Array], Array]) -> Array:
        """What a way to `fill` entries gives for the hidden cells."""
        return np.concatenate([fill(train)[cells] for train, cells in self._folds()])

    def _folds(self) -> Iterator[tuple[Array, Pair]]:
        """The entries that each fold kept, and the cells that it hid."""
        for mask in self.rehearsal.masks:
            (steps, channel), train = np.nonzero(mask), self.entries.copy()
            train[cells := (steps, self.channels.owner[channel])] = np.nan
            yield train, cells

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
        plain = defaultdict(list)
        for train, cells in self._folds():
            for name, filled in plain_fills(steps, period, train).items():
                plain[name].append(filled[cells])
        errors = {name: self.error(np.concatenate(parts)) for name, parts in plain.items()}
        return Check(self.error(own), errors.pop("column mean"), int(np.count_nonzero(self.weight)), True, errors)
