"""The model of a table, whose columns may hold numbers, labels and dates."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import SIDES, Observations
from matfill.errors import InputError
from matfill.features.encoding import as_sources
from matfill.model import active_learning, table_views
from matfill.model.new_entries import read_more
from matfill.model.posterior import Posterior
from matfill.model.side import Edge
from matfill.model.table_factors import TableFactors
from matfill.model.table_posterior import TablePosterior
from matfill.model.typed_model import TypedModel


def as_table(observations: Observations, edges: tuple[pd.Index, pd.Index] | None = None) -> tuple[Array, Array | None]:
    """The entries with NaN in the holes, and the holes' limits, in a table with these ids. Repeats are averaged."""
    at = [
        np.arange(len(own)) if edges is None else ids.locate(edges[s], own, SIDES[s])
        for s, own in enumerate(observations.ids)
    ]
    shape = observations.shape if edges is None else (len(edges[0]), len(edges[1]))
    entries = ids.cell_means(at[0][observations.rows], at[1][observations.cols], observations.values, shape)
    if (given := observations.limits) is None:
        return entries, None
    limits = np.full(shape, np.inf)
    limits[at[0][given.rows], at[1][given.cols]] = given.values
    return entries, limits


@record("table model", "_table _names _info _suspects _withheld")
class TableModel(TypedModel[TablePosterior]):
    """`Model` describes the methods."""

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

    def to_dense(self) -> Array:
        return super().to_dense()[: self.shape[0]]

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

    def _for_recommending(self) -> Posterior:
        return table_views.for_recommending(self._cells, self.shape[0])

    def _planned(
        self, n: int, rows: Any, cols: Any, listed: bool, cost: Any
    ) -> tuple[tuple[pd.Index, pd.Index], Array]:
        posterior = table_views.for_planning(self._table, rows)
        cells, gain = active_learning.next_to_measure(posterior, n, rows, cols, listed, cost)
        return cells, gain * min(posterior.shape[0] / self.shape[0], 1)

    def _described(self, row_features: Any, col_features: Any) -> TableModel:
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

    def _extended(self, data: Any, reading: dict[str, Any]) -> TableModel:
        new, edges, types = read_more((self.row_ids, self.col_ids), self._table.types, data, reading)
        return self._with_table(self._table.extended(edges, types, *as_table(new, edges)), len(new))

    def _for_rows(self, entries: Array) -> tuple[TableModel, int]:
        return self._with_table(self._table.for_rows(entries), 0), 0
