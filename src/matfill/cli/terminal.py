"""What commands print. Results go to standard output, and so do summaries unless a table does."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from matfill.progress import Report, reporting


def _printable(text: str) -> str:
    """Ids come from files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def say(text: str) -> None:
    click.echo(_printable(text), err=True)


def tell(text: str, aside: bool = False) -> None:
    """Print a summary; on standard error if `aside`."""
    click.echo(_printable(text), err=aside)


@contextmanager
def working() -> Iterator[Report]:
    """A progress bar on a terminal, and anywhere a word on why the first run is slow."""
    from matfill.engine.cpu.jit import UNCACHED, on_compile

    said: list[bool] = []

    def explain() -> None:
        if not said:
            said.append(True)
            later = "To keep the result, set NUMBA_CACHE_DIR." if UNCACHED else "Later runs reuse the result."
            print(f"Compiling for this machine, which takes some seconds. {later}", file=sys.stderr)

    with on_compile(explain), reporting(sys.stderr.isatty()) as report:
        yield report
