"""Variational Bayes by alternating row solves. It learns the rank, the priors and the noise."""

from dataclasses import dataclass, replace

import numpy as np

from matfill.arrays import Pair
from matfill.errors import InputError
from matfill.priors.base import Lines, Prior
from matfill.priors.fixed import FixedPrior
from matfill.priors.pattern import pattern_features
from matfill.priors.regression import RegressionPrior
from matfill.solvers.base import Request
from matfill.solvers.problem import Problem
from matfill.solvers.solution import Solution, Status
from matfill.solvers.variational.holdout import hold_out
from matfill.solvers.variational.rank_search import RankSearch
from matfill.solvers.variational.sweeps import Sweeps

_FEWEST_SWEEPS = 12  # the predictions can pause while the variances are still on their way
_SETTLED = 2e-3  # a sweep's change below which the components can be judged
# For a fit that `hurries`. Over-relaxation reaches in six sweeps what takes fourteen without; at 0.75 it zigzags.
_OVERSHOOT = 0.6
_ROUGH_SWEEPS = 4  # the first ones, in which covariances between coordinates help nothing and cost most of the time
_HASTY = 0.025  # a change at which it stops. Most of an overshooting sweep's change is the last one's, taken back
_STEADY = 1.01  # a sweep's growth of the noise variance, above which such a fit goes on
_FEWEST_RESUMED = 4  # sweeps after a start from an earlier fit, whose variances are near their end already
_EMERGING = 1.03  # a sweep's growth of the signal. An emerging component changes little yet, but grows steadily
# Sweeps that new components get before they may be pruned, and judged. Sooner, real ones would still look dead.
_PRUNING_AGE, _MATURE_AGE = 2, 3
_AFTER_SCREEN = 2  # sweeps that must follow a change of the outliers' weights
_AFTER_REVISION = 4  # sweeps that must be left for a change of rank, or the fit would end with unsettled components
_AFTER_PADDING = 3  # sweeps for the components that only fill up a given `rank=`


@dataclass(frozen=True, kw_only=True)
class Variational:
    """The solver for noisy data and row-wise structures.

    Attributes:
        sweeps: the most passes over the rows and columns.
        tolerance: stop when a sweep's squared change of the predictions is this share of a new value's variance.
            A fit of a large, sparse and noisy matrix overshoots in each sweep, and stops at 250 times this.
        first_rank: the rank to start from, or less in a very sparse matrix. It grows while every component
            is well determined, and components that the data do not support are dropped.
        first_noise: the noise variance to start from, as a share of what the offsets leave. A low
            start keeps weak components alive until the strong ones have settled.
        pattern: how many features to draw from the pattern of observed cells.
        covariance_bytes: keep each row's whole covariance if a side's take no more than this
            (more for a dense table), and otherwise only its variances. A side with very many entries
            for each coordinate keeps only its variances.
        calibrate: whether to calibrate intervals on held-out entries. If not, they are the posterior's.
        prior: the kind of `Prior` on each side's vectors.

    Raises:
        InputError: if `sweeps`, `first_rank` or `first_noise` is not positive.

    Example:
        >>> matfill.complete(table, solver=matfill.Variational(sweeps=50, first_rank=4)).info.solver
        'variational'
    """

    sweeps: int = 200
    tolerance: float = 1e-4
    first_rank: int = 30
    first_noise: float = 0.1
    pattern: int = 64
    covariance_bytes: int = 2**25
    calibrate: bool = True
    prior: type[Prior] = RegressionPrior

    name = "variational"
    takes_penalty = False  # with a learned noise, against which it would have no scale
    wants_offsets = True  # if not, the sweeps end as soon as nothing else is left to learn

    def __post_init__(self) -> None:
        if min(self.sweeps, self.first_rank) < 1 or self.first_noise <= 0:
            raise InputError("`sweeps`, `first_rank` and `first_noise` must be positive")

    @classmethod
    def quick(cls) -> Variational:
        """Settings for a first look: a fifth to a third of the time, for 1 to 3% more error on ratings.

        Returns:
            A solver that takes four sweeps, and does not calibrate its intervals.

        Example:
            >>> matfill.complete(table, solver=matfill.Variational.quick()).shape
            (60, 8)
        """
        return cls(sweeps=4, first_rank=14, first_noise=0.5, pattern=0, covariance_bytes=0, calibrate=False)

    def supports(self, request: Request) -> None:
        if request.structure.coupling is None:
            raise InputError(
                "the variational solver needs a row-wise structure; use `solver=auto` or `solver=gauss-newton`"
            )
        if request.penalty is not None and request.likelihood.learns_noise and not self.takes_penalty:
            raise InputError("the variational solver learns its own regularisation; leave out `penalty=` or `solver=`")
        if request.penalty is not None and any(request.features):
            raise InputError("features need a learned prior, so leave out `penalty=`")

    def learns_prior(self, request: Request) -> bool:
        return True

    def solve(self, problem: Problem) -> Solution:
        state, status, sweeps = self.run(problem)
        return self.finish(state, status, sweeps)

    def finish(self, state: Sweeps, status: Status, sweeps: int) -> Solution:
        held_out = hold_out(state) if self.calibrate and state.problem.hold_out else {}
        return replace(state.solution(status, sweeps), held_out=held_out)

    def run(self, problem: Problem) -> tuple[Sweeps, Status, int]:
        state = Sweeps(problem, self._priors(problem), self.covariance_bytes)
        rows, pace = state.rows, 2 if problem.coupling.tied else 1  # a tied sweep takes half a step
        for _ in range(pace * problem.offsets):
            state.sweep()
        search, status = RankSearch(state, self.first_rank, self.first_noise), Status.ITERATION_LIMIT
        usual, screened = _FEWEST_RESUMED if search.resumed else _FEWEST_SWEEPS, 0
        tolerance = self.tolerance if problem.penalty is None else self.tolerance**3

        for sweep in range(1, self.sweeps + 1):
            signal, level, rank = rows.signal, state.level, rows.rank
            if search.age:
                state.balance(prune=search.age > _PRUNING_AGE * pace)
            hurries, may_revise = state.hurries, sweep + _AFTER_REVISION <= self.sweeps
            if hurries and may_revise and search.age == _PRUNING_AGE:
                search.grow_early()
            rough = hurries and search.age < _ROUGH_SWEEPS
            change = state.sweep(_OVERSHOOT * (hurries and search.age > 0), rough)
            search.age += 1
            mature = search.age > _MATURE_AGE * pace
            if problem.keep and mature:  # younger components are no head start
                problem.keep(state.start())
            done = np.log(max(change, self.tolerance, 1e-300)) / np.log(self.tolerance + 1e-300)
            problem.report(f"sweep {sweep}, rank {rows.rank}", float(np.clip(done, sweep / self.sweeps, 1)))
            # While components that fit noise die, the predictions change little, but the noise goes on rising.
            steady = rows.rank == rank and level / _EMERGING <= state.level <= _STEADY * level
            hasty = hurries and steady and change < _HASTY * tolerance / Variational.tolerance
            settled = mature and (hasty or change <= _SETTLED) and rows.signal.sum() <= _EMERGING * signal.sum()
            emerging = bool(hasty and rows.signal.min(initial=np.inf) > _EMERGING * signal.min(initial=np.inf))
            if problem.screen and (settled or sweep == self.sweeps - 1) and problem.screen.revise(rows, state.noise):
                screened = sweep + _AFTER_SCREEN
            elif (
                settled
                and not (may_revise and search.revise(emerging))
                and sweep >= screened
                and (hasty or (change < tolerance and sweep >= usual))
            ):
                status = Status.CONVERGED
                break

        _settle_rank(state, search, status)
        return state, status, sweep

    def _priors(self, problem: Problem) -> list[Prior]:
        engine, penalty, sides = problem.engine, problem.penalty, range(1 if problem.coupling.tied else 2)
        patterns: list[Pair | None] = [None, None]
        if penalty is None and self.prior.uses_pattern and problem.connected:
            patterns[:] = pattern_features(engine, self.pattern, problem.rng, self.prior.prior_count)
        lines = (
            Lines(
                problem.sides[s], problem.lines[s], engine.counts[s], problem.features[s], patterns[s], engine.workers
            )
            for s in sides
        )
        return [self.prior(each) if penalty is None else FixedPrior(each, penalty) for each in lines]


def _settle_rank(state: Sweeps, search: RankSearch, status: Status) -> None:
    """Drop the components that are not needed, or add those that a given rank lacks."""
    rank = state.problem.rank
    if rank is None and status == Status.CONVERGED:
        state.balance(prune=True)
        search.trim()
        for _ in range(_AFTER_REVISION):  # the rest take up what the dropped components held
            if state.sweep() < (_HASTY if state.hurries else _SETTLED):
                break
    elif rank is not None and state.rows.rank < rank:  # the data leave these near zero
        state.grow(rank)
        for _ in range(_AFTER_PADDING):
            state.sweep()
