"""The normal equations of measured distances, which are those of a framework of springs."""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.geometry.network import Network, norms
from matfill.linalg.krylov import conjugate_gradients

DENSE = 400  # coordinates up to which a Cholesky factor is quicker than iterating
_MOST_COARSE = 2400  # rigid motions of clusters, whose dense factor would otherwise take longer than the iterations
_TURNED = 6  # axes about which clusters turn. In more dimensions, a network is too well connected to need it
_PRODUCTS = 300  # the most in one solve, which bounds the time on a network that is nearly slack
_DRAWS, _BATCH, _DRAW_TOLERANCE = 64, 8, 2e-3  # they give a deviation to 9%, a few at a time to spare memory
LEAST_DAMPING = 1e-11  # of a point's stiffness. It makes the equations regular, though the whole map can move freely


def _factored(matrix: Array) -> Callable[[Array], Array]:
    from scipy.linalg import cho_factor, cho_solve

    matrix[np.diag_indices_from(matrix)] += LEAST_DAMPING * np.diag(matrix) + 1e-100
    factor = cho_factor(matrix, overwrite_a=True, check_finite=False)
    return lambda right: cho_solve(factor, right, check_finite=False)


def _block_diagonal(blocks: Array) -> Any:
    from scipy.sparse import bsr_array

    return bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1))).tocsr()


class Stiffness:
    """J'J + D, where J takes moves of the points to the changes of the links' lengths, each times its `precision`^½.

    Args:
        free: which points may move.
        damping: D is this share of each point's mean stiffness.
        floor: for each point, a stiffness up to which D raises its weak directions.
    """

    def __init__(
        self,
        network: Network,
        points: Array,
        precision: Array,
        free: Array,
        damping: float = LEAST_DAMPING,
        floor: Array | float = 0.0,
    ) -> None:
        self.network, self.points, self.free = network, points, free
        spans = network.spans(points)
        self._pulls = pulls = spans * (np.sqrt(precision) / (norms(spans) + 1e-150))[:, None]
        blocks = np.stack([network.incidence @ (pulls * pull[:, None]) for pull in pulls.T], axis=1)
        values, vectors = np.linalg.eigh(blocks)
        mean = values.mean(axis=1, keepdims=True)
        added = np.maximum(np.reshape(floor, (-1, 1)) - values, 0) + damping * np.where(mean > 0, mean, 1)
        self._damping = (vectors * added[:, None]) @ vectors.mT
        self._inverses = (vectors * (free[:, None] / (values + added))[:, None]) @ vectors.mT

    @cached_property
    def jacobian(self) -> Any:
        from scipy.sparse import csr_array

        network, dimension = self.network, self.points.shape[1]
        ends = np.column_stack([network.first, network.second])
        values = self._pulls[:, None] * (self.free[ends] * [1.0, -1.0])[:, :, None]
        places = (ends[:, :, None] * dimension + np.arange(dimension, dtype=np.int32)).ravel()
        starts = np.arange(0, len(places) + 1, 2 * dimension, dtype=np.int32)
        return csr_array((values.ravel(), places, starts), (len(network), self.points.size))

    def odds(self) -> Array:
        """For each link, the variance with which its ends' other links predict it, over its own.

        The ends' neighbours are taken to be known, which understates it a little.
        """
        odds = np.zeros(len(self.network))
        for ends in self.network.first, self.network.second:
            moved = (
                np.einsum("ek,ek->e", row.take(ends, axis=0), self._pulls) for row in self._inverses.swapaxes(0, 1)
            )
            share = sum(each * pull for each, pull in zip(moved, self._pulls.T, strict=True))
            odds += share / np.maximum(1 - share, 1e-9)
        return odds

    def solve(self, misfits: Array, tolerance: float) -> Array:
        """The moves that best make up these standardised misfits of the links: a column of moves for each column."""
        jacobian, transposed = self.jacobian, self.jacobian.T
        right = transposed @ misfits
        if self.points.size <= DENSE:
            return _factored(self._dense(self._damping))(right)
        damping, precondition = self._operators

        def multiply(vector: Array) -> Array:
            moves = vector.reshape(right.shape)
            return (transposed @ (jacobian @ moves) + damping @ moves).ravel()

        return conjugate_gradients(
            multiply, right.ravel(), lambda v: precondition(v.reshape(right.shape)).ravel(), tolerance, _PRODUCTS
        ).reshape(right.shape)

    def covariance_root(self, workers: Workers) -> Array:
        """R, by point, such that R R' is the covariance of the points in all the directions that the links resist.

        For a large network it is an estimate: its columns are the moves that random noise on the links would cause.
        """
        if self.points.size <= DENSE:
            values, vectors = np.linalg.eigh(self._dense(0.0))
            resisted = values > LEAST_DAMPING * values[-1]
            return (vectors[:, resisted] / np.sqrt(values[resisted])).reshape(*self.points.shape, resisted.sum())

        def moves(batch: int) -> Array:
            noise = np.random.default_rng(batch).standard_normal((len(self.network), _BATCH))
            return self.solve(noise, _DRAW_TOLERANCE) / np.sqrt(_DRAWS)

        first = moves(0)  # which prepares what the others share
        return np.hstack([first, *workers.map(moves, range(1, _DRAWS // _BATCH))]).reshape(*self.points.shape, -1)

    def _dense(self, damping: Array | float) -> Array:
        (n, dimension), each = self.points.shape, np.arange(len(self.points))
        matrix = (self.jacobian.T @ self.jacobian).toarray("C")
        matrix.reshape(n, dimension, n, dimension)[each, :, each] += damping
        return matrix

    @cached_property
    def _operators(self) -> tuple[Any, Callable[[Array], Array]]:
        """D, and an approximation of the inverse.

        Moving each point by itself would take thousands of steps to bend a large map. So the approximation also moves
        whole clusters of points rigidly.
        """
        damping = _block_diagonal(self._damping)
        single, motions = _block_diagonal(self._inverses), self._rigid_motions()
        stretch, back = self.jacobian @ motions, motions.T.tocsr()
        coarse = _factored((stretch.T @ stretch + back @ (damping @ motions)).toarray())
        return damping, lambda right: single @ right + motions @ coarse(back @ right)

    def _rigid_motions(self) -> Any:
        """A column for each shift and each rotation of each cluster. A solve with them costs about one product."""
        from scipy.sparse import bsr_array

        (n, dimension), network = self.points.shape, self.network
        planes = list(combinations(range(min(dimension, _TURNED)), 2))
        width = dimension + len(planes)
        count = int(np.clip(min(np.sqrt(2 * len(network) * dimension), _MOST_COARSE) / width, 1, 1 + n // 4))
        cluster = network.clusters(count)
        member = np.zeros(count, int)
        member[cluster] = np.arange(n)
        arms, blocks = self.points - self.points[member[cluster]], np.zeros((n, dimension, width))
        blocks[:, :, :dimension] = np.eye(dimension)
        for at, (a, b) in enumerate(planes, dimension):
            blocks[:, a, at], blocks[:, b, at] = -arms[:, b], arms[:, a]
        blocks[~self.free] = 0
        motions = bsr_array((blocks, cluster, np.arange(n + 1)), (n * dimension, count * width)).tocsr()
        motions.eliminate_zeros()
        return motions
