"""What a figure is, and how its trials are run."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from matfill.atomic import replacing
from matfill.io.write import Output, write
from matfill.plots import new_figure, save_figure
from matfill.progress import Report

type Grid = dict[str, Any] | list[dict[str, Any]]  # the values of each setting, or several such grids


@dataclass(frozen=True)
class Figure:
    """`trial(**setting)` gives each method's result for one point of the grid."""

    name: str
    grid: Grid
    quick_grid: Grid
    trial: Callable[..., dict[str, float]]
    quantity: str
    draw: Callable[[Any, pd.DataFrame], None]
    size: tuple[float, float] = 6.4, 4.2


def _settings(grid: Grid) -> list[dict[str, Any]]:
    parts = [grid] if isinstance(grid, dict) else grid
    return [dict(zip(part, values, strict=True)) for part in parts for values in product(*part.values())]


def _run(trial: Callable[..., dict[str, float]], setting: dict[str, Any]) -> dict[str, float]:
    return trial(**setting)


def reproduce(figures: list[Figure], folder: Path, quick: bool, jobs: int | None, report: Report) -> list[Path]:
    """Write each figure's trials as CSV and its plot as PNG. Trials are small, so they run in processes."""
    canvases, written = [new_figure(figure.size) for figure in figures], []
    folder.mkdir(parents=True, exist_ok=True)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        for figure, canvas in zip(figures, canvases, strict=True):
            settings, rows = _settings(figure.quick_grid if quick else figure.grid), []
            for done, results in enumerate(pool.map(_run, [figure.trial] * len(settings), settings)):
                rows += [
                    {**settings[done], "method": method, figure.quantity: value} for method, value in results.items()
                ]
                report(figure.name, (done + 1) / len(settings))
            trials, table, picture = pd.DataFrame(rows), folder / f"{figure.name}.csv", folder / f"{figure.name}.png"
            with replacing(table) as temporary:
                write(Output(trials), temporary, table)
            figure.draw(canvas, trials)
            save_figure(canvas, picture)
            written += [table, picture]
    finally:
        pool.shutdown(cancel_futures=True)
    return written
