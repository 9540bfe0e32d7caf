"""Points, and the links along which their distances were measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.ids import cell_keys, renumbered
from matfill.errors import InputError


def norms(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...k,...k->...", vectors, vectors))


def graph(n: int, first: Array, second: Array, values: Array) -> Any:
    """A symmetric sparse matrix. The values of a repeated link are summed."""
    from scipy.sparse import csr_array

    ends = np.concatenate([first, second]).astype(np.int32), np.concatenate([second, first]).astype(np.int32)
    return csr_array((np.tile(values, 2), ends), (n, n))


def components(matrix: Any) -> Array:
    """Each point's connected component, numbered from the largest."""
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(matrix, directed=False)[1]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def groups(labels: Array) -> list[Array]:
    """The positions that have each label, from 0 on."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


@record("network", "size first second length weight")
@dataclass(frozen=True, eq=False)
class Network:
    """Link e joins the points `first[e]` < `second[e]`. A pair that was measured twice has two links."""

    size: int
    first: Array
    second: Array
    length: Array
    weight: Array

    def __post_init__(self) -> None:
        # SciPy indexes with these unchecked, and a file may hold anything.
        if not np.all((self.first >= 0) & (self.first < self.second) & (self.second < self.size)):
            raise InputError("the model is damaged: its distances are not between its points")

    def __len__(self) -> int:
        return len(self.length)

    def part(self, links: Array) -> tuple[Array, Network]:
        """The points that these links join, and the network of those alone."""
        members, ends = renumbered(np.concatenate([self.first[links], self.second[links]]), self.size)
        first, second = ends.reshape(2, -1)
        return members, Network(len(members), first, second, self.length[links], self.weight[links])

    def spans(self, points: Array) -> Array:
        """Each link as a vector."""
        return points.take(self.first, axis=0) - points.take(self.second, axis=0)

    def find(self, rows: Array, cols: Array) -> Array:
        """A link between each of these pairs, or -1. A position may be `size`, for an unknown point."""
        wanted, (keys, links) = cell_keys(np.minimum(rows, cols), np.maximum(rows, cols), self.size + 1), self._keys
        at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[at] == wanted, links[at], -1)

    @cached_property
    def _keys(self) -> tuple[Array, Array]:
        return np.unique(cell_keys(self.first, self.second, self.size + 1), return_index=True)

    @cached_property
    def incidence(self) -> Any:
        """Sums a quantity over each point's links."""
        from scipy.sparse import csc_array

        ends = np.column_stack([self.first, self.second]).ravel()
        starts = np.arange(0, len(ends) + 1, 2, dtype=np.int32)
        return csc_array((np.ones(len(ends)), ends, starts), (self.size, len(self)))

    @cached_property
    def links(self) -> Any:
        """`incidence`, with each point's links together."""
        return self.incidence.tocsr()

    @cached_property
    def degree(self) -> Array:
        """How many neighbours each point has."""
        return np.diff(self.graph.indptr)

    @cached_property
    def graph(self) -> Any:
        """The lengths as a sparse matrix, with repeats averaged. None is quite zero, so that none gets lost."""
        total = graph(self.size, self.first, self.second, self.length + 1e-12)
        if total.nnz < 2 * len(self):
            total.data /= graph(self.size, self.first, self.second, np.ones(len(self))).data
        return total

    @cached_property
    def component(self) -> Array:
        return components(self.graph)

    def freedom(self, dimension: int) -> int:
        """How many numbers fix the shapes of the components. A component of n points spans at most n - 1 dimensions."""
        sizes = np.bincount(self.component)
        spanned = np.minimum(dimension, sizes - 1)
        return int(np.sum(sizes * spanned - spanned * (spanned + 1) // 2))

    def clusters(self, count: int) -> Array:
        """Each point's nearest among `count` random points, by the number of links. It is 0 if none is in reach."""
        from scipy.sparse.csgraph import dijkstra

        if count not in self._clusters:
            seeds = np.random.default_rng(0).choice(self.size, count, replace=False)
            nearest = dijkstra(self.graph, indices=seeds, return_predecessors=True, unweighted=True, min_only=True)[2]
            self._clusters[count] = np.searchsorted(np.sort(seeds), nearest)
        return self._clusters[count]

    @cached_property
    def _clusters(self) -> dict[int, Array]:
        return {}
