"""What a fit believes about every cell of a table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from matfill.archive import record
from matfill.arrays import Array
from matfill.data.types import NUMBER, ColumnType
from matfill.model.calibration import Calibration, Scores
from matfill.model.table_factors import TableFactors
from matfill.tables.encoding import Encoding, Moments
from matfill.tables.ensemble import Ensemble
from matfill.tables.margins import CategoryMargin, NumericMargin

_FEW_ROWS = 0.05  # of a large table's. For more, conditioning all of them once is cheaper than doing so at each call
_LARGE = 20_000  # rows


def _by_column(cols: Array) -> Iterator[tuple[int, Array]]:
    """Each column that occurs, and where."""
    order = np.argsort(cols, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(cols[order])) + 1) if len(cols) else ():
        yield int(cols[at[0]]), at


@record("table posterior", "row_ids col_ids types latent entries limits calibration doubt errors")
@dataclass(frozen=True, eq=False)
class TablePosterior:
    """Each cell's distribution, given the other known cells of its row.

    Methods whose names end in `_at` take slots: positions among the ids, or one past them for any other id.

    Attributes:
        latent: how the columns go together.
        entries: the known cells, with NaN in the holes.
        limits: below what each hole lies, or infinity.
        calibration: has "scattered" scores for numbers, and "paired" ones for columns of two values, which are the
            chances that were given to the wrong value.
        doubt: the share of each column's own mean, or frequencies, in its estimates. It is 1 where the other columns
            predicted it no better.
        errors: each column's typical held-out error.
    """

    row_ids: pd.Index
    col_ids: pd.Index
    types: list[ColumnType]
    latent: Ensemble | TableFactors
    entries: Array
    limits: Array | None
    calibration: Calibration
    doubt: Array
    errors: Array

    def __post_init__(self) -> None:
        sizes = {len(self.types), len(self.encoding.margins), len(self.doubt), len(self.errors), self.shape[1]}
        if len(sizes) > 1 or {each.shape for each in (self.entries, self.limits) if each is not None} != {self.shape}:
            raise ValueError("its arrays do not fit together")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_ids), len(self.col_ids)

    @property
    def encoding(self) -> Encoding:
        return self.latent.encoding

    def values_at(self, rows: Array, cols: Array) -> Array:
        """Expected numbers, and the likeliest labels."""
        out = np.empty(len(rows))
        for own, j, at, moments, where in self._columns(rows, cols):
            out[at] = own._values(j, rows[at], moments, where)
        return out

    def interval_at(self, rows: Array, cols: Array, level: float) -> tuple[Array, Array, Array]:
        """The values, and the ends of their intervals, which are NaN for a category."""
        values, low, high = np.full((3, len(rows)), np.nan)
        reach = cache(lambda kind: self.calibration.scores.get(kind, Scores()).reach(level))
        for own, j, at, moments, where in self._columns(rows, cols):
            values[at], margin, kind = (
                own._values(j, rows[at], moments, where),
                own.encoding.margins[j],
                own.types[j].kind,
            )
            if kind == "category":
                continue
            if isinstance(margin, CategoryMargin):
                likely = 1 - own._chances(j, margin, moments, where)[:, margin.group] <= max(reach("paired"), 0.5)
                ends = np.array([np.where(likely[:, 0], *margin.values), np.where(likely[:, 1], *margin.values[::-1])])
            else:
                mean, deviation = own.encoding.gaussian(j, moments, where)
                ends = margin.decode(mean + reach("scattered") * np.outer([-1, 1], deviation))
                ends = np.rint(ends) if kind in ("ordinal", "count") else ends
            low[at] = np.minimum(ends[0], values[at])
            high[at] = np.minimum(np.maximum(ends[1], values[at]), own._limits(rows[at], j))
        return values, low, high

    def chances_at(self, rows: Array, j: int) -> tuple[Array, Array]:
        """The entries that a column can have, and their chances in each row."""
        from scipy.special import ndtr

        margin, levels = self.encoding.margins[j], self.types[j].levels
        values = (
            margin.values
            if isinstance(margin, CategoryMargin)
            else np.arange(len(levels if levels is not None else ()))
        )
        out = np.zeros((len(rows), len(values)))
        for _, _, at, moments, where in self._columns(rows, np.full(len(rows), j)):
            if isinstance(margin, CategoryMargin):
                out[at] = margin.spread(
                    self._chances(j, margin, moments, where), *self._favourites(j, margin, rows[at])
                )
            else:
                mean, deviation = (each[:, None] for each in self.encoding.gaussian(j, moments, where))
                out[at] = np.diff(ndtr((margin.encode(values[1:] - 0.5).T - mean) / deviation), prepend=0, append=1)
        # No label that occurs is ever ruled out, and the less so the fewer rows there are.
        known = self.entries[~np.isnan(self.entries[:, j]), j]
        counts = np.bincount(np.searchsorted(values, known), minlength=len(values))[: len(values)] + 1e-9
        least = 1 / np.sqrt(len(known) + 1) / 4
        return values, (1 - least) * out + least * counts / counts.sum()

    def draws_at(self, rows: Array, cols: Array, n: int, rng: np.random.Generator) -> Array:
        """Joint draws, given the known cells that are not among these."""
        if cols.max(initial=0) >= self.shape[1]:
            return self._with_stranger.draws_at(rows, cols, n, rng)
        # New ids share a slot, so a column that is asked for again in that slot is in another new row.
        again = pd.Series(rows).groupby([rows, cols]).cumcount().to_numpy() if rows.max() >= self.shape[0] else 0
        keys, line = np.unique((rows.astype(np.int64) << 32) + again * (rows >= self.shape[0]), return_inverse=True)
        lines, out, encoding = keys >> 32, np.empty((n, len(rows))), self.encoding
        entries, limits = self._rows(lines)
        holes = np.isnan(entries)
        entries[line, cols] = np.nan
        table, limits = encoding.encode(entries), encoding.encode_limits(limits)
        columns, donors = [(j, at, self._limits(rows[at], j)) for j, at in _by_column(cols)], self.latent.donors
        moved = {each.column for each in donors} - set(encoding.categorical)
        if moved := moved.intersection(cols.tolist()):
            before = self.latent.moments(lines, table, limits)
            after = self._with_donors(Moments(*(each.copy() for each in before)), lines, entries, holes)
        for drawn, whole in zip(out, self.latent.draws(lines, table, limits, n, rng), strict=True):
            for j, at, top in columns:
                margin, own = encoding.margins[j], line[at]
                latent = whole[own, encoding.span(j)]
                if j in moved:
                    (old, spread), (new, left) = (encoding.gaussian(j, each, own) for each in (before, after))
                    latent = (new + (latent[:, 0] - old) * left / spread)[:, None]
                if isinstance(margin, NumericMargin):
                    drawn[at] = margin.drawn(latent, top)
                    continue
                drawn[at] = margin.drawn(latent, rng)
                for each in (each for each in donors if each.column == j):
                    drawn[at] = each.drawn(drawn[at], np.where(holes[own, j], entries[own, each.key], np.nan), rng)
        return out

    def dense(self) -> Array:
        out, known = self.filled(), ~np.isnan(self.entries)
        out[known] = self.values_at(*np.nonzero(known))
        return out

    def filled(self) -> Array:
        """The known entries, with estimates in the holes."""
        out, holes = self.entries.copy(), np.isnan(self.entries)
        out[holes] = self.values_at(*np.nonzero(holes))
        return out

    def for_rows(self, entries: Array) -> TablePosterior:
        """For these new rows alone. What the fit learned about the columns stays as it is."""
        latent = self.latent
        latent = latent.for_rows(self.encoding.encode(entries)) if isinstance(latent, TableFactors) else latent
        return replace(self, row_ids=pd.RangeIndex(len(entries)), latent=latent, entries=entries, limits=None)

    def extended(
        self, ids: tuple[pd.Index, pd.Index], types: list[ColumnType], given: Array, limits: Array | None
    ) -> TablePosterior:
        """With the `given` cells of a table whose ids start with ours. A cell that both know takes the new value."""
        (height, width), old = self.shape, self.encoding
        entries, fresh = given.copy(), ~np.isnan(given)
        np.copyto(entries[:height, :width], self.entries, where=~fresh[:height, :width])
        if self.limits is not None:
            limits = np.full(given.shape, np.inf) if limits is None else limits
            np.minimum(limits[:height, :width], self.limits, out=limits[:height, :width])
        limits = None if limits is None else np.where(np.isnan(entries), limits, np.inf)
        encoding = old.widened(entries, limits, np.array([each.kind == "category" for each in types]))
        latent, more = self.latent, len(ids[1]) - width
        if isinstance(latent, TableFactors):
            latent = latent.extended(encoding, encoding.encode(entries), fresh[:, encoding.owner], ids[0])
        elif more:
            latent = latent.extended(encoding, encoding.encode(entries))
        doubt, errors = np.pad(self.doubt, (0, more)), np.pad(self.errors, (0, more))
        return TablePosterior(*ids, types, latent, entries, limits, self.calibration, doubt, errors)

    def _values(self, j: int, rows: Array, moments: Moments, where: Array) -> Array:
        margin, encoding = self.encoding.margins[j], self.encoding
        if self.types[j].levels is not None:
            if isinstance(margin, CategoryMargin):
                return margin.likeliest(self._chances(j, margin, moments, where), *self._favourites(j, margin, rows))
            return np.rint(margin.decode(moments.mean[where, encoding.first[j]]))
        values = (1 - self.doubt[j]) * encoding.expected(j, moments, where) + self.doubt[j] * margin.mean
        if self.limits is not None and isinstance(margin, NumericMargin):
            censored = np.isfinite(self._limits(rows, j))
            values[censored] = margin.decode(moments.mean[where[censored], encoding.first[j]])
        return np.rint(values) if self.types[j].kind == "count" else values

    def _chances(self, j: int, margin: CategoryMargin, moments: Moments, where: Array) -> Array:
        return margin.adjusted(moments.chances[where, self.encoding.groups[j]], self.doubt[j])

    def _limits(self, rows: Array, j: int) -> Array:
        if self.limits is None:
            return np.full(len(rows), np.inf)
        return np.where(rows < self.shape[0], self.limits[np.minimum(rows, self.shape[0] - 1), j], np.inf)

    def _rows(self, rows: Array) -> tuple[Array, Array | None]:
        """Copies of their entries and limits."""
        inside, at = (rows < self.shape[0])[:, None], np.minimum(rows, self.shape[0] - 1)
        limits = None if self.limits is None else np.where(inside, self.limits[at], np.inf)
        return np.where(inside, self.entries[at], np.nan), limits

    def _moments(self, rows: Array, without: int | None = None) -> Moments:
        (entries, limits), encoding = self._rows(rows), self.encoding
        if without is not None:  # a known cell is among its own donors, so it gets none
            entries[:, without] = np.nan
            return self.latent.left_out(rows, encoding.encode(entries), encoding.encode_limits(limits))
        moments = self.latent.moments(rows, encoding.encode(entries), encoding.encode_limits(limits))
        return self._with_donors(moments, rows, entries, np.isnan(entries))

    def _with_donors(self, moments: Moments, rows: Array, entries: Array, holes: Array) -> Moments:
        """The same moments, changed in place in these `holes`."""
        encoding, plain = self.encoding, moments.mean
        if any(each.slope for each in self.latent.donors):
            plain = self.latent.left_out(rows, encoding.encode(entries), None).mean
        for each in self.latent.donors:
            own = np.flatnonzero(holes[:, each.column] & np.isinf(self._limits(rows, each.column)))
            each.update(encoding, moments, plain, own, entries[own, each.key])
        return moments

    def _favourites(self, j: int, margin: CategoryMargin, rows: Array) -> tuple[Array, Array]:
        """What the donors of these rows' holes say about the rare labels; see `CategoryMargin.spread`."""
        favourite, part = np.zeros(len(rows), int), np.zeros(len(rows))
        for each in self.latent.donors:
            if each.column == j and len(margin.values) > margin.width + 1:
                entries = self._rows(rows)[0]
                found = each.favourites(np.where(np.isnan(entries[:, j]), entries[:, each.key], np.nan))
                favourite, part = (np.where(found[1] > 0, *pair) for pair in zip(found, (favourite, part), strict=True))
        return favourite, part

    @cached_property
    def _all(self) -> Moments:
        return self._moments(np.arange(self.shape[0] + 1))

    @cached_property
    def _with_stranger(self) -> TablePosterior:
        """With one more column, of which nothing is known."""
        ids = self.row_ids, pd.RangeIndex(self.shape[1] + 1)
        return self.extended(ids, [*self.types, NUMBER], np.full((self.shape[0], len(ids[1])), np.nan), None)

    def _columns(self, rows: Array, cols: Array) -> Iterator[tuple[TablePosterior, int, Array, Moments, Array]]:
        """For some cells of one column: who answers for it, where the cells are, and their rows in the moments.

        A known cell is predicted from the rest of its row, as a second measurement of it would be.
        """
        height, width = self.shape
        if cols.max(initial=0) >= width:
            yield from self._with_stranger._columns(rows, cols)
            return
        known = (rows < height) & ~np.isnan(self.entries[np.minimum(rows, height - 1), cols])
        for j, at in _by_column(cols[cells := np.flatnonzero(known)]):
            yield self, j, cells[at], self._moments(rows[cells[at]], without=j), np.arange(len(at))
        if not len(cells := np.flatnonzero(~known)):
            return
        if height > _LARGE and len(cells) < _FEW_ROWS * height and "_all" not in vars(self):
            lines, where = np.unique(rows[cells], return_inverse=True)
            moments = self._moments(lines)
        else:
            moments, where = self._all, rows[cells]
        for j, at in _by_column(cols[cells]):
            yield self, j, cells[at], moments, where[at]
