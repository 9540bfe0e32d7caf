"""Matrices of distances between points."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import LARGEST, Observations
from matfill.errors import InputError, some
from matfill.frames.sheet import as_pandas, is_frame
from matfill.reals import real_array
from matfill.structures.mirrored import mirrored, on_common_ids
from matfill.structures.pairwise import Pairwise, refuse

_ROUNDING = 1e-6  # of the largest distance. A diagonal that was computed from inner products is only nearly zero


def _as_anchors(given: Any) -> pd.DataFrame:
    """With a row for each anchor's id."""
    axes = None
    if isinstance(given, Mapping):
        labels, values = list(given), list(given.values())
    elif is_frame(given):
        frame = as_pandas(given)
        if len(frame.columns) > 1 and not pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0]):
            frame = frame.set_index(frame.columns[0])
        labels, values, axes = frame.index, frame.astype(object).to_numpy(na_value=np.nan), frame.columns
    else:
        labels, values = None, given
    positions = real_array(values, "`anchors=`")
    positions = positions[:, None] if positions.ndim == 1 else positions
    if positions.ndim != 2:
        raise InputError("`anchors=` is a dict from ids to positions, or a frame or array with a row for each point")
    table = pd.DataFrame(positions, None if labels is None else ids.distinct(labels, "anchor"), axes).dropna(how="all")
    if (unusable := ~(table.abs() < LARGEST).all(axis=1)).any():
        raise InputError(f"the anchors {some(table.index[unusable])} lack a coordinate, or have an infinite one")
    if table.empty:
        raise InputError("`anchors=` holds no position")
    return table


class Euclidean(Pairwise):
    """M[i, j] is the distance between the points i and j, not its square. Give either triangle or both.

    The model has the points' `coordinates`, those that are `unpinned`, and a `plot`. A fit raises `InputError` if a
    distance is negative, or the diagonal is not zero.

    Args:
        dimension: the number of coordinates of a point. By default it is that of the anchors, or else it is learned.
        anchors: points whose positions are known, which fix the frame of the coordinates: a dict from id to position,
            a frame indexed by id, or an array with a row for each point and NaN for the other points.

    Raises:
        InputError: if the dimension is not a whole number above 0, or the anchors are not positions in it.

    Example:
        >>> points = np.random.default_rng(0).random((40, 2))
        >>> distances = np.linalg.norm(points[:, None] - points, axis=2)
        >>> anchored = matfill.Euclidean(anchors={i: points[i] for i in range(3)})
        >>> located = matfill.complete(np.where(distances < 0.6, distances, np.nan), structure=anchored)
        >>> bool(np.allclose(located.coordinates, points))
        True
    """

    def __init__(self, dimension: int | None = None, anchors: Any = None) -> None:
        if dimension is not None and not (isinstance(dimension, numbers.Integral) and dimension > 0):
            raise InputError(f"`dimension=` is a whole number of at least 1, not {dimension!r}")
        self.anchors = None if anchors is None else _as_anchors(anchors)
        self.dimension = dimension if self.anchors is None else self.anchors.shape[1]
        if dimension not in (None, self.dimension):
            raise InputError(
                f"`dimension=` is {dimension}, but the anchors have {self.dimension} coordinates. "
                "If one of their columns holds the ids, make it the index"
            )

    def embed(self, observations: Observations) -> Observations:
        observations = self._on_points(observations)
        values, diagonal = observations.values, observations.rows == observations.cols
        refuse(observations, values < 0, "a distance is not negative. Write NaN for one that is not known")
        refuse(observations, diagonal & (values > _ROUNDING * values.max()), "a point's distance from itself is zero")
        if diagonal.all():
            raise InputError("no distance between two points is known")
        if np.median(values[~diagonal]) == 0:
            raise InputError("most of the distances are zero. Write NaN for one that is not known")
        return mirrored(observations.take(~diagonal), 1, "symmetric")

    def _on_points(self, observations: Observations) -> Observations:
        """Rows and columns may be different points, if those of one side are the anchors."""
        rows, cols = observations.ids
        anchored = self.anchors is not None and any(side.isin(self.anchors.index).all() for side in (rows, cols))
        if anchored and not rows.isin(cols).any():
            both = rows.append(cols)
            return observations.within((both, both), "the matrix")
        return on_common_ids(observations, "distance")

    def anchored(self, points: pd.Index) -> tuple[Array, Array]:
        """Where the anchors are among `points`, with -1 for those that are not; and their positions."""
        if self.anchors is None:
            return np.zeros(0, int), np.zeros((0, 1))
        found = ids.locate(points, self.anchors.index, "point")
        if (found < 0).all():
            raise InputError(f"none of the anchors ({some(self.anchors.index, 3)}) is a point ({some(points, 3)})")
        return found, self.anchors.to_numpy()

    def __repr__(self) -> str:
        anchors = None if self.anchors is None else f"<{len(self.anchors)} points>"
        return f"Euclidean(dimension={self.dimension}, anchors={anchors})"
