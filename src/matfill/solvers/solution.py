"""What every solver returns."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.priors.cold_start import WarmStart
from matfill.theory.certificate import Certificate


class Status(enum.StrEnum):
    """How a fit ended, in `Model.info.status`. A member equals its text.

    Attributes:
        CONVERGED: the solver met its tolerance.
        ITERATION_LIMIT: it ran out of steps first.
        STALLED: it stopped at a residual that could be noise or a local minimum.
        DIVERGED: the entries are matched, but the rest of the matrix has run away.
        UNDETERMINED: many matrices of this rank match the entries.

    Example:
        >>> matfill.complete(table, solver=matfill.Variational(sweeps=1)).info.status == "iteration limit"
        True
    """

    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    STALLED = "stalled"
    DIVERGED = "diverged"
    UNDETERMINED = "undetermined"


class HeldOut(NamedTuple):
    """Entries that were hidden from a fit, and its predictions of them."""

    rows: Array
    cols: Array
    value: Array
    mean: Array
    posterior_variance: Array
    noise: Array

    def without(self, mask: Array) -> HeldOut:
        return HeldOut(*(each[~mask] for each in self))


@dataclass(frozen=True)
class SideUncertainty:
    """One side's posterior beyond its mean, in the coordinates of its factor."""

    packed_cov: Array  # each row's covariances at `pairs`; the diagonal comes first
    pairs: Array
    noise: Array  # an entry's noise variance is the solution's, times this for its row and for its column
    cold: Array  # takes (1, features) to the factor's row for an id without entries
    cold_packed_cov: Array
    warm: WarmStart | None = None


@dataclass(frozen=True)
class Solution:
    """The estimate is factors[0] @ factors[1].T.

    With `uncertainty`, the factors have a row for each of the engine's lines. Without, they cover the whole matrix.
    """

    factors: tuple[Array, Array]
    rank: int
    noise: float
    status: Status
    iterations: int
    uncertainty: tuple[SideUncertainty, SideUncertainty] | None = None
    scores: Array = field(default_factory=lambda: np.zeros(0))  # held-out absolute errors, in deviations of the noise
    held_out: dict[str, HeldOut] = field(default_factory=dict)  # by kind of hole
    warning: str = ""
    certificate: Certificate | None = None  # with the dual in the engine's order
    path: Array | None = None  # penalty, rank and held-out RMSE of each candidate
    resumed: bool = False  # from a checkpoint
    solver: str = ""  # if it is not the one that was asked
