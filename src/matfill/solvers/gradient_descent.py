"""Gradient descent on objective (1.6), as in section 3 of the paper."""

from dataclasses import dataclass

import numpy as np

from matfill.engine.misfit import Misfit, mean_square
from matfill.errors import InputError, count
from matfill.solvers.base import Request, require_plain
from matfill.solvers.gauss_newton.convergence import runaway
from matfill.solvers.problem import Problem
from matfill.solvers.solution import Solution, Status
from matfill.structures.space import Space
from matfill.theory.objective import Objective


@dataclass(frozen=True, kw_only=True)
class GradientDescent:
    """The protocol of *Nonconvex Matrix Completion with Linearly Parameterized Factors*, section 3, on its (1.6).

    Its constants assume the paper's scale of data: a matrix whose singular values are near 1. It needs `rank=`, and
    starts from standard normal parameters. Each step has the first length of 1, 1/2, 1/4, ... that does not raise
    the objective.

    Attributes:
        steps: the most steps.
        tolerance: stop when the gradient's squared norm is at most this.
        least_step: the shortest step length.
        alpha, strength: of the term that bounds the rows' norms. By default the strength, the
            paper's lambda, is 100 sqrt((n1 + n2) p).

    Raises:
        InputError: if `steps` or `least_step` is not positive.

    Example:
        >>> holed = np.where(np.eye(10), np.nan, 0.1)
        >>> descended = matfill.complete(holed, rank=1, solver=matfill.GradientDescent())
        >>> round(float(descended.predict(0, 0)[0]), 3)
        0.1
    """

    steps: int = 500
    tolerance: float = 1e-10
    least_step: float = 1e-10
    alpha: float = 100.0
    strength: float | None = None

    name = "gradient-descent"

    def __post_init__(self) -> None:
        if self.steps < 1 or self.least_step <= 0:
            raise InputError("`steps` and `least_step` must be positive")

    def supports(self, request: Request) -> None:
        require_plain(request)
        if request.rank is None:
            raise InputError("gradient descent needs `rank=`")
        if request.penalty:
            raise InputError("the paper's objective has no ridge; leave out `penalty=`, or use `solver=gauss-newton`")

    def learns_prior(self, request: Request) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        assert problem.rank is not None
        space = Space(problem.structure, problem.shape, problem.lines, problem.rank, problem.offsets)
        objective = Objective.on(
            problem.local_engine, space, problem.shape, problem.lines, alpha=self.alpha, strength=self.strength
        )
        theta = problem.rng.standard_normal(objective.size)
        if problem.start and problem.start.factors[0].shape[1] == space.width:
            theta = space.nearest(problem.start.factors)
        status, warning = (
            Status.ITERATION_LIMIT,
            f"gradient descent had not converged after {count(self.steps, 'step')}",
        )
        with np.errstate(over="ignore", invalid="ignore"):
            for steps in range(self.steps):
                gradient = objective.gradient(theta)
                if gradient @ gradient <= self.tolerance:
                    status, warning = Status.CONVERGED, ""
                    break
                change, length = objective.along(theta, -gradient), 1.0
                while length > self.least_step and not change(length) <= 0:
                    length /= 2
                if not np.isfinite(change(length)):
                    break
                theta = theta - max(length, self.least_step) * gradient
                problem.report(f"step {steps + 1}", (steps + 1) / self.steps)
            else:
                steps = self.steps
            if complaint := runaway(space.whole.at(theta), mean_square(problem.local_engine)):
                status, warning = (
                    Status.DIVERGED,
                    f"{complaint}. `solver=gauss-newton` needs fewer entries, and takes data of any scale",
                )
            noise = (
                2
                * Misfit(problem.local_engine, space.seen.at(theta)).gradient()[0]
                / max(problem.local_engine.size - space.freedom, 1)
            )
        return Solution(space.whole.at(theta), problem.rank, noise, status, steps, warning=warning)
