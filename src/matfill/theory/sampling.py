"""The papers' models of which cells are seen. Each returns (rows, cols)."""

import numpy as np

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.reals import require_real

Seed = int | np.random.Generator | None


def _subset(cells: int, p: float, seed: Seed) -> Array:
    require_real([p], "a sampling rate")
    if not 0 <= p <= 1:
        raise InputError(f"a sampling rate is between 0 and 1, not {p!r}")
    rng = np.random.default_rng(seed)
    return np.sort(rng.choice(cells, rng.binomial(cells, p), replace=False))


def sample_independent(shape: tuple[int, int], p: float, seed: Seed = 0) -> tuple[Array, Array]:
    """Model 1: each cell is seen with probability p."""
    return np.divmod(_subset(shape[0] * shape[1], p, seed), shape[1])


def sample_symmetric(n: int, p: float, seed: Seed = 0) -> tuple[Array, Array]:
    """Model 2: each pair of cells (i, j) and (j, i) off the diagonal is seen with probability p."""
    rows, cols = sample_independent((n, n), p, seed)
    rows, cols = rows[rows < cols], cols[rows < cols]
    return np.concatenate([rows, cols]), np.concatenate([cols, rows])


def sample_with_replacement(shape: tuple[int, int], size: int, seed: Seed = 0) -> tuple[Array, Array]:
    """Recht's model: `size` cells, each uniform and independent of the others, so some repeat."""
    rng = np.random.default_rng(seed)
    return rng.integers(shape[0], size=size), rng.integers(shape[1], size=size)
