"""Threads for one fit."""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.limits import cores

# Numbers in a piece of a tall array, whose rows count as at least this wide. Smaller pieces would not repay a task,
# and larger ones make large temporaries. They set the order of sums, so they must not depend on the threads.
_PIECE, _LEAST_WIDTH = 2**17, 32
_EVEN = 16


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it brings a BLAS of its own, which the controller must see)

    return ThreadpoolController()


def _one_blas_thread() -> Any:
    return _controller().limit(limits=1, user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs: its sums depend on its thread count, and its idle threads spin.

    OpenBLAS has one limit for the process, and only the thread that set it may lift it. So a thread
    of its own holds it, from the first fit's start to the last one's end.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.users = 0

    def enter(self) -> None:
        with self.lock:
            if not self.users:
                self.keeper, self.held = ThreadPoolExecutor(1, "matfill-blas"), ExitStack()
                self.keeper.submit(lambda: self.held.enter_context(_one_blas_thread())).result()
            self.users += 1

    def leave(self) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.keeper.submit(self.held.close)
                self.keeper.shutdown()


_BLAS = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_BLAS.reset)


class Workers:
    """A context with a thread pool of its own (a global pool would hang after a fork)."""

    def __init__(self, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        self.threads = threads or cores()
        self._pool = ThreadPoolExecutor(self.threads, "matfill", _one_blas_thread)  # MKL has a limit for each thread
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        _BLAS.enter()
        self._exits.callback(_BLAS.leave)
        self._exits.enter_context(_one_blas_thread())
        self._exits.callback(self._pool.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def map[T, R](self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Results in the order of the items.

        Each thread, this one too, takes items until none is left. A future for each item would keep Python's lock
        busier than many items keep a core.
        """
        if self.threads == 1 or len(items) == 1:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        waiting = deque(enumerate(items))

        def work() -> None:
            try:
                while taken := _next(waiting):
                    results[taken[0]] = function(taken[1])
            finally:
                waiting.clear()  # after an error or Ctrl-C, the others stop too

        others = [self._pool.submit(work) for _ in range(min(self.threads, len(items)) - 1)]
        work()
        for other in others:
            if not other.cancel():
                other.result()
        return results

    def fill(self, out: Array, function: Callable[[slice], Array]) -> Array:
        """Set the leading columns of `out` to `function(rows)`, in pieces that stay in cache."""

        def piece(rows: slice) -> None:
            part = function(rows)
            out[rows, : part.shape[1]] = part

        self.map(piece, row_spans(*out.shape))
        return out

    def product(self, tall: Array, matrix: Array) -> Array:
        """`tall @ matrix`, in the precision of `tall`."""
        out, matrix = np.empty((len(tall), matrix.shape[1]), tall.dtype), matrix.astype(tall.dtype)
        self.map(lambda rows: np.matmul(tall[rows], matrix, out=out[rows]), row_spans(*out.shape))
        return out

    def total(self, function: Callable[[slice], tuple[Array, ...]], height: int, width: int) -> list[Array]:
        """Each result of `function(rows)`, summed over pieces of a table's rows in double precision."""
        return [
            np.array(parts).sum(axis=0, dtype=float)
            for parts in zip(*self.map(function, row_spans(height, width)), strict=True)
        ]


def _next[T](waiting: deque[T]) -> T | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def row_spans(height: int, width: int) -> list[slice]:
    """Many pieces come in a multiple of `_EVEN`, so that no core is left with one more than the others."""
    pieces = max(1, round(height * max(width, _LEAST_WIDTH) / _PIECE))
    return _pieces(height, -(-pieces // _EVEN) * _EVEN if pieces >= _EVEN // 2 else pieces)


def spans(n: int, size: int) -> list[slice]:
    """range(n) in pieces of about `size`. They never depend on the thread count, so neither do sums over them."""
    return _pieces(n, max(1, round(n / size)))


def _pieces(n: int, pieces: int) -> list[slice]:
    pieces = max(1, min(pieces, n))
    edges = [n * piece // pieces for piece in range(pieces + 1)]
    return [slice(*ends) for ends in pairwise(edges)]
