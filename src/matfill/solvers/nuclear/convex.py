"""The two convex problems: the penalised one, and (P1), which matches the entries."""

from dataclasses import dataclass

import numpy as np

from matfill.engine.sparse import Sparse
from matfill.linalg.spectral import top_singular
from matfill.progress import Report
from matfill.solvers.nuclear.penalised import Penalised
from matfill.theory.duality import Dual, matching_gap, relative_gap
from matfill.theory.spectrum import Spectrum, spectrum
from matfill.theory.uniqueness import Lemma, Proof

_MATCHED = 1e-12  # a relative residual that is rounding
_ROUGHLY = 0.02  # the relative error of the largest singular value, which only sets where penalties start
_NO_PROGRESS, _IDLE_STEPS = 1e-17, 3  # this many steps whose progress is rounding end a solve short of its tolerance
# The tolerance and the most products of conjugate gradients. Right after new components a rough step will do. Otherwise
# the tolerance is the root of the gap, if that is less, so that steps converge faster than linearly.
_GROWN_TOLERANCE, _GROWN_PRODUCTS, _TOLERANCE, _PRODUCTS = 0.3, 10, 0.1, 200

# Polishing.
_NEAR, _NEAR_TOLERANCE, _FAR_TOLERANCE = 1e-3, 0.01, 0.05  # below this relative residual, precise steps pay
_FAST = 2.5  # the least fall of the residual in a step. At the right rank it falls faster, so a slower try is dropped
_NEARLY_MATCHED = 100 * _MATCHED  # accepted too, since rounding may stop the fall a little early
_VANISHED = 1e-9  # of the largest singular value; the lemma needs the true rank, so smaller components are dropped
_GAP = 10  # a ratio of two singular values, below which the components may be artefacts

# The augmented Lagrangian. Its penalty is a share of the largest singular value: a high one keeps the rank low and the
# subproblems easy, and a low one makes the multiplier converge in fewer rounds.
_FIRST_PENALTY, _PENALTY_FALL, _LEAST_PENALTY = 0.4, 2.5, 1e-4
_RESIDUAL_FALL, _LARGE_RESIDUAL = 4, 0.1  # the penalty stays while a round cuts the residual by this, to below this
_ROUND_STEPS = 20  # the most for one subproblem, which the next multiplier changes anyway
# A subproblem's tolerance follows the residual and the gap, down to a share of the whole problem's. A tighter one
# wastes steps, and under a looser one the multiplier does not converge.
_FIRST_ACCURACY, _GAP_DIVISOR, _MARGIN, _FINEST = 0.1, 10, 5, 100


@dataclass(frozen=True)
class Result:
    point: Spectrum
    dual: Dual
    objective: float
    gap: float
    residual: float = 0.0
    proof: Proof | None = None


def largest_singular_value(values: Sparse, fit: Penalised) -> float:
    """Roughly. From this penalty up, the solution is zero."""
    products = fit.coordinates.products(values.weighted())
    top = top_singular(products, fit.coordinates.shape, 1, lambda value, error: error < _ROUGHLY * value, fit.rng)
    return float(top.values.max(initial=0))


def _report(report: Report, fit: Penalised, gap: float, tolerance: float) -> None:
    report(
        f"step {fit.steps}, rank {fit.point.rank}, gap {gap:.1e}",
        float(np.clip(np.log(gap + 1e-300) / np.log(tolerance), 0, 1)),
    )


def minimise(values: Sparse, fit: Penalised, penalty: float, tolerance: float, budget: int, report: Report) -> Result:
    """The penalised problem, from the fit's point."""
    idle = 0
    while True:
        residual = fit.residual(values)
        dual = fit.dual(residual, penalty, tolerance)
        squares = penalty * dual.matrix.inner(residual)
        upper = squares / 2 + penalty * float(fit.point.values.sum())
        gap = relative_gap(upper, dual.scale * penalty * dual.matrix.inner(values) - dual.scale**2 * squares / 2)
        _report(report, fit, gap, tolerance)
        if gap <= tolerance or fit.steps >= budget or idle >= _IDLE_STEPS:
            return Result(fit.point, dual, upper, gap)
        fit.prune(dual, penalty)
        grown = fit.grow(values, penalty, dual, tolerance / 4)
        effort = (_GROWN_TOLERANCE, _GROWN_PRODUCTS) if grown else (min(_TOLERANCE, gap**0.5), _PRODUCTS)
        progress = fit.step(values, penalty, *effort).progress
        idle = idle + 1 if progress < _NO_PROGRESS and not grown else 0


def polish(values: Sparse, fit: Penalised, budget: int) -> bool:
    """Try to match the entries at the present rank. If that does not converge fast, the point is left as it was."""
    start, size = fit.point, values.norm()
    before = fit.residual(values).norm()
    while before > _MATCHED * size and fit.steps < budget:
        tolerance = _NEAR_TOLERANCE if before < _NEAR * size else _FAR_TOLERANCE
        after = fit.step(values, 0.0, tolerance, _PRODUCTS).squares ** 0.5
        if after > before / _FAST:
            break
        before = after
    if fit.residual(values).norm() <= _NEARLY_MATCHED * size:
        rank = fit.point.rank
        fit.point = spectrum(fit.point.factors(), _VANISHED)
        if fit.point.rank == rank or polish(values, fit, budget):
            return True
    fit.point = start
    return False


def _polish_above_gap(values: Sparse, fit: Penalised, budget: int) -> bool:
    """`polish`, first without the components below a wide gap.

    Those may be the penalty's artefacts. Each would settle on one line's missing cells, and fail the lemma slowly.
    """
    start, ratios = fit.point, fit.point.values[:-1] / fit.point.values[1:]
    if ratios.max(initial=0) > _GAP:
        fit.point = start.only(slice(ratios.argmax() + 1))
        if polish(values, fit, budget):
            return True
        fit.point = start
    return polish(values, fit, budget)


def match(values: Sparse, fit: Penalised, tolerance: float, budget: int, report: Report) -> Result:
    """Problem (P1), by an augmented Lagrangian: penalised problems whose values carry the multiplier.

    Where the entries determine a matrix of low rank, its rank shows early. Gauss-Newton then matches
    the entries and the lemma gives a dual point, far sooner than the multiplier would converge.
    """
    coordinates, top = fit.coordinates, largest_singular_value(values, fit) or 1.0
    penalty, multiplier, accuracy, before = _FIRST_PENALTY * top, values.plus(values, 0, 0), _FIRST_ACCURACY, np.inf
    tried: dict[int, Proof | None] = {}
    while True:
        limit = min(budget, fit.steps + _ROUND_STEPS)
        result = minimise(values.plus(multiplier, penalty), fit, penalty, accuracy, limit, lambda *_: None)
        multiplier, rank, complete = result.dual.matrix, fit.point.rank, result.dual.outside.bound < 1
        gap, residual = matching_gap(values, fit.point, result.dual, coordinates)
        _report(report, fit, max(gap, residual), tolerance)
        done = max(gap, residual) <= tolerance or fit.steps >= budget
        result = Result(fit.point, result.dual, float(fit.point.values.sum()), gap, residual)
        determined = rank * (sum(coordinates.shape) - rank) <= fit.size
        if determined and (done or (complete and tried.get(rank) is None)) and _polish_above_gap(values, fit, budget):
            proof = tried[rank] = Lemma(values, fit.point, coordinates, fit.rng).prove()
            for dual in filter(None, (proof.dual, result.dual)):
                gap, residual = matching_gap(values, fit.point, dual, coordinates)
                if gap <= tolerance:
                    return Result(fit.point, dual, float(fit.point.values.sum()), gap, residual, proof)
            fit.point = result.point
        if done:
            return result
        if result.residual > before / _RESIDUAL_FALL or result.residual > _LARGE_RESIDUAL:
            penalty = max(penalty / _PENALTY_FALL, _LEAST_PENALTY * top)
        before, fit.steps = result.residual, fit.steps + 1
        accuracy = max(min(accuracy, max(result.residual, result.gap / _GAP_DIVISOR) / _MARGIN), tolerance / _FINEST)
