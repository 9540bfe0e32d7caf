"""Finishing orders."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.regressors import running_sums

_FAINTEST = -200.0  # a log strength, relative to a race's strongest. The square of a fainter one would underflow


def _run_ends(starts: Array) -> Array:
    """For each line, where its run stops, given which lines start a run."""
    return np.append(np.flatnonzero(starts)[1:], len(starts))[np.cumsum(starts) - 1]


class PlackettLuce:
    """Each place goes to one of the entrants who are left, with a chance in proportion to exp(estimate).

    A line is an entrant, and also the stage at which its place is given. Entrants who tie finished in an unknown
    order, for which Efron's approximation stands in: each of their stages takes an equal share of all of them out of
    the field. The last entrants of a race have no stage. So those who did not finish are behind all others, and in no
    order among themselves.

    Args:
        contest, position: of each line, sorted by both.
        weight: of each line; equal within a contest.
    """

    def __init__(self, contest: Array, position: Array, weight: Array) -> None:
        opens = np.append(True, contest[1:] != contest[:-1])
        leads = opens | np.append(True, position[1:] != position[:-1])
        self.ends, self.tie_ends = _run_ends(opens), _run_ends(leads)
        self._opens, self._contest = np.flatnonzero(opens), np.cumsum(opens) - 1
        self._tie_starts = np.flatnonzero(leads)[np.cumsum(leads) - 1]
        self._gone = (np.arange(len(contest)) - self._tie_starts) / (self.tie_ends - self._tie_starts)
        self.weight = weight * (self.tie_ends < self.ends)  # of each stage

    def strengths(self, estimate: Array) -> Array:
        """exp(estimate), relative to each race's strongest."""
        return np.exp(np.maximum(estimate - np.maximum.reduceat(estimate, self._opens)[self._contest], _FAINTEST))

    def fields(self, values: Array) -> Array:
        """For each stage, the sum of the entrants' values, each times its share in that stage's field."""
        return self._running(values, self.ends, True)[self._tie_starts] - self._gone * self._of_tie(values)

    def stages(self, values: Array, power: int = 1) -> Array:
        """For each entrant, the sum of the stages' values, each times a power of its share in that stage's field."""
        lost = self._of_tie(values * (1 - (1 - self._gone) ** power))
        return self._running(values, self.ends, False)[self.tie_ends - 1] - lost

    def _of_tie(self, values: Array) -> Array:
        return self._running(values, self.tie_ends, True)[self._tie_starts]

    @staticmethod
    def _running(values: Array, ends: Array, backward: bool) -> Array:
        out = np.empty(len(values))
        running_sums(values, ends, backward, out)
        return out
