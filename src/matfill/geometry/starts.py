"""Rough positions from which Gauss-Newton can start."""

from functools import cached_property
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.geometry.network import Network, graph, groups, norms

_LANDMARKS = 20  # the fewest. Each costs a search of the graph, and more hardly improve a start
_NEAREST = 12  # neighbours by which two points are judged to be in the same place
_LOCAL = 0.7  # the share of links whose ends have such neighbours in common, if only near pairs were measured
_CLUSTERED, _DENSE = 1.5, 0.5  # or this many times as many as chance gives; and a share of pairs that has all near ones
_LONE = 0.25  # of the usual number of common neighbours. False links in one place lend each other a few


def _landmark_paths(matrix: Any, count: int) -> tuple[Array, Array]:
    """Points that are far apart, and the shortest paths from each of them."""
    from scipy.sparse.csgraph import dijkstra

    n = matrix.shape[0]
    if n <= 4 * count:
        return np.arange(n), dijkstra(matrix)
    landmarks, paths, nearest = [], np.empty((count, n)), np.full(n, np.inf)
    for row in paths:
        landmarks.append(int(nearest.argmax()))
        row[:] = dijkstra(matrix, indices=landmarks[-1])
        np.minimum(nearest, row, out=nearest)
    return np.array(landmarks), paths


def classical_scaling(matrix: Any, dimension: int) -> Array:
    """Of a connected graph's shortest paths, by landmarks (de Silva and Tenenbaum, 2004)."""
    landmarks, paths = _landmark_paths(matrix, max(_LANDMARKS, 4 * dimension))
    squares = paths**2
    squares -= squares[:, landmarks].mean(axis=1, keepdims=True)
    squares -= squares.mean(axis=0)
    values, vectors = (each[..., ::-1][..., :dimension] for each in np.linalg.eigh(-squares[:, landmarks] / 2))
    kept, points = values > 1e-10 * values[0], np.zeros((matrix.shape[0], dimension))
    points[:, : kept.sum()] = -squares.T @ (vectors[:, kept] / np.sqrt(values[kept])) / 2
    return points


def aligned(points: Array, own: Array, target: Array) -> Array:
    """`points` under the rigid motion, or reflection, that takes `own` nearest to `target`."""
    u, _, vt = np.linalg.svd((own - own.mean(axis=0)).T @ (target - target.mean(axis=0)))
    return (points - own.mean(axis=0)) @ (u @ vt) + target.mean(axis=0)


def _nearest_neighbours(matrix: Any) -> Any:
    """A 1 for each point's shortest links."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    order, nearest = np.argsort(rows + matrix.data / (2 * matrix.data.max())), matrix.astype(np.float32)
    nearest.data[order] = np.arange(len(rows)) - matrix.indptr[rows] < _NEAREST
    nearest.eliminate_zeros()
    return nearest


class Starts:
    """A network's shortest paths. Each component is laid out by itself."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        self.network, self.rng, self._scaled = network, rng, np.zeros((network.size, 0))
        self.graph, self.local = self._without_shortcuts()

    def _without_shortcuts(self) -> tuple[Any, bool]:
        """The graph, and whether its links are between near points only.

        One false link between far points would shorten the paths of the whole map. Its ends have few neighbours in
        common. Such links are left out, unless they are the rule or nothing else joins their ends.
        """
        from scipy.sparse import triu
        from scipy.sparse.csgraph import minimum_spanning_tree

        matrix, n = self.network.graph, self.network.size
        nearest, links = _nearest_neighbours(matrix), triu(matrix).tocoo()
        common = nearest @ matrix.astype(bool)
        shared = common[links.row, links.col] + common[links.col, links.row]
        if np.mean(shared > 0) < _LOCAL:
            return matrix, False
        lone = shared <= _LONE * np.median(shared)
        # Links that were chosen at random have common neighbours too if they are many, but no more than any pair has.
        chance = 2 * _NEAREST * matrix.nnz / n**2
        local = bool(shared.mean() > _CLUSTERED * chance or matrix.nnz > _DENSE * n**2)
        if not lone.any():
            return matrix, local
        forest = minimum_spanning_tree(graph(n, links.row, links.col, 1.0 + lone))
        kept = ~lone | ((forest + forest.T)[links.row, links.col] > 0)
        return graph(n, links.row[kept], links.col[kept], links.data[kept]), local

    @cached_property
    def _components(self) -> list[Array]:
        return [members for members in groups(self.network.component) if len(members) > 1]

    def _scaled_by(self, matrix: Any, dimension: int) -> Array:
        points = np.zeros((self.network.size, dimension))
        for members in self._components:
            part = matrix if len(members) == len(points) else matrix[members][:, members]
            points[members] = classical_scaling(part, dimension)
        return points

    def by_paths(self, dimension: int) -> Array:
        """Shortest paths stand for distances, as they do in a convex region."""
        if dimension > self._scaled.shape[1]:
            self._scaled = self._scaled_by(self.graph, max(_LANDMARKS // 4, 2 * dimension - 2))
        return self._loosened(self._scaled[:, :dimension])

    def by_all_paths(self, dimension: int) -> Array:
        """In a sparse network, the links that look like shortcuts may be the true ones across its gaps."""
        return self._loosened(self._scaled_by(self.network.graph, dimension))

    def core(self, size: int) -> tuple[Array, Network]:
        """The `size` points nearest to the one with most neighbours, and their network."""
        from scipy.sparse.csgraph import dijkstra

        network, inside = self.network, np.zeros(self.network.size, bool)
        paths = dijkstra(self.graph, indices=int(np.argmax(network.degree * (network.component == 0))))
        inside[np.argsort(paths, kind="stable")[:size]] = True
        inside &= np.isfinite(paths)
        return network.part(inside[network.first] & inside[network.second])

    def _loosened(self, points: Array) -> Array:
        """Scaled to the measured lengths, and shaken, since Gauss-Newton cannot leave a flat or part equal points."""
        ratio = np.median(self.network.length) / (np.median(norms(self.network.spans(points))) + 1e-150)
        return points * np.clip(ratio, 0.5, 2) + 1e-3 * self.rng.standard_normal(points.shape)
