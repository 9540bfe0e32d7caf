"""What every solver promises."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from matfill.errors import InputError
from matfill.features.encoding import Sources
from matfill.likelihoods.base import Likelihood
from matfill.solvers.problem import Problem
from matfill.solvers.solution import Solution
from matfill.structures.base import Structure


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options that a solver may be unable to take."""

    structure: Structure
    likelihood: Likelihood
    rank: int | None = None
    penalty: float | None = None
    features: tuple[Sources | None, Sources | None] = None, None
    checkpoint: Path | None = None
    local: bool = True  # whether the entries are in this process


class Solver(Protocol):
    """An algorithm with frozen settings."""

    @property
    def name(self) -> str: ...

    def supports(self, request: Request) -> None:
        """Raise an `InputError` that names the option which it cannot take, if there is one."""

    def learns_prior(self, request: Request) -> bool:
        """Whether it takes standardised values and learns its regularisation, rather than fit the plain model."""

    def solve(self, problem: Problem) -> Solution: ...


def require_plain(request: Request) -> None:
    """The refusals of a solver that only minimises squared residuals, in one process."""
    if not request.local:
        raise InputError("a cluster fits the default model by variational sweeps, so this `solver=` does not go")
    if request.checkpoint is not None:
        raise InputError("`checkpoint=` needs the variational solver")
    if not request.likelihood.least_squares:
        raise InputError("this `loss=` needs the variational solver")
    if any(request.features):
        raise InputError("features need the variational solver, and so a row-wise structure and no `penalty=`")
