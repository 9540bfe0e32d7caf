"""`complete_nuclear` and `certify`: convex completion, and what can be proved about it."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import Observations
from matfill.errors import InputError
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import Plan, as_structure, check_penalty, make_plan
from matfill.fitting.prepare.sources import InMemory
from matfill.frames.containers import as_observations
from matfill.model.model import Model
from matfill.progress import Report, reporting
from matfill.solvers.nuclear.solver import Nuclear
from matfill.structures.base import Structure, bound
from matfill.theory.certificate import Certificate
from matfill.theory.spectrum import spectrum

# Default tolerances. With a penalty the data are noisy, and further digits would hardly change a prediction.
_MATCHING_TOLERANCE, _PENALISED_TOLERANCE = 1e-6, 1e-4
_CERTIFYING_STEPS = 1000  # as many as `complete_nuclear` takes by default, since the dual may need a whole solve


def complete_nuclear(
    data: Any,
    *,
    penalty: float | str | Sequence[float] = 0.0,
    structure: Structure | None = None,
    max_rank: int | None = None,
    tolerance: float | None = None,
    steps: int = 1000,
    start: Any = None,
    offsets: bool = False,
    scale: bool | str = False,
    bounds: Any = None,
    transform: Any = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Report = False,
    **reading: Any,
) -> Model:
    """The completion of least nuclear norm.

    Without a penalty this is problem (P1) of the notes *Matrix Completion*, which present the work of Candès, Recht
    and Tao.

    Args:
        data, reading: as for `complete`, with `row`, `col`, `value`, `layout`, `ignore` and `weights`.
        penalty: 0 matches the entries. A positive number minimises |residual|^2 / 2 + penalty |M|_*.
            "auto", or a list of numbers, chooses one on held-out entries; see the model's `path`.
        structure: a `Subspace`, if the matrix is known to lie in one.
        max_rank, steps: limits. A fit that reaches one returns its iterate and its real gap, with a warning.
        tolerance: of the relative gap and the relative residual. By default 1e-6, or 1e-4 with a penalty.
        start: a model, a matrix or a pair of factors to start from.
        offsets, scale: first take row and column offsets out, or put each column, or with "rows" each row, in
            its own units. The certificate is then for the values that are left.
        bounds, transform, seed, threads, progress: as for `complete`, but without bounds by default.

    Returns:
        A `Model` with a `certificate`.

    Raises:
        InputError: if the data or an option cannot be used; or if there is no penalty and no matrix matches the
            entries, because a cell has two values or they lie outside the subspaces.

    Example:
        >>> convex = matfill.complete_nuclear(np.array([[1, 1, np.nan], [1, 1, 1], [1, 1, 1]]))
        >>> round(float(convex.predict(0, 2)[0]), 3), bool(convex.certificate.optimal)
        (1.0, True)
    """
    started = time.perf_counter()
    observations, form = _placed(as_observations(data, **reading).numbers_only("the nuclear norm"), structure)
    if (offsets or scale) and start is not None:
        raise InputError("`start=` is a plain matrix, so it does not go with `offsets=` or `scale=`")
    candidates = (
        ()
        if isinstance(penalty, str) and penalty == "auto"
        else tuple(penalty)
        if isinstance(penalty, (list, tuple, np.ndarray))
        else None
    )
    for each in [penalty] if candidates is None else candidates:
        check_penalty(np.nan if each is None else each)
    if candidates and 0 in candidates:
        raise InputError("the candidates for `penalty=` must be above 0")
    if tolerance is None:
        tolerance = _MATCHING_TOLERANCE if candidates is None and not penalty else _PENALISED_TOLERANCE
    factors = None if start is None else _factors(start, observations)
    with reporting(progress) as report:
        plan = make_plan(
            observations,
            structure=form,
            solver=_solver(tolerance, steps, penalties=candidates or (), start=factors),
            max_rank=max_rank,
            penalty=float(penalty) if candidates is None else None,  # type: ignore[arg-type]
            offsets=offsets,
            scale=scale,
            bounds=bounds,
            transform=transform,
            seed=seed,
            threads=threads,
            report=report,
            started=started,
        )
        return _fit(observations, plan)


def certify(
    candidate: Any,
    data: Any,
    *,
    structure: Structure | None = None,
    tolerance: float = 1e-6,
    threads: int | None = None,
    **reading: Any,
) -> Certificate:
    """Whether `candidate` has the least nuclear norm of all that match the entries, and whether it is the only such.

    Uniqueness follows the lemma in the notes *Matrix Completion*: sampling is injective on the tangent space, and a
    dual point has norm below 1 outside it.

    Args:
        candidate: an array, a pair of factors (X, Y), or a frame or model, which is aligned by id.
        data, reading, structure, threads: as for `complete_nuclear`.
        tolerance: of the relative gap and the relative residual.

    Returns:
        A `Certificate`. A candidate that misses the entries is not `optimal`.

    Raises:
        InputError: if the candidate has holes, another shape or too few ids, or lies outside the subspaces; or if no
            matrix matches the entries.

    Example:
        >>> holed = np.array([[1, 1, np.nan], [1, 1, 1], [1, 1, 1]])
        >>> [bool(matfill.certify(np.nan_to_num(holed, nan=guess), holed).optimal) for guess in (1, 5)]
        [True, False]
    """
    observations, form = _placed(as_observations(data, **reading).numbers_only("the nuclear norm"), structure)
    factors = _factors(candidate, observations)
    size = np.linalg.norm(spectrum(factors, 0).values)
    for side, basis in enumerate(form.bases or ()):
        if (
            basis is not None
            and np.linalg.norm(
                spectrum((factors[side] - basis @ (basis.T @ factors[side]), factors[1 - side]), 0).values
            )
            > tolerance * size
        ):
            raise InputError("the candidate does not lie within the subspaces")
    solver = _solver(tolerance, _CERTIFYING_STEPS, start=factors, candidate=True)
    plan = make_plan(observations, structure=form, solver=solver, penalty=0.0, threads=threads)
    certificate = _fit(observations, plan).certificate
    assert certificate is not None
    return certificate


def _placed(observations: Observations, structure: Structure | None) -> tuple[Observations, Structure]:
    form = as_structure(structure)
    Nuclear.require_subspace(form)  # before the structure judges the data
    observations = form.embed(observations)
    bound(form, observations.shape, 1)  # refuses a basis of the wrong height
    return observations, form


def _solver(tolerance: float, steps: int, **settings: Any) -> Nuclear:
    if not 0 < tolerance < 1 or steps < 1:
        raise InputError("`tolerance=` is between 0 and 1, and `steps=` is at least 1")
    return Nuclear(tolerance=tolerance, steps=steps, **settings)


def _factors(matrix: Any, observations: Observations) -> tuple[Array, Array]:
    """With one row for each of the observations' ids."""
    labels = (
        (matrix.row_ids, matrix.col_ids)
        if isinstance(matrix, Model)
        else matrix.axes
        if isinstance(matrix, pd.DataFrame)
        else None
    )
    found = spectrum(matrix, 1e-14)
    factors = list(found.factors())
    if labels:
        positions = [own.get_indexer(wanted) for own, wanted in zip(labels, observations.ids, strict=True)]
        if any((each < 0).any() for each in positions):
            raise InputError("the given matrix lacks some of the data's ids")
        factors = [factor[each] for factor, each in zip(factors, positions, strict=True)]
    elif found.shape != observations.shape:
        raise InputError(f"the given matrix has shape {found.shape}, but the data have {observations.shape}")
    return factors[0], factors[1]


def _fit(observations: Observations, plan: Plan) -> Model:
    """Fit, and put the dual point in the order of the entries as given."""
    rows, cols = (
        np.argsort(ids.order(labels))[codes]
        for labels, codes in zip(observations.ids, (observations.rows, observations.cols), strict=True)
    )
    cells = rows * observations.shape[1] + cols
    order = np.argsort(cells)
    repeat = np.append(False, np.diff(cells[order]) == 0)
    if repeat.any():
        order = np.lexsort([each for each in (observations.weights, observations.values, cells) if each is not None])
    given, cell = observations, np.arange(len(order))
    if plan.penalty == 0:  # weights and repeats mean nothing where every entry must be matched
        clash = np.flatnonzero(repeat & np.append(False, np.diff(observations.values[order]) != 0))
        if len(clash):
            first, second = observations.values[order[[clash[0] - 1, clash[0]]]]
            raise InputError(
                f"the cell at {observations.place(order[clash[0]])} is given as both {first:g} and "
                f"{second:g}, so no matrix matches the entries. Set `penalty=auto` or a number"
            )
        given, cell = (
            (observations.take(order[~repeat]) if repeat.any() else observations).with_weights(None),
            np.cumsum(~repeat) - 1,
        )
    return fit(InMemory(given, len(given), cells=cell[np.argsort(order)]), plan)
