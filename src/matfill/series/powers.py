"""Box and Cox's powers, for series that vary more where they are higher. Power 0 is the logarithm."""

import numpy as np
import pandas as pd

from matfill.arrays import Array

_POWERS = 1.0, 0.5, 0.0
_SAMPLE = 2048  # steps


def powered(values: Array, power: float) -> Array:
    if power == 1:
        return values
    return np.sqrt(values) if power else np.log(values)


def unpowered(values: Array, power: Array | float) -> Array:
    if np.all(power == 1):
        return values
    roots = np.where(power == 1, values, np.maximum(values, 0) ** 2)
    return np.where(power == 0, np.exp(np.minimum(values, 300)), roots)


def typical_levels(positive: Array) -> Array:
    """Each series' geometric mean, allowing for the times at which it is known."""
    logs = pd.DataFrame(np.log(positive))
    return np.exp(logs.sub((logs - logs.mean()).mean(axis=1), axis=0).mean().to_numpy())


def best_power(positive: Array) -> float:
    """Where most holes are missing ends, the one that placebos favour. Otherwise the likeliest."""
    levels = typical_levels(positive)
    frame = pd.DataFrame(positive / levels)
    ends = frame.bfill().isna().sum()
    if len(levels) > 2 and ends.sum() > frame.isna().sum().sum() / 2:
        last = len(frame) - 1 - int(ends[ends > 0].median())
        errors = [_placebo_error(frame.ffill().iloc[last], frame.iloc[last + 1 :], levels, each) for each in _POWERS]
        return _POWERS[int(np.argmin(errors))]
    later, earlier = (each.iloc[:: 1 + len(frame) // _SAMPLE] for each in (frame, frame.ffill().shift()))
    return max(_POWERS, key=lambda power: _likelihood(earlier, later, power))


def _common(changes: pd.DataFrame) -> pd.DataFrame:
    """For each series, the mean change of the others."""
    return changes.rsub(changes.sum(axis=1), axis=0).div(changes.count(axis=1) - 1, axis=0).fillna(0.0)


def _placebo_error(start: pd.Series, later: pd.DataFrame, levels: Array, power: float) -> float:
    """Of following the others from a last known step."""
    path = powered(start, power) + _common(powered(later, power) - powered(start, power))
    return float(np.nansum(((later - unpowered(path.to_numpy(), power)) * levels) ** 2))


def _likelihood(earlier: pd.DataFrame, later: pd.DataFrame, power: float) -> float:
    """In logarithms, if a series' changes, or what the others' leave of them, are alike at all levels."""
    changes = (powered(later, power) - powered(earlier, power)) / (power or 1)
    variance = np.fmin(changes.var(), (changes - _common(changes)).var())
    slopes = (power - 1) * np.nansum(np.log(later * earlier))
    return float(slopes - np.nansum(changes.count() * np.log(variance + 1e-12))) / 2
