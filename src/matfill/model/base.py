"""How a model reaches its posterior. These are the steps behind the calls of `Model`, as a matrix takes them."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.types import ColumnType
from matfill.errors import InputError
from matfill.features.encoding import as_sources
from matfill.frames.containers import as_observations
from matfill.frames.sheet import is_frame
from matfill.limits import require_memory
from matfill.model import active_learning, fold_in, sampling
from matfill.model.cells import Cells
from matfill.model.effects import drawn_interval, placebo_reach
from matfill.model.info import Info
from matfill.model.posterior import Posterior
from matfill.model.records import SuspectCells, Withheld
from matfill.model.side import Edge, Side, paired_slots
from matfill.reprs import Printed
from matfill.series.clock import Clock
from matfill.theory.certificate import Certificate


class ModelBase(Printed):
    def __init__(
        self,
        posterior: Posterior,
        names: tuple[Any, Any, Any],
        info: Info,
        certificate: Certificate | None = None,
        penalties: Array | None = None,
        suspects: SuspectCells | None = None,
        withheld: Withheld | None = None,
    ) -> None:
        """Models come from `complete`, `complete_nuclear` and `load`."""
        self._posterior, self._names, self._info, self._certificate = posterior, names, info, certificate
        self._penalties, self._suspects, self._withheld = penalties, suspects, withheld

    def _labelled(self, entries: Array, rows: pd.Index, cols: pd.Index) -> pd.DataFrame:
        frame = pd.DataFrame(entries, rows.rename(self._names[0]), cols.rename(self._names[1]), copy=False)
        for name, kind in self._types.items():
            frame[name] = kind.decoded(frame[name].to_numpy())
        return frame

    @property
    def _replaces_given(self) -> bool:
        """Whether a fill also changes the given values, since they contradict the structure."""
        return False

    def _noting(self, **info: Any) -> Self:
        other = copy(self)
        other._info = replace(self._info, **info)
        return other

    def _fillable(self, table: Any) -> tuple[pd.Index, pd.Index]:
        rows, cols = self._edges
        return rows.ids, cols.ids.append(cols.described) if len(cols.described) and is_frame(table) else cols.ids

    def _entries(self, rows: Any, cols: Any) -> Array:
        """`predict`, with labels and dates as numbers; and so for the draws below."""
        model, *slots = self._placed(rows, cols)
        return model._cells.values_at(*slots)

    def _drawn(self, rows: Any, cols: Any, n: int, seed: int) -> Array:
        model, *slots = self._placed(rows, cols)
        return model._drawn_at(slots[0], slots[1], n, True, seed)

    def _drawn_at(self, rows: Array, cols: Array, n: int, noise: bool, seed: int) -> Array:
        if n < 1:
            raise InputError(f"`n=` must be at least 1, not {n}")
        require_memory(16.0 * n * len(rows), f"{n:,} draws of {len(rows):,} cells")
        return self._draws_at(rows, cols, n, noise, np.random.default_rng(seed)) if len(rows) else np.zeros((n, 0))

    # The models of tables, series and distances replace the members from here to `_with`.

    def _placed(self, rows: Any, cols: Any, quiet: bool = False) -> tuple[Self, Array, Array]:
        """A model that has slots for the cells with these ids, and those slots."""
        return self, *paired_slots(self._edges, rows, cols, quiet)

    def _clock(self, times: pd.Index) -> Clock:
        return Clock.of(times)

    def _mean_effect(self, rows: Array, cols: Array, effects: Array, level: float) -> tuple[float, float]:
        """The ends of its interval: that of joint draws, or that of placebos if it is wider."""
        mean, predicted, reach = (
            effects.mean(),
            self._cells.values_at(rows, cols),
            self._placebo_reach(rows, cols, level),
        )
        low, high = drawn_interval(mean, lambda n: self._drawn_at(rows, cols, n, True, 0) - predicted, len(rows), level)
        return float(min(low, mean - reach)), float(max(high, mean + reach))

    @property
    def _cells(self) -> Cells:
        return self._posterior

    @property
    def _edges(self) -> tuple[Side | Edge, Side | Edge]:
        return self._posterior.sides

    @property
    def _types(self) -> dict[Any, ColumnType]:
        """Of the columns that hold more than plain numbers."""
        return {}

    def _errors(self) -> Array:
        """The typical error of a fill in each column."""
        cols = np.arange(self._posterior.shape[1])
        rows = np.full(len(cols), np.argmax(self._posterior.sides[0].counts))
        estimate, deviation = self._posterior.estimate_at(rows, cols), self._posterior.deviation_at(rows, cols)
        low, high = (
            self._posterior.columns.values(estimate + step, rows, cols, False) for step in (-deviation, deviation)
        )
        return (high - low) / 2

    def _draws_at(self, rows: Array, cols: Array, n: int, noise: bool, rng: np.random.Generator) -> Array:
        return sampling.draw(self._posterior, rows, cols, n, noise, rng)

    def _decoded(self, entries: Array, cols: Array) -> Array:
        return entries

    def _chances(self, rows: Array, j: int) -> tuple[pd.Index, Array]:
        raise InputError("only a column of labels has probabilities. For numbers that stand for labels, set `types=`")

    def _placebo_reach(self, rows: Array, cols: Array, level: float) -> float:
        return placebo_reach(self._posterior, rows, cols, level)

    def _for_recommending(self) -> Posterior:
        return self._posterior

    def _planned(
        self, n: int, rows: Any, cols: Any, listed: bool, cost: Any
    ) -> tuple[tuple[pd.Index, pd.Index], Array]:
        return active_learning.next_to_measure(self._posterior, n, rows, cols, listed, cost)

    def _described(self, row_features: Any, col_features: Any) -> Self:
        posterior, tables = self._posterior, [(row_features, "row_features"), (col_features, "col_features")]
        sides = list(posterior.sides)
        for s, (given, option) in enumerate(tables[:1] * 2 if posterior.mirror else tables):
            if sources := as_sources(given, sides[s].ids, self._names[s], option, overlap=False):
                if sides[s].encoder is None:
                    raise InputError(f"the model was fitted without `{option}=`, so it cannot use them")
                sides[s] = sides[s].describing(sources)
        return self._with(replace(posterior, sides=(sides[0], sides[1])))

    def _extended(self, data: Any, reading: dict[str, Any]) -> Self:
        new = as_observations(data, **reading).numbers_only("a matrix's model")
        return self._with(fold_in.extend(self._posterior, new), entries=self._info.entries + len(new))

    def _for_rows(self, entries: Array) -> tuple[Self, int]:
        """A model of these new rows, each fitted by itself, and the slot of the first."""
        posterior = fold_in.with_rows(self._posterior, entries)
        return self._with(posterior), posterior.shape[0] - len(entries)

    def _with(self, posterior: Posterior, **info: Any) -> Self:
        other = self._noting(**info)
        other._posterior = posterior
        return other

    def _frame(self, rows: pd.Index, cols: pd.Index, **columns: Array) -> pd.DataFrame:
        names = [
            default if name is None or name in columns else name
            for name, default in zip(self._names, ("row", "col"), strict=False)
        ]
        return pd.DataFrame({names[0]: rows.array, names[1]: cols.array, **columns})
