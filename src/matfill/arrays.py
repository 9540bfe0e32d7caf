"""The array types used in annotations."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, Any]
type Pair = tuple[Array, Array]  # one for the rows and one for the columns
