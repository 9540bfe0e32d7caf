"""Finishing orders."""

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.cpu.regressors import running_sums

_FAINTEST = -200.0  # a log strength, relative to a race's strongest. The square of a fainter one would underflow
# The integral of a tie is summed at these distances from its peak, in about its own widths. The peak is found to a
# small part of a width by this many bisections.
_NODES, _BISECTIONS = np.linspace(-8, 4, 41), 10


def _run_ends(starts: Array) -> Array:
    """For each element, where its run stops, given which elements start a run."""
    return np.append(np.flatnonzero(starts)[1:], len(starts))[np.cumsum(starts) - 1]


def _all_ahead(ratio: Array, tie: Array) -> Pair:
    """The log chance that each tie's entrants all come before the rest of the field, and its slopes.

    `ratio` is each entrant's strength over that of the rest. Give everyone an exponential time, at the rate of its
    strength. The chance is then the mean of prod(1 - exp(-ratio t)) over the time t of the first of the rest.
    """

    def slopes(time: Array) -> Array:
        rate = np.minimum(ratio * time[tie], 700)
        return rate / np.expm1(rate)

    low, high = np.ones(tie[-1] + 1), 1.0 + np.bincount(tie)
    for _ in range(_BISECTIONS):
        peak = np.sqrt(low * high)
        rising = 1 + np.bincount(tie, slopes(peak)) > peak
        low, high = np.where(rising, peak, low), np.where(rising, high, peak)
    times = peak * np.exp(_NODES[:, None] / np.sqrt(peak))
    logs = np.array([np.bincount(tie, np.log(-np.expm1(-ratio * time[tie]))) + np.log(time) - time for time in times])
    total = np.logaddexp.reduce(logs)
    slope = sum(share[tie] * slopes(time) for share, time in zip(np.exp(logs - total), times, strict=True))
    return total + np.log((_NODES[1] - _NODES[0]) / np.sqrt(peak)), np.asarray(slope)


class PlackettLuce:
    """Each place goes to one of the entrants who are left, with a chance in proportion to exp(estimate).

    Each element of the arrays is an entrant, and also the stage at which its place is given. Entrants who tie came in
    an unknown order, and the likelihood is the sum over all of those. The last entrants of a race have no stage, and so
    no order.

    Only the curvature is approximate, by Efron's rule: each stage of a tie takes an equal share of all its entrants out
    of the field. For the slope, that rule would shrink the scores.

    Args:
        contest, position: of each entrant. A race's entrants are together, in the order in which places are given.
        weight: of each entrant; equal within a contest.
    """

    def __init__(self, contest: Array, position: Array, weight: Array) -> None:
        opens = np.append(True, contest[1:] != contest[:-1])
        leads = opens | np.append(True, position[1:] != position[:-1])
        self.ends, self.tie_ends = _run_ends(opens), _run_ends(leads)
        self._opens, self._contest = np.flatnonzero(opens), np.cumsum(opens) - 1
        self._tie_starts = np.flatnonzero(leads)[np.cumsum(leads) - 1]
        self._gone = (np.arange(len(contest)) - self._tie_starts) / (self.tie_ends - self._tie_starts)
        self.weight = weight * (self.tie_ends < self.ends)  # of each stage
        tied = (self.tie_ends - self._tie_starts > 1) & (self.tie_ends < self.ends)
        self._alone, self._tied = self.weight * ~tied, np.flatnonzero(tied)
        self._tie = np.cumsum(leads[tied]) - 1

    def strengths(self, estimate: Array) -> Array:
        """exp(estimate), relative to each race's strongest."""
        return np.exp(np.maximum(estimate - np.maximum.reduceat(estimate, self._opens)[self._contest], _FAINTEST))

    def terms(self, strength: Array) -> Pair:
        """Minus each stage's weighted log likelihood, and the log likelihood's slope by each entrant's estimate."""
        field, tied, tie = self._running(strength, self.ends, True), self._tied, self._tie
        losses, slope, paid = self._alone * np.log(field / strength), self._alone.copy(), self._alone / field
        if len(tied):
            rest = self.tie_ends[tied]
            chance, gained = _all_ahead(strength[tied] / field[rest], tie)
            losses[tied] = -self.weight[tied] * (chance / np.bincount(tie))[tie]
            slope[tied] = self.weight[tied] * gained
            paid += np.bincount(rest, slope[tied] / field[rest], len(field))
        return losses, slope - strength * self._running(paid, self.ends, False)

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
