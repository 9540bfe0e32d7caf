"""The model of a checked solution, in the user's ids and units."""

import time
from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.errors import warn
from matfill.fitting.calibrating import Trust
from matfill.fitting.notes import describe_choices, find_piles, undetermined
from matfill.fitting.prepare.prepared import Prepared
from matfill.fitting.prepare.sources import Source
from matfill.fitting.sides import noise_inflation, sides_of
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.model.posterior import Posterior
from matfill.model.records import SuspectCells
from matfill.model.side import Side
from matfill.solvers.solution import Solution
from matfill.theory.certificate import Certificate


def assemble(source: Source, prepared: Prepared, solution: Solution, trust: Trust) -> Model:
    """Also issues the fit's warnings."""
    plan, observations, unit = prepared.plan, source.sample, prepared.scaling.typical
    sides = sides_of(prepared, solution, trust.selection)
    posterior = Posterior(
        sides,
        trust.columns,
        trust.calibration,
        mirror=plan.mirror,
        has_covariances=bool(solution.uncertainty),
        unit_weight=prepared.unit_weight,
        seen=(observations.rows, observations.cols) if plan.local else None,
        level_error=_level_error(sides, source.given / noise_inflation(solution))
        if plan.learns_noise and plan.offsets and plan.mirror >= 0
        else 0.0,
    )
    piled = plan.learns_noise and not trust.columns.kind.any()
    pile_notes, pile_warnings = (
        find_piles(observations.values, observations.cols, observations.shape, prepared.given) if piled else ([], [])
    )
    warnings = ([solution.warning] if solution.warning else undetermined(prepared, solution)) + pile_warnings
    notes = describe_choices(prepared, trust) + pile_notes + ["resumed from the checkpoint"] * solution.resumed
    info = Info(
        solver=solution.solver or plan.solver.name,
        status=solution.status,
        iterations=solution.iterations,
        seconds=time.perf_counter() - plan.started,
        entries=source.given,
        rank=solution.rank,
        noise=float(np.sqrt(solution.noise) * unit),
        loss=plan.likelihood.name,
        effect=(0.0, 0.0),
        notes=(*notes, *warnings),
        check=trust.check,
    )
    for message in warnings if plan.check else ():
        warn(message)
    return Model(
        posterior,
        observations.names,
        info,
        certificate=_in_given_order(solution.certificate, source.cells),
        penalties=solution.path,
        suspects=_suspects(prepared, trust, posterior),
        withheld=source.withheld,
    )


def _level_error(sides: tuple[Side, Side], entries: float) -> float:
    """The mean of the entries is known no better than their noise allows. This is what the offsets miss of that."""
    noise, held = 1.0, 0.0
    for side in sides:
        share = side.counts / side.counts.sum()
        noise, held = noise * (share @ side.noise), held + np.sum(share**2 @ side.packed_cov[:, :1])
    return float(np.sqrt(max(noise / entries - held, 0)))


def _in_given_order(certificate: Certificate | None, cells: Array | None) -> Certificate | None:
    """Repeats of a cell share its dual."""
    if certificate is None or cells is None:
        return certificate
    return replace(certificate, dual=(certificate.dual / np.bincount(cells))[cells])


def _suspects(prepared: Prepared, trust: Trust, posterior: Posterior) -> SuspectCells | None:
    if not (found := trust.suspects):
        return None
    rows, cols = prepared.axes.cells(found.rows, found.cols)
    fitted = prepared.scaling.restored(found.rows, found.cols, found.value)[0]
    values = trust.columns.values(fitted, rows, cols, bounded=False)
    return SuspectCells(rows, cols, values, posterior.values_at(rows, cols), found.deviations, found.weight, found.tail)
