"""The state of a variational fit, and the steps that change it."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.cpu.row_solves import Partners
from matfill.engine.cpu.simd import padded
from matfill.likelihoods.noise import learn_noise
from matfill.priors.base import Prior
from matfill.solvers.problem import Problem, Start
from matfill.solvers.rowwise.growth import new_components
from matfill.solvers.rowwise.state import RowwiseState
from matfill.solvers.solution import Solution, Status
from matfill.solvers.variational.reweighting import Reweighting
from matfill.solvers.variational.tied_offsets import solve_offsets

# A row's squared residual is a difference of sums of order 1, so it is lost below these variances.
_SINGLE_LIMIT, _DOUBLE_LIMIT = 1e-4, 1e-13
_DEAD = 0.01  # a component that is known less well than this is on its way to zero
_NEW_SHARE = 0.4  # of the noise variance, what new components are first taken to explain
_LARGE = 2**20  # entries. With fewer, whole covariances cost too little time to be worth leaving out
_HURRIED, _NOISY = 2**19, 0.05  # entries, and the noise's share of the variance. Quieter data repay every sweep
_SURE = 0.05  # a side with fewer coordinates for each entry adds at most this share of the noise to a prediction
_PROBE = 2048  # rows on which the change of the predictions is measured; all of them would cost a pass
# Whole covariances matter most, and cost least per entry, in a table with this share of its cells and a noise below
# this multiple of the posterior variance.
_DENSE, _LITTLE_NOISE = 0.25, 4
_FLAT = 1e-10  # the prior variance of offsets that are to stay at zero. EM raises so small a one next to nothing
_OFFSET_VARIANCE = 0.3  # the offsets' first prior, for values of variance 1; it is learned from the first sweep on
# Rounds of subspace iteration for new components. From this many lines on the short side a random start holds less of
# the leading directions, and gets more.
_ROUNDS, _WIDE, _WIDE_ROUNDS = 2, 20_000, 5


class Sweeps:
    def __init__(self, problem: Problem, priors: list[Prior], covariance_bytes: int) -> None:
        self.problem, self.engine, self.priors = problem, problem.engine, priors
        self.covariance_bytes = covariance_bytes
        self.rows = RowwiseState(problem.engine, problem.coupling, problem.flat)
        if problem.screen:
            self.rows.engine = problem.screen.weighted()
        self.reweighting, self.noise = Reweighting(problem), 1.0
        self.learns_noise = problem.likelihood.learns_noise and problem.penalty is None
        if problem.penalty is not None:
            self.rows.to_double()
        for s, prior in enumerate(priors):
            prior.grow(np.full(self.rows.coupling.size, _FLAT if s == problem.flat else _OFFSET_VARIANCE))

    @property
    def level(self) -> float:
        """The variance of a typical entry about the low-rank matrix."""
        return self.noise / self.reweighting.weight

    def lower_noise(self, share: float) -> None:
        """Take the entries to be less noisy than they have seemed, for the next sweep."""
        self.noise *= share if self.learns_noise else 1
        self.reweighting.scatter *= share

    @property
    def dense(self) -> bool:
        return self.engine.size / self.engine.shape[0] / self.engine.shape[1] > _DENSE

    @property
    def hurries(self) -> bool:
        """Whether the matrix is large, sparse and noisy. Sweeps then overshoot, and stop sooner.

        In a dense table the vectors settle in a few sweeps, and overshooting only stirs them up.
        """
        plain = self.learns_noise and not self.rows.coupling.tied
        return plain and self.engine.size > _HURRIED and not self.dense and self.level > _NOISY

    def sweep(self, overshoot: float = 0.0, rough: bool = False) -> float:
        """Update every row. Returns the squared change of predictions and noise, over a new value's variance.

        Rows and their priors go further than their updates say by the share `overshoot`. A `rough` sweep keeps
        only the rows' variances.
        """
        if self.noise < _SINGLE_LIMIT and self.rows.sides[0].mean.dtype == np.float32:
            self.rows.to_double()
        before, noise = self._probe(), self.level
        for s in range(len(self.priors)):
            self._update(s, overshoot, rough)
        after = self._probe()
        # X Y' - X0 Y0' = [X - X0, X0] [Y, Y - Y0]', which does not cancel.
        left, right = np.hstack([after[0] - before[0], before[0]]), np.hstack([after[1], after[1] - before[1]])
        change = np.sum((left.T @ left).astype(float) * (right.T @ right)) + (self.level - noise) ** 2 / self.level
        return float(change / (min(self.level, 1) + self.rows.uncertain))

    def balance(self, prune: bool) -> None:
        """Turn to the singular basis, in which the diagonal priors fit and a dead component is one coordinate."""
        if self.rows.rank:
            self._turn(self.rows.singular_bases(), (self.rows.known > _DEAD) | (not prune))

    def scale(self, factors: Array) -> None:
        """Multiply each component by a factor, on every side."""
        self._turn([np.diag(factors)] * len(self.priors), np.ones(len(factors), bool))

    def keep(self, components: Array) -> None:
        self._turn([np.eye(self.rows.rank)] * len(self.priors), components)

    def grow(self, rank: int) -> None:
        rows, number = self.rows, rank - self.rows.rank
        for s in range(len(self.priors)):
            rows.engine = self.reweighting.engine(rows, s)
        variance = np.sqrt(_NEW_SHARE * min(self.level, 1) / number)
        rounds = _ROUNDS if min(self.engine.shape) < _WIDE else _WIDE_ROUNDS
        found = new_components(rows, number, self.noise, self.problem.rng, rounds)
        found[-1] *= np.sqrt(variance)
        rows.append(found, number)
        for prior in self.priors:
            prior.grow(np.full(number, variance))

    def start(self) -> Start:
        first, second, own = self.rows.sides[0], self.rows.sides[-1], self.rows.components
        return Start(
            (first.mean[:, own], second.mean[:, own]), self.noise, (first.variance[:, own], second.variance[:, own])
        )

    def resume(self, start: Start, ceiling: int) -> int:
        """Take over the components of an earlier fit. Returns their number."""
        rows, sets = self.rows, len(self.priors)
        number = min(start.factors[0].shape[1], ceiling)
        if number:
            means = [factor[:, :number] for factor in start.factors[:sets]]
            rows.append(means, number)
            for s, (prior, side) in enumerate(zip(self.priors, rows.sides, strict=True)):
                if start.variances:
                    side.variance[:, rows.components] = start.variances[s]
                prior.grow(np.mean(means[s] ** 2 + side.variance[:, rows.components], axis=0) + 1e-6)
            if self.learns_noise:
                self.noise = min(self.noise, max(start.noise, _SINGLE_LIMIT))
        return number

    def solution(self, status: Status, sweeps: int) -> Solution:
        return self.rows.solution(
            self.noise if self.problem.likelihood.learns_noise else self.reweighting.scatter,
            [prior.cold_start() for prior in self.priors],
            status,
            sweeps,
        )

    def _turn(self, bases: list[Array], keep: Array) -> None:
        for prior, basis in zip(self.priors, self.rows.turn(bases, keep), strict=True):
            prior.change_basis(basis)

    def _probe(self) -> list[Array]:
        """Factors whose product has the predictions' mean square over the entries, from a sample of rows."""
        first, second = (slice(None, None, 1 + n // _PROBE) for n in self.engine.shape)
        counts = self.engine.counts[0][first], self.engine.counts[1][second]
        factors = self.rows.factors((first, second))
        return [
            factor * np.sqrt(n / n.sum())[:, None].astype(factor.dtype)
            for factor, n in zip(factors, counts, strict=True)
        ]

    def _keeps_covariances(self, lines: int, k: int, itemsize: int) -> bool:
        """Whether a side's whole covariances repay being read for every entry, rather than its variances alone."""
        size, dense = self.engine.size, self.dense and self.level < _LITTLE_NOISE * self.rows.uncertain
        if size > _LARGE and not dense and lines * k < _SURE * size:
            return False
        return lines * padded(k * (k + 1) // 2) * itemsize <= self.covariance_bytes * max(1, dense * size / _LARGE)

    def solve_arguments(self, rows: RowwiseState, s: int) -> tuple[Partners, Array, Pair]:
        """What `solve_rows` takes, up to the pairs, for side `s` of `rows`, which may be a copy of this fit's."""
        own, prior, partners = rows.sides[s], self.priors[s], rows.as_partners(s)
        if self.problem.penalty is not None:  # a penalty asks for the mode, in which partners are certain
            partners = replace(partners, position=partners.position[:0])
        prior_moments = prior.mean(), 1 / prior.variance
        expected, precision = (each.astype(own.mean.dtype, copy=False) for each in prior_moments)
        return partners, own.precision / self.noise, (expected, precision)

    def _update(self, s: int, overshoot: float, rough: bool) -> None:
        rows, prior = self.rows, self.priors[s]
        engine = rows.engine = self.reweighting.engine(rows, s)
        own, counts, dtype = rows.sides[s], engine.counts[s], rows.sides[s].mean.dtype
        before = replace(own) if rows.coupling.tied else None
        _, _, (expected, _) = arguments = self.solve_arguments(rows, s)
        own.full = not rough and self._keeps_covariances(len(counts), rows.coupling.size, dtype.itemsize)
        pairs, old = own.pairs, own.mean if overshoot else None
        del own.mean, own.packed_cov  # a solve does not start from them, and they are the largest arrays of a fit
        own.mean, own.packed_cov, misfit, narrowing = engine.solve_rows(s, *arguments, pairs)
        if not self.dense:  # or components that fit noise would live on, at many times the cost
            own.narrowing = narrowing
        variance = prior.variance.copy()
        prior.learn(own.mean, own.variance, expected)
        prior.variance *= (prior.variance / variance) ** overshoot
        prior.temper(rows.components.start, min(self.level, 1), not self.problem.likelihood.learns_noise)
        if self.learns_noise:
            precision, noise = learn_noise(misfit, counts, self.problem.noise_prior_strength[s])
            own.precision = np.sqrt(precision * own.precision) if rows.coupling.tied else precision
            self.noise = max(noise, _SINGLE_LIMIT / 10 if dtype == np.float32 else _DOUBLE_LIMIT)
        if old is not None:
            engine.workers.fill(own.mean, lambda part: (1 + overshoot) * own.mean[part] - overshoot * old[part])
        if before:  # each row answered its partners' old values, so a full step would swing for ever
            own.mean = (own.mean + before.mean) / 2
            if self.reweighting.active and own.full == before.full:
                own.packed_cov += (before.packed_cov - own.packed_cov) / 2
            if rows.coupling.offsets:
                solve_offsets(rows, self.noise, prior.offsets(), prior.variance[0])
