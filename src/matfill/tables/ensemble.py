"""An average of Gaussian mixtures, as the model of how a table's columns go together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.engine.cpu import mixtures
from matfill.engine.cpu.mixtures import Components
from matfill.engine.workers import Workers, spans
from matfill.tables.donors import Donors
from matfill.tables.encoding import Encoding, Moments
from matfill.tables.margins import NumericMargin
from matfill.tables.mixture import Mixture, conditioned, stacked

_REFITS = 50  # bootstrap refits among which draws choose. Multiple imputation seldom takes more tables than that
_STEPS = 10, 3  # of EM in such a refit: for the plain Gaussian, and for a mixture, which more steps would overfit
_MATCHED, _HIDDEN_IN = 2000, 10  # draws for each column from which its quantiles are taken, in this many passes
_REHEARSED = [int((at + 0.5) * _REFITS / _HIDDEN_IN) for at in range(_HIDDEN_IN)]  # the refits of those passes
_MATCHED_IN_TAILS = 20_000  # where a few extreme values hold much of a mean, their chance must be known better
_SCALINGS = 4  # rounds of iterative scaling, which match the frequencies of drawn labels
_PART = 2048  # rows that a thread conditions at a time


@record("ensemble", "encoding members shares training training_limits donors tailed")
@dataclass(frozen=True, eq=False)
class Ensemble:
    """The first member is the plain Gaussian, which has `shares` of each column's estimates. The rest share equally.

    `training` are the latent rows that the members were fitted to. `tailed` are the same before any long tails were
    drawn in, and `donors` correct the members' estimates.
    """

    encoding: Encoding
    members: list[Mixture]
    shares: Array
    training: Array
    training_limits: Array | None
    threads: int | None = None
    donors: Sequence[Donors] = ()
    tailed: Array | None = None

    name = "mixtures"

    def __post_init__(self) -> None:
        # Kernels index these arrays unchecked, and a file may hold anything.
        d, order = self.encoding.width, self.encoding.order
        fitting = [
            each.covariance.shape == (len(each.counts), d, d) and each.mean.shape == (len(each.counts), d)
            for each in self.members
        ]
        fitting += [len(each.counts) > 0 for each in self.members]
        fitting += [0 <= j < len(order) for each in self.donors for j in (each.column, each.key)]
        fitting += [
            each.shape == (len(self.training), d)
            for each in (self.training, self.training_limits, self.tailed)
            if each is not None
        ]
        if (
            not all(fitting)
            or not self.members
            or len(self.shares) != len(order)
            or sorted(order) != list(range(len(order)))
        ):
            raise ValueError("its arrays do not fit together")

    @property
    def rank(self) -> int:
        """The directions that hold more variance than noise would, by Marchenko and Pastur's law."""
        pairs = len(self.training) * np.mean(~np.isnan(self.training)) ** 2
        edge = (1 + np.sqrt(self.encoding.width / pairs)) ** 2
        return int(np.sum(np.linalg.eigvalsh(self.members[0].covariance[0]) > edge))

    def moments(self, rows: Array, table: Array, limits: Array | None) -> Moments:
        """Of the holes of a latent `table`, whose `rows` are their positions in the model."""
        return self._in_parts(self._averaged, table, limits)

    def left_out(self, rows: Array, table: Array, limits: Array | None) -> Moments:
        """`moments` for a table in which a known cell was just hidden. Only the plain Gaussian is cheap enough."""
        return self._in_parts(partial(conditioned, self._plain, encoding=self.encoding), table, limits)

    def draws(
        self, rows: Array, table: Array, limits: Array | None, n: int, rng: np.random.Generator
    ) -> Iterator[Array]:
        """Each comes from a member that was refitted to a Bayesian bootstrap of the rows, so it allows for the
        uncertainty of the parameters."""
        free = np.isnan(table) if limits is None else np.isnan(table) & np.isinf(limits)
        refits = np.resize(rng.permutation(_REFITS), n).tolist()
        self._make_refits([*refits, *_REHEARSED])
        for refit in refits:
            drawn = self._draw(refit, table, limits, rng)
            for column, (model, data) in self._quantiles.items():
                own = drawn[free[:, column], column]
                drawn[free[:, column], column] = np.interp(own, model, data) + own - np.clip(own, model[0], model[-1])
            yield drawn

    def covariances(self, table: Array) -> Array:
        """Of each row's holes, under the plain Gaussian. They are zero at the known cells."""
        holes, precision = np.isnan(table), np.linalg.inv(self.members[0].covariance[0])
        both = holes[:, :, None] & holes[:, None]
        return np.linalg.inv(np.where(both, precision, np.eye(len(precision)))) * both

    def extended(self, encoding: Encoding, table: Array) -> Ensemble:
        """With the further columns of a latent `table`, each a ridge regression on those before it."""
        members, old = self.members, self.encoding.width
        completed = self.left_out(np.zeros(0), table[:, :old], None).mean
        for given in table[:, old:].T:
            column = np.zeros(len(given)) if np.isnan(given).all() else given
            known = ~np.isnan(column)
            x, y = completed[known] - completed[known].mean(axis=0), column[known] - column[known].mean()
            slopes = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y)
            level = column[known].mean() - completed[known].mean(axis=0) @ slopes
            noise = (np.sum((y - x @ slopes) ** 2) + 1) / max(len(y) - min(x.shape[1], len(y) - 1), 1)
            noise = noise if column is given else 1.0
            joined = np.column_stack([np.eye(len(slopes)), slopes])
            last = np.eye(len(slopes) + 1)[-1]
            members = [
                replace(
                    each,
                    mean=each.mean @ joined + level * last,
                    covariance=joined.T @ each.covariance @ joined + noise * np.diag(last),
                )
                for each in members
            ]
            completed = np.column_stack([completed, np.where(known, column, completed @ slopes + level)])
        shares = np.pad(self.shares, (0, len(encoding.order) - len(self.shares)), constant_values=self.shares.mean())
        training = table[:: 1 + len(table) // (2 * len(self.training))]
        return Ensemble(encoding, members, shares, training, None, donors=self.donors)

    def _in_parts(self, condition: Callable[..., Moments], table: Array, limits: Array | None) -> Moments:
        if len(table) <= _PART:
            return condition(table, limits)
        widths = (table.shape[1], table.shape[1], len(self.encoding.categories.codes))
        out = Moments(*(np.empty((len(table), width)) for width in widths))

        def fill(part: slice) -> None:
            for whole, own in zip(out, condition(table[part], None if limits is None else limits[part]), strict=True):
                whole[part] = own

        self._threaded(fill, spans(len(table), _PART), len(table))
        return out

    def _threaded[T, R](self, function: Callable[[T], R], items: Sequence[T], height: int) -> list[R]:
        """On threads, if the tasks concern a table of a `height` that repays starting them."""
        if height <= _PART or not items:
            return [function(item) for item in items]
        with Workers(self.threads) as workers:
            return workers.map(function, items)

    def _averaged(self, table: Array, limits: Array | None) -> Moments:
        plain = conditioned(self._plain, table, limits, self.encoding)
        if len(self.members) == 1:
            return plain
        return self.encoding.blended(plain, conditioned(self._mixed, table, limits, self.encoding), self.shares)

    @cached_property
    def _mixed(self) -> Components:
        return stacked(self.members[1:], self.encoding)

    @cached_property
    def _plain(self) -> Components:
        return stacked(self.members[:1], self.encoding)

    def _rehearsals(self, height: int) -> list[tuple[int, Array, Array | None, Array]]:
        """For some refits: the number, `height` training rows with a part hidden, their limits, and the whole rows."""
        rng, encoding = np.random.default_rng(1), self.encoding
        rows = np.resize(rng.permutation(len(self.training)), height)
        part = rng.integers(_HIDDEN_IN, size=(height, len(encoding.order)))[
            :, np.argsort(encoding.order)[encoding.owner]
        ]
        whole, limits = self.training[rows], None if self.training_limits is None else self.training_limits[rows]
        return [(refit, np.where(part == at, np.nan, whole), limits, whole) for at, refit in enumerate(_REHEARSED)]

    @cached_property
    def _offsets(self) -> Array:
        """Of the log odds of each category's groups, so that draws for known labels would have their frequencies.

        Without them, mixtures favour the commonest.
        """
        encoding, offsets = self.encoding, np.zeros(len(self.encoding.categories.codes))
        rehearsals = self._rehearsals(min(_MATCHED, len(self.training)))
        for _ in range(_SCALINGS if len(offsets) else 0):
            expected, true = np.ones((2, len(offsets)))
            for refit, table, limits, whole in rehearsals:
                chances = conditioned(self._refit(refit, offsets), table, limits, encoding).chances
                for j, groups in encoding.groups.items():
                    hidden = np.isnan(table[:, encoding.first[j]]) & ~np.isnan(whole[:, encoding.first[j]])
                    expected[groups] += chances[hidden, groups].sum(axis=0)
                    true[groups] += encoding.categorical[j].implied(whole[hidden, encoding.span(j)]).sum(axis=0)
            offsets += np.log(true / expected)
        return offsets

    @cached_property
    def _quantiles(self) -> dict[int, Pair]:
        """By latent column: sorted draws for known cells, and those cells' sorted values.

        The map from the first to the second gives draws a column's piles, gaps and tails, which Gaussians smear.
        """
        height = _MATCHED if self.tailed is None else _MATCHED_IN_TAILS
        rng, encoding, rehearsals = np.random.default_rng(0), self.encoding, self._rehearsals(height)
        drawn = np.array([self._draw(refit, table, limits, rng) for refit, table, limits, _ in rehearsals])
        hidden = np.array([~np.isnan(whole) & np.isnan(table) for _, table, _, whole in rehearsals])
        found = {}
        for j, margin in enumerate(encoding.margins):
            column = encoding.first[j]
            if isinstance(margin, NumericMargin) and hidden[..., column].any():
                model = np.sort(drawn[..., column][hidden[..., column]])
                data = (self.training if self.tailed is None else self.tailed)[:, column]
                data = np.sort(data[~np.isnan(data)])
                edges = np.arange(len(model) + 1) * len(data) // len(model)
                found[int(column)] = model, np.add.reduceat(data, edges[:-1]) / np.maximum(np.diff(edges), 1)
        return found

    def _draw(self, refit: int, table: Array, limits: Array | None, rng: np.random.Generator) -> Array:
        components, uniform = self._refit(refit, self._offsets), rng.random((len(table), table.shape[1] + 1))
        floors, categories = self.encoding.floors, self.encoding.categories

        def part(rows: slice) -> Array:
            tops = None if limits is None else limits[rows]
            return mixtures.draw(table[rows], tops, floors, components, categories, uniform[rows])

        return np.concatenate(self._threaded(part, spans(len(table), _PART), len(table)))

    @cached_property
    def _refits(self) -> dict[int, Components]:
        return {}

    def _make_refits(self, numbers: list[int]) -> None:
        def refit(number: int) -> Components:
            plain = len(self.members) == 1 or number + 0.5 < _REFITS * self.shares.mean()
            at = 0 if plain else 1 + number % (len(self.members) - 1)
            weights = np.random.default_rng(number).exponential(size=len(self.training))
            member = self.members[at].improved(
                self.training, self.training_limits, self.encoding, _STEPS[at > 0], weights
            )
            return stacked([member], self.encoding)

        new = sorted(set(numbers) - set(self._refits))
        self._refits.update(zip(new, self._threaded(refit, new, len(self.training)), strict=True))

    def _refit(self, number: int, offsets: Array) -> Components:
        return self._refits[number]._replace(logits=self._refits[number].logits + offsets)
