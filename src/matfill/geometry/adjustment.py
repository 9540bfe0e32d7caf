"""Gauss-Newton on the distances themselves, which surveyors call adjusting a network."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from matfill.arrays import Array
from matfill.geometry.network import Network, norms
from matfill.geometry.noise import Noise, kept_weight, loss
from matfill.geometry.stiffness import LEAST_DAMPING, Stiffness

_FIRST_DAMPING = 1e-4  # it falls tenfold after each full step, and rises after a shortened one
_STEP_TOLERANCE = 0.03  # of each linear solve. A step from a linearisation deserves no more
_CHECKED = 1e4  # odds beyond which no other link checks a link, so that its residual says nothing of the noise
_MOST_RAISED = 4.0  # the factor on 1 + odds. A greater one would come from slack parts, which spoil the count
_CAP, _STRAIN = 9.0, 4.0  # of one link's squared residual; and the standard deviations of their sum that are no chance
# With precise links, most of a map settles first, and the links of the rest would pass for gross errors. So below this
# deviation, the noise is kept at the size of the largest change in a step, or else falls by this factor.
_PRECISE, _COOLING = 0.01, 0.6
_STEADY = 0.03  # a change of the noise by less than this share changes no weight that matters


@dataclass(frozen=True, eq=False)
class Layout:
    """Positions for a network's points, of which the `free` ones may move, and the noise that they imply."""

    network: Network
    points: Array
    free: Array
    noise: Noise
    steps: int = 0
    converged: bool = False

    @classmethod
    def at(cls, network: Network, points: Array) -> Layout:
        length = norms(network.spans(points))
        noise = Noise.fit((network.length - length) * np.sqrt(network.weight), length)
        return cls(network, points, np.ones(network.size, bool), Noise(noise.scale))

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def redundancy(self) -> int:
        """The links beyond those that it takes to place the points."""
        freedom = self.network.freedom(self.dimension) if self.free.all() else int(self.free.sum()) * self.dimension
        return len(self.network) - freedom

    @cached_property
    def length(self) -> Array:
        return norms(self.network.spans(self.points))

    @cached_property
    def residual(self) -> Array:
        return self.network.length - self.length

    @cached_property
    def deviation(self) -> Array:
        """It goes by the fitted length. The measured one would favour short readings, and shrink the map."""
        return self.noise.deviation(self.length) / np.sqrt(self.network.weight)

    @cached_property
    def z(self) -> Array:
        return self.residual / self.deviation

    @cached_property
    def precision(self) -> Array:
        return kept_weight(self.z) / self.deviation**2

    @cached_property
    def strained(self) -> Array:
        """The points whose links fit worse than noise explains: the sign of a fold, as one gross error is not."""
        incidence = self.network.incidence
        count = incidence @ np.ones(len(self.z))
        return incidence @ np.minimum(self.z**2, _CAP) > count + _STRAIN * np.sqrt(2 * count)

    def cost(self, deviation: Array) -> float:
        return float(loss(self.residual / deviation).sum())

    def stiffness(self) -> Stiffness:
        return Stiffness(self.network, self.points, self.precision, self.free)

    def odds(self, stiffness: Stiffness) -> Array:
        """`Stiffness.odds`, raised so that the links' shares in the redundancy, 1 / (1 + odds), sum to it."""
        odds = stiffness.odds()
        if self.redundancy <= 0:  # parts of the network are slack, and the count says nothing of the others
            return odds
        return (1 + odds) * np.clip(np.sum(1 / (1 + odds)) / self.redundancy, 1, _MOST_RAISED) - 1

    def left_out(self, odds: Array) -> tuple[Array, Array]:
        """Which links others check; and their residuals, restored to the size of the noise from what the fit left."""
        checked = odds < _CHECKED
        return checked, (self.residual * np.sqrt(1 + odds))[checked]

    def with_noise(self, odds: Array) -> Layout:
        checked, residual = self.left_out(odds)
        noise = Noise.fit(residual * np.sqrt(self.network.weight[checked]), self.length[checked])
        steady = noise.growth == self.noise.growth and abs(noise.scale / self.noise.scale - 1) < _STEADY
        return self if steady and not noise.exact else replace(self, noise=noise)


def adjust(layout: Layout, tolerance: float, limit: int) -> Layout:
    """Step until the cost, a chi-squared, falls by less than `tolerance`. The noise is learned on the way."""
    damping, network = _FIRST_DAMPING, layout.network
    for _ in range(limit):
        # Gauss-Newton leaves out the curvature that the links' tensions give. Where a point has less of any other, as
        # when it lies in line with its neighbours, it would overshoot and cut everyone's step short.
        tension = layout.precision * layout.residual / np.maximum(layout.length, np.abs(layout.residual) + 1e-150)
        floor = np.sqrt(network.incidence @ tension**2)
        stiffness = Stiffness(network, layout.points, layout.precision, layout.free, damping, floor)
        move = stiffness.solve(np.sqrt(layout.precision) * layout.residual, _STEP_TOLERANCE)
        before, moved, gain = layout.cost(layout.deviation), layout, 0.0
        for share in 1, 1 / 2, 1 / 4, 1 / 16, 1 / 64:
            trial = replace(layout, points=layout.points + share * move.reshape(layout.points.shape))
            if (cost := trial.cost(layout.deviation)) < before:
                moved, gain = trial, before - cost
                break
        held_back = damping > _FIRST_DAMPING / 1000
        damping = max(damping / 10, LEAST_DAMPING) if share == 1 else min(damping * 10, 1.0)
        moving = min(float(np.abs(moved.length - layout.length).max()), _PRECISE, _COOLING * layout.noise.scale)
        layout = replace(moved.with_noise(moved.odds(stiffness)), steps=layout.steps + 1)
        if layout.noise.scale < moving:
            layout = replace(layout, noise=Noise(moving))
        elif gain < tolerance and layout.noise.scale > moved.noise.scale / 2:
            if not held_back or share < 1:
                return replace(layout, converged=True)
            damping = LEAST_DAMPING
    return replace(layout, converged=False)
