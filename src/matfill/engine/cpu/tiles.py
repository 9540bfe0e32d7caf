"""Sums of products that stay in registers for a whole loop, which is where the sweeps get their speed.

A tile's size must be known when it is compiled, so each size is generated, as LLVM code.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from matfill.engine.cpu.simd import LANES, address, element, fetch, repeat

HEIGHT = LANES // 2  # of a Gram tile. At three vectors wide, it takes three quarters of the processor's registers
_WHOLE = types.intp


class _Table:
    """An array argument, by row and column. A vector is a table of one row."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self._builder, self._array = builder, (context, builder, kind, array)
        self._width = builder.extract_value(context.make_array(kind)(context, builder, array).shape, kind.ndim - 1)

    def vector(self, row: Any, column: Any, further: int = 0) -> Any:
        return address(*self._array, self._offset(row, column, further * LANES))

    def number(self, row: Any, column: Any, further: int = 0) -> Any:
        return element(*self._array, self._offset(row, column, further))

    def position(self, first: Any, t: Any) -> Any:
        return self._builder.zext(element(*self._array, self._builder.add(first, t)), cgutils.intp_t)

    def _offset(self, row: Any, column: Any, further: int) -> Any:
        builder = self._builder
        return builder.add(builder.add(builder.mul(row, self._width), column), cgutils.intp_t(further))


def _arguments(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    pairs = zip(signature.args, args, strict=True)
    return [_Table(context, builder, kind, arg) if isinstance(kind, types.Array) else arg for kind, arg in pairs]


def _add_products(builder: Any, targets: list[list[Any]], n: Any, terms: Callable[[Any], Any]) -> None:
    """targets[r][v] += the sum over t < n of numbers[r] * vectors[v], where (numbers, vectors) = terms(t)."""
    sums = [[cgutils.alloca_once_value(builder, builder.load(each, align=1)) for each in row] for row in targets]
    with cgutils.for_range(builder, n) as loop:
        numbers, addresses = terms(loop.index)
        vectors = [builder.load(each, align=1) for each in addresses]
        for number, row in zip(numbers, sums, strict=True):
            for vector, total in zip(vectors, row, strict=True):
                product = builder.fmul(repeat(builder, number), vector, flags=("contract",))
                builder.store(builder.fadd(builder.load(total), product, flags=("contract",)), total)
    for totals, row in zip(sums, targets, strict=True):
        for total, target in zip(totals, row, strict=True):
            builder.store(builder.load(total), target, align=1)


def weighted_rows(vectors: int) -> Any:
    """A function of (out, i, c, weight, table, index, first, n), for a stretch of this many vectors.

    It adds the sum over t < n of weight[t] * table[index[first + t], c:] to out[i, c:].
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, i, c, weight, table, index, first, n = _arguments(context, builder, signature, args)

        def terms(t: Any) -> Any:
            row = index.position(first, t)
            return [weight.number(cgutils.intp_t(0), t)], [table.vector(row, c, v) for v in range(vectors)]

        _add_products(builder, [[out.vector(i, c, v) for v in range(vectors)]], n, terms)

    @intrinsic
    def add(_: Any, out: Any, i: Any, c: Any, weight: Any, table: Any, index: Any, first: Any, n: Any) -> Any:
        return types.void(out, _WHOLE, _WHOLE, weight, table, index, _WHOLE, _WHOLE), emit

    return add


def gram_tile(vectors: int) -> Any:
    """A function of (gram, a, c, buffer, n, table, column, index, first), for a tile this many vectors wide.

    It adds the tile of buffer[:n].T @ buffer[:n] that starts at (a, c) to `gram`.

    Meanwhile it fetches table[index[first : first + n], column] into the cache, so that waiting for memory
    overlaps with the arithmetic.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        gram, a, c, buffer, n, table, column, index, first = _arguments(context, builder, signature, args)

        def terms(t: Any) -> Any:
            fetch(builder, table.vector(index.position(first, t), column))
            return [buffer.number(t, a, r) for r in range(HEIGHT)], [buffer.vector(t, c, v) for v in range(vectors)]

        rows = (builder.add(a, cgutils.intp_t(r)) for r in range(HEIGHT))
        _add_products(builder, [[gram.vector(row, c, v) for v in range(vectors)] for row in rows], n, terms)

    @intrinsic
    def add(
        _: Any, gram: Any, a: Any, c: Any, buffer: Any, n: Any, table: Any, column: Any, index: Any, at: Any
    ) -> Any:
        return types.void(gram, _WHOLE, _WHOLE, buffer, _WHOLE, table, _WHOLE, index, _WHOLE), emit

    return add
