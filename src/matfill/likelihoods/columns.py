"""From the low-rank estimate to a value: each column's transform, and bounds."""

from dataclasses import dataclass, field, replace

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.likelihoods.base import Likelihood
from matfill.likelihoods.gaussian import Gaussian
from matfill.likelihoods.transforms import LOG, LOGIT, TRANSFORMS

_EDGE = 0.005  # the logit of a value at an end of its range is taken this share of the range inside


@record("columns", "side kind low high likelihood")
@dataclass(frozen=True)
class Columns:
    """The likelihood, and a position in `TRANSFORMS` and bounds for each id of one side.

    The last of each array holds for all further ids.
    """

    side: int
    kind: Array
    low: Array
    high: Array
    likelihood: Likelihood = field(default_factory=Gaussian)

    @classmethod
    def plain(cls) -> Columns:
        return cls(1, np.zeros(1, np.int8), np.full(1, -np.inf), np.full(1, np.inf))

    def slots(self, rows: Array, cols: Array) -> Array:
        """The cells' positions in the arrays."""
        return np.minimum((rows, cols)[self.side], len(self.kind) - 1)

    def values(self, estimate: Array, rows: Array, cols: Array, bounded: bool = True) -> Array:
        """Values from `estimate`, which is overwritten. `rows` and `cols` broadcast against it."""
        slots = self.slots(rows, cols) if len(self.kind) > 1 else np.zeros((), int)
        kind, low, high = self.kind[slots], self.low[slots], self.high[slots]
        for code, function in enumerate(TRANSFORMS.values()):
            if code and (kind == code).any():
                where = np.broadcast_to(kind == code, estimate.shape)
                estimate[where] = function(
                    *(np.broadcast_to(each, where.shape)[where] for each in (estimate, low, high))
                )
        return np.clip(estimate, low, high, out=estimate) if bounded else estimate

    def clipped(self, estimate: Array, rows: Array, cols: Array) -> Array:
        """Estimates within their bounds, where there is no transform."""
        slots = self.slots(rows, cols)
        return np.where(self.kind[slots], estimate, np.clip(estimate, self.low[slots], self.high[slots]))

    def forward(self, observations: Observations) -> Array:
        """The values on the scale of the fit, checked against their bounds.

        A likelihood with a transform of its own takes them as they are.
        """
        values = observations.values
        if not self.kind.any() and not np.isfinite([self.low, self.high]).any():
            return values
        slots = self.slots(observations.rows, observations.cols)
        kind, low, high = self.kind[slots], self.low[slots], self.high[slots]
        log = kind == LOG
        if (bad := (log & (values <= 0) & self.likelihood.learns_noise) | (values < low) | (values > high)).any():
            e = int(bad.argmax())
            problem = (
                "has no logarithm" if log[e] and values[e] <= 0 else f"is outside its bounds, {low[e]:g} to {high[e]:g}"
            )
            raise InputError(f"the value {values[e]:g} at {observations.place(e)} {problem}")
        if not self.likelihood.learns_noise:
            return values
        return self.transformed(values, slots)

    def transformed(self, values: Array, slots: Array) -> Array:
        """The estimates that have these values, at these `slots`."""
        kind, low, high, values = self.kind[slots], self.low[slots], self.high[slots], values.copy()
        log, shares = kind == LOG, kind == LOGIT
        values[log] = np.log(values[log])
        share = (values[shares] - low[shares]) / (high[shares] - low[shares])
        inside = share[(share > 0) & (share < 1)]
        edge = min(_EDGE, float(np.minimum(inside, 1 - inside).min(initial=1)))
        share = np.clip(share, edge, 1 - edge)
        values[shares] = np.log(share / (1 - share))
        return values

    def widened(self, new: Observations) -> Columns:
        """For a model that takes in `new`, which has all its ids and more. Plain bounds give way to the values."""
        own = np.minimum(np.arange(new.shape[self.side] + 1), len(self.kind) - 1) if len(self.kind) > 1 else [0]
        kind, low, high = self.kind[own], self.low[own], self.high[own]
        slots = np.minimum((new.rows, new.cols)[self.side], len(kind) - 1)
        plain = kind[slots] != LOGIT
        low[slots[plain & (new.values < low[slots])]], high[slots[plain & (new.values > high[slots])]] = -np.inf, np.inf
        return replace(self, kind=kind, low=low, high=high)
