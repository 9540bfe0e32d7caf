"""`complete`: from any data to a model, with every choice made from the data."""

import gc
import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from matfill.data.ids import cell_keys
from matfill.data.observations import Observations
from matfill.errors import InputError, show, warn
from matfill.features.encoding import Sources, as_sources
from matfill.fitting.codes import refuse_codes
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import Plan, as_structure, for_numbers_only, make_plan
from matfill.fitting.prepare.partitioning import Partitioned
from matfill.fitting.prepare.sources import InMemory, Source
from matfill.fitting.series.axis import Obstacles, order_notes, time_axis
from matfill.fitting.series.fit import fit_series
from matfill.fitting.structured import fit_structured
from matfill.fitting.tables.choosing import fit_any
from matfill.fitting.tables.table import censored_holes
from matfill.frames.containers import as_observations, listed_cells
from matfill.likelihoods.base import Likelihood
from matfill.model.model import Model
from matfill.model.records import Withheld
from matfill.model.typed_model import TypedModel
from matfill.progress import Report, reporting
from matfill.solvers.base import Solver
from matfill.structures.base import Structure


def complete(
    data: Any,
    *,
    row: Any = None,
    col: Any = None,
    value: Any = None,
    layout: str | None = None,
    ignore: Sequence[Any] = (),
    types: Mapping[Any, Any] | None = None,
    censored: Any = None,
    ordered: str | bool | None = None,
    period: Any = None,
    weights: Any = None,
    row_features: Any = None,
    col_features: Any = None,
    rank: int | None = None,
    max_rank: int | None = None,
    penalty: float | None = None,
    structure: Structure | None = None,
    loss: str | Likelihood = "auto",
    offsets: bool | None = None,
    scale: bool | str | None = None,
    bounds: Any = ...,
    transform: Any = None,
    hide: Any = None,
    start: Model | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    client: Any = None,
    solver: str | Solver = "auto",
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Report = False,
) -> Model:
    """Fit a model to the known entries of a table or matrix. No option is required.

    Args:
        data: `Observations`, an array with NaN, a masked array, a sparse matrix, a data frame, or one series.
        row, col, value: the columns of a long frame. For a wide frame, `row` may name its id column.
        layout: "wide" for a wide frame that looks long.
        ignore: columns of a frame to leave out.
        types: by column, for those whose dtype does not say it: "number", "count", "category", "ordinal", "date",
            "text", or a list of ordered levels.
        censored: "low" if the holes lie below each column's least known value, or a dict of limits by column.
        ordered: "rows" or "cols", if those are times, or False if they are not. By default, ids that are dates or
            periods are times, and so is the side along which `hide` covers the ends.
        period: the lengths of the cycles, in steps or as durations such as "7D"; or False for none. By default they
            are learned.
        weights: one for each entry, an array of the matrix's shape, or a long frame's column.
        row_features, col_features: a frame indexed by id, any frame with the id column, or, where
            ids are positions, an array or a sparse matrix; a `Similarity`, `Distance` or `Graph`; or a list of these.
        rank: the exact number of components. By default it is learned, up to `max_rank`.
        penalty: fit |residual|^2 / 2 + penalty (|X|^2 + |Y|^2) / 2, rather than learn a prior.
        structure: what is known about the factors. With a structure, a penalty, or the solvers
            "gauss-newton" and "gradient-descent", the model is plain: `offsets`, `scale` and
            `bounds` are off unless asked for.
        loss: "squared"; "robust", which is squared without the gross errors; or "logistic", for
            yes/no values or shares. By default it is squared, and gross errors count for less.
        offsets: whether each row and column has an offset.
        scale: True to put each column in its own units, "rows" for each row, or False for one scale. By default
            the columns of a table have their own, and many short columns share one if their values agree.
        bounds: (low, high) with None for an open end, None for no bounds, or a dict of these by
            column. By default ("auto"), a column without negative values gets none, and stays
            within an extreme that held-out entries show to be a limit, such as the ends of a rating scale.
        transform: "log" or "logit", or a dict of these by column. The fit is low-rank on that scale.
        hide: known cells to withhold, as (row ids, column ids) or a boolean mask. See `Model.effects`.
        start: an earlier model of much the same data, to start from.
        checkpoint: a file that keeps the fit's state. A fit that finds it resumes; one that ends deletes it.
        client: a Dask client. `data` is then a long Dask frame or a Parquet folder, and stays on the workers.
        solver: "auto", "variational", "gauss-newton", "gradient-descent", or a settings object.
        seed: the same seed gives the same model on any number of `threads`.
        progress: True for a bar, or a function of a message and the share done.

    Returns:
        A `Model`. Its `fill` puts the estimates into a table.

    Raises:
        InputError: if the data cannot be read, their layout is ambiguous, or the options contradict each other.

    Example:
        >>> pets = pd.DataFrame({"kind": ["cat", "dog"] * 20 + [None], "kg": [4.0, 30.0] * 20 + [28.0]})
        >>> matfill.complete(pets).fill(pets).kind.iloc[-1]
        'dog'
    """
    started = time.perf_counter()
    reading: dict[str, Any] = {
        "layout": layout,
        "row": row,
        "col": col,
        "value": value,
        "weights": weights,
        "ignore": ignore,
    }
    start = None if isinstance(start, TypedModel) else start  # a table's fit is short, and has no use for a start
    source: Source
    if client is None:
        keep_empty = structure is not None or col_features is not None  # which say what an empty column would hold
        given = as_observations(data, types=types, keep_empty=keep_empty, **reading)
        observations, settings = censored_holes(given, censored), (structure, penalty, transform, col_features)
        if because := for_numbers_only(*settings, loss, solver):
            observations = observations.numbers_only(f"a fit with this `{because}=`")
        source = _in_memory(observations, as_structure(structure), hide)
    elif types is not None or censored is not None or ordered or period is not None:
        raise InputError("`types=`, `censored=`, `ordered=` and `period=` do not go with `client=`")
    else:
        source = Partitioned.of(
            data, client, reading, structure=structure, penalty=penalty, transform=transform, hide=hide
        )
    with reporting(progress) as report:
        plan = make_plan(
            source.sample,
            structure=structure,
            loss=loss,
            solver=solver,
            rank=rank,
            max_rank=max_rank,
            penalty=penalty,
            offsets=offsets,
            scale=scale,
            bounds=bounds,
            transform=transform,
            start=start,
            features=_features(source.sample, as_structure(structure), row_features, col_features),
            checkpoint=None if checkpoint is None else Path(checkpoint),
            local=client is None,
            seed=seed,
            threads=threads,
            report=report,
            started=started,
        )
        plan.likelihood.check(source.sample, plan.mirror)
        if loss == "auto":
            refuse_codes(source.sample, plan.mirror)
        if isinstance(source, InMemory):
            for_factors = rank, max_rank, row_features, offsets, scale, source.sample.weights, because
            free = all(each is None for each in for_factors) and plan.chooses_solver and loss in ("auto", "squared")
            timeless = {"row_features": row_features, "offsets": offsets, "scale": scale, "checkpoint": checkpoint}
            obstacle = (because != "transform" and because) or _against_time(source.sample, plan, timeless)
            # A setting for each column cannot follow series that are rows.
            by_column = "bounds" if isinstance(bounds, Mapping) else None if transform in (None, "log") else "transform"
            model = _fit_in_memory(source, plan, free, ordered, period, (obstacle, obstacle or by_column))
            model = _with_passed(model, given)
        else:
            model = fit(source, plan)
    if client is not None:
        gc.collect()  # Dask leaves its actors in reference cycles, which would keep the entries on the workers
    if plan.checkpoint:
        plan.checkpoint.unlink(missing_ok=True)
    return model


def _against_time(observations: Observations, plan: Plan, options: dict[str, Any]) -> str | None:
    """The name of an option that the model of time does not take, if one is set."""
    options = options | {"weights": observations.weights, "censored": observations.limits, "start": plan.start}
    asked = [name for name, given in options.items() if given is not None]
    return next(iter(asked), None if plan.chooses_solver else "solver")


def _fit_in_memory(source: InMemory, plan: Plan, free: bool, ordered: Any, period: Any, obstacles: Obstacles) -> Model:
    timeless = partial(fit_any, free=free)
    if axis := time_axis(source.sample, ordered, period, source.withheld, obstacles):
        return fit_series(source, plan, axis, timeless)
    model = fit_structured(source, plan) or timeless(source, plan)
    return model._noting(notes=(*model.info.notes, *(order_notes(source.sample, obstacles) if ordered is None else ())))


def _with_passed(model: Model, observations: Observations) -> Model:
    """Says which columns keep their holes, and why."""
    notes = [f"the holes in {show(name)} stay, since {why}" for name, why in observations.passed.items()]
    for note in notes:
        warn(note)
    return model._noting(notes=(*model.info.notes, *notes))


def _features(observations: Observations, structure: Structure, *given: Any) -> tuple[Sources | None, Sources | None]:
    rows, cols = (
        as_sources(table, observations.ids[s], observations.names[s], option)
        for s, (table, option) in enumerate(zip(given, ("row_features", "col_features"), strict=True))
    )
    if structure.mirror and rows and cols:
        raise InputError("rows and columns are the same things here, so give `row_features=` alone")
    return (rows or cols, rows or cols) if structure.mirror else (rows, cols)


def _in_memory(observations: Observations, structure: Structure, hide: Any) -> InMemory:
    """The entries to fit, without those that `hide` names. Under a tied structure their mirror images go too."""
    if hide is None:
        return InMemory(structure.embed(observations), len(observations))
    (rows, cols), (first, second) = listed_cells(observations, hide, "hide"), observations.ids
    keys = cell_keys(observations.rows, observations.cols, len(second))
    named = gone = np.isin(keys, cell_keys(rows, cols, len(second)))
    if structure.mirror:
        rows, cols = first.get_indexer(second[cols]), second.get_indexer(first[rows])
        gone = named | np.isin(keys, cell_keys(rows, cols, len(second))[(rows >= 0) & (cols >= 0)])
    if not named.any() or gone.all():
        raise InputError("`hide=` names " + ("every entry" if named.any() else "no cell whose value is known"))
    rest = structure.embed(observations.take(~gone))
    hidden = observations.take(named).within(rest.ids, "the matrix")
    return InMemory(rest, int(np.sum(~gone)), Withheld(hidden.rows, hidden.cols, hidden.values))
