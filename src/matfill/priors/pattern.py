"""Features of the pattern of observed cells. On ratings, who rated what says more than most features."""

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.base import Engine
from matfill.linalg.spectral import leading, principal, roots

# One or two entries say little of what a line is like, and a regression on them would extrapolate. So what is drawn
# from the pattern is shrunk as if by this many more. On MovieLens it costs nothing, and 1 in 8 users had been
# offered a film with one rating.
PRIOR_COUNT = 3.0
_PER_CLEAR, _FEWEST = 4, 16  # features for each direction that is above the noise, and in all
_BY_CHANCE = 2  # directions above the noise that a random mask has too: the counts, and perhaps their saturation
# A line is scaled by its count to the first power, so that busy lines do not dominate, and a partner to the second,
# because having seen what everyone has seen says little.
_POWERS = -0.5, -0.25
_ROUNDS = 2  # of subspace iteration. Each costs two passes, and features need not be exact
# The noise edge is widened by a factor, and by a multiple of its own fluctuation. Narrower, random masks would give
# features; wider, faint patterns would give none.
_MARGIN, _FLUCTUATIONS = 1.01, 1.5


def count_feature(counts: Array, prior_count: float) -> Array:
    return np.log(counts + prior_count)[:, None]


def pattern_features(
    engine: Engine, number: int, rng: np.random.Generator, prior_count: float = PRIOR_COUNT
) -> list[tuple[Array, Array]]:
    """For each side, up to `number` features, and what each partner adds to them.

    A mask that looks random gives few, since more could only fit noise.
    """
    if not number or min(engine.shape) < 2:
        return [(np.zeros((n, 0)), np.zeros((0, 0))) for n in engine.shape]
    scales, (row_counts, col_counts) = _scales(engine, 0), engine.counts

    def multiply(out: int, right: Array) -> Array:
        return engine.mask_product(out, right, scales)

    def features_along(directions: Array) -> Pair:
        directions = (directions / _norms(directions)).astype(np.float32, copy=False)
        return multiply(0, directions), directions * scales[1][:, None]

    # The leading singular vectors, times their values, of the 0/1 mask, scaled by the lines' counts.
    rows = features_along(leading(multiply, engine.shape, 1, min(number, min(engine.shape) // 2), rng, _ROUNDS))
    found = [_above_noise(rows, row_counts, col_counts)]
    kept = slice(max(_FEWEST, _PER_CLEAR * found[0][0].shape[1]))
    if found[0][0].shape[1] <= _BY_CHANCE:  # a faint pattern may show in the columns alone
        found.append(_above_noise(_column_features(engine, rows[0][:, kept]), col_counts, row_counts))
    if found[-1][0].shape[1] > _BY_CHANCE:  # so it is worth another round, and directions in the noise are kept too
        image = multiply(1, rows[0][:, kept])
        rows = features_along(image @ principal(image)[1].astype(np.float32))
        found = [rows, _column_features(engine, rows[0])]
    for (features, _), counts in zip(found, engine.counts, strict=True):
        features *= (counts / (counts + prior_count)).astype(np.float32)[:, None]
    return found


def _above_noise(found: Pair, own: Array, partner: Array) -> Pair:
    keep = _norms(found[0]) > _noise_edge(own, partner)
    return found if keep.all() else (found[0][:, keep], found[1][:, keep])


def _scales(engine: Engine, side: int) -> Pair:
    first, second = (n**power for n, power in zip(engine.counts, _POWERS[:: 1 - 2 * side], strict=True))
    return first.astype(np.float32), second.astype(np.float32)


def _column_features(engine: Engine, row_features: Array) -> Pair:
    """The columns' scaling differs little from the rows', so the rows' features span nearly the right space."""
    scales, workers = _scales(engine, 1), engine.workers
    rescaled = scales[0] / _scales(engine, 0)[0]

    def gram(rows: slice) -> tuple[Array]:
        part = row_features[rows] * rescaled[rows, None]
        return (part.T @ part,)

    values, vectors = roots(workers.total(gram, *row_features.shape)[0], np.float32)
    scales = scales[0] * rescaled, scales[1]
    image = engine.mask_product(1, row_features, scales) @ (vectors / values).astype(np.float32)
    turn = principal(image)[1]
    basis = (vectors / values @ turn).astype(np.float32)
    partners = np.empty((len(row_features), basis.shape[1]), np.float32)
    workers.fill(partners, lambda rows: row_features[rows] @ basis * scales[0][rows, None])
    return image @ turn.astype(np.float32), partners


def _norms(tall: Array) -> Array:
    return np.sqrt(np.einsum("ik,ik->k", tall, tall))


def _noise_edge(own: Array, partner: Array) -> float:
    """About the largest singular value that chance gives a scaled mask with these counts."""
    # Of a cell, in each partner's column.
    variance = np.sqrt(partner) * np.maximum(1 - partner / len(own), 0) / partner.sum()
    margin = _MARGIN + _FLUCTUATIONS * min(len(own), len(partner)) ** (-2 / 3)  # it fluctuates at this order
    return margin * float(np.sqrt(variance.sum()) + np.sqrt(len(own) * variance.max())) + 1e-3
