"""The state of a variational fit, and the steps that change it."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.operations import solve_rows
from matfill.engine.simd import padded
from matfill.priors.noise import learn_noise
from matfill.priors.regression import RegressionPrior
from matfill.solvers.growth import new_components
from matfill.solvers.posterior import covariance_pairs
from matfill.solvers.problem import Problem, Solution, Status
from matfill.solvers.rows import Rows

# A row's squared residual is a difference of sums of order 1, so it is lost below these variances.
_SINGLE_LIMIT, _DOUBLE_LIMIT = 1e-4, 1e-13
_DEAD = 0.01  # a component that is known less well than this is on its way to zero
_NEGLIGIBLE, _GAP = 1e-3, 30  # a share of the noise variance, and a ratio of two components' variances
_NEW_SHARE = 0.4  # of the noise variance, what new components are first taken to explain
_PROBE = 2048  # rows on which the change of the predictions is measured


class Sweeps:
    def __init__(self, problem: Problem, priors: list[RegressionPrior], covariance_bytes: int) -> None:
        self.problem, self.engine, self.priors = problem, problem.engine, priors
        self.covariance_bytes = covariance_bytes
        self.rows = Rows(problem.engine, problem.coupling)
        self.noise = 1.0
        for prior in priors:
            prior.grow(np.full(self.rows.coupling.size, 0.3))

    def sweep(self) -> float:
        """Update every row. Returns the squared change of predictions and noise, over a new value's variance."""
        if self.noise < _SINGLE_LIMIT and self.rows.sides[0].mean.dtype == np.float32:
            self.rows.to_double()
        before, noise = self._probe(), self.noise
        for s in range(len(self.priors)):
            self._update(s)
        after = self._probe()
        # X Y' - X0 Y0' = [X - X0, X0] [Y, Y - Y0]', which does not cancel.
        left, right = np.hstack([after[0] - before[0], before[0]]), np.hstack([after[1], after[1] - before[1]])
        change = np.sum((left.T @ left).astype(float) * (right.T @ right)) + (self.noise - noise) ** 2 / self.noise
        return float(change / (self.noise + self.rows.uncertain))

    def balance(self, prune: bool) -> None:
        """Turn to the singular basis, in which the diagonal priors fit and a dead component is one coordinate."""
        if self.rows.rank:
            self._turn(self.rows.singular_bases(), (self.rows.known > _DEAD) | (not prune))

    def trim(self) -> None:
        """Drop the weakest components if together they predict next to nothing, or if they are noise below a gap."""
        rows, step = self.rows, self.rows.coupling.step
        order = np.argsort(rows.signal, kind="stable")
        signal = rows.signal[order]
        share = np.cumsum(signal) / self.noise
        # The top singular pair of pure noise has twice this variance. Features can reveal components below it.
        noise = signal < 0.5 * self.noise * np.sum(np.sqrt(self.engine.shape)) ** 2 / self.engine.size
        if any(len(prior.weights) > 4 for prior in self.priors):
            noise &= share < 20 * _NEGLIGIBLE
        gap = np.append(signal[1:], 0) > _GAP * signal
        drop = np.flatnonzero((share < _NEGLIGIBLE) | noise & gap)
        if number := (drop.max(initial=-1) + 1) // step * step:
            self.keep(~np.isin(np.arange(rows.rank), order[:number]))

    def keep(self, components: Array) -> None:
        self._turn([np.eye(self.rows.rank)] * len(self.priors), components)

    def grow(self, rank: int) -> None:
        rows, number = self.rows, rank - self.rows.rank
        variance = np.sqrt(_NEW_SHARE * self.noise / number)
        found = new_components(rows, number, self.noise, self.problem.rng, 2)
        rows.append([each * np.sqrt(variance) for each in found], number)
        for prior in self.priors:
            prior.grow(np.full(number, variance))

    def solution(self, status: Status, sweeps: int) -> Solution:
        return self.rows.solution(self.noise, [prior.cold() for prior in self.priors], status, sweeps)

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

    def _update(self, s: int) -> None:
        rows, engine, prior = self.rows, self.engine, self.priors[s]
        own, counts, partners = rows.sides[s], engine.counts[s], rows.partner(s).as_partners(rows.coupling, s)
        before, dtype, k = own.mean, own.mean.dtype, rows.coupling.size
        # Covariances matter most in a dense table with little noise, where they also cost least per entry.
        dense = engine.size > 0.25 * engine.shape[0] * engine.shape[1] and self.noise < 4 * rows.uncertain
        allowance = self.covariance_bytes * max(1, dense * engine.size / 2**20)
        own.full = len(counts) * padded(k * (k + 1) // 2) * dtype.itemsize <= allowance
        expected = prior.mean(engine.workers)
        beliefs = expected.astype(dtype, copy=False), (1 / prior.variance).astype(dtype), covariance_pairs(k, own.full)
        own.mean, own.spread, misfit = engine.stack(s, solve_rows, partners, own.precision / self.noise, *beliefs)
        prior.learn(own.mean, own.variance, expected, engine.workers)
        prior.pool(rows.components, self.noise)
        precision, noise = learn_noise(misfit, counts, self.problem.noise_pull[s])
        if rows.coupling.tied:  # each row answered its partners' old values, so a full step would swing for ever
            own.mean, precision = (own.mean + before) / 2, np.sqrt(precision * own.precision)
        own.precision, self.noise = precision, max(noise, _SINGLE_LIMIT / 10 if dtype == np.float32 else _DOUBLE_LIMIT)
