"""Telling the user how far a fit has got."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

type Report = Callable[[str, float | None], None]  # what is going on, and the share done if that is known


def silent(stage: str, done: float | None) -> None:
    pass


@contextmanager
def reporting(progress: bool | Report) -> Iterator[Report]:
    """The `progress=` option as a function. True draws a bar on standard error."""
    if progress is not True:
        yield progress or silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, done: bar.update(task, description=stage, completed=done)
