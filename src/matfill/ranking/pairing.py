"""Pooling the games of each pair of players."""

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.data.ids import cell_keys, renumbered
from matfill.ranking.games import Games

_COUNTED_CELLS = 4  # possible cells for each game, up to which counting into a full table replaces a sort


def _numbered(keys: Array, possible: int) -> Pair:
    """The distinct keys in order, and each key's place among them."""
    distinct, place = (
        renumbered(keys, possible) if possible <= _COUNTED_CELLS * len(keys) else np.unique(keys, return_inverse=True)
    )
    return distinct, place.astype(np.intp, copy=False)  # which `bincount` would otherwise convert each time


def _keys(a: Array, b: Array, n: int) -> Array:
    return cell_keys(np.minimum(a, b), np.maximum(a, b), n)


def pairs_of(a: Array, b: Array, n: int) -> tuple[Array, Array, Array]:
    """The pairs who met, each with its lower position first, and the pair of each game."""
    cells, pair = _numbered(_keys(a, b, n), n * n)
    first, second = np.divmod(cells, n)
    return first.astype(np.int32), second.astype(np.int32), pair


def pooled(games: Games, step: float | None = None) -> Games:
    """A line for each pair at each venue, with a < b, where that loses nothing. Other games stay as they are.

    With a `step`, venues whose `home` rounds to one multiple of it are pooled, and get their mean.
    """
    if games.kind != "pairs" or games.covariates or games.margins:  # margins' scatter within a pair tells the noise
        return games
    n, weight, sign = len(games.players), games.evidence, 2.0 * (games.a < games.b) - 1
    keys, venues = _keys(games.a, games.b, n), 1
    if games.home is not None:
        rounded = sign * games.home if step is None else np.rint(sign * games.home / step)
        venue, distinct = pd.factorize(rounded + 0.0, sort=True)
        keys, venues = keys * len(distinct) + venue, len(distinct)
    cells, line = _numbered(keys, n * n * venues)
    total, signed, (a, b) = np.bincount(line, weight), weight * sign, np.divmod(cells // venues, n)
    share = np.clip(0.5 + np.bincount(line, signed * (games.outcome - 0.5)) / total, 0, 1)
    home = None if games.home is None else np.bincount(line, signed * games.home) / total
    return Games(games.players, a.astype(np.int32), b.astype(np.int32), share, total, home, counted=games.counted)
