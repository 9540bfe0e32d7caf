"""The joint uncertainty of scores and coefficients.

A fit's own variances treat all other unknowns as known. But players who mostly meet each other share an error, and so
do partners, and a covariate that goes with some players. So intervals come from the whole curvature.
"""

from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.solvers.scores.measurement import Measurement
from matfill.solvers.scores.newton import Scores, solve_curved

JOINT = 2000  # unknowns up to which the whole covariance is found; its time grows as their cube
_JITTER = 1e-11  # of the diagonal. It outweighs rounding in a direction that neither the data nor a prior determine
_TOLERANCE = 1e-4  # of conjugate gradients, for a column of the covariance


class Errors(NamedTuple):
    """The unknowns' errors are `root` times standard normal numbers, plus independent errors with variances `own`."""

    root: Array
    own: Array

    def head(self, n: int) -> "Errors":
        """Of the first `n` unknowns."""
        return Errors(self.root[:n], self.own[:n])


def errors_of(measurement: Measurement, scores: Scores, players: int) -> Errors:
    """Of more than `JOINT` unknowns, those after the `players` are still exact, and so is what they add to the rest."""
    from scipy.linalg import cholesky, lapack

    local, size = measurement.expand(*scores.moments, information=True), measurement.regressors.size
    diagonal = local.diagonal / scores.noise + 1 / scores.prior.variance
    if size <= JOINT:
        precision = local.matrix() / scores.noise + np.diag(1 / scores.prior.variance + _JITTER * diagonal)
        return Errors(lapack.dtrtri(cholesky(precision, check_finite=False))[0], np.zeros(size))
    if local.sparse:  # to second order, what each player's precision loses since the others are uncertain
        shared = local.sparse()[:players, :players].power(2) / scores.noise**2
        lost = shared @ (1 / diagonal[:players]) - shared.diagonal() / diagonal[:players]
        diagonal[:players] = np.maximum(diagonal[:players] - lost, 1 / scores.prior.variance[:players])
    columns = np.zeros((size, size - players))
    for at, column in enumerate(columns.T, players):
        column[:] = solve_curved(local, scores.noise, scores.prior, np.eye(1, size, at)[0], _TOLERANCE)
    values, vectors = np.linalg.eigh((columns[players:] + columns[players:].T) / 2)
    kept = values > 0
    return Errors(columns @ vectors[:, kept] / np.sqrt(values[kept]), (np.arange(size) < players) / diagonal)
