"""Choosing entries to hold out."""

import numpy as np

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations


def _cells(observations: Observations) -> Array:
    """A number for each entry's cell that depends on neither the order of the entries nor that of the ids.

    Where rows and columns are the same things, a cell and its mirror image get one number.
    """
    first, second = observations.ids
    rows = np.argsort(ids.order(first))[observations.rows]
    cols = np.argsort(ids.order(second))[observations.cols]
    if len(first) == len(second) and first.isin(second).all():
        rows, cols = np.minimum(rows, cols), np.maximum(rows, cols)
    return rows * len(second) + cols


def held_out_cells(observations: Observations, share: float, rng: np.random.Generator) -> Array:
    """A mask over the entries that takes `share` of the cells, each with all its measurements."""
    cells, of_entry = np.unique(_cells(observations), return_inverse=True)
    return np.asarray(rng.permutation(len(cells)) < round(share * len(cells)))[of_entry]
