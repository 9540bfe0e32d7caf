"""Refusing at once what could never fit in memory."""

from functools import cache

import psutil

from matfill.errors import InputError


@cache
def _memory() -> int:
    return int(psutil.virtual_memory().total)


def require_memory(size: float, what: str, advice: str = "") -> None:
    if size > 2**28 and size > _memory():
        message = f"{what} would need {size / 1e9:,.0f} GB of memory, and this machine has {_memory() / 1e9:,.0f} GB"
        raise InputError(f"{message}. {advice}" if advice else message)
