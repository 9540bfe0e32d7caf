"""Growing a map outwards from a part that is sound. It is slower than shortest paths, but no shape misleads it."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.geometry.adjustment import Layout, adjust
from matfill.geometry.multilateration import Stars
from matfill.geometry.network import Network, norms
from matfill.geometry.noise import Noise

_TIE = 6.0  # of chi-squared, within which the links do not decide between two positions
ROUGH_NOISE = 0.003  # where a typical link is 1. A growing map is rougher than that, even if the links are exact
_RIM = 4  # the latest waves, which are adjusted after each wave
_GROWN = 1.5  # the factor by which the map grows between adjustments of the whole


def grow(network: Network, points: Array, placed: Array, noise: Noise) -> Array:
    """`points`, with all that are linked to the `placed` ones put anew, in waves: those with most such links first."""
    points, placed, neighbours = points.copy(), placed.copy(), network.graph.astype(bool).astype(np.int32)
    counts, waves, adjusted = neighbours @ placed.astype(np.int32), [], placed.sum()
    while most := np.max(counts, where=~placed, initial=0):
        enough = max(min(most, 2 * points.shape[1] + 2), most // 2)
        wave = np.flatnonzero(~placed & (counts >= enough))
        points[wave] = _positions(network, points, placed, wave, noise)
        placed[wave] = True
        counts += np.bincount(neighbours[wave].indices, minlength=network.size)
        waves.append(wave)
        whole = placed.sum() > _GROWN * adjusted
        moving = np.flatnonzero(placed) if whole else np.concatenate(waves[-_RIM:])
        found = _relax(network, points, placed, moving, noise, 3 if whole else 1)
        if whole:
            noise, adjusted = found, placed.sum()
    return points


def _rough(noise: Noise) -> Noise:
    return replace(noise, scale=max(noise.scale, ROUGH_NOISE))


def _positions(network: Network, points: Array, placed: Array, wave: Array, noise: Noise) -> Array:
    """In a tie, a point goes outwards: among its neighbours' neighbours, it would have had links to them too."""
    stars = Stars(network, points, wave, placed)
    deviation = _rough(noise).deviation(network.length[stars.links]) / np.sqrt(network.weight[stars.links])
    found = np.array([stars.settled(guess, deviation) for guess in stars.guesses()])
    cost = np.array([stars.cost(each, deviation) for each in found])
    near, at = np.unique(stars.others, return_inverse=True)
    beyond = network.graph[near].astype(bool)
    sums, numbers = beyond @ (points * placed[:, None]) + points[near], beyond @ placed.astype(float) + 1
    inside = stars.total(sums[at]) / stars.total(numbers[at])[:, None]
    best = np.where(cost < cost.min(axis=0) + _TIE, norms(found - inside), -1).argmax(axis=0)
    return found[best, np.arange(len(wave))]


def _relax(network: Network, points: Array, placed: Array, moving: Array, noise: Noise, steps: int) -> Noise:
    """Adjusts the `moving` ones of `points` in place."""
    members, part = network.part(np.unique(Stars(network, points, moving, placed).links))
    layout = adjust(Layout(part, points[members], np.isin(members, moving), _rough(noise)), 0, steps)
    points[members] = layout.points
    return layout.noise
