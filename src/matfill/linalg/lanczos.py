"""Lanczos's method, for a symmetric matrix that is known only through its products."""

from collections.abc import Callable, Iterator

import numpy as np

from matfill.arrays import Array

_EXHAUSTED = 1e-7  # of a product's length. If less of it is new, it is rounding, and the subspace is complete


def lanczos(multiply: Callable[[Array], Array], start: Array, steps: int) -> Iterator[tuple[Array, Array, Array]]:
    """After each product: the rows of an orthonormal basis that begins with `start`, and the eigenvalues and
    eigenvectors of the matrix in that basis.
    """
    basis, matrix = np.empty((steps + 1, len(start)), start.dtype), np.zeros((steps, steps))
    basis[0] = start / np.linalg.norm(start)
    for size in range(1, steps + 1):
        image = multiply(basis[size - 1])
        matrix[size - 1, :size] = overlap = basis[:size] @ image
        yield basis[:size], *np.linalg.eigh(matrix[:size, :size])
        new = image - overlap @ basis[:size]
        new -= basis[:size] @ new @ basis[:size]
        if not np.linalg.norm(new) > _EXHAUSTED * np.linalg.norm(image):
            return
        basis[size] = new / np.linalg.norm(new)
