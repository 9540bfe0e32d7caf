"""When variational sweeps should try more components, or fewer."""

import numpy as np

from matfill.engine.base import Engine
from matfill.solvers.variational.sweeps import Sweeps

_DEFAULT_MAX_RANK = 126
_WELL_KNOWN = 0.3  # of a component's variance, the share in its mean; one fitted to pure noise mostly has less
_NEGLIGIBLE, _GAP = 1e-3, 30  # a share of the noise variance, and a ratio of two components' variances


def _affordable(engine: Engine) -> int:
    """A rank to start from in a large matrix whose lines are too short to determine more."""
    for rank in (6, 14) if sum(engine.shape) > 10_000 else ():  # with an offset and the value, whole vectors
        if sum(np.minimum(counts, rank).sum() for counts in engine.counts) > 1.5 * engine.size:
            return rank
    return sum(engine.shape)


class RankSearch:
    """`capacity` is the most components that have been tried, and `age` the sweeps since they last were disturbed."""

    def __init__(self, state: Sweeps, first_rank: int, first_noise: float) -> None:
        problem, step = state.problem, state.rows.coupling.step
        self.state, self.rows, self.first_noise = state, state.rows, first_noise
        self.ceiling = self.capacity = problem.rank or 0
        if problem.rank is None:
            most = _DEFAULT_MAX_RANK if problem.max_rank is None else problem.max_rank
            self.ceiling = min(most, min(state.engine.shape) - problem.offsets) // step * step
            self.capacity = min(-(-min(first_rank, _affordable(state.engine)) // step) * step, self.ceiling)
        # In a tall matrix, components that fit noise are well known too, and take dozens of sweeps to die.
        self.tall = max(state.engine.shape) > 5 * min(state.engine.shape)
        self.suspicious = self.tall and problem.rank is None and state.learns_noise
        self.grown_at, self.age = state.level, 0
        self.resumed = state.resume(problem.start, self.ceiling) if problem.start else 0
        if self.resumed:
            self.capacity = max(self.capacity, self.resumed)
        elif self.capacity:
            self._grow(self.capacity, first_noise)

    def revise(self) -> bool:
        """Once the sweeps have settled, change the components if that is worth a try. Returns whether it did."""
        rows, idle = self.rows, np.count_nonzero(self.rows.known <= _WELL_KNOWN)
        if self.suspicious and self._challenge():
            self.suspicious, self.age = False, 1
        elif rows.rank == self.capacity < self.ceiling and not idle:  # all were needed
            self.capacity = min(self.ceiling, self.capacity + 16 * max(1, round(self.capacity / 32)))
            self._grow(self.capacity, np.sqrt(self.first_noise))
        elif rows.rank < self.capacity and self.state.level < self.grown_at / 2 and not (self.tall and idle >= 4):
            # The noise that hid others has fallen. Few, because the doubt about each new one counts as noise.
            more = rows.coupling.step * max(2, rows.rank // 4)
            self._grow(min(self.capacity, rows.rank + more), np.sqrt(self.first_noise))
        else:
            return False
        return True

    def trim(self) -> None:
        """Drop the weakest components if together they predict next to nothing, or if they are noise below a gap."""
        state, rows, step = self.state, self.rows, self.rows.coupling.step
        order = np.argsort(rows.signal, kind="stable")
        signal = rows.signal[order]
        share, noise = np.cumsum(signal) / min(state.level, 1), signal < self._noise_edge() / 2
        if any(prior.informative for prior in state.priors):  # features can reveal components below the edge
            noise &= share < 20 * _NEGLIGIBLE
        gap = np.append(signal[1:], np.inf if rows.coupling.offsets else 0) > _GAP * signal
        drop = np.flatnonzero((share < _NEGLIGIBLE) | noise & gap)
        if number := (drop.max(initial=-1) + 1) // step * step:
            state.keep(~np.isin(np.arange(rows.rank), order[:number]))

    def _grow(self, rank: int, lower_noise: float) -> None:
        self.grown_at, self.age = self.state.level, 0
        self.state.grow(rank)
        self.state.lower_noise(lower_noise)

    def _challenge(self) -> bool:
        """Shrink the components below a gap, if they could be noise. Then those die, while real ones grow again."""
        signal = self.rows.signal
        gaps = (signal[:-1] > _GAP * signal[1:]) & (signal[1:] < 4 * self._noise_edge())
        if gaps.any():
            self.state.scale(np.where(np.arange(len(signal)) > gaps.argmax(), 0.5, 1))
        return bool(gaps.any())

    def _noise_edge(self) -> float:
        """The variance of the top singular pair of pure noise."""
        engine = self.state.engine
        return float(self.state.level * np.sum(np.sqrt(engine.shape)) ** 2 / engine.size)
