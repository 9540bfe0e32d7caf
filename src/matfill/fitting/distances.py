"""The fit under `Euclidean`."""

import time

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import count, some
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.sources import InMemory
from matfill.geometry.adjustment import Layout
from matfill.geometry.locate import MOST_DIMENSIONS, locate
from matfill.geometry.network import Network
from matfill.geometry.noise import kept_weight
from matfill.geometry.rigidity import looseness
from matfill.limits import require_memory
from matfill.model.calibration import Scores
from matfill.model.distance_model import DistanceModel, Map
from matfill.model.info import Check, Info
from matfill.model.records import SuspectCells
from matfill.solvers.solution import Status
from matfill.structures.euclidean import Euclidean

_SUSPECT = 5.0  # deviations, as in `Model.suspects`
_SCORES = 20_000  # errors that are kept, evenly by rank
_STRAINED = 0.02  # the share of strained points that deserves a note. Gross errors alone strain a few


def fit_distances(source: InMemory, plan: Plan, structure: Euclidean) -> tuple[DistanceModel, list[str]]:
    """The model, and its warnings."""
    observations, rng = source.sample, np.random.default_rng(plan.seed)
    labels, (network, unit, given) = observations.row_ids, _network(observations)
    if dimension := structure.dimension:
        size = 64.0 * dimension * (len(network) + network.size * dimension)
        require_memory(size, f"a map of {network.size:,} points in {dimension:,} dimensions")
    found, positions = structure.anchored(labels)
    anchored, anchors = found[found >= 0], positions[found >= 0]
    origin = anchors.mean(axis=0) if len(anchors) else np.zeros(1)
    layout = locate(network, structure.dimension, anchored, (anchors - origin) / unit, rng, plan.report)
    plan.report("checking", None)
    (body, slack), (scores, check) = looseness(layout, rng), _left_out(layout, unit)
    axes = _axes(structure, layout.dimension)
    pairs = Map(
        labels, axes, origin, unit, network, given, layout.points, layout.free, layout.noise, body, slack, scores
    )
    warnings, suspects = _of_anchors(structure, found, anchors) + _of_layout(layout, pairs), _suspects(layout, unit)
    info = Info(
        solver="gauss-newton",
        status=Status.CONVERGED if layout.converged else Status.ITERATION_LIMIT,
        iterations=layout.steps,
        seconds=time.perf_counter() - plan.started,
        entries=source.given,
        rank=layout.dimension,
        noise=unit * layout.noise.scale,
        loss=plan.likelihood.name,
        effect=(0.0, 0.0),
        notes=(*_notes(layout, structure, suspects), *warnings),
        check=check,
    )
    return DistanceModel(pairs, observations.names, info, suspects, source.withheld), warnings


def _network(observations: Observations) -> tuple[Network, float, Array]:
    """With a median length of 1, in an order that the entries' own has no part in; its unit; and its distances."""
    upper = observations.take(observations.rows < observations.cols)
    upper = upper.take(np.lexsort([upper.values, upper.cols, upper.rows]))
    unit, weight = float(np.median(upper.values)), np.ones(len(upper)) if upper.weights is None else upper.weights
    network = Network(upper.shape[0], upper.rows, upper.cols, upper.values / unit, weight / np.median(weight))
    return network, unit, upper.values


def _axes(structure: Euclidean, dimension: int) -> pd.Index:
    if structure.anchors is not None and not isinstance(structure.anchors.columns, pd.RangeIndex):
        return structure.anchors.columns
    return pd.Index(list("xyz")[:dimension] if dimension <= 3 else [f"x{k + 1}" for k in range(dimension)])


def _left_out(layout: Layout, unit: float) -> tuple[Scores, Check | None]:
    """From how the other links predict each link, which needs no refit."""
    if layout.noise.exact and layout.redundancy > 0:
        return Scores(), None
    odds, network = layout.odds(layout.stiffness()), layout.network
    checked, residual = layout.left_out(odds)
    if not checked.any() or layout.noise.exact:
        return Scores(np.zeros(0)), None
    sizes = np.sort(np.abs(residual) / layout.deviation[checked])[:: 1 + len(residual) // _SCORES]
    total, links = (network.incidence @ each for each in (network.length, np.ones(len(network))))
    means = (total[network.second] - network.length) / np.maximum(links[network.second] - 1, 1)
    misses = layout.residual * (1 + odds), network.length - means
    error, baseline = (unit * float(np.sqrt(np.mean(each[checked] ** 2))) for each in misses)
    return Scores(sizes.astype(np.float32)), Check(error, baseline, len(residual), False)


def _suspects(layout: Layout, unit: float) -> SuspectCells:
    network, at = layout.network, np.abs(layout.z) > _SUSPECT
    values, expected, z = unit * network.length[at], unit * layout.length[at], layout.z[at]
    return SuspectCells(network.first[at], network.second[at], values, expected, z, kept_weight(z))


def _notes(layout: Layout, structure: Euclidean, suspects: SuspectCells) -> list[str]:
    notes = [] if structure.dimension else [f"the distances fit a map in {count(layout.dimension, 'dimension')}"]
    if not structure.dimension and layout.dimension == MOST_DIMENSIONS:
        notes.append("no more dimensions are tried unless `dimension=` asks for them")
    if layout.noise.growth:
        notes.append("the noise grows with the distance")
    if len(suspects.rows):
        notes.append(f"{count(len(suspects.rows), 'distance')} far from the map counted for less; see the suspects")
    if layout.strained.mean() > _STRAINED:
        notes.append(
            f"the distances around {count(int(layout.strained.sum()), 'point')} fit worse than the noise explains: "
            "they have gross errors or are not Euclidean, or the map is folded there"
        )
    return notes


def _of_anchors(structure: Euclidean, found: Array, anchors: Array) -> list[str]:
    if structure.anchors is None:
        return []
    warnings = []
    if (found < 0).any():
        warnings.append(
            f"left out, since no distance names them: the anchors {some(structure.anchors.index[found < 0])}"
        )
    if np.linalg.matrix_rank(anchors - anchors[0], rtol=1e-9) < (dimension := anchors.shape[1]):
        warnings.append(
            "the anchors do not fix the frame, so the map may be mirrored or turned about them. "
            f"That takes {dimension + 1} of them, which do not lie in a {'line' if dimension == 2 else 'plane'}"
        )
    return warnings


def _of_layout(layout: Layout, pairs: Map) -> list[str]:
    warnings = [] if layout.converged else [f"the map was still moving after {count(layout.steps, 'step')}"]
    if (loose := pairs.body != 0).any():
        named = f"{count(int(loose.sum()), 'point')} ({some(pairs.ids[loose])})"
        warnings.append(f"the distances do not pin down {named}, whose intervals are wide")
    if (parts := len(np.unique(pairs.part)) - 1) > 1:
        warnings.append(
            f"the points fall into {parts:,} groups with no distance between them. "
            "Their coordinates overlap, and the intervals between groups have no upper end"
        )
    return warnings
