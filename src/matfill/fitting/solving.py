"""Stating the problem to a solver."""

from dataclasses import replace

import numpy as np

from matfill.fitting.checkpoints import Keeper
from matfill.fitting.prepare.prepared import Prepared
from matfill.model.model import Model
from matfill.solvers.problem import Problem, Start
from matfill.solvers.solution import Solution

_MATCHED, _QUIET = 1e-20, 1e-3  # noise variances, of standardised values
_MAIN_BLOCK = 0.95  # a block with this share of the entries is the whole matrix, as far as the prior goes
_RATINGS = 2**19, 0.1  # entries and density. So large and sparse a matrix is on one scale, and is spared the test
_JUDGED = 10  # entries of a column; fewer may lie on a line by chance
_DEFIANT, _FEW = 0.3, 0.05  # the share of a column's departure from the offsets that they explain, and of the columns
_BEYOND_CHANCE = 15  # twice the log likelihood ratio, less what the best of that many columns has by chance
PLACEBO_ENTRIES = 2**15  # fitted again, in all, to calibrate missing ends; a larger fit only forgets them


def solve(prepared: Prepared) -> tuple[Prepared, Solution]:
    """The solution, and the entries as it has them."""
    solution = _solve(prepared)
    if _defies_row_offsets(prepared, solution):
        solution = _solve(prepared, flat=1 - prepared.axes.columns)
    if prepared.plan.scale is None and prepared.scaling.mixed and _MATCHED < solution.noise < _QUIET:
        # In an exact matrix, a line that its strongest component misses looks as if it were in other units.
        # Scaled up, it has the weak components nearly to itself, and the other lines cannot find them.
        plain = prepared.again(scale=False)
        if (exact := _solve(plain)).noise <= _MATCHED:
            return plain, exact
    return prepared, solution


def _defies_row_offsets(prepared: Prepared, solution: Solution) -> bool:
    """Whether a few columns clearly fall with the rows' offsets, or rise by under half as much.

    An offset raises all columns alike. If nearly all do rise together, it takes the place of a component, and a column
    that falls instead would be filled upside down. Many such columns would make a component of their own.
    """
    plan, side, screen = prepared.plan, prepared.axes.columns, prepared.screen
    sweeps = plan.offsets and plan.learns_noise and not plan.mirror and 0 not in (plan.rank, plan.max_rank)
    size, cells = prepared.engine.size, np.prod(prepared.engine.shape, dtype=float)
    if not sweeps or solution.noise <= _MATCHED or _RATINGS[0] < size < _RATINGS[1] * cells:
        return False
    engine, offsets = screen.weighted() if screen else prepared.engine, solution.factors[1 - side][:, side - 1]
    powers = np.column_stack([np.ones(len(offsets)), offsets, offsets**2])
    total, product = engine.residual_product(
        side, (np.zeros((engine.shape[0], 1)), np.zeros((engine.shape[1], 1))), powers[:, :2]
    ).T
    n, first, second = engine.weight_product(side, powers).T + 1e-300
    own, shared, summary = (second - first**2 / n) / n, (product - total * first / n) / n, prepared.summary(side)
    # The share of the variance of (value - offset) that the offset explains.
    share = (shared - own) ** 2 / np.maximum(own * (summary.deviation**2 - 2 * shared + own), 1e-300)
    evidence = -summary.count * np.log(np.maximum(1 - share, 1e-12)) - 2 * np.log(len(share))
    defiant = (shared < own / 2) & (share > _DEFIANT) & (evidence > _BEYOND_CHANCE)
    defiant &= (summary.deviation > 0) & (summary.count >= _JUDGED)
    return bool(0 < defiant.sum() <= _FEW * len(defiant))


def _solve(prepared: Prepared, flat: int | None = None) -> Solution:
    plan, engine, axes, blocks = prepared.plan, prepared.engine, prepared.axes, prepared.blocks
    settings = plan.rank, plan.max_rank, plan.offsets, plan.scale, plan.likelihood.name, plan.mirror
    keeper = Keeper(plan.checkpoint, prepared.given, settings) if plan.checkpoint else None
    resumed = keeper.resumed() if keeper else None
    rows, cols = (each.groups if each else [] for each in prepared.features)
    strengths = prepared.scaling.noise_prior_strength
    problem = Problem(
        engine=engine,
        structure=plan.structure,
        likelihood=plan.likelihood,
        shape=axes.shape,
        sides=axes.sides,
        lines=axes.lines,
        offsets=plan.offsets,
        flat=flat,
        rank=plan.rank,
        max_rank=plan.max_rank,
        penalty=plan.penalty,
        features=(rows, cols),
        noise_prior_strength=(strengths[0], strengths[1]),
        rng=prepared.rng,
        report=plan.report,
        dropout=axes.turned(prepared.dropout) if prepared.dropout and engine.size > PLACEBO_ENTRIES else None,
        start=resumed or (_start(plan.start, prepared) if plan.start else None),
        keep=keeper.keep if keeper else None,
        hold_out=plan.calibrate and plan.penalty is None,
        screen=prepared.screen,
        connected=blocks is None or engine.counts[1] @ (blocks[1] == 1) > _MAIN_BLOCK * engine.size,
    )
    return replace(_with_tails(plan.solver.solve(problem), prepared), resumed=bool(resumed))


def _with_tails(solution: Solution, prepared: Prepared) -> Solution:
    """With the long tails in their columns' levels, and no gross errors among the held-out entries."""
    if not (screen := prepared.screen) or not solution.uncertainty:
        return solution
    side, factors, shift = screen.columns, list(solution.factors), prepared.plan.offsets * screen.tails
    if shift.any():
        factors[side] = factors[side].copy()
        factors[side][:, -side] += shift
    held_out = {
        kind: held._replace(mean=held.mean + shift[held[side]]).without(screen.has_error(held.rows, held.cols))
        for kind, held in solution.held_out.items()
    }
    return replace(solution, factors=(factors[0], factors[1]), held_out=held_out)


def _start(model: Model, prepared: Prepared) -> Start:
    """An earlier model's components, without its offsets. Lines that it lacks start at zero."""
    posterior, axes, scaling, factors = model._posterior, prepared.axes, prepared.scaling, []
    for s, side in enumerate(axes.sides):
        own = posterior.sides[side]
        slots = own.slots(axes.labels(s), "start's")
        first = int(own.factor.shape[1] > model.rank and posterior.has_covariances)
        factors.append(own.factor[slots, first : first + model.rank] / scaling.scales[s][:-1, None])
    x, y = factors
    if not posterior.mirror:  # a refit may put the values' unit on the other side
        balance = (np.mean(x**2, axis=0) / (np.mean(y**2, axis=0) + 1e-300)) ** 0.25 + 1e-300
        x, y = x / balance, y * balance
    elif scaling.applied:
        x = x * np.sqrt(np.median(scaling.scales[0]) * posterior.sides[1].scale[-1] / np.median(scaling.scales[1]))
    return Start((x, y), (model.info.noise / scaling.typical) ** 2)
