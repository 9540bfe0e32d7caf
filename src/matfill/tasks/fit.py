"""The path that every fit takes: solve, and then assemble a model in the user's ids and units."""

import time
from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import SIDES
from matfill.engine.workers import Workers
from matfill.errors import warn
from matfill.model.calibration import Calibration, Scores
from matfill.model.info import Info
from matfill.model.links import Link
from matfill.model.model import Model
from matfill.solvers.problem import HeldOut
from matfill.tasks.assemble import assemble
from matfill.tasks.notes import describe_choices, find_piles
from matfill.tasks.plan import Plan
from matfill.tasks.ranges import suggested_bounds, with_bounds
from matfill.tasks.solving import Solved, solve, unit_weight
from matfill.tasks.sources import Source

_EXACT = 0.02  # with less noise than this, in deviations of the values, extremes are signal and are not clipped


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


def fit(source: Source, plan: Plan, started: float) -> Fitted:
    """The source's entries have been placed by the plan's structure."""
    with Workers(plan.threads) as workers:
        solved = solve(source, plan, workers)
        sides = assemble(solved)
    observations, solution, unit = source.sample, solved.solution, solved.units.typical
    link = _bounded(plan.link, solved)
    piles, pile_notes, pile_warnings = (
        find_piles(observations, solved.summaries[1]) if plan.rescaled and not link.kind.any() else ([], [], [])
    )
    warnings = solved.warnings + pile_warnings
    notes = describe_choices(solved, link, bool(plan.structure.coupling)) + pile_notes
    info = Info(
        solver=solution.solver or plan.solver.name,
        status=solution.status,
        iterations=solution.iterations,
        seconds=time.perf_counter() - started,
        entries=sum(source.sizes),
        rank=solution.rank,
        noise=float(np.sqrt(solution.noise) * unit),
        loss=plan.loss.name,
        effect=(solution.effect[0] * unit, float(np.sqrt(solution.effect[1]) * unit)),
        notes=(*notes, *["resumed from the checkpoint"] * solved.resumed, *warnings),
    )
    held = {kind: _in_units(each, solved) for kind, each in solution.held_out.items()}
    rows, cols = (sides[s] for s in solved.layout.sides)
    model = Model(
        sides=(rows, cols),
        link=link,
        seen=(observations.rows, observations.cols) if source.local else None,
        names=observations.names,
        info=info,
        calibration=_calibration(solved, held, link),
        mirror=plan.mirror,
        has_posterior=bool(solution.beliefs),
        unit_weight=unit_weight(observations, plan),
        certificate=solution.certificate,
        penalties=solution.path,
    )
    return Fitted(model, warnings, held.get("scattered"), piles, solved.extreme)


def _bounded(link: Link, solved: Solved) -> Link:
    """Settle the open bounds, along the side that the options or the units lie on."""
    units, layout = solved.units, solved.layout
    s = layout.sides.index(1) if len(link.kind) > 1 else int(not units.own[0].any())
    own: Array = units.own[s] | (link.kind[layout.lines[s]] > 0 if len(link.kind) > 1 else False)
    noisy = solved.solution.noise > (_EXACT * (1 if units.applied else solved.summaries[0].pooled()[1])) ** 2
    suggested = suggested_bounds(solved.summaries[s], own) if noisy else None
    return with_bounds(link, layout.sides[s], len(solved.ids[s]), layout.lines[s], suggested)


def _in_units(held: HeldOut, solved: Solved) -> HeldOut:
    units, layout = solved.units, solved.layout
    scale = units.scales[0][held.rows] * units.scales[1][held.cols]
    shift = np.sum(units.shifts[0][held.rows] * units.shifts[1][held.cols], axis=1)
    cells = layout.lines[0][held.rows], layout.lines[1][held.cols]
    rows, cols = (cells[s] for s in layout.sides)
    value, mean = (each * scale + shift for each in (held.value, held.mean))
    return HeldOut(rows, cols, value, mean, held.doubt * scale**2, held.noise * scale**2)


def _calibration(solved: Solved, held: dict[str, HeldOut], link: Link) -> Calibration:
    solution = solved.solution
    scores = {"scattered": Scores(solution.scores)} if len(solution.scores) else {}
    for kind, each in held.items():
        # An interval is clipped to the bounds, so a value at one is not missed by an estimate beyond it.
        slots = link.slots(each.rows, each.cols)
        low, high = (
            np.where(link.kind[slots] == 0, end[slots], default)
            for end, default in ((link.low, -np.inf), (link.high, np.inf))
        )
        slack = 1e-6 * np.sqrt(each.noise)
        beyond = (each.value <= low + slack) & (each.mean < low) | (each.value >= high - slack) & (each.mean > high)
        unit = np.sqrt(each.noise + each.doubt) + 1e-300  # so that no column's units decide
        name = SIDES[solved.layout.sides[int(kind)]] if kind.isdigit() else kind
        scores[name] = Scores.fit(
            np.where(beyond, 0, np.abs(each.value - each.mean)) / unit, each.noise / unit**2, each.doubt / unit**2
        )
    return Calibration(scores, solved.tails if "tails" in scores else None)
