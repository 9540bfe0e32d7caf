"""Which periods a set of series may have: those of the calendar, and peaks of the periodogram."""

import numpy as np
from scipy.fft import next_fast_len, rfft

from matfill.arrays import Array
from matfill.series.clock import Clock

_TURNS = 2  # the fewest from which a shape can be told from a trend
_PEAK_TURNS = 4  # the same for a period that the data must show
_SEARCHED, _LONGEST = 16, 2**17  # series, and steps, in the periodogram
_CHANCE = 1e-3  # of finding a peak where there is none
_HINT = 0.2  # of the height that passes for a cycle. A lower peak may still be a loose oscillation
_PADDING, _HARMONICS = 8, 7


def calendar_periods(clock: Clock, span: float) -> dict[str, float]:
    """By name. A daily cycle differs by weekday, so it stands for the weekly one too."""
    found = {name: period for name, period in clock.calendar.items() if 2 <= period <= (span + 1) / _TURNS * 1.05}
    return {name: period for name, period in found.items() if name != "week" or "day" not in found}


def peak_period(times: Array, series: Array) -> tuple[float, bool] | None:
    """The period of the peak that stands out most from the periodogram near it, and whether that is beyond chance."""
    if (length := min(int(times[-1] - times[0]) + 1, _LONGEST)) < 6 * _PEAK_TURNS:
        return None
    grid, own = times[-1] - np.arange(length)[::-1], series[:, :: 1 + (series.shape[1] - 1) // _SEARCHED]
    changes = np.diff([np.interp(grid, times, column) for column in own.T])  # flattens the spectrum of a trend
    changes -= changes.mean(axis=1, keepdims=True)
    changes *= np.hanning(length + 1)[1:-1] ** 0.5 / (changes.std(axis=1, keepdims=True) + 1e-6)
    size = 2 * next_fast_len(_PADDING * length // 2)
    power = np.mean(np.abs(rfft(changes.astype(np.float32), size)) ** 2, axis=0)
    frequency = np.arange(len(power)) / size
    # The background is the median in each octave, with at least a dozen independent frequencies.
    middles = np.geomspace(_PEAK_TURNS / length, 0.5, 24)
    reach = np.maximum(middles / 3, 6 / length)
    medians = [np.median(power[abs(frequency - each) < wide]) for each, wide in zip(middles, reach, strict=True)]
    ratio = power / np.interp(frequency, middles, np.add(medians, 1e-6 * power.mean() + 1e-9))
    ratio[frequency < _PEAK_TURNS / length] = 0
    # Series that move together count as one, whose power is exponential. Twice the limit allows for the medians' noise.
    limit = 2 * np.log2(length / _CHANCE)
    if ratio.max() < _HINT * limit:
        return None

    def top(near: float) -> int:
        low = max(round((near - 1 / length) * size), 0)
        return low + int(power[low : round((near + 1 / length) * size) + 1].argmax())

    peak = frequency[top(frequency[ratio.argmax()])]
    # The peak may be a harmonic of a longer period.
    k = max(k for k in range(1, _HARMONICS + 1) if k == 1 or ratio[top(peak / k)] > limit / 2)
    period = k / peak
    whole = abs(period - round(period)) < 0.15 * period**2 / (k * length)
    return float(round(period) if whole else period), bool(ratio.max() > limit)
