"""From a network to its best layout: the dimension, the start, and the way out of folds."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.geometry.adjustment import Layout, adjust
from matfill.geometry.growth import ROUGH_NOISE, grow
from matfill.geometry.multilateration import rivals
from matfill.geometry.network import Network, components, groups, norms
from matfill.geometry.noise import Noise
from matfill.geometry.spreading import NearPairs
from matfill.geometry.starts import Starts, aligned
from matfill.progress import Report, silent

MOST_DIMENSIONS = 20  # that are learned. Each takes a fit, and data that need more are hardly a map
# A further dimension must lower the chi-squared by this much for each coordinate that it adds. Noise alone gives up to
# about 2.5, since a flat map can wrinkle in the way that suits it best.
_NEEDED_GAIN = 4.0
_FEW = 5  # spare links, with which the noise is known so poorly that twice the gain is needed
# The tolerance for each point, and the most steps: of a fit that is only compared, and of the last one.
_ROUGH, _FINE = (0.25, 25), (1e-4, 100)
_FLIP_ROUNDS = 8  # each turns over the points at the rim of a fold
_CLEARLY = 2.0  # of chi-squared, by which a mirror image must be better, so that points do not turn back and forth
_CORE = 60  # points that lie close together, so that their shortest paths are nearly straight
_WIDELY = 0.002  # the share of strained points beyond which they are no mere chance
# A repair can uncover a lesser fold, so up to this many follow while each gains this much for the root of the size.
_REPAIRS, _REPAIRED = 4, 5.0
_LOOK_AHEAD = 3  # dimensions, where far pairs were measured, since the fit in the next one may have stuck
_SPARSE = 6.0  # times the links that pin a point down. With more, the links alone show a fold
_CROWDED = 6.0  # of chi-squared for a near pair without a link, as if one in twenty such pairs lacked it
_SPREAD_NOISE = 0.05  # by which links are off in a layout that was spread, where a typical link is 1
_ANCHOR_LINKS = 8  # from each anchor to the nearest others


def locate(
    network: Network, dimension: int | None, anchored: Array, anchors: Array, rng: np.random.Generator, report: Report
) -> Layout:
    """`anchors` are the positions of the points `anchored`. Without any, the map lies along its principal axes."""
    search = _Search(Starts(_with_anchor_links(network, anchored, anchors), rng), report)
    layout = search.given(dimension) if dimension else search.learned()
    report("adjusting", None)
    # A mean over the links' ends, so that a point that is linked to all others does not make all pairs near ones.
    if search.starts.local and np.average(network.degree, weights=network.degree) < _SPARSE * (layout.dimension + 1):
        layout = _spread(layout, search.starts)
    if len(anchored):
        free = ~np.isin(np.arange(network.size), anchored)
        layout = replace(layout, network=network, points=_on_anchors(layout, anchored, anchors), free=free)
    layout = _reheated(_unflipped(_adjusted(layout, _FINE), _FINE))
    return layout if len(anchored) else replace(layout, points=_on_principal_axes(layout))


def _adjusted(layout: Layout, effort: tuple[float, int]) -> Layout:
    return adjust(layout, effort[0] * layout.network.size, effort[1])


def _gain(worse: Layout, better: Layout, least: float = 0.0) -> float:
    """The fall in chi-squared, under the lesser noise, or a deviation of `least`."""
    deviation = np.maximum(min(worse, better, key=lambda layout: layout.noise.scale).deviation, least)
    return worse.cost(deviation) - better.cost(deviation)


def _better(first: Layout, second: Layout) -> Layout:
    return replace(second if _gain(first, second, ROUGH_NOISE) > 0 else first, steps=first.steps + second.steps)


def _unflipped(layout: Layout, effort: tuple[float, int]) -> Layout:
    """With each point on the better side of its neighbours."""
    before = np.inf
    for _ in range(_FLIP_ROUNDS):
        found = rivals(layout, _CLEARLY)
        if not 0 < (better := found.extra < -_CLEARLY).sum() < before:  # or else neighbours keep changing places
            break
        points, before = layout.points.copy(), int(better.sum())
        points[found.points[better]] = found.position[better]
        turned = _adjusted(replace(layout, points=points), effort)
        if _gain(layout, turned, ROUGH_NOISE) <= 0:
            break
        layout = turned
    return layout


def _reheated(layout: Layout) -> Layout:
    """Where links are exact, those of a part that settles slowly pass for gross errors. They get another chance."""
    misfit = np.abs(layout.residual[layout.network.incidence.T @ layout.strained > 0])
    if not layout.noise.exact or not len(slight := misfit[misfit < ROUGH_NOISE]):
        return layout
    again = _adjusted(replace(layout, noise=Noise(max(slight.max(), layout.noise.scale))), _FINE)
    return again if _gain(layout, again) > 0 else layout


def _from(network: Network, points: Array) -> Layout:
    return _adjusted(Layout.at(network, points), _ROUGH)


def _flattened(layout: Layout, dimension: int) -> Layout:
    """With room to move past each other, points escape a minimum that holds them in fewer dimensions."""
    return _unflipped(_from(layout.network, _on_principal_axes(layout)[:, :dimension]), _ROUGH)


def _regrown(layout: Layout, sound: Array, points: Array, noise: Noise) -> Layout:
    grown = _from(layout.network, grow(layout.network, points, sound, noise))
    return _better(layout, _unflipped(grown, _ROUGH))


def _sound(layout: Layout) -> Array:
    """Of each component, the largest connected part that keeps away from strained points."""
    network, parts = layout.network, np.full(layout.network.size, -1)
    if len(calm := np.flatnonzero(~layout.strained & (network.graph @ layout.strained == 0))):
        parts[calm] = components(network.graph[calm][:, calm])
    largest = np.full(network.size, network.size)
    np.minimum.at(largest, network.component[calm], parts[calm])
    return parts == largest[network.component]


def _repaired(layout: Layout) -> Layout:
    for _ in range(_REPAIRS):
        if not layout.strained.any():
            break
        before, layout = layout, _regrown(layout, _sound(layout), layout.points, layout.noise)
        if _gain(before, layout, ROUGH_NOISE) < _REPAIRED * np.sqrt(len(layout.points)):
            break
    return layout


def _spread(layout: Layout, starts: Starts) -> Layout:
    """With fewer unlinked points close together, if the links allow it. It starts from the layout, and from anew."""
    pairs = NearPairs(layout.network)
    for anew in False, True:
        if not (crowded := pairs.crowded(layout.points)):
            break
        points = pairs.spread(starts.by_all_paths(layout.dimension) if anew else layout.points)
        other = _unflipped(_adjusted(replace(layout, points=points, noise=_loose(layout.noise)), _ROUGH), _ROUGH)
        if _gain(layout, other, ROUGH_NOISE) + _CROWDED * (crowded - pairs.crowded(other.points)) > 0:
            layout = other
    return layout


def _loose(noise: Noise) -> Noise:
    return replace(noise, scale=max(noise.scale, _SPREAD_NOISE))


class _Search:
    def __init__(self, starts: Starts, report: Report) -> None:
        self.starts, self.network, self.report = starts, starts.network, report
        self.members, self.core = np.zeros(0, int), None
        if starts.local and self.network.size > 2 * _CORE:
            self.members, core = starts.core(_CORE)
            self.core = _Search(Starts(core, starts.rng), silent)

    def rough(self, dimension: int) -> Layout:
        self.report(f"dimension {dimension}", None)
        return _from(self.network, self.starts.by_paths(dimension))

    def unfolded(self, layout: Layout) -> Layout:
        """If it is strained in many places, other starts are tried. Then the rest is grown anew from what is sound."""
        layout = _unflipped(layout, _ROUGH)
        if self.starts.graph is not self.network.graph and layout.strained.mean() > _WIDELY:
            other = _from(self.network, self.starts.by_all_paths(layout.dimension))
            layout = _better(layout, _unflipped(other, _ROUGH))
        if self.core and layout.strained.mean() > _WIDELY:
            core, points = self.core.given(layout.dimension), layout.points.copy()
            points[self.members] = core.points
            sound = np.isin(np.arange(len(points)), self.members[_sound(core)])
            layout = _regrown(layout, sound, points, core.noise)
        return _repaired(layout) if self.starts.local else layout

    def given(self, dimension: int) -> Layout:
        layout = self.unfolded(self.rough(dimension))
        if not self.core and (layout.strained.any() or not layout.noise.exact):
            for extra in 1, 2:
                layout = _better(layout, _flattened(self.rough(dimension + extra), dimension))
        return layout

    def learned(self) -> Layout:
        """In the least dimension on which no higher one improves. That of the core is a lower bound."""
        core = self.core and self.core.learned()
        best = self.unfolded(self.rough(core.dimension)) if core else self.rough(1)
        if core and _as_flat(best, core):
            return best
        for dimension in range(best.dimension + 1, MOST_DIMENSIONS + 1):
            if best.noise.exact or dimension > best.dimension + (1 if self.starts.local else _LOOK_AHEAD):
                break
            higher = self.rough(dimension)
            while higher.dimension > best.dimension and _needs(higher, best):
                lower = _flattened(higher, higher.dimension - 1)
                if _needs(higher, lower):
                    best = self.unfolded(higher)
                elif (higher := lower).dimension == best.dimension:
                    best = self.unfolded(_better(best, lower))
        return best


def _as_flat(whole: Layout, core: Layout) -> bool:
    """Whether the whole fits so nearly as well as its core that a further dimension could not gain half enough.

    The core can vouch for the noise only if it has about as many links for each point.
    """
    if 2 * core.network.degree.mean() < whole.network.degree.mean():
        return False
    z = replace(whole, noise=core.noise).z
    return float(z @ z) - whole.redundancy < _NEEDED_GAIN * whole.network.size / 2


def _needs(higher: Layout, lower: Layout) -> bool:
    """Whether the further dimensions explain more than they would of noise. The links must suffice to fix them."""
    added, spare = lower.redundancy - higher.redundancy, higher.redundancy
    gain = lower.cost(higher.deviation) - higher.cost(higher.deviation)
    return added > 0 and spare >= 0 and gain > _NEEDED_GAIN * added * (1 + _FEW / max(spare, 1))


def _with_anchor_links(network: Network, anchored: Array, anchors: Array) -> Network:
    """The distances between anchors are known too, and hold the map in shape before it has its frame."""
    from scipy.spatial import KDTree

    if (count := len(anchored)) < 2:
        return network
    nearest = KDTree(anchors).query(anchors, min(count, _ANCHOR_LINKS + 1))[1]
    pairs = np.column_stack([np.repeat(np.arange(count), nearest.shape[1]), nearest.ravel()])
    a, b = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0).T
    first, second = np.sort([anchored[a], anchored[b]], axis=0).astype(np.int32)
    added = first, second, norms(anchors[a] - anchors[b]), np.ones(len(a))
    own = network.first, network.second, network.length, network.weight
    return Network(network.size, *map(np.concatenate, zip(own, added, strict=True)))


def _on_anchors(layout: Layout, anchored: Array, anchors: Array) -> Array:
    """A component without anchors could be anywhere, and is put in their middle."""
    points, component = _on_principal_axes(layout) + anchors.mean(axis=0), layout.network.component
    for label in np.unique(component[anchored]):
        inside = component[anchored] == label
        points[component == label] = aligned(points[component == label], points[anchored[inside]], anchors[inside])
    points[anchored] = anchors
    return points


def _on_principal_axes(layout: Layout) -> Array:
    """Each component is centred, with its longest axis first and its skew positive."""
    points = np.zeros_like(layout.points)
    for members in groups(layout.network.component):
        centred = layout.points[members] - layout.points[members].mean(axis=0)
        turned = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
        points[members] = turned * np.where(np.sum(turned**3, axis=0) < 0, -1, 1)
    return points
