"""What a fit believes about every cell."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.engine.blocks import group_cells
from matfill.engine.cpu.cells import cell_products, cell_quadratics
from matfill.engine.workers import spans
from matfill.errors import InputError
from matfill.likelihoods.base import Likelihood
from matfill.likelihoods.columns import Columns
from matfill.model.calibration import Calibration
from matfill.model.side import Side


@record("posterior", "sides columns calibration mirror has_covariances unit_weight seen level_error")
@dataclass(frozen=True, eq=False)
class Posterior:
    """Two sides of Gaussian vectors, whose inner products are the cells' estimates.

    Methods whose names end in `_at` take slots, which are positions in the arrays of `sides`. An *estimate* is on the
    scale on which the matrix is low-rank, and `columns` turns it into a *value*.
    """

    sides: tuple[Side, Side]
    columns: Columns = field(default_factory=Columns.plain)
    calibration: Calibration = field(default_factory=Calibration)
    mirror: int = 0  # M' = mirror * M, or 0 if rows and columns are different things
    has_covariances: bool = True  # if not, the solver gave only the factors
    unit_weight: float = 1.0  # the weight of an entry whose noise is the model's
    seen: Pair | None = None  # the positions of the entries, unless they stayed on a cluster
    level_error: float = 0.0  # the deviation of a level that all cells share, over the scales of their sides

    def __post_init__(self) -> None:
        if self.sides[0].factor.shape[1] != self.sides[1].factor.shape[1]:
            raise ValueError("its factors differ in width")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sides[0].ids), len(self.sides[1].ids)

    @property
    def likelihood(self) -> Likelihood:
        return self.columns.likelihood

    def estimate_at(self, rows: Array, cols: Array) -> Array:
        cells = self.joined_at(rows, cols)
        estimate = cell_products(self.sides[0].factor, self.sides[1].factor, *cells)
        for own, partner, lines, partners in zip(self.sides, self.sides[::-1], cells, cells[::-1], strict=True):
            if own.selection is not None and partner.empty[partners].any():
                estimate += own.selection[lines] * partner.empty[partners] * partner.scale[partners]
        return estimate

    def factors_at(self, rows: Array | slice, cols: Array | slice) -> Pair:
        """(X, Y), where X @ Y.T has the estimates of all cells of these rows and columns. They may be views."""
        slots = rows, cols
        factors = [side.factor[each] for side, each in zip(self.sides, slots, strict=True)]
        for s, (own, partner) in enumerate([self.sides, self.sides[::-1]]):
            if own.selection is not None and (empty := partner.empty[slots[1 - s]]).any():
                factors[s] = np.column_stack([factors[s], own.selection[slots[s]]])
                factors[1 - s] = np.column_stack([factors[1 - s], empty * partner.scale[slots[1 - s]]])
        return factors[0], factors[1]

    def noise_at(self, rows: Array, cols: Array) -> Array:
        """The variance of a measurement about its cell's estimate."""
        first, second = self.sides
        return first.noise[rows] * second.noise[cols] * (first.scale[rows] * second.scale[cols]) ** 2

    def variance_at(self, rows: Array, cols: Array, side: int | None = None) -> Array:
        """The posterior variance of a cell's estimate; or what would remain if only `side` were uncertain."""
        (first, second), (rows, cols) = self.sides, (cells := self.joined_at(rows, cols))
        variance = (
            cell_products(first.variances, second.variances, rows, cols) * (first.scale[rows] * second.scale[cols]) ** 2
        )
        for s in (0, 1) if side is None else (side,):
            own, partner = self.sides[s], self.sides[1 - s]
            variance += (
                cell_quadratics(own.packed_cov, own.pairs, partner.factor, cells[s], cells[1 - s])
                * own.scale[cells[s]] ** 2
            )
        return variance

    def deviation_at(self, rows: Array, cols: Array) -> Array:
        """The standard deviation of a new measurement, on the estimate's scale."""
        return np.sqrt(self.noise_at(rows, cols) + self.variance_at(rows, cols))

    def values_at(self, rows: Array, cols: Array) -> Array:
        estimate = self.estimate_at(rows, cols)
        if not self.likelihood.learns_noise:
            estimate = self.likelihood.moderated(estimate, self.deviation_at(rows, cols) ** 2)
        return self.columns.values(estimate, rows, cols)

    def centre_at(self, rows: Array, cols: Array) -> Array:
        """The estimate from which calibrated errors count."""
        estimate = self.estimate_at(rows, cols)
        return self.columns.clipped(estimate, rows, cols) if self.calibration.clipped else estimate

    def calibrated_at(self, rows: Array, cols: Array, level: float) -> Pair:
        """See `Calibration.at`."""
        rows, cols = self.joined_at(rows, cols)
        empty = self.sides[0].empty[rows], self.sides[1].empty[cols]
        return self.calibration.at(rows, cols, empty, level)

    def interval_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array, Array]:
        """The values, and the ends of their intervals."""
        centre, (weight, reach) = self.centre_at(rows, cols), self.calibrated_at(rows, cols, level)
        reach = reach * (np.sqrt(self.noise_at(rows, cols) + weight * self.variance_at(rows, cols)) + 1e-300)
        low, high = (self.columns.values(end, rows, cols) for end in (centre - reach, centre + reach))
        return self.values_at(rows, cols), low, high

    def dense(self) -> Array:
        """Every cell's value."""
        height, width = self.shape
        if not self.likelihood.learns_noise or self.sides[0].block is not None:
            parts = (np.divmod(np.arange(part.start, part.stop), width) for part in spans(height * width, 2**18))
            return np.concatenate([self.values_at(*cells) for cells in parts]).reshape(height, width)
        left, right = self.factors_at(slice(height), slice(width))
        return self.columns.values(left @ right.T, np.arange(height)[:, None], np.arange(width))

    def apart_at(self, rows: Array, cols: Array) -> Array | None:
        """Which cells lie between disconnected blocks, if there are any."""
        first, second = (side.block for side in self.sides)
        if first is None or second is None:
            return None
        return (first[rows] != second[cols]) & (first[rows] > 0) & (second[cols] > 0)

    def joined_at(self, rows: Array, cols: Array) -> Pair:
        """The slots that answer for these cells. A row says nothing of another block's columns, so there it is new."""
        if (apart := self.apart_at(rows, cols)) is None:
            return rows, cols
        new = [len(side.factor) - 1 for side in self.sides]
        return np.where(apart, new[0], rows), np.where(apart, new[1], cols) if self.mirror else cols

    def seen_by(self, s: int) -> Pair:
        """The seen cells in compressed form, by the lines of side `s`. None are known if they stayed on a cluster."""
        if s not in self._patterns:
            seen = self.seen or (np.zeros(0, int), np.zeros(0, int))
            if any(len(each) and (each.min() < 0 or each.max() >= n) for each, n in zip(seen, self.shape, strict=True)):
                raise InputError("the model is damaged: its entries lie outside its shape")
            self._patterns[s] = group_cells(seen[s], seen[1 - s], (self.shape[s], self.shape[1 - s]))
        return self._patterns[s]

    @cached_property
    def _patterns(self) -> dict[int, Pair]:
        return {}
