"""How much each game should count: less if it is old, or one of a group that votes alike."""

from collections.abc import Callable

import numpy as np

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.ranking.games import Games
from matfill.ranking.scoring import Fit

Refit = Callable[[Games], Fit]
# A forecast reaches over the latest games, until each who plays in them has had about this many, which is a season or
# less in most sports. A longer one would favour long memories, and so make today's board stale. It never takes more
# than this share of all games.
_HORIZON, _LATEST = 10, 0.1
# Forecasts go back in time until they cover this many games, kept between these shares of all. One alone would mostly
# tell how much its own season changed.
_ENOUGH, _SHARES = 5000, np.array([0.02, 1 / 3])
_ORIGINS, _REFITTED = 12, 200_000  # the most forecasts, and the most games in all of their fits
_FEWEST_LATEST = 10  # games; with fewer, chance would choose
# Half-lives fall from the games' whole span by this factor, this many times, or until this many in a row do worse.
# Each costs a fit.
_FALL, _CANDIDATES, _PATIENCE = 0.6, 14, 3
# The shortest half-life, in steps between two times. With a shorter one, the first games of a new season would wipe
# out all earlier seasons.
_SHORTEST = 1 / 3
_FOLDS = 3  # of the groups, to test a cyclic part. Each costs two fits
_IN_YEARS = 730  # days from which a half-life is told in years


def clear_gain(gains: Array) -> bool:
    """Whether independent gains add up to more than a standard error."""
    return bool(gains.sum() > gains.std() * np.sqrt(len(gains)))


def _in_days(spans: Array) -> Array:
    """If they are between dates."""
    return spans / (np.timedelta64(1, "D") if spans.dtype.kind == "m" else 1)


def _ages(games: Games) -> Array:
    assert games.time is not None
    return _in_days(games.time.max() - games.time)


def fading(games: Games, half_life: float) -> Array | None:
    """What is left of each game's weight at the time of the latest."""
    return None if half_life == np.inf else np.maximum(0.5 ** (_ages(games) / half_life), 1e-9)


def faded(games: Games, half_life: float) -> Games:
    share = fading(games, half_life)
    return games if share is None else games.discounted(share)


def horizon(games: Games) -> int:
    """How many games to forecast at once: the latest, until their players appear `_HORIZON` times on average."""
    assert games.time is not None
    who = np.hstack(games.sides)[np.argsort(games.time, kind="stable")[::-1][: int(_LATEST * len(games)) + 1]]
    players, first = np.unique(who, return_index=True)
    active = np.bincount(first[players >= 0] // who.shape[1], minlength=len(who)).cumsum()
    reached = np.count_nonzero(who >= 0, axis=1).cumsum() >= _HORIZON * active
    return int(reached.argmax()) + 1 if reached.any() else len(games)


def most_origins(games: Games) -> int:
    """How many fits to these games can be afforded for forecasts."""
    return int(np.clip(_REFITTED // len(games), 1, _ORIGINS))


def origins(games: Games) -> list[tuple[Games, Games]]:
    """The earlier games and the latest; then the same among those earlier ones, and so on. It needs times."""
    if games.time is None:
        return []
    found: list[tuple[Games, Games]] = []
    most, enough = most_origins(games), np.clip(_ENOUGH, *_SHARES * len(games))
    step = max(horizon(games), enough / most)
    while len(found) < most and sum(len(test) for _, test in found) < enough:
        age = _ages(games)
        latest = age <= np.quantile(age, min(_LATEST, step / len(games)))
        if latest.all() or latest.sum() < _FEWEST_LATEST:
            break
        found.append((games.take(~latest), games.take(latest)))
        games = found[-1][0]
    return found


def learn_half_life(games: Games, losses: Callable[[float], Array]) -> tuple[float, Array]:
    """The one that gives the least sum of some independent `losses` of forecasts, and those losses."""
    assert games.time is not None
    plain = best = losses(np.inf)
    steps = _in_days(np.diff(np.unique(games.time)))
    candidates, chosen, worse = steps.sum() * _FALL ** np.arange(_CANDIDATES), np.inf, 0
    for half_life in candidates[candidates >= _SHORTEST * np.median(steps)]:
        found = losses(half_life)
        worse = 0 if found.sum() < best.sum() else worse + 1
        if not worse:
            best, chosen = found, float(half_life)
        elif worse == _PATIENCE:
            break
    return (chosen, best) if clear_gain(plain - best) else (np.inf, plain)


def half_life_in_words(games: Games, half_life: float) -> list[str]:
    if games.time is None:
        return []
    dated = games.time.dtype.kind == "M"
    span = f"{half_life:.3g} " + ("days" if dated else "units of time")
    span = f"{half_life / 365.25:.1f} years" if dated and half_life > _IN_YEARS else span
    return [f"a game counts half after {span}" if half_life < np.inf else "old games count as much as new ones"]


def _within_groups(games: Games, fit: Fit) -> tuple[Array, float]:
    """Each game's share of its weight, and the correlation within groups that sets it.

    The design effect is how much more the score equations vary by group than they would for independent games.
    """
    assert games.group is not None
    slope, places = fit.scoring.measure(games).expand(*fit.solution.moments).slope, games.appearances()
    line = np.concatenate([np.arange(len(games))[lines] for _, lines, _ in places])
    residual = np.concatenate([sign * (slope / games.weights)[lines] for _, lines, sign in places])
    # A player's games within a group are the ones whose errors add up in its score.
    players = np.concatenate([who for who, _, _ in places])
    _, cell = np.unique(cell_keys(games.group[line], players, len(games.players)), return_inverse=True)
    weights = games.weights[line]
    size, squares = np.bincount(cell, weights), weights @ residual**2
    pairs = size @ size - weights.sum()
    correlation = (
        (np.sum(np.bincount(cell, weights * residual) ** 2) - squares) / (pairs * squares / weights.sum())
        if pairs > 0 < squares
        else 0
    )
    correlation, unit = (
        float(np.clip(correlation, 0, 1)),
        np.arange(len(games)) if games.contest is None else games.contest,
    )
    typical = np.bincount(unit[line], size[cell])[unit] / np.bincount(unit[line])[unit]
    return 1 / (1 + correlation * np.maximum(typical - 1, 0)), correlation


def by_groups(games: Games, fit: Refit) -> tuple[Games, list[str]]:
    """The games with their discounts for groups, and what was done."""
    if games.group is None:
        return games, []
    share, correlation = _within_groups(games, fit(games))
    note = f"games in one group correlate by {correlation:.2f}, so each counts as {share.mean():.2f} of a game"
    return games.discounted(share), [note]


def cycles_hold_up(games: Games, fit: Refit, add_cycles: Callable[[Games, Fit], Fit], seed: int) -> bool:
    """Whether a cyclic part predicts the games of held-out groups better than scores alone."""
    assert games.group is not None
    groups = games.group.max() + 1
    if groups < 2 * _FOLDS:
        return True
    fold, gains = (np.random.default_rng(seed).permutation(groups) % _FOLDS)[games.group], np.zeros(groups)
    for held in (fold == each for each in np.unique(fold)):
        train, test = games.take(~held), games.take(held)
        plain = fit(train)
        gains += np.bincount(games.group[held], plain.losses(test) - add_cycles(train, plain).losses(test), groups)
    return clear_gain(gains)
