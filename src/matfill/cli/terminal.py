"""What commands print. Results go to standard output, and so do summaries unless a table does."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from matfill.progress import Report, reporting

_FAILURES: list[OSError] = []


def flush_or_silence(stream: TextIO) -> None:
    """What a stream cannot take goes nowhere, or Python would complain as it tries again at exit."""
    try:
        stream.flush()
    except OSError:
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _print(text: str, stream: TextIO) -> None:
    """Ids come from files. They must not steer the terminal, and it may lack their letters."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text).encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        _FAILURES.append(error)
        flush_or_silence(stream)


def say(text: str) -> None:
    _print(text, sys.stderr)


def tell(text: str, aside: bool = False) -> None:
    """Print a summary; on standard error if `aside`."""
    _print(text, sys.stderr if aside else sys.stdout)


@contextmanager
def printing() -> Iterator[None]:
    """A summary that cannot be printed, as into a closed pipe, fails the command only after its files are written."""
    _FAILURES.clear()
    yield
    if _FAILURES:
        raise _FAILURES[0]


@contextmanager
def working() -> Iterator[Report]:
    """A progress bar on a terminal, and anywhere a word on why the first run is slow."""
    from matfill.engine.cpu.jit import UNCACHED, on_compile

    said: list[bool] = []

    def explain() -> None:
        if not said:
            said.append(True)
            later = "To keep the result, set NUMBA_CACHE_DIR." if UNCACHED else "Later runs reuse the result."
            say(f"Compiling for this machine, which takes some seconds. {later}")

    with on_compile(explain), reporting(sys.stderr.isatty()) as report:
        yield report
