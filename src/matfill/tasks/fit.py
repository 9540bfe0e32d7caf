"""The path that every fit takes: arrange, standardise, solve, and assemble a model."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import SIDES, Observations
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.errors import count, some, warn
from matfill.losses.base import Loss
from matfill.model.info import Info
from matfill.model.links import Link
from matfill.model.model import Model
from matfill.priors.features import Encoder, Features
from matfill.progress import Report, reporting
from matfill.solvers.problem import Problem, Solver, Status
from matfill.structures.base import Structure
from matfill.tasks.arrangement import Arrangement, arrange
from matfill.tasks.assemble import Described, assemble
from matfill.tasks.checks import undetermined
from matfill.tasks.ranges import suggested_bounds, transformed, with_bounds
from matfill.tasks.units import Units, standardise

_EXACT = 0.02  # with less noise than this, in deviations of the values, extremes are signal and are not clipped


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Checked options, with no default left open but those that the data decide."""

    structure: Structure
    loss: Loss
    solver: Solver
    link: Link  # with NaN for a bound that the data are to suggest
    features: tuple[Features | None, Features | None] = None, None
    rank: int | None = None
    max_rank: int | None = None
    penalty: float | None = None
    offsets: bool = False
    scale: bool | None = False
    seed: int = 0
    threads: int | None = None
    progress: bool | Report = False
    check: bool = True  # whether to warn if the entries cannot determine the answer
    covariate: Array | None = None  # one for each entry


def fit(observations: Observations, plan: Plan, started: float) -> Model:
    """`observations` have been placed by the plan's structure."""
    values, rng, coupling = (
        observations.values if plan.loss.noise else transformed(observations, plan.link),
        np.random.default_rng(plan.seed),
        plan.structure.coupling,
    )
    informed = plan.solver.standardised(plan.structure, plan.penalty)
    rescaled = informed and plan.loss.noise is None and plan.penalty is None
    with Workers(plan.threads) as workers, reporting(plan.progress) as report:
        report("preparing", None)
        arranged = arrange(
            observations,
            values,
            workers,
            relative_weights=rescaled,
            covariate=plan.covariate,
            may_transpose=informed and not (coupling and coupling.tied),
        )
        engine, ids, lines = arranged.engine, [observations.ids[side] for side in arranged.sides], arranged.lines
        described = [_describe(plan.features[side], ids[s][lines[s]], rng) for s, side in enumerate(arranged.sides)]
        summaries, units, penalty = [Summary.of(engine, s) for s in (0, 1)], Units.none(engine.shape), plan.penalty
        if rescaled or plan.scale:
            centred = plan.offsets and not (coupling and coupling.mirror < 0)
            units = standardise(engine, summaries, centred, plan.scale, (bool(described[0]), bool(described[1])))
        first, second = (each.groups if each else [] for each in described)
        problem = Problem(
            engine=engine,
            structure=plan.structure,
            loss=plan.loss,
            shape=(len(ids[0]), len(ids[1])),
            lines=lines,
            offsets=plan.offsets,
            rank=plan.rank,
            max_rank=plan.max_rank,
            penalty=penalty,
            features=(first, second),
            noise_pull=(units.pull[0], units.pull[1]),
            rng=rng,
            report=report,
        )
        solution = plan.solver.solve(problem)
        doubts = (
            undetermined(problem)
            if plan.check and (informed or solution.status == Status.CONVERGED and not solution.certificate)
            else []
        )
        sides = assemble(solution, units, ids, lines, described)

    noisy = solution.noise > (_EXACT * (1 if units.applied else summaries[0].pooled()[1])) ** 2
    link = _bounded(plan.link, observations, arranged, summaries if noisy else None, units)
    unit = float(np.median(units.scales[0]) * np.median(units.scales[1]))
    info = Info(
        solver=solution.solver or plan.solver.name,
        status=solution.status,
        iterations=solution.iterations,
        seconds=time.perf_counter() - started,
        entries=len(observations),
        rank=solution.rank,
        noise=float(np.sqrt(solution.noise) * unit),
        loss=plan.loss.name,
        effect=(solution.effect[0] * unit, float(np.sqrt(solution.effect[1]) * unit)),
        notes=(
            *_notes(observations, arranged, units, link, bool(coupling)),
            *filter(None, [solution.warning]),
            *doubts,
        ),
    )
    for message in filter(None, [solution.warning, *(doubts if not solution.warning else ())]):
        warn(message)
    rows, cols = (sides[s] for s in arranged.sides)
    seen = observations.rows, observations.cols
    return Model(
        (rows, cols),
        link,
        seen,
        observations.names,
        info,
        solution.scores,
        coupling.mirror if coupling and coupling.tied else 0,
        bool(solution.beliefs),
        solution.certificate,
        solution.path,
    )


def _describe(features: Features | None, labels: Any, rng: np.random.Generator) -> Described | None:
    if features is None:
        return None
    rows = features.ids.get_indexer(labels)
    encoder = Encoder.fit(features, rows, rng)
    return Described(features, encoder, encoder.groups(features, rows))


def _bounded(
    link: Link, observations: Observations, arranged: Arrangement, summaries: list[Summary] | None, units: Units
) -> Link:
    """Settle the open bounds, along the side that the options or the units lie on."""
    s = arranged.sides.index(1) if len(link.kind) > 1 else int(not units.own[0].any())
    side, lines = arranged.sides[s], arranged.lines[s]
    own: Array = units.own[s] | (link.kind[lines] > 0 if len(link.kind) > 1 else False)
    suggested = suggested_bounds(summaries[s], own) if summaries else None
    return with_bounds(link, side, observations.shape[side], lines, suggested)


def _notes(
    observations: Observations, arranged: Arrangement, units: Units, link: Link, row_wise: bool
) -> tuple[str, ...]:
    notes = []
    for side, lines, own in sorted(
        zip(arranged.sides, arranged.lines, units.own, strict=True), key=lambda each: each[0]
    ):
        name, labels = SIDES[side], observations.ids[side]
        if own.all():
            notes.append(f"each {name} is in units of its own")
        elif own.any():
            notes.append(f"{count(int(own.sum()), name)} in other units than the rest: {some(labels[lines[own]], 3)}")
        if row_wise and (empty := len(labels) - len(lines)):
            notes.append(f"{count(empty, name)} without entries, predicted from features or else the prior")
    if np.isfinite([link.low, link.high]).any():
        ends, times = np.unique(np.column_stack([link.low, link.high]), axis=0, return_counts=True)
        low, high = ends[times.argmax()]
        usual = f"values stay between {low:g} and {high:g}" + f" in most {SIDES[link.side]}s" * (len(ends) > 1)
        notes.append(
            usual
            if 2 * times.max() > times.sum() and np.isfinite([low, high]).any()
            else f"each {SIDES[link.side]} has its own bounds"
        )
    return tuple(notes)
