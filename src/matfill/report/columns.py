"""Facts about each column of some observations."""

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.data.observations import Observations
from matfill.data.types import NUMBER


def kinds(observations: Observations) -> list[str]:
    return [observations.types.get(name, NUMBER).kind for name in observations.col_ids]


def have_levels(observations: Observations) -> Array:
    """Whether each holds labels, ordered or not."""
    return observations.col_ids.isin([name for name, kind in observations.types.items() if kind.levels is not None])


def missing(observations: Observations) -> Array:
    """The share of each one's cells that have no entry."""
    height, width = observations.shape
    cells = pd.unique(cell_keys(observations.rows, observations.cols, width))
    return 1 - np.bincount(cells % width, minlength=width) / height


def modes(observations: Observations) -> Array:
    """The position of each one's commonest label. It is 0 where there are no labels."""
    found = np.zeros(observations.shape[1])
    for j in np.flatnonzero(have_levels(observations)):
        found[j] = np.bincount(observations.values[observations.cols == j].astype(int), minlength=1).argmax()
    return found
