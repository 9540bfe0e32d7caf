"""A dynamic factor model: series = factors @ loadings.T + residuals, each factor and residual a Gaussian process."""

from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.series.bands import Bands
from matfill.series.spectra import FLOOR, common_shape, fit_variances, pooled
from matfill.series.terms import Terms


@record("dynamics", "terms loadings factors residuals blur weights")
@dataclass(frozen=True)
class Dynamics:
    """
    Attributes:
        loadings: a row for each series, and a column for each factor.
        factors, residuals: the variance of white noise and then of each term, with a column for each process.
        blur: the same for the error with which all series together measure each factor.
        weights: each series' share in that measurement, in the shape of `loadings`.
    """

    terms: Terms
    loadings: Array
    factors: Array
    residuals: Array
    blur: Array
    weights: Array

    def __post_init__(self) -> None:
        (width, rank), height = self.loadings.shape, 1 + len(self.terms)
        shapes = self.factors.shape, self.residuals.shape, self.blur.shape, self.weights.shape
        if shapes != ((height, rank), (height, width), (height, rank), (width, rank)):
            raise ValueError("its arrays do not fit together")


class DynamicsFit:
    """Variational EM on the series' cosine coefficients, where each band is an ordinary factor analysis.

    A factor's loadings have a Gaussian prior whose mean and variance are learned. With few steps, as in a panel, every
    series then follows the common path; and a factor that the data do not support fades.
    """

    def __init__(self, terms: Terms, bands: Bands, series: Array, rank: int) -> None:
        """From principal components, turned so that some are slow and others fast."""
        from scipy.linalg import eigh

        self.terms, self.bands, counts, width = terms, bands, bands.counts[:, None], series.shape[1]
        parts = self._by_band(series)
        power = np.array([np.sum(part**2, axis=0) for part in parts]) / counts + FLOOR
        shape, size = common_shape(bands, bands.gains @ fit_variances(bands, power))
        white = [part / np.sqrt(each * size) for part, each in zip(parts, shape, strict=True)]
        directions = np.linalg.svd(np.vstack(white), full_matrices=False)[2][:rank].T
        scores, rank = [part @ directions for part in white], directions.shape[1]
        grams = np.array([each.T @ each for each in scores])
        slow = bands.frequencies < np.exp(np.average(np.log(bands.frequencies), weights=bands.counts)) / 2
        total = grams.sum(axis=0) / counts.sum() + 1e-6 * np.eye(rank)
        turn = eigh(grams[slow].sum(axis=0), total)[1] if rank else total
        own = shape[:, None] * np.einsum("ak,nab,bk->nk", turn, grams, turn) / counts
        left = np.array([np.sum((a - b @ directions.T) ** 2, axis=0) for a, b in zip(white, scores, strict=True)])
        left *= np.outer(shape, size) / counts * width / max(width - rank, 1)
        self.loadings, self.doubt = np.sqrt(size)[:, None] * directions @ total @ turn, np.zeros((width, rank, rank))
        self.factors = fit_variances(bands, 0.8 * own + FLOOR)
        self.residuals = fit_variances(bands, pooled(bands, left + 0.02 * power))

    def improve(self, series: Array, steps: int) -> Dynamics:
        """On complete series."""
        parts = self._by_band(series)
        squares = np.array([np.sum(part**2, axis=0) for part in parts])
        for _ in range(steps):
            self._step(parts, squares)
        precision = 1 / (self.bands.gains @ self.residuals)
        blur = fit_variances(self.bands, 1 / (precision @ self.loadings**2 + 1e-12))
        weights = (self.bands.counts @ (precision / precision.mean(axis=1, keepdims=True)))[:, None] * self.loadings**2
        weights += 1e-100
        return Dynamics(self.terms, self.loadings, self.factors, self.residuals, blur, weights / weights.sum(axis=0))

    def _by_band(self, series: Array) -> list[Array]:
        """Each band's coefficients, or fewer rows with the same sums of products."""
        parts = self.bands.split(series)
        for b, part in enumerate(parts):
            if len(part) > part.shape[1]:
                gram = part.T @ part
                parts[b] = np.linalg.cholesky(gram + np.diag(1e-10 * np.diag(gram) + 1e-30)).T
        return parts

    def _step(self, parts: list[Array], squares: Array) -> None:
        bands, counts, (width, rank) = self.bands, self.bands.counts[:, None], self.loadings.shape
        precision, identity = 1 / (bands.gains @ self.residuals), np.eye(rank)
        information = np.tensordot(precision, self._second_moments(), 1)
        covariance = np.linalg.inv(information + identity / (bands.gains @ self.factors)[:, None])
        readings = precision[:, :, None] * self.loadings @ covariance
        scores = [part @ reading for part, reading in zip(parts, readings, strict=True)]
        cross = np.array([part.T @ score for part, score in zip(parts, scores, strict=True)])
        gram = np.array([score.T @ score for score in scores]) + counts[..., None] * covariance

        mean = self.loadings.mean(axis=0)
        variance = self.loadings.var(axis=0) + np.einsum("ikk->k", self.doubt) / width + 1e-3 * mean**2 + 1e-12
        self.doubt = np.linalg.inv(np.tensordot(precision.T, gram, 1) + identity / variance)
        self.loadings = np.einsum("iab,ib->ia", self.doubt, np.einsum("ni,nik->ik", precision, cross) + mean / variance)

        left = squares - 2 * np.einsum("nik,ik->ni", cross, self.loadings)
        left += np.tensordot(gram, self._second_moments(), ((1, 2), (1, 2)))
        self.residuals = fit_variances(bands, pooled(bands, left / counts), self.residuals)
        self.factors = fit_variances(bands, np.einsum("nkk->nk", gram) / counts, self.factors)

    def _second_moments(self) -> Array:
        return self.loadings[:, :, None] * self.loadings[:, None] + self.doubt
