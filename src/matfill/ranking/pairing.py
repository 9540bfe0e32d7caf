"""From games to the entries of a skew-symmetric matrix."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.data.observations import Observations
from matfill.ranking.games import Games

_UNCOUNTED = 1000.0  # games that a rate is taken to rest on; the fit learns how far cells really scatter
_COUNTED_CELLS = 4  # possible cells for each game, up to which counting into a full table replaces a sort


@dataclass(frozen=True)
class PairResults:
    """What each pair, at each venue, did: with a < b, so that the order within a game cannot matter."""

    a: Array
    b: Array
    value: Array
    weight: Array
    home: Array | None

    @classmethod
    def of(cls, games: Games) -> "PairResults":
        swap = games.a > games.b
        a, b = np.minimum(games.a, games.b), np.maximum(games.a, games.b)
        value = np.where(swap, -games.outcome if games.margins else 1 - games.outcome, games.outcome)
        home = None if games.home is None or not games.home.any() else np.where(swap, -games.home, games.home) + 0.0
        weight, n = games.weights * (1 if games.counted else _UNCOUNTED), len(games.players)
        if games.margins:  # their scatter within a pair is what tells the noise
            order = np.lexsort((weight, value, a if home is None else home, b, a))
            return cls(a[order], b[order], value[order], weight[order], None if home is None else home[order])
        venues, venue = (np.zeros(1), 0) if home is None else np.unique(home, return_inverse=True)
        keys = cell_keys(a, b, n) * len(venues) + venue
        if n * n * len(venues) <= _COUNTED_CELLS * len(keys):
            cells = np.flatnonzero(np.bincount(keys))
            total, wins = np.bincount(keys, weight)[cells], np.bincount(keys, weight * value)[cells]
        else:
            cells, codes = np.unique(keys, return_inverse=True)
            total, wins = np.bincount(codes, weight), np.bincount(codes, weight * value)
        cells, venue = np.divmod(cells, len(venues))
        a, b = (each.astype(np.int32) for each in np.divmod(cells, n))
        return cls(a, b, np.clip(wins / total, 0, 1), total, None if home is None else venues[venue])

    def entries(self, games: Games) -> tuple[Observations, Array | None]:
        """Both triangles, and each entry's home advantage."""
        value = np.concatenate([self.value, -self.value if games.margins else 1 - self.value])
        cells = np.concatenate([self.a, self.b]), np.concatenate([self.b, self.a])
        observations = Observations.from_codes(*cells, value, np.tile(self.weight, 2), (games.players, games.players))
        return observations, None if self.home is None else np.concatenate([self.home, -self.home])
