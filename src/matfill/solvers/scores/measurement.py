"""What the solver of scores needs to know about contests."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from matfill.arrays import Array
from matfill.engine.regressors import Regressors


@dataclass(frozen=True)
class Expansion:
    """A log likelihood to second order in the unknowns, for a noise variance of 1.

    Attributes:
        slope: its derivative by each line's reading.
        gradient: its derivative by each unknown.
        diagonal, product, matrix: its curvature, which is minus its Hessian: about the diagonal, the product with a
            vector, and the whole.
        cheap: whether a product costs much less than a pass over the lines.
        noise: the noise variance that the residuals suggest, or 1 if the likelihood fixes it.
    """

    slope: Array
    gradient: Array
    diagonal: Array
    product: Callable[[Array], Array]
    matrix: Callable[[], Array]
    cheap: bool = False
    noise: float = 1.0


class Measurement(Protocol):
    """How contests read the unknowns, which are scores and coefficients, and how likely their results then are.

    A line is a game, or an entrant of a race. Its reading is linear in the unknowns, by `regressors`. The methods take
    the unknowns' means, and their variances as if they were independent.
    """

    @property
    def regressors(self) -> Regressors: ...

    def expand(self, mean: Array, variance: Array, information: bool = False) -> Expansion:
        """With a curvature that is safe to step by. For intervals, only Fisher's `information` is asked for."""

    def losses(self, mean: Array, variance: Array) -> Array:
        """Each line's weighted loss, if its result is predicted from these unknowns."""
