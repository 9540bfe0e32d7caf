"""Nuclear-norm completion, with its certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.misfit import Misfit
from matfill.engine.sparse import Sparse
from matfill.errors import InputError, count
from matfill.solvers.base import Request, require_plain
from matfill.solvers.gauss_newton.solver import GaussNewton
from matfill.solvers.nuclear.convex import Result, largest_singular_value, match, minimise, polish
from matfill.solvers.nuclear.penalised import Penalised
from matfill.solvers.problem import Problem
from matfill.solvers.solution import Solution, Status
from matfill.structures.base import Structure
from matfill.structures.coordinates import Coordinates
from matfill.theory.certificate import Certificate
from matfill.theory.duality import matching_gap
from matfill.theory.spectrum import spectrum
from matfill.theory.uniqueness import Lemma

_HELD_OUT = 0.12  # the share of the entries on which a penalty is chosen; more would starve the trial fits
# Up to this many entries, with a penalty and without, a problem is solved this far past the tolerance at little cost.
_SMALL, _SMALL_MATCHED, _PAST = 20_000, 2000, 100
_INFEASIBLE = 1e-5  # a relative distance of the entries from the subspaces that is no longer rounding
_SLACK = 10  # a candidate within this many tolerances is polished, and the dual that judges it is as much finer
_MOST_INFLATION = 10  # of the residual's mean square, as an estimate of the noise, where few degrees of freedom remain
_PATH_FALL, _PATH_LENGTH = 0.75, 40  # of the penalties. A steeper fall skips the best, and a gentler one takes longer
_TRIAL_GAP, _TRIAL_STEPS = 1e-2, 15  # of a fit on the path, which starts from the last and need only rank the penalties
_PATH_GAIN, _SHORTEST_PATH = 1e-3, 4  # the path ends, if this long, when two penalties gain less of the error


@dataclass(frozen=True, kw_only=True)
class Nuclear:
    """If the problem has no penalty, one is chosen on held-out entries, from `penalties` or a falling series."""

    tolerance: float
    steps: int
    penalties: Sequence[float] = ()
    start: Pair | None = None  # factors over all ids
    candidate: bool = False  # judge `start` as it is, rather than improve it

    name = "nuclear"

    def supports(self, request: Request) -> None:
        require_plain(request)
        self.require_subspace(request.structure)

    @staticmethod
    def require_subspace(structure: Structure) -> None:
        if structure.bases is None:
            raise InputError("the convex problem takes a Subspace or no structure")

    def learns_prior(self, request: Request) -> bool:
        return False

    def solve(self, problem: Problem) -> Solution:
        bases, engine = problem.structure.bases, problem.local_engine.light()
        assert bases is not None
        coordinates, values = Coordinates.of(bases, problem.lines), Sparse(engine)
        offsets = GaussNewton().solve_at(replace(problem, penalty=0.0), 0).factors if problem.offsets else None
        if offsets:
            values = values.plus_product((-offsets[0][problem.lines[0]], offsets[1][problem.lines[1]]))
        fit = Penalised(coordinates, engine.counts, problem.max_rank, problem.rng)
        if self.start:
            fit.point = spectrum(
                tuple(
                    factor[lines] if basis is None else basis.T @ factor
                    for factor, basis, lines in zip(self.start, bases, problem.lines, strict=True)
                )
            )
        penalty, path, errors = problem.penalty, None, np.zeros(0)
        if penalty is None:
            penalty, path, errors = self._validate(values, fit, problem)
        tolerance = self.tolerance / _PAST if engine.size <= (_SMALL if penalty else _SMALL_MATCHED) else self.tolerance
        if penalty:
            result = minimise(values, fit, penalty, tolerance, fit.steps + self.steps, problem.report)
        elif coordinates.match(values)[1] > _INFEASIBLE * values.norm():
            raise InputError(
                "no matrix within the subspaces matches the entries. For noisy data, set `penalty=auto` or a number"
            )
        elif self.candidate:
            result = self._judge(values, fit, problem)
        else:
            result = match(values, fit, tolerance, self.steps, problem.report)

        factors = [
            _over_all(*side) for side in zip(result.point.factors(), bases, problem.lines, problem.shape, strict=True)
        ]
        x, y = (np.hstack(pair) for pair in zip(factors, offsets, strict=True)) if offsets else factors
        certificate = self._certificate(result, penalty, problem, fit)
        fit.point, freedom = result.point, result.point.rank * (sum(coordinates.shape) - result.point.rank)
        if not penalty and not self.candidate and freedom >= engine.size:  # so high a rank could match any values
            errors = self._errors_of_matching(values, fit, problem)
        residual = fit.residual(values)
        noise = (
            np.mean(errors**2)
            if len(errors)
            else residual.weighted().inner(residual) / max(engine.size - freedom, engine.size / _MOST_INFLATION)
        )
        status = Status.CONVERGED if certificate.optimal else Status.ITERATION_LIMIT
        warning = "" if certificate.optimal or self.candidate else certificate.reason
        scores = errors / np.sqrt(noise or 1)
        return Solution(
            (x, y),
            result.point.rank,
            float(noise),
            status,
            fit.steps,
            None,
            scores,
            warning=warning,
            certificate=certificate,
            path=path,
        )

    def _errors_of_matching(self, values: Sparse, fit: Penalised, problem: Problem) -> Array:
        """On some entries, of a rough match to the rest. With too few entries, they are those of guessing zero."""
        test, train = values.engine.split(_HELD_OUT, 0)
        own = Penalised(fit.coordinates, train.counts, fit.max_rank, fit.rng)
        if min(test.size, train.size) < 2:
            test, point = values.engine, own.point
        else:
            point = match(Sparse(train), own, _TRIAL_GAP, self.steps, problem.report).point
        return np.sort(np.abs(Misfit(test, fit.coordinates.lifted(point.factors())).residuals()))

    def _judge(self, values: Sparse, fit: Penalised, problem: Problem) -> Result:
        """The candidate's gap against the best dual that can be found, and the lemma at the exact matrix next to it."""
        candidate, proof = fit.point, None
        fit.point = spectrum(candidate.factors(), self.tolerance)
        if fit.residual(values).norm() <= _SLACK * self.tolerance * values.norm() and polish(values, fit, self.steps):
            proof = Lemma(values, fit.point, fit.coordinates, fit.rng).prove()
        if proof and proof.unique and proof.dual:
            dual = proof.dual
        else:
            fit.point = Penalised(fit.coordinates, values.engine.counts, None, fit.rng).point
            dual = match(values, fit, self.tolerance / _SLACK, self.steps, problem.report).dual
        assert self.start is not None
        whole = float(spectrum(self.start, 0).values.sum())
        gap, residual = matching_gap(values, candidate, dual, fit.coordinates, whole)
        return Result(candidate, dual, whole, gap, residual, proof)

    def _validate(self, values: Sparse, fit: Penalised, problem: Problem) -> tuple[float, Array, Array]:
        """Follow falling penalties on most of the entries, with warm starts, until the rest are predicted worse."""
        test, train = values.engine.split(_HELD_OUT, 0)
        if min(test.size, train.size) < 2:
            raise InputError(
                f"{count(values.engine.size, 'entry', 'entries')} are too few to choose a penalty; "
                "give `penalty=` as a number"
            )
        falling = _PATH_FALL ** np.arange(1, _PATH_LENGTH + 1)
        penalties = sorted(self.penalties, reverse=True) or (largest_singular_value(values, fit) or 1) * falling
        # The penalty balances the noise's spectral norm, which grows as the root of the number of entries.
        share = np.sqrt(train.size / values.engine.size)
        own = Penalised(fit.coordinates, train.counts, fit.max_rank, fit.rng)
        path: list[Any] = []
        trials = []
        for penalty in penalties:
            minimise(
                Sparse(train),
                own,
                share * penalty,
                _TRIAL_GAP,
                own.steps + _TRIAL_STEPS,
                lambda stage, _: problem.report(f"penalty {len(path) + 1}, {stage}", None),
            )
            errors = Misfit(test, fit.coordinates.lifted(own.point.factors())).residuals()
            path.append((penalty, own.point.rank, np.sqrt(np.mean(errors**2))))
            trials.append((own.point, errors))
            rmse = [each[2] for each in path]
            flat = len(path) >= _SHORTEST_PATH and min(rmse[-2:]) > (1 - _PATH_GAIN) * min(rmse[:-2])
            if flat and not self.penalties and own.point.rank:
                break
        best = int(np.argmin(rmse))
        fit.point = trials[best][0]
        return path[best][0], np.array(path), np.sort(np.abs(trials[best][1]))

    def _certificate(self, result: Result, penalty: float, problem: Problem, fit: Penalised) -> Certificate:
        optimal, proof = max(result.gap, result.residual) <= self.tolerance, result.proof
        bases = problem.structure.bases or ()
        empty = sum(
            n - len(lines) for n, lines, basis in zip(problem.shape, problem.lines, bases, strict=True) if basis is None
        )
        freedom = result.point.rank * (sum(fit.coordinates.shape) - result.point.rank)
        unique = False
        if not optimal and self.candidate:
            reason = (
                f"it misses the entries by {result.residual:.1e} of their norm"
                if result.residual > self.tolerance
                else f"a matrix that matches the entries may have a nuclear norm lower by {result.gap:.2%}"
            )
        elif not optimal:
            limit = "`max_rank=`" if result.point.rank == problem.max_rank else count(fit.steps, "step")
            reason = f"stopped at {limit}, with gap {result.gap:.1e} and residual {result.residual:.1e}"
        elif penalty:
            reason = "uniqueness is checked only without a penalty"
        elif empty and result.point.rank:
            reason = (
                f"{count(empty, 'row or column has', 'rows or columns have')} no entries, "
                "so sampling is not injective on the tangent space"
            )
        elif proof:
            unique, reason = proof.unique, proof.reason
        elif freedom > fit.size:
            reason = (
                f"rank {result.point.rank} has {freedom:,} degrees of freedom, "
                "more than there are entries, so uniqueness cannot be proved"
            )
        else:
            reason = (
                "no matrix of this rank that matches the entries exactly was found next to it, "
                "so uniqueness cannot be proved"
            )
        dual = result.dual.matrix.values() * result.dual.scale
        return Certificate(
            optimal,
            result.gap,
            result.residual,
            result.objective,
            penalty,
            dual,
            unique,
            result.dual.outside.bound * result.dual.scale,
            reason,
        )


def _over_all(factor: Array, basis: Array | None, lines: Array, n: int) -> Array:
    if basis is not None:
        return basis @ factor
    out = np.zeros((n, factor.shape[1]))
    out[lines] = factor
    return out
