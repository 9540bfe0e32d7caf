"""Loading observations into an engine in one canonical arrangement.

Lines without entries are left out, the longer side comes first, rows are sorted by id, and columns by id or by their
entries. So neither the container nor the order of the entries can change a fit.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.data import ids
from matfill.data.dropout import Dropout
from matfill.data.observations import Observations
from matfill.engine.base import Engine
from matfill.engine.blocks import count_positions
from matfill.engine.local import LocalEngine
from matfill.engine.workers import Workers
from matfill.limits import require_memory


@dataclass(frozen=True)
class Loading:
    """How entries go into an engine. The defaults take them as they are."""

    unit_weight: float = 1.0
    may_transpose: bool = False
    column_order: Array | None = None  # in place of that of the ids


@dataclass(frozen=True)
class Axes:
    """How an engine's lines stand among the user's ids. Each pair is in the engine's order of sides."""

    sides: tuple[int, int]  # the user's side
    ids: tuple[pd.Index, pd.Index]
    lines: Pair  # each line's position among those ids

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ids[0]), len(self.ids[1])

    @property
    def columns(self) -> int:
        """The engine's side that holds the user's columns."""
        return self.sides.index(1)

    def labels(self, s: int) -> pd.Index:
        return self.ids[s][self.lines[s]]

    def in_users_order[T](self, first: T, second: T) -> tuple[T, T]:
        return (second, first) if self.sides[0] else (first, second)

    def cells(self, rows: Array, cols: Array) -> Pair:
        """From the engine's lines to the user's row and column positions."""
        return self.in_users_order(self.lines[0][rows], self.lines[1][cols])

    def turned(self, dropout: Dropout) -> Dropout:
        """By the engine's sides."""
        return replace(dropout, side=self.sides.index(dropout.side))


def _lines(positions: Array, labels: pd.Index, ordered: Array | None, workers: Workers) -> Array:
    """The position of each line."""
    if ordered is None:
        ordered = np.arange(len(labels)) if labels.is_monotonic_increasing else ids.order(labels)
    return ordered[count_positions(positions, len(labels), workers)[ordered] > 0]


def load(
    observations: Observations, values: Array, loading: Loading, workers: Workers, covariate: Array | None = None
) -> tuple[LocalEngine, Axes]:
    height, width = observations.shape
    require_memory(300.0 * (height + width), f"a model of a {height:,} x {width:,} matrix")
    rows, cols, labels = observations.rows, observations.cols, observations.ids
    lines = _lines(rows, labels[0], None, workers), _lines(cols, labels[1], loading.column_order, workers)
    weights = None if observations.weights is None else observations.weights / loading.unit_weight
    engine = LocalEngine.build(rows, cols, values, weights, (height, width), workers, covariate, lines)
    return oriented(engine, labels, lines, loading.may_transpose)


def oriented[E: Engine](
    engine: E, labels: tuple[pd.Index, pd.Index], lines: Pair, may_transpose: bool
) -> tuple[E, Axes]:
    if not may_transpose or engine.shape[0] >= engine.shape[1]:
        return engine, Axes((0, 1), labels, lines)
    return engine.transposed(), Axes((1, 0), labels[::-1], lines[::-1])
