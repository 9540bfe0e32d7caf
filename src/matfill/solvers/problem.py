"""What every solver is given, and what it returns."""

import enum
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from matfill.arrays import Array
from matfill.engine.core import Engine
from matfill.losses.base import Loss
from matfill.progress import Report
from matfill.structures.base import Structure


class Status(enum.StrEnum):
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"


@dataclass(frozen=True)
class Problem:
    """Every row and column of `engine` has an entry, and the values are of order 1."""

    engine: Engine
    structure: Structure
    loss: Loss
    offsets: bool
    rank: int | None
    max_rank: int | None
    features: tuple[list[Array], list[Array]]  # groups of encoded features, for each side
    noise_pull: tuple[Array, Array]  # see `priors.noise.learn_noise`
    rng: np.random.Generator
    report: Report


@dataclass(frozen=True)
class Belief:
    """One side's posterior beyond its mean, in the coordinates of its factor."""

    spread: Array  # each row's covariances at `pairs`; the diagonal comes first
    pairs: Array
    noise: Array  # an entry's noise variance is the solution's, times this for its row and for its column
    cold: Array  # takes (1, features) to the factor's row for an id without entries
    cold_spread: Array


@dataclass(frozen=True)
class Solution:
    """The estimate is factors[0] @ factors[1].T."""

    factors: tuple[Array, Array]
    rank: int
    noise: float
    status: Status
    iterations: int
    beliefs: tuple[Belief, Belief]


class Solver(Protocol):
    """An algorithm with frozen settings."""

    @property
    def name(self) -> str: ...

    def solve(self, problem: Problem) -> Solution: ...
