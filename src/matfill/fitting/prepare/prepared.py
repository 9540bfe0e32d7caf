"""Entries that are ready for a solver."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from matfill.arrays import Array, Pair
from matfill.data.dropout import Dropout, find_dropout
from matfill.engine import blocks
from matfill.engine.base import Engine, Hides
from matfill.engine.local import LocalEngine
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.features.encoding import Encoder, Sources
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.axes import Axes, Loading
from matfill.fitting.prepare.scaling import Scaling, standardise, whole_lines
from matfill.fitting.prepare.sources import Source, order_by_content
from matfill.solvers.rowwise.outliers import Screen

_ORDERED = 2**19  # entries. Among more, the order of the columns matters no more than the seed does
_REAL_BLOCK = 1.2  # entries for each line. With fewer, a block's offsets use them up, and it has no components


@dataclass(frozen=True)
class Encoded:
    """One side's features."""

    sources: Sources
    encoder: Encoder
    groups: list[Array]  # of the lines that have entries


class Prepared:
    """Sorted, screened for gross errors and standardised. Pairs are in the engine's order of sides.

    Attributes:
        given: a summary of the columns, before they were standardised.
        ordinary: the same for the lines of `scaling.side`, without gross errors.
        blocks: if no chain of entries joins some blocks to the rest, each row's and column's block, from 1 for the
            largest. It is 0 in a block that is too small to have components.
        dropout: the missing ends of lines, by the user's sides.
        unit_weight: the weight of an entry whose noise is the model's.
    """

    @classmethod
    def of(cls, source: Source, plan: Plan, workers: Workers, may_round: bool) -> Prepared:
        """This is the one place where a fit's entries are sorted."""
        plan.report("preparing", None)
        observations, size, free = source.sample, sum(source.sizes), plan.learns_prior and not plan.mirror
        weights = observations.weights
        unit_weight = float(np.median(weights)) if plan.learns_noise and weights is not None else 1.0
        loading = Loading(unit_weight, free, order_by_content(source) if free and size <= _ORDERED else None)
        dropout = find_dropout(observations) if plan.learns_noise and plan.calibrate and free and plan.local else None
        self = cls(*source.load(plan.columns, loading, workers), plan, dropout, unit_weight)
        large = plan.learns_noise and size >= blocks.MANY and not self.engine.has_covariate
        if may_round and large and isinstance(self.engine, LocalEngine):
            self.engine.round()
        return self

    def __init__(self, engine: Engine, axes: Axes, plan: Plan, dropout: Dropout | None, unit_weight: float) -> None:
        self.engine, self.axes, self.plan, self.dropout, self.unit_weight = engine, axes, plan, dropout, unit_weight
        self.counts, self.rng = engine.counts, np.random.default_rng(plan.seed)
        columns, scaled, outliers = axes.columns, axes.sides.index(plan.scaled_side), plan.likelihood.outliers
        self.given = engine.summaries(columns)
        screened = outliers != "keep" and plan.learns_noise
        self.screen = Screen(engine, columns, self.given, bool(plan.mirror), outliers == "drop") if screened else None
        self.ordinary = (
            self.given if scaled == columns and (not self.screen or self.screen.clean) else self.summary(scaled)
        )
        # Features and subspaces join lines that no entry does.
        joined = not plan.check or not plan.structure.coupling or any(plan.features)
        self.blocks = None if joined else _separate_blocks(engine)
        self.scaling = self._standardise(scaled)
        self.features = [self._encode(s) for s in (0, 1)]

    def again(self, hides: Hides = lambda rows, _: np.zeros(len(rows), bool), **changes: object) -> Prepared:
        """For a further fit, with `changes` to the plan and without the cells that `hides` names.

        Every line must keep an entry.
        """
        engine = self.engine.without(hides)
        self.scaling.undo(engine)
        plan = replace(self.plan, checkpoint=None, **changes)  # type: ignore[arg-type]
        return Prepared(engine, self.axes, plan, self.dropout if plan.calibrate else None, self.unit_weight)

    def summary(self, side: int, tails: bool = True) -> Summary:
        """Of the values as they stand, without gross errors, and with or without the extremes of long `tails`."""
        return self.screen.summary(side, tails) if self.screen else self.engine.summaries(side)

    def release(self) -> None:
        """Let go of the entries, which are most of a fit's memory."""
        del self.engine
        self.screen = None

    def _standardise(self, side: int) -> Scaling:
        engine, plan, screen, columns = self.engine, self.plan, self.screen, self.axes.columns
        scaling = Scaling.none(engine.shape, side)
        if plan.learns_noise or plan.scale:
            centred, described = plan.offsets and plan.mirror >= 0, plan.features[plan.scaled_side] is not None
            scaling = standardise(engine, side, partial(self.summary, side, False), centred, plan.scale, described)
        if screen:
            screen.standardised(scaling.own if side == columns else np.zeros(engine.shape[columns], bool))
        if scaling.own.all() and plan.offsets:
            level, deviation = whole_lines(screen.weighted() if screen else engine, side)
            scaling.apply(engine, np.append(level, 0), np.append(deviation, 1))
        return scaling

    def _encode(self, s: int) -> Encoded | None:
        sources = self.plan.features[self.axes.sides[s]]
        if sources is None:
            return None
        encoder = Encoder.fit(sources, self.axes.labels(s), self.rng)
        return Encoded(sources, encoder, encoder.groups(sources, self.axes.labels(s)))


def _separate_blocks(engine: Engine) -> Pair | None:
    rows, cols = engine.connected_blocks()
    real = np.bincount(cols, engine.counts[1]) > _REAL_BLOCK * (np.bincount(rows) + np.bincount(cols))
    return ((rows + 1) * real[rows], (cols + 1) * real[cols]) if real.sum() > 1 else None
