"""The model of a matrix of correlations or covariances."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.frames.emptied import emptied
from matfill.geometry.correlations import semidefinite, with_diagonal
from matfill.geometry.variances import freedom, unexplained
from matfill.model.calibration import Scores
from matfill.model.pair_model import PairModel, PairPosterior

_SINGULAR = 1e-6  # a least eigenvalue that leaves a draw no room to keep the given entries
_INSIDE = 0.99  # of the way to the edge of the valid matrices, so that a draw stays positive definite


@record("correlations", "ids matrix scale known deviation scores repaired")
@dataclass(frozen=True, eq=False)
class Correlations(PairPosterior):
    """A cell is `matrix` times the `scale` of both its variables, and so is its `deviation` before calibration.

    On the diagonal, `deviation` is that of the logarithm of a guessed variance's unexplained part.

    `known` marks the cells that were given. They have those values, unless the matrix was `repaired`.
    """

    ids: pd.Index
    matrix: Array
    scale: Array
    known: Array
    deviation: Array
    scores: Scores
    repaired: bool

    def __post_init__(self) -> None:
        if {each.shape for each in (self.matrix, self.known, self.deviation)} | {self.scale.shape * 2} != {self.shape}:
            raise ValueError("its arrays do not fit together")

    @cached_property
    def _by_slot(self) -> tuple[Array, Array, Array]:
        """The matrix, the deviations and the scales. A variable that the matrix lacks may have any correlation."""
        scale = np.append(self.scale, np.median(self.scale))
        return np.pad(self.matrix, (0, 1)), np.pad(self.deviation, (0, 1), constant_values=np.inf), scale

    def seen(self) -> Pair:
        rows, cols = np.nonzero(np.triu(self.known, 1))
        return rows, cols

    def dense(self) -> Array:
        return self.matrix * np.outer(self.scale, self.scale)

    def values_at(self, rows: Array, cols: Array) -> Array:
        matrix, _, scale = self._by_slot
        return matrix[rows, cols] * (scale[rows] * scale[cols])

    def interval_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array, Array]:
        from scipy.special import stdtrit

        matrix, deviation, scale = self._by_slot
        values, reach, variances = matrix[rows, cols], deviation[rows, cols], np.append(np.diag(self.matrix), 1)
        if (open_ := (reach > 0) & ~(guessed := (reach > 0) & (rows == cols) & (rows < len(self.ids)))).any():
            reach[open_] *= self.scores.reach(level) + 1e-300
        most, unit = np.sqrt(variances[rows] * variances[cols]), scale[rows] * scale[cols]
        low = np.maximum(values - reach, np.where(rows == cols, 0, -most))
        high = np.minimum(values + reach, np.where(rows == cols, np.inf, most))
        if guessed.any():
            spread = reach[guessed] * stdtrit(self._freedom, 0.5 + level / 2) * np.array([[-1], [1]])
            low[guessed], high[guessed] = values[guessed] + self._unexplained[rows[guessed]] * np.expm1(spread)
        return values * unit, low * unit, high * unit

    def draws_at(self, rows: Array, cols: Array, n: int, noise: bool, rng: np.random.Generator) -> Array:
        """Each draw is part of one valid matrix."""
        scale, out = self._by_slot[2], np.empty((n, len(rows)))
        spread, doubt = np.triu(self.deviation, 1), np.diag(self.deviation)
        spread *= self.stretch if spread.any() else 1
        for each in out:
            change = spread * rng.standard_normal(self.shape)
            change += change.T
            if doubt.any():
                np.fill_diagonal(change, self._unexplained * np.expm1(doubt * rng.standard_normal(len(doubt))))
            drawn = np.pad(self._changed(change), (0, 1))
            drawn[:, -1] = rng.uniform(-1, 1, len(drawn))
            each[:] = drawn[rows, cols] * (scale[rows] * scale[cols])
        return out

    @cached_property
    def _unexplained(self) -> Array:
        return unexplained(self.matrix)

    @property
    def _freedom(self) -> int:
        return freedom(int(np.diag(self.known).sum()))

    @cached_property
    def _whitening(self) -> Array | None:
        values, vectors = np.linalg.eigh(self.matrix)
        return vectors / np.sqrt(values) if values[0] > _SINGULAR else None

    def _changed(self, change: Array) -> Array:
        """The matrix with as much of the change as keeps it valid. A singular one moves its given entries too."""
        if self._whitening is None:
            return with_diagonal(semidefinite(self.matrix + change), np.diag(self.matrix))
        least = np.linalg.eigvalsh(self._whitening.T @ change @ self._whitening)[0]
        return self.matrix + change / max(-least / _INSIDE, 1)


@record("correlation model", "_pairs _names _info _suspects _withheld")
class CorrelationModel(PairModel):
    """What `complete` gives under `Correlation`: a `Model` whose `rank` is the number of common factors."""

    _pairs: Correlations

    @property
    def factors(self) -> Pair:
        values, vectors = np.linalg.eigh(self._pairs.matrix)
        root = self._pairs.scale[:, None] * (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]
        return root, root.copy()

    @property
    def _replaces_given(self) -> bool:
        return self._pairs.repaired

    def fill(self, table: Any) -> Any:
        """As `Model.fill`; but if no valid matrix had the given entries, the nearest valid one replaces them."""
        return super().fill(self._emptied(table))

    def fill_many(self, table: Any, n: int = 20, *, seed: int = 0) -> list[Any]:
        return super().fill_many(self._emptied(table), n, seed=seed)

    def _emptied(self, table: Any) -> Any:
        return emptied(table, self.col_ids, self._names[2]) if self._replaces_given else table
