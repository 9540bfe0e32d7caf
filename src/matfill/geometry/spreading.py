"""What absent links tell. If only near pairs were measured, two points without a link are not near each other.

A sparse network has many folds that fit its links as well as the truth does. But a fold puts unlinked points together.
"""

import numpy as np

from matfill.arrays import Array
from matfill.geometry.network import Network, norms
from matfill.geometry.stiffness import Stiffness

_REACH = 0.95  # the quantile of the links' lengths within which a pair would have been measured
# The weight of a pair beside that of a link, in each step. At first a pair is pulled to a guess of its distance, which
# opens whole folds. Later it is only kept out of reach.
_PULLED, _KEPT_APART = (1.0, 1.0, 0.3, 0.3), (0.1, 0.1, 0.03, 0.01)
_DAMPING, _TOLERANCE, _SHORTEST = 1e-3, 0.03, 0.1  # of those steps; the last is a length, where a typical link is 1
_TOO_NEAR = 0.7  # of the reach, which noise does not explain


class NearPairs:
    """The unlinked pairs that have a neighbour in common."""

    def __init__(self, network: Network) -> None:
        from scipy.sparse import triu

        linked = network.graph.astype(bool).astype(float)
        routes = triu(linked @ linked).tocoo()
        unlinked = (network.find(routes.row, routes.col) < 0) & (routes.row < routes.col)
        first, second, halves = routes.row[unlinked], routes.col[unlinked], network.graph @ linked
        path = (halves + halves.T)[routes.row, routes.col][unlinked] / routes.data[unlinked]
        self.links, self.least = len(network), np.minimum(np.quantile(network.length, _REACH), path)
        own, added = (network.first, network.second, network.length), (first, second, (self.least + path) / 2)
        first, second, length = map(np.concatenate, zip(own, added, strict=True))
        self.network = Network(network.size, first, second, length, np.ones(len(length)))

    def crowded(self, points: Array) -> int:
        """How many of them lie too near."""
        return int(np.sum(norms(self.network.spans(points))[self.links :] < _TOO_NEAR * self.least))

    def spread(self, points: Array) -> Array:
        """Rough positions near these, with the pairs apart."""
        network, pairs, free = self.network, slice(self.links, None), np.ones(len(points), bool)
        for weight in *_PULLED, *_KEPT_APART:
            length, precision = norms(network.spans(points)), np.ones(len(network))
            residual, precision[pairs] = network.length - length, weight
            if weight in _KEPT_APART:
                residual[pairs] = self.least - length[pairs]
                precision[pairs] *= residual[pairs] > 0
            floor = np.sqrt(network.incidence @ (precision * residual / np.maximum(network.length, _SHORTEST)) ** 2)
            stiffness = Stiffness(network, points, precision, free, _DAMPING, floor)
            points = points + stiffness.solve(np.sqrt(precision) * residual, _TOLERANCE).reshape(points.shape)
        return points
