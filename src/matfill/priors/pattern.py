"""Features of the pattern of observed cells. On ratings, who rated what says more than most features."""

import numpy as np

from matfill.arrays import Array
from matfill.engine.core import Engine
from matfill.engine.operations import mask_product, table
from matfill.engine.spectral import leading


def pattern_features(engine: Engine, number: int, rng: np.random.Generator) -> list[Array]:
    """For each side, up to `number` features. A mask that looks random gives few, which could only fit noise."""
    features = [_singular_vectors(engine, side, min(number, min(engine.shape) // 2), rng) for side in (0, 1)]
    real = [np.linalg.norm(features[s], axis=0) > _noise_edge(engine.counts[s], engine.counts[1 - s]) for s in (0, 1)]
    if max(map(np.count_nonzero, real)) > 2:  # one direction is the counts, and a second may be their saturation
        return features
    return [each[:, keep] for each, keep in zip(features, real, strict=True)]


def _singular_vectors(engine: Engine, side: int, number: int, rng: np.random.Generator) -> Array:
    """Leading singular vectors, times their values, of the 0/1 mask.

    A row is scaled by count^-1/2, so that busy rows do not dominate, and a partner by count^-1/4,
    because having seen what everyone has seen says little.
    """
    powers = (-0.25, -0.5) if side else (-0.5, -0.25)
    scales = [(counts**power).astype(np.float32)[:, None] for counts, power in zip(engine.counts, powers, strict=True)]

    def multiply(out: int, right: Array) -> Array:
        product = engine.stack(out, mask_product, table(right * scales[1 - out], np.float32))
        return product[:, : right.shape[1]] * scales[out]

    return leading(multiply, engine.shape, side, number, rng, rounds=3)


def _noise_edge(own: Array, partner: Array) -> float:
    """About the largest singular value that chance gives a scaled mask with these counts."""
    variance = (
        np.sqrt(partner) * np.maximum(1 - partner / len(own), 0) / partner.sum()
    )  # of a cell, in each partner's column
    margin = 1.01 + 1.5 * min(len(own), len(partner)) ** (-2 / 3)  # it fluctuates at this order
    return margin * float(np.sqrt(variance.sum()) + np.sqrt(len(own) * variance.max())) + 1e-3
