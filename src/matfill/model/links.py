"""From the low-rank estimate to a value: each column's transform, and bounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.losses.logistic import expit

# Each takes the estimate and the ends of the column's range.
LINKS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "identity": lambda x, low, high: x,
    "log": lambda x, low, high: np.exp(np.minimum(x, 700)),
    "logit": lambda x, low, high: low + (high - low) * expit(x),
}


@dataclass(frozen=True)
class Link:
    """A position in `LINKS` and bounds for each id of one side. The last of each holds for all further ids."""

    side: int
    kind: Array
    low: Array
    high: Array

    @classmethod
    def none(cls) -> "Link":
        return cls(1, np.zeros(1, np.int8), np.full(1, -np.inf), np.full(1, np.inf))

    def __call__(self, estimate: Array, rows: Array, cols: Array) -> Array:
        """Values from `estimate`, which is overwritten. `rows` and `cols` broadcast against it."""
        slots = np.minimum((rows, cols)[self.side], len(self.kind) - 1) if len(self.kind) > 1 else np.zeros((), int)
        kind, low, high = self.kind[slots], self.low[slots], self.high[slots]
        for code, function in enumerate(LINKS.values()):
            if code and (kind == code).any():
                where = np.broadcast_to(kind == code, estimate.shape)
                estimate[where] = function(
                    *(np.broadcast_to(each, where.shape)[where] for each in (estimate, low, high))
                )
        return np.clip(estimate, low, high, out=estimate)
