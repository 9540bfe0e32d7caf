"""The picture of a map."""

from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.model.records import SuspectCells
from matfill.plots import label, new_figure

_LINKS = 20_000  # more would hide the points, and take long to draw
_NAMED = 60  # points whose ids fit beside them


def draw_map(
    coordinates: pd.DataFrame, links: Pair, anchored: Array, unpinned: Array, suspects: SuspectCells | None
) -> Any:
    n, dimension = coordinates.shape
    planes = [(0, 1), (0, 2)][: 1 + (dimension > 2)]
    figure, names = new_figure((6.4 * len(planes), 6)), [*map(label, coordinates.columns), ""]
    points = np.column_stack([coordinates, np.zeros(n)])
    lines = {"measured": (links, "0.8", 0.4)} if len(links[0]) <= _LINKS else {}
    if suspects and len(suspects.rows):
        lines["suspect"] = (suspects.rows, suspects.cols), "C3", 1.0
    kinds = {
        "point": (~anchored & ~unpinned, "C0", "o"),
        "unpinned": (unpinned, "C1", "X"),
        "anchor": (anchored, "k", "^"),
    }
    for axes, (a, b) in zip(figure.subplots(1, len(planes), squeeze=False)[0], planes, strict=True):
        flat = points[:, [a, b]]
        for name, ((first, second), colour, width) in lines.items():
            path = np.stack([flat[first], flat[second], np.full((len(first), 2), np.nan)], axis=1).reshape(-1, 2)
            axes.plot(*path.T, color=colour, linewidth=width, label=name, zorder=1)
        for name, (shown, colour, marker) in kinds.items():
            if shown.any():
                size = np.clip(4000 / n, 0.3, 25) if name == "point" else 45
                axes.scatter(*flat[shown].T, size, colour, marker=marker, linewidths=0, label=name)
        for name, place in zip(coordinates.index, flat, strict=True) if n <= _NAMED else ():
            axes.annotate(label(name), place, (4, 3), textcoords="offset points", fontsize=8)
        axes.set(xlabel=names[a], ylabel=names[b])
        axes.set_aspect("equal", "datalim")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure
