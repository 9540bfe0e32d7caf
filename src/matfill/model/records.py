"""Entries that a model keeps, by their positions among its ids."""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array


@record("suspects", "rows cols value expected deviations weight")
@dataclass(frozen=True)
class SuspectCells:
    """See `Model.suspects`."""

    rows: Array
    cols: Array
    value: Array
    expected: Array
    deviations: Array
    weight: Array
    tail: Array | None = None  # only while fitting: which are no errors, but part of a long tail

    @classmethod
    def none(cls) -> SuspectCells:
        return cls(*np.zeros((2, 0), int), *np.zeros((4, 0)))


@record("withheld", "rows cols value")
@dataclass(frozen=True)
class Withheld:
    """See `Model.effects`."""

    rows: Array
    cols: Array
    value: Array
