"""`fit_ranking`: scores, coefficients and who counters whom, from games or races."""

import time as clock
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from matfill.data import ids
from matfill.engine.workers import Workers
from matfill.errors import InputError
from matfill.features.encoding import Sources, as_sources
from matfill.fitting.plan import Plan, make_plan
from matfill.likelihoods.columns import Columns
from matfill.progress import Report, reporting
from matfill.ranking import cycles, game_weights, races
from matfill.ranking.assemble import standings, with_draws
from matfill.ranking.boards import as_anchors
from matfill.ranking.categories import fit_categories
from matfill.ranking.fitter import Fitter, choose_by_forecasts
from matfill.ranking.games import Games
from matfill.ranking.measuring import likelihood_of
from matfill.ranking.playing import playable
from matfill.ranking.priors import Priors
from matfill.ranking.reading.forms import as_games
from matfill.ranking.result import Ranking
from matfill.ranking.scoring import Fit, Scoring, deviations, score_root
from matfill.ranking.timeline import Timeline
from matfill.structures.skew import SkewSymmetric


def fit_ranking(
    data: Any = None,
    second: Any = None,
    outcome: Any = None,
    /,
    *,
    words: Mapping[Any, float] | None = None,
    ties: str = "half",
    unfinished: str = "last",
    loss: str = "auto",
    anchor: Any = None,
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

    A team's score is the sum of its members'. Races follow the Plackett-Luce model. Neither has a cyclic part.

    Call it with the games' two players and, unless the first always won, the outcome: 1 if the first
    won, 0 if the second did, 0.5 for a draw, or words such as "left" and "tie". Or call it with one
    argument: a frame of games or races, `Games` from `read_games`, or a matrix of win rates, win counts or payoffs.

    Args:
        data, second, outcome: the games, in one of those forms.
        columns: `weights`, `home` (1 or True if the first player is at home, -1 if the second is), `time`,
            `groups` (games that share a group are not independent) and `category` (each gets a board of its own),
            each with one value for each game or one for all. `covariates` is a frame or a dict of numbers and labels.
            `score_a` and `score_b` may replace the outcome. With a frame, these name its columns, as do `a` and `b`
            (lists of columns for teams), `outcome`, `wins_a`, `wins_b`, `draws` and `neutral`; and for races
            `contest`, `player` and `position`. `members` is the text between the players of a team in one cell,
            `types` marks covariates as a "category" or a "number", and `ignore` lists columns that are not to be used.
        words: the meaning of your own outcome words, such as {"gagné": 1, "perdu": 0}.
        ties: "half" counts a draw as half a win, and "drop" leaves draws out.
        unfinished: in a race, "last" puts those who did not finish behind all who did, and "drop" leaves them out.
        anchor: (player, Elo rating), or a dict of several, which ties the Elo scale to them.
        loss: "squared" fits margins, or differences of scores, rather than who won.
        features: a table of the players' features.
        half_life: with `time`, the age at which a game counts half: in days if the times are dates.
            By default it is learned; infinity counts all games alike.
        rank, max_rank: of the cyclic part; even. `rank=0` is plain Bradley-Terry.
        penalty: minimise the summed loss + penalty |scores and components|^2 / 2, rather than learn a prior.
            With 0 and `rank=0`, the fit is a plain logistic regression.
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
    if unfinished not in ("last", "drop"):
        raise InputError(f"`unfinished=` is 'last' or 'drop', not {unfinished!r}")
    given = as_games(data, second, columns if outcome is None else {**columns, "outcome": outcome}, words, loss)
    ids.report_lookalikes(given.players, "player")
    anchors = as_anchors(anchor, given.players)
    played, games, notes = playable(given, ties, unfinished)
    sources = as_sources(features, games.players, "player", "features")
    with reporting(progress) as report, Workers(threads) as workers:
        plan = _plan(
            games, sources, rank, max_rank=max_rank, penalty=penalty, seed=seed, threads=threads, report=report
        )
        ranking = _ranking(Scoring(workers, penalty is not None), plan, games, played, half_life, ties)
    seconds, notes = clock.perf_counter() - started, [*notes, *ranking.info.notes]
    return replace(
        ranking, anchors=anchors, model=ranking.model._with(ranking._posterior, seconds=seconds, notes=tuple(notes))
    )


def _plan(games: Games, sources: Sources | None, rank: int | None, **options: Any) -> Plan:
    """The options, checked, as the fit of the cyclic part takes them."""
    if games.kind != "pairs" and rank:
        raise InputError(f"{games.kind} have no cyclic part; leave out `rank=`")
    SkewSymmetric().bind((2, 2), rank or 0)
    nobody = np.zeros(1, np.int32)
    plan = make_plan(
        cycles.entries_of(Games(games.players, nobody, nobody, np.full(1, 0.5))),
        structure=SkewSymmetric(),
        loss=likelihood_of(games),
        solver=cycles.SOLVER,
        features=(sources, sources),
        rank=rank if games.kind == "pairs" else 0,
        offsets=True,
        check=False,
        calibrate=False,
        **options,
    )
    return replace(plan, columns=replace(Columns.plain(), likelihood=plan.likelihood))  # cells are logits


def _ranking(scoring: Scoring, plan: Plan, games: Games, played: Games, half_life: float | None, ties: str) -> Ranking:
    """`played` are all real games, and `games` those to fit."""
    fitter = Fitter.of(scoring, plan, games)
    tuned = games.kind == "races" and not scoring.mode
    games = races.from_better_end(games, fitter.plain) if tuned else games
    unfaded, notes = game_weights.by_groups(games, fitter.plain)
    fitter, half_life, earlier = choose_by_forecasts(fitter, unfaded, half_life)
    notes += game_weights.half_life_in_words(games, half_life)
    games = game_weights.faded(unfaded, half_life)
    priors = Priors(games, fitter.field, plan.penalty)
    plain = fitter.plain(games, priors)
    fit = fitter.with_cycles(games, plain)
    found = fit.scoring.cycles
    tested = games.group is not None and plan.rank is None and found and found.model.rank
    if tested and not game_weights.cycles_hold_up(games, fitter.plain, fitter.with_cycles, plan.seed):
        fit, notes = plain, [*notes, "a cyclic part did not predict held-out groups, so there is none"]
    sharpness = races.sharpness(unfaded, half_life, earlier) if tuned else 1.0
    if games.backward:
        notes.append("places are given from the back, which explains the races better")
    if sharpness != 1:
        notes.append(f"forecasts multiply differences of scores by {sharpness:.2f}, which suited the latest races")
    plan.report("intervals", None)
    ranking = standings(fit, plain, fitter.field, priors, played, notes)
    return replace(
        with_draws(ranking, fit, games if ties == "half" else played),
        half_life=half_life,
        ties=ties,
        sharpness=sharpness,
        backward=games.backward,
        by_category=fit_categories(games, fit, ranking.league, half_life),
        timeline=_timeline(unfaded, fit, ranking),
    )


def _timeline(games: Games, fit: Fit, ranking: Ranking) -> Timeline | None:
    if games.time is None:
        return None
    n, added = len(games.players), np.zeros(len(games.players))
    if ranking.rank or not fit.scoring.mode:
        if_known = deviations(score_root(fit.errors().head(n), ranking.league))
        added = np.maximum(deviations(ranking.score_root) ** 2 - if_known**2, 0).astype(float)
    return Timeline(replace(games, group=None), *fit.solution.prior, fit.scoring.mode, bool(fit.scoring.cycles), added)
