"""The terms that each series' covariance in time is a non-negative mix of."""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array

_FASTEST = 1.0  # steps. A faster term could not be told from white noise
_RATIO, _MOST = 4.0, 7  # between neighbouring time scales, close enough that their mixes give any slope of spectrum
_COHERENT = 2.0  # periods over which an oscillation keeps its phase. What lasts longer is a `Cycle`


@record("terms", "scales periods")
@dataclass(frozen=True)
class Terms:
    """Matérn terms of order 3/2 with these time `scales`, then damped oscillations with these `periods`, in steps."""

    scales: Array
    periods: Array

    @classmethod
    def spanning(cls, span: float, periods: list[float]) -> Terms:
        """From one step to the length of the series, where a term is a trend."""
        span = max(span, _RATIO * _FASTEST)
        number = min(1 + round(np.log(span / _FASTEST) / np.log(_RATIO)), _MOST)
        return cls(np.geomspace(_FASTEST, span, number), np.array(periods, float))

    def __len__(self) -> int:
        return len(self.scales) + len(self.periods)

    def moves(self, times: Array) -> Array:
        """For each time and term, the transition to the next time; see `engine.cpu.kalman`."""
        steps, which = np.unique(np.diff(times, append=times[-1]), return_inverse=True)
        u, angle = steps[:, None] / self.scales, 2 * np.pi * steps[:, None] / self.periods
        smooth = np.exp(-u) * np.array([1 + u, u, -u, 1 - u])
        cos, sin = np.exp(-angle / (2 * np.pi * _COHERENT)) * np.array([np.cos(angle), np.sin(angle)])
        return np.ascontiguousarray(np.concatenate([smooth, [cos, sin, -sin, cos]], axis=2).transpose(1, 2, 0)[which])
