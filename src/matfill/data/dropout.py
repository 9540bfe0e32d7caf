"""Holes that are the ends of rows or columns: treated units, patients who dropped out, series that started late."""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.observations import Observations

_DENSE = 0.2  # the least share of known cells. In a sparser matrix most lines lack their end anyway
_SHORTEST_LINE, _SHORTEST_END = 6, 2  # cells. Anything shorter cannot be told from scattered holes
_CHANCE = 0.01  # the most that an end may have, at its line's own rate of holes; about this share pass wrongly
_OF_HOLES = 0.2  # ends that make up less of the holes are not worth a calibration of their own


@record("dropout", "side direction start share")
@dataclass(frozen=True)
class Dropout:
    """Line i of `side` has no entry where `direction * position >= start[i]`.

    `start` is infinite for a line without dropout.
    """

    side: int
    direction: int
    start: Array
    share: float = 1.0  # of all holes

    def contains(self, rows: Array, cols: Array) -> Array:
        own, other = (cols, rows) if self.side else (rows, cols)
        return (own < len(self.start)) & (self.direction * other >= self.start[np.minimum(own, len(self.start) - 1)])


def find_dropout(observations: Observations) -> Dropout | None:
    """The missing ends that chance would not leave, in the order of the ids, if they make up enough of the holes."""
    cells, shape = (observations.rows, observations.cols), observations.shape
    if len(observations) < _DENSE * shape[0] * shape[1]:
        return None
    best, most = None, 0.0
    for side in 0, 1:
        counts, length = np.bincount(cells[side], minlength=shape[side]), shape[1 - side]
        present = np.flatnonzero(np.bincount(cells[1 - side], minlength=length))
        holes = np.maximum(len(present) - counts, 0)[counts > 0].sum()
        if length < _SHORTEST_LINE or not holes:
            continue
        for direction in 1, -1:
            positions, last = np.sort(direction * present), np.full(shape[side], -length, np.int32)
            np.maximum.at(last, cells[side], direction * cells[1 - side])
            span = np.searchsorted(positions, last, "right")
            size = len(present) - span
            chance = np.minimum(1 - (counts - 1) / (span + 1), 1) ** size
            real = (counts > 0) & (size >= _SHORTEST_END) & (chance < _CHANCE)
            if size[real].sum() > max(most, _OF_HOLES * holes):
                best, most = (
                    Dropout(side, direction, np.where(real, last + 1.0, np.inf), size[real].sum() / holes),
                    int(size[real].sum()),
                )
    return best
