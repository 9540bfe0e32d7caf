"""One damped Gauss-Newton step, for any parameterization and any quadratic ridge."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.engine.local import LocalEngine
from matfill.engine.misfit import Misfit, lowest_point
from matfill.linalg.krylov import conjugate_gradients
from matfill.structures.base import Parameterization

_LARGE = 20_000  # entries

Operator = Callable[[Array], Array]


@dataclass(frozen=True)
class Step:
    theta: Array
    squares: float  # the weighted sum of squared residuals after the step
    decrease: float  # of the objective
    progress: float  # the share of the objective that the step removed


def newton_step(
    engine: LocalEngine,
    space: Parameterization,
    theta: Array,
    ridge: Operator,
    precondition: Operator,
    tolerance: float,
    limit: int,
    damping: bool = False,
    exact: bool = False,
) -> Step:
    """A step on |residual|^2 / 2 + theta' ridge(theta) / 2. As mere `damping`, the ridge holds back only the step.

    With `exact` it is Newton's step, which converges fast also where the residual stays large.
    """
    misfit = Misfit(engine, space.at(theta))
    value, gradient = misfit.gradient()
    pull = np.zeros_like(theta) if damping else ridge(theta)
    normal = misfit.curvature(exact, rough=exact and engine.size > _LARGE and 1e-12 < value < 1e18)
    direction = conjugate_gradients(
        lambda change: space.adjoint(*normal(*space.factors(change))) + ridge(change),
        -space.adjoint(*gradient) - pull,
        precondition,
        tolerance,
        limit,
    )
    data = misfit.along(space.factors(direction))
    objective = data + np.array([theta @ pull / 2, direction @ pull, direction @ ridge(direction) / 2, 0, 0])
    length = lowest_point(objective)
    powers = length ** np.arange(5)
    squares = max(2 * float(data @ powers), 1e-15 * value)  # the polynomial cancels below this
    decrease = -float(objective[1:] @ powers[1:])
    return Step(theta + length * direction, squares, decrease, decrease / (objective[0] or 1))
