"""The notes' bounds on sampling.

At usual sizes they ask for more entries than the matrix has, so no verdict rests on them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from matfill.reals import require_real
from matfill.theory.spectrum import coherence, joint_coherence, spectrum


@dataclass(frozen=True)
class SampleSizes:
    """Numbers of entries. The unknown constants of the second to the fourth are set to 1."""

    freedom: int
    candes_recht: float
    candes_recht_low_rank: float | None  # None unless rank <= n^(1/5) / mu0
    candes_tao: float
    isometry: float  # above this, `recht_bound` is below 1
    cells: int


def recht_bound(matrix: Any, entries: int, beta: float = 2.0) -> float:
    """Recht's bound on `TangentSpace.isometry_constant`, for this many cells drawn with replacement.

    Where it is below 1, it holds with probability 1 - 2 n^(2 - 2 beta).
    """
    require_real([entries, beta], "`entries` and `beta`")
    found = spectrum(matrix)
    return float(
        np.sqrt(16 * coherence(found) * found.rank * sum(found.shape) * beta * np.log(max(found.shape)) / (3 * entries))
    )


def sample_sizes(matrix: Any, beta: float = 2.0) -> SampleSizes:
    """How many entries each theorem asks for to recover `matrix`. A larger `beta` asks for a surer recovery."""
    require_real([beta], "`beta`")
    found = spectrum(matrix)
    n, rank, mu0, mu1 = max(found.shape), found.rank, coherence(found), joint_coherence(found)
    log = float(np.log(n))
    return SampleSizes(
        freedom=rank * (sum(found.shape) - rank),
        candes_recht=max(mu1**2, mu0**0.5 * mu1, mu0 * n**0.25) * n * rank * beta * log,
        candes_recht_low_rank=mu0 * n**1.2 * rank * beta * log if rank * mu0 <= n**0.2 else None,
        candes_tao=n * rank * log**6,
        isometry=recht_bound(found, 1, beta) ** 2,
        cells=found.shape[0] * found.shape[1],
    )
