"""Refusing complex numbers, whose imaginary parts NumPy would drop with no more than a warning."""

from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.errors import InputError


def require_real(given: Any, what: str) -> None:
    """`given` is a number, or an array, column, sparse matrix or operator."""
    if not hasattr(given, "dtype"):
        given = np.asarray(given, object)
    # Looking at each distinct type is several times quicker than testing each object.
    types = set(map(type, np.ravel(given))) if str(given.dtype) == "object" else ()
    if getattr(given.dtype, "kind", "") == "c" or any(issubclass(each, complex | np.complexfloating) for each in types):
        raise InputError(f"{what} must hold real numbers, not complex ones")


def real_array(given: Any, what: str) -> Array:
    """As floats, without a copy if they are that already."""
    try:
        require_real(array := np.asarray(given), what)
        return array.astype(float, copy=False)
    except InputError:
        raise
    except TypeError, ValueError:
        raise InputError(f"{what} must hold only numbers, in rows of equal length") from None
