"""The joint uncertainty of scores and coefficients.

A fit's own variances treat all other unknowns as known. But players who mostly meet each other share an error, and so
do partners, and a covariate that goes with some players. So intervals come from the whole curvature.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.linalg.lanczos import lanczos
from matfill.solvers.scores.measurement import Measurement
from matfill.solvers.scores.newton import Scores, solve_curved

JOINT = 2000  # unknowns up to which the whole covariance is found; its time grows as their cube
_JITTER = 1e-11  # of the diagonal. It outweighs rounding in a direction that neither the data nor a prior determine
_TOLERANCE = 1e-4  # of conjugate gradients, for a column of the covariance
# With more unknowns, what players share is sampled: at least and at most this often, until a typical deviation is known
# to within this share of itself.
_SAMPLES, _ROUGHNESS = (4, 48), 0.03
_STEPS, _SETTLED = 60, 0.005  # of Lanczos's method for one sample, which stops when a step changes it by this share


class Errors(NamedTuple):
    """The unknowns' errors are `root` times standard normal numbers, plus independent errors with variances `own`."""

    root: Array
    own: Array

    def head(self, n: int) -> Errors:
        """Of the first `n` unknowns."""
        return Errors(self.root[:n], self.own[:n])


def errors_of(measurement: Measurement, scores: Scores, players: int) -> Errors:
    """Of more than `JOINT` unknowns, those after the `players` are still exact, and the rest are sampled."""
    from scipy.linalg import cholesky, lapack

    local, size = measurement.expand(*scores.moments, information=True), measurement.regressors.size
    diagonal = local.diagonal / scores.noise + 1 / scores.prior.variance
    if size <= JOINT:
        precision = local.matrix() / scores.noise + np.diag(1 / scores.prior.variance + _JITTER * diagonal)
        return Errors(lapack.dtrtri(cholesky(precision, check_finite=False))[0], np.zeros(size))
    columns = np.zeros((size, size - players))
    for at, column in enumerate(columns.T, players):
        column[:] = solve_curved(local, scores.noise, scores.prior, np.eye(1, size, at)[0], _TOLERANCE)
    values, vectors = np.linalg.eigh((columns[players:] + columns[players:].T) / 2)
    kept = values > 0
    own = np.where(np.arange(size) < players, 1 / diagonal, 0)
    shared = _shared(lambda right: local.product(right) / scores.noise + right / scores.prior.variance, own)
    return Errors(np.hstack([columns @ vectors[:, kept] / np.sqrt(values[kept]), shared]), own)


def _shared(precision: Callable[[Array], Array], own: Array) -> Array:
    """A sample of the errors that unknowns take over from each other, as further columns of a root.

    `own` is each one's variance if the others were known, or 0 for one that is held. Scaled by these, the precision is
    some A with a unit diagonal, and the diagonal of its inverse is 1 plus the variance of (I - A) A^(-1/2) z.
    """
    rng, scale, columns = np.random.default_rng(0), np.sqrt(own), []
    added = np.zeros(len(own))
    for drawn in range(1, _SAMPLES[1] + 1):
        noise, last = rng.choice([-1.0, 1.0], len(own)) * (own > 0), np.zeros(0)
        for basis, values, vectors in lanczos(lambda right: scale * precision(scale * right), noise, _STEPS):  # noqa: B007
            found = vectors @ (vectors[0] * (1 - values) / np.sqrt(np.maximum(values, _JITTER)))
            if len(last) and np.linalg.norm(found - np.append(last, 0)) < _SETTLED * np.sqrt(1 + found @ found):
                break
            last = found
        columns.append(np.linalg.norm(noise) * found @ basis)
        added += columns[-1] ** 2
        share = (added / (drawn + added))[own > 0]
        if drawn >= _SAMPLES[0] and np.mean(share**2) / (2 * drawn) < _ROUGHNESS**2:
            break
    return np.transpose(columns) * scale[:, None] / np.sqrt(drawn)
