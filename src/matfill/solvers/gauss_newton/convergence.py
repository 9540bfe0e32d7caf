"""Whether a fit at a fixed rank can be believed."""

import numpy as np

from matfill.arrays import Array
from matfill.errors import count
from matfill.solvers.gauss_newton.annealing import Annealing
from matfill.solvers.problem import Problem
from matfill.solvers.solution import Status
from matfill.theory.spectrum import spectrum

_SAFE = 5  # measurements for each degree of freedom from which one start is trusted
_RUNAWAY = 10  # times the mean square of the known entries; a matrix that they sample fairly has about 1
_AS_GOOD_AS_EXACT = 1e-14  # the noise of values that were once in single precision
_DETERMINED = 1.05  # measurements for each degree of freedom from which an exact fit is believed, however large


def runaway(factors: tuple[Array, Array], power: float) -> str:
    """A complaint if the matrix as a whole is far larger than its known entries."""
    x, y = factors
    ratio = np.sum((x.T @ x / len(x)) * (y.T @ y / len(y))) / power
    return (
        ""
        if ratio < _RUNAWAY
        else f"the fit ran away: its entries are {np.sqrt(ratio):.2g} times the size of the known ones"
    )


def _agree(first: Annealing, second: Annealing) -> bool:
    """Whether two fits differ by less than the noise, over all cells."""
    (x, y), (u, v) = first.fit.factors(), second.fit.factors()
    distance = np.linalg.norm(spectrum((np.hstack([x, -u]), np.hstack([y, v])), 0).values)
    return bool(distance**2 < first.noise * len(x) * len(y))


def verdict(run: Annealing, others: list[Annealing], problem: Problem) -> tuple[Status, str]:
    """`others` are fits to the same problem from other starts."""
    fit, advice = run.fit, "More entries, a lower `rank=` or a `penalty=` would help"
    exact = run.exact or run.noise < _AS_GOOD_AS_EXACT * run.power
    if not problem.penalty and fit.measurements < fit.freedom:
        found = f"{count(fit.measurements, 'entry', 'entries')} cannot determine the {fit.freedom:,} degrees of freedom"
        return Status.UNDETERMINED, f"{found} of rank {fit.rank}. {advice}"
    if exact and not problem.penalty and (coupling := problem.structure.coupling):
        sides = list(zip(problem.shape, fit.engine.counts, strict=True))[: 1 if coupling.tied else 2]
        if short := sum(n - np.count_nonzero(counts >= fit.rank + problem.offsets) for n, counts in sides):
            return (
                Status.UNDETERMINED,
                f"{count(int(short), 'row or column has', 'rows or columns have')} fewer entries than the rank, "
                "so other values would fit as well",
            )
    if not (exact and run.oversampling > _DETERMINED) and (complaint := runaway(fit.factors(), run.power)):
        return Status.DIVERGED, f"{complaint}. {advice}"
    if not run.finished:
        return Status.ITERATION_LIMIT, f"the fit had not converged after {count(run.steps, 'step')}"
    if not (
        exact
        or problem.penalty
        or run.oversampling >= _SAFE
        or not fit.rank
        or any(_agree(run, other) for other in others)
    ):
        found = f"the residual stopped at {np.sqrt(run.residual / run.power):.1e} of the values"
        return (
            Status.STALLED,
            f"{found}. No other start confirmed it, so it may be a local minimum rather than noise. {advice}",
        )
    return Status.CONVERGED, ""
