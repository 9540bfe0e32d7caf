"""A fitted model: the public calls, which put ids and frames around a posterior."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record, write_archive
from matfill.arrays import Array, Pair
from matfill.data.ids import as_index
from matfill.errors import InputError, count
from matfill.frames.containers import as_pairs
from matfill.frames.fill import fill, fill_many
from matfill.frames.sheet import as_pandas, is_frame
from matfill.limits import require_memory
from matfill.model import recommending
from matfill.model.base import ModelBase
from matfill.model.calibration import check_level
from matfill.model.effects import Effects
from matfill.model.info import Info
from matfill.model.records import SuspectCells
from matfill.theory.certificate import Certificate


@record("model", "_posterior _names _info _certificate _penalties _suspects _withheld")
class Model(ModelBase):
    """The result of `complete` or `complete_nuclear`. It never changes, so threads may share it.

    Where a method takes row and column ids, they are paired in order, and a single id on either side is paired with all
    on the other. An id that the model does not have is predicted from its features or the prior, with a warning.

    Example:
        >>> table = pd.DataFrame({"a": [1, 2, 3, 4, 5, 6.0], "b": [2, 4, np.nan, 8, 10, 12]})
        >>> model = matfill.complete(table)
        >>> model.fill(table).b.round().tolist()
        [2.0, 4.0, 6.0, 8.0, 10.0, 12.0]
    """

    @property
    def row_ids(self) -> pd.Index:
        """The rows' ids."""
        return self._edges[0].ids

    @property
    def col_ids(self) -> pd.Index:
        """The columns' ids."""
        return self._edges[1].ids

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._cells.shape

    @property
    def info(self) -> Info:
        """What happened in the fit: its status, noise, held-out error (`check`) and `notes`."""
        return self._info

    @property
    def rank(self) -> int:
        """The number of components, leaving out offsets."""
        return self._info.rank

    @property
    def factors(self) -> Pair:
        """(X, Y), where X @ Y.T is the estimate before any transform is undone or bound applied."""
        rows, cols = self._posterior.factors_at(*map(slice, self.shape))
        return rows.copy(), cols.copy()

    @property
    def certificate(self) -> Certificate | None:
        """What `complete_nuclear` proved about the result."""
        return self._certificate

    @property
    def path(self) -> pd.DataFrame | None:
        """If `complete_nuclear` chose its penalty: each candidate, with its rank and its held-out RMSE."""
        if self._penalties is None:
            return None
        return pd.DataFrame(self._penalties, columns=["penalty", "rank", "rmse"]).astype({"rank": int})

    @property
    def suspects(self) -> pd.DataFrame:
        """The entries that lie over five standard deviations from the fit, the farthest first.

        `weight` is the share of its weight that each kept, and `left_out` says whether that is none.
        """
        found = self._suspects or SuspectCells.none()
        columns = {name: getattr(found, name) for name in ("value", "expected", "deviations", "weight")}
        frame = self._frame(self.row_ids[found.rows], self.col_ids[found.cols], **columns, left_out=found.weight == 0)
        return frame.sort_values("deviations", key=abs, ascending=False, ignore_index=True)

    def predict(self, rows: Any, cols: Any) -> Array:
        """The expected value of some cells, or the likeliest label.

        Args:
            rows, cols: their ids.

        Returns:
            An array with one value for each pair of ids. It holds objects if any is a label or a date.

        Raises:
            InputError: if the ids cannot be paired, or are of another type than the model's.

        Example:
            >>> model.predict([0, 1], "c3").shape
            (2,)
        """
        model, *slots = self._placed(rows, cols)
        return model._decoded(model._cells.values_at(*slots), slots[1])

    def forecast(self, steps: int) -> pd.DataFrame:
        """The expected values at the next times. For their intervals, pass those times to `interval`.

        Args:
            steps: how many. They skip nights and weekends if the data do.

        Returns:
            A frame with the future times along the time axis, and every series along the other.

        Raises:
            InputError: if the model has no time axis, or `steps` is not a whole number of at least 1.

        Example:
            >>> days = pd.date_range("2030-01-01", periods=60)
            >>> matfill.complete(table.set_axis(days)).forecast(2).index.day.tolist()
            [2, 3]
        """
        if self._info.ordered is None:
            raise InputError("a forecast needs a time axis: fit with dates as ids, or with `ordered=`")
        if not isinstance(steps, (int, np.integer)) or steps < 1:
            raise InputError(f"`steps=` is a whole number of at least 1, not {steps!r}")
        side, edges = int(self._info.ordered == "cols"), [self.row_ids, self.col_ids]
        require_memory(100.0 * steps * len(edges[1 - side]), f"a forecast of {steps:,} steps")
        edges[side] = self._clock(edges[side]).following(edges[side], int(steps))
        rows, cols = np.indices((len(edges[0]), len(edges[1]))).reshape(2, -1)
        model, *slots = self._placed(edges[0][rows], edges[1][cols], quiet=True)
        return self._labelled(model._cells.values_at(*slots).reshape(len(edges[0]), -1), *edges)

    def probabilities(self, rows: Any, col: Any) -> pd.DataFrame:
        """The chance of each label, in one column of a table.

        Args:
            rows: the rows' ids.
            col: a column of categories, ordered levels, or two values such as yes and no.

        Returns:
            A frame with these rows and a column for each label.

        Raises:
            InputError: if the column is of another kind.

        Example:
            >>> labelled = table.assign(sign=np.where(table.c0 > 0, "plus", "minus"))
            >>> matfill.complete(labelled).probabilities([0, 1], "sign").columns.tolist()
            ['minus', 'plus']
        """
        model, slots, _ = self._placed(rows := as_index(rows), [col])
        labels, chances = model._chances(slots, int(model._edges[1].slots([col], "column")[0]))
        return pd.DataFrame(chances, rows, labels)

    def interval(self, rows: Any, cols: Any, level: float = 0.9) -> Pair:
        """Where a new measurement of each cell should fall.

        Args:
            rows, cols: the cells' ids.
            level: the probability that it does.

        Returns:
            (low, high), with None for a category. They are infinite, with a warning, if there were too few entries to
            support `level`.

        Raises:
            InputError: as for `predict`, or if `level` is not between 0 and 1.

        Example:
            >>> low, high = model.interval(0, "c3", level=0.8)
            >>> bool(low[0] < high[0])
            True
        """
        return self.predict_with_interval(rows, cols, level)[1:]

    def predict_with_interval(self, rows: Any, cols: Any, level: float = 0.9) -> tuple[Array, Array, Array]:
        """`predict` and `interval`, with their arguments and errors, looking the ids up once.

        Returns:
            (prediction, low, high).

        Example:
            >>> prediction, low, high = model.predict_with_interval(0, ["c1", "c2"])
        """
        model, rows, cols = self._placed(rows, cols)
        values, low, high = (
            model._decoded(each, cols) for each in model._cells.interval_at(rows, cols, check_level(level))
        )
        return values, low, high

    def sample(self, rows: Any, cols: Any, n: int = 1, *, noise: bool = True, seed: int = 0) -> Array:
        """Joint draws of some cells, so that sums and differences get intervals too.

        Args:
            rows, cols: the cells' ids.
            n: the number of draws.
            noise: True to draw new measurements, or False for the cells' values without noise. Tables ignore it.
            seed: the same seed gives the same draws.

        Returns:
            An array with a row for each draw and a column for each cell.

        Raises:
            InputError: as for `predict`, or if there were too few entries to calibrate draws on.

        Example:
            >>> model.sample(0, ["c1", "c2"], n=100).shape
            (100, 2)
        """
        model, *slots = self._placed(rows, cols)
        return model._decoded(model._drawn_at(slots[0], slots[1], n, noise, seed), slots[1])

    def effects(self, level: float = 0.9) -> Effects:
        """Observed minus predicted, in the cells that `hide=` withheld.

        Args:
            level: the probability that an interval holds the true effect.

        Returns:
            The `mean` effect with its `low` and `high`, and a `table` with a row for each cell.

        Raises:
            InputError: if no cells were withheld.

        Example:
            >>> len(matfill.complete(table, hide=(range(20), "c0")).effects().table) > 10
            True
        """
        if self._withheld is None:
            raise InputError("no cells were withheld from this fit; name them with `hide=`")
        rows, cols, observed = self._withheld.rows, self._withheld.cols, self._withheld.value
        if self._decoded(observed, cols).dtype == object:
            raise InputError("effects are differences of numbers, but `hide=` withheld labels or dates")
        predicted, low, high = self._cells.interval_at(rows, cols, check_level(level))
        columns = {"effect": observed - predicted, "low": observed - high, "high": observed - low}
        table = self._frame(self.row_ids[rows], self.col_ids[cols], observed=observed, predicted=predicted, **columns)
        ends = self._mean_effect(rows, cols, observed - predicted, level)
        return Effects(table, float(np.mean(observed - predicted)), *ends, level)

    def to_dense(self) -> Array:
        """Every cell's expected value, known cells included.

        Returns:
            An array in the order of `row_ids` and `col_ids`. A label is its position among its column's levels, and a
            date is the days since 1970.

        Raises:
            InputError: if it would not fit in memory.

        Example:
            >>> model.to_dense().shape == model.shape
            True
        """
        height, width = self.shape
        require_memory(8.0 * height * width, f"a dense {height:,} x {width:,} result", "Use predict() or factors")
        return self._cells.dense()

    def to_frame(self) -> pd.DataFrame:
        """`to_dense`, labelled by id, with labels and dates as themselves.

        Returns:
            A pandas frame.

        Example:
            >>> model.to_frame().columns[0]
            'c0'
        """
        return self._labelled(self.to_dense(), self.row_ids, self.col_ids)

    def fill(self, table: Any) -> Any:
        """Put estimates in a table's holes. Given values are untouched, and so are columns that the model lacks.

        Args:
            table: a frame, which is aligned by label, or an array or sparse matrix, which is aligned by position.

        Returns:
            A copy of `table`, in the same kind of container. Each column keeps its dtype.

        Raises:
            InputError: if an array has another shape than the model, or a frame has none of its columns.

        Example:
            >>> int(model.fill(table).isna().sum().sum())
            0
        """
        return fill(table, self._entries, self._fillable(table), self._names, self._types)

    def fill_many(self, table: Any, n: int = 20, *, seed: int = 0) -> list[Any]:
        """Multiple imputation: put random draws in a table's holes, several times. `matfill.pool` joins the analyses.

        Args:
            table: as for `fill`.
            n: the number of completed tables.
            seed: the same seed gives the same tables.

        Returns:
            A list of copies of `table`.

        Raises:
            InputError: as for `fill` and `sample`.

        Example:
            >>> len(model.fill_many(table, n=5))
            5
        """
        draw = partial(self._drawn, n=n, seed=seed)
        return fill_many(table, draw, self._fillable(table), self._names, self._types)

    def recommend(
        self,
        rows: Any = None,
        n: int = 10,
        *,
        cols: Any = None,
        exclude: Any = None,
        lowest: bool = False,
        threads: int | None = None,
    ) -> pd.DataFrame:
        """The missing cells with the highest predictions, in each of some rows or each of some columns.

        Args:
            rows, cols: give one of these. By default it is all rows.
            n: how many for each. One with fewer missing cells gets fewer.
            exclude: further cells to leave out, as (row ids, column ids) or a frame of pairs. A model from a
                cluster does not know which cells were given, so list here the given cells of these rows or columns.
            lowest: whether the lowest values are the best.
            threads: by default, all cores.

        Returns:
            A frame of the two ids, `prediction` and `position`, the best first.

        Raises:
            InputError: if both `rows` and `cols` are given, or a cluster's model gets no `exclude`.

        Example:
            >>> model.recommend(cols="c0", n=2).position.tolist()
            [1, 2]
        """
        if rows is not None and cols is not None:
            raise InputError("give `rows=` to get columns, or `cols=` to get rows, but not both")
        s = int(cols is not None)
        labels = self.row_ids if rows is None and cols is None else as_index((rows, cols)[s])
        excluded = None if exclude is None else as_pairs(exclude, self._names, "exclude")
        cells, prediction, position = recommending.recommend(
            self._for_recommending(), s, labels, n, excluded, lowest, threads
        )
        return self._frame(*cells, prediction=prediction, position=position)

    def next_to_measure(
        self, n: int = 10, *, rows: Any = None, cols: Any = None, candidates: Any = None, cost: Any = None
    ) -> pd.DataFrame:
        """The missing cells from which most would be learned, each allowing for those before it.

        Args:
            n: how many.
            rows, cols: choose only within these. They may be new ids.
            candidates: (row ids, column ids), or a frame of pairs, to choose from.
            cost: one for each candidate, or a dict or series by column id. Cells are then chosen by gain over cost.

        Returns:
            A frame of the two ids, `prediction`, and `gain`: the fall in the mean standardised variance of a cell.

        Raises:
            InputError: if a cost is not positive, or the solver gave the model no covariances.

        Example:
            >>> len(model.next_to_measure(3))
            3
        """
        if candidates is not None:
            if rows is not None or cols is not None:
                raise InputError("give `candidates=`, or `rows=` and `cols=`, but not both")
            rows, cols = as_pairs(candidates, self._names, "candidates")
        cells, gain = self._planned(n, rows, cols, candidates is not None, cost)
        model, *slots = self._placed(*cells, quiet=True)
        prediction = model._decoded(model._cells.values_at(*slots), slots[1])
        return self._frame(*cells, prediction=prediction, gain=gain)

    def extend(self, data: Any = None, *, row_features: Any = None, col_features: Any = None, **reading: Any) -> Model:
        """Take in new rows, columns or entries without a refit. The rank, priors and calibration are kept.

        Args:
            data, reading: as for `complete`. A long frame needs no `row=`, `col=` or `value=` if its
                columns are named as in the fit.
            row_features, col_features: of new ids, with or without entries, in the form that the fit's had.

        Returns:
            A new model.

        Raises:
            InputError: if the fit had no such features, or its solver gave the model no covariances.

        Example:
            >>> model.extend(pd.DataFrame({"c0": [1.0], "c1": [0.5]}, [500])).shape
            (61, 8)
        """
        model = self._described(row_features, col_features)
        if data is None:
            return model
        if (
            is_frame(data)
            and not {"row", "col", "value", "layout"} & set(reading)
            and set(self._names) <= set(as_pandas(data).columns)
        ):
            reading |= dict(zip(("row", "col", "value"), self._names, strict=True))
        return model._extended(data, reading)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which is replaced whole or not at all. `matfill.load` opens it.

        Args:
            path: the file.

        Raises:
            InputError: if its folder does not exist, or an id is of a type that cannot be saved.

        Example:
            >>> model.save("table.matfill")
        """
        write_archive(Path(path), self)

    def __repr__(self) -> str:
        return (
            f"Model of a {self.shape[0]:,} x {self.shape[1]:,} matrix from "
            f"{count(self.info.entries, 'entry', 'entries')}: {self.info}"
        )
