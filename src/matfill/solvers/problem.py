"""What every solver is given."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.dropout import Dropout
from matfill.engine.base import Engine
from matfill.engine.local import LocalEngine
from matfill.likelihoods.base import Likelihood
from matfill.progress import Report
from matfill.solvers.rowwise.outliers import Screen
from matfill.structures.base import Structure
from matfill.structures.coupling import Coupling


@record("start", "factors noise variances")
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
    likelihood: Likelihood
    shape: tuple[int, int]  # of the whole matrix
    sides: tuple[int, int]  # for each side of the engine, the user's side
    lines: tuple[Array, Array]  # the position in it of each of the engine's lines
    offsets: bool
    rank: int | None
    max_rank: int | None
    penalty: float | None
    features: tuple[list[Array], list[Array]]  # groups of encoded features, for each side
    noise_prior_strength: tuple[Array, Array]  # see `likelihoods.noise.learn_noise`
    rng: np.random.Generator
    report: Report
    dropout: Dropout | None = None  # by the engine's sides, and positions in the whole matrix
    start: Start | None = None
    hold_out: bool = True
    screen: Screen | None = None  # bounds the influence of gross errors
    flat: int | None = None  # a side whose offsets are held at zero
    connected: bool = True  # unless one block has nearly all entries, which cells a line has tells only its block
    keep: Callable[[Start], None] | None = None  # called between sweeps, with what a restart would need

    @property
    def local_engine(self) -> LocalEngine:
        """For a solver that has refused a cluster."""
        assert isinstance(self.engine, LocalEngine)
        return self.engine

    @property
    def coupling(self) -> Coupling:
        assert self.structure.coupling is not None
        return replace(self.structure.coupling, offsets=self.offsets)
