"""The weighted least-squares problem that stands in for a likelihood at the present fit."""

import numpy as np

from matfill.arrays import Pair
from matfill.engine.base import Engine, Working
from matfill.solvers.problem import Problem
from matfill.solvers.rowwise.state import RowwiseState

_MOST_SCATTER = 1.0  # a variance of logits. Without a limit, scatter could take the place of the components
_SCATTER_FALL = 4  # the most that it falls in one update, so that one low estimate cannot set it to zero
_MANY = 20  # trials in a typical cell. With fewer, scatter cannot be told from chance, or from weak components


def _variance_factors(rows: RowwiseState, factors: Pair) -> Pair:
    """Two factors whose product is each cell's posterior variance: x' Sy x + y' Sx y + trace(Sx Sy).

    They must be the covariances that the row solves pay for. Any others let the logits grow for free.
    """
    (x, y), first, second = factors, rows.sides[0], rows.sides[-1]
    own, (other, signs) = first.pairs, second.as_met(rows.coupling, 0)
    packed_cov = second.packed_cov[:, : len(other)] * signs
    moments = y[:, own[:, 0]] * y[:, own[:, 1]]
    position = np.full((x.shape[1],) * 2, -1)
    position[tuple(other.T)] = position[tuple(other.T[::-1])] = np.arange(len(other))
    shared = position[tuple(own.T)]
    moments[:, shared >= 0] += packed_cov[:, shared[shared >= 0]]
    twice = [np.where(pairs[:, 0] == pairs[:, 1], 1, 2).astype(x.dtype) for pairs in (own, other)]
    left = np.hstack([first.packed_cov[:, : len(own)] * twice[0], x[:, other[:, 0]] * x[:, other[:, 1]] * twice[1]])
    return left, np.hstack([moments, packed_cov])


class Reweighting:
    """An entry's covariate, if it has one, is a known part of its estimate, such as the advantage of playing at home.

    Attributes:
        scatter: where the likelihood fixes the noise, the variance of a cell about the low-rank matrix.
            Without it, many trials of one cell would force a component of its own.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.data = problem, problem.engine
        self.active = not problem.likelihood.quadratic or self.data.has_covariate
        many = not problem.likelihood.learns_noise and 2 * self.data.count_weights(_MANY) > self.data.size
        self._scatters = many and problem.penalty is None
        self.scatter, self.weight = 0.0, 1.0  # `weight` is the mean one

    def engine(self, rows: RowwiseState, s: int) -> Engine:
        """The rows' engine, with side `s` brought up to date."""
        if not self.active:
            return rows.engine
        problem, factors = self.problem, rows.factors()
        variances = (
            _variance_factors(rows, factors) if problem.penalty is None else (0 * factors[0][:, :1], factors[1][:, :1])
        )
        working = Working(problem.likelihood.working, factors, variances, self.scatter)
        engine, (weight, excess, squares) = self.data.reweight(s, working, rows.engine)
        self.weight = 1.0 if problem.likelihood.learns_noise else weight / self.data.size
        if self._scatters:
            self.scatter = float(np.clip(excess / squares, self.scatter / _SCATTER_FALL, _MOST_SCATTER))
        return engine
