"""The model of a matrix of distances: a map of its points."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.engine.workers import Workers, spans
from matfill.geometry.adjustment import Layout
from matfill.geometry.network import Network, norms
from matfill.geometry.noise import Noise
from matfill.model.calibration import Scores
from matfill.model.distance_plot import draw_map
from matfill.model.pair_model import PairModel, PairPosterior
from matfill.model.side import paired_slots
from matfill.plots import save_figure

_NUMBERS = 2**21  # gathered at a time


@record("map", "ids axes origin unit network given points free noise body slack scores")
@dataclass(frozen=True, eq=False)
class Map(PairPosterior):
    """The coordinates are `origin + unit * points`. The network, the noise and `slack` are in that `unit` too.

    The distances within a `body` are determined. One between two bodies may be off by the `slack` of both ends.
    """

    ids: pd.Index
    axes: pd.Index
    origin: Array
    unit: float
    network: Network
    given: Array  # each link's distance, digit for digit
    points: Array
    free: Array
    noise: Noise
    body: Array
    slack: Array
    scores: Scores

    def __post_init__(self) -> None:
        if {len(each) for each in (self.ids, self.points, self.free, self.body, self.slack)} != {self.network.size}:
            raise ValueError("its arrays do not fit together")

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.network, self.points, self.free, self.noise)

    @cached_property
    def part(self) -> Array:
        """By slot: the connected component, where the anchors join theirs. An id that the map lacks is alone."""
        component = self.network.component
        return np.append(np.where(np.isin(component, component[~self.free]), -1, component), len(component))

    @cached_property
    def _root(self) -> Array:
        """It takes about as long as the fit, so it waits for the first interval."""
        with Workers() as workers:
            return self.layout.stiffness().covariance_root(workers)

    @cached_property
    def _typical(self) -> float:
        """The root mean square distance between two points."""
        return float(
            np.sqrt(2 * self.points[np.bincount(self.network.component)[self.network.component] > 1].var(0).sum())
        )

    def seen(self) -> Pair:
        return self.network.first, self.network.second

    def values_at(self, rows: Array, cols: Array) -> Array:
        length = norms(self._spans(rows, cols))
        return self.unit * np.where(self._apart(rows, cols), self._typical, length)

    def dense(self) -> Array:
        n = len(self.ids)
        out = np.empty((n, n))
        for part in spans(n, 1 + _NUMBERS // self.points.size):
            out[part] = self.values_at(*np.divmod(np.arange(part.start * n, part.stop * n), n)).reshape(-1, n)
        return out

    def interval_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array, Array]:
        values, variance = self.values_at(rows, cols), np.zeros(len(rows))
        for part in self._batches(len(rows)):
            variance[part] = np.minimum(norms(self._sensitivity(rows[part], cols[part])), self._typical) ** 2
        deviation = np.sqrt(self.noise.deviation(values / self.unit) ** 2 + variance)
        reach = self.scores.reach(level) * deviation + self._loose(rows, cols) * self._each(self.slack, rows, cols).sum(
            0
        )
        reach = self.unit * np.where(self._apart(rows, cols), np.inf, np.where(rows == cols, 0, reach))
        return values, np.maximum(values - reach, 0), values + reach

    def draws_at(self, rows: Array, cols: Array, n: int, noise: bool, rng: np.random.Generator) -> Array:
        """A loose body also shifts within its slack, and points that nothing joins are a random distance apart."""
        values, out = self.values_at(rows, cols) / self.unit, np.empty((n, len(rows)))
        stretch, normal = self.stretch, rng.standard_normal((n, self._root.shape[2]))
        for part in self._batches(len(rows)):
            out[:, part] = normal @ self._sensitivity(rows[part], cols[part]).T
        if noise:
            out += self.noise.deviation(values) * (rows != cols) * rng.standard_normal(out.shape)
        out = values + stretch * out
        loose, apart = self._loose(rows, cols), self._apart(rows, cols)
        bodies, at = np.unique(self._each(self.body, rows[loose], cols[loose]), return_inverse=True)
        shifts = rng.uniform(-1, 1, (n, len(bodies)))[:, at.reshape(2, -1)]
        out[:, loose] += np.sum(shifts * self._each(self.slack, rows[loose], cols[loose]), axis=1)
        out[:, apart] = self._typical * rng.standard_normal((n, apart.sum()))
        return self.unit * np.abs(out)

    def _batches(self, size: int) -> list[slice]:
        return spans(size, 1 + _NUMBERS // (1 + self._root[0].size))

    def _each(self, array: Array, rows: Array, cols: Array) -> Array:
        """For both ends. What an id that the map lacks gets here is never used."""
        return array.take([rows, cols], axis=0, mode="clip")

    def _spans(self, rows: Array, cols: Array) -> Array:
        return np.subtract(*self._each(self.points, rows, cols))

    def _apart(self, rows: Array, cols: Array) -> Array:
        return (self.part[rows] != self.part[cols]) | (rows == len(self.ids))

    def _loose(self, rows: Array, cols: Array) -> Array:
        loose = np.not_equal(*self._each(self.body, rows, cols))
        loose[loose] = self.network.find(rows[loose], cols[loose]) < 0
        return loose

    def _sensitivity(self, rows: Array, cols: Array) -> Array:
        """How each distance changes along the columns of the root."""
        span = self._spans(rows, cols)
        moves = np.subtract(*self._each(self._root, rows, cols))
        return np.einsum("ea,eak->ek", span / (norms(span)[:, None] + 1e-150), moves)


@record("distance model", "_pairs _names _info _suspects _withheld")
class DistanceModel(PairModel):
    """What `complete` gives under `Euclidean`: a `Model` whose `rank` is the dimension, with three more members."""

    _pairs: Map

    @property
    def coordinates(self) -> pd.DataFrame:
        """A row for each point. Without anchors, the map is centred and lies along its principal axes."""
        found = self._pairs
        return pd.DataFrame(found.origin + found.unit * found.points, found.ids, found.axes)

    @property
    def unpinned(self) -> pd.Index:
        """The ids of the points that could lie elsewhere and fit the distances about as well."""
        return self.row_ids[self._pairs.body != 0]

    @property
    def factors(self) -> Pair:
        """(X, Y), where X @ Y.T holds the squares of the distances between the `coordinates`."""
        points = self._pairs.unit * self._pairs.points
        squares, ones = norms(points) ** 2, np.ones(len(points))
        return np.column_stack([points, squares, ones]), np.column_stack([-2 * points, ones, squares])

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """Draw the map, with its links, anchors, unpinned points and suspect distances.

        Args:
            path: a PNG, SVG or PDF file to write it to.

        Returns:
            A Matplotlib figure. It shows the first two coordinates, and a third in a second panel.

        Raises:
            InputError: if Matplotlib is not installed, or the file is of another kind.
        """
        found, suspects = self._pairs, self._suspects
        figure = draw_map(self.coordinates, found.seen(), ~found.free, found.body != 0, suspects)
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    def _entries(self, rows: Any, cols: Any) -> Array:
        return self._mirroring(super()._entries(rows, cols), rows, cols)

    def _drawn(self, rows: Any, cols: Any, n: int, seed: int) -> Array:
        return self._mirroring(super()._drawn(rows, cols, n, seed), rows, cols)

    def _mirroring(self, fills: Array, rows: Any, cols: Any) -> Array:
        """A hole whose mirror image was measured gets that value, so that a filled matrix is symmetric."""
        links = self._pairs.network.find(*paired_slots(self._edges, rows, cols, quiet=True))
        return np.where(links < 0, fills, self._pairs.given[links])
