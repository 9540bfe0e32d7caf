"""Matrices of correlations or covariances."""

from dataclasses import dataclass

import numpy as np

from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.structures.mirrored import mirrored, on_common_ids
from matfill.structures.pairwise import Pairwise, refuse

MOST_VARIABLES = 3000  # the matrix is dense, and the time grows with the cube of its side
_ROUNDING = 1e-6  # by which a computed correlation may exceed 1


@dataclass(frozen=True)
class Correlation(Pairwise):
    """A correlation matrix, or a covariance matrix if its diagonal is given and is not 1. Give either triangle or both.

    The filled matrix is symmetric and positive semidefinite, and has the given diagonal. It keeps the given entries if
    any valid matrix does. If none does, the fit warns and gives the nearest, and `suspects` lists the changes.

    A fit raises `InputError` if a variance is not positive, if covariances come without any variance, or if the
    triangles contradict each other.

    Example:
        >>> given = np.array([[1, 0.8, np.nan], [0.8, 1, 0.5], [np.nan, 0.5, 1]])
        >>> filled = matfill.complete(given, structure=matfill.Correlation()).fill(given)
        >>> round(float(filled[0, 2]), 1), bool(np.linalg.eigvalsh(filled).min() > 0)
        (0.4, True)
    """

    def embed(self, observations: Observations) -> Observations:
        observations = on_common_ids(observations, "correlation")
        if (n := observations.shape[0]) > MOST_VARIABLES:
            raise InputError(
                f"a correlation matrix may have {MOST_VARIABLES:,} variables, and this has {n:,}. "
                "`structure=psd` takes any number, but does not keep the given entries"
            )
        values, diagonal = observations.values, observations.rows == observations.cols
        refuse(
            observations, diagonal & (values <= 0), "a variance is positive. The diagonal of correlations is 1 or NaN"
        )
        if not diagonal.any():
            rule = "a correlation is between -1 and 1. For covariances, give the variances on the diagonal"
            refuse(observations, np.abs(values) > 1 + _ROUNDING, rule)
        return mirrored(observations, 1, "symmetric")
