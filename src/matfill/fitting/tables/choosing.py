"""Whether entries are fitted as a matrix or as a table, and the model of a table."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.dropout import Dropout, find_dropout
from matfill.data.ids import cell_keys
from matfill.data.observations import Observations
from matfill.engine.connectivity import connected_players
from matfill.engine.cpu import extremes
from matfill.engine.summary import Summary
from matfill.engine.workers import Workers
from matfill.errors import count, some, warn
from matfill.fitting.notes import find_piles
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.sources import InMemory, order_by_content
from matfill.fitting.tables.ensemble_fit import CURVE, fit_ensemble
from matfill.fitting.tables.factors_fit import fit_factors
from matfill.fitting.tables.table import Learned, Table
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.model.records import SuspectCells
from matfill.model.table_model import TableModel
from matfill.model.table_posterior import TablePosterior
from matfill.solvers.solution import Status
from matfill.tables.encoding import WIDEST

_MOST_COLUMNS = 64  # of numbers alone. In a wider table, a full covariance costs far more than factors and gains little
_FEWEST_ROWS = 20  # fewer say too little about a column's own distribution
_DENSE = 0.3  # the least share of known cells; with less, EM crawls
_PANEL = 5  # rows for each column. A squarer matrix whose holes are the ends of its lines is a panel over time
_MANY_COLUMNS, _CLOSE = 12, 0.3  # factors can win with this many columns, or at this share of the mean's error
# With this many rows for each column, a full covariance is known to a quarter of a percent of the error. So factors are
# tried only if they might come close, and must then win by more than the chance error of the two checks.
_TALL, _CLEARLY = 200, 0.97
_EXACT = 0.02  # of the mean's error. Mixtures are shrunk too far to get closer
_SCREENING_RANK = 6  # of factors that only look for gross errors, which stand out from a rough fit too
_SAMPLE = 2**18  # entries on which factors are tried, unless some values need their check


def _is_typed(observations: Observations) -> bool:
    return observations.limits is not None or any(kind.kind != "number" for kind in observations.types.values())


def is_panel(observations: Observations, dropout: Dropout | None) -> bool:
    """Whether the columns are alike, as times or units are, and most holes are these missing ends."""
    height, width = (np.count_nonzero(np.bincount(each)) for each in (observations.rows, observations.cols))
    return bool(dropout and dropout.share > 0.5 and height < _PANEL * width and not _is_typed(observations))


def _is_plain_table(observations: Observations) -> bool:
    """Whether a matrix of numbers is tall, dense and in one piece, with one measurement in each cell."""
    rows, cols = observations.rows, observations.cols
    if len(rows) < _DENSE**2 * np.prod(observations.shape, dtype=float):
        return False
    height, width = (int(np.count_nonzero(np.bincount(each))) for each in (rows, cols))
    if not (
        1 < width <= min(_MOST_COLUMNS, height) and height >= _FEWEST_ROWS and len(rows) >= _DENSE * height * width
    ):
        return False
    if np.bincount(cell_keys(rows, cols, observations.shape[1])).max() > 1:
        return False
    if height < _PANEL * width and is_panel(observations, find_dropout(observations)):
        return False
    last = np.zeros(observations.shape[0], int)
    last[rows] = cols
    return not connected_players(last[rows], cols, observations.shape[1])[cols].any()


def _has_extremes(numbers: Array) -> bool:
    """Whether any value might be a gross error."""
    fences = extremes.fences(numbers[:: 1 + len(numbers) // 4096].T)
    return any(np.any(extremes.excess(end(numbers, axis=0), fences)[1] > 1) for end in (np.nanmin, np.nanmax))


def _piles(numbers: Array, shape: tuple[int, int], summary: Summary) -> tuple[list[str], list[str]]:
    known, cols = ~np.isnan(numbers), np.arange(numbers.shape[1], dtype=np.int32)
    return find_piles(numbers[known], np.broadcast_to(cols, known.shape)[known], shape, summary)


def _as_matrix(source: InMemory, plan: Plan, whole: bool, checked: bool) -> Model:
    """Factors for the columns of numbers, or for a sample of their rows."""
    sample = source.sample
    kept = ~sample.labelled[sample.cols]
    if not whole:
        kept &= np.argsort(ids.order(sample.row_ids))[sample.rows] % (1 + len(sample) // _SAMPLE) == 0
    source = source if kept.all() else InMemory(sample.take(kept), int(kept.sum()))
    most = plan.max_rank if checked or plan.rank is not None else _SCREENING_RANK
    return fit(source, replace(plan, check=False, calibrate=checked, max_rank=most))


def _share(model: Model) -> float:
    check = model.info.check
    return check.error / (check.baseline + 1e-300) if check else 0.0


def fit_any(source: InMemory, plan: Plan, free: bool) -> Model:
    """`free` says that no option asks for factors. Then held-out entries choose between them and mixtures."""
    observations = source.sample
    typed = _is_typed(observations)
    if not typed and not (free and _is_plain_table(observations)):
        return fit(source, plan)
    table = Table.of(observations, plan, order_by_content(source))
    columns = ~observations.labelled & (source.counts[1] > 0)
    numbers, (height, width) = table.entries if columns.all() else table.entries[:, columns], observations.shape
    tall = height >= _TALL * width
    rival = not typed and width >= _MANY_COLUMNS and not tall
    piles = _piles(numbers, observations.shape, table.summary(columns)) if numbers.size else ([], [])
    screen = plan.likelihood.outliers != "keep" and numbers.size > 0 and _has_extremes(numbers)
    del numbers
    matrix = _as_matrix(source, plan, screen, rival) if screen or rival else None
    suspects, model = matrix._suspects if matrix and screen else None, matrix if rival else None
    if not model or _share(model) > _EXACT:
        plan.report("fitting", None)
        table = table.screened(suspects)
        learned = _learned(table, observations, plan, free, _share(model) if model else np.inf)
        share = learned.check.error if learned.check else 0.0
        model = model or (_as_matrix(source, plan, False, True) if not typed and share < _CLOSE else None)
        if not model or share * (_CLEARLY if tall else 1) < _share(model):
            model = _model(source, table, learned, plan, suspects, [*piles[0], *piles[1]])
    if model.info.entries < source.given:  # factors won on a sample
        return fit(source, plan)
    for message in piles[1]:
        warn(message)
    return model._noting(seconds=time.perf_counter() - plan.started)


def _learned(table: Table, observations: Observations, plan: Plan, free: bool, to_beat: float) -> Learned:
    rows, told = ids.order(observations.row_ids), ~np.isnan(table.entries)
    told = told if table.limits is None else told | np.isfinite(table.limits)
    ordered = table.take(rows[told.sum(axis=1)[rows] > 0])
    with Workers(plan.threads if table.entries.size > 2**13 else 1) as workers:
        encoding = ordered.encoding(CURVE, workers)
        if free and encoding.width <= min(WIDEST, max(len(ordered.entries), _FEWEST_ROWS) * 2):
            return fit_ensemble(ordered, encoding, plan.seed, workers, to_beat)
    return fit_factors(table, encoding, observations, plan)


def _notes(table: Table, learned: Learned, labels: pd.Index, suspects: SuspectCells | None) -> list[str]:
    notes = []
    if (lost := learned.doubt == 1).any():
        which = "every column" if lost.all() else some(labels[lost], 8)
        notes.append(f"filled with the column's mean, since the fit did no better on held-out entries: {which}")
    if empty := int(np.isnan(table.entries).all(axis=0).sum()):
        notes.append(f"{count(empty, 'column')} without entries, predicted from the others' means")
    if table.limits is not None:
        notes.append(f"{count(int(np.isfinite(table.limits).sum()), 'hole')} below a limit of detection")
    if suspects and (wrong := int(np.sum(suspects.weight < 1))):
        notes.append(f"{count(wrong, 'entry is', 'entries are')} far from the fit, with less weight. See `suspects`")
    return notes


def _model(
    source: InMemory, table: Table, learned: Learned, plan: Plan, suspects: SuspectCells | None, piles: list[str]
) -> TableModel:
    observations = source.sample
    latent, calibration, doubt, errors, check, iterations = learned
    posterior = TablePosterior(
        *observations.ids, table.types, latent, table.entries, table.limits, calibration, doubt, errors
    )
    numbers = [kind.is_number for kind in table.types]
    info = Info(
        solver=latent.name,
        status=Status.CONVERGED,
        iterations=iterations,
        seconds=time.perf_counter() - plan.started,
        entries=source.given,
        rank=latent.rank,
        noise=float(np.median(errors[numbers] if any(numbers) else errors)),
        loss=plan.likelihood.name,
        effect=(0.0, 0.0),
        notes=(*_notes(table, learned, observations.col_ids, suspects), *piles),
        check=check,
    )
    return TableModel(posterior, observations.names, info, suspects, source.withheld)
