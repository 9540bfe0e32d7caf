"""A table's posterior in the form of factors, which is what recommending and active learning work on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.model.posterior import Posterior
from matfill.model.side import Side
from matfill.model.table_factors import TableFactors
from matfill.model.table_posterior import TablePosterior

_CELLS = 2e7  # of the rows' covariances. In a larger table, the rows with the most holes are the candidates


def _side(labels: pd.Index, factor: Array, pairs: Array, packed_cov: Array) -> Side:
    ones = np.ones(len(factor))
    return Side(labels, labels[:0], factor, packed_cov, pairs, ones, 1e-3 * ones, ones, None, factor[-1:], None)


def as_factors(
    edges: tuple[pd.Index, pd.Index], rows: Array, pairs: Array, packed_cov: Array, seen: Array
) -> Posterior:
    """A row's factor is the row itself, and a column's picks its own cell."""
    width, cells = rows.shape[1], np.nonzero(seen)
    picking = _side(edges[1], np.eye(width + 1, width), pairs[:1], np.zeros((width + 1, len(pairs[:1]))))
    return Posterior((_side(edges[0], rows, pairs, packed_cov), picking), seen=(cells[0], cells[1]))


def for_recommending(table: TablePosterior, height: int) -> Posterior:
    """Of the columns of numbers, since labels and dates are neither better nor worse than those.

    The rows from `height` on are those that only a feature table has.
    """
    numbers = np.flatnonzero([each.is_number for each in table.types])
    size, none = table.shape[0], np.zeros((0, 2), int)
    values = np.empty((size + 1, len(numbers) + 1))
    values[:-1, :-1], values[-1, :-1] = (
        table.filled()[:, numbers],
        table.values_at(np.full(len(numbers), size), numbers),
    )
    values[:, -1] = np.median(values[-1, :-1]) if len(numbers) else 0.0
    # The shorter side's factors pick its own cells, so that no array is larger than the table.
    left, right = (values, np.eye(len(numbers) + 1)) if len(numbers) <= size else (np.eye(size + 1), values.T.copy())
    rows = _side(table.row_ids, left, none, np.zeros((size + 1, 0)))
    rows = replace(rows, ids=table.row_ids[:height], described=table.row_ids[height:])
    cols = _side(table.col_ids[numbers], right, none, np.zeros((len(numbers) + 1, 0)))
    seen = np.nonzero(~np.isnan(table.entries[:, numbers]))
    return Posterior((rows, cols), seen=(seen[0], seen[1]))


def for_planning(table: TablePosterior, asked: Any) -> Posterior:
    """Only the covariances mean anything. A category stands in them as the indicator of its commonest level."""
    latent, width, first = table.latent, table.shape[1], table.encoding.first[:-1]
    if isinstance(latent, TableFactors):
        (rows, cols), seen = latent.posterior.sides, np.nonzero(~np.isnan(table.entries))
        cols = cols.reordered(np.append(first, -1), table.col_ids, table.col_ids[:0])
        return replace(latent.posterior, sides=(rows, cols), seen=(seen[0], seen[1]))
    if asked is None:
        most = int(_CELLS / table.encoding.width**2)
        lines = np.sort(np.argsort(-np.isnan(table.entries).sum(axis=1), kind="stable")[:most])
    else:
        lines = np.setdiff1d(ids.locate(table.row_ids, ids.as_index(asked), "row"), [-1])
        lines = lines if len(lines) else np.zeros(1, int)
    entries = np.vstack([table.entries[lines], np.full(width, np.nan)])
    pairs = np.vstack([np.tile(np.arange(width), (2, 1)).T, np.transpose(np.tril_indices(width, -1))])
    packed_cov = np.ascontiguousarray(latent.covariances(table.encoding.encode(entries))[:, *first[pairs].T])
    edges = table.row_ids[lines], table.col_ids
    return as_factors(edges, np.zeros(entries.shape), pairs, packed_cov, ~np.isnan(entries[:-1]))
