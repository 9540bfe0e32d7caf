"""What a solver needs to know about a loss."""

from typing import Protocol

from matfill.arrays import Array


class Loss(Protocol):
    """A loss enters a fit as a weight and a target for each entry, so kernels only solve weighted least squares."""

    @property
    def name(self) -> str: ...

    @property
    def quadratic(self) -> bool:
        """Whether the weight is 1 and the target is the value, whatever the prediction."""

    @property
    def noise(self) -> float | None:
        """The variance of a target of weight 1, or None if it is to be learned."""

    def working(self, value: Array, mean: Array, variance: Array, noise: Array) -> tuple[Array, Array]:
        """Weights and targets of the quadratic that stands in for the loss at these predictions and noise variances."""
