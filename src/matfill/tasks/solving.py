"""The half of a fit that needs the entries: arrange, standardise and solve."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.data.tails import Tails, find_tails
from matfill.engine import blocks
from matfill.engine.core import Rounded
from matfill.engine.operations import largest
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.model.model import Model
from matfill.priors.encoding import Encoder, Sources
from matfill.solvers.problem import Problem, Solution, Start, Status
from matfill.tasks.arrangement import Layout, Loading
from matfill.tasks.checkpoints import Keeper
from matfill.tasks.checks import undetermined
from matfill.tasks.plan import Plan
from matfill.tasks.sources import Source
from matfill.tasks.units import Units, standardise

_EXACT, _QUIET = 1e-20, 1e-3  # noise variances, of standardised values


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
    summaries: list[Summary]  # of the values before they were standardised
    units: Units
    extreme: float  # the largest standardised value
    tails: Tails | None
    warnings: list[str]
    resumed: bool


def solve(source: Source, plan: Plan, workers: Workers) -> Solved:
    solved = _in_any_precision(source, plan, workers)
    if plan.scale is None and any(own.any() for own in solved.units.own) and _EXACT < solved.solution.noise < _QUIET:
        # In an exact matrix, a line that its strongest component misses looks as if it were in other units.
        # Scaled up, it has the weak components nearly to itself, and the other lines cannot find them.
        plain = _in_any_precision(source, replace(plan, scale=False, checkpoint=None), workers)
        return plain if plain.solution.noise <= _EXACT else solved
    return solved


def _in_any_precision(source: Source, plan: Plan, workers: Workers) -> Solved:
    """Many values are kept in single precision, unless the sweeps find so little noise that they need double."""
    with suppress(Rounded):
        return _solve(source, plan, workers, plan.rescaled and source.local and source.sizes[0] >= blocks.MANY)
    return _solve(source, plan, workers, False)


def _solve(source: Source, plan: Plan, workers: Workers, rounded: bool) -> Solved:
    plan.report("preparing", None)
    observations, rng = source.sample, np.random.default_rng(plan.seed)
    tails = find_tails(observations) if plan.rescaled and plan.calibrate and not plan.mirror and source.local else None
    loading = Loading(not plan.loss.noise, unit_weight(observations, plan), plan.informed and not plan.mirror)
    engine, layout = source.arranged(plan.link, loading, workers)
    ids, lines = [observations.ids[side] for side in layout.sides], layout.lines
    summaries, units, extreme = [Summary.of(engine, s) for s in (0, 1)], Units.none(engine.shape), 0.0
    if plan.rescaled or plan.scale:
        first, second = (plan.features[side] is not None for side in layout.sides)
        units = standardise(engine, summaries, plan.offsets and plan.mirror >= 0, plan.scale, (first, second))
        extreme = max(engine.map(0, largest))
    if rounded and not engine.has_covariate:
        engine.round()
    described = [_describe(plan.features[side], ids[s][lines[s]], rng) for s, side in enumerate(layout.sides)]
    rows, cols = (each.groups if each else [] for each in described)
    settings = plan.rank, plan.max_rank, plan.offsets, plan.scale, plan.loss.name, plan.mirror
    keeper = Keeper(plan.checkpoint, summaries, settings) if plan.checkpoint else None
    resumed = keeper.resumed() if keeper else None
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
        tails=tails and replace(tails, side=layout.sides.index(tails.side)),
        start=resumed or (_start(plan.start, ids, layout, units) if plan.start else None),
        keep=keeper.keep if keeper else None,
        rehearse=plan.calibrate,
    )
    solution = plan.solver.solve(problem)
    checked = plan.check and (plan.informed or (solution.status == Status.CONVERGED and not solution.certificate))
    return Solved(
        solution=solution,
        layout=layout,
        ids=ids,
        described=described,
        summaries=summaries,
        units=units,
        extreme=extreme,
        tails=tails,
        warnings=[solution.warning] if solution.warning else undetermined(problem) if checked else [],
        resumed=bool(resumed),
    )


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
