"""Between the values of series, and the standardised channels that the model works on."""

from dataclasses import dataclass, replace

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.types import ColumnType
from matfill.likelihoods.columns import Columns
from matfill.series.powers import best_power, powered, typical_levels, unpowered

_SHIFT = 0.05  # of a series' mean, to which its least value is lifted, so that values near zero do not stand out
_ALIKE = 5.0  # the most by which a positive series' unit, which follows its level, may differ from its typical change
_FEWEST = 3  # values of a series. Fewer do not show how it varies, so it gets no channel
_SETTLED = 200  # values. A channel that was learned from fewer is learned again when they have doubled
_PILE, _VISITS = 0.01, 3  # an extreme is a bound if this share of the values have it, on this many occasions
_FLAT = 1e-3  # a channel's deviation, in its typical change, that only a constant one has
_FAR = 4.0  # deviations below the mean, which stand in for a value that has no logarithm
_MOST_LEVELS = 32  # of a category, that get a channel each; a rarer label is never filled in
_SAMPLE, _VOTERS = 2048, 64  # steps that give a series' level, and series that choose the power


def _is_bound(known: Array, end: float) -> bool:
    there = known == end
    return bool(there.mean() >= _PILE and np.sum(np.diff(there, prepend=False) & there) >= _VISITS)


@record("channels", "columns owner level power shift centre scale spread counts")
@dataclass(frozen=True)
class Channels:
    """A number, a date or an ordered label is one channel. A category has an indicator for each of its levels.

    Attributes:
        columns: each series' bounds, and any transform that was asked for.
        owner: for each channel, its series. `level` is the label that it indicates, or NaN.
        power, shift, centre, scale: a channel is ((value + shift) ** power - centre) / scale; power 0 is the logarithm.
        spread, counts: each channel's standard deviation, and the number of values that it was learned from.
    """

    columns: Columns
    owner: Array
    level: Array
    power: Array
    shift: Array
    centre: Array
    scale: Array
    spread: Array
    counts: Array

    @classmethod
    def fit(cls, entries: Array, types: list[ColumnType], asked: Columns, order: Array) -> Channels:
        """`asked` has NaN for the bounds that are left to the data. Channels come in the `order` of their series."""
        slots = np.minimum(np.arange(len(types)), len(asked.kind) - 1)
        kind, low, high = asked.kind[slots], asked.low[slots], asked.high[slots]
        channels = []
        for j in order:
            known, levels = entries[~np.isnan(entries[:, j]), j], types[j].levels
            if not types[j].is_number:
                kind[j], low[j], high[j] = (0, -np.inf, np.inf) if levels is None else (0, 0, len(levels) - 1)
            if len(known) and np.isnan(low[j]):
                low[j] = known.min() if _is_bound(known, known.min()) else 0 if known.min() >= 0 else -np.inf
                high[j] = known.max() if _is_bound(known, known.max()) else np.inf
            if len(known) < (_FEWEST if types[j].is_number else 1):
                continue
            if types[j].kind == "category":
                counts = np.bincount(known.astype(int))
                common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LEVELS)]
                channels += [(j, level, 0.0, 1.0) for level in common]
            else:
                varied = len(np.unique(known[:: 1 + len(known) // _SAMPLE])) > 2
                bends = types[j].is_number and not kind[j] and varied and known.min() >= 0
                lift, strongest = max(_SHIFT * known.mean() - known.min(), 0), 0.0 if known.min() > 0 else 0.5
                channels.append((j, np.nan, lift, strongest if bends else 1.0))
        # Series that move together would not do so under different powers. Zeros only make it milder.
        owner, level, shift, power = np.transpose(channels)
        owner, voters = owner.astype(int), np.flatnonzero(power < 1)
        if len(voters := voters[:: 1 + len(voters) // _VOTERS]):
            power = np.maximum(power, best_power(entries[:, owner[voters]] + shift[voters]))
        columns = Columns(1, kind, np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))
        ones = np.ones(len(owner))
        return cls(columns, owner, level, power, shift * (power != 1), 0 * ones, ones, ones, ones)._standardised(
            entries
        )

    def _standardised(self, entries: Array) -> Channels:
        """The unit is the typical change. Among positive series it follows the level, to move in percent."""
        moments = []
        for column in self.encode(entries).T:
            known = column[~np.isnan(column)]
            moments.append(
                (len(known), known.mean(), known.std(), np.sqrt(np.mean(np.diff(known, append=known[-1]) ** 2)))
            )
        counts, centre, spread, scale = np.transpose(moments)
        some = entries[:: 1 + len(entries) // _SAMPLE, self.owner]
        positive = np.isnan(self.level) & (self.columns.kind[self.owner] == 0) & (scale > 0)
        if (positive := positive & (some > 0).any(axis=0) & ~(some <= 0).any(axis=0)).any():
            unit, own = typical_levels(some[:, positive]) ** self.power[positive], scale[positive]
            scale[positive] = np.clip(unit * np.median(own / unit), own / _ALIKE, own * _ALIKE)
        scale = np.where(scale > 0, scale, 1e-12 * np.abs(centre) + 1e-30)
        return replace(self, centre=centre, scale=scale, spread=spread / scale, counts=counts)

    def encode(self, entries: Array) -> Array:
        out = np.empty((len(entries), len(self.owner)))
        for c, j in enumerate(self.owner):
            values = entries[:, j]
            if not np.isnan(self.level[c]):
                values = np.where(np.isnan(values), np.nan, values == self.level[c])
            elif self.columns.kind[j]:
                values = self.columns.transformed(values, np.full(len(values), j))
            out[:, c] = (powered(values + self.shift[c], self.power[c]) - self.centre[c]) / self.scale[c]
        return out

    def decode(self, latent: Array, channel: Array) -> Array:
        """Values within their bounds, or an indicator's chance. `channel` broadcasts against `latent`."""
        values = (
            unpowered(latent * self.scale[channel] + self.centre[channel], self.power[channel]) - self.shift[channel]
        )
        return self.columns.values(values, channel, self.owner[channel])

    def expected(self, mean: Array, deviation: Array, channel: Array) -> Array:
        """The mean value of Gaussian channels. Under a transform that was asked for, it is the median."""
        # Gauss-Hermite's rule of three points. Doubt beyond the series' own spread must not raise its expected value.
        reach = np.sqrt(3) * np.minimum(deviation, self.spread[channel]) * (self.power[channel] != 1)
        middle = self.decode(mean, channel)
        return middle + (self.decode(mean - reach, channel) + self.decode(mean + reach, channel) - 2 * middle) / 6

    def takes(self, entries: Array) -> bool:
        """Whether these entries, new ones among them, need nothing to be learned anew.

        They do if a series is new, has few values and doubles them, stops being constant, or leaves its power's range.
        """
        counts, least, most = np.sum(~np.isnan(entries), axis=0), np.fmin.reduce(entries), np.fmax.reduce(entries)
        new = np.delete(counts, self.owner) >= _FEWEST
        grown = (self.counts < _SETTLED) & (counts[self.owner] >= 2 * self.counts)
        woken = (self.spread < _FLAT) & (most > least)[self.owner]
        least = least[self.owner] + self.shift
        outside = ((least < 0) & (self.power != 1)) | ((least == 0) & (self.power == 0))
        return not (new.any() or np.any(grown | woken | outside))

    def within_reach(self, entries: Array) -> Array:
        """New entries as these channels can take them, where nothing may be learned anew.

        A value below its power's range is lifted into it. A series that was constant tells nothing, and gets holes.
        """
        out, bent = entries.copy(), self.power != 1
        least = unpowered(self.centre - _FAR * self.spread * self.scale, self.power) - self.shift
        own = out[:, self.owner[bent]]
        out[:, self.owner[bent]] = np.where(own + self.shift[bent] <= 0, least[bent], own)
        out[:, self.owner[self.spread < _FLAT]] = np.nan
        return out

    def widened(self, entries: Array) -> Channels:
        """Bounds give way to new values beyond them. Those of new series are left to the data."""
        columns, more = self.columns, (0, entries.shape[1] - len(self.columns.kind))
        kind = np.pad(columns.kind, more)
        low, high = (np.pad(each, more, constant_values=np.nan) for each in (columns.low, columns.high))
        low[(kind == 0) & (entries < low).any(axis=0)] = -np.inf
        high[(kind == 0) & (entries > high).any(axis=0)] = np.inf
        return replace(self, columns=replace(columns, kind=kind, low=low, high=high))
