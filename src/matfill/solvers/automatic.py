"""The solver that needs no settings."""

from dataclasses import dataclass, replace

from matfill.engine.misfit import mean_square
from matfill.likelihoods.base import Likelihood
from matfill.solvers.base import Request
from matfill.solvers.gauss_newton.annealing import Annealing
from matfill.solvers.gauss_newton.row_ridge import RowRidge
from matfill.solvers.gauss_newton.solver import GaussNewton
from matfill.solvers.problem import Problem
from matfill.solvers.solution import Solution, Status
from matfill.solvers.variational.solver import Variational
from matfill.solvers.variational.sweeps import Sweeps
from matfill.structures.base import Structure

_QUIET = 1e-9  # a noise variance, of standardised values, at which sweeps hand over
_NEARLY_QUIET = 1e-3  # the same for sweeps that ran out, whose noise may still have been falling
# Gauss-Newton converges fast on exact data. So it gives up, and the sweeps' result stands, after this many steps or at
# one that removes less than this share of the objective.
_POLISH_STEPS, _POLISH_PROGRESS = 40, 0.02


@dataclass(frozen=True)
class Automatic:
    """Variational sweeps for a row-wise structure, finished by Gauss-Newton if the data prove exact.

    Any other structure gets Gauss-Newton with a validated rank and ridge.
    """

    name = "auto"

    def supports(self, request: Request) -> None:
        (Variational() if self.learns_prior(request) else GaussNewton()).supports(request)

    def learns_prior(self, request: Request) -> bool:
        return _sweeps(request.structure, request.likelihood, request.penalty)

    def solve(self, problem: Problem) -> Solution:
        if not _sweeps(problem.structure, problem.likelihood, problem.penalty):
            solver = GaussNewton()
            return replace(
                solver.solve(problem) if problem.penalty is not None else solver.solve_validated(problem),
                solver=solver.name,
            )
        state, status, sweeps = Variational().run(problem)
        quiet = state.noise < _QUIET or (status != Status.CONVERGED and state.noise < _NEARLY_QUIET)
        solution = replace(Variational().finish(state, status, sweeps), solver=Variational.name)
        if quiet and state.rows.rank and not state.reweighting.active and problem.engine.local:
            return _polished(problem, state, solution) or solution
        return solution


def _sweeps(structure: Structure, likelihood: Likelihood, penalty: float | None) -> bool:
    return not likelihood.quadratic or (structure.coupling is not None and penalty is None)


def _polished(problem: Problem, state: Sweeps, rough: Solution) -> Solution | None:
    """The exact fit near the sweeps' result, if there is one. Sweeps cannot see a residual below 1e-7."""
    rows = state.rows
    if problem.rank is None:  # what is left of a component without data is of the size of the noise
        state.balance(prune=False)
        state.keep(rows.signal > state.noise)
    cold = [prior.cold_start() for prior in state.priors]
    fit = RowRidge(rows, rows.rank, 1.0, problem.rng, anchored=True)
    if fit.measurements <= fit.freedom or not rows.coupling.size:
        return None
    run = Annealing(fit, mean_square(problem.local_engine), GaussNewton.tolerance, _POLISH_STEPS, problem.report)
    run.residual = state.noise
    run.settle(tolerance=_POLISH_PROGRESS)
    if not run.exact:
        return None
    solution = rows.solution(run.noise, cold, Status.CONVERGED, rough.iterations + run.steps)
    return replace(solution, solver=f"{Variational.name}, then {GaussNewton.name}")
