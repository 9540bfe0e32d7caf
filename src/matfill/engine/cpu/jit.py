"""How kernels are compiled."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from matfill.arrays import Array

# Kernels are serial and release the GIL: Numba's own thread pool does not survive a fork, and its
# sums depend on the thread count. They never allocate, so reference counting (`_nrt`), whose atomic
# operations threads would fight over, is off.
_OPTIONS = {"nogil": True, "fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "_nrt": False}
UNCACHED: list[Callable[..., None]] = []  # kernels that every process compiles, since no folder is writable


@cache
def source_digest(package: str) -> str:
    """Of all the source files in a package and below it."""

    def texts(folder: Traversable) -> Iterator[bytes]:
        for item in sorted(folder.iterdir(), key=lambda item: item.name):
            if item.name.endswith(".py"):
                yield item.read_bytes().replace(b"\r", b"")
            elif item.is_dir() and item.name != "__pycache__":
                yield from texts(item)

    return hashlib.sha256(b"".join(texts(files(package)))).hexdigest()[:12]


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile on first use, and keep the machine code on disk if any folder is writable."""
    # Numba's cache notices changes to a kernel's own file only, and names its files after the function.
    function.__qualname__ += "_" + source_digest("matfill.engine")
    try:
        return numba.njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    except RuntimeError:
        UNCACHED.append(function)
        return numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)


def helper[F: Callable[..., Any]](function: F) -> F:
    """A function that only kernels call."""
    return cast(F, numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function))


def read_only(array: Array) -> Array:
    """A contiguous read-only view. Users' arrays come both ways, and Numba would compile a kernel for each."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` whenever a kernel has to be compiled rather than loaded."""

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            callback()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
