"""The model of a table, whose columns may hold numbers, labels and dates."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.data import ids
from matfill.data.observations import SIDES, Observations
from matfill.data.types import ColumnType
from matfill.errors import InputError, some
from matfill.features.encoding import as_sources
from matfill.model import active_learning, table_views
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.model.new_entries import read_more
from matfill.model.posterior import Posterior
from matfill.model.records import SuspectCells, Withheld
from matfill.model.side import Edge
from matfill.model.table_factors import TableFactors
from matfill.model.table_posterior import TablePosterior


def as_table(observations: Observations, edges: tuple[pd.Index, pd.Index] | None = None) -> tuple[Array, Array | None]:
    """The entries with NaN in the holes, and the holes' limits, in a table with these ids. Repeats are averaged."""
    at = [
        np.arange(len(own)) if edges is None else ids.locate(edges[s], own, SIDES[s])
        for s, own in enumerate(observations.ids)
    ]
    shape = observations.shape if edges is None else (len(edges[0]), len(edges[1]))
    keys = ids.cell_keys(at[0][observations.rows], at[1][observations.cols], shape[1])
    with np.errstate(invalid="ignore"):
        entries = np.bincount(keys, observations.values, shape[0] * shape[1]) / np.bincount(
            keys, minlength=shape[0] * shape[1]
        )
    if (given := observations.limits) is None:
        return entries.reshape(shape), None
    limits = np.full(shape, np.inf)
    limits[at[0][given.rows], at[1][given.cols]] = given.values
    return entries.reshape(shape), limits


@record("table model", "_table _names _info _suspects _withheld")
class TableModel(Model):
    """`Model` describes the methods."""

    def __init__(
        self,
        table: TablePosterior,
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

    @cached_property
    def _cells(self) -> TablePosterior:
        """The table, with an empty row for each id that only a feature table has."""
        table, described = self._table, self._edges[0].described
        if not len(described):
            return table
        rows = table.row_ids.append(described)
        return table.extended((rows, table.col_ids), table.types, np.full((len(rows), self.shape[1]), np.nan), None)

    @property
    def _edges(self) -> tuple[Edge, Edge]:
        table, latent = self._table, self._table.latent
        described = latent.posterior.sides[0].described if isinstance(latent, TableFactors) else table.row_ids[:0]
        return Edge(table.row_ids, described), Edge(table.col_ids, table.col_ids[:0])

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

    def to_dense(self) -> Array:
        return super().to_dense()[: self.shape[0]]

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

    def _chances(self, rows: Array, j: int) -> tuple[pd.Index, Array]:
        table = self._cells
        if j == self.shape[1] or (table.types[j].levels is None and j not in table.encoding.categorical):
            return super()._chances(rows, j)
        (values, chances), levels = table.chances_at(rows, j), table.types[j].levels
        if levels is None:
            return pd.Index(values), chances
        out = np.zeros((len(rows), len(levels)))
        out[:, values.astype(int)] = chances
        return levels, out

    def _placebo_reach(self, rows: Array, cols: Array, level: float) -> float:
        return 0.0

    def _for_recommending(self) -> Posterior:
        return table_views.for_recommending(self._cells, self.shape[0])

    def _planned(
        self, n: int, rows: Any, cols: Any, listed: bool, cost: Any
    ) -> tuple[tuple[pd.Index, pd.Index], Array]:
        posterior = table_views.for_planning(self._table, rows)
        cells, gain = active_learning.next_to_measure(posterior, n, rows, cols, listed, cost)
        return cells, gain * min(posterior.shape[0] / self.shape[0], 1)

    def _described(self, row_features: Any, col_features: Any) -> "TableModel":
        table, latent = self._table, self._table.latent
        if col_features is None and row_features is None:
            return self
        if (
            col_features is not None
            or not isinstance(latent, TableFactors)
            or latent.posterior.sides[0].encoder is None
        ):
            option = "row_features" if col_features is None else "col_features"
            raise InputError(f"the model was fitted without `{option}=`, so it cannot use them")
        side, other = latent.posterior.sides
        sources = as_sources(row_features, side.ids, self._names[0], "row_features", overlap=False)
        assert sources is not None
        latent = replace(latent, posterior=replace(latent.posterior, sides=(side.describing(sources), other)))
        return self._with_table(replace(table, latent=latent), 0)

    def _extended(self, data: Any, reading: dict[str, Any]) -> "TableModel":
        new, edges, types = read_more((self.row_ids, self.col_ids), self._table.types, data, reading)
        return self._with_table(self._table.extended(edges, types, *as_table(new, edges)), len(new))

    def _with_table(self, table: TablePosterior, added: int) -> "TableModel":
        info = replace(self._info, entries=self._info.entries + added)
        return type(self)(table, self._names, info, self._suspects, self._withheld)

    def _for_rows(self, entries: Array) -> tuple["TableModel", int]:
        return self._with_table(self._table.for_rows(entries), 0), 0
