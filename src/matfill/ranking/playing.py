"""From the games that a user gives to those that a fit takes."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.connectivity import connected_players
from matfill.errors import InputError, count, show, some
from matfill.ranking.covariates import EXTRA_PLAYER, HOME, Covariate, check_covariates
from matfill.ranking.games import Games

_ONE_SIDED = 20  # wins in a row of the favoured side, which chance does not explain


def drawn(games: Games) -> Array:
    return games.outcome == (0 if games.margins else 0.5)


def playable(given: Games, ties: str, unfinished: str) -> tuple[Games, Games, list[str]]:
    """The real games, those of them that are to be fitted, and notes on the difference."""
    played, games, notes = _races(given, unfinished) if given.kind == "races" else _matches(given, ties)
    covariates = list(games.covariates)
    sizes = [np.count_nonzero(side >= 0, axis=1) if side.ndim == 2 else np.ones(1) for side in (games.a, games.b)]
    extra = sizes[0] - (sizes[0].min() if games.kind == "races" else sizes[1])
    if extra.any():  # scores are relative to the average player, whose own worth then matters
        covariates.append(Covariate(EXTRA_PLAYER, (sizes[0] - sizes[1]).astype(float)))
    home = games.home if games.home is not None and games.home.any() else None
    games = replace(games, home=home, covariates=tuple(covariates))
    check_covariates(games.terms)
    _check_sides(games)
    return played, games, notes


def _check_sides(games: Games) -> None:
    """If the winner is always listed first, whatever always favours the first side would explain every game."""
    if games.kind == "races" or games.margins or not (games.outcome == 1).all():
        return
    for each in games.terms:
        sign = np.sign(each.values) if each.levels is None else np.ones(len(games))
        if each.name != EXTRA_PLAYER and abs(sign.sum()) == np.count_nonzero(sign) >= _ONE_SIDED:
            found = "`home=`" if each.name == HOME else f"the covariate {show(each.name)}"
            raise InputError(
                f"the first side won every game, so {found} would explain all the results and leave nothing to the "
                "scores. With the winner first, give a number that changes its sign with the sides, such as 1 if the "
                "winner was at home and -1 if the loser was. For a board for each kind of game, use `category=`"
            )


def _matches(given: Games, ties: str) -> tuple[Games, Games, list[str]]:
    own = np.zeros(len(given), bool)
    for players in given.sides[0].T:
        own |= (players[:, None] == given.sides[1]).any(axis=1) & (players >= 0)
    usable = ~own if given.weight is None else ~own & (given.weight > 0)
    played = given if usable.all() else given.take(usable)
    games = played.take(~drawn(played)) if ties == "drop" and given.counted else played
    if not len(games):
        raise InputError("there are no games between two different players" + " that were not drawn" * (ties == "drop"))
    notes = []
    if dropped := round(given.weights[own].sum()):
        notes.append(f"dropped {count(dropped, 'game')} of a player against itself")
    if not given.margins and given.counted and (draws := round(played.weights[drawn(played)].sum())):
        notes.append(f"{count(draws, 'draw')}: " + ("each counts as half a win" if ties == "half" else "left out"))
    return played, games, notes


def _races(given: Games, unfinished: str) -> tuple[Games, Games, list[str]]:
    """Sorted by race and position. A race has its entrants' mean weight, and their latest time."""
    assert given.contest is not None
    order = np.lexsort((*given.a.T, given.outcome, given.contest))
    played = given.take(order[given.weights[order] > 0])
    out = np.isinf(played.outcome)
    games = played.take(~out) if unfinished == "drop" else played
    assert games.contest is not None
    _, opens, race, sizes = np.unique(games.contest, return_index=True, return_inverse=True, return_counts=True)
    ordered = games.outcome[opens] < games.outcome[opens + sizes - 1]
    if not ordered.any():
        raise InputError("no race has two entrants in different positions")
    if (category := games.category) and (mixed := category.values != category.values[opens][race]).any():
        assert category.levels is not None
        both = category.levels[category.values[[opens[race[mixed.argmax()]], mixed.argmax()]]]
        raise InputError(f"the entrants of a race must share their `category=`, but one race has {some(both)}")
    games = replace(
        games,
        weight=None if games.weight is None else (np.bincount(race, games.weight) / sizes)[race],
        time=None if games.time is None else np.maximum.reduceat(games.time, opens)[race],
    ).take(ordered[race])
    rule = "behind those who did" if unfinished == "last" else "left out"
    notes = [f"{count(int(out.sum()), 'entrant')} did not finish: {rule}"] * bool(out.any())
    notes += [f"dropped {count(int((~ordered).sum()), 'race')} without an order"] * (not ordered.all())
    return played, games, notes


def appearances(games: Games) -> Array:
    """How many games each player has played."""
    n, weight = len(games.players), games.weight
    counts = [np.bincount(who, None if weight is None else weight[lines], n) for who, lines, _ in games.appearances()]
    return np.sum(counts, axis=0)


def contests(games: Games) -> float:
    """The number of games or races."""
    return float(games.weights.sum() if games.contest is None else len(np.unique(games.contest)))


def newcomer_shares(games: Array) -> Array:
    """How much an unseen player is expected to be like each of those with these numbers of games.

    It is most like those who played least, who only just escaped being unseen too.
    """
    share = (games > 0) / np.sqrt(np.maximum(games, 1))  # at 1 / games, a few one-off players would decide
    return share / share.sum()


def last_played(games: Games) -> Array | None:
    if games.time is None:
        return None
    last = np.full(len(games.players), games.time.min())
    ticks = np.int64 if games.time.dtype.kind == "M" else games.time.dtype  # ufunc.at is slow on datetimes
    for who, lines, _ in games.appearances():
        np.maximum.at(last.view(ticks), who, games.time.view(ticks)[lines])
    return last


def leagues(games: Games) -> Array:
    """The group of each player. Two players are in one if a chain of games or races joins them."""
    leader = games.sides[0].max(axis=1)
    if games.contest is not None:
        leader = leader[np.searchsorted(games.contest, games.contest)]
    links = [(who, leader[lines]) for who, lines, _ in games.appearances()][games.kind == "pairs" :]
    first, second = map(np.concatenate, zip(*links, strict=True))
    return connected_players(first, second, len(games.players))


def centred(values: Array, league: Array) -> Array:
    """Less the mean of each league, along the first axis."""
    if not league.any():
        return values - values.mean(axis=0)
    means = np.zeros((league.max() + 1, *values.shape[1:]))
    np.add.at(means, league, values)
    return values - (means.T / np.maximum(np.bincount(league), 1)).T[league]
