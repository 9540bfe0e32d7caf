"""Holding out, diagnosing and showing matrices of distances or correlations."""

from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import count, some
from matfill.fitting.series.axis import TimeAxis
from matfill.geometry.network import components, graph
from matfill.model.distance_model import DistanceModel
from matfill.model.model import Model
from matfill.model.pair_model import PairModel
from matfill.report import findings, markup
from matfill.report.diagnosis import Diagnosis, Finding
from matfill.report.splits import held_out
from matfill.structures.pairwise import Pairwise
from matfill.theory.spectrum import spectrum


def held_out_for(
    structure: Any,
    observations: Observations,
    split: str,
    share: float,
    time: Array | None,
    rng: np.random.Generator,
    axis: TimeAxis | None,
) -> tuple[Array, str]:
    """`held_out`; but a pairwise matrix keeps its diagonal, and its empty triangle is no dropout."""
    if not isinstance(structure, Pairwise):
        return held_out(observations, split, share, time, rng, axis)
    held, split = held_out(observations, "entry" if split == "auto" and time is None else split, share, time, rng)
    own = observations.col_ids.get_indexer(observations.row_ids)
    if (own < 0).all() and len(own) == observations.shape[1]:  # one side has no labels, so positions decide
        own = np.arange(len(own))
    return held & (own[observations.rows] != observations.cols), split


def sections(model: Model) -> dict[str, str]:
    """What the report adds for a map."""
    if not isinstance(model, DistanceModel):
        return {}
    return {"Map": markup.picture(model.plot(), "The points, and the distances that were measured")}


def _of_map(model: DistanceModel) -> Finding:
    if not len(loose := model.unpinned):
        return Finding("rigidity", False, f"The distances pin down every point in {count(model.rank, 'dimension')}.")
    advice = f"Measure distances from each of them to {model.rank + 1} pinned points that lie well apart."
    return Finding(
        "rigidity", True, f"The distances do not pin down {count(len(loose), 'point')} ({some(loose)}).", advice
    )


def _of_correlations(model: PairModel) -> Finding:
    if not (changed := len(model.suspects)):
        return Finding("validity", False, "A valid matrix has the given entries.")
    found = f"No valid matrix has the given entries, and the nearest changes {changed:,} of them."
    return Finding("validity", True, found, "Check the suspect entries, and whether all came from the same cases.")


def diagnose_pairs(model: PairModel) -> Diagnosis:
    """The spectrum is that of the coordinates' inner products, or of the correlations' common factors."""
    n, (first, second), rank = model.shape[0], model._pairs.seen(), max(model.rank, 1)
    links = graph(n, first, second, np.ones(len(first)))
    counts, block = np.diff(links.indptr), components(links)
    blocks = [
        (int(size), int(size), int(ends) // 2)
        for size, ends in zip(np.bincount(block), np.bincount(block, counts), strict=True)
    ]
    if isinstance(model, DistanceModel):
        root, own = model.coordinates.to_numpy() - model.coordinates.to_numpy().mean(axis=0), _of_map(model)
        freedom = model._pairs.network.freedom(rank)
    else:
        root, own, freedom = model.factors[0][:, :rank], _of_correlations(model), n * rank - rank * (rank - 1) // 2
    found, entries, check = spectrum((root, root)), links.nnz // 2, model.info.check
    leverage, sparse = found.leverage(), model.row_ids[counts < rank].tolist()
    return Diagnosis(
        shape=model.shape,
        entries=entries,
        rank=rank,
        freedom=freedom,
        oversampling=entries / max(freedom, 1),
        sparse_rows=sparse,
        sparse_cols=sparse,
        blocks=blocks,
        coherence=max(1.0, float(leverage[0].max())),
        max_coherence=n / rank,
        heavy_rows=[],
        heavy_cols=[],
        singular_values=found.values.tolist(),
        noise_edge=2 * model.info.noise * float(np.sqrt(n)),
        findings=[*([findings.of_check(check)] if check else []), own, findings.of_blocks(blocks)],
        counts=(counts, counts),
        leverage=leverage,
    )
