"""Damped Gauss-Newton: matrix-free, in double precision, for any structure."""

from dataclasses import dataclass, replace

from matfill.engine.local import LocalEngine
from matfill.engine.misfit import mean_square
from matfill.errors import InputError
from matfill.solvers.base import Request, require_plain
from matfill.solvers.gauss_newton.annealing import SETTLED, Annealing, Iterate
from matfill.solvers.gauss_newton.convergence import runaway, verdict
from matfill.solvers.gauss_newton.plain_ridge import PlainRidge
from matfill.solvers.gauss_newton.row_ridge import RowRidge
from matfill.solvers.gauss_newton.validation import TRIAL_PROGRESS, validate
from matfill.solvers.problem import Problem
from matfill.solvers.rowwise.state import RowwiseState
from matfill.solvers.solution import Solution, Status
from matfill.structures.space import Space

# Noise levels, over the values' mean square. A higher first one shrinks all components to nothing, and a lower one
# skips the benign part of the path. The second is added to a given start's, so that an exact one has a ridge too.
_FIRST_LEVEL, _LEAST_FIRST_LEVEL = 0.3, 1e-6
_NOISELESS = 1e-20  # a level at which held-out errors are rounding, and calibrate nothing
_NO_RIDGE_PROGRESS = 1e-12  # with `penalty=0` the minimum itself is asked for, so steps go on to about rounding


@dataclass(frozen=True, kw_only=True)
class GaussNewton:
    """The solver for exact recovery, and for structures that are not row-wise.

    It starts with a large ridge and shrinks it, to nothing on exact data and to what the noise calls
    for otherwise. Without `rank=`, the rank and the ridge are chosen on held-out entries.

    Attributes:
        steps: the most steps of one attempt.
        tolerance: stop when the residual is this small, relative to the values.
        attempts: the most starts. With few entries, a fit that leaves a residual stands only if two starts agree.

    Raises:
        InputError: if `steps` or `attempts` is not positive, or `tolerance` is negative.

    Example:
        >>> truth = np.outer(np.arange(1.0, 13), np.arange(1.0, 11))
        >>> holed = np.where(np.eye(12, 10), np.nan, truth)
        >>> exact = matfill.complete(holed, rank=1, solver=matfill.GaussNewton(attempts=1))
        >>> np.allclose(exact.to_dense(), truth)
        True
    """

    steps: int = 500
    tolerance: float = 1e-13
    attempts: int = 3

    name = "gauss-newton"

    def __post_init__(self) -> None:
        if min(self.steps, self.attempts) < 1 or self.tolerance < 0:
            raise InputError("`steps` and `attempts` must be positive, and `tolerance` must not be negative")

    def supports(self, request: Request) -> None:
        require_plain(request)

    def learns_prior(self, request: Request) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        if problem.rank is not None:
            return self.solve_at(problem, problem.rank)
        return self.solve_validated(problem)

    def solve_validated(self, problem: Problem) -> Solution:
        choice = validate(problem, lambda engine, rank: self.attempt(problem, engine, rank, TRIAL_PROGRESS))
        solution = self.solve_at(problem, choice.rank, choice.ridge)
        if (
            solution.uncertainty is None
            and solution.noise > _NOISELESS * mean_square(problem.local_engine)
            and choice.errors.any()
        ):
            solution = replace(solution, scores=choice.errors / solution.noise**0.5)
        return solution

    def solve_at(self, problem: Problem, rank: int, ridge: float = 1.0) -> Solution:
        """`ridge` multiplies the one that the noise calls for."""
        runs: list[Annealing] = []
        for _ in range(self.attempts):
            runs.append(self.attempt(problem, problem.local_engine, rank))
            run = min(
                runs, key=lambda each: (bool(runaway(each.fit.factors(), each.power)) and not each.exact, each.residual)
            )
            status, warning = verdict(run, [other for other in runs if other is not run], problem)
            if status not in (Status.STALLED, Status.DIVERGED) and (run.finished or run.budget == self.steps):
                break
        noise = run.noise
        if ridge != 1 and not run.exact:
            run.finished = False
            run.settle(ridge * noise)
        return replace(run.fit.solution(noise, status, sum(each.steps for each in runs)), warning=warning)

    def attempt(self, problem: Problem, engine: LocalEngine, rank: int, progress: float = SETTLED) -> Annealing:
        """One fit from a fresh start. On noisy data it ends when a step removes this share of the objective."""
        power, level = mean_square(engine), problem.penalty
        fit: Iterate
        start = problem.start
        if start and (start.factors[0].shape[1] != rank or problem.offsets):
            start = None
        if problem.structure.coupling and not problem.penalty and rank:
            rows = RowwiseState(engine, problem.coupling)
            fit = RowRidge(rows, rank, power, problem.rng)
            if start:
                rows.append(list(start.factors[: len(rows.sides)]), rank)
        else:
            space = Space(problem.structure, problem.shape, problem.lines, rank, problem.offsets)
            fit = PlainRidge(engine, space, power, problem.rng)
            if start:
                fit.theta = space.nearest(start.factors)
            level = problem.penalty and problem.penalty * fit.variance
        run = Annealing(fit, power, self.tolerance, self.steps, problem.report)
        first = _FIRST_LEVEL * power
        run.cool(min(first, start.noise + _LEAST_FIRST_LEVEL * power) if start else first, level or 0.0)
        run.settle(level, None if level else progress if level is None else _NO_RIDGE_PROGRESS)
        return run
