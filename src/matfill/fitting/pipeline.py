"""The path that every fit takes: solve, and then assemble a model in the user's ids and units."""

import time
from dataclasses import dataclass, replace

import numpy as np

from matfill.arrays import Array
from matfill.data.observations import SIDES
from matfill.engine.workers import Workers
from matfill.errors import warn
from matfill.fitting.assemble import assemble
from matfill.fitting.notes import describe_choices, find_piles
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.bounds import suggested_bounds, with_bounds
from matfill.fitting.prepare.sources import InMemory, Source
from matfill.fitting.solving import Solved, solve, unit_weight
from matfill.likelihoods.columns import Link
from matfill.model.calibration import Calibration, Scores
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.solvers.problem import HeldOut

_EXACT = 0.02  # with less noise than this, in deviations of the values, extremes are signal and are not clipped


@dataclass(frozen=True)
class Fitted:
    model: Model
    warnings: list[str]

    def announced(self) -> Model:
        for message in self.warnings:
            warn(message)
        return self.model


def fit(source: Source, plan: Plan, started: float) -> Fitted:
    """The source's entries have been placed by the plan's structure."""
    with Workers(plan.threads) as workers:
        solved = solve(source, plan, workers, lambda some, trial: fit(InMemory(some), trial, started).model)
        sides = assemble(solved)
    observations, solution, unit = source.sample, solved.solution, solved.units.typical
    link = _bounded(plan.link, solved)
    pile_notes, pile_warnings = (
        find_piles(observations, solved.given) if plan.rescaled and not link.kind.any() else ([], [])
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
        check=solved.check,
    )
    held = {kind: _in_units(each, solved) for kind, each in solution.held_out.items() if not plan.loss.noise}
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
    return Fitted(_with_suspects(model, solved), warnings)


def _with_suspects(model: Model, solved: Solved) -> Model:
    if not (found := solved.suspects):
        return model
    cells, values = (
        _cells(found.rows, found.cols, solved),
        solved.units.restored(found.rows, found.cols, found.value)[0],
    )
    values = model.link(values, *cells, bounded=False)
    return replace(model, outliers=(*cells, values, model.values_at(*cells), found.deviations, found.weight))


def _bounded(link: Link, solved: Solved) -> Link:
    """Settle the open bounds, along the side that the options or the units lie on."""
    units, layout, held = solved.units, solved.layout, solved.solution.held_out.get("scattered")
    by_column = len(link.kind) > 1 and layout.sides[units.side] != 1
    s = layout.sides.index(1) if by_column else units.side
    own = np.zeros(len(layout.lines[s]), bool) if by_column else units.own
    own = own | (link.kind[layout.lines[s]] > 0) if len(link.kind) > 1 else own
    summary, suggested = solved.given if by_column else solved.ordinary, None
    if solved.solution.noise > (_EXACT * (1 if units.applied else summary.pooled()[1])) ** 2:
        suggested = suggested_bounds(summary, own, held and _in_units(held, solved), held[s] if held else own[:0])
    return with_bounds(link, layout.sides[s], len(solved.ids[s]), layout.lines[s], suggested)


def _cells(rows: Array, cols: Array, solved: Solved) -> tuple[Array, Array]:
    """From the engine's lines to positions among the ids."""
    layout = solved.layout
    cells = layout.lines[0][rows], layout.lines[1][cols]
    return cells[layout.sides[0]], cells[layout.sides[1]]


def _in_units(held: HeldOut, solved: Solved) -> HeldOut:
    value, mean, scale = solved.units.restored(held.rows, held.cols, held.value, held.mean)
    return HeldOut(*_cells(held.rows, held.cols, solved), value, mean, held.doubt * scale**2, held.noise * scale**2)


def _calibration(solved: Solved, held: dict[str, HeldOut], link: Link) -> Calibration:
    solution = solved.solution
    scores = {"scattered": Scores(solution.scores)} if len(solution.scores) else {}
    for kind, each in held.items():
        error = np.abs(each.value - link.clipped(each.mean, each.rows, each.cols))
        unit = np.sqrt(each.noise + each.doubt) + 1e-300  # so that no column's units decide
        name = SIDES[solved.layout.sides[int(kind)]] if kind.isdigit() else kind
        scores[name] = Scores.fit(error / unit, each.noise / unit**2, each.doubt / unit**2)
        if kind == "tails" and solved.tails:  # errors along one line go together, so its mean has scores of its own
            line = np.unique(each[solved.tails.side], return_inverse=True)[1]
            means = np.abs(np.bincount(line, each.value - each.mean)) / np.bincount(line, unit)
            scores["tail means"] = Scores(np.sort(means).astype(np.float32))
    return Calibration(scores, solved.tails if "tails" in scores else None, clipped=True)
