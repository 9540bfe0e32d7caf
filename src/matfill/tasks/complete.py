"""`complete`: from any data to a model, with every choice made from the data."""

import numbers
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.data.containers import as_observations
from matfill.data.observations import SIDES, Observations
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.errors import InputError, count, some
from matfill.losses.squared import Squared
from matfill.model.info import Info
from matfill.model.links import Link
from matfill.model.model import Model
from matfill.priors.features import Encoder, Features, as_features
from matfill.progress import Report, reporting
from matfill.solvers.problem import Problem, Solver
from matfill.solvers.variational import Variational
from matfill.structures.rectangular import Rectangular
from matfill.tasks.arrangement import Arrangement, arrange
from matfill.tasks.assemble import Described, assemble
from matfill.tasks.ranges import requested_link, suggested_bounds, transformed, with_bounds
from matfill.tasks.units import Units, standardise

_SOLVERS: dict[str, Solver] = {"auto": Variational(), "variational": Variational()}
_EXACT = (
    0.02  # with less noise than this, in standard deviations of the values, extremes are signal and are not clipped
)


def complete(
    data: Any,
    *,
    row: Any = None,
    col: Any = None,
    value: Any = None,
    layout: str | None = None,
    ignore: Sequence[Any] = (),
    weights: Any = None,
    row_features: Any = None,
    col_features: Any = None,
    rank: int | None = None,
    max_rank: int | None = None,
    offsets: bool = True,
    scale: bool | None = None,
    bounds: Any = "auto",
    transform: Any = None,
    solver: str | Solver = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Report = False,
) -> Model:
    """Fit a low-rank model to the known entries of a matrix. No option is required.

    Args:
        data: `Observations`, an array with NaN, a masked array, a sparse matrix, or a data frame.
        row, col, value: the columns of a long frame. For a wide frame, `row` may name its id column.
        layout: "wide" for a wide frame that looks long.
        ignore: columns of a frame to leave out.
        weights: one for each entry, an array of the matrix's shape, or a long frame's column.
        row_features, col_features: a frame indexed by id, any frame with the id column, or, where
            ids are positions, an array or a sparse matrix.
        rank: the exact number of components. By default it is learned, up to `max_rank`.
        offsets: whether each row and column has an offset.
        scale: whether to put each line in its own units. By default the data decide.
        bounds: (low, high) with None for an open end, None for no bounds, or a dict of these by
            column. By default, noisy values stay on the scale that they appear to have.
        transform: "log" or "logit", or a dict of these by column. The fit is low-rank on that scale.
        solver: a name or a settings object.
        seed: the same seed gives the same model on any number of `threads`.
        progress: True for a bar, or a function of a message and the share done.
    """
    started = time.perf_counter()
    observations = as_observations(data, layout=layout, row=row, col=col, value=value, weights=weights, ignore=ignore)
    _check_ranks(rank, max_rank, observations.shape)
    method = _solver(solver)
    link = requested_link(observations, bounds, transform)
    values = transformed(observations, link)
    tables = [
        None if table is None else as_features(table, observations.ids[s], observations.names[s], option)
        for s, (table, option) in enumerate([(row_features, "row_features"), (col_features, "col_features")])
    ]
    rng = np.random.default_rng(seed)

    with Workers(threads) as workers, reporting(progress) as report:
        report("preparing", None)
        arranged = arrange(observations, values, workers)
        engine, ids = arranged.engine, [observations.ids[side] for side in arranged.sides]
        described = [_describe(tables[side], ids[s][arranged.lines[s]], rng) for s, side in enumerate(arranged.sides)]
        summaries = [Summary.of(engine, s) for s in (0, 1)]
        units = standardise(engine, summaries, offsets, scale, (bool(described[0]), bool(described[1])))
        first, second = (each.groups if each else [] for each in described)
        pull = units.pull[0], units.pull[1]
        solution = method.solve(
            Problem(engine, Rectangular(), Squared(), offsets, rank, max_rank, (first, second), pull, rng, report)
        )
        sides = assemble(solution, units, ids, arranged.lines, described)

    link = _bounded(link, observations, arranged, summaries if solution.noise > _EXACT**2 else None, units)
    noise = float(np.sqrt(solution.noise) * np.median(units.scales[0]) * np.median(units.scales[1]))
    notes = _notes(observations, arranged, units, link)
    seconds = time.perf_counter() - started
    info = Info(
        method.name, solution.status, solution.iterations, seconds, len(observations), solution.rank, noise, notes
    )
    rows, cols = (sides[s] for s in arranged.sides)
    return Model((rows, cols), link, (observations.rows, observations.cols), observations.names, info)


def _check_ranks(rank: int | None, max_rank: int | None, shape: tuple[int, int]) -> None:
    for name, given in ("rank", rank), ("max_rank", max_rank):
        if given is not None and not (isinstance(given, numbers.Integral) and given >= 0):
            raise InputError(f"`{name}=` is a whole number of at least 0, not {given!r}")
    if rank is not None and rank > min(shape):
        raise InputError(
            f"`rank=` is {rank:,}, but a {shape[0]:,} x {shape[1]:,} matrix has rank at most {min(shape):,}"
        )
    if rank is not None and max_rank is not None and rank > max_rank:
        raise InputError(f"`rank=` is {rank}, which is above `max_rank=`, {max_rank}")


def _solver(solver: str | Solver) -> Solver:
    if isinstance(solver, str) and solver in _SOLVERS:
        return _SOLVERS[solver]
    if isinstance(solver, (str, type)) or not hasattr(solver, "solve"):
        raise InputError(f"`solver=` is one of {some(_SOLVERS)}, or a settings object, not {solver!r}")
    return solver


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


def _notes(observations: Observations, arranged: Arrangement, units: Units, link: Link) -> tuple[str, ...]:
    notes = []
    for side, lines, own in sorted(
        zip(arranged.sides, arranged.lines, units.own, strict=True), key=lambda each: each[0]
    ):
        name, labels = SIDES[side], observations.ids[side]
        if own.all():
            notes.append(f"each {name} is in units of its own")
        elif own.any():
            notes.append(f"{count(int(own.sum()), name)} in other units than the rest: {some(labels[lines[own]], 3)}")
        if empty := len(labels) - len(lines):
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
