"""What a fit is asked to do: the options of the public calls, checked."""

import math
import numbers
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from matfill.data.observations import Observations
from matfill.errors import InputError, some
from matfill.likelihoods.base import Likelihood
from matfill.likelihoods.columns import Columns
from matfill.likelihoods.options import as_likelihood, is_auto, requested_columns
from matfill.model.model import Model
from matfill.progress import Report, silent
from matfill.solvers.automatic import Automatic
from matfill.solvers.base import Request, Solver
from matfill.solvers.gauss_newton.solver import GaussNewton
from matfill.solvers.gradient_descent import GradientDescent
from matfill.solvers.variational.solver import Variational
from matfill.structures.base import Structure, bound
from matfill.structures.rectangular import Rectangular

_SOLVERS: dict[str, Solver] = {
    solver.name: solver for solver in (Automatic(), Variational(), GaussNewton(), GradientDescent())
}


@dataclass(frozen=True, kw_only=True)
class Plan(Request):
    """Checked options, with no default left open but those that the data decide."""

    solver: Solver
    columns: Columns  # with NaN for a bound that the data are to suggest
    offsets: bool
    scale: bool | None
    scaled_side: int  # whose lines may have units of their own
    max_rank: int | None = None
    start: Model | None = None
    seed: int = 0
    threads: int | None = None
    report: Report = silent
    check: bool = True  # whether to warn if the entries cannot determine the answer
    calibrate: bool = True
    started: float = field(default_factory=time.perf_counter)

    @property
    def mirror(self) -> int:
        return self.structure.mirror

    @property
    def chooses_solver(self) -> bool:
        return self.solver is _SOLVERS["auto"]

    @property
    def learns_prior(self) -> bool:
        return self.solver.learns_prior(self)

    @property
    def learns_noise(self) -> bool:
        """If so, the units of values and weights mean nothing."""
        return self.learns_prior and self.likelihood.learns_noise and self.penalty is None


def make_plan(
    observations: Observations,
    *,
    structure: Structure | None = None,
    loss: str | Likelihood = "squared",
    solver: str | Solver = "auto",
    rank: int | None = None,
    max_rank: int | None = None,
    penalty: float | None = None,
    offsets: bool | None = None,
    scale: bool | str | None = None,
    bounds: Any = ...,
    transform: Any = None,
    start: Model | None = None,
    **settled: Any,
) -> Plan:
    """From the options of `complete`. `observations` are embedded in the structure, and `settled` are other fields."""
    form, likelihood, method = as_structure(structure), as_likelihood(loss), _as_solver(solver)
    rank = form.rank if rank is None else rank
    check_penalty(penalty)
    _check_ranks(rank, max_rank, observations.shape)
    if rank is not None:
        bound(form, observations.shape, rank)  # refuses a rank or a shape that the structure does not have
    if start is not None and not isinstance(start, Model):
        raise InputError(f"`start=` is a fitted model, not {type(start).__name__}")
    scale, scaled_side = _as_scale(scale)
    if (scale or isinstance(transform, Mapping)) and (not form.coupling or form.mirror):
        raise InputError("giving each column a `scale=` or `transform=` of its own would break the structure")
    asked = {name: settled[name] for name in ("features", "checkpoint", "local") if name in settled}
    request = Request(structure=form, likelihood=likelihood, rank=rank, penalty=penalty, **asked)
    method.supports(request)
    plain = structure is not None or not method.learns_prior(request)
    if not likelihood.learns_noise:
        if scale or transform is not None or not (bounds is ... or bounds is None or is_auto(bounds)):
            raise InputError(
                f"the {likelihood.name} loss sets its own scale; leave out `scale=`, `bounds=` and `transform=`"
            )
        scale, transform, bounds = False, likelihood.transform, likelihood.bounds
    bounds = (None if plain else "auto") if bounds is ... else bounds
    return Plan(
        **vars(request) | settled,
        solver=method,
        columns=requested_columns(observations, likelihood, bounds, transform),
        offsets=not plain if offsets is None else bool(_as_flag("offsets", offsets)),
        scale=False if scale is None and plain else scale,
        scaled_side=scaled_side,
        max_rank=max_rank,
        start=start,
    )


def for_numbers_only(
    structure: Any, penalty: Any, transform: Any, col_features: Any, loss: Any, solver: Any
) -> str | None:
    """The name of an option that has no meaning for labels and dates, if one is set."""
    likelihood = as_likelihood(loss)
    asked = {
        "structure": structure is not None,
        "penalty": penalty is not None,
        "transform": transform is not None,
        "col_features": col_features is not None,
        "loss": not likelihood.learns_noise,
        "solver": not _as_solver(solver).learns_prior(Request(structure=Rectangular(), likelihood=likelihood)),
    }
    return next((name for name, given in asked.items() if given), None)


def as_structure(structure: Any) -> Structure:
    if structure is not None and not isinstance(structure, Structure):
        raise InputError(
            f"`structure=` is an instance of a Structure, such as matfill.SkewSymmetric(), not {structure!r}"
        )
    return structure or Rectangular()


def check_penalty(penalty: Any) -> None:
    if penalty is not None and not (isinstance(penalty, numbers.Real) and 0 <= float(penalty) < math.inf):
        raise InputError(f"`penalty=` is a number of at least 0, not {penalty!r}")


def _as_solver(solver: str | Solver) -> Solver:
    if isinstance(solver, str) and solver in _SOLVERS:
        return _SOLVERS[solver]
    if isinstance(solver, (str, type)) or not hasattr(solver, "solve"):
        raise InputError(f"`solver=` is one of {some(_SOLVERS)}, or a settings object, not {solver!r}")
    return solver


def _as_flag(name: str, given: Any) -> bool | None:
    """True, False or None, also from NumPy's booleans."""
    if given is not None and (np.ndim(given) or given not in (True, False)):
        raise InputError(f"`{name}=` is True or False, not {given!r}")
    return None if given is None else bool(given)


def _as_scale(scale: Any) -> tuple[bool | None, int]:
    """Whether lines get units of their own, and on which side."""
    if not isinstance(scale, str):
        return _as_flag("scale", scale), 1
    if scale not in ("rows", "cols"):
        raise InputError(f"`scale=` is True, False, 'rows' or 'cols', not {scale!r}")
    return True, int(scale == "cols")


def _check_ranks(rank: int | None, max_rank: int | None, shape: tuple[int, int]) -> None:
    for name, given in ("rank", rank), ("max_rank", max_rank):
        if given is not None and not (isinstance(given, numbers.Integral) and given >= 0):
            raise InputError(f"`{name}=` is a whole number of at least 0, not {given!r}")
    if rank is not None and rank > min(shape):
        raise InputError(
            f"`rank=` is {rank:,}, but a {shape[0]:,} x {shape[1]:,} matrix has rank at most {min(shape):,}"
        )
    if rank is not None and max_rank is not None and rank > max_rank:
        raise InputError(f"`rank=` is {rank}, which is above `max_rank=`, {max_rank}")
