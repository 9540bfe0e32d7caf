"""Gauss-Newton steps for a row-wise structure, with a ridge for each row.

Near the information limit, one plain ridge lets rows with few entries run away. Here a row's ridge
is the summed posterior covariance of its partners, at a noise level that the caller lowers: the
variational objective, whose ridge is strong exactly where the partners are uncertain.
"""

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.cells import symmetric_products
from matfill.engine.local import LocalEngine
from matfill.engine.workers import spans
from matfill.priors.cold_start import ColdStart
from matfill.solvers.newton import Operator, Step, newton_step
from matfill.solvers.rowwise.growth import new_components
from matfill.solvers.rowwise.side import covariance_pairs
from matfill.solvers.rowwise.state import RowwiseState
from matfill.solvers.solution import Solution, Status
from matfill.structures.base import Parameterization
from matfill.structures.coupling import with_one

_DEAD = 0.02  # a component that is known less well than this is started afresh
_RESETS = 3  # after this many, a wild row is taken to be real
_FIRST_SHARE = 0.4  # of the noise variance, what new components are first taken to explain
_FIRST_REACH = 2  # their largest coordinate, in deviations, so that none starts out in one line alone
_ROUNDS = 4  # of subspace iteration for new components; they need only be a start
_WILD_MARGIN = 8  # added to 2 log n, about the largest square of n Gaussians, so that chance seldom looks wild
_PIECE = 2**14  # rows for one task; fewer would not repay waking a thread


class RowRidge:
    def __init__(
        self, rows: RowwiseState, rank: int, power: float, rng: np.random.Generator, anchored: bool = False
    ) -> None:
        """`power` is the mean square of the values.

        If `anchored`, `rows` hold a start that the ridge only damps steps from.
        """
        self.anchored = anchored
        self.rank, self._resets = rank, [np.zeros(len(side.mean), int) for side in rows.sides]
        assert isinstance(rows.engine, LocalEngine)
        self.rows, self.rng, self.engine = rows, rng, rows.engine.light()
        self.copies = 2 if rows.coupling.tied else 1  # a tied fit's engine holds each measurement twice
        self.measurements = self.engine.size // self.copies
        rows.to_double()
        if not rows.rank:  # offsets that start at zero still need a prior
            for side in rows.sides:
                side.variance[:] = power

    @property
    def freedom(self) -> int:
        return self.rows.coupling.at(self.rank).freedom(self.engine.shape)

    def factors(self) -> tuple[Array, Array]:
        return self.rows.factors()

    def _grow(self, noise: float) -> None:
        rows, number = self.rows, self.rank - self.rows.rank
        if number:
            found = new_components(rows, number, noise, self.rng, _ROUNDS)
            size = (_FIRST_SHARE * noise / number) ** 0.25
            rows.append([np.clip(each, -_FIRST_REACH, _FIRST_REACH) * size for each in found], number)
            if not rows.coupling.tied:
                self._solve(0, noise, np.append(self._variance(0)[:-number], np.full(number, size**2)), take_mean=True)

    def refresh(self, noise: float) -> None:
        """Before a new noise level: forget what has run away, and restart components that have shrunk to nothing."""
        if self.rows.rank:
            for s, (side, resets) in enumerate(zip(self.rows.sides, self._resets, strict=True)):
                # Weaker components have adapted to a wild coordinate, so they go with it.
                wild = np.maximum.accumulate(self._sizes(s) > 1, axis=1) & (resets < _RESETS)[:, None]
                found = np.flatnonzero(wild[:, -1])
                side.mean[wild], resets[found] = 0, resets[found] + 1
                side.packed_cov[found, : len(side.pairs)] *= ~wild[found][:, side.pairs].any(axis=2)
                side.variance[found] += wild[found] * self._variance(s)
            self.rows.turn(self.rows.singular_bases(), self.rows.known > _DEAD)
        self._grow(noise)

    def escape(self) -> bool:
        """A line that stays wild has a weak component to itself. Forget the line, and start that component afresh."""
        wild = [self._sizes(s) > 1 for s in range(len(self.rows.sides))]
        held = np.any([each.any(axis=0) for each in wild], axis=0)[self.rows.components]
        if not held.any() or self.rows.rank <= self.rows.coupling.step:
            return False
        for s, (side, lines) in enumerate(zip(self.rows.sides, wild, strict=True)):
            found, variance = np.flatnonzero(lines.any(axis=1)), self._variance(s)
            side.mean[found] = side.packed_cov[found] = 0
            side.variance[found], self._resets[s][:] = variance, 0
        keep = np.arange(self.rows.rank) < self.rows.rank - self.rows.coupling.step
        self.rows.turn(self.rows.singular_bases(), keep)
        return True

    def _sizes(self, s: int) -> Array:
        """Each coordinate's square, in units of one that no Gaussian sample of this size should reach."""
        mean = self.rows.sides[s].mean
        return mean**2 / self._variance(s) / (2 * np.log(mean.size) + _WILD_MARGIN)

    def step(self, noise: float, tolerance: float, limit: int) -> Step:
        rows, k = self.rows, self.rows.coupling.size
        if rows.rank and not self.anchored:
            rows.turn(rows.singular_bases(), np.ones(rows.rank, bool))
        variances = [self._variance(s) for s in range(len(rows.sides))]
        for s, variance in enumerate(variances):
            self._solve(s, noise, variance)
        ridges = []
        for s, variance in enumerate(variances):
            pairs, signs = rows.partner(s).as_met(rows.coupling, s)
            summed = self.engine.weight_product(s, rows.partner(s).packed_cov)
            summed[:, : len(pairs)] *= signs * (pairs.max(axis=1) < k)
            pairs = np.where(pairs < k, pairs, 0)  # a partner's offset meets no free coordinate
            summed[:, :k] += noise / variance[pairs[:k, 0]]
            ridges.append((summed, pairs))
        ridge = self._blockwise(ridges, self.copies)
        precondition = self._blockwise([(side.packed_cov, side.pairs) for side in rows.sides], 1 / noise)
        theta = np.concatenate([side.mean for side in rows.sides]).ravel()
        step = newton_step(self.engine, self._space(), theta, ridge, precondition, tolerance, limit, self.anchored)
        for side, mean in zip(rows.sides, self._split(step.theta), strict=True):
            side.mean = mean
        return step

    def solution(self, noise: float, status: Status, iterations: int) -> Solution:
        cold = [
            ColdStart(np.zeros((1, self.rows.coupling.size)), self._variance(s)) for s in range(len(self.rows.sides))
        ]
        return self.rows.solution(noise, cold, status, iterations)

    def _variance(self, s: int) -> Array:
        side = self.rows.sides[s]
        variance = np.mean(side.mean**2 + side.variance, axis=0)
        return np.maximum(variance, 1e-30 * variance.max(initial=0) + 1e-200)

    def _solve(self, s: int, noise: float, variance: Array, take_mean: bool = False) -> None:
        rows, own, k = self.rows, self.rows.sides[s], self.rows.coupling.size
        partners = rows.as_partners(s)
        prior = np.zeros_like(own.mean), 1 / variance
        mean, own.packed_cov, *_ = rows.engine.solve_rows(
            s, partners, own.precision / noise, prior, covariance_pairs(k, True)
        )
        own.full, own.mean = True, mean if take_mean else own.mean

    def _split(self, theta: Array) -> list[Array]:
        stacked, n = theta.reshape(-1, self.rows.coupling.size), self.engine.shape[0]
        return [stacked[:n], stacked[n:]][: len(self.rows.sides)]

    def _blockwise(self, blocks: list[tuple[Array, Array]], scale: float) -> Operator:
        pieces = [(s, rows) for s, (packed, _) in enumerate(blocks) for rows in spans(len(packed), _PIECE)]

        def multiply(theta: Array) -> Array:
            out = np.empty_like(theta)
            vectors, images = self._split(theta), self._split(out)

            def piece(which: tuple[int, slice]) -> None:
                s, rows = which
                symmetric_products(blocks[s][0][rows], blocks[s][1], vectors[s][rows], images[s][rows])

            list((map if len(pieces) <= 2 else self.engine.workers.map)(piece, pieces))
            return out * scale

        return multiply

    def _space(self) -> Parameterization:
        """The vectors as parameters."""
        coupling, shape = self.rows.coupling, self.engine.shape
        k, width = coupling.size, coupling.rank + 2 * coupling.offsets
        join = coupling.matrix(0)[:width]
        plain = not coupling.offsets and coupling.mirror > 0  # J is the identity

        def factors(theta: Array) -> tuple[Array, Array]:
            parts = self._split(theta)
            return (parts[0], parts[-1]) if plain else (parts[0] @ np.eye(k, width), parts[-1] @ join[:, :k].T)

        def adjoint(dx: Array, dy: Array) -> Array:
            dz, dw = (dx, dy) if plain else (dx[:, :k], dy @ join[:, :k])
            return (dz + dw if coupling.tied else np.concatenate([dz, dw])).ravel()

        constant = with_one(np.zeros((shape[0], k))), np.tile(join[:, k], (shape[1], 1))
        return Parameterization(0, factors, adjoint, constant if coupling.offsets else None)
