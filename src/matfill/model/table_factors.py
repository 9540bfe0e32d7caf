"""Low-rank factors as the model of how a table's columns go together: the case of one Gaussian with few directions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.data.observations import Observations
from matfill.model import fold_in
from matfill.model.calibration import Scores
from matfill.model.posterior import Posterior
from matfill.model.sampling import draw
from matfill.tables.encoding import Encoding, Moments


def below(mean: Array, variance: Array, limit: Array) -> Pair:
    """The mean and variance of Gaussians that are known to lie below `limit`."""
    from scipy.special import log_ndtr

    deviation = np.sqrt(variance) + 1e-12
    z = np.clip((limit - mean) / deviation, -1e3, 40)
    ratio = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
    return np.minimum(mean - deviation * ratio, limit), variance * np.clip(1 - ratio * (ratio + z), 1e-6, 1)


@record("table factors", "encoding posterior rank first odds")
@dataclass(frozen=True, eq=False)
class TableFactors:
    """A posterior for the latent table, with the methods of `Ensemble`. The table's rows are its slots from `first`.

    For each indicator of a label, `odds` has the slopes and then the intercept that turn a row's factor into the log
    odds of that group against the last. Columns that were added after the fit have none.
    """

    encoding: Encoding
    posterior: Posterior
    rank: int
    first: int = 0
    odds: Array | None = None

    name, donors = "variational", ()

    def __post_init__(self) -> None:
        # Kernels index the factors unchecked, and a file may hold anything.
        if self.posterior.shape[1] != self.encoding.width or not 0 <= self.first <= self.posterior.shape[0]:
            raise ValueError("its arrays do not fit together")
        if self.odds is not None and len(self.odds) != self.posterior.sides[1].factor.shape[1] + 1:
            raise ValueError("its arrays do not fit together")

    def _slots(self, rows: Array) -> Array:
        return np.where(
            rows + self.first < self.posterior.shape[0], rows + self.first, len(self.posterior.sides[0].factor) - 1
        )

    @cached_property
    def _answering(self) -> Posterior:
        """The posterior, with log odds in place of the indicators that have them."""
        if self.odds is None:
            return self.posterior
        (rows, cols), encoding = self.posterior.sides, self.encoding
        own = np.flatnonzero(np.isin(encoding.owner[: self.odds.shape[1]], list(encoding.categorical)))
        factor = cols.factor.copy()
        factor[own] = self.odds[:-1, own].T
        return replace(self.posterior, sides=(rows, replace(cols, factor=factor)))

    def _chances(self, j: int, estimates: Array) -> Array:
        from scipy.special import softmax

        if self.odds is None or self.encoding.first[j] >= self.odds.shape[1]:
            return self.encoding.categorical[j].chances(estimates)
        return softmax(np.pad(estimates + self.odds[-1, self.encoding.span(j)], ((0, 0), (0, 1))), axis=1)

    def moments(self, rows: Array, table: Array, limits: Array | None) -> Moments:
        posterior, holes, encoding = self._answering, np.nonzero(np.isnan(table)), self.encoding
        cells, mean, variance = (self._slots(rows)[holes[0]], holes[1]), table.copy(), np.zeros(table.shape)
        weight = posterior.calibration.scores.get("scattered", Scores()).variance_weight
        found = posterior.estimate_at(*cells), posterior.noise_at(*cells) + weight * posterior.variance_at(*cells)
        mean[holes], variance[holes] = found if limits is None else below(*found, limits[holes])
        chances = [self._chances(j, mean[:, encoding.span(j)]) for j in encoding.categorical]
        return Moments(mean, variance, np.hstack([np.zeros((len(table), 0)), *chances]))

    left_out = moments

    def draws(
        self, rows: Array, table: Array, limits: Array | None, n: int, rng: np.random.Generator
    ) -> Iterator[Array]:
        """Each also moves whole columns by the error of their mean, which variational Bayes understates."""
        from scipy.special import ndtr, ndtri

        holes, encoding, posterior = np.nonzero(np.isnan(table)), self.encoding, self._answering
        cells = self._slots(rows)[holes[0]], holes[1]
        (weight, reach), mean = posterior.calibrated_at(*cells, 0.9), posterior.estimate_at(*cells)
        signals, stretch = draw(posterior, *cells, n, False, rng), reach / ndtri(0.95)
        noise = stretch * np.sqrt(posterior.noise_at(*cells))
        deviation = np.sqrt(noise**2 + stretch**2 * weight * posterior.variance_at(*cells)) + 1e-12
        drift = deviation / np.sqrt(np.maximum(posterior.sides[1].counts[holes[1]], 1))
        floor, top = encoding.floors[holes[1]], np.inf if limits is None else limits[holes]
        least, most = ndtr((floor - mean) / deviation), ndtr((top - mean) / deviation)
        for signal in signals:
            signal += drift * rng.standard_normal(encoding.width)[holes[1]]
            out, centres = table.copy(), table.copy()
            share = ndtr((signal + noise * rng.standard_normal(len(signal)) - mean) / deviation)
            within = mean + deviation * ndtri(np.clip(least + share * (most - least), 1e-300, 1 - 1e-12))
            out[holes], centres[holes] = np.clip(within, floor, top), signal
            for j, margin in encoding.categorical.items():  # from the row's own draw, so labels go with its numbers
                hidden, span = np.isnan(table[:, encoding.first[j]]), encoding.span(j)
                chances = np.cumsum(self._chances(j, centres[hidden, span]), axis=1)
                out[hidden, span] = margin.codes[np.sum(chances[:, :-1] < rng.random((len(chances), 1)), axis=1)]
            yield out

    def for_rows(self, table: Array) -> TableFactors:
        """For these new rows alone."""
        posterior = fold_in.with_rows(self.posterior, table)
        return replace(self, posterior=posterior, first=posterior.shape[0] - len(table))

    def extended(self, encoding: Encoding, table: Array, changed: Array, ids: pd.Index) -> TableFactors:
        """With the `changed` cells of a larger latent table, whose rows have these ids."""
        edges = ids, pd.RangeIndex(encoding.width)
        posterior, cells = fold_in.with_ids(self.posterior, list(edges)), np.nonzero(changed & ~np.isnan(table))
        if len(cells[0]):
            posterior = fold_in.extend(
                posterior, Observations.from_codes(cells[0], cells[1], table[cells], None, edges)
            )
        return replace(self, encoding=encoding, posterior=posterior)
