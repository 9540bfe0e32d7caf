"""The state of a variational fit, and the steps that change it."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.operations import residual_product, solve_rows, table
from matfill.engine.simd import padded
from matfill.engine.spectral import leading
from matfill.limits import require_memory
from matfill.priors.noise import learn_noise
from matfill.priors.regression import RegressionPrior
from matfill.solvers.posterior import Posterior, covariance_pairs
from matfill.solvers.problem import Belief, Problem, Solution, Status
from matfill.structures.coupling import Coupling, with_one

# A row's squared residual is a difference of sums of order 1, so it is lost below these variances.
_SINGLE_LIMIT, _DOUBLE_LIMIT = 1e-4, 1e-13
_DEAD = 0.01  # a component that is known less well than this is on its way to zero
WELL_KNOWN = 0.3  # a component fitted to pure noise stays below this
_NEGLIGIBLE, _GAP = 1e-3, 30  # a share of the noise variance, and a ratio of two components' variances
_NEW_SHARE = 0.4  # of the noise variance, what new components are first taken to explain
_PROBE = 2048  # rows on which the change of the predictions is measured


class Sweeps:
    def __init__(self, problem: Problem, priors: list[RegressionPrior], covariance_bytes: int) -> None:
        self.problem, self.engine, self.priors = problem, problem.engine, priors
        self.workers = problem.engine.workers
        self.covariance_bytes = covariance_bytes
        self.share = [counts / self.engine.size for counts in self.engine.counts]
        self.noise, self.uncertain = (
            1.0,
            0.0,
        )  # the variance of a value about its cell, and of a cell about its estimate
        self.sides = [Posterior.empty(n) for n in self.engine.shape]
        self.known = self.signal = np.zeros(0)
        self.coupling = self._coupling(0)
        self._append([np.zeros((n, self.coupling.size)) for n in self.engine.shape], 0.3)

    @property
    def rank(self) -> int:
        return self.coupling.rank

    @property
    def components(self) -> slice:
        return slice(int(self.coupling.offsets), None)

    def sweep(self) -> float:
        """Update every row. Returns the squared change of predictions and noise, over a new value's variance."""
        if self.noise < _SINGLE_LIMIT and self.sides[0].mean.dtype == np.float32:
            for side in self.sides:
                side.mean, side.spread = side.mean.astype(float), table(side.spread, float)
        before, noise = self._probe(), self.noise
        for s in range(len(self.sides)):
            self._update(s)
        after = self._probe()
        # X Y' - X0 Y0' = [X - X0, X0] [Y, Y - Y0]', which does not cancel.
        left, right = np.hstack([after[0] - before[0], before[0]]), np.hstack([after[1], after[1] - before[1]])
        change = np.sum((left.T @ left).astype(float) * (right.T @ right)) + (self.noise - noise) ** 2 / self.noise
        return float(change / (self.noise + self.uncertain))

    def balance(self, prune: bool) -> None:
        """Turn to the singular basis, in which the diagonal priors fit and a dead component is one coordinate."""
        if not self.rank:
            return
        own = self.components
        moments = [side.moments(share, self.workers) for side, share in zip(self.sides, self.share, strict=True)]
        bases = self.coupling.balance([(of_means + of_rest)[own, own] for of_means, of_rest in moments])
        power = np.array(
            [
                [np.sum(basis * (part[own, own] @ basis), axis=0) for part in pair]
                for basis, pair in zip(bases, moments, strict=True)
            ]
        )
        self.signal = power[:, 0].prod(axis=0)  # each component's variance in the predictions
        self.known = self.signal / np.maximum(
            power.sum(axis=1).prod(axis=0), 1e-300
        )  # and its share of the component's
        self.uncertain = float(np.sum(power.sum(axis=1).prod(axis=0) - self.signal))
        self._turn(bases, (self.known > _DEAD) | (not prune))

    def trim(self) -> None:
        """Drop the weakest components if together they predict next to nothing, or if they are noise below a gap."""
        order = np.argsort(self.signal)
        share = np.cumsum(self.signal[order]) / self.noise
        vague = np.maximum.accumulate(self.known[order]) < WELL_KNOWN
        gap = np.append(self.signal[order][1:], 0) > _GAP * self.signal[order]
        drop = np.flatnonzero((share < _NEGLIGIBLE) | vague & gap & (share < 20 * _NEGLIGIBLE))
        if len(drop):
            self._turn([np.eye(self.rank)] * 2, ~np.isin(np.arange(self.rank), order[: drop[-1] + 1]))

    def grow(self, rank: int, rounds: int) -> None:
        """Add components along the leading directions of the residual."""
        require_memory(
            6.0 * self.sides[0].mean.itemsize * rank * (sum(self.engine.shape) + 16 * rank), f"a fit of rank {rank:,}"
        )
        number, tables = rank - self.rank, [table(factor) for factor in self.factors()]
        # Damp the busiest rows and columns, whose residuals would otherwise be the leading directions.
        scales = [
            ((counts + 5.0) ** power).astype(np.float32)[:, None]
            for counts, power in zip(self.engine.counts, (-0.5, -0.25), strict=True)
        ]

        def multiply(out: int, right: Array) -> Array:
            scaled = table(right * scales[1 - out] / np.float32(np.sqrt(self.noise)), np.float32)
            return (
                self.engine.stack(out, residual_product, tables[out], tables[1 - out], scaled)[:, : right.shape[1]]
                * scales[out]
            )

        found = leading(multiply, self.engine.shape, 1, number, self.problem.rng, rounds)
        variance = np.sqrt(_NEW_SHARE * self.noise / number)
        new = [np.zeros((n, number)) for n in self.engine.shape]
        new[1][:, : found.shape[1]] = found / np.linalg.norm(found, axis=0) * np.sqrt(variance * len(found))
        self._append(new, variance)
        self.coupling = self._coupling(rank)

    def factors(self, rows: tuple[slice, slice] = (slice(None), slice(None))) -> tuple[Array, Array]:
        return with_one(self.sides[0].mean[rows[0]]), self.coupling.regressors(0, self.sides[1].mean[rows[1]])

    def solution(self, status: Status, sweeps: int) -> Solution:
        width = self.rank + 2 * self.coupling.offsets  # without offsets, the fixed 1 meets nothing
        rows, cols = (factor[:, :width] for factor in self.factors())
        return Solution(
            (rows, cols), self.rank, self.noise, status, sweeps, (self._belief(0, width), self._belief(1, width))
        )

    def _belief(self, s: int, width: int) -> Belief:
        side, (cold, variance) = self.sides[s], self.priors[s].cold()
        cold = np.column_stack([cold, np.eye(len(cold), 1)])
        spread, pairs = side.spread[:, : len(side.pairs)], side.pairs
        if s:
            meets, sign = self.coupling.destination(0)
            spread, pairs, cold = (
                spread * sign[pairs].prod(axis=1).astype(spread.dtype),
                meets[pairs],
                cold @ self.coupling.matrix(0).T,
            )
        return Belief(
            spread, pairs, 1 / side.precision, cold[:, :width], np.pad(variance, (0, len(pairs) - len(variance)))
        )

    def _coupling(self, rank: int) -> Coupling:
        coupling = self.problem.structure.coupling(rank, self.problem.offsets)
        assert coupling is not None
        return coupling

    def _append(self, means: list[Array], variance: float) -> None:
        for side, prior, mean in zip(self.sides, self.priors, means, strict=True):
            side.grow(mean)
            prior.grow(np.full(mean.shape[1], variance))

    def _turn(self, bases: list[Array], keep: Array) -> None:
        offsets = self.components.start
        for s, turn in enumerate(bases):
            basis = np.eye(self.coupling.size, offsets + keep.sum())
            basis[offsets:, offsets:] = turn[:, keep]
            self.sides[s].change_basis(basis, self.workers, exact=s == len(self.sides) - 1)
            self.priors[s].change_basis(basis)
        self.known, self.signal = self.known[keep], self.signal[keep]
        self.coupling = self._coupling(int(keep.sum()))

    def _probe(self) -> list[Array]:
        """Factors whose product has the predictions' mean square over the entries, from a sample of rows."""
        first, second = (slice(None, None, 1 + n // _PROBE) for n in self.engine.shape)
        weights = (share[rows] / share[rows].sum() for share, rows in zip(self.share, (first, second), strict=True))
        return [
            factor * np.sqrt(weight)[:, None].astype(factor.dtype)
            for factor, weight in zip(self.factors((first, second)), weights, strict=True)
        ]

    def _update(self, s: int) -> None:
        own, prior, counts = self.sides[s], self.priors[s], self.engine.counts[s]
        dtype, k = own.mean.dtype, self.coupling.size
        # Covariances matter most in a dense table with little noise, where they also cost least per entry.
        dense = (
            self.engine.size > 0.25 * self.engine.shape[0] * self.engine.shape[1] and self.noise < self.uncertain * 4
        )
        allowance = self.covariance_bytes * max(1, dense * self.engine.size / 2**20)
        own.full = len(counts) * padded(k * (k + 1) // 2) * dtype.itemsize <= allowance
        expected = prior.mean(self.workers)
        own.mean, own.spread, misfit = self.engine.stack(
            s,
            solve_rows,
            self.sides[1 - s].as_partners(self.coupling, s),
            own.precision / self.noise,
            expected.astype(dtype, copy=False),
            (1 / prior.variance).astype(dtype),
            covariance_pairs(k, own.full),
        )
        prior.learn(own.mean, own.variance, expected, self.workers)
        prior.pool(self.components, self.noise)
        own.precision, noise = learn_noise(misfit, counts, self.problem.noise_pull[s])
        self.noise = max(noise, _SINGLE_LIMIT / 10 if dtype == np.float32 else _DOUBLE_LIMIT)
