"""`complete`: from any data to a model, with every choice made from the data."""

import gc
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from matfill.data.ids import cell_keys
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.features.encoding import as_sources
from matfill.fitting.options import (
    as_flag,
    as_loss,
    as_scale,
    as_solver,
    check_cluster,
    check_penalty,
    check_ranks,
    check_shares,
    check_structure_type,
    check_units,
)
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.bounds import is_auto, requested_link
from matfill.fitting.prepare.partitioning import Partitioned
from matfill.fitting.prepare.sources import InMemory
from matfill.frames.containers import as_observations
from matfill.model.model import Model
from matfill.progress import Report, reporting
from matfill.report.splits import listed_cells
from matfill.solvers.problem import Solver
from matfill.structures.base import Structure, bound
from matfill.structures.rectangular import Rectangular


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
    penalty: float | None = None,
    structure: Structure | None = None,
    loss: str = "auto",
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
    """Fit a low-rank model to the known entries of a matrix. No option is required.

    Args:
        data: `Observations`, an array with NaN, a masked array, a sparse matrix, or a data frame.
        row, col, value: the columns of a long frame. For a wide frame, `row` may name its id column.
        layout: "wide" for a wide frame that looks long.
        ignore: columns of a frame to leave out.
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
    cluster = None
    if client is None:
        observations = as_observations(data, **reading)
    else:
        check_cluster(solver, structure=structure, penalty=penalty, transform=transform, hide=hide)
        cluster = Partitioned.of(data, client, **reading)
        observations, solver = cluster.sample, "variational" if solver == "auto" else solver
    cost = as_loss(loss)
    method = as_solver("variational" if solver == "auto" and not cost.quadratic else solver)
    check_structure_type(structure)
    check_penalty(penalty)
    form = structure or Rectangular()
    informed = method.standardised(form, penalty)
    plain, tied = structure is not None or not informed, bool(form.coupling and form.coupling.tied)
    if start is not None and not isinstance(start, Model):
        raise InputError(f"`start=` is a fitted model, not {type(start).__name__}")
    observations, hidden = _withheld(observations, hide, tied)
    given, observations = len(observations), form.place(observations)
    rank = form.rank if rank is None else rank
    check_ranks(rank, max_rank, observations.shape)
    if rank is not None:
        bound(form, observations.shape, rank)  # refuses a rank or a shape that the structure does not have
    check_units(form, scale, transform)
    if checkpoint is not None and not informed:
        raise InputError("`checkpoint=` needs the variational solver")
    if loss in ("logistic", "robust") and not informed:
        raise InputError(f"the {loss} loss needs the variational solver")
    if cost.noise:
        check_shares(observations, form, bool(scale) or transform is not None or not (bounds is ... or is_auto(bounds)))
        scale, transform, bounds = False, "logit", (0, 1)
    elif penalty is not None and informed:
        raise InputError("the variational solver learns its own regularisation; leave out `penalty=` or `solver=`")
    if (not informed or penalty is not None) and (row_features is not None or col_features is not None):
        raise InputError("features need the variational solver, and so a row-wise structure and no `penalty=`")

    tables = [
        as_sources(table, observations.ids[s], observations.names[s], option)
        for s, (table, option) in enumerate([(row_features, "row_features"), (col_features, "col_features")])
    ]
    if tied and all(tables):
        raise InputError("rows and columns are the same things here, so give `row_features=` alone")
    plan = Plan(
        structure=form,
        loss=cost,
        solver=method,
        link=requested_link(observations, (None if plain else "auto") if bounds is ... else bounds, transform),
        features=(tables[0] or tables[1],) * 2 if tied else (tables[0], tables[1]),
        rank=rank,
        max_rank=max_rank,
        penalty=penalty,
        offsets=not plain if offsets is None else bool(as_flag("offsets", offsets)),
        **as_scale(False if scale is None and plain else scale),
        outliers={"auto": "downweight", "robust": "drop"}.get(loss, "keep") if informed else "keep",
        seed=seed,
        threads=threads,
        start=start,
        checkpoint=None if checkpoint is None else Path(checkpoint),
    )
    with reporting(progress) as report:
        model = fit(cluster or InMemory(observations), replace(plan, report=report), started).announced()
    if cluster:
        gc.collect()  # Dask leaves its actors in reference cycles, which would keep the entries on the workers
    if plan.checkpoint:
        plan.checkpoint.unlink(missing_ok=True)
    if hidden is not None:
        hidden = hidden.within(observations.ids, "the matrix")
        model = replace(model, hidden=(hidden.rows, hidden.cols, hidden.values))
    return replace(model, info=replace(model.info, entries=sum(cluster.sizes) if cluster else given))


def _withheld(observations: Observations, hide: Any, tied: bool) -> tuple[Observations, Observations | None]:
    """The entries to fit, and those that `hide` names. Under a tied structure their mirror images go too."""
    if hide is None:
        return observations, None
    (rows, cols), (first, second) = listed_cells(observations, hide, "hide"), observations.ids
    keys = cell_keys(observations.rows, observations.cols, len(second))
    named = gone = np.isin(keys, cell_keys(rows, cols, len(second)))
    if tied:
        rows, cols = first.get_indexer(second[cols]), second.get_indexer(first[rows])
        gone = named | np.isin(keys, cell_keys(rows, cols, len(second))[(rows >= 0) & (cols >= 0)])
    if not named.any() or gone.all():
        raise InputError("`hide=` names " + ("every entry" if named.any() else "no cell whose value is known"))
    return observations.take(~gone), observations.take(named)
