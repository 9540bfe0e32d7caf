"""Placing each of many points by itself, from its distances to points that stand still."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.geometry.adjustment import Layout
from matfill.geometry.network import Network, norms
from matfill.geometry.noise import kept_weight, loss

# The least deviation in each step, where a typical link is 1. While a point is far from its place, all its links count.
_ANNEALING = 0.2, 0.1, 0.03, 0.01, 0.0, 0.0
_FLAT = 0.3  # the spread of neighbours across their plane, as a share of that of neighbours all around
_HOPELESS = 4.0  # for each link: a mirror image that costs this much more than the point will not settle below it


class Stars:
    """The links from some `points` to those that are `placed`, with each point's in one run. Each must have one."""

    def __init__(self, network: Network, positions: Array, points: Array, placed: Array | None = None) -> None:
        rows = network.links[points]
        owner = np.repeat(np.arange(len(points)), np.diff(rows.indptr))
        others = network.first[rows.indices] + network.second[rows.indices] - points[owner]
        kept = slice(None) if placed is None else placed[others]
        self.links, self.others = rows.indices[kept], others[kept]
        self.counts = np.bincount(owner[kept], minlength=len(points))
        self._starts = np.cumsum(self.counts) - self.counts
        self._ends, self._length = positions.take(self.others, axis=0), network.length[self.links]

    def total(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts)

    def cost(self, position: Array, deviation: Array) -> Array:
        return self.total(loss((self._length - norms(self._spans(position))) / deviation))

    def axes(self, weight: Array) -> tuple[Array, Array, Array]:
        """The centre of each point's neighbours; their principal axes, the shortest first; and the spread along it."""
        centre = self.total(self._ends * weight[:, None]) / self.total(weight)[:, None]
        spread, axes = np.linalg.eigh(self._moments(self._spans(centre), weight))
        return centre, axes.transpose(2, 0, 1), spread[:, 0] / (self.total(weight * self._length**2) + 1e-150)

    def guesses(self) -> list[Array]:
        """On either side of the neighbours, along their shortest and their longest axis."""
        centre, axes, _ = self.axes(np.ones(len(self.links)))
        height = self.total(self._length**2 - norms(self._spans(centre)) ** 2) / self.counts
        reach = np.sqrt(np.maximum(height, 0.01))[:, None]
        return [centre + sign * reach * axis for axis in (axes[0], axes[-1]) for sign in (1, -1)]

    def equations(self, position: Array, deviation: Array) -> tuple[Array, Array]:
        spans = self._spans(position)
        length = norms(spans) + 1e-150
        unit, residual = spans / length[:, None], self._length - length
        weight = kept_weight(residual / deviation) / deviation**2
        return self._moments(unit, weight), self.total(unit * (weight * residual)[:, None])

    def settled(self, position: Array, deviation: Array) -> Array:
        for least in _ANNEALING:
            matrix, right = self.equations(position, np.maximum(deviation, least))
            damping = (1e-6 + least / 5) * np.trace(matrix, axis1=1, axis2=2) + 1e-150
            matrix += damping[:, None, None] * np.eye(position.shape[1])
            position = position + np.linalg.solve(matrix, right[:, :, None])[:, :, 0]
        return position

    def _spans(self, position: Array) -> Array:
        return np.repeat(position, self.counts, axis=0) - self._ends

    def _moments(self, vectors: Array, weight: Array) -> Array:
        return np.stack([self.total(vectors * (weight * each)[:, None]) for each in vectors.T], axis=1)


@dataclass(frozen=True)
class Rivals:
    """For some `points`, a second `position` that fits their neighbours, and what it costs beyond the first."""

    points: Array
    position: Array
    extra: Array


def rivals(layout: Layout, apart: float) -> Rivals:
    """A point whose neighbours lie nearly in a line, or a plane, fits almost as well on the other side of it.

    A position is a second one if it would cost over `apart`, were the cost quadratic about the first.
    """
    network, points = layout.network, np.flatnonzero(layout.free & (layout.network.degree > 0))
    stars, own = Stars(network, layout.points, points), layout.points[points]
    deviation, (centre, axes, share) = layout.deviation[stars.links], stars.axes(kept_weight(layout.z)[stars.links])
    image, cost = own - 2 * axes[0] * np.sum((own - centre) * axes[0], axis=1)[:, None], stars.cost(own, deviation)
    hopeful = stars.cost(image, deviation) < cost + _HOPELESS * (stars.counts + 10)
    hopeful = hopeful & (share * layout.dimension < _FLAT) | layout.strained[points]
    points, own, cost = points[hopeful], own[hopeful], cost[hopeful]
    stars = Stars(network, layout.points, points)
    deviation = layout.deviation[stars.links]
    found = np.array([stars.settled(guess, deviation) for guess in (image[hopeful], *stars.guesses())])
    distinct = np.einsum("gia,iab,gib->gi", found - own, stars.equations(own, deviation)[0], found - own) > apart
    extra = np.where(distinct, [stars.cost(each, deviation) - cost for each in found], np.inf)
    return Rivals(points, found[extra.argmin(axis=0), np.arange(len(points))], extra.min(axis=0))
