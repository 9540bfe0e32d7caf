"""Synthetic problems, and the error of a fit to one."""

import warnings
from typing import Any

import numpy as np

from matfill.arrays import Array, Pair
from matfill.data.observations import Observations
from matfill.engine.cpu.cells import cell_products
from matfill.errors import MatfillWarning
from matfill.fitting.complete import complete
from matfill.theory.spectrum import spectrum


def haar(n: int, k: int, rng: np.random.Generator) -> Array:
    """A uniformly random n x k matrix with orthonormal columns."""
    q, r = np.linalg.qr(rng.standard_normal((n, k)))
    return q * np.sign(np.diag(r))


def observe(truth: Pair, cells: Pair, noise: Array | float = 0.0) -> Observations:
    return Observations.from_positions(*cells, cell_products(*truth, *cells) + noise, (len(truth[0]), len(truth[1])))


def relative_error(estimate: Pair, truth: Pair) -> float:
    """In the Frobenius norm, without forming either matrix."""
    difference = np.hstack([estimate[0], -truth[0]]), np.hstack([estimate[1], truth[1]])
    return float(np.linalg.norm(spectrum(difference, 0).values) / np.linalg.norm(spectrum(truth).values))


def fit_error(truth: Pair, cells: Pair, noise: Array | float = 0.0, method: Any = complete, **options: Any) -> float:
    """The relative error of a fit. Failure is what the figures measure, so it gives no warning."""
    with warnings.catch_warnings(action="ignore", category=MatfillWarning):
        return relative_error(method(observe(truth, cells, noise), threads=1, **options).factors, truth)
