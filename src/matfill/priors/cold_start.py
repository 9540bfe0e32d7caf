"""What a learned prior says about lines that were not in the fit."""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array


@record("warm start", "by_count by_partner by_features counts variance prior_count")
@dataclass(frozen=True)
class WarmStart:
    """How a line's prior changes once it is known which cells it has.

    Its mean moves by (1, log n) @ `by_count`, plus the sum of its partners' `by_partner` over sqrt(n).
    Its features had stood in for part of that, so what they had added, times `by_features`, is added too.
    """

    by_count: Array
    by_partner: Array
    by_features: Array
    counts: tuple[int, int]  # the range of n in the fit, beyond which nothing is extrapolated
    variance: Array
    prior_count: float = 0.0  # see `pattern.PRIOR_COUNT`

    def shift(self, line: Array, partner: Array, cold: Array) -> Array:
        """From the cold-start mean to this one, for lines 0, 1, ... with these entries.

        `cold` is what their features add.
        """
        from scipy.sparse import coo_array

        n = np.bincount(line)
        usual, known = np.clip(n, *self.counts), partner < len(self.by_partner)
        shift = (
            np.column_stack([np.ones(len(n)), np.log(usual + self.prior_count)]) @ self.by_count
            + cold @ self.by_features
        )
        pattern = coo_array((np.ones(known.sum()), (line[known], partner[known])), (len(n), len(self.by_partner)))
        shift += pattern @ self.by_partner * (usual**1.5 / (usual + self.prior_count) / n)[:, None]
        return shift


@dataclass(frozen=True)
class ColdStart:
    """A line without entries is N((1, features) @ mean, diag(variance))."""

    mean: Array
    variance: Array
    warm: WarmStart | None = None
