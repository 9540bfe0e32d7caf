"""How much each game should count: less if it is old, or one of a group that votes alike."""

from collections.abc import Callable

import numpy as np

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.errors import InputError
from matfill.ranking.games import Games
from matfill.ranking.scoring import Fit

Refit = Callable[[Games], Fit]
_LATEST = 0.1  # the share of the games on which a half-life is chosen; more would reach too far into the past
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


def _ages(games: Games) -> Array:
    """From the latest game, in days if the times are dates."""
    assert games.time is not None
    return (games.time.max() - games.time) / (np.timedelta64(1, "D") if games.time.dtype.kind == "M" else 1)


def faded(games: Games, half_life: float) -> Games:
    """As they count at the time of the latest."""
    return games if half_life == np.inf else games.discounted(np.maximum(0.5 ** (_ages(games) / half_life), 1e-9))


def split_in_time(games: Games) -> tuple[Games, Games] | None:
    """The earlier games and the latest, if there are enough of both."""
    age = _ages(games)
    latest = age <= np.quantile(age, _LATEST)
    return None if latest.all() or latest.sum() < _FEWEST_LATEST else (games.take(~latest), games.take(latest))


def _learn_half_life(games: Games, fit: Refit) -> float:
    """The one under which the earlier games best predict the latest."""
    if not (parts := split_in_time(games)):
        return np.inf
    (train, test), ages = parts, np.unique(_ages(games))
    candidates = ages[-1] * _FALL ** np.arange(_CANDIDATES)
    plain = best = fit(train).losses(test)
    chosen, worse = np.inf, 0
    for half_life in candidates[candidates >= _SHORTEST * np.median(np.diff(ages))]:
        losses = fit(faded(train, half_life)).losses(test)
        worse = 0 if losses.sum() < best.sum() else worse + 1
        if not worse:
            best, chosen = losses, float(half_life)
        elif worse == _PATIENCE:
            break
    return chosen if clear_gain(plain - best) else np.inf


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


def weigh(games: Games, half_life: float | None, fit: Refit) -> tuple[Games, float, list[str]]:
    """The games with their discounts for groups, the half-life by which they are yet to fade, and what was done."""
    notes = []
    if half_life is not None and (games.time is None or not half_life > 0):
        raise InputError("`half_life=` is a positive number, and needs `time=`")
    if games.group is not None:
        share, correlation = _within_groups(games, fit(games))
        notes.append(
            f"games in one group correlate by {correlation:.2f}, so each counts as {share.mean():.2f} of a game"
        )
        games = games.discounted(share)
    if games.time is not None:
        dated = games.time.dtype.kind == "M"
        half_life = _learn_half_life(games, fit) if half_life is None else half_life
        in_years = dated and half_life > _IN_YEARS
        span = (
            f"{half_life / 365.25:.1f} years"
            if in_years
            else f"{half_life:.3g}" + (" days" if dated else " units of time")
        )
        notes.append(
            f"a game counts half after {span}" if half_life < np.inf else "old games count as much as new ones"
        )
    return games, half_life or np.inf, notes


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
