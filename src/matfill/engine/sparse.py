"""Arithmetic on sparse matrices that share an engine's cells, such as a dual point. Their values stay in the engine."""

from dataclasses import dataclass, replace

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.blocks import Block
from matfill.engine.cpu import operations
from matfill.engine.cpu.operations import table
from matfill.engine.local import LocalEngine


def _combined(block: Block, other: Block, own: float, others: float) -> Block:
    return replace(block, value=own * block.value + others * other.value)


def _with_product(block: Block, _: Block, own: float, left: Array, right: Array) -> Block:
    return replace(block, value=own * block.value + operations.predictions(block, left, right))


def _weighted(block: Block) -> Block:
    return replace(block, value=operations.weighted(block, block.value))


def _row_norms(block: Block) -> float:
    rows = np.repeat(np.arange(len(block.counts)), block.counts)
    return float(np.sqrt(np.bincount(rows, block.value**2)).sum())


@dataclass(frozen=True)
class Sparse:
    engine: LocalEngine

    def plus(self, other: Sparse, times: float, own: float = 1.0) -> Sparse:
        """own * self + times * other."""
        return self._from(self.engine._zipped(other.engine, _combined, ((own, times), (own, times))))

    def plus_product(self, factors: Pair, own: float = 1.0) -> Sparse:
        """own * self + X Y', on the cells."""
        x, y = table(factors[0]), table(factors[1])
        return self._from(self.engine._zipped(self.engine, _with_product, ((own, x, y), (own, y, x))))

    def weighted(self) -> Sparse:
        return Sparse(self.engine._derived(_weighted))

    def inner(self, other: Sparse) -> float:
        return sum(self.engine._zipped(other.engine, lambda first, second: float(first.value @ second.value), ((),))[0])

    def norm(self) -> float:
        return float(np.sqrt(self.inner(self)))

    def nuclear_bound(self) -> float:
        """The nuclear norm is at most the sum of the rows' norms, and at most that of the columns'."""
        return min(sum(self.engine._map(side, _row_norms)) for side in (0, 1))

    def product(self, side: int, right: Array) -> Array:
        return self.engine._stack(side, operations.value_product, table(right, float))[:, : right.shape[1]]

    def values(self) -> Array:
        """By row, and within a row by column."""
        return np.concatenate(self.engine._map(0, lambda block: block.value))

    def _from(self, blocks: list[list[Block]]) -> Sparse:
        return Sparse(self.engine._with_parts((blocks[0], blocks[1])))
