"""The boards of a ranking: overall or in a category, now or at an earlier time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.engine.workers import Workers
from matfill.errors import InputError, show
from matfill.ranking import playing
from matfill.ranking.boards import ELO_MEAN, ELO_UNIT, Board
from matfill.ranking.categories import Categories, fit_categories
from matfill.ranking.cycles import Cycles
from matfill.ranking.scoring import Scoring, score_root
from matfill.ranking.standings import Standings
from matfill.ranking.timeline import Timeline, as_times, spelt
from matfill.solvers.scores.covariance import Errors


def _timeline(ranking: Standings) -> Timeline:
    if ranking.timeline is None:
        if ranking.last_played is not None:
            raise InputError("this ranking was saved without its games, so it has no history; fit it again")
        raise InputError("this ranking has no history, since its games had no times; fit it with `time=`")
    return ranking.timeline


def categories_of(ranking: Standings) -> Categories:
    if ranking.by_category is None:
        raise InputError("this ranking has no categories; fit it with `category=`")
    return ranking.by_category


def _anchored(ranking: Standings, board: Board) -> Board:
    """Anchors who are not on the board leave the scale where the overall board has it."""
    if ranking.anchors is None:
        return board
    (players, ratings), unit = ranking.anchors, ELO_UNIT * ranking.logits
    overall = _overall(ranking)
    zero = (overall.anchored(ranking.anchors, unit).elo - overall.elo)[ranking.players.get_indexer(board.players)]
    found = board.players.get_indexer(ranking.players[players])
    return replace(board, elo=board.elo + zero).anchored((found[found >= 0], ratings[found >= 0]), unit)


def _elo(ranking: Standings, scores: Array) -> Array:
    return ELO_MEAN + ELO_UNIT * ranking.logits * scores


def _overall(ranking: Standings) -> Board:
    arrays = ranking.scores, ranking.score_root, ranking.league, ranking.games, ranking.last_played
    return Board(ranking.players, *arrays, _elo(ranking, ranking.scores), plain=ranking.plain_scores)


def _earlier(ranking: Standings, time: Any, workers: Workers, categories: bool) -> tuple[Board, Categories | None]:
    """Of all players. Those still to come stand at their prior, so that the scale's zero stays where it is."""
    timeline, n = _timeline(ranking), len(ranking.league)
    games = timeline.until(time, ranking.half_life)
    fit = timeline.fit(games, Scoring(workers, timeline.mode, Cycles(ranking.model) if timeline.cyclic else None))
    root, own = fit.errors()
    played = playing.appearances(games).astype(float)
    scores, league = fit.scores(ranking.league), playing.leagues(fit.games)
    # A player's distance from those still to come is no part of its standing.
    root = score_root(Errors(root[:n], own[:n] + timeline.cyclic_variance), league)
    board = Board(ranking.players, scores, root, league, played, playing.last_played(games), _elo(ranking, scores))
    return board, fit_categories(games, fit, league, ranking.half_life) if categories else None


def _in_category(ranking: Standings, board: Board, categories: Categories, name: Any) -> Board:
    own = categories.category == categories.locate([name])[0]
    if not own.any():
        raise InputError(f"no game that counts had been played in the category {show(name)}")
    players = categories.player[own]
    scores = board.scores[players] + categories.change[own]
    last = None if categories.last_played is None else categories.last_played[own]
    arrays = scores, categories.deviation[own], board.league[players], categories.games[own], last
    return Board(board.players[players], *arrays, _elo(ranking, scores))


def scope(category: Any, as_of: Any, active_since: Any) -> str:
    """The limits of a board, as the end of a sentence."""
    limits = {"in the category": category, "as of": as_of, "among those who have played since": active_since}
    return "".join(f" {words} {given}" for words, given in limits.items() if given is not None)


def board_of(ranking: Standings, category: Any, as_of: Any, active_since: Any) -> Board:
    board, categories = _overall(ranking), None if category is None else categories_of(ranking)
    if as_of is not None:
        with Workers() as workers:
            time = as_times([as_of], _timeline(ranking).times, "as_of")[0]
            board, categories = _earlier(ranking, time, workers, category is not None)
    if categories:
        board = _in_category(ranking, board, categories, category)
    board = _anchored(ranking, board if as_of is None else board.take(board.games > 0))
    if active_since is None:
        return board
    if board.last_played is None:
        raise InputError("`active_since=` needs a ranking that was fitted with `time=`")
    active = (board.last_played >= as_times([active_since], board.last_played, "active_since")[0]) & (board.games > 0)
    if not active.any():
        raise InputError(
            f"no player has played since {show(active_since)}; the last game was at {spelt(board.last_played.max())}"
        )
    return board.take(active)


def history(ranking: Standings, players: Array, times: Any, level: float) -> pd.DataFrame:
    timeline, parts = _timeline(ranking), []
    with Workers() as workers:
        for time in timeline.moments() if times is None else np.unique(as_times(times, timeline.times, "times")):
            board = _earlier(ranking, time, workers, False)[0]
            board = _anchored(ranking, board.take(board.games > 0))
            board = board.take(board.players.isin(ranking.players[players]))
            columns = {"player": board.players, "time": time, **board.intervals(level), "games": board.counts()}
            parts.append(pd.DataFrame(columns))
    found = pd.concat(parts, ignore_index=True)
    order = np.argsort(ranking.players[players].unique().get_indexer(found["player"]), kind="stable")
    return found.iloc[order].reset_index(drop=True)
