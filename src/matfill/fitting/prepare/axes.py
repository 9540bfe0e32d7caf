"""Loading observations into an engine in one canonical arrangement.

Lines without entries are left out, the longer side comes first, rows are sorted by id, and columns by id or by their
entries. So neither the container nor the order of the entries can change a fit.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.engine.local import Engine
from matfill.engine.workers import Workers
from matfill.limits import require_memory


@dataclass(frozen=True)
class Loading:
    """How entries go into an engine. The defaults take them as they are."""

    logit: bool = True  # see `Link.forward`
    unit_weight: float = 1.0
    may_transpose: bool = False
    column_order: Array | None = None  # in place of that of the ids


@dataclass(frozen=True)
class Layout:
    sides: tuple[int, int]  # for each side of the engine, the user's side
    lines: tuple[Array, Array]  # for each side of the engine, each line's position among the user's ids


class Arrangement(NamedTuple):
    engine: Engine
    layout: Layout


def _number(positions: Array, labels: pd.Index, ordered: Array | None) -> tuple[Array, Array]:
    """The entries' line numbers, and the position of each line."""
    present, as_given = ids.occurring(positions, len(labels)), ordered is None and labels.is_monotonic_increasing
    if ordered is None:
        ordered = np.arange(len(labels)) if as_given else ids.order(labels)
    lines = ordered[present[ordered]]
    if len(lines) == len(labels) and as_given:
        return positions, lines
    numbers = np.empty(len(labels), np.int32)
    numbers[lines] = np.arange(len(lines))
    return numbers[positions], lines


def column_sums(part: Observations, marks: Array) -> Array:
    """Each column's sums of 1, m, v, m v and v^2, over its entries' values v and their rows' `marks` m."""
    own, values = marks[part.rows], part.values
    return np.array(
        [np.bincount(part.cols, each, part.shape[1]) for each in (None, own, values, own * values, values**2)]
    )


def by_content(sums: Array) -> Array:
    """An order of the columns, from their `column_sums`, that their names and units have no part in."""
    n, marks, values, products, squares = sums
    n = np.maximum(n, 1)
    spread = np.sqrt(np.maximum(squares - values**2 / n, 1e-13 * squares)) + 1e-300
    return np.lexsort([(products - marks * values / n) / spread, marks])


def arrange(
    observations: Observations, values: Array, loading: Loading, workers: Workers, covariate: Array | None = None
) -> Arrangement:
    height, width = observations.shape
    require_memory(300.0 * (height + width), f"a model of a {height:,} x {width:,} matrix")
    sides = list(
        zip((observations.rows, observations.cols), observations.ids, (None, loading.column_order), strict=True)
    )
    (rows, row_lines), (cols, col_lines) = (workers.map if len(values) > 2**18 else map)(
        lambda side: _number(*side), sides
    )
    weights = None if observations.weights is None else observations.weights / loading.unit_weight
    engine = Engine.build(rows, cols, values, weights, (len(row_lines), len(col_lines)), workers, covariate)
    return oriented(engine, (row_lines, col_lines), loading.may_transpose)


def oriented(engine: Engine, lines: tuple[Array, Array], may_transpose: bool) -> Arrangement:
    if not may_transpose or engine.shape[0] >= engine.shape[1]:
        return Arrangement(engine, Layout((0, 1), lines))
    return Arrangement(engine.transposed(), Layout((1, 0), lines[::-1]))
