"""What every solver is given, and what it returns."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from matfill.arrays import Array
from matfill.data.dropout import Tails
from matfill.engine.local import Engine
from matfill.likelihoods.base import Loss
from matfill.priors.cold_start import Warm
from matfill.progress import Report
from matfill.structures.base import Structure
from matfill.structures.coupling import Coupling
from matfill.theory.certificate import Certificate

if TYPE_CHECKING:
    from matfill.solvers.variational.outliers import Screen


class Status(enum.StrEnum):
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    STALLED = "stalled"  # at a residual that could be noise or a local minimum
    DIVERGED = "diverged"  # the entries are matched, but the rest of the matrix has run away
    UNDETERMINED = "undetermined"  # many matrices of this rank match the entries


class HeldOut(NamedTuple):
    """Entries that were hidden from a fit, and its predictions of them."""

    rows: Array
    cols: Array
    value: Array
    mean: Array
    doubt: Array  # the posterior variance of the cell
    noise: Array

    def without(self, mask: Array) -> "HeldOut":
        return HeldOut(*(each[~mask] for each in self))


@dataclass(frozen=True)
class Start:
    """An earlier fit's components and noise variance, on the engine's lines and in its units."""

    factors: tuple[Array, Array]
    noise: float
    variances: tuple[Array, Array] | None = None  # without them, components that are still dying would revive


@dataclass(frozen=True)
class Problem:
    """Every line of `engine` has an entry."""

    engine: Engine
    structure: Structure
    loss: Loss
    shape: tuple[int, int]  # of the whole matrix
    lines: tuple[Array, Array]  # the position in it of each of the engine's lines
    offsets: bool
    rank: int | None
    max_rank: int | None
    penalty: float | None
    features: tuple[list[Array], list[Array]]  # groups of encoded features, for each side
    noise_pull: tuple[Array, Array]  # see `priors.noise.learn_noise`
    rng: np.random.Generator
    report: Report
    tails: Tails | None = None  # by the engine's sides, and positions in the whole matrix
    start: Start | None = None
    rehearse: bool = True
    screen: "Screen | None" = None  # bounds the influence of gross errors
    connected: bool = True  # unless one block has nearly all entries, which cells a line has tells only its block
    keep: Callable[[Start], None] | None = None  # called between sweeps, with what a restart would need

    @property
    def coupling(self) -> Coupling:
        assert self.structure.coupling is not None
        return replace(self.structure.coupling, offsets=self.offsets)


@dataclass(frozen=True)
class Belief:
    """One side's posterior beyond its mean, in the coordinates of its factor."""

    spread: Array  # each row's covariances at `pairs`; the diagonal comes first
    pairs: Array
    noise: Array  # an entry's noise variance is the solution's, times this for its row and for its column
    cold: Array  # takes (1, features) to the factor's row for an id without entries
    cold_spread: Array
    warm: Warm | None = None


@dataclass(frozen=True)
class Solution:
    """The estimate is factors[0] @ factors[1].T.

    With `beliefs`, the factors have a row for each of the engine's lines. Without, they cover the whole matrix.
    """

    factors: tuple[Array, Array]
    rank: int
    noise: float
    status: Status
    iterations: int
    beliefs: tuple[Belief, Belief] | None = None
    scores: Array = field(default_factory=lambda: np.zeros(0))  # held-out absolute errors, in deviations of the noise
    held_out: dict[str, HeldOut] = field(default_factory=dict)  # by kind of hole
    warning: str = ""
    certificate: Certificate | None = None  # with the dual in the engine's order
    path: Array | None = None  # penalty, rank and held-out RMSE of each candidate
    effect: tuple[float, float] = 0.0, 0.0  # the covariate's coefficient and its variance
    solver: str = ""  # if it is not the one that was asked


class Solver(Protocol):
    """An algorithm with frozen settings."""

    @property
    def name(self) -> str: ...

    def standardised(self, structure: Structure, penalty: float | None) -> bool:
        """Whether it takes values of order 1, features and a prior, rather than fit the plain model."""

    def solve(self, problem: Problem) -> Solution: ...
