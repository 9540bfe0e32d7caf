"""A quick look at whether many games have any trace of cycles, since the search for them takes most of a large fit."""

from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.linalg.lanczos import lanczos
from matfill.ranking.pairing import pairs_of
from matfill.ranking.scoring import Fit

_MANY = 300_000  # games, after a pair's are pooled. With fewer, the search takes about a second
_STEPS = 15  # of Lanczos's method, which then finds a singular value that is 2% above the others
_FLUCTUATION = 2.0  # standard errors that chance explains. A singular value's is itself over the root of the players


def without_cycles(plain: Fit, features: list[Array], seed: int) -> bool:
    """Whether what the scores leave of each pair's results is as shapeless as the same with random signs.

    A low-rank part would raise the largest singular value of those residuals. One that is too weak for that can still
    be fitted if the players' `features` point to it, so the residuals' products with those are compared too.
    And if the games of one pair end more alike than the scores say, there is something to search for.
    """
    games, n, rng = plain.given, len(plain.offsets), np.random.default_rng(seed)
    if len(plain.games) < _MANY or not games.counted:
        return False
    from scipy.sparse import coo_array

    a, b, pair = pairs_of(games.a, games.b, n)
    slope = plain.scoring.measure(games).expand(*plain.solution.moments).slope
    residual = np.bincount(pair, np.where(games.a < games.b, slope, -slope))
    alike = residual**2 - np.bincount(pair, slope**2 / games.weights)  # products of two games of one pair
    if alike.sum() > _FLUCTUATION * np.linalg.norm(alike):
        return False
    squares = np.bincount(a, residual**2, n) + np.bincount(b, residual**2, n)
    scale = (squares + squares.mean() + 1e-300) ** -0.5  # so that no busy player has a singular vector to itself
    residual = (residual * scale[a] * scale[b]).astype(np.float32)
    signs, start = rng.integers(2, size=len(a), dtype=np.int8) * 2 - 1, rng.standard_normal(n, np.float32)
    described = np.hstack([np.ones((n, 1)), *features]) / scale[:, None]
    directions = np.linalg.qr(described)[0][:, 1:].astype(np.float32)
    real, chance = (
        _strengths(coo_array((each, (a, b)), (n, n)), start, directions) for each in (residual, residual * signs)
    )
    return bool(np.all(real <= chance * (1 + _FLUCTUATION / np.sqrt(n))))


def _strengths(half: Any, start: Array, directions: Array) -> Array:
    """The largest singular values of the skew-symmetric matrix with this upper `half`, and of it times `directions`."""
    other = half.T

    def times(right: Array) -> Array:
        return half @ right - other @ right

    *_, (_, squares, _) = lanczos(lambda right: -times(times(right)), start, _STEPS)
    return np.array([np.sqrt(abs(squares[-1])), np.linalg.norm(times(directions), 2) if directions.size else 0])
