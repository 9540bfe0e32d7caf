"""Joint draws from a model's posterior, and what they say about withheld cells."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.engine.cpu.cells import cell_products
from matfill.errors import InputError, count
from matfill.limits import require_memory
from matfill.model.calibration import Scores, check_level

if TYPE_CHECKING:
    from matfill.model.model import Model


def draw(model: "Model", rows: Array, cols: Array, n: int, noise: bool, rng: np.random.Generator) -> Array:
    """Cells that share a row or a column share its draw. The spread is scaled to that of the calibrated intervals."""
    if n < 1:
        raise InputError(f"`n=` must be at least 1, not {n}")
    require_memory(16.0 * n * len(rows), f"{n:,} draws of {len(rows):,} cells")
    doubt, reach = model.calibrated_at(rows, cols, 0.9)
    if np.isinf(reach).any():
        raise InputError("there are too few entries to calibrate draws on")
    stretch, estimate = reach / NormalDist().inv_cdf(0.95), model.estimate_at(rows, cols)
    # Where a line is apart from its cell, it is drawn a second time, as a new line.
    size, joined = max(len(side.factor) for side in model.sides), model.joined_at(rows, cols)
    cells = [own + size * (own != slot) for own, slot in zip((rows, cols), joined, strict=True)]
    lines = [np.unique(each) for each in ([np.concatenate(cells)] * 2 if model.mirror else cells)]
    i, j = (np.searchsorted(*each) for each in zip(lines, cells, strict=True))
    lines = [np.where(each < size, each, -1) for each in lines]
    means, roots = [side.factor[own] for side, own in zip(model.sides, lines, strict=True)], []
    for side, own in zip(model.sides[: 1 if model.mirror else 2], lines, strict=False):
        values, vectors = np.linalg.eigh(side.covariances(own))
        roots.append(vectors * np.sqrt(np.maximum(values, 0))[:, None, :])
    out, deviation = np.empty((n, len(rows))), np.sqrt(model.noise_at(rows, cols))
    first, second = model.sides
    signs = np.sign(np.sum(first.factor[:, first.free] * second.factor[:, second.free], axis=0)) if model.mirror else 1
    centre = model.link.clipped(estimate, rows, cols) if model.calibration.clipped else estimate
    for each in out:
        steps = [np.einsum("iab,ib->ia", root, rng.standard_normal(root.shape[:2])) for root in roots]
        factors = [mean.copy() for mean in means]
        for factor, side, own, step in zip(factors, model.sides, lines, (steps[0], steps[-1] * signs), strict=True):
            factor[:, side.free] += step * side.scale[own, None]
        error = np.sqrt(doubt) * (cell_products(factors[0], factors[1], i, j) - estimate)
        each[:] = centre + stretch * (error + deviation * rng.standard_normal(len(rows)) if noise else error)
    return model.link(out, rows, cols)


@dataclass(frozen=True, repr=False)
class Effects:
    """Observed minus predicted, in the cells that were withheld from a fit: each in `table`, and their mean."""

    table: pd.DataFrame
    mean: float
    low: float
    high: float
    level: float

    def __repr__(self) -> str:
        interval = f"{self.level:.0%} interval {self.low:.4g} to {self.high:.4g}"
        return (
            f"Observed minus predicted in {count(len(self.table), 'withheld cell')}: "
            f"{self.mean:.4g} on average ({interval})"
        )


def effects(model: "Model", level: float) -> Effects:
    if model.hidden is None:
        raise InputError("no cells were withheld from this fit; name them with `hide=`")
    rows, cols, observed = model.hidden
    predicted, low, high = model.interval_at(rows, cols, check_level(level))
    table = model.cell_frame(
        rows,
        cols,
        observed=observed,
        predicted=predicted,
        effect=observed - predicted,
        low=observed - high,
        high=observed - low,
    )
    means = np.mean(
        observed - draw(model, rows, cols, int(np.clip(2e7 / len(rows), 200, 2000)), True, np.random.default_rng(0)),
        axis=1,
    )
    ends = np.quantile(means, [0.5 - level / 2, 0.5 + level / 2])
    mean, reach = float(table.effect.mean()), _placebo_reach(model, rows, cols, level)
    return Effects(table, mean, min(float(ends[0]), mean - reach), max(float(ends[1]), mean + reach), level)


def _placebo_reach(model: "Model", rows: Array, cols: Array, level: float) -> float:
    """How far the mean error of these cells reaches, as that of other lines' hidden ends did."""
    tails, errors = model.calibration.tails, model.calibration.scores.get("tail means", Scores()).errors
    if tails is None or errors is None:
        return 0.0
    from scipy.special import stdtrit

    reach = stdtrit(len(errors), 0.5 + level / 2) * np.sqrt(np.mean(errors**2))
    estimate, deviation = model.estimate_at(rows, cols), model.deviation_at(rows, cols)
    widths = model.link(estimate + deviation, rows, cols, False) - model.link(estimate - deviation, rows, cols, False)
    by_line = np.bincount((rows, cols)[tails.side], tails.contains(rows, cols) * widths / 2)
    return float(reach * np.linalg.norm(by_line) / len(rows))
