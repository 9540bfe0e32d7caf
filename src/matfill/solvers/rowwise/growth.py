"""New components for a row-wise fit, along the leading directions of its residual."""

import numpy as np

from matfill.arrays import Array
from matfill.limits import require_memory
from matfill.linalg.spectral import leading, orthonormal
from matfill.solvers.rowwise.state import RowwiseState

# A line's residuals are scaled by its count to these powers, for each side. Without that, the busiest lines would be
# the leading directions. A tied fit has one power for both sides, the mean of the two.
_POWERS, _TIED_POWERS = (-0.5, -0.25), (-0.375, -0.375)
_EXTRA_COUNT = 5.0  # added to each count, or lines with one or two entries would lead instead


def new_components(rows: RowwiseState, number: int, noise: float, rng: np.random.Generator, rounds: int) -> list[Array]:
    """`number` coordinates of mean square 1 for each set of vectors.

    Side 0 of an untied fit gets zeros, and is solved next.
    """
    engine, coupling = rows.engine, rows.coupling
    rank = coupling.rank + number
    require_memory(24.0 * rank * (sum(engine.shape) + 16 * rank), f"a fit of rank {rank:,}")
    factors = rows.factors()
    # Damp the busiest and the noisiest lines, whose residuals would otherwise be the leading directions.
    powers = _TIED_POWERS if coupling.tied else _POWERS
    first, second = (
        ((counts + _EXTRA_COUNT) ** power * np.sqrt(np.minimum(side.precision, 1)) / noise**0.25).astype(np.float32)
        for counts, power, side in zip(engine.counts, powers, (rows.sides[0], rows.sides[-1]), strict=True)
    )

    def multiply(out: int, right: Array) -> Array:
        side = 0 if coupling.tied else out  # its transpose is the same up to sign
        return engine.residual_product(side, factors, right, (first, second))

    if coupling.tied:  # twice as many, since half of a symmetric residual's directions have the wrong sign
        found = orthonormal(leading(multiply, engine.shape, 1, 2 * number, rng, rounds))
        usable = min(number, found.shape[1] - found.shape[1] % coupling.step)
        found = found @ coupling.canonical((found.T @ multiply(0, found)).astype(float), usable)[0]
    else:
        found = leading(multiply, engine.shape, 1, number, rng, rounds)
    new = np.zeros((len(found), number))
    new[:, : found.shape[1]] = found / np.maximum(np.linalg.norm(found, axis=0), 1e-30) * np.sqrt(len(found))
    return [new] if coupling.tied else [np.zeros((engine.shape[0], number), np.float32), new]
