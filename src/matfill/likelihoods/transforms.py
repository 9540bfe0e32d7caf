"""The scales on which a matrix may be low-rank."""

from collections.abc import Callable

import numpy as np

from matfill.arrays import Array


def expit(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


# Each takes the estimate and the ends of the column's range.
TRANSFORMS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "identity": lambda x, low, high: x,
    "log": lambda x, low, high: np.exp(np.minimum(x, 700)),
    "logit": lambda x, low, high: low + (high - low) * expit(x),
}
LOG, LOGIT = list(TRANSFORMS).index("log"), list(TRANSFORMS).index("logit")
