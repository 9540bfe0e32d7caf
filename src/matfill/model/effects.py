"""Observed minus predicted, in cells that were withheld from a fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.errors import count
from matfill.model.calibration import Scores
from matfill.model.posterior import Posterior

_DRAWS, _DRAWN_CELLS = (200, 2000), 2e7  # the fewest and most draws of the mean, and the cells in them all


def _shown(number: float) -> str:
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e15 else f"{number:.4g}"


@dataclass(frozen=True, repr=False)
class Effects:
    """Observed minus predicted, in the cells that were withheld from a fit: each in `table`, and their mean."""

    table: pd.DataFrame
    mean: float
    low: float
    high: float
    level: float

    def __repr__(self) -> str:
        interval = f"{self.level:.0%} interval {_shown(self.low)} to {_shown(self.high)}"
        return (
            f"Observed minus predicted in {count(len(self.table), 'withheld cell')}: "
            f"{_shown(self.mean)} on average ({interval})"
        )


def drawn_interval(mean: float, errors: Callable[[int], Array], cells: int, level: float) -> tuple[float, float]:
    """Of a mean effect. `errors` gives joint draws of how far that many cells lie from their predictions."""
    draws = errors(int(np.clip(_DRAWN_CELLS / cells, *_DRAWS)))
    low, high = np.quantile(mean - draws.mean(axis=1), [0.5 - level / 2, 0.5 + level / 2])
    return float(low), float(high)


def placebo_interval(placebos: Array, units: Array, deviations: Array, level: float) -> float:
    """How far the mean error of cells with these deviations reaches. The errors of different units are independent.

    `placebos` are the mean errors of untreated units, each over the mean deviation of its cells.
    """
    from scipy.special import stdtrit

    reach = stdtrit(len(placebos), 0.5 + level / 2) * np.sqrt(np.mean(placebos**2))
    return float(reach * np.linalg.norm(np.bincount(units, deviations)) / len(units))


def placebo_reach(posterior: Posterior, rows: Array, cols: Array, level: float) -> float:
    """How far the mean error of these cells reaches, as that of the hidden ends of other rows or columns did."""
    dropout, errors = posterior.calibration.dropout, posterior.calibration.scores.get("dropout means", Scores()).errors
    if dropout is None or errors is None:
        return 0.0
    estimate, deviation = posterior.estimate_at(rows, cols), posterior.deviation_at(rows, cols)
    low, high = (posterior.columns.values(estimate + step, rows, cols, False) for step in (-deviation, deviation))
    deviations = dropout.contains(rows, cols) * (high - low) / 2
    return placebo_interval(errors, (rows, cols)[dropout.side], deviations, level)
