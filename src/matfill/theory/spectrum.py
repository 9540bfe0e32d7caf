"""Singular values and vectors of a low-rank matrix, and what the papers read from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.reals import real_array
from matfill.structures.coupling import Coupling

_BLOCK = 2**22  # cells of U V' that are formed at a time


@dataclass(frozen=True)
class Spectrum:
    """A reduced singular value decomposition: left @ diag(values) @ right.T."""

    left: Array
    values: Array
    right: Array

    @property
    def rank(self) -> int:
        return len(self.values)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)

    def only(self, components: Array | slice) -> Spectrum:
        return Spectrum(self.left[:, components], self.values[components], self.right[:, components])

    def factors(self) -> tuple[Array, Array]:
        """The balanced ones."""
        return self.left * np.sqrt(self.values), self.right * np.sqrt(self.values)

    def leverage(self) -> tuple[Array, Array]:
        """Each row's and each column's squared norm in the singular vectors, relative to the mean."""
        rows, cols = (np.sum(basis**2, axis=1) * len(basis) / max(self.rank, 1) for basis in (self.left, self.right))
        return rows, cols


def spectrum(matrix: Any, tolerance: float = 1e-10) -> Spectrum:
    """Of an array, a pair of factors (X, Y) or a model, down to `tolerance` times the largest singular value."""
    if isinstance(matrix, Spectrum):
        return matrix
    given = getattr(matrix, "factors", matrix)
    parts = [real_array(part, "a matrix") for part in (given if isinstance(given, tuple) else [given])]
    if not all(part.ndim == 2 and np.isfinite(part).all() for part in parts) or parts[0].shape[1] != parts[-1].shape[1]:
        raise InputError("expected a matrix without holes, a pair of factors of equal width, or a model")
    if len(parts) == 1:
        u, values, vt = np.linalg.svd(parts[0], full_matrices=False)
        v = vt.T
    else:
        (left, first), (right, second) = map(np.linalg.qr, parts)
        u, values, vt = np.linalg.svd(first @ second.T, full_matrices=False)
        u, v = left @ u, right @ vt.T
    keep = values > tolerance * values.max(initial=0)
    return Spectrum(np.ascontiguousarray(u[:, keep]), values[keep], np.ascontiguousarray(v[:, keep]))


def _nonzero(matrix: Any) -> Spectrum:
    found = spectrum(matrix)
    if not found.rank:
        raise InputError("the matrix is zero")
    return found


def coherence(matrix: Any) -> float:
    """mu of (2.2), which is mu0 of the notes: from 1, for evenly spread singular vectors, up to max(n1, n2) / rank."""
    return float(max(each.max() for each in _nonzero(matrix).leverage()))


def joint_coherence(matrix: Any) -> float:
    """mu1 of the notes: the largest entry of U V', in units of sqrt(rank / (n1 n2))."""
    found = _nonzero(matrix)
    (height, width), largest = found.shape, 0.0
    norms, reach = np.linalg.norm(found.left, axis=1), np.linalg.norm(found.right, axis=1).max()
    for rows in np.array_split(np.argsort(-norms), min(height, 1 + height * width // _BLOCK)):
        if norms[rows[0]] * reach <= largest:  # by Cauchy-Schwarz, no later row can do better
            break
        largest = max(largest, float(np.abs(found.left[rows] @ found.right.T).max()))
    return largest * float(np.sqrt(height * width / found.rank))


def condition_number(matrix: Any) -> float:
    """The largest singular value over the least that is not zero."""
    values = _nonzero(matrix).values
    return float(values[0] / values[-1])


def youla(matrix: Any) -> tuple[Array, Array, Array]:
    """(values, A, B) such that a skew-symmetric matrix is A diag(values) B' - B diag(values) A'.

    [A, B] is orthonormal.
    """
    found = spectrum(matrix)
    square = found.shape[0] == found.shape[1]
    inner = found.values[:, None] * (found.right.T @ found.left) if square else None
    size = np.linalg.norm(found.values)
    if inner is None or np.linalg.norm(inner + inner.T) > 1e-8 * size or np.linalg.norm(inner) < (1 - 1e-8) * size:
        raise InputError("the Youla decomposition needs a skew-symmetric matrix")
    vectors, values = Coupling(0, tied=True, mirror=-1).canonical(inner, found.rank)
    planes = found.left @ vectors
    return values[::2], planes[:, ::2], planes[:, 1::2]
