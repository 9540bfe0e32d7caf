"""Choosing a rank and a ridge on held-out entries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.engine.local import LocalEngine
from matfill.engine.misfit import Misfit, mean_square
from matfill.errors import InputError
from matfill.solvers.gauss_newton.annealing import Annealing
from matfill.solvers.problem import Problem
from matfill.structures.base import bound

_HELD_OUT = 0.12  # of the entries. More would starve the trial fits, and fewer would judge them by chance
_MOST_RANK = 64  # without `max_rank=`; every rank up to it may cost a fit
_PATIENCE = 2  # ranks past the best one, since one may fail by chance
_RIDGES = 4, 16, 64, 0.25  # multiples of the one that the noise calls for
TRIAL_PROGRESS = 1e-3  # a step that removes less of the objective ends a trial fit, which need only rank the choices
_STANDARD_ERRORS = 1.5  # of a clear gain. Fewer let chance raise the rank, and more miss weak components
# Components of equal size explain little one by one. So while over this share of the values is unexplained, a rank
# without gain uses up only this much patience, unless there are so many measurements for each degree of freedom that
# a gain would show.
_UNEXPLAINED, _SLOW_IDLE, _PLENTY = 0.25, 0.25, 10


@dataclass(frozen=True)
class Choice:
    rank: int
    ridge: float
    errors: Array  # absolute, sorted, of the held-out entries


def _ranks(problem: Problem) -> Iterator[int]:
    """The ranks at which the structure exists."""
    if problem.rank is not None:
        yield problem.rank
        return
    refusals, most = [], min(*problem.shape, _MOST_RANK if problem.max_rank is None else problem.max_rank)
    for rank in range(min(1, most), most + 1):
        try:
            bound(problem.structure, problem.shape, rank)
        except ValueError as error:
            refusals.append(error)
        else:
            yield rank
    if len(refusals) >= max(most, 1):
        raise InputError(str(refusals[0]))


def _clearly_better(new: Array, old: Array) -> bool:
    gain = old**2 - new**2
    return bool(gain.mean() > _STANDARD_ERRORS * gain.std() / np.sqrt(len(gain)) or np.sum(new**2) < np.sum(old**2) / 2)


def validate(problem: Problem, attempt: Callable[[LocalEngine, int], Annealing]) -> Choice:
    """The lowest rank, and the plainest ridge, that no other clearly beats."""
    salt = int(problem.rng.integers(2**62))
    test, train = problem.local_engine.split(_HELD_OUT, salt)
    if not test.size or not train.size:  # too few entries to judge by
        return Choice(next(_ranks(problem)), 1.0, np.zeros(0))

    def errors_of(run: Annealing) -> Array:
        return Misfit(test, run.fit.factors()).residuals()

    best: tuple[Annealing, Array] | None = None
    power, idle = mean_square(test), 0.0
    for rank in _ranks(problem):
        run = attempt(train, rank)
        errors = errors_of(run)
        if best is None or _clearly_better(errors, best[1]):
            best, idle = (run, errors), 0
        else:
            idle += 1 if np.mean(best[1] ** 2) < _UNEXPLAINED * power or run.oversampling > _PLENTY else _SLOW_IDLE
        if run.exact or run.oversampling < 1 or idle >= _PATIENCE:
            break
    assert best is not None
    if run.exact and not problem.penalty and np.mean(errors**2) < power:
        best = run, errors
    (run, errors), chosen, noise = best, 1.0, best[0].noise
    for ridge in _RIDGES if problem.penalty is None and not run.exact else ():
        run.finished = False
        run.settle(ridge * noise, TRIAL_PROGRESS)
        if _clearly_better(found := errors_of(run), errors):
            errors, chosen = found, ridge
    return Choice(run.fit.rank, chosen, np.sort(np.abs(errors)))
