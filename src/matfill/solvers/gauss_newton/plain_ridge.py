"""Gauss-Newton steps for any structure, with one ridge on both factors."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.local import LocalEngine
from matfill.solvers.newton import Step, newton_step
from matfill.solvers.solution import Solution, Status
from matfill.structures.space import Space

_NUDGE = 0.01  # the size of a random change, over the noise: enough to grow from, and too little to spoil the fit


class PlainRidge:
    """At a noise level, the ridge is that of a Gaussian prior under which the entries have the size they have."""

    def __init__(self, engine: LocalEngine, space: Space, power: float, rng: np.random.Generator) -> None:
        """`power` is the mean square of the values."""
        self.engine, self.space, self.power, self.rng = engine.light(), space, power, rng
        self.rank, self.measurements, self.freedom = space.rank, engine.size, space.freedom
        self.theta = space.random(np.sqrt(power), rng)
        self.variance = space.variance(self.theta) or 1.0

    def refresh(self, noise: float) -> None:
        """A component that the ridge has shrunk to zero would stay there, so give it something to grow from."""
        self.theta = self.theta + self.space.random(_NUDGE * noise / np.sqrt(self.power), self.rng)

    def escape(self) -> bool:
        return False

    def solution(self, noise: float, status: Status, iterations: int) -> Solution:
        inflation = 1 + self.freedom / self.measurements  # the error of the estimate adds to that of a new value
        return Solution(self.space.whole.at(self.theta), self.rank, noise * inflation, status, iterations)

    def factors(self) -> tuple[Array, Array]:
        return self.space.seen.at(self.theta)

    def step(self, noise: float, tolerance: float, limit: int) -> Step:
        space, factors, ridge = self.space, self.factors(), noise / self.variance
        # Each row's block of J'J is about its count times the mean Gram matrix of its partners.
        blocks = []
        for s in 0, 1:
            partner, counts = factors[1 - s], self.engine.counts[s]
            values, vectors = np.linalg.eigh((partner.T * (self.engine.counts[1 - s] / self.engine.size)) @ partner)
            curvature = np.maximum(counts, 1)[:, None] * (np.maximum(values, 0) + 1e-14 * values.max(initial=0))
            blocks.append((vectors, 1 / (space.coverage[s] * (space.coverage[s] * curvature + ridge) + 1e-200)))

        def precondition(gradient: Array) -> Array:
            changes = space.seen.factors(space.inverse_metric(gradient))
            dx, dy = (
                (change @ vectors * scale) @ vectors.T for change, (vectors, scale) in zip(changes, blocks, strict=True)
            )
            return space.inverse_metric(space.seen.adjoint(dx, dy))

        step = newton_step(
            self.engine,
            space.seen,
            self.theta,
            lambda theta: ridge * space.metric(theta),
            precondition,
            tolerance,
            limit,
        )
        self.theta = step.theta
        return step
