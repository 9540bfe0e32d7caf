"""Loading observations into an engine in one canonical arrangement.

Ids are sorted, lines without entries are left out, and the longer side comes first. So neither the
container, the order of the entries nor a transposition can change a fit.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.engine.core import Engine
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.limits import require_memory


@dataclass(frozen=True)
class Arrangement:
    engine: Engine
    sides: tuple[int, int]  # for each side of the engine, the user's side
    lines: tuple[Array, Array]  # for each side of the engine, each line's position among the user's ids


def _number(positions: Array, labels: pd.Index) -> tuple[Array, Array]:
    """The entries' line numbers, and the position of each line."""
    present = np.zeros(len(labels), bool)
    present[positions] = True
    ordered = np.arange(len(labels)) if labels.is_monotonic_increasing else ids.order(labels)
    lines = ordered[present[ordered]]
    if len(lines) == len(labels) and labels.is_monotonic_increasing:
        return positions, lines
    numbers = np.empty(len(labels), np.int32)
    numbers[lines] = np.arange(len(lines))
    return numbers[positions], lines


def _comes_first(engine: Engine) -> bool:
    if engine.shape[0] != engine.shape[1]:
        return engine.shape[0] > engine.shape[1]
    first, second = ([*engine.counts[side].tolist(), *Summary.of(engine, side).mean.tolist()] for side in (0, 1))
    return first >= second


def arrange(
    observations: Observations,
    values: Array,
    workers: Workers,
    relative_weights: bool,
    may_transpose: bool,
    covariate: Array | None = None,
) -> Arrangement:
    height, width = observations.shape
    require_memory(300.0 * (height + width), f"a model of a {height:,} x {width:,} matrix")
    sides = list(zip((observations.rows, observations.cols), observations.ids, strict=True))
    (rows, row_lines), (cols, col_lines) = (workers.map if len(values) > 2**18 else map)(
        lambda side: _number(*side), sides
    )
    weights = observations.weights
    if weights is not None and relative_weights:
        weights = weights / np.median(weights)
    engine = Engine.build(rows, cols, values, weights, (len(row_lines), len(col_lines)), workers, covariate)
    return oriented(engine, (row_lines, col_lines), may_transpose)


def oriented(engine: Engine, lines: tuple[Array, Array], may_transpose: bool) -> Arrangement:
    if not may_transpose or _comes_first(engine):
        return Arrangement(engine, (0, 1), lines)
    return Arrangement(engine.transposed(), (1, 0), lines[::-1])
