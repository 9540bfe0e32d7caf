"""The weighted least-squares problem that stands in for a loss at the present fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.blocks import Block
from matfill.engine.cpu.operations import predictions, table, weighted
from matfill.engine.local import Engine
from matfill.likelihoods.base import Loss
from matfill.solvers.problem import Problem
from matfill.solvers.rowwise.state import Rows

_MOST_SCATTER = 1.0
_MANY = 20  # trials in a typical cell. With fewer, scatter cannot be told from chance, or from weak components


def _reweighted(
    block: Block, loss: Loss, means: Pair, variances: Pair, noises: Pair | None, effect: float, scatter: float
) -> tuple[Block, Array]:
    shift = effect * block.covariate if len(block.covariate) else 0.0
    mean, variance = predictions(block, *means) + shift, np.maximum(predictions(block, *variances), 0)
    noise = block.per_entry(noises[0]) * noises[1][block.index] if noises else np.ones(1)
    weight, target = loss.working(
        block.value, mean, variance, noise / block.weight if noises and len(block.weight) else noise
    )
    weight = weighted(block, weight)
    kept = 1 / (1 + scatter * weight)
    weight = weight * kept
    pull = weight * (target - mean)
    sums = [weight.sum(), pull @ pull + weight @ (weight * variance - kept), weight @ weight, 0.0, 0.0]
    if len(block.covariate):
        sums[3:] = pull @ block.covariate, weight @ block.covariate**2
    return replace(block, value=target - shift, weight=weight), np.array(sums)


def _variance_factors(rows: Rows, factors: Pair) -> Pair:
    """Two factors whose product is each cell's posterior variance: x' Sy x + y' Sx y + trace(Sx Sy).

    They must be the covariances that the row solves pay for. Any others let the logits grow for free.
    """
    (x, y), first, second = factors, rows.sides[0], rows.sides[-1]
    own, (other, signs) = first.pairs, second.as_met(rows.coupling, 0)
    spread = second.spread[:, : len(other)] * signs
    moments = y[:, own[:, 0]] * y[:, own[:, 1]]
    position = np.full((x.shape[1],) * 2, -1)
    position[tuple(other.T)] = position[tuple(other.T[::-1])] = np.arange(len(other))
    shared = position[tuple(own.T)]
    moments[:, shared >= 0] += spread[:, shared[shared >= 0]]
    twice = [np.where(pairs[:, 0] == pairs[:, 1], 1, 2).astype(x.dtype) for pairs in (own, other)]
    left = np.hstack([first.spread[:, : len(own)] * twice[0], x[:, other[:, 0]] * x[:, other[:, 1]] * twice[1]])
    return left, np.hstack([moments, spread])


class Working:
    """Also learns two numbers that belong to no row.

    Attributes:
        effect: the coefficient of the entries' covariate, such as playing at home.
        scatter: where the loss fixes the noise, the variance of a cell about the low-rank matrix.
            Without it, many trials of one cell would force a component of its own.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.data = problem, problem.engine
        self.active = not problem.loss.quadratic or self.data.has_covariate
        many = (
            bool(problem.loss.noise)
            and 2 * sum(self.data.map(0, lambda block: np.sum(block.weight >= _MANY))) > self.data.size
        )
        self._scatters = many and problem.penalty is None
        self.effect = self.scatter = 0.0
        self.effect_variance, self.weight = 0.0, 1.0  # `weight` is the mean one

    def engine(self, rows: Rows, s: int, noise: float) -> Engine:
        """The rows' engine, with side `s` brought up to date."""
        if not self.active:
            return rows.engine
        problem, factors = self.problem, rows.factors()
        variances = (
            _variance_factors(rows, factors) if problem.penalty is None else (0 * factors[0][:, :1], factors[1][:, :1])
        )
        pairs: list[Any] = [tuple(map(table, factors)), tuple(map(table, variances))]
        pairs.append(None if problem.loss.noise else (noise / rows.sides[0].precision, 1 / rows.sides[-1].precision))
        arguments = (pair[::-1] if s and pair else pair for pair in pairs)
        blocks, sums = self.data.reworked(s, _reweighted, problem.loss, *arguments, self.effect, self.scatter)
        weight, excess, squares, slope, curvature = np.sum(sums, axis=0)
        self.weight = weight / self.data.size if problem.loss.noise else 1.0
        if self._scatters:
            self.scatter = float(np.clip(excess / squares, self.scatter / 4, _MOST_SCATTER))
        if curvature:  # a unit normal prior keeps it finite if the home side always wins
            copies = 2 if rows.coupling.tied else 1
            self.effect_variance = 1 / (curvature / copies / noise + 1)
            self.effect += 0.7 * self.effect_variance * (slope / copies / noise - self.effect)
        return rows.engine.with_side(s, blocks)
