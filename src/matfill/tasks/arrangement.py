"""Loading observations into an engine in one canonical arrangement.

Ids are sorted, lines without entries are left out, and the longer side comes first. So neither the
container, the order of the entries nor a transposition can change a fit.
"""

from dataclasses import dataclass
from typing import NamedTuple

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
class Loading:
    """How entries go into an engine. The defaults take them as they are."""

    logit: bool = True  # see `Link.forward`
    unit_weight: float = 1.0
    may_transpose: bool = False


@dataclass(frozen=True)
class Layout:
    sides: tuple[int, int]  # for each side of the engine, the user's side
    lines: tuple[Array, Array]  # for each side of the engine, each line's position among the user's ids


class Arrangement(NamedTuple):
    engine: Engine
    layout: Layout


def _number(positions: Array, labels: pd.Index) -> tuple[Array, Array]:
    """The entries' line numbers, and the position of each line."""
    present = ids.occurring(positions, len(labels))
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
    observations: Observations, values: Array, loading: Loading, workers: Workers, covariate: Array | None = None
) -> Arrangement:
    height, width = observations.shape
    require_memory(300.0 * (height + width), f"a model of a {height:,} x {width:,} matrix")
    sides = list(zip((observations.rows, observations.cols), observations.ids, strict=True))
    (rows, row_lines), (cols, col_lines) = (workers.map if len(values) > 2**18 else map)(
        lambda side: _number(*side), sides
    )
    weights = None if observations.weights is None else observations.weights / loading.unit_weight
    engine = Engine.build(rows, cols, values, weights, (len(row_lines), len(col_lines)), workers, covariate)
    return oriented(engine, (row_lines, col_lines), loading.may_transpose)


def oriented(engine: Engine, lines: tuple[Array, Array], may_transpose: bool) -> Arrangement:
    if not may_transpose or _comes_first(engine):
        return Arrangement(engine, Layout((0, 1), lines))
    return Arrangement(engine.transposed(), Layout((1, 0), lines[::-1]))
