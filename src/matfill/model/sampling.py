"""Joint draws from a posterior."""

from statistics import NormalDist

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.cells import cell_products
from matfill.errors import InputError
from matfill.model.posterior import Posterior


def draw(posterior: Posterior, rows: Array, cols: Array, n: int, noise: bool, rng: np.random.Generator) -> Array:
    """Cells that share a row or a column share its draw, and all share a level.

    The spread is scaled to that of the calibrated intervals.
    """
    weight, reach = posterior.calibrated_at(rows, cols, 0.9)
    if np.isinf(reach).any():
        raise InputError("there are too few entries to calibrate draws on")
    stretch = reach / NormalDist().inv_cdf(0.95)
    # Where a line is apart from its cell, it is drawn a second time, as a new line.
    size, joined = max(len(side.factor) for side in posterior.sides), posterior.joined_at(rows, cols)
    cells = [own + size * (own != slot) for own, slot in zip((rows, cols), joined, strict=True)]
    lines = [np.unique(each) for each in ([np.concatenate(cells)] * 2 if posterior.mirror else cells)]
    i, j = (np.searchsorted(*each) for each in zip(lines, cells, strict=True))
    lines = [np.where(each < size, each, -1) for each in lines]
    means, roots = [side.factor[own] for side, own in zip(posterior.sides, lines, strict=True)], []
    for side, own in zip(posterior.sides[: 1 if posterior.mirror else 2], lines, strict=False):
        values, vectors = np.linalg.eigh(side.covariances(own))
        roots.append(vectors * np.sqrt(np.maximum(values, 0))[:, None, :])
    out, deviation = np.empty((n, len(rows))), np.sqrt(posterior.noise_at(rows, cols))
    first, second = posterior.sides
    signs = (
        np.sign(np.sum(first.factor[:, first.free] * second.factor[:, second.free], axis=0)) if posterior.mirror else 1
    )
    centre = posterior.centre_at(rows, cols)
    estimate = cell_products(means[0], means[1], i, j)
    for each in out:
        steps = [np.einsum("iab,ib->ia", root, rng.standard_normal(root.shape[:2])) for root in roots]
        factors = [mean.copy() for mean in means]
        for factor, side, own, step in zip(factors, posterior.sides, lines, (steps[0], steps[-1] * signs), strict=True):
            factor[:, side.free] += step * side.scale[own, None]
        error = np.sqrt(weight) * (cell_products(factors[0], factors[1], i, j) - estimate)
        each[:] = centre + stretch * (error + deviation * rng.standard_normal(len(rows)) if noise else error)
    if posterior.level_error:
        out += rng.normal(0, posterior.level_error, (n, 1)) * (stretch * first.scale[rows] * second.scale[cols])
    return posterior.columns.values(out, rows, cols)
