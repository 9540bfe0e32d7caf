"""What solvers and models need to know about a family of values."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.likelihoods.transforms import TRANSFORMS


class Likelihood(ABC):
    """How values scatter about their cell's estimate. Pass an instance as `loss=`.

    A likelihood enters a fit as a weight and a target for each entry, so the kernels only ever solve weighted least
    squares. A subclass needs `name`, `transform` and `working`. Defining it registers it, so that its models can be
    saved and opened.

    Attributes:
        name: in `Model.info` and in saved files.
        transform: "log" or "logit", the scale on which the matrix is low-rank. The values are fitted as they are,
            and the family itself says how noisy they are. None is for real values with a learned noise.
        bounds: of the values.
        parameters: the attributes that are saved, and given to the constructor by keyword when a file is opened.
        quadratic: whether every weight is 1 and every target is the value.
        outliers: whether gross errors are to "keep" their weight, or the fit is to "downweight" or "drop" them.

    Example:
        >>> class Counts(matfill.Likelihood):
        ...     name, transform, bounds = "counts", "log", (0, None)
        ...
        ...     def working(self, value, mean, variance):
        ...         weight = np.maximum(np.exp(mean), value / 2)
        ...         return weight, mean + (value - np.exp(mean)) / weight
        >>> counts = np.random.default_rng(0).poisson(4, (40, 10))
        >>> round(float(matfill.complete(counts, loss=Counts()).to_dense().mean()))
        4
    """

    name: ClassVar[str]
    transform: ClassVar[str | None] = None
    bounds: ClassVar[tuple[float | None, float | None]] = None, None
    parameters: ClassVar[tuple[str, ...]] = ()
    quadratic: ClassVar[bool] = False
    outliers: str = "keep"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            if cls.name in ("squared", "logistic") and not cls.__module__.startswith("matfill."):
                raise InputError(f"{cls.name!r} is the name of a built-in likelihood; give yours another")
            record(f"likelihood {cls.name}", " ".join(cls.parameters))(cls)

    @property
    def learns_noise(self) -> bool:
        return self.transform is None

    @property
    def least_squares(self) -> bool:
        """Whether a solver that only minimises squared residuals will do."""
        return self.quadratic and self.outliers != "drop"

    @abstractmethod
    def working(self, value: Array, mean: Array, variance: Array) -> Pair:
        """Weights and targets of the quadratic that stands in for the log likelihood at these estimates."""

    def check(self, observations: Observations, mirror: int) -> None:  # noqa: B027 (`bounds` are checked anyway)
        """Raise `InputError` for values that the family cannot have, in a matrix with M' = mirror * M."""

    def moderated(self, mean: Array, variance: Array) -> Array:
        """The estimate whose value is the expected one, for a cell with this posterior."""
        return mean

    def constant(self, mean: Array, count: Array) -> Array:
        """A value just inside the bounds that stands for `count` values with this mean."""
        return (count * mean + 0.5) / (count + 1)

    def noise(self, estimate: Array) -> Array:
        """The variance that the family gives one measurement of a cell, on the scale of its estimate."""
        value = TRANSFORMS[self.transform or "identity"](estimate, *np.array(self.bounds, float))
        return 1 / np.maximum(self.working(value, estimate, np.zeros(1))[0], 1e-6)
