"""What every posterior answers, whether it is that of a matrix, a table, series or distances."""

from typing import Protocol

import numpy as np

from matfill.arrays import Array
from matfill.data.types import ColumnType


class Cells(Protocol):
    """Cells are named by slots; see `side.Edge`. A label is its position among the levels, and a date is days."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def values_at(self, rows: Array, cols: Array) -> Array:
        """Expected numbers, and the likeliest labels."""

    def interval_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array, Array]:
        """The values, and the ends of their intervals."""

    def dense(self) -> Array:
        """Every cell's value."""


class TypedCells(Cells, Protocol):
    """Of a table or of series, whose columns may hold labels and dates."""

    @property
    def types(self) -> list[ColumnType]: ...

    @property
    def errors(self) -> Array:
        """Each column's typical held-out error."""

    def draws_at(self, rows: Array, cols: Array, n: int, rng: np.random.Generator) -> Array:
        """A row for each of `n` joint draws."""
