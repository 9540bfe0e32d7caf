"""What the models of distances and of correlations share."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.errors import InputError
from matfill.model.calibration import Scores
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.model.posterior import Posterior
from matfill.model.records import SuspectCells, Withheld
from matfill.model.side import Edge
from matfill.model.table_views import _side

_STRETCHED_AT = 0.9  # the level at which draws agree with intervals


class PairPosterior(ABC):
    """A symmetric matrix's cells by slot: a position among `ids`, or the one after those for any other id."""

    ids: pd.Index
    scores: Scores

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ids), len(self.ids)

    @property
    def stretch(self) -> float:
        """What takes a Gaussian draw to the spread of the held-out errors."""
        if np.isinf(reach := self.scores.reach(_STRETCHED_AT)):
            raise InputError("there are too few entries to calibrate draws on")
        return reach / Scores().reach(_STRETCHED_AT)

    @abstractmethod
    def values_at(self, rows: Array, cols: Array) -> Array: ...

    @abstractmethod
    def interval_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array, Array]: ...

    @abstractmethod
    def draws_at(self, rows: Array, cols: Array, n: int, noise: bool, rng: np.random.Generator) -> Array:
        """Of distinct cells of the upper triangle."""

    @abstractmethod
    def dense(self) -> Array: ...

    @abstractmethod
    def seen(self) -> tuple[Array, Array]:
        """The given cells of the upper triangle."""


class PairModel(Model):
    """`Model` describes the methods."""

    def __init__(
        self,
        pairs: PairPosterior,
        names: tuple[Any, Any, Any],
        info: Info,
        suspects: SuspectCells | None = None,
        withheld: Withheld | None = None,
    ) -> None:
        self._pairs, self._names, self._info, self._suspects, self._withheld = pairs, names, info, suspects, withheld
        self._certificate = self._penalties = None

    def recommend(self, rows: Any = None, n: int = 10, *, cols: Any = None, **options: Any) -> pd.DataFrame:
        best = super().recommend(rows, n, cols=cols, **options)  # by the factors, whose product is in the same order
        slots = (self._edges[s].slots(best.iloc[:, s], "point") for s in (0, 1))
        return best.assign(prediction=self._pairs.values_at(*slots))

    @property
    def _cells(self) -> PairPosterior:
        return self._pairs

    @property
    def _edges(self) -> tuple[Edge, Edge]:
        edge = Edge(self._pairs.ids, self._pairs.ids[:0])
        return edge, edge

    def _errors(self) -> Array:
        """None, so that a file gets every digit: fills that were rounded column by column would not be symmetric."""
        return np.zeros(self.shape[1])

    def _draws_at(self, rows: Array, cols: Array, n: int, noise: bool, rng: np.random.Generator) -> Array:
        width = self.shape[0] + 1
        keys, at = np.unique(cell_keys(np.minimum(rows, cols), np.maximum(rows, cols), width), return_inverse=True)
        return self._pairs.draws_at(*np.divmod(keys, width), n, noise, rng)[:, at]

    def _placebo_reach(self, rows: Array, cols: Array, level: float) -> float:
        return 0.0

    def _for_recommending(self) -> Posterior:
        factors, none = (np.vstack([each, each.mean(axis=0)]) for each in self.factors), np.zeros((0, 2), int)
        rows, cols = (_side(self.row_ids, factor, none, factor[:, :0]) for factor in factors)
        first, second = self._pairs.seen()
        return Posterior((rows, cols), mirror=1, seen=(np.append(first, second), np.append(second, first)))

    def _planned(
        self, n: int, rows: Any, cols: Any, listed: bool, cost: Any
    ) -> tuple[tuple[pd.Index, pd.Index], Array]:
        raise InputError("a model of distances or correlations plans no measurements. Go by its widest intervals")

    def _described(self, row_features: Any, col_features: Any) -> PairModel:
        if row_features is not None or col_features is not None:
            raise InputError("a model of distances or correlations takes no features")
        return self

    def _extended(self, data: Any, reading: dict[str, Any]) -> PairModel:
        raise InputError("a model of distances or correlations cannot be extended. Fit all the entries together")
