"""When variational sweeps should try more components, or fewer."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.base import Engine
from matfill.solvers.variational.sweeps import Sweeps

_DEFAULT_MAX_RANK = 126  # bounds the time of a row's solve; with an offset and the value, it fills whole vectors
_WELL_KNOWN = 0.3  # of a component's variance, the share in its mean; one fitted to pure noise mostly has less
_PLAINLY_KNOWN = 0.5  # the same share after two sweeps, by when one fitted to noise is well below this
_NEGLIGIBLE = 1e-3  # of the noise variance; dropping components that explain less adds at most this to the error
_NEGLIGIBLE_WITH_FEATURES = 20 * _NEGLIGIBLE  # features can reveal components below the noise edge, so only these go
_GAP = 30  # a ratio of two components' variances. A smaller one would also cut a spectrum that decays smoothly
_LARGE_GAP = 5  # the same in a large matrix, whose smooth spectrum has no such gaps by chance
_NEAR_EDGE = 4  # times the noise edge, up to which a component below a gap could be noise
_CHALLENGE = 0.5  # shrinks such components: too little spares noise, and too much costs real ones sweeps to regrow
_MANY_LINES = 10_000  # with fewer, a first rank that is too high costs little
_LOW_RANKS = 6, 14  # with an offset and the value, these fill whole vectors
_COORDINATES_PER_ENTRY = 1.5  # of the lines' vectors. With more, the entries could not determine a higher rank
_TALL = 5  # the ratio of the sides from which components that fit noise are well known too, and take long to die
_ENOUGH_IDLE = 4  # ill-known components, with which a tall matrix has room to spare and gets no more
_GROWTH = 16  # the capacity grows by about half, in multiples of this, so that vectors stay whole
_REGROWTH = 4  # regrow one component for this many; few, because each new one's posterior variance counts as noise


def _affordable(engine: Engine) -> int:
    """A rank to start from in a large matrix whose lines are too short to determine more."""
    for rank in _LOW_RANKS if sum(engine.shape) > _MANY_LINES else ():
        if sum(np.minimum(counts, rank).sum() for counts in engine.counts) > _COORDINATES_PER_ENTRY * engine.size:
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
        self.tall = max(state.engine.shape) > _TALL * min(state.engine.shape)
        self.suspicious = self.tall and problem.rank is None and state.learns_noise
        self.grown_at, self.age = state.level, 0
        self.resumed = state.resume(problem.start, self.ceiling) if problem.start else 0
        if self.resumed:
            self.capacity = max(self.capacity, self.resumed)
        elif self.capacity:
            self._grow(self.capacity, np.sqrt(first_noise) if state.hurries else first_noise)

    def revise(self, emerging: bool) -> bool:
        """Once the sweeps have settled, change the components if that is worth a try. Returns whether it did.

        While the weakest component is still `emerging`, its size does not show that it is needless.
        """
        rows, idle = self.rows, np.count_nonzero(self.rows.known <= _WELL_KNOWN)
        if self.suspicious and self._challenge():
            self.suspicious, self.age = False, 1
        elif rows.rank == self.capacity < self.ceiling and not idle and (emerging or not self._needless().any()):
            self._enlarge()
        elif (
            rows.rank < self.capacity
            and self.state.level < self.grown_at / 2
            and not (self.tall and idle >= _ENOUGH_IDLE)
        ):
            # The noise that hid others has fallen.
            more = rows.coupling.step * max(2, rows.rank // _REGROWTH)
            self._grow(min(self.capacity, rows.rank + more), np.sqrt(self.first_noise))
        else:
            return False
        return True

    def grow_early(self) -> None:
        """Before the sweeps have settled, add components if even the weakest is plainly needed."""
        if self.rows.rank == self.capacity < self.ceiling and self.rows.known.min() > _PLAINLY_KNOWN:
            self._enlarge()

    def trim(self) -> None:
        """Drop the components that are not needed."""
        if (needless := self._needless()).any():
            self.state.keep(~needless)

    def _needless(self) -> Array:
        """The weakest components, if together they predict next to nothing, or if they are noise below a gap."""
        state, rows, step = self.state, self.rows, self.rows.coupling.step
        order = np.argsort(rows.signal, kind="stable")
        signal = rows.signal[order]
        share, noise = np.cumsum(signal) / min(state.level, 1), signal < self._noise_edge() / 2
        if any(prior.informative for prior in state.priors):
            noise &= share < _NEGLIGIBLE_WITH_FEATURES
        least = _LARGE_GAP if state.hurries else _GAP
        gap = np.append(signal[1:], np.inf if rows.coupling.offsets else 0) > least * signal
        drop = np.flatnonzero((share < _NEGLIGIBLE) | noise & gap)
        return np.isin(np.arange(rows.rank), order[: (drop.max(initial=-1) + 1) // step * step])

    def _enlarge(self) -> None:
        self.capacity = min(self.ceiling, self.capacity + _GROWTH * max(1, round(self.capacity / (2 * _GROWTH))))
        self._grow(self.capacity, np.sqrt(self.first_noise))

    def _grow(self, rank: int, noise_share: float) -> None:
        self.grown_at, self.age = self.state.level, 0
        self.state.grow(rank)
        self.state.lower_noise(noise_share)

    def _challenge(self) -> bool:
        """Shrink the components below a gap, if they could be noise. Then those die, while real ones grow again."""
        signal = self.rows.signal
        gaps = (signal[:-1] > _GAP * signal[1:]) & (signal[1:] < _NEAR_EDGE * self._noise_edge())
        if gaps.any():
            self.state.scale(np.where(np.arange(len(signal)) > gaps.argmax(), _CHALLENGE, 1))
        return bool(gaps.any())

    def _noise_edge(self) -> float:
        """The variance of the top singular pair of pure noise."""
        engine = self.state.engine
        return float(self.state.level * np.sum(np.sqrt(engine.shape)) ** 2 / engine.size)
