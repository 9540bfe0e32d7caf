"""A fitted model: arrays, and the questions they answer."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import write_archive
from matfill.arrays import Array
from matfill.data.ids import as_index
from matfill.data.observations import SIDES
from matfill.engine.blocks import group_cells
from matfill.engine.cpu.cells import cell_products, cell_quadratics
from matfill.engine.workers import spans
from matfill.errors import InputError, count, warn
from matfill.features.encoding import as_sources
from matfill.frames.containers import as_observations
from matfill.frames.fill import fill
from matfill.frames.sheet import as_pandas, is_frame
from matfill.likelihoods.bernoulli import moderation
from matfill.likelihoods.columns import Link
from matfill.limits import require_memory
from matfill.model import active_learning as planning
from matfill.model import fold_in as extending
from matfill.model import recommending, sampling
from matfill.model.calibration import Calibration, check_level
from matfill.model.info import Info
from matfill.model.side import Side
from matfill.reprs import Printed
from matfill.theory.certificate import Certificate


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Model(Printed):
    """The result of `complete` or `complete_nuclear`. It never changes, so threads may share it.

    Methods whose names end in `_at` take slots, which are positions in the arrays of `sides`.
    """

    sides: tuple[Side, Side]
    link: Link
    seen: tuple[Array, Array] | None  # the positions of the entries, unless they stayed on a cluster
    names: tuple[Any, Any, Any]
    info: Info
    calibration: Calibration
    mirror: int  # M' = mirror * M, or 0 if rows and columns are different things
    has_posterior: bool  # whether the sides' spreads are those of a posterior
    unit_weight: float  # the weight of an entry whose noise is the model's
    certificate: Certificate | None = None  # from `complete_nuclear`
    penalties: Array | None = None  # see `path`
    outliers: tuple[Array, ...] | None = None  # see `suspects`
    hidden: tuple[Array, Array, Array] | None = None  # see `effects`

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
        if self.penalties is None:
            return None
        return pd.DataFrame(self.penalties, columns=["penalty", "rank", "rmse"]).astype({"rank": int})

    @property
    def suspects(self) -> pd.DataFrame:
        """The entries that lie over five deviations from the fit, the farthest first.

        `weight` is the share of its weight that each kept, and `left_out` says whether that is none.
        """
        rows, cols, value, expected, deviations, kept = self.outliers or (*np.zeros((2, 0), int), *np.zeros((4, 0)))
        weight = 1.0 - kept if kept.dtype == bool else kept
        frame = self.cell_frame(
            rows, cols, value=value, expected=expected, deviations=deviations, weight=weight, left_out=weight == 0
        )
        return frame.sort_values("deviations", key=abs, ascending=False, ignore_index=True)

    def predict(self, rows: Any, cols: Any) -> Array:
        """The estimate for each pair of ids. A single id on either side is paired with all on the other."""
        return self.values_at(*self.slots(rows, cols))

    def interval(self, rows: Any, cols: Any, level: float = 0.9) -> tuple[Array, Array]:
        """(low, high): where a new measurement of each cell should fall, with probability `level`."""
        return self.predict_with_interval(rows, cols, level)[1:]

    def predict_with_interval(self, rows: Any, cols: Any, level: float = 0.9) -> tuple[Array, Array, Array]:
        """(prediction, low, high), looking the ids up once."""
        return self.interval_at(*self.slots(rows, cols), check_level(level))

    def sample(self, rows: Any, cols: Any, n: int = 1, *, noise: bool = True, seed: int = 0) -> Array:
        """`n` joint draws of these cells, one draw a row, so that sums and differences get intervals too.

        With `noise` they are of new measurements, and otherwise of the cells themselves.
        """
        return sampling.draw(self, *self.slots(rows, cols), n, noise, np.random.default_rng(seed))

    def effects(self, level: float = 0.9) -> sampling.Effects:
        """Observed minus predicted in the cells that `hide=` withheld, each and on average, with intervals."""
        return sampling.effects(self, level)

    def to_dense(self) -> Array:
        """Every cell's estimate, known cells included, in the order of `row_ids` and `col_ids`."""
        height, width = self.shape
        require_memory(8.0 * height * width, f"a dense {height:,} x {width:,} result", "Use predict() or factors")
        if self.info.loss == "logistic" or self.sides[0].block is not None:
            parts = (np.divmod(np.arange(part.start, part.stop), width) for part in spans(height * width, 2**18))
            return np.concatenate([self.values_at(*cells) for cells in parts]).reshape(height, width)
        estimate = self.sides[0].factor[:height] @ self.sides[1].factor[:width].T
        return self.link(estimate, np.arange(height)[:, None], np.arange(width))

    def to_frame(self) -> pd.DataFrame:
        """`to_dense` as a pandas frame, labelled by id."""
        edges = self.row_ids.rename(self.names[0]), self.col_ids.rename(self.names[1])
        return pd.DataFrame(self.to_dense(), *edges, copy=False)

    def fill(self, table: Any) -> Any:
        """A copy of `table`, in the same kind of container, with estimates in its holes.

        A frame is aligned by label, and an array by position. Given values are untouched, and so are
        columns that the model does not have.
        """
        described = self.sides[1].described
        columns = self.col_ids.append(described) if len(described) and is_frame(table) else self.col_ids
        return fill(table, self.predict, (self.row_ids, columns), self.names)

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
        """For each of `rows` (all by default), its `n` best unseen columns, the best first; or for `cols`, the rows.

        A line with fewer unseen cells gets fewer. The result has the two ids, `prediction` and `position`.

        Args:
            exclude: further cells to leave out, as (row ids, column ids) or a frame of pairs. A model from a
                cluster does not hold the seen cells, and needs those of the lines in question here.
        """
        if rows is not None and cols is not None:
            raise InputError("give `rows=` to get columns, or `cols=` to get rows, but not both")
        s = int(cols is not None)
        labels = self.row_ids if rows is None and cols is None else as_index((rows, cols)[s])
        return recommending.recommend(self, s, labels, n, exclude, lowest, threads)

    def next_to_measure(
        self, n: int = 10, *, rows: Any = None, cols: Any = None, candidates: Any = None, cost: Any = None
    ) -> pd.DataFrame:
        """The `n` missing cells from which most would be learned, each allowing for those before it.

        Args:
            rows, cols: choose only within these. They may be new ids.
            candidates: (row ids, column ids), or a frame of pairs, to choose from.
            cost: one for each candidate, or a dict or series by column id. Cells are then chosen by gain over cost.

        The result has the two ids, `prediction`, and `gain`: the fall in the mean standardised variance of a cell.
        """
        return planning.next_to_measure(self, n, rows, cols, candidates, cost)

    def extend(
        self, data: Any = None, *, row_features: Any = None, col_features: Any = None, **reading: Any
    ) -> "Model":
        """A new model that has taken in new rows, columns or entries, without a refit.

        Rank, priors and calibration stay.

        `data` and `reading` are as for `complete`; a long frame may have the columns that the first had.
        Features describe new ids, with or without entries, and come in the form that the fit's did.
        """
        sides, tables = list(self.sides), [(row_features, "row_features"), (col_features, "col_features")]
        for s, (given, option) in enumerate(tables[:1] * 2 if self.mirror else tables):
            if sources := as_sources(given, sides[s].ids, self.names[s], option, overlap=False):
                if sides[s].encoder is None:
                    raise InputError(f"the model was fitted without `{option}=`, so it cannot use them")
                sides[s] = sides[s].describing(sources)
        model = replace(self, sides=(sides[0], sides[1]))
        if data is None:
            return model
        if (
            is_frame(data)
            and not {"row", "col", "value", "layout"} & set(reading)
            and set(self.names) <= set(as_pandas(data).columns)
        ):
            reading |= dict(zip(("row", "col", "value"), self.names, strict=True))
        return extending.extend(model, as_observations(data, **reading))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which is replaced whole or not at all."""
        write_archive(Path(path), self)

    def __repr__(self) -> str:
        return (
            f"Model of a {self.shape[0]:,} x {self.shape[1]:,} matrix from "
            f"{count(self.info.entries, 'entry', 'entries')}: {self.info}"
        )

    def slots(self, rows: Any, cols: Any) -> tuple[Array, Array]:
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

    def seen_by(self, s: int) -> tuple[Array, Array]:
        """The seen cells in compressed form, by the lines of side `s`. None are known if they stayed on a cluster."""
        if s not in self._patterns:
            seen = self.seen or (np.zeros(0, int), np.zeros(0, int))
            if any(len(each) and (each.min() < 0 or each.max() >= n) for each, n in zip(seen, self.shape, strict=True)):
                raise InputError("the model is damaged: its entries lie outside its shape")
            self._patterns[s] = group_cells(seen[s], seen[1 - s], (self.shape[s], self.shape[1 - s]))
        return self._patterns[s]

    @cached_property
    def _patterns(self) -> dict[int, tuple[Array, Array]]:
        return {}

    def cell_frame(self, rows: Array, cols: Array, **columns: Array) -> pd.DataFrame:
        return self.id_frame(self.row_ids[rows], self.col_ids[cols], **columns)

    def id_frame(self, rows: pd.Index, cols: pd.Index, **columns: Array) -> pd.DataFrame:
        names = [
            default if name is None or name in columns else name
            for name, default in zip(self.names, ("row", "col"), strict=False)
        ]
        return pd.DataFrame({names[0]: rows.array, names[1]: cols.array, **columns})

    def apart_at(self, rows: Array, cols: Array) -> Array | None:
        """Which cells lie between disconnected blocks, if there are any."""
        first, second = (side.block for side in self.sides)
        if first is None or second is None:
            return None
        return (first[rows] != second[cols]) & (first[rows] > 0) & (second[cols] > 0)

    def joined_at(self, rows: Array, cols: Array) -> tuple[Array, Array]:
        """The slots that answer for these cells. A row says nothing of another block's columns, so there it is new."""
        if (apart := self.apart_at(rows, cols)) is None:
            return rows, cols
        new = [len(side.factor) - 1 for side in self.sides]
        return np.where(apart, new[0], rows), np.where(apart, new[1], cols) if self.mirror else cols

    def estimate_at(self, rows: Array, cols: Array) -> Array:
        """Before the link."""
        return cell_products(self.sides[0].factor, self.sides[1].factor, *self.joined_at(rows, cols))

    def values_at(self, rows: Array, cols: Array) -> Array:
        estimate = self.estimate_at(rows, cols)
        if self.info.loss == "logistic":  # the mean probability, which is less sure than that at the mean logit
            estimate *= moderation(self.deviation_at(rows, cols) ** 2)
        return self.link(estimate, rows, cols)

    def interval_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array, Array]:
        estimate, (doubt, reach) = self.estimate_at(rows, cols), self.calibrated_at(rows, cols, level)
        reach = reach * (np.sqrt(self.noise_at(rows, cols) + doubt * self.doubt_at(rows, cols)) + 1e-300)
        estimate = self.link.clipped(estimate, rows, cols) if self.calibration.clipped else estimate
        return (
            self.values_at(rows, cols),
            self.link(estimate - reach, rows, cols),
            self.link(estimate + reach, rows, cols),
        )

    def calibrated_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array]:
        """See `Calibration.at`."""
        rows, cols = self.joined_at(rows, cols)
        return self.calibration.at(
            rows, cols, (self.sides[0].counts[rows] == 0, self.sides[1].counts[cols] == 0), level
        )

    def noise_at(self, rows: Array, cols: Array) -> Array:
        """The variance of a measurement about its cell, before the link."""
        first, second = self.sides
        return first.noise[rows] * second.noise[cols] * (first.scale[rows] * second.scale[cols]) ** 2

    def doubt_at(self, rows: Array, cols: Array, side: int | None = None) -> Array:
        """The posterior variance of a cell, before the link; or what would remain with only `side` in doubt."""
        (first, second), (rows, cols) = self.sides, (cells := self.joined_at(rows, cols))
        variance = (
            cell_products(first.variances, second.variances, rows, cols) * (first.scale[rows] * second.scale[cols]) ** 2
        )
        for s in (0, 1) if side is None else (side,):
            own, partner = self.sides[s], self.sides[1 - s]
            variance += (
                cell_quadratics(own.spread, own.pairs, partner.factor, cells[s], cells[1 - s])
                * own.scale[cells[s]] ** 2
            )
        return variance

    def deviation_at(self, rows: Array, cols: Array) -> Array:
        """The posterior standard deviation of a new measurement, before the link."""
        return np.sqrt(self.noise_at(rows, cols) + self.doubt_at(rows, cols))
