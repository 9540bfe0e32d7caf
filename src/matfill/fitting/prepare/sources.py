"""Where a fit's entries are: here in memory, or on a cluster (`partitioning.Partitioned`)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from matfill.arrays import Array
from matfill.data.ids import order
from matfill.data.observations import Observations
from matfill.engine.base import Engine
from matfill.engine.blocks import count_positions
from matfill.engine.workers import Workers
from matfill.fitting.prepare.axes import Axes, Loading, load
from matfill.likelihoods.columns import Columns
from matfill.model.records import Withheld


class Source(Protocol):
    """Entries in one or more parts."""

    @property
    def given(self) -> int:
        """How many entries the user gave, before a structure mirrored them."""

    @property
    def withheld(self) -> Withheld | None: ...

    @property
    def cells(self) -> Array | None:
        """For a certificate: the position of each given entry among the engine's."""

    @property
    def sample(self) -> Observations:
        """All of the ids, and all of the entries unless they are on a cluster."""

    @property
    def sizes(self) -> list[int]:
        """Of the parts."""

    @property
    def counts(self) -> tuple[Array, Array]:
        """The entries of each id."""

    def map[R](self, function: Callable[..., R], *args: Any) -> list[R]:
        """`function(part, *args)` for each part, as `Observations` with all of the ids."""

    def load(self, columns: Columns, loading: Loading, workers: Workers) -> tuple[Engine, Axes]: ...


@dataclass(frozen=True)
class InMemory:
    sample: Observations
    given: int
    withheld: Withheld | None = None
    cells: Array | None = None
    covariate: Array | None = None  # a known part of each entry's estimate

    @property
    def sizes(self) -> list[int]:
        return [len(self.sample)]

    @property
    def counts(self) -> tuple[Array, Array]:
        (height, width), workers = self.sample.shape, Workers(1)
        return count_positions(self.sample.rows, height, workers), count_positions(self.sample.cols, width, workers)

    def map[R](self, function: Callable[..., R], *args: Any) -> list[R]:
        return [function(self.sample, *args)]

    def load(self, columns: Columns, loading: Loading, workers: Workers) -> tuple[Engine, Axes]:
        return load(self.sample, columns.forward(self.sample), loading, workers, self.covariate)


def _column_sums(part: Observations, marks: Array) -> Array:
    """Each column's sums of 1, m, v, m v and v^2, over its entries' values v and their rows' `marks` m."""
    own, values, cols = marks[part.rows], part.values, part.cols.astype(np.intp)
    terms = None, own, values, own * values, values**2
    return np.array([np.bincount(cols, each, part.shape[1]) for each in terms])


def order_by_content(source: Source) -> Array:
    """An order of the columns that their names and units have no part in. Held-out cells and random starts go by it."""
    present, rows = source.counts[0] > 0, order(source.sample.row_ids)
    marks = np.zeros(len(rows))
    marks[rows[present[rows]]] = np.random.default_rng(0).integers(2**24, size=present.sum())
    n, marks, values, products, squares = np.sum(source.map(_column_sums, marks), axis=0)
    n = np.maximum(n, 1)
    deviation = np.sqrt(np.maximum(squares - values**2 / n, 1e-13 * squares)) + 1e-300
    return np.lexsort([(products - marks * values / n) / deviation, marks])
