"""Shapes that repeat. A series is folded by its period, and the mean over the turns is smoothed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dct, idct

from matfill.archive import record
from matfill.arrays import Array, Pair

WEEK = 7
_SLOTS = 32, 1440  # the fewest for a period of no whole number of steps, and the most: a day of minutes
_WIDER = 2**0.75  # each band of harmonics than the one before
_EDGE = 1.2  # times the largest eigenvalue that chance gives, which a way in which weekdays differ must pass
_DISTINCT = 1.0  # the least mean squared distance between two kinds' shapes, over the noise, for a turn to change kind
_RIDGE, _TESTED = 0.1, 128  # of the correlations between the series in that test, and how many take part


@record("cycle", "period start slots size shapes holidays")
@dataclass(frozen=True)
class Cycle:
    """
    Attributes:
        period: in steps.
        start: the share of a period by which turns begin late, which puts regular times in the middle of slots.
        slots: which of a turn's `size` equal parts have any time in them.
        shapes: by kind of turn, slot and series. There are seven kinds if weekdays may differ, or else one.
        holidays: the turns that are of another kind than their weekday's, and below them those kinds.
    """

    period: float
    start: float
    slots: Array
    size: int
    shapes: Array
    holidays: Array

    @classmethod
    def flat(cls, period: float, wall: Array, width: int, weekly: bool) -> Cycle:
        whole = abs(period - round(period)) < 1e-9
        size = min(round(period) if whole else max(int(period), _SLOTS[0]), _SLOTS[1])
        start = (np.angle(np.mean(np.exp(2j * np.pi * (wall / period * size % 1)))) / (2 * np.pi) - 0.5) / size
        slots, kinds = np.unique(((wall / period - start) % 1 * size).astype(int)), WEEK if weekly else 1
        return cls(period, float(start), slots, size, np.zeros((kinds, len(slots), width)), np.zeros((2, 0), int))

    def at(self, wall: Array) -> Array:
        """With a row for each time. Between slots it is linear."""
        turn, place = self._position(wall)
        count, kind = len(self.slots), self._kinds(turn)
        ring = np.r_[self.slots[-1] - self.size, self.slots, self.slots[0] + self.size] + 0.5
        index = np.interp(place, ring, np.arange(-1, count + 1)).round(6)
        low, part = np.floor(index).astype(int), index[:, None] % 1
        out = self.shapes[kind, low % count]
        if part.any():
            out += part * (self.shapes[kind, (low + 1) % count] - out)
        return out

    def refitted(self, wall: Array, rest: Array, known: Array | None = None) -> Cycle:
        """`rest` is what this cycle and the others leave of the series. Only `known` cells count, if that is given."""
        turns, folded = self._folded(wall, _detrended(wall, rest, self.period * len(self.shapes)), known)
        kind, harmonics = self._kinds(turns), dct(folded, axis=1, norm="ortho", overwrite_x=True)
        bands = np.unique(np.r_[0, np.rint(_WIDER ** np.arange(20))]).astype(int)
        bands = bands[bands < 0.8 * len(self.slots)]
        design = np.column_stack([np.ones(len(self.shapes)), _weekdays(harmonics, kind, bands)[: len(self.shapes)]])
        basis, triangle = np.linalg.qr(design[kind])
        parts = np.tensordot(basis.T, harmonics, 1)
        noise = np.einsum("dhj,dhj->hj", harmonics, harmonics) - np.sum(parts**2, axis=0)
        noise = _in_bands(np.maximum(noise, 0) / max(len(kind) - len(parts), 1), bands)
        parts *= np.maximum(1 - noise / (_in_bands(parts**2, bands) + 1e-300), 0)  # a Wiener filter
        parts[0, 0] = 0
        shapes = np.tensordot(design @ np.linalg.inv(triangle), parts, 1)
        holidays = _holidays(harmonics, turns, shapes, noise) if len(parts) > 1 else self.holidays[:, :0]
        return replace(self, shapes=idct(shapes, axis=1, norm="ortho"), holidays=holidays)

    def _kinds(self, turns: Array) -> Array:
        kinds = turns % len(self.shapes)
        odd = np.isin(turns, self.holidays[0])
        kinds[odd] = self.holidays[1, np.searchsorted(self.holidays[0], turns[odd])]
        return kinds

    def _position(self, wall: Array) -> Pair:
        turn, phase = np.divmod(wall / self.period - self.start, 1)
        return turn.astype(int), phase * self.size

    def _folded(self, wall: Array, rest: Array, known: Array | None) -> Pair:
        """The turns, and their values by slot. Where turns lack a slot, the others make up for it in the mean."""
        from scipy.sparse import csr_array

        turn, place = self._position(wall)
        (turns, turn), count = np.unique(turn, return_inverse=True), len(self.slots)
        kind, slot = self._kinds(turns), np.minimum(np.searchsorted(self.slots, place.astype(int)), count - 1)
        fold = csr_array(
            (np.ones(len(wall)), (turn * count + slot, np.arange(len(wall)))), (len(turns) * count, len(wall))
        )
        present = (fold @ (np.ones((len(wall), 1)) if known is None else known)).reshape(len(turns), count, -1)
        folded = (fold @ (rest if known is None else rest * known)).reshape(len(turns), count, -1)
        # A kind of turn that never has a slot takes the mean of all turns there.
        seen, total = present.sum(axis=0), np.sum(folded + present * self.shapes[kind], axis=0)
        pooled = np.where(seen > 0, total / np.maximum(seen, 1), self.shapes.mean(axis=0))
        for each in np.unique(kind):
            usual = present[own := kind == each].mean(axis=0)
            folded[own] = np.where(usual > 0, folded[own] / np.where(usual > 0, usual, 1) + self.shapes[each], pooled)
        return turns, folded


def _in_bands(power: Array, bands: Array) -> Array:
    widths = np.diff(bands, append=power.shape[-2])
    return np.repeat(np.add.reduceat(power, bands, axis=-2) / widths[:, None], widths, axis=-2)


def _detrended(wall: Array, series: Array, length: float) -> Array:
    """Less the lines through the means of blocks of about this length. Folded, a trend would look like a saw."""
    blocks = max(int((np.ptp(wall) + 1) / length), 1)
    block = ((wall - wall.min()) / (np.ptp(wall) + 1) * blocks).astype(int)
    starts = np.flatnonzero(np.diff(np.maximum.accumulate(block), prepend=-1))
    sizes = np.diff(starts, append=len(wall))
    middles, means = np.add.reduceat(wall, starts) / sizes, np.add.reduceat(series, starts) / sizes[:, None]
    if len(starts) == 1:
        return series - means
    left = np.clip(np.searchsorted(middles, wall) - 1, 0, len(starts) - 2)
    trend = (np.diff(means, axis=0) / np.diff(middles)[:, None])[left]
    trend *= (wall - middles[left])[:, None]
    trend += means[left]
    return np.subtract(series, trend, out=trend)


def _holidays(harmonics: Array, turns: Array, shapes: Array, noise: Array) -> Array:
    """The turns that lie over three quarters of the way from their own kind's shape to another's."""
    weights = 1 / (noise + 1e-6 * noise.mean() + 1e-300)
    kinds, own = shapes.reshape(WEEK, -1), turns % WEEK
    weighted = kinds * weights.ravel()
    gram = weighted @ kinds.T
    closeness = harmonics.reshape(len(turns), -1) @ weighted.T - np.diag(gram) / 2
    best = closeness.argmax(axis=1)
    apart = gram[own, own] + gram[best, best] - 2 * gram[own, best]
    gain = closeness.max(axis=1) - closeness[np.arange(len(turns)), own]
    odd = (gain > apart / 4) & (apart > _DISTINCT * noise.size)
    return np.array([turns[odd], best[odd]])


def _weekdays(harmonics: Array, kind: Array, bands: Array) -> Array:
    """The contrasts between kinds of turn that stand out from chance, such as weekends against working days.

    With the turns whitened, chance is the Marchenko-Pastur law.
    """
    present = np.unique(kind)
    if len(present) < 3:
        return np.zeros((WEEK, 0))
    own, white = harmonics[:, :, :: 1 + harmonics.shape[2] // _TESTED], []
    for band in np.split(own - own.mean(axis=0), bands[1:], axis=1):
        rows = band.reshape(-1, band.shape[2])
        rows = rows / np.sqrt(np.mean(rows**2, axis=0) + 1e-12)
        values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
        white.append((rows @ (vectors / np.sqrt(values + _RIDGE))).reshape(len(kind), -1))
    turns = np.hstack(white)
    turns /= np.linalg.norm(turns, axis=1, keepdims=True) + 1e-12
    turns -= turns.mean(axis=0)
    power, roots = np.sum(turns**2, axis=0), np.sqrt(np.bincount(kind)[present])[:, None]
    means = (kind == present[:, None]) @ turns / roots
    values, vectors = np.linalg.eigh(means @ means.T)
    columns = power.sum() ** 2 / (power @ power + 1e-300) + 1e-9
    chance = (1 + np.sqrt((len(present) - 1) / columns)) ** 2 * power.sum() / (len(kind) - 1)
    contrasts = np.zeros((WEEK, len(present)))
    contrasts[present] = vectors / roots
    return contrasts[:, values > _EDGE * chance + 1e-9]
