"""Checking the options that the public calls share."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from matfill.data.observations import Observations
from matfill.errors import InputError, some
from matfill.likelihoods.base import Loss
from matfill.likelihoods.bernoulli import Logistic
from matfill.likelihoods.gaussian import Squared
from matfill.solvers.automatic import Automatic
from matfill.solvers.gauss_newton.solver import GaussNewton
from matfill.solvers.gradient_descent import GradientDescent
from matfill.solvers.problem import Solver
from matfill.solvers.variational.solver import Variational
from matfill.structures.base import Structure

_SOLVERS: dict[str, Solver] = {
    solver.name: solver for solver in (Automatic(), Variational(), GaussNewton(), GradientDescent())
}


def as_loss(name: str) -> Loss:
    losses: dict[str, Loss] = {"auto": Squared(), "squared": Squared(), "logistic": Logistic(), "robust": Squared()}
    if not isinstance(name, str) or name not in losses:
        raise InputError(f"`loss=` is one of {some(losses)}, not {name!r}")
    return losses[name]


def check_shares(observations: Observations, structure: Structure, rescaled: bool) -> None:
    if rescaled:
        raise InputError("the logistic loss sets its own scale; leave out `scale=`, `bounds=` and `transform=`")
    if structure.coupling and structure.coupling.mirror < 0:
        raise InputError("for wins and losses, use matfill.fit_ranking")
    if (bad := (observations.values < 0) | (observations.values > 1)).any():
        found = f"{observations.values[bad][0]:g} at {observations.place(int(bad.argmax()))}"
        raise InputError(f"the logistic loss takes values from 0 to 1, but there is {found}")


def as_solver(solver: str | Solver) -> Solver:
    if isinstance(solver, str) and solver in _SOLVERS:
        return _SOLVERS[solver]
    if isinstance(solver, (str, type)) or not hasattr(solver, "solve"):
        raise InputError(f"`solver=` is one of {some(_SOLVERS)}, or a settings object, not {solver!r}")
    return solver


def check_structure_type(structure: Any) -> None:
    if structure is not None and not isinstance(structure, Structure):
        raise InputError(
            f"`structure=` is an instance of a Structure, such as matfill.SkewSymmetric(), not {structure!r}"
        )


def as_flag(name: str, given: Any) -> bool | None:
    """True, False or None, also from NumPy's booleans."""
    if given is not None and (np.ndim(given) or given not in (True, False)):
        raise InputError(f"`{name}=` is True or False, not {given!r}")
    return None if given is None else bool(given)


def as_scale(scale: Any) -> dict[str, Any]:
    """The `scale=` option as fields of a plan."""
    if isinstance(scale, str) and scale not in ("rows", "cols"):
        raise InputError(f"`scale=` is True, False, 'rows' or 'cols', not {scale!r}")
    named = isinstance(scale, str)
    return {"scale": named or as_flag("scale", scale), "scaled_side": int(not (named and scale == "rows"))}


def check_units(structure: Structure, scale: Any, transform: Any) -> None:
    if (scale or isinstance(transform, Mapping)) and (not structure.coupling or structure.coupling.tied):
        raise InputError("giving each column a `scale=` or `transform=` of its own would break the structure")


def check_penalty(penalty: Any) -> None:
    if penalty is not None and not (isinstance(penalty, numbers.Real) and 0 <= float(penalty) < math.inf):
        raise InputError(f"`penalty=` is a number of at least 0, not {penalty!r}")


def check_ranks(rank: int | None, max_rank: int | None, shape: tuple[int, int]) -> None:
    for name, given in ("rank", rank), ("max_rank", max_rank):
        if given is not None and not (isinstance(given, numbers.Integral) and given >= 0):
            raise InputError(f"`{name}=` is a whole number of at least 0, not {given!r}")
    if rank is not None and rank > min(shape):
        raise InputError(
            f"`rank=` is {rank:,}, but a {shape[0]:,} x {shape[1]:,} matrix has rank at most {min(shape):,}"
        )
    if rank is not None and max_rank is not None and rank > max_rank:
        raise InputError(f"`rank=` is {rank}, which is above `max_rank=`, {max_rank}")


def check_cluster(solver: str | Solver, **unsupported: object) -> None:
    given = [name for name, value in unsupported.items() if value is not None]
    given += ["solver"] * (as_solver(solver).name not in ("auto", "variational"))
    if given:
        raise InputError(f"a cluster fits the default model by variational sweeps, so this `{given[0]}=` does not go")
