"""Pictures of a ranking."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.plots import label, new_figure, save_figure
from matfill.ranking.matchups import cyclic_plane, field
from matfill.ranking.standings import Standings

_POINTS, _NAMED = 300, 15  # players in the cyclic plane, and how many get a name; more would overlap
LINES = 6  # players in a picture of the history by default, for the same reason


def draw_ranking(ranking: Standings, table: pd.DataFrame, path: Path | None) -> Any:
    slots, names, places = (
        ranking.players.get_indexer(table.index),
        [label(name) for name in table.index],
        np.arange(len(table)),
    )
    figure = new_figure((17 if ranking.rank else 12, max(4, 1.8 + 0.17 * len(table))))
    board, matchups, *plane = figure.subplots(1, 3 if ranking.rank else 2)

    board.errorbar(table.score, places, xerr=table.high - table.score, fmt="o", markersize=4)
    board.set(title="Scores, with 90% intervals", ylim=(len(table) - 0.5, -0.5))
    board.set_yticks(places, names, fontsize=8)
    board.grid(alpha=0.3)

    chances = ranking._chance_at(np.repeat(slots, len(slots)), np.tile(slots, len(slots))).reshape(len(slots), -1)
    figure.colorbar(matchups.imshow(chances, cmap="RdBu", vmin=0, vmax=1, aspect="auto"))
    matchups.set(title="Chance that the row beats the column")
    matchups.set_xticks(places, names, rotation=90, fontsize=7)
    matchups.set_yticks(places, names, fontsize=7)

    for axes in plane:
        players = np.union1d(field(ranking, _POINTS), slots)
        points = cyclic_plane(ranking, players)
        figure.colorbar(axes.scatter(*points.T, c=ranking.scores[players], s=18), label="score")
        for at in np.argsort(-np.linalg.norm(points, axis=1))[:_NAMED]:
            axes.annotate(
                label(ranking.players[players[at]]), points[at], xytext=(3, 3), textcoords="offset points", fontsize=7
            )
        axes.plot(0, 0, "+", color="grey")
        axes.set(
            title="Leading cyclic plane: a player has an edge\nover those anticlockwise from it",
            aspect="equal",
            adjustable="datalim",
        )
    if path:
        save_figure(figure, path)
    return figure


def draw_history(history: pd.DataFrame, level: float, path: Path | None) -> Any:
    figure, lines, names = new_figure((10, 5)), [], []
    axes = figure.subplots()
    for player, own in history.groupby("player", sort=False):
        lines += axes.plot(own["time"], own["score"], marker=".")
        axes.fill_between(own["time"], own["low"], own["high"], color=lines[-1].get_color(), alpha=0.12, linewidth=0)
        names.append(label(player))
    axes.set(title=f"Scores through time, with {level:.0%} intervals", ylabel="score")
    axes.grid(alpha=0.3)
    figure.legend(lines, names, loc="outside right upper")
    if path:
        save_figure(figure, path)
    return figure
