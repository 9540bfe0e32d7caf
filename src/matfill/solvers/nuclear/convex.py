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
    return float(
        top_singular(products, fit.coordinates.shape, 1, lambda value, error: error < 0.02 * value, fit.rng).values.max(
            initial=0
        )
    )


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
        if gap <= tolerance or fit.steps >= budget or idle >= 3:
            return Result(fit.point, dual, upper, gap)
        fit.prune(dual, penalty)
        grown = fit.grow(values, penalty, dual, tolerance / 4)
        progress = fit.step(values, penalty, 0.3 if grown else min(0.1, gap**0.5), 10 if grown else 200).progress
        idle = idle + 1 if progress < 1e-17 and not grown else 0


def polish(values: Sparse, fit: Penalised, budget: int) -> bool:
    """Try to match the entries at the present rank. If that does not converge fast, the point is left as it was."""
    start, size = fit.point, values.norm()
    before = fit.residual(values).norm()
    while before > _MATCHED * size and fit.steps < budget:
        after = fit.step(values, 0.0, 0.01 if before < 1e-3 * size else 0.05, 200).squares ** 0.5
        if after > before / 2.5:
            break
        before = after
    if fit.residual(values).norm() <= 100 * _MATCHED * size:
        rank = fit.point.rank
        fit.point = spectrum(fit.point.factors(), 1e-9)
        if fit.point.rank == rank or polish(values, fit, budget):
            return True
    fit.point = start
    return False


def _polish_above_gap(values: Sparse, fit: Penalised, budget: int) -> bool:
    """`polish`, first without the components below a wide gap.

    Those may be the penalty's artefacts. Each would settle on one line's missing cells, and fail the lemma slowly.
    """
    start, ratios = fit.point, fit.point.values[:-1] / fit.point.values[1:]
    if ratios.max(initial=0) > 10:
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
    penalty, multiplier, accuracy, before = 0.4 * top, values.plus(values, 0, 0), 0.1, np.inf
    tried: dict[int, Proof | None] = {}
    while True:
        result = minimise(
            values.plus(multiplier, penalty), fit, penalty, accuracy, min(budget, fit.steps + 20), lambda *_: None
        )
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
        if result.residual > before / 4 or result.residual > 0.1:
            penalty = max(penalty / 2.5, 1e-4 * top)
        before, fit.steps = result.residual, fit.steps + 1
        accuracy = max(min(accuracy, max(result.residual, result.gap / 10) / 5), tolerance / 100)
