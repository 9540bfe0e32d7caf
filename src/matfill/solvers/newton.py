"""One damped Gauss-Newton step, for any parameterization and any quadratic ridge."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.engine.local import LocalEngine
from matfill.engine.misfit import Misfit, lowest_point
from matfill.linalg.krylov import conjugate_gradients
from matfill.structures.base import Parameterization

_LARGE = 20_000  # entries from which Newton's curvature products are in single precision, which takes half the time
_ROUGH_RANGE = 1e-12, 1e18  # misfits between which single precision neither underflows nor overflows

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
    ridge_gradient = np.zeros_like(theta) if damping else ridge(theta)
    rough = exact and engine.size > _LARGE and _ROUGH_RANGE[0] < value < _ROUGH_RANGE[1]
    normal = misfit.curvature(exact, rough=rough)
    direction = conjugate_gradients(
        lambda change: space.adjoint(*normal(*space.factors(change))) + ridge(change),
        -space.adjoint(*gradient) - ridge_gradient,
        precondition,
        tolerance,
        limit,
    )
    data = misfit.along(space.factors(direction))
    of_ridge = [theta @ ridge_gradient / 2, direction @ ridge_gradient, direction @ ridge(direction) / 2, 0, 0]
    objective = data + np.array(of_ridge)
    length = lowest_point(objective)
    powers = length ** np.arange(5)
    squares = max(2 * float(data @ powers), 1e-15 * value)  # the polynomial cancels below this
    decrease = -float(objective[1:] @ powers[1:])
    return Step(theta + length * direction, squares, decrease, decrease / (objective[0] or 1))
