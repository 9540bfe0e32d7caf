"""A block's working weights and targets, under which least squares stands in for a likelihood."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.blocks import Block
from matfill.engine.cpu.operations import predictions, table, weighted


class Working(NamedTuple):
    """
    Attributes:
        quadratic: from values and their predictions' means and variances to weights and targets.
        means, variances: two factors each, whose product is each cell's posterior mean and variance.
        scatter: the variance of a cell about the low-rank matrix.
    """

    quadratic: Callable[[Array, Array, Array], Pair]
    means: Pair
    variances: Pair
    scatter: float

    def seen_by(self, side: int) -> Working:
        """With the factors as tables, this side's first."""
        means, variances = ((table(pair[side]), table(pair[1 - side])) for pair in (self.means, self.variances))
        return self._replace(means=means, variances=variances)


class WorkingSums(NamedTuple):
    """Over all entries. `excess` over `squares` estimates the scatter."""

    weight: float
    excess: float
    squares: float


def reweighted(block: Block, working: Working) -> tuple[Block, Array]:
    shift = block.covariate if len(block.covariate) else 0.0
    mean, variance = predictions(block, *working.means) + shift, np.maximum(predictions(block, *working.variances), 0)
    weight, target = working.quadratic(block.value, mean, variance)
    weight = weighted(block, weight)
    kept = 1 / (1 + working.scatter * weight)
    weight = weight * kept
    gradient = weight * (target - mean)
    sums = [weight.sum(), gradient @ gradient + weight @ (weight * variance - kept), weight @ weight]
    return replace(block, value=target - shift, weight=weight), np.array(sums)
