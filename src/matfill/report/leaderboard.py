"""A leaderboard as one self-contained web page. It runs no script, and draws its pictures itself."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.atomic import replacing
from matfill.errors import count
from matfill.ranking.result import Ranking
from matfill.ranking.views import scope
from matfill.report import markup
from matfill.report.markup import FILLED, KNOWN, escaped

_ROWS, _CATEGORY_ROWS, _CATEGORIES = 1000, 50, 30  # the most that a page shows, so that a browser can open it
_WIDTH, _HEIGHT = 110, 20  # of a picture in a row, in pixels


def _svg(shapes: str, description: str) -> str:
    size = f'width="{_WIDTH}" height="{_HEIGHT}" style="display: block"'
    return f'<svg {size} role="img"><title>{escaped(description)}</title>{shapes}</svg>'


def _scaled(values: Any, low: float, high: float, size: int) -> Array:
    return 3 + (size - 6) * (np.asarray(values, float) - low) / (high - low or 1)


def _bars(table: pd.DataFrame) -> list[str]:
    """Each score as a dot on its interval."""
    ends, middle = (table["low"].min(), table["high"].max()), _HEIGHT // 2
    return [
        _svg(
            f'<path d="M{low:.1f} {middle}H{high:.1f}" stroke="{KNOWN}" stroke-width="5"/>'
            f'<circle cx="{score:.1f}" cy="{middle}" r="3" fill="{FILLED}"/>',
            "The score and its interval",
        )
        for low, score, high in _scaled(table[["low", "score", "high"]], *ends, _WIDTH)
    ]


def _sparklines(history: pd.DataFrame, players: pd.Index) -> list[str]:
    """Each player's score through time in its band. They share the axis of time, and each has its own height."""
    times, lines = pd.to_numeric(history["time"]), {}
    history = history.assign(x=_scaled(times, times.min(), times.max(), _WIDTH))
    for player, own in history.groupby("player", sort=False):
        heights = _HEIGHT - _scaled(own[["low", "score", "high"]].T, own["low"].min(), own["high"].max(), _HEIGHT)
        low, score, high = ([f"{x:.0f},{y:.1f}" for x, y in zip(own["x"], each, strict=True)] for each in heights)
        lines[player] = _svg(
            f'<polygon points="{" ".join(low + high[::-1])}" fill="{KNOWN}" opacity=".5"/>'
            f'<polyline points="{" ".join(score)}" fill="none" stroke="{FILLED}"/>',
            "The score through time",
        )
    return [lines.get(player, "") for player in players]


def _board(table: pd.DataFrame, rows: int, history: pd.DataFrame | None = None) -> str:
    shown, several = table.head(rows), table["group"].max() > 1

    def cells(column: str, form: str = "") -> list[str]:
        return [escaped(format(each, form)) for each in shown[column]]

    digits = f".{max(0, 2 - int(np.floor(np.log10(shown['score'].abs().max() or 1))))}f"  # three in the largest score
    columns = {"player": [escaped(name) for name in shown.index]} | ({"group": cells("group")} if several else {})
    places = zip(shown["best_position"], shown["worst_position"], strict=True)
    columns |= {"position": cells("position"), "could be": [f"{best} to {worst}" for best, worst in places]}
    scores = zip(shown["score"], shown["high"] - shown["score"], strict=True)
    columns |= {"Elo": cells("elo", ".0f"), "score": [f"{each:{digits}} ± {reach:{digits}}" for each, reach in scores]}
    columns[""] = _bars(shown)
    if "plain_score" in shown:
        columns |= {"plain position": cells("plain_position"), "plain score": cells("plain_score", digits)}
    columns["games"] = cells("games", ",.0f")
    if "last_played" in shown:
        columns["last played"] = cells("last_played", "%Y-%m-%d" if shown["last_played"].dtype.kind == "M" else ".10g")
    if history is not None:
        columns["history"] = _sparklines(history, shown.index)
    head = "".join(f"<th>{name}</th>" for name in columns)
    body = "\n".join(
        f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in rest)}</tr>"
        for name, *rest in zip(*columns.values(), strict=True)
    )
    more = markup.text(f"And {count(len(table) - rows, 'more player')}." * (len(table) > rows))
    return f'<div class="wide"><table style="font-size: .85rem"><tr>{head}</tr>\n{body}</table></div>{more}'


def _categories(tables: dict[Any, pd.DataFrame]) -> str:
    """The busiest first."""
    names = sorted(tables, key=lambda name: -tables[name]["games"].sum())
    more = markup.text(f"And {len(names) - _CATEGORIES:,} more with fewer games." * (len(names) > _CATEGORIES))
    boards = (
        f"<details><summary>{escaped(name)}</summary>{_board(tables[name], _CATEGORY_ROWS)}</details>"
        for name in names[:_CATEGORIES]
    )
    return "".join(boards) + more


def write_leaderboard(
    ranking: Ranking,
    path: str | os.PathLike[str],
    *,
    level: float = 0.9,
    title: str = "Leaderboard",
    category: Any = None,
    as_of: Any = None,
    active_since: Any = None,
) -> None:
    """Write a ranking as one web page that needs no other file.

    It has the board with its intervals and each player's history. Unless a `category` or a time is asked for, it also
    has the boards by category, the coefficients and the cycles.

    Args:
        ranking: from `fit_ranking` or `load`.
        path: the file, which is replaced whole or not at all.
        title: of the page.
        level, category, as_of, active_since: as for `Ranking.table`.

    Raises:
        InputError: as for `Ranking.table`, or if the file's folder does not exist.

    Example:
        >>> ranking = matfill.fit_ranking(["ann", "ann", "bob"] * 10, ["bob", "cy", "cy"] * 10)
        >>> matfill.write_leaderboard(ranking, "leaderboard.html", title="Chess club")
    """
    table, history = ranking.table(level, category=category, as_of=as_of, active_since=active_since), None
    if ranking.timeline and category is None:
        history = ranking.history(table.index[:_ROWS], ranking.timeline.moments(as_of), level)
    sections = {f"Players, with {level:.0%} intervals": _board(table, _ROWS, history)}
    if category is None and as_of is None:
        coefficients, cycles = ranking._effects.frame(level), ranking.cycles()
        tables = {name: ranking.table(level, category=name) for name in ranking.categories}
        sections |= {
            "By category": _categories(tables),
            "What else decides a game": markup.table(coefficients, lines=_ROWS) if len(coefficients) else "",
            "Cycles, in which a beats b, b beats c and c beats a": markup.table(cycles, False) if len(cycles) else "",
        }
    sections["The whole fit"] = markup.text(ranking.summary())
    opening = "Where two players' ranges of positions overlap, their order is in doubt."
    page = markup.page(f"{table.index[0]} leads{scope(category, as_of, active_since)}.", opening, sections, title)
    with replacing(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8")
