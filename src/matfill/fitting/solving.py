"""The half of a fit that needs the entries: arrange, standardise and solve."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.data.dropout import Tails, find_tails
from matfill.data.ids import order
from matfill.data.observations import Observations
from matfill.engine import blocks as engine_blocks
from matfill.engine.local import Rounded
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.features.encoding import Encoder, Sources
from matfill.fitting.checkpoints import Keeper
from matfill.fitting.checks import separate_blocks, undetermined
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.axes import Layout, Loading, by_content, column_sums
from matfill.fitting.prepare.scaling import Units, line_of_slot, standardise, whole_lines
from matfill.fitting.prepare.sources import Source
from matfill.fitting.self_check import self_check
from matfill.model.info import Check
from matfill.model.model import Model
from matfill.solvers.problem import HeldOut, Problem, Solution, Start, Status
from matfill.solvers.variational.holdout import like_tails
from matfill.solvers.variational.outliers import Screen, Suspects

_EXACT, _QUIET = 1e-20, 1e-3  # noise variances, of standardised values
Refit = Callable[[Observations, Plan], Model]
_PLACEBO_ENTRIES = 2**15  # fitted again, in all, to calibrate missing ends; a larger fit only forgets them
_ORDERED = 2**22  # entries. Among more, the order of the columns matters no more than the seed does


@dataclass(frozen=True)
class Described:
    """One side's features."""

    sources: Sources
    encoder: Encoder
    groups: list[Array]  # of the lines that have entries


@dataclass(frozen=True, kw_only=True)
class Solved:
    """Lists are in the engine's order of sides. The engine itself is gone, which frees most of a fit's memory."""

    solution: Solution
    layout: Layout
    ids: list[pd.Index]
    described: list[Described | None]
    counts: tuple[Array, ...]
    given: Summary  # of the columns, before they were standardised
    ordinary: Summary  # of the lines of `units.side`, before they were standardised and without gross errors
    units: Units
    blocks: Pair | None  # see `separate_blocks`
    suspects: Suspects | None
    check: Check | None
    at_mean: Array  # which columns failed the check
    tails: Tails | None
    warnings: list[str]
    resumed: bool


def solve(source: Source, plan: Plan, workers: Workers, refit: Refit) -> Solved:
    solved = _in_any_precision(source, plan, workers, refit)
    if plan.scale is None and solved.units.mixed and _EXACT < solved.solution.noise < _QUIET:
        # In an exact matrix, a line that its strongest component misses looks as if it were in other units.
        # Scaled up, it has the weak components nearly to itself, and the other lines cannot find them.
        plain = _in_any_precision(source, replace(plan, scale=False, checkpoint=None), workers, refit)
        return plain if plain.solution.noise <= _EXACT else solved
    return solved


def _in_any_precision(source: Source, plan: Plan, workers: Workers, refit: Refit) -> Solved:
    """Many values are kept in single precision, unless the sweeps find so little noise that they need double."""
    with suppress(Rounded):
        return _solve(
            source, plan, workers, refit, plan.rescaled and source.local and source.sizes[0] >= engine_blocks.MANY
        )
    return _solve(source, plan, workers, refit, False)


def _solve(source: Source, plan: Plan, workers: Workers, refit: Refit, rounded: bool) -> Solved:
    plan.report("preparing", None)
    observations, rng = source.sample, np.random.default_rng(plan.seed)
    tails = find_tails(observations) if plan.rescaled and plan.calibrate and not plan.mirror and source.local else None
    free = plan.informed and not plan.mirror
    ordered = _column_order(source) if free and sum(source.sizes) <= _ORDERED else None
    loading = Loading(not plan.loss.noise, unit_weight(observations, plan), free, ordered)
    engine, layout = source.arranged(plan.link, loading, workers)
    ids, lines = [observations.ids[side] for side in layout.sides], layout.lines
    columns, scaled = layout.sides.index(1), layout.sides.index(plan.scaled_side)
    given, units = Summary.of(engine, columns), Units.none(engine.shape, scaled)
    screen = None
    if plan.outliers != "keep":
        screen = Screen(engine, columns, given, bool(plan.mirror), plan.outliers == "drop")

    def summarise(side: int, tails: bool) -> Summary:
        return screen.summary(side, tails) if screen else Summary.of(engine, side)

    ordinary, checked = summarise(scaled, True), plan.check and plan.structure.coupling and not any(plan.features)
    blocks = separate_blocks(engine) if checked else None
    if plan.rescaled or plan.scale:
        centred, featured = plan.offsets and plan.mirror >= 0, plan.features[plan.scaled_side] is not None
        units = standardise(engine, scaled, partial(summarise, scaled, False), centred, plan.scale, featured)
    if screen:
        screen.standardised(units.own if scaled == columns else np.zeros(engine.shape[columns], bool))
    if units.own.all() and plan.offsets:
        level, deviation = whole_lines(screen.weighted() if screen else engine, scaled)
        units.apply(engine, np.append(level, 0), np.append(deviation, 1))
    if rounded and not engine.has_covariate:
        engine.round()
    described = [_describe(plan.features[side], ids[s][lines[s]], rng) for s, side in enumerate(layout.sides)]
    rows, cols = (each.groups if each else [] for each in described)
    settings = plan.rank, plan.max_rank, plan.offsets, plan.scale, plan.loss.name, plan.mirror
    keeper = Keeper(plan.checkpoint, given, settings) if plan.checkpoint else None
    resumed = keeper.resumed() if keeper else None
    placebos = bool(tails) and engine.size <= _PLACEBO_ENTRIES
    problem = Problem(
        engine=engine,
        structure=plan.structure,
        loss=plan.loss,
        shape=(len(ids[0]), len(ids[1])),
        lines=lines,
        offsets=plan.offsets,
        rank=plan.rank,
        max_rank=plan.max_rank,
        penalty=plan.penalty,
        features=(rows, cols),
        noise_pull=(units.pull[0], units.pull[1]),
        rng=rng,
        report=plan.report,
        tails=None if placebos else tails and replace(tails, side=layout.sides.index(tails.side)),
        start=resumed or (_start(plan.start, ids, layout, units) if plan.start else None),
        keep=keeper.keep if keeper else None,
        rehearse=plan.calibrate and plan.penalty is None,
        screen=screen,
        connected=blocks is None or engine.counts[1] @ (blocks[1] == 1) > 0.95 * engine.size,
    )
    solution = plan.solver.solve(problem)
    if tails and placebos and solution.held_out:
        held = _placebos(observations, tails, plan, refit, layout, units)
        solution = replace(solution, held_out=solution.held_out | ({"tails": held} if held else {}))
    if screen and solution.beliefs:
        solution = _with_tails(solution, screen, plan.offsets)
    retreat = plan.offsets and plan.rank is None and not plan.mirror
    kind = "tails" if tails and tails.share > 0.5 else "scattered"
    solution, check, at_mean = self_check(
        solution, kind, columns, summarise(columns, True), units, bool(plan.loss.noise), retreat
    )
    checked = plan.check and (plan.informed or (solution.status == Status.CONVERGED and not solution.certificate))
    return Solved(
        solution=solution,
        layout=layout,
        ids=ids,
        described=described,
        counts=engine.counts,
        given=given,
        ordinary=ordinary,
        units=units,
        blocks=blocks if solution.beliefs else None,
        suspects=screen.suspects if screen else None,
        check=check,
        at_mean=at_mean,
        tails=tails,
        warnings=[solution.warning]
        if solution.warning
        else undetermined(problem, len(np.unique(blocks[0][blocks[0] > 0])) if blocks else 0)
        if checked
        else [],
        resumed=bool(resumed),
    )


def _placebos(
    observations: Observations, tails: Tails, plan: Plan, refit: Refit, layout: Layout, units: Units
) -> HeldOut | None:
    """Predictions of made-up missing ends, on the engine's lines and in its units.

    They come from fits of their own, since a line's end has a part in its scale, which a fit cannot forget.
    """
    found, everything = [], tuple(np.arange(n) for n in observations.shape)
    trial = replace(plan, calibrate=False, check=False, checkpoint=None, start=None)
    folds = like_tails(tails, (everything[0], everything[1]), np.random.default_rng(plan.seed))
    for hides in islice(folds, 1 + _PLACEBO_ENTRIES // len(observations)):
        if (hidden := hides(observations.rows, observations.cols)).any() and not hidden.all():
            model, test = refit(observations.take(~hidden), trial), observations.take(hidden)
            at = test.rows, test.cols
            moments = model.estimate_at(*at), model.doubt_at(*at), model.noise_at(*at)
            found.append((*at, plan.link.forward(test), *moments))
    if not found:
        return None
    *cells, value, mean, doubt, noise = map(np.concatenate, zip(*found, strict=True))
    rows, cols = (
        line_of_slot(lines, observations.shape[side])[cells[side]]
        for lines, side in zip(layout.lines, layout.sides, strict=True)
    )
    shift, scale = units.restored(rows, cols, np.zeros(len(rows)))
    return HeldOut(rows, cols, (value - shift) / scale, (mean - shift) / scale, doubt / scale**2, noise / scale**2)


def _with_tails(solution: Solution, screen: Screen, offsets: bool) -> Solution:
    """With the long tails in their columns' levels, and no gross errors among the held-out entries."""
    side, factors = screen.columns, list(solution.factors)
    shift = offsets * screen.tails
    if shift.any():
        factors[side] = factors[side].copy()
        factors[side][:, -side] += shift
    held_out = {
        kind: held._replace(mean=held.mean + shift[held[side]]).without(screen.has_error(held.rows, held.cols))
        for kind, held in solution.held_out.items()
    }
    return replace(solution, factors=(factors[0], factors[1]), held_out=held_out)


def _column_order(source: Source) -> Array:
    """Held-out cells and random starts go by the order of the columns, which their names must not decide."""
    present, rows = source.counts[0] > 0, order(source.sample.row_ids)
    marks = np.zeros(len(rows))
    marks[rows[present[rows]]] = np.random.default_rng(0).integers(2**24, size=present.sum())
    return by_content(np.sum(source.map(column_sums, marks), axis=0))


def unit_weight(observations: Observations, plan: Plan) -> float:
    """See `Model.unit_weight`."""
    return float(np.median(observations.weights)) if plan.rescaled and observations.weights is not None else 1.0


def _describe(sources: Sources | None, labels: pd.Index, rng: np.random.Generator) -> Described | None:
    if sources is None:
        return None
    encoder = Encoder.fit(sources, labels, rng)
    return Described(sources, encoder, encoder.groups(sources, labels))


def _start(model: Model, ids: list[pd.Index], layout: Layout, units: Units) -> Start:
    """An earlier model's components, without its offsets. Lines that it lacks start at zero."""
    factors = []
    for s, side in enumerate(layout.sides):
        own = model.sides[side]
        slots = own.slots(ids[s][layout.lines[s]], "start's")
        first = int(own.factor.shape[1] > model.rank and model.has_posterior)
        factors.append(own.factor[slots, first : first + model.rank] / units.scales[s][:-1, None])
    x, y = factors
    if not model.mirror:  # a refit may put the values' unit on the other side
        balance = (np.mean(x**2, axis=0) / (np.mean(y**2, axis=0) + 1e-300)) ** 0.25 + 1e-300
        x, y = x / balance, y * balance
    elif units.applied:
        x = x * np.sqrt(np.median(units.scales[0]) * model.sides[1].scale[-1] / np.median(units.scales[1]))
    return Start((x, y), (model.info.noise / units.typical) ** 2)
