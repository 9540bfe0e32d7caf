"""The path that every fit takes: arrange, standardise, solve, and assemble a model."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.data.tails import Tails, find_tails
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.errors import warn
from matfill.losses.base import Loss
from matfill.model.calibration import Calibration, Scores
from matfill.model.info import Info
from matfill.model.links import Link
from matfill.model.model import Model
from matfill.priors.encoding import Encoder, Sources
from matfill.progress import Report, silent
from matfill.solvers.problem import HeldOut, Problem, Solution, Solver, Start, Status
from matfill.structures.base import Structure
from matfill.tasks.arrangement import Arrangement, arrange
from matfill.tasks.assemble import Described, assemble
from matfill.tasks.checkpoints import Keeper
from matfill.tasks.checks import undetermined
from matfill.tasks.notes import describe_choices, find_piles
from matfill.tasks.partitioning import Partitioned
from matfill.tasks.ranges import suggested_bounds, with_bounds
from matfill.tasks.units import Units, standardise

_EXACT = 0.02  # with less noise than this, in deviations of the values, extremes are signal and are not clipped


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Checked options, with no default left open but those that the data decide."""

    structure: Structure
    loss: Loss
    solver: Solver
    link: Link  # with NaN for a bound that the data are to suggest
    features: tuple[Sources | None, Sources | None] = None, None
    rank: int | None = None
    max_rank: int | None = None
    penalty: float | None = None
    offsets: bool = False
    scale: bool | None = False
    start: Model | None = None
    seed: int = 0
    threads: int | None = None
    report: Report = silent
    check: bool = True  # whether to warn if the entries cannot determine the answer
    calibrate: bool = True
    covariate: Array | None = None  # one for each entry
    checkpoint: Path | None = None
    cluster: Partitioned | None = None  # if set, the observations are only its sample


@dataclass(frozen=True)
class Fitted:
    model: Model
    warnings: list[str]
    held_out: HeldOut | None  # scattered entries, by position among the ids, in the values' units before the link
    piles: list[float]  # extremes that many values share
    extreme: float  # the largest standardised value

    def announced(self) -> Model:
        for message in self.warnings:
            warn(message)
        return self.model


def fit(observations: Observations, plan: Plan, started: float) -> Fitted:
    """`observations` have been placed by the plan's structure."""
    values, rng = plan.link.forward(observations, logit=not plan.loss.noise), np.random.default_rng(plan.seed)
    coupling = plan.structure.coupling
    mirror = coupling.mirror if coupling and coupling.tied else 0
    informed = plan.solver.standardised(plan.structure, plan.penalty)
    rescaled = informed and plan.loss.noise is None and plan.penalty is None
    tails = find_tails(observations) if rescaled and plan.calibrate and not mirror and not plan.cluster else None
    with Workers(plan.threads) as workers:
        plan.report("preparing", None)
        if plan.cluster:
            arranged = plan.cluster.arranged(plan.link, workers)
        else:
            arranged = arrange(observations, values, workers, rescaled, informed and not mirror, plan.covariate)
        engine, ids, lines = arranged.engine, [observations.ids[side] for side in arranged.sides], arranged.lines
        described = [_describe(plan.features[side], ids[s][lines[s]], rng) for s, side in enumerate(arranged.sides)]
        summaries, units, extreme = [Summary.of(engine, s) for s in (0, 1)], Units.none(engine.shape), 0.0
        if rescaled or plan.scale:
            units = standardise(
                engine, summaries, plan.offsets and mirror >= 0, plan.scale, (bool(described[0]), bool(described[1]))
            )
            extreme = max(engine.map(0, lambda block: max(-block.value.min(initial=0), block.value.max(initial=0))))
        first, second = (each.groups if each else [] for each in described)
        settings = plan.rank, plan.max_rank, plan.offsets, plan.scale, plan.loss.name, mirror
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
            features=(first, second),
            noise_pull=(units.pull[0], units.pull[1]),
            rng=rng,
            report=plan.report,
            tails=tails and replace(tails, side=arranged.sides.index(tails.side)),
            start=resumed or (_start(plan.start, observations, arranged, units) if plan.start else None),
            keep=keeper.keep if keeper else None,
            rehearse=plan.calibrate,
        )
        solution = plan.solver.solve(problem)
        checked = plan.check and (informed or (solution.status == Status.CONVERGED and not solution.certificate))
        warnings = [solution.warning] if solution.warning else undetermined(problem) if checked else []
        sides = assemble(solution, units, ids, lines, described, engine.counts)

    noisy = solution.noise > (_EXACT * (1 if units.applied else summaries[0].pooled()[1])) ** 2
    link = _bounded(plan.link, observations, arranged, summaries if noisy else None, units)
    piles, pile_notes, pile_warnings = (
        find_piles(observations, summaries) if rescaled and not link.kind.any() else ([], [], [])
    )
    unit = float(np.median(units.scales[0]) * np.median(units.scales[1]))
    info = Info(
        solver=solution.solver or plan.solver.name,
        status=solution.status,
        iterations=solution.iterations,
        seconds=time.perf_counter() - started,
        entries=engine.size,
        rank=solution.rank,
        noise=float(np.sqrt(solution.noise) * unit),
        loss=plan.loss.name,
        effect=(solution.effect[0] * unit, float(np.sqrt(solution.effect[1]) * unit)),
        notes=(
            *describe_choices(observations, arranged, units, link, tails, bool(coupling)),
            *pile_notes,
            *["resumed from the checkpoint"] * bool(resumed),
        ),
    )
    held = {kind: _in_units(each, arranged, units) for kind, each in solution.held_out.items()}
    rows, cols = (sides[s] for s in arranged.sides)
    model = Model(
        sides=(rows, cols),
        link=link,
        seen=None if plan.cluster else (observations.rows, observations.cols),
        names=observations.names,
        info=replace(info, notes=(*info.notes, *warnings, *pile_warnings)),
        calibration=_calibration(solution, held, arranged, link, tails),
        mirror=mirror,
        has_posterior=bool(solution.beliefs),
        unit_weight=float(np.median(observations.weights)) if rescaled and observations.weights is not None else 1.0,
        certificate=solution.certificate,
        penalties=solution.path,
    )
    return Fitted(model, warnings + pile_warnings, held.get("scattered"), piles, extreme)


def _describe(sources: Sources | None, labels: Any, rng: np.random.Generator) -> Described | None:
    if sources is None:
        return None
    encoder = Encoder.fit(sources, labels, rng)
    return Described(sources, encoder, encoder.groups(sources, labels))


def _start(model: Model, observations: Observations, arranged: Arrangement, units: Units) -> Start:
    """An earlier model's components, without its offsets. Lines that it lacks start at zero."""
    factors = []
    for s, side in enumerate(arranged.sides):
        own = model.sides[side]
        slots = own.slots(observations.ids[side][arranged.lines[s]], "start's")
        first = int(own.factor.shape[1] > model.rank and model.has_posterior)
        factors.append(own.factor[slots, first : first + model.rank] / units.scales[s][:-1, None])
    if not model.mirror:  # a refit may put the values' unit on the other side
        balance = (
            np.sum(factors[0] ** 2, axis=0)
            / (np.sum(factors[1] ** 2, axis=0) + 1e-300)
            * len(factors[1])
            / len(factors[0])
        ) ** 0.25 + 1e-300
        factors = [factors[0] / balance, factors[1] * balance]
    elif units.applied:
        factors[0] = factors[0] * np.sqrt(
            np.median(units.scales[0]) * model.sides[1].scale[-1] / np.median(units.scales[1])
        )
    return Start(
        (factors[0], factors[1]),
        (model.info.noise / float(np.median(units.scales[0]) * np.median(units.scales[1]))) ** 2,
    )


def _bounded(
    link: Link, observations: Observations, arranged: Arrangement, summaries: list[Summary] | None, units: Units
) -> Link:
    """Settle the open bounds, along the side that the options or the units lie on."""
    s = arranged.sides.index(1) if len(link.kind) > 1 else int(not units.own[0].any())
    side, lines = arranged.sides[s], arranged.lines[s]
    own: Array = units.own[s] | (link.kind[lines] > 0 if len(link.kind) > 1 else False)
    suggested = suggested_bounds(summaries[s], own) if summaries else None
    return with_bounds(link, side, observations.shape[side], lines, suggested)


def _in_units(held: HeldOut, arranged: Arrangement, units: Units) -> HeldOut:
    scale = units.scales[0][held.rows] * units.scales[1][held.cols]
    shift = np.sum(units.shifts[0][held.rows] * units.shifts[1][held.cols], axis=1)
    cells = arranged.lines[0][held.rows], arranged.lines[1][held.cols]
    rows, cols = (cells[s] for s in arranged.sides)
    return HeldOut(
        rows, cols, held.value * scale + shift, held.mean * scale + shift, held.doubt * scale**2, held.noise * scale**2
    )


def _calibration(
    solution: Solution, held: dict[str, HeldOut], arranged: Arrangement, link: Link, tails: Tails | None
) -> Calibration:
    scores = {"scattered": Scores(solution.scores)} if len(solution.scores) else {}
    for kind, each in held.items():
        # An interval is clipped to the bounds, so a value at one is not missed by an estimate beyond it.
        slots = np.minimum((each.rows, each.cols)[link.side], len(link.kind) - 1)
        low, high = (
            np.where(link.kind[slots] == 0, end[slots], default)
            for end, default in ((link.low, -np.inf), (link.high, np.inf))
        )
        slack = 1e-6 * np.sqrt(each.noise)
        beyond = (each.value <= low + slack) & (each.mean < low) | (each.value >= high - slack) & (each.mean > high)
        unit = np.sqrt(each.noise + each.doubt) + 1e-300  # so that no column's units decide
        name = ("row", "column")[arranged.sides[int(kind)]] if kind.isdigit() else kind
        scores[name] = Scores.fit(
            np.where(beyond, 0, np.abs(each.value - each.mean)) / unit, each.noise / unit**2, each.doubt / unit**2
        )
    return Calibration(scores, tails if "tails" in scores else None)
