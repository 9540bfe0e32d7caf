"""A fitted model: arrays, and the questions they answer."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.fill import fill
from matfill.data.ids import as_index
from matfill.data.observations import SIDES
from matfill.engine.cells import cell_products, cell_quadratics
from matfill.errors import InputError, count, warn
from matfill.limits import require_memory
from matfill.losses.logistic import moderation
from matfill.model.file import write_archive
from matfill.model.info import Info
from matfill.model.links import Link
from matfill.model.side import Side
from matfill.priors.features import as_features
from matfill.theory.certificate import Certificate


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """The result of `complete` or `complete_nuclear`. It never changes, so threads may share it."""

    sides: tuple[Side, Side]
    link: Link
    seen: tuple[Array, Array]  # the positions of the entries
    names: tuple[Any, Any, Any]
    info: Info
    scores: Array  # sorted held-out errors, in posterior deviations. Without any, errors are taken to be Gaussian
    mirror: int  # M' = mirror * M, or 0 if rows and columns are different things
    has_posterior: bool  # whether the sides' spreads are those of a posterior
    certificate: Certificate | None = None  # from `complete_nuclear`
    penalties: Array | None = None  # see `path`

    def __post_init__(self) -> None:
        if self.sides[0].factor.shape[1] != self.sides[1].factor.shape[1]:
            raise ValueError("its factors differ in width")

    @property
    def row_ids(self) -> pd.Index:
        return self.sides[0].ids

    @property
    def col_ids(self) -> pd.Index:
        return self.sides[1].ids

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_ids), len(self.col_ids)

    @property
    def rank(self) -> int:
        """The number of components, leaving out offsets."""
        return self.info.rank

    @property
    def factors(self) -> tuple[Array, Array]:
        """(X, Y), where X @ Y.T is the estimate before any transform is undone or bound applied."""
        rows, cols = (side.factor[: len(side.ids)].copy() for side in self.sides)
        return rows, cols

    @property
    def path(self) -> pd.DataFrame | None:
        """If `complete_nuclear` chose its penalty: each candidate, with its rank and its held-out RMSE."""
        return (
            None
            if self.penalties is None
            else pd.DataFrame(self.penalties, columns=["penalty", "rank", "rmse"]).astype({"rank": int})
        )

    def predict(self, rows: Any, cols: Any) -> Array:
        """The estimate for each pair of ids. A single id on either side is paired with all on the other."""
        cells = self.slots(rows, cols)
        return self._values(*cells)

    def interval(self, rows: Any, cols: Any, level: float = 0.9) -> tuple[Array, Array]:
        """(low, high): where a new measurement of each cell should fall, with probability `level`."""
        return self.predict_with_interval(rows, cols, level)[1:]

    def predict_with_interval(self, rows: Any, cols: Any, level: float = 0.9) -> tuple[Array, Array, Array]:
        """(prediction, low, high), looking the ids up once."""
        if not 0 < level < 1:
            raise InputError(f"`level=` is a probability between 0 and 1, such as 0.9, not {level!r}")
        cells = self.slots(rows, cols)
        estimate, reach = self.estimate_at(*cells), self._reach(level) * self.deviation_at(*cells)
        return self._values(*cells), self.link(estimate - reach, *cells), self.link(estimate + reach, *cells)

    def to_dense(self) -> Array:
        """Every cell's estimate, known cells included, in the order of `row_ids` and `col_ids`."""
        height, width = self.shape
        require_memory(8.0 * height * width, f"a dense {height:,} x {width:,} result", "Use predict() or factors")
        if self.info.loss == "logistic":
            return np.array([self._values(np.full(width, row), np.arange(width)) for row in range(height)])
        estimate = self.sides[0].factor[:height] @ self.sides[1].factor[:width].T
        return self.link(estimate, np.arange(height)[:, None], np.arange(width))

    def to_frame(self) -> pd.DataFrame:
        """`to_dense` as a pandas frame, labelled by id."""
        return pd.DataFrame(
            self.to_dense(), self.row_ids.rename(self.names[0]), self.col_ids.rename(self.names[1]), copy=False
        )

    def fill(self, table: Any) -> Any:
        """A copy of `table`, in the same kind of container, with estimates in its holes.

        A frame is aligned by label, and an array by position. Given values and text are untouched.
        """
        return fill(table, self.predict, (self.row_ids, self.col_ids), self.names)

    def with_features(self, *, row_features: Any = None, col_features: Any = None) -> "Model":
        """A model that also predicts the new ids in these tables from their features."""
        sides = list(self.sides)
        for s, (table, option) in enumerate([(row_features, "row_features"), (col_features, "col_features")]):
            if table is not None:
                if sides[s].encoder is None:
                    raise InputError(f"the model was fitted without `{option}=`, so it cannot use them")
                sides[s] = sides[s].describing(as_features(table, sides[s].ids, self.names[s], option, overlap=False))
        return replace(self, sides=(sides[0], sides[1]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which is replaced whole or not at all."""
        write_archive(Path(path), self)

    def __repr__(self) -> str:
        entries = count(self.info.entries, "entry", "entries")
        fit = str(self.info).splitlines()[0]
        return f"<Model of a {self.shape[0]:,} x {self.shape[1]:,} matrix from {entries}: {fit}>"

    def slots(self, rows: Any, cols: Any) -> tuple[Array, Array]:
        """The ids' positions in the arrays of `sides`."""
        slots, unseen = [], []
        for side, labels, what in zip(self.sides, (rows, cols), SIDES, strict=True):
            slots.append(side.slots(labels, what))
            if (new := slots[-1] >= len(side.ids)).any():
                unseen.append(count(len(as_index(labels)[new].unique()), f"{what} id"))
        if len(slots[0]) != len(slots[1]) and 1 not in map(len, slots):
            raise InputError(f"ids are paired in order, but there are {len(slots[0])} rows and {len(slots[1])} columns")
        if unseen:
            warn(f"not in the data, so predicted from features or else the prior: {' and '.join(unseen)}")
        first, second = np.broadcast_arrays(*slots)
        return first, second

    def _values(self, rows: Array, cols: Array) -> Array:
        estimate = self.estimate_at(rows, cols)
        if self.info.loss == "logistic":  # the mean probability, which is less sure than that at the mean logit
            estimate *= moderation(self.deviation_at(rows, cols) ** 2)
        return self.link(estimate, rows, cols)

    def estimate_at(self, rows: Array, cols: Array) -> Array:
        """Before the link, at slots."""
        return cell_products(self.sides[0].factor, self.sides[1].factor, rows, cols)

    def _reach(self, level: float) -> float:
        """How many deviations an interval reaches to each side."""
        if not len(self.scores):
            return NormalDist().inv_cdf(0.5 + level / 2)
        position = math.ceil((len(self.scores) + 1) * level)
        if position > len(self.scores):
            most = len(self.scores) / (len(self.scores) + 1)
            raise InputError(
                f"only {len(self.scores)} entries could be held out, which supports a `level=` of at most {most:.3f}"
            )
        return float(self.scores[position - 1])

    def noise_at(self, rows: Array, cols: Array) -> Array:
        """The variance of a measurement about its cell, before the link."""
        first, second = self.sides
        return first.noise[rows] * second.noise[cols] * (first.scale[rows] * second.scale[cols]) ** 2

    def doubt_at(self, rows: Array, cols: Array) -> Array:
        """The posterior variance of a cell, before the link."""
        first, second = self.sides
        variance = (
            cell_products(first.variances, second.variances, rows, cols) * (first.scale[rows] * second.scale[cols]) ** 2
        )
        for own, partner, i, j in (first, second, rows, cols), (second, first, cols, rows):
            variance += cell_quadratics(own.spread, own.pairs, partner.factor, i, j) * own.scale[i] ** 2
        return variance

    def deviation_at(self, rows: Array, cols: Array) -> Array:
        """The standard deviation of a new measurement, before the link."""
        return np.sqrt(self.noise_at(rows, cols) + self.doubt_at(rows, cols))
