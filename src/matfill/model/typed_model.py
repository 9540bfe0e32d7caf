"""What the models of tables and of series share: columns that may hold labels and dates."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.data import ids
from matfill.data.types import ColumnType
from matfill.errors import InputError, some
from matfill.model.cells import TypedCells
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.model.records import SuspectCells, Withheld


class TypedModel[P: TypedCells](Model):
    """`Model` describes the methods."""

    def __init__(
        self,
        table: P,
        names: tuple[Any, Any, Any],
        info: Info,
        suspects: SuspectCells | None = None,
        withheld: Withheld | None = None,
    ) -> None:
        self._table, self._names, self._info, self._suspects, self._withheld = table, names, info, suspects, withheld
        self._certificate = self._penalties = None

    @property
    def shape(self) -> tuple[int, int]:
        return self._table.shape

    @property
    def _cells(self) -> P:
        return self._table

    @property
    def _types(self) -> dict[Any, ColumnType]:
        return {name: kind for name, kind in zip(self.col_ids, self._table.types, strict=True) if kind.kind != "number"}

    @property
    def factors(self) -> Pair:
        dense = self.to_dense()
        mean, deviation = dense.mean(axis=0), dense.std(axis=0) + 1e-300
        left, values, right = np.linalg.svd((dense - mean) / deviation, full_matrices=False)
        return np.column_stack([left * values, np.ones(len(left))]), np.column_stack(
            [right.T * deviation[:, None], mean]
        )

    def recommend(self, rows: Any = None, n: int = 10, *, cols: Any = None, **options: Any) -> pd.DataFrame:
        labelled = self.col_ids[[not kind.is_number for kind in self._table.types]]
        asked = labelled[:0] if cols is None else labelled[labelled.isin(ids.as_index(cols))]
        if len(asked) or len(labelled) == self.shape[1]:
            raise InputError(
                f"only numbers can be recommended, unlike {some(asked if len(asked) else labelled)}. "
                "For the chance of a label, see `probabilities`"
            )
        return super().recommend(rows, n, cols=cols, **options)

    def _errors(self) -> Array:
        return self._table.errors

    def _draws_at(self, rows: Array, cols: Array, n: int, noise: bool, rng: np.random.Generator) -> Array:
        return self._cells.draws_at(rows, cols, n, rng)

    def _decoded(self, entries: Array, cols: Array) -> Array:
        types = self._table.types
        labelled = [j for j, kind in enumerate(types) if not kind.is_number and (cols == j).any()]
        out = entries.astype(object) if labelled else entries
        for j in labelled:
            own = entries[..., cols == j]
            out[..., cols == j] = np.asarray(types[j].decoded(own.ravel()), object).reshape(own.shape)
        return out

    def _placebo_reach(self, rows: Array, cols: Array, level: float) -> float:
        return 0.0

    def _with_table(self, table: P, added: int) -> Self:
        info = replace(self._info, entries=self._info.entries + added)
        return type(self)(table, self._names, info, self._suspects, self._withheld)
