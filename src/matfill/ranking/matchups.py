"""Who counters whom: reading a ranking's cyclic part."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.engine.workers import spans
from matfill.ranking.standings import Standings
from matfill.theory.spectrum import spectrum

_CYCLE_FIELD, _COUNTER_FIELD = 300, 500  # players that are searched, to bound the time: triples grow as the cube
_BATCH = 500  # players whose counters are sought at a time, to bound the memory
_SURE = 0.9  # the probability that a counter's edge is positive; lower lists chance, and higher lists few


def field(ranking: Standings, size: int) -> Array:
    """The players with most games. Searches over pairs and triples keep to these."""
    return np.sort(np.argsort(-ranking.games, kind="stable")[:size])


def grid(ranking: Standings, first: Array, second: Array) -> tuple[Array, Array]:
    """The logit or margin of each of `first` against each of `second`, and its deviation: infinite between groups."""
    a, b = np.repeat(first, len(second)), np.tile(second, len(first))
    model = ranking._posterior
    unsure = model.variance_at(a, b) + (0 if model.likelihood.learns_noise else model.noise_at(a, b))
    deviation = np.where((ranking.league[a] == ranking.league[b]) & (a != b), np.sqrt(unsure) + 1e-300, np.inf)
    return model.estimate_at(a, b).reshape(len(first), -1), deviation.reshape(len(first), -1)


def cycles(ranking: Standings, n: int, level: float) -> pd.DataFrame:
    from scipy.special import ndtr

    players = field(ranking, _CYCLE_FIELD if ranking.rank else 1)
    mean, deviation = grid(ranking, players, players)
    unsure = ndtr(-mean / deviation)
    found = [np.zeros((0, 5))]
    for a in range(len(players)):  # as the first of its triple
        b, c = (a + 1 + np.flatnonzero(each[a + 1 :] < 1 - level) for each in (unsure[a], unsure[:, a]))
        support = 1 - unsure[a, b, None] - unsure[np.ix_(b, c)] - unsure[c, a]
        strength = np.minimum(np.minimum(mean[a, b, None], mean[np.ix_(b, c)]), mean[c, a])
        i, j = np.nonzero(support >= level)
        best = np.argsort(-strength[i, j], kind="stable")[:n]
        i, j = i[best], j[best]
        found.append(np.column_stack([np.full(len(i), a), b[i], c[j], strength[i, j], support[i, j]]))
    triples = np.concatenate(found)
    triples = triples[np.argsort(-triples[:, 3], kind="stable")[:n]]
    slots = dict(zip("abc", players[triples[:, :3].astype(int)].T, strict=True))
    chances = {f"{x}_beats_{y}": ranking._chance_at(slots[x], slots[y]) for x, y in ("ab", "bc", "ca")}
    return pd.DataFrame(
        {**{name: ranking.players[each] for name, each in slots.items()}, **chances, "support": triples[:, 4]}
    )


def counters(ranking: Standings, players: Array, n: int) -> pd.DataFrame:
    """An opponent counts if its edge over what the scores say is positive with probability `_SURE`."""
    rivals, found = field(ranking, _COUNTER_FIELD), [np.zeros((3, 0))]
    for part in spans(len(players), _BATCH) if ranking.rank and len(players) else []:
        mean, deviation = grid(ranking, players[part], rivals)
        edge = ranking.scores[players[part], None] - ranking.scores[rivals] - mean
        surely = np.where(edge > NormalDist().inv_cdf(_SURE) * deviation, -mean, -np.inf)
        best = np.argsort(-surely, axis=1, kind="stable")[:, :n]
        i, place = np.nonzero(np.take_along_axis(surely, best, axis=1) > -np.inf)
        found.append(np.array([players[part][i], rivals[best[i, place]], edge[i, best[i, place]]]))
    own, rival, edge = np.concatenate(found, axis=1)
    own, rival = own.astype(int), rival.astype(int)
    names = {"player": ranking.players[own], "counter": ranking.players[rival]}
    return pd.DataFrame({**names, "counter_wins": ranking._chance_at(rival, own), "edge": edge})


def cyclic_plane(ranking: Standings, players: Array) -> Array:
    """Coordinates (u, v) in the leading plane: a's edge over b there is u_a v_b - v_a u_b."""
    x, y = (factor[players] - factor[players].mean(axis=0) for factor in ranking.model.factors)
    found = spectrum((x, y))
    return np.column_stack([found.left[:, 0], found.right[:, 0]]) * np.sqrt(found.values[0])
