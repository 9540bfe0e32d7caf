"""Games that are yet to be played, in a user's terms, as a ranking's slots."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.data import ids
from matfill.errors import InputError, count, warn
from matfill.frames import vectors
from matfill.ranking.covariates import EXTRA_PLAYER, HOME, Covariate
from matfill.ranking.games import game
from matfill.ranking.reading.lineups import as_teams
from matfill.ranking.standings import Standings
from matfill.ranking.views import categories_of


def _slots(ranking: Standings, given: Any) -> tuple[Array, pd.Index]:
    """A slot for each player, or a row of them, padded with -1, for each team. Also the unseen players."""
    side = ranking._posterior.sides[0]
    given = list(given) if isinstance(given, Iterator) else given
    teams = as_teams(given, tuples=ranking.kind != "pairs")
    if teams is None:
        slots = side.slots(given, "player")
        return slots, ids.as_index(given)[slots >= len(side.ids)]
    if ranking.kind == "pairs":
        raise InputError("this ranking was fitted to games of single players, so it cannot predict those of teams")
    present = teams.notna().to_numpy()
    if not present.any(axis=1).all():
        raise InputError(f"{game(int(present.any(axis=1).argmin()))}: a team has no player")
    members, slots = ids.as_index(teams.to_numpy(object)[present]), np.full(present.shape, -1)
    slots[present] = side.slots(members, "player")
    return slots, members[slots[present] >= len(side.ids)]


def _warn_of_priors(unseen: int, apart: int) -> None:
    causes = [count(unseen, "unseen player")] * bool(unseen)
    causes += [f"{count(apart, 'pair')} from groups that never met"] * bool(apart)
    if causes:
        warn(f"answered from the prior: {' and '.join(causes)}")


def _lines(slots: Array) -> Array:
    return slots[:, None] if slots.ndim == 1 else slots


def paired(ranking: Standings, a: Any, b: Any) -> Pair:
    (first, unseen), (second, more) = _slots(ranking, a), _slots(ranking, b)
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise InputError(f"players are paired in order, but there are {len(first)} and {len(second)}")
    size = len(second) if len(first) == 1 else len(first)
    first, second = (np.broadcast_to(_lines(each), (size, _lines(each).shape[1])) for each in (first, second))
    slots, n = np.hstack([first, second]), len(ranking.league)
    known, league = (slots >= 0) & (slots < n), ranking.league[np.clip(slots, 0, n - 1)]
    apart = np.where(known, league, n).min(axis=1) < np.where(known, league, -1).max(axis=1)
    _warn_of_priors(len({*unseen, *more}), int(apart.sum()))
    return (first[:, 0], second[:, 0]) if ranking.kind == "pairs" else (first, second)


def entrants(ranking: Standings, players: Any) -> Array:
    """A row of slots for each entrant of one race."""
    slots, unseen = _slots(ranking, players)
    _warn_of_priors(len(unseen.unique()), 0)
    return _lines(slots)


def shift(ranking: Standings, sides: Pair, home: Any, covariates: Any, category: Any) -> Array | float:
    """What the circumstances of each game add to its first side."""
    size, effects, (a, b) = len(sides[0]), ranking._effects, map(_lines, sides)
    extra = np.count_nonzero(a >= 0, axis=1) - np.count_nonzero(b >= 0, axis=1)
    terms = [Covariate(HOME, vectors.numbers(home, size, "home", game)), Covariate(EXTRA_PLAYER, extra)]
    if terms[0].values.any() and not effects.of(HOME)[1]:
        warn(
            "`home=` has no effect, since the fit was told of no home side; fit the ranking with `home=` or `neutral=`"
        )
    if b.shape[1] and extra.any() and not effects.of(EXTRA_PLAYER)[1]:
        raise InputError("the sides of every fitted game were of one size, so what an extra player is worth is unknown")
    if covariates is not None:
        terms += effects.read(covariates, size)
    total = effects.shift(terms)
    if category is not None:
        categories = categories_of(ranking)
        own = categories.locate(vectors.per_game(category, size, "category"))
        for side, sign in (a, 1), (b, -1):
            total = total + sign * sum(categories.changes(own, each, len(ranking.league)) for each in side.T)
    return total
