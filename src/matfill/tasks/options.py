"""Checking the options that the public calls share."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from matfill.errors import InputError, some
from matfill.solvers.automatic import Automatic
from matfill.solvers.gauss_newton import GaussNewton
from matfill.solvers.gradient_descent import GradientDescent
from matfill.solvers.problem import Solver
from matfill.solvers.variational import Variational
from matfill.structures.base import Structure

_SOLVERS: dict[str, Solver] = {
    solver.name: solver for solver in (Automatic(), Variational(), GaussNewton(), GradientDescent())
}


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


def check_units(structure: Structure, scale: bool | None, transform: Any) -> None:
    if (scale or isinstance(transform, Mapping)) and (not structure.coupling or structure.coupling.tied):
        raise InputError("giving each column a `scale=` or `transform=` of its own would break the structure")


def check_penalty(penalty: Any) -> None:
    if penalty is not None and not (isinstance(penalty, numbers.Real) and 0 <= penalty < math.inf):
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
