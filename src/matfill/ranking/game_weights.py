"""How much each game should count: less if it is old, or one of a group that votes alike."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.errors import InputError
from matfill.likelihoods.bernoulli import moderation
from matfill.likelihoods.transforms import expit
from matfill.model.model import Model
from matfill.ranking.games import Games

Refit = Callable[..., Model]  # (games, changes to the plan)
_LATEST = 0.1  # the share of the games on which a half-life is chosen; more would reach too far into the past
_FEWEST_LATEST = 10  # games; with fewer, chance would choose
# Half-lives fall from the games' whole span by this factor, this many times, or until this many in a row do worse.
# Each costs a fit.
_FALL, _CANDIDATES, _PATIENCE = 0.6, 14, 3
_FOLDS = 3  # of the groups, to test a cyclic part. Each costs two fits
_IN_YEARS = 730  # days from which a half-life is told in years


def _expected(model: Model, games: Games) -> Array:
    estimate = model._posterior.estimate_at(games.a, games.b) + (
        0 if games.home is None else model.info.effect[0] * games.home
    )
    return (
        estimate
        if games.margins
        else expit(estimate * moderation(model._posterior.deviation_at(games.a, games.b) ** 2))
    )


def _losses(model: Model, games: Games) -> Array:
    expected, y = _expected(model, games), games.outcome
    if games.margins:
        return games.weights * (y - expected) ** 2
    p = np.clip(expected, 1e-9, 1 - 1e-9)
    return -games.weights * (y * np.log(p) + (1 - y) * np.log1p(-p))


def _clear_gain(gains: Array) -> bool:
    """Whether independent gains add up to more than a standard error."""
    return bool(gains.sum() > gains.std() * np.sqrt(len(gains)))


def _aged(games: Games, age: Array, half_life: float) -> Games:
    return replace(games, weight=games.weights * np.maximum(0.5 ** ((age - age.min()) / half_life), 1e-9))


def _learn_half_life(games: Games, age: Array, fit: Refit) -> float:
    """The one under which the earlier games best predict the latest."""
    latest = age <= np.quantile(age, _LATEST)
    if latest.all() or latest.sum() < _FEWEST_LATEST:
        return np.inf
    train, test = games.take(~latest), games.take(latest)
    plain = best = _losses(fit(train, rank=0), test)
    chosen, worse = np.inf, 0
    for half_life in age.max() * _FALL ** np.arange(_CANDIDATES):
        losses = _losses(fit(_aged(train, age[~latest], half_life), rank=0), test)
        worse = 0 if losses.sum() < best.sum() else worse + 1
        if not worse:
            best, chosen = losses, float(half_life)
        elif worse == _PATIENCE:
            break
    return chosen if _clear_gain(plain - best) else np.inf


def _within_groups(games: Games, model: Model) -> tuple[Array, float]:
    """Each game's share of its weight, and the correlation within groups that sets it.

    The design effect is how much more the score equations vary by group than they would for independent games.
    """
    assert games.group is not None
    n, weights = len(games.players), games.weights
    residual = games.outcome - _expected(model, games)
    # A player's games within a group are the ones whose errors add up in its score.
    _, cell = np.unique(cell_keys(np.tile(games.group, 2), np.concatenate([games.a, games.b]), n), return_inverse=True)
    residual, weights = np.concatenate([residual, -residual]), np.tile(weights, 2)
    size, squares = np.bincount(cell, weights), weights @ residual**2
    pairs = size @ size - weights.sum()
    correlation = (
        (np.sum(np.bincount(cell, weights * residual) ** 2) - squares) / (pairs * squares / weights.sum())
        if pairs > 0 < squares
        else 0
    )
    correlation = float(np.clip(correlation, 0, 1))
    return 1 / (1 + correlation * np.maximum(size[cell].reshape(2, -1).mean(axis=0) - 1, 0)), correlation


def weigh(games: Games, half_life: float | None, fit: Refit) -> tuple[Games, float, list[str]]:
    """The games with their final weights, the half-life, and what was done."""
    notes = []
    if half_life is not None and (games.time is None or not half_life > 0):
        raise InputError("`half_life=` is a positive number, and needs `time=`")
    if games.group is not None:
        share, correlation = _within_groups(games, fit(games, rank=0))
        notes.append(
            f"games in one group correlate by {correlation:.2f}, so each counts as {share.mean():.2f} of a game"
        )
        games = replace(games, weight=games.weights * share)
    if games.time is not None:
        dated = games.time.dtype.kind == "M"
        age = (games.time.max() - games.time) / (np.timedelta64(1, "D") if dated else 1)
        half_life = _learn_half_life(games, age, fit) if half_life is None else half_life
        games = _aged(games, age, half_life)
        in_years = dated and half_life > _IN_YEARS
        span = f"{half_life / 365.25:.1f} years" if in_years else f"{half_life:.3g}" + " days" * dated
        notes.append(
            f"a game counts half after {span}" if half_life < np.inf else "old games count as much as new ones"
        )
    return games, half_life or np.inf, notes


def cycles_hold_up(games: Games, fit: Refit, seed: int) -> bool:
    """Whether a cyclic part predicts the games of held-out groups better than scores alone."""
    assert games.group is not None
    groups = games.group.max() + 1
    if groups < 2 * _FOLDS:
        return True
    fold, gains = (np.random.default_rng(seed).permutation(groups) % _FOLDS)[games.group], np.zeros(groups)
    for held in (fold == each for each in np.unique(fold)):
        train, test = games.take(~held), games.take(held)
        gains += np.bincount(games.group[held], _losses(fit(train, rank=0), test) - _losses(fit(train), test), groups)
    return _clear_gain(gains)
