"""Which points the distances pin down, and how far the others could be from where they were put.

In d dimensions, a point is pinned by links to d + 1 pinned points. With d it can be mirrored, and with fewer it can
swing. The same goes for a group of points, whose links must also be redundant (Hendrickson, 1992).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.geometry.adjustment import Layout
from matfill.geometry.multilateration import rivals
from matfill.geometry.network import components, graph, groups, norms
from matfill.geometry.noise import kept_weight
from matfill.geometry.stiffness import Stiffness

_HOLDS = 0.1  # a link with less of its weight is a gross error, and holds nothing
_UNSTRESSED = 1e-4  # of a random load of size 1, the stress that is left in a link which no other link checks
# A second position makes a point ambiguous if it costs less than the first number, for odds of 1 to 20, and lies beyond
# the second, which is four deviations.
_RIVAL, _APART = 6.0, 16.0
_TOGETHER, _RARE = 0.5, 0.3  # typical links apart; if near pairs were measured, under this share of those are unlinked
_MOST_SEARCHED = 3  # dimensions, beyond which a search for the nearest points is slow, and a map has room enough


def _adjacency(layout: Layout, links: Array) -> Any:
    network = layout.network
    return graph(network.size, network.first[links], network.second[links], np.ones(links.sum(), bool)).astype(np.int32)


def _redundant(layout: Layout, links: Array, rng: np.random.Generator) -> Any:
    """The adjacency of the links that can carry a stress, among points that keep enough of those."""
    stiffness = Stiffness(layout.network, layout.points, links.astype(float), layout.free)
    load = rng.standard_normal((len(links), 2))
    stress = load - stiffness.jacobian @ stiffness.solve(load, _UNSTRESSED / 1000)
    links = links & (np.abs(stress).max(axis=1) > _UNSTRESSED)
    while True:
        adjacency = _adjacency(layout, links)
        held = (np.diff(adjacency.indptr) > layout.dimension) | ~layout.free
        if (kept := links & held[layout.network.first] & held[layout.network.second]).sum() == links.sum():
            return adjacency
        links = kept


def _seed(adjacency: Any, dimension: int) -> Array:
    """The point with most neighbours and `dimension` of those, which are each other's too if they can be."""
    degree, seed = np.diff(adjacency.indptr), np.zeros(adjacency.shape[0], bool)
    for _ in range(dimension + 1):
        shared = adjacency @ seed.astype(np.int32)
        if seed.any() and not shared[~seed].any():
            break
        seed[np.where(seed, -1, shared * len(degree) + degree).argmax()] = True
    return seed


def _trilaterated(adjacency: Any, pinned: Array, dimension: int) -> Array:
    pinned, counts = pinned.copy(), adjacency @ pinned.astype(np.int32)
    while len(wave := np.flatnonzero(~pinned & (counts > dimension))):
        pinned[wave] = True
        counts += np.bincount(adjacency[wave].indices, minlength=len(pinned))
    return pinned


def _attached(adjacency: Any, pinned: Array, dimension: int) -> Array:
    """The rims of the connected groups of other points that hang on more than `dimension` separate links."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    rest = np.flatnonzero(~pinned & (np.diff(adjacency.indptr) > 0))
    if not len(rest):
        return rest
    group, across = components(adjacency[rest][:, rest]), adjacency[rest][:, pinned].tocoo()
    holders, holder = np.unique(group[across.row] * np.int64(len(pinned)) + across.col, return_inverse=True)
    pairs = coo_array((across.data, (across.row, holder.astype(np.int32))), (len(rest), len(holders))).tocsr()
    matched, sizes = maximum_bipartite_matching(pairs, "column") >= 0, np.bincount(group)
    firm = np.bincount(group, matched) >= np.minimum(sizes, dimension + 1)
    firm &= np.bincount(holders // len(pinned), minlength=len(sizes)) > dimension
    return rest[matched & firm[group]]


def _body(adjacency: Any, redundant: Any, pinned: Array, dimension: int) -> Array:
    while True:
        pinned = _trilaterated(adjacency, pinned, dimension)
        if not len(rim := _attached(redundant, pinned, dimension)):
            return pinned
        pinned[rim] = True


def _further_bodies(adjacency: Any, redundant: Any, taken: Array, dimension: int) -> Iterator[Array]:
    rest = ~taken & (np.diff(redundant.indptr) > 0)
    while len(left := np.flatnonzero(rest)):
        for members in (left[part] for part in groups(components(redundant[left][:, left]))):
            own, checked = (each[members][:, members] for each in (adjacency, redundant))
            yield (body := members[_body(own, checked, _seed(checked, dimension), dimension)])
            rest[body] = False


def _bodies(layout: Layout, links: Array, rng: np.random.Generator) -> Array:
    """A label for each set of points whose distances are all determined. It is 0 for the anchors' or the largest."""
    dimension = layout.dimension
    adjacency, framed = _adjacency(layout, links), np.sum(~layout.free) > dimension
    pinned = _trilaterated(adjacency, ~layout.free if framed else _seed(adjacency, dimension), dimension)
    bodies = [np.flatnonzero(pinned)]
    if np.any(~pinned & (np.diff(adjacency.indptr) > dimension)):
        redundant = _redundant(layout, links, rng)
        pinned = _body(adjacency, redundant, pinned, dimension)
        bodies = [np.flatnonzero(pinned), *_further_bodies(adjacency, redundant, pinned, dimension)]
        bodies[int(framed) :] = sorted(bodies[int(framed) :], key=len, reverse=True)
    labels = len(bodies) + np.arange(len(pinned))
    for label, members in enumerate(bodies):
        labels[members] = label
    return labels


def _overlapping(layout: Layout, points: Array) -> Array:
    """The points around two that lie together but share no neighbour, which shows a fold if near pairs were measured.

    Noise can hide a fold from the links, if it runs through a few that lie nearly in a line.
    """
    from scipy.spatial import KDTree

    network, found = layout.network, np.zeros(layout.network.size, bool)
    if layout.noise.exact or len(points) < 2 or layout.dimension > _MOST_SEARCHED:
        return found
    gap, nearest = (each[:, 1] for each in KDTree(layout.points[points]).query(layout.points[points], 2))
    unlinked = (network.find(points, nearest := points[nearest]) < 0) & (gap < _TOGETHER) & layout.free[points]
    if unlinked.sum() < _RARE * np.sum(gap < _TOGETHER):
        first, second = points[unlinked], nearest[unlinked]
        found[first[(network.graph[first] * network.graph[second]).sum(axis=1) == 0]] = True
    return found | (network.graph @ found > 0)


def looseness(layout: Layout, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each point's body; and how far it could move against the first body of its component."""
    from scipy.sparse.csgraph import dijkstra

    network, links = layout.network, kept_weight(layout.z) > _HOLDS
    body = _bodies(layout, links, rng)
    if (folded := _overlapping(layout, np.flatnonzero(body == 0))).any():
        body = _bodies(layout, links & ~folded[network.first] & ~folded[network.second], rng)
    leading = np.full(network.size, body.max())
    np.minimum.at(leading, network.component, body)
    bases, slack = np.flatnonzero(body == leading[network.component]), np.zeros(network.size)
    if len(bases) < network.size:  # a point stays within its path's length of the body, on one side or another
        slack = 2 * dijkstra(network.graph, indices=bases, min_only=True)
    found = rivals(layout, _APART)
    simplex = np.bincount(network.component)[network.component] <= layout.dimension + 1  # its mirror image is itself
    ambiguous = (found.extra < _RIVAL) & ~simplex[found.points]
    points, position = found.points[ambiguous], found.position[ambiguous]
    slack[points] = np.maximum(slack[points], norms(position - layout.points[points]))
    body[points] = body.max() + 1 + np.arange(len(points))
    return body, slack
