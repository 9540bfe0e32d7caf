"""The vectors of a row-wise fit with their posterior, as sweeps and Gauss-Newton both keep them."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.base import Engine
from matfill.engine.cpu.cells import cell_products, cell_quadratics
from matfill.engine.cpu.operations import table
from matfill.engine.cpu.row_solves import Partners
from matfill.engine.local import Rounded
from matfill.engine.workers import spans
from matfill.priors.cold_start import ColdStart
from matfill.solvers.rowwise.side import RowPosterior
from matfill.solvers.solution import SideUncertainty, Solution, Status
from matfill.structures.coupling import Coupling, with_one

_BATCH = 4096  # cells whose moments are found at a time, which bounds the copies of their lines' covariances


class RowwiseState:
    """One `RowPosterior` for each side, or one for both if the coupling is tied."""

    def __init__(self, engine: Engine, coupling: Coupling, flat: int | None = None) -> None:
        """The offsets of the `flat` side are held at zero, so they do not stand in for its partners' mean."""
        self.engine, self.coupling, self.flat = engine, coupling.at(0), flat
        self.sides = [RowPosterior.empty(n) for n in engine.shape[: 1 if coupling.tied else 2]]
        self.share = [counts / engine.size for counts in engine.counts[: len(self.sides)]]
        self.append([np.zeros((len(side.mean), self.coupling.size)) for side in self.sides], 0)
        self.signal = np.zeros(0)  # each component's variance in the predictions
        self.known = np.zeros(0)  # and its share of the component's whole variance
        self.uncertain = 0.0  # the variance that the components leave in a prediction

    @property
    def rank(self) -> int:
        return self.coupling.rank

    @property
    def components(self) -> slice:
        return slice(int(self.coupling.offsets), None)

    def partner(self, s: int) -> RowPosterior:
        return self.sides[-1 - s]

    def as_partners(self, s: int) -> Partners:
        """The regressors of the rows of side `s`."""
        return self.partner(s).as_partners(self.coupling, s, self.engine.workers)

    def factors(self, rows: tuple[slice | Array, slice | Array] = (slice(None), slice(None))) -> tuple[Array, Array]:
        return with_one(self.sides[0].mean[rows[0]]), self.coupling.regressors(0, self.sides[-1].mean[rows[1]])

    def noise_at(self, i: Array, j: Array, noise: float) -> Array:
        """The noise variance of these cells, given the common one."""
        return noise / (self.sides[0].precision[i] * self.sides[-1].precision[j])

    def moments(self, i: Array, j: Array) -> Array:
        """The posterior mean and variance of these cells."""
        return np.hstack([self._moments(i[part], j[part]) for part in spans(len(i), _BATCH)])

    def _moments(self, i: Array, j: Array) -> Array:
        (lines, i), (partners, j) = np.unique(i, return_inverse=True), np.unique(j, return_inverse=True)
        x, y = (each.astype(float) for each in self.factors((lines, partners)))
        first, second = self.sides[0], self.sides[-1]
        (pairs, signs), both = second.as_met(self.coupling, 0), np.zeros(y.shape)
        both[:, pairs[: self.coupling.size, 0]] = second.variance[partners]
        variance = cell_quadratics(first.packed_cov[lines], first.pairs, y, i, j)
        variance += cell_quadratics(second.packed_cov[partners, : len(pairs)] * signs, pairs, x, j, i)
        variance += cell_products(first.variance[lines].astype(float), both, i, j)
        return np.array([cell_products(x, y, i, j), variance])

    def append(self, means: list[Array], components: int) -> None:
        for side, mean in zip(self.sides, means, strict=True):
            side.grow(mean, self.engine.workers)
        self.coupling = self.coupling.at(self.rank + components)

    def to_double(self) -> None:
        if self.engine.rounded:
            raise Rounded
        for side in self.sides:
            side.mean, side.packed_cov = side.mean.astype(float), table(side.packed_cov, float)

    def singular_bases(self) -> list[Array]:
        """The changes to the basis in which the components are uncorrelated. Sets what is known of each there."""
        own, workers = self.components, self.engine.workers
        moments = [
            side.moments(self.share[s], self.coupling.offsets and self.flat != 1 - s, workers)
            for s, side in enumerate(self.sides)
        ]
        moments = [(of_means[own, own], of_rest[own, own]) for of_means, of_rest in moments]
        bases = self.coupling.balance([of_means + of_rest for of_means, of_rest in moments])
        power = [
            np.array([np.sum(basis * (part @ basis), axis=0) for part in pair])
            for basis, pair in zip(bases, moments, strict=True)
        ]
        first, second = power[0], power[-1] @ np.abs(self.coupling.core)
        whole = first.sum(axis=0) * second.sum(axis=0)
        self.signal = first[0] * second[0]
        self.known, self.uncertain = self.signal / np.maximum(whole, 1e-300), float(np.sum(whole - self.signal))
        return bases

    def turn(self, bases: list[Array], keep: Array) -> list[Array]:
        """Change the components' basis and keep some of them. Returns the changes of the whole vectors."""
        offsets, whole = self.components.start, []
        for side, turn in zip(self.sides, bases, strict=True):
            whole.append(np.eye(self.coupling.size, offsets + keep.sum()))
            whole[-1][offsets:, offsets:] = turn[:, keep]
            side.change_basis(whole[-1], self.engine.workers, exact=side is self.sides[-1])
        self.known, self.signal = self.known[keep], self.signal[keep]
        self.coupling = self.coupling.at(int(keep.sum()))
        return whole

    def solution(self, noise: float, cold: list[ColdStart], status: Status, iterations: int) -> Solution:
        """`cold` has one for each set of vectors."""
        width = self.rank + 2 * self.coupling.offsets  # without offsets, the fixed 1 meets nothing
        uncertainty = []
        for s in 0, -1:
            side, mean, variance, warm = self.sides[s], cold[s].mean, cold[s].variance, cold[s].warm
            mean, pairs = np.column_stack([mean, np.eye(len(mean), 1)]), side.pairs
            packed_cov = side.packed_cov[:, : len(pairs)]
            if s:
                pairs, signs = side.as_met(self.coupling, 0)
                packed_cov, mean = packed_cov * signs, mean @ self.coupling.matrix(0).T
            if s and warm and self.coupling.mirror < 0:
                sign = self.coupling.destination(0)[1]
                warm = replace(
                    warm,
                    by_count=warm.by_count * sign,
                    by_partner=warm.by_partner * sign,
                    by_features=warm.by_features * sign * sign[:, None],
                )
            variance = np.pad(variance, (0, len(pairs) - len(variance)))
            uncertainty.append(SideUncertainty(packed_cov, pairs, 1 / side.precision, mean[:, :width], variance, warm))
        rows, cols = (factor[:, :width] for factor in self.factors())
        return Solution((rows, cols), self.rank, noise, status, iterations, (uncertainty[0], uncertainty[1]))
