"""Each row's Gaussian posterior, given its partners': the work of a sweep. See `kernels` for the arrays' form."""

from dataclasses import dataclass, field, replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.blocks import Block
from matfill.engine.cpu.jit import helper, kernel
from matfill.engine.cpu.kernels import CHUNK, add_weighted_rows, inner
from matfill.engine.cpu.operations import aligned, own_table
from matfill.engine.cpu.simd import LANES, broadcast, fill, load, maximum, padded, prefetch, sqrt, store
from matfill.engine.cpu.tiles import HEIGHT, gram_tile

Four = tuple[int, int, int, int]
_MOMENT_BYTES = 2**18  # rows' moments are solved while they are still in the second-level cache

_tile1, _tile2, _tile3 = map(gram_tile, (1, 2, 3))


@helper
def _add_gram(
    gram: Array, buffer: Array, n: int, d: int, partner: Array, packed_cov: Array, index: Array, first: int
) -> None:
    """Add buffer[:n].T @ buffer[:n] to the lower triangle of `gram`, and fetch what the next entries will need."""
    ahead = min(first + n, len(index) - n)
    for a in range(0, d, HEIGHT):
        table, at = (packed_cov, first) if a % LANES else (partner, ahead)
        for c in range(0, a + 1, 3 * LANES):
            if a - c >= 2 * LANES:
                _tile3(gram, a, c, buffer, n, table, a - a % LANES, index, at)
            elif a - c >= LANES:
                _tile2(gram, a, c, buffer, n, table, a - a % LANES, index, at)
            else:
                _tile1(gram, a, c, buffer, n, table, a - a % LANES, index, at)


@helper
def _clear(array: Array) -> None:
    for at in range(0, array.size, LANES):
        store(array, at, fill(array, 0.0))


@helper
def _inners(left: Array, i: Four, right: Array, j: int, n: int):  # type: ignore[no-untyped-def]
    """`inner` for four starts on the left, which take little longer than one."""
    s0 = s1 = s2 = s3 = fill(left, 0.0)
    for c in range(n):
        shared = load(right, (j + c) * LANES)
        s0 += load(left, (i[0] + c) * LANES) * shared
        s1 += load(left, (i[1] + c) * LANES) * shared
        s2 += load(left, (i[2] + c) * LANES) * shared
        s3 += load(left, (i[3] + c) * LANES) * shared
    return s0, s1, s2, s3


@helper
def _four(first: int, last: int) -> Four:
    """The numbers from `first`, with `last` in place of any beyond it."""
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@kernel
def row_moments(
    indptr: Array,
    index: Array,
    value: Array,
    weight: Array,
    partner: Array,
    partner_weight: Array,
    packed_cov: Array,
    position: Array,
    sign: Array,
    d: int,
    buffer: Array,
    weights: Array,
    gram: Array,
    summed: Array,
    out: Array,
) -> None:
    """For each row, H = sum of w E[p p'] over its entries. p is the partner, less the value in its last coordinate.

    Then (z, 1)' H (z, 1) is the row's expected squared residual. `packed_cov` holds the partners'
    covariances; its column q belongs at `position[q]` of H's packed lower triangle, times `sign[q]`.
    `partner_weight` has a partner's weight, and that of its covariances. `weights` has room for both of a chunk's.
    Row i goes to `out[i // LANES, :, i % LANES]`, so that `solve_moments` treats a vector of rows at once.
    """
    width, one = partner.shape[1], np.float32(1)
    for i in range(len(indptr) - 1):
        _clear(gram)
        _clear(summed)
        for first in range(indptr[i], indptr[i + 1], CHUNK):
            n = min(CHUNK, indptr[i + 1] - first)
            for t in range(n):
                e = np.uintp(first + t)
                prefetch(partner_weight, 2 * index[np.uintp(min(first + n, len(index) - n) + t)])
                j, own = np.uintp(index[e]), weight[e] if len(weight) else one
                weights[CHUNK + t], weights[t] = partner_weight[j, 0] * own, partner_weight[j, 1] * own
            for t in range(0, n, LANES):
                store(weights, CHUNK + t, sqrt(load(weights, CHUNK + t)))
            for c in range(0, width, LANES):
                for t in range(n):
                    at = index[np.uintp(first + t)] * width + c
                    store(buffer, t * width + c, broadcast(weights, CHUNK + t) * load(partner, at))
            for t in range(n):
                buffer[t, np.uintp(d - 1)] -= weights[np.uintp(CHUNK + t)] * value[np.uintp(first + t)]
            _add_gram(gram, buffer, n, d, partner, packed_cov, index, first)
            add_weighted_rows(summed, 0, packed_cov, index, first, weights, n)
        batch, lane = np.uintp(i // LANES), np.uintp(i % LANES)
        for a in range(d):
            for b in range(a + 1):
                out[batch, np.uintp(a * (a + 1) // 2 + b), lane] = gram[a, b]
        for q in range(len(position)):
            out[batch, np.uintp(position[q]), lane] += sign[q] * summed[q]


@kernel
def solve_moments(
    moments: Array,
    precision: Array,
    prior_mean: Array,
    prior_precision: Array,
    pairs: Array,
    epsilon: float,
    inverse: Array,
    work: Array,
    mean: Array,
    packed_cov: Array,
    misfit: Array,
    narrowing: Array,
) -> None:
    """The Gaussian posterior of each row, from `row_moments`, whose output it overwrites. One row to a lane.

    Gives the mean, the covariances named by `pairs` (which start with the diagonal), the row's expected squared
    residual, and its `narrowing`: the posterior variance of its own entries, over what the variances alone imply.
    """
    rows, k = mean.shape
    size = moments.shape[1]
    zero, one, tiny = fill(work, 0.0), fill(work, 1.0), fill(work, epsilon)
    for batch in range(moments.shape[0]):
        base, first = batch * size, batch * LANES
        live = min(LANES, rows - first)
        for lane in range(LANES):
            i = first + min(lane, live - 1)
            work[k, lane] = precision[i]
            for a in range(k):
                work[a, lane] = prior_mean[i, a]
        tau = load(work, k * LANES)

        # Cholesky factor of [[tau H + P, -P mu], [., mu' P mu]] by columns. Its last pivot is the
        # least value of the row's objective.
        last = base + k * (k + 1) // 2
        objective = tau * load(moments, (last + k) * LANES)
        for b in range(k):
            row_b = base + b * (b + 1) // 2
            prior, mu = broadcast(prior_precision, b), load(work, b * LANES)
            # Rounding must not make the matrix indefinite where the prior is all that holds a direction.
            diagonal = tau * load(moments, (row_b + b) * LANES) + prior
            jitter = diagonal * fill(work, epsilon)
            pivot = maximum(diagonal + jitter - inner(moments, row_b, moments, row_b, b), jitter)
            scale = one / sqrt(pivot)
            store(inverse, (b * k + b) * LANES, scale)
            for top in range(b + 1, k + 1, 4):
                a0, a1, a2, a3 = _four(top, k)
                starts = (
                    base + a0 * (a0 + 1) // 2,
                    base + a1 * (a1 + 1) // 2,
                    base + a2 * (a2 + 1) // 2,
                    base + a3 * (a3 + 1) // 2,
                )
                sums = _inners(moments, starts, moments, row_b, b)
                for r in range(4):
                    if top + r <= k:
                        entry = tau * load(moments, (starts[r] + b) * LANES) - sums[r]
                        store(moments, (starts[r] + b) * LANES, (entry - prior * mu if top + r == k else entry) * scale)
            objective += prior * mu * mu
        objective -= inner(moments, last, moments, last, k)

        # Row b of `inverse` is column b of the factor's inverse. It is zero before b, so sums may start early.
        for a in range(1, k):
            scale = zero - load(inverse, (a * k + a) * LANES)
            for top in range(0, a, 4):
                b0, b1, b2, b3 = _four(top, a - 1)
                row, starts = base + a * (a + 1) // 2 + top, (b0 * k + top, b1 * k + top, b2 * k + top, b3 * k + top)
                sums = _inners(inverse, starts, moments, row, a - top)
                for r in range(4):
                    store(inverse, (starts[r] + a - top) * LANES, sums[r] * scale)
        for q in range(len(pairs)):
            a, b = pairs[q, 0], pairs[q, 1]
            store(work, (k + 1 + q) * LANES, inner(inverse, a * k + a, inverse, b * k + a, k - a))
        uncertain = implied = zero
        for a in range(k):
            z = zero - inner(inverse, a * k + a, moments, last + a, k - a)
            prior, step = broadcast(prior_precision, a), z - load(work, a * LANES)
            objective -= prior * step * step
            variance = load(work, (k + 1 + a) * LANES)
            uncertain += one - prior * variance
            implied += tau * variance * load(moments, (base + a * (a + 3) // 2) * LANES)
            store(work, a * LANES, z)
        store(work, k * LANES, (maximum(objective, zero) + maximum(uncertain, zero)) / tau)
        store(work, (k + 1 + len(pairs)) * LANES, maximum(uncertain, tiny) / maximum(maximum(implied, uncertain), tiny))
        for lane in range(live):
            row = np.uintp(first + lane)
            misfit[row], narrowing[row] = work[k, lane], work[k + 1 + len(pairs), lane]
            for a in range(k):
                mean[row, a] = work[a, lane]
            for q in range(len(pairs)):
                packed_cov[row, q] = work[np.uintp(k + 1 + q), lane]


@dataclass(frozen=True)
class Partners:
    """The other side, as the regressors of a row solve. See `row_moments`."""

    mean: Array  # a `table`; the last of its `size` coordinates is added to every prediction
    size: int
    weight: Array  # of each partner, and of its covariances
    packed_cov: Array  # a `table`
    position: Array
    sign: Array
    lanes: int = field(default_factory=lambda: LANES)  # of the process that asks, whose tables the answer must suit


def solve_rows(
    block: Block, partners: Partners, precision: Array, prior_mean: Array, prior_precision: Array, pairs: Array
) -> tuple[Array, ...]:
    """What `solve_moments` gives for each row. The covariances are padded."""
    partners = replace(partners, mean=own_table(partners.mean), packed_cov=own_table(partners.packed_cov))
    dtype, d, rows = partners.mean.dtype, partners.size, len(block.indptr) - 1
    width, packed = partners.mean.shape[1], d * (d + 1) // 2
    shapes = (CHUNK, width), (2 * CHUNK,), (width, width), (partners.packed_cov.shape[1],)
    gathering = [aligned(shape, dtype) for shape in shapes]
    solving = aligned((d * d, LANES), dtype), aligned((d + len(pairs) + 1, LANES), dtype)
    batches = max(1, min(_MOMENT_BYTES // (packed * LANES * dtype.itemsize), -(-rows // LANES)))
    moments = aligned((batches, packed, LANES), dtype)
    mean, packed_cov = np.empty((rows, d - 1), dtype), aligned((rows, padded(len(pairs), partners.lanes)), dtype)
    solved = mean, packed_cov, np.empty(rows), np.empty(rows, dtype)
    precision, prior_mean = precision[block.rows], prior_mean[block.rows]
    epsilon = max(4 * float(np.finfo(dtype).eps), 1e-14)
    for first in range(0, rows, batches * LANES):
        part = slice(first, min(first + batches * LANES, rows))
        live = moments[: -(-(part.stop - first) // LANES)]
        row_moments(
            *(block.indptr[first : part.stop + 1], block.index, block.value, block.weight),
            *(partners.mean, partners.weight, partners.packed_cov, partners.position, partners.sign, d),
            *gathering,
            live,
        )
        solve_moments(
            *(live, precision[part], prior_mean[part], prior_precision, pairs, epsilon),
            *solving,
            *(each[part] for each in solved),
        )
    return solved
