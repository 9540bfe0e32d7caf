"""The exception and the warnings that matfill raises."""

import os
import sys
import warnings
from collections.abc import Iterable
from datetime import datetime
from itertools import islice


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause.

    Example:
        >>> try:
        ...     matfill.complete(table, rank=-1)
        ... except matfill.InputError as error:
        ...     print(error)
        `rank=` is a whole number of at least 0, not -1
    """


class MatfillWarning(UserWarning):
    """The result stands, but part of it deserves less trust.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=matfill.MatfillWarning):
        ...     model.predict(999, "c0").shape  # a row that the data do not have
        (1,)
    """


def warn(message: str) -> None:
    """Issue a `MatfillWarning` that points at the first caller outside the package."""
    package, frame, level = os.path.dirname(__file__), sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MatfillWarning, stacklevel=level)


def show(value: object) -> str:
    """A value as a user would type it, without NumPy's type wrappers."""
    plain = value.item() if type(value).__module__ == "numpy" and hasattr(value, "item") else value
    return repr(str(plain) if isinstance(plain, datetime) else plain)


def some(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, for a message."""
    first = [show(value) for value in islice(values, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def count(n: int, noun: str, plural: str | None = None) -> str:
    """'1 row', '2,000 rows'."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"
