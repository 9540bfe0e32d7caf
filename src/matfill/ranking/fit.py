"""`fit_ranking`: scores and who counters whom, from pairwise comparisons."""

import time as clock
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.errors import InputError, count
from matfill.features.encoding import as_sources
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import make_plan
from matfill.fitting.prepare.sources import InMemory
from matfill.frames import vectors
from matfill.frames.containers import from_matrix
from matfill.frames.sheet import from_frame, is_frame
from matfill.likelihoods.columns import Columns
from matfill.model.model import Model
from matfill.progress import Report, reporting
from matfill.ranking import game_weights
from matfill.ranking import games as parts
from matfill.ranking.game_tables import from_matrix_entries, from_sheet, wants_margins
from matfill.ranking.games import Games
from matfill.ranking.pairing import PairResults
from matfill.ranking.result import Ranking
from matfill.ranking.scores import standings
from matfill.solvers.variational.solver import Variational
from matfill.structures.skew import SkewSymmetric

# A game says far less than a rating does, so the search starts from a lower rank and stops sooner.
_FIRST_RANK, _TOLERANCE, _SWEEPS = 14, 2e-4, 120


class _Games(Variational):
    takes_penalty = True  # margins come in the units that the penalty is meant for


def fit_ranking(
    data: Any = None,
    second: Any = None,
    outcome: Any = None,
    /,
    *,
    words: Mapping[Any, float] | None = None,
    ties: str = "half",
    loss: str = "auto",
    features: Any = None,
    half_life: float | None = None,
    rank: int | None = None,
    max_rank: int | None = None,
    penalty: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Report = False,
    **columns: Any,
) -> Ranking:
    """Bradley-Terry scores, plus a low-rank cyclic part that vanishes unless the data support it.

    Call it with the games' two players and, unless the first always won, the outcome: 1 if the first
    won, 0 if the second did, 0.5 for a draw, or words such as "left" and "tie". Or call it with one
    argument: a frame of games, `Games` from `read_games`, or a matrix of win rates, win counts or payoffs.

    Args:
        data, second, outcome: the games, in one of those forms.
        columns: `weights`, `home` (1 or True if the first player is at home, -1 if the second is),
            `time` and `groups` (games that share a group are not independent), each with one value
            for each game. `score_a` and `score_b` may replace the outcome. With a frame, these name
            its columns, as do `a`, `b`, `outcome`, `wins_a`, `wins_b`, `draws` and `neutral`.
        words: the meaning of your own outcome words, such as {"gagné": 1, "perdu": 0}.
        ties: "half" counts a draw as half a win, and "drop" leaves draws out.
        loss: "squared" fits margins, or differences of scores, rather than who won.
        features: a table of the players' features.
        half_life: with `time`, the age at which a game counts half: in days if the times are dates.
            By default it is learned; infinity counts all games alike.
        rank, max_rank: of the cyclic part; even. `rank=0` is plain Bradley-Terry.
        penalty: minimise the summed loss + penalty |parameters|^2 / 2, rather than learn a prior.
        seed, threads, progress: as for `complete`.

    Returns:
        A `Ranking`.

    Raises:
        InputError: if an outcome or an option cannot be understood, or no game is between two different players.
        TypeError: if no games are given, or a keyword does not go with their form.

    Example:
        >>> games = pd.DataFrame({"winner": ["ann", "ann", "bob"] * 10, "loser": ["bob", "cy", "cy"] * 10})
        >>> matfill.fit_ranking(games).table().index.tolist()
        ['ann', 'bob', 'cy']
    """
    started = clock.perf_counter()
    if ties not in ("half", "drop"):
        raise InputError(f"`ties=` is 'half' or 'drop', not {ties!r}")
    if data is None:  # the players came by name
        if not {"a", "b"} <= set(columns):
            raise TypeError("fit_ranking() needs games, or their players `a` and `b`")
        data, second = columns.pop("a"), columns.pop("b")
    if outcome is not None:
        columns["outcome"] = outcome
    given = _as_games(data, second, columns, words, wants_margins(loss))
    ids.report_lookalikes(given.players, "player")
    SkewSymmetric().bind((2, 2), rank or 0)

    drawn = given.outcome == (0 if given.margins else 0.5)
    usable = (given.a != given.b) & (given.weights > 0)
    played = given if usable.all() else given.take(usable)
    games = played.take(~drawn[usable]) if ties == "drop" and given.counted else played
    if not len(games):
        raise InputError("there are no games between two different players" + " that were not drawn" * (ties == "drop"))
    notes = []
    if own := round(given.weights[given.a == given.b].sum()):
        notes.append(f"dropped {count(own, 'game')} of a player against itself")
    if not given.margins and given.counted:
        draws = count(round(given.weights[drawn & usable].sum()), "draw")
        notes.append(f"{draws}: " + ("each counts as half a win" if ties == "half" else "left out"))

    table = as_sources(features, games.players, "player", "features")
    with reporting(progress) as report:
        plan = make_plan(
            PairResults.of(games.take(np.arange(1))).entries(games)[0],
            structure=SkewSymmetric(),
            loss="squared" if games.margins else "logistic",
            solver=_Games(first_rank=_FIRST_RANK, tolerance=_TOLERANCE, sweeps=_SWEEPS),
            features=(table, table),
            rank=rank,
            max_rank=max_rank,
            penalty=penalty,
            offsets=True,
            seed=seed,
            threads=threads,
            report=report,
            check=False,
            calibrate=False,
        )
        plan = replace(plan, columns=replace(Columns.plain(), likelihood=plan.likelihood))  # cells are logits

        def fit_to(some: Games, **changes: Any) -> Model:
            entries, home = PairResults.of(some).entries(some)
            return fit(InMemory(entries, len(entries), covariate=home), replace(plan, **changes))

        games, half_life, said = game_weights.weigh(games, half_life, fit_to)
        model = fit_to(games)
        if (
            games.group is not None
            and rank is None
            and model.rank
            and not game_weights.cycles_hold_up(games, fit_to, seed)
        ):
            model, said = (
                fit_to(games, rank=0),
                [*said, "a cyclic part did not predict held-out groups, so there is none"],
            )
    model = model._with(model._posterior, notes=(*notes, *said), seconds=clock.perf_counter() - started)
    return standings(model, played, games, half_life, ties)


def _as_games(
    data: Any, second: Any, columns: dict[str, Any], words: Mapping[Any, float] | None, margins: bool | None
) -> Games:
    roles = {"weights", "home", "time", "groups"}
    framed = second is None and is_frame(data)
    allowed = roles | ({"outcome", "score_a", "score_b"} if framed or second is not None else set())
    if unknown := set(columns) - allowed - ({"a", "b", "wins_a", "wins_b", "draws", "neutral"} if framed else set()):
        raise TypeError(f"fit_ranking() got an unexpected keyword argument {min(unknown)!r}")
    if framed:
        return from_sheet(from_frame(data), columns, words, margins)[0]
    details: dict[str, Any] = {role: columns.get(role) for role in roles}
    if isinstance(data, Games):
        return parts.with_details(data, **details)
    if second is None:
        weights = details.pop("weights")
        entries = data if isinstance(data, Observations) else from_matrix(data, weights)
        return parts.with_details(from_matrix_entries(entries, margins)[0], **details)

    players, a, b = parts.joined(ids.factorize(data, "first player's"), ids.factorize(second, "second player's"))

    def numbers(role: str) -> Array:
        return vectors.numbers(columns.get(role), len(a), role, parts.game)

    if "score_a" in columns or "score_b" in columns:
        outcome = numbers("score_a") - numbers("score_b")
        outcome = outcome if margins else (np.sign(outcome) + 1) / 2
    elif margins:
        outcome = numbers("outcome")
    else:
        outcome = (
            np.ones(len(a))
            if columns.get("outcome") is None
            else parts.outcomes(columns["outcome"], (players, a, b), words, parts.game)
        )
    return parts.with_details(Games(players, a, b, outcome, margins=bool(margins)), **details)
