"""The paper's error bounds.

Its constants are unknown and are set to 1, so these show how errors scale, not their size.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.engine.local import LocalEngine
from matfill.engine.sparse import Sparse
from matfill.engine.workers import Workers
from matfill.frames.containers import as_observations
from matfill.linalg.spectral import spectral_norm
from matfill.reals import require_real
from matfill.structures.base import Structure, bound
from matfill.structures.coordinates import Coordinates
from matfill.structures.subspace import Subspace
from matfill.theory.spectrum import coherence, condition_number, spectrum


@dataclass(frozen=True)
class Guarantee:
    """What a theorem promises, up to unknown constants.

    If p >= `least_p`, and lambda and alpha lie in their ranges, then with `probability` every local minimum has
    a squared Frobenius error of at most `squared_error`.
    """

    squared_error: float
    least_p: float
    strength: tuple[float, float]
    alpha: tuple[float, float]
    probability: float


def _reach(structure: Structure, shape: tuple[int, int], rank: int) -> list[Array | None]:
    """For each factor, an orthonormal basis of all that its columns can span; None for everything."""
    if structure.coupling:
        return [None, None]
    space, rng = bound(structure, shape, rank), np.random.default_rng(0)
    bases: list[Array | None] = []
    for side, n in enumerate(shape):
        draws, basis = 1, np.zeros((n, 0))
        while basis.shape[1] < n:
            columns = np.hstack([space.at(rng.standard_normal(space.size))[side] for _ in range(draws)])
            before, basis = basis.shape[1], spectrum(np.hstack([basis, columns / (np.abs(columns).max() or 1)])).left
            if basis.shape[1] == before:
                break
            draws *= 2
        bases.append(basis if basis.shape[1] < n else None)
    return bases


def psi(noise: Any, structure: Structure, rank: int = 2) -> float:
    """psi of (2.4), given the noise on the seen cells.

    It is exact for the paper's structures, and an upper bound for others.
    """
    given = as_observations(noise).numbers_only("a bound on the noise")
    bases = _reach(structure, given.shape, structure.rank or rank)
    engine = LocalEngine.build(given.rows, given.cols, given.values, None, given.shape, Workers(1))
    coordinates = Coordinates(bases, given.shape)
    return spectral_norm(coordinates.products(Sparse(engine)), coordinates.shape)


def general_bound(matrix: Any, p: float, psi: float) -> Guarantee:
    """Theorem 2.1: rank psi^2 / p^2, under the conditions (2.3)."""
    require_real([p, psi], "p and psi")
    found = spectrum(matrix)
    (short, long), rank, mu = sorted(found.shape), found.rank, coherence(found)
    least_p = max(mu * rank * np.log(long) / short, long * (mu * rank * condition_number(found) / short) ** 2)
    strength, alpha = float(np.sqrt(long / p)), float(np.sqrt(mu * rank * found.values[0] / short))
    return Guarantee(
        rank * psi**2 / p**2, float(least_p), (strength, 10 * strength), (alpha, 10 * alpha), 1 - (short + long) ** -3.0
    )


def subspace_bound(matrix: Any, p: float, structure: Subspace, nu: float, b: float | None = None) -> Guarantee:
    """Corollary 2.3, for noise of deviation `nu` and Bernstein parameter `b` (which is `nu` for Gaussian noise)."""
    require_real([p, nu, b], "p, nu and b")
    found = spectrum(matrix)
    log, b = np.log(sum(found.shape)), nu if b is None else b
    widths = sum(n if basis is None else basis.shape[1] for basis, n in zip(structure.bases, found.shape, strict=True))
    spikes = np.prod([1.0 if basis is None else np.sum(basis**2, axis=1).max() for basis in structure.bases])
    general = general_bound(found, p, float(np.sqrt(nu**2 * p * widths * log + b**2 * spikes * log**2)))
    return replace(general, probability=1 - 2 * sum(found.shape) ** -3.0)


def skew_bound(matrix: Any, p: float, nu: float, b: float | None = None) -> Guarantee:
    """Theorem 2.5, with the noise as for `subspace_bound`."""
    require_real([p, nu, b], "p, nu and b")
    found = spectrum(matrix)
    n, b = found.shape[0], nu if b is None else b
    general = general_bound(found, p, float(np.sqrt(nu**2 * p * n * np.log(n) + (b * np.log(n)) ** 2)))
    return replace(general, probability=1 - 2 * n**-3.0)
