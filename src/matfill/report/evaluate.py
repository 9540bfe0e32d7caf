"""Held-out error, beside baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import InputError, count
from matfill.fitting.complete import complete
from matfill.fitting.series.axis import TimeAxis
from matfill.model.calibration import check_level
from matfill.model.model import Model
from matfill.model.pair_model import PairModel
from matfill.model.series_model import SeriesModel
from matfill.model.table_model import as_table
from matfill.model.typed_model import TypedModel
from matfill.ranking.evaluation import evaluate_games, is_about_games
from matfill.recommender.evaluation import check_holdout, evaluate_lists, is_about_lists
from matfill.report import columns
from matfill.report.evaluation import Errors, Evaluation
from matfill.report.pairwise import held_out_for
from matfill.report.splits import axis_of, take_timed
from matfill.series.baselines import plain_fills
from matfill.series.periods import calendar_periods
from matfill.solvers.variational.solver import Variational

_OFFSETS = Variational(pattern=0, calibrate=False)
_LEVELS = 0.5, 0.8, 0.9, 0.95


def _column_moments(observations: Observations) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, or the pooled one where a column has none."""
    grouped = pd.Series(observations.values).groupby(observations.cols)
    mean, deviation = (
        each.reindex(range(observations.shape[1])).to_numpy() for each in (grouped.mean(), grouped.std())
    )
    usual = np.median(deviation[deviation > 0]) if (deviation > 0).any() else 1.0
    return np.where(np.isnan(mean), np.nanmedian(mean), mean), np.where(deviation > 0, deviation, usual)


def evaluate(
    data: Any,
    *,
    holdout: float = 0.2,
    split: str = "auto",
    time: Any = None,
    level: float = 0.9,
    seed: int = 0,
    method: Callable[..., Any] = complete,
    **options: Any,
) -> Any:
    """Hide a share `holdout` of the known cells, complete the rest, and compare.

    Repeated and mirrored cells stay on one side of the split. Numbers and dates are compared with their column's
    mean, and labels with its mode. Series are also compared with interpolation and the seasonal mean.

    Args:
        data, options: those of `method`, which is `complete`, `complete_nuclear`, `fit_recommender` or
            `fit_ranking`. A frame of nothing but ids and times is taken for events. `data` may also be `Games`, or a
            `Recommender` for its own events.
        holdout: the share of the known cells to hide.
        split: "entry" hides scattered cells, "block" the ends of rows, "row" or "col" whole rows or
            columns, and "time" the latest cells. With a time axis, "gap" hides stretches of one series, and
            "blackout" of all. By default it is "time" if times are given, or else like the real holes.
        time: one for each entry, or a long frame's column. Without it, time is the time axis, or else the order
            of the columns.
        level: of the intervals whose coverage is measured.
        seed: of the split and the fit.

    Returns:
        An evaluation that prints as a report: the `verdict`, `errors`, `misclassified`, `coverage` and `by_column`.
        For events, it has the `recall`, `ndcg` and catalogue `coverage` of lists of `n=20`, beside the most popular.
        For games, it has the `log_loss`, `accuracy` and `calibration` of forecasts, beside win rates and a coin.

    Raises:
        InputError: as for `method`, or if there are too few entries to hold some out, or `hide=` or `start=` is given.

    Example:
        >>> result = matfill.evaluate(table)
        >>> result.rmse < result.errors["column mean"].rmse
        True
        >>> result.by_column[["missing", "error", "baseline", "coverage"]].shape
        (8, 4)
    """
    check_level(level)
    check_holdout(holdout)
    if is_about_games(data, method):
        return evaluate_games(data, holdout=holdout, split=split, time=time, seed=seed, **options)
    if is_about_lists(data, method, time, options):
        return evaluate_lists(data, holdout=holdout, split=split, time=time, seed=seed, **options)
    if options.get("hide") is not None or options.get("start") is not None:
        raise InputError("`hide=` and `start=` do not go with an evaluation, which chooses what the fit may see")
    observations, times = take_timed(data, time, options)
    axis = axis_of(observations, options)
    held, split = held_out_for(
        options.get("structure"), observations, split, holdout, times, np.random.default_rng(seed), axis
    )
    if held.all() or not held.any():
        raise InputError(
            f"{count(len(observations), 'entry', 'entries')} are too few to hold out {holdout:.0%} by {split}"
        )
    train = observations.take(~held)
    model = method(train, seed=seed, **options)
    if not isinstance(model, TypedModel):  # the fit has warned of the columns that it left out
        held &= ~observations.labelled[observations.cols]
        if not held.any():
            raise InputError("none of the held-out entries is a number, and this fit takes numbers only")
    test = observations.take(held)
    _, *slots = model._placed(test.row_ids[test.rows], test.col_ids[test.cols])
    predicted, is_label = model._cells.values_at(*slots), columns.have_levels(test)[test.cols]
    number = ~is_label
    misses = {"matfill": predicted - test.values, "column mean": _column_moments(train)[0][test.cols] - test.values}
    wrong = {"matfill": predicted != test.values, "column mode": columns.modes(train)[test.cols] != test.values}
    by_row = bool(axis and axis.side)  # the rows are then the series, each in its own units
    deviation = _column_moments(axis.series(observations) if axis and by_row else observations)[1]
    deviation = deviation[test.rows if by_row else test.cols]

    errors, inside = {}, {}
    if number.any():
        numbers = test.take(number)
        compared = {
            "matfill": misses["matfill"][number],
            "offsets": _by_offsets(train, numbers, options) - numbers.values,
            "column mean": misses["column mean"][number],
        }
        if axis:
            compared = {"matfill": compared["matfill"], **_in_time(train, numbers, axis, model), **compared}
        for name, miss in compared.items():
            errors[name] = Errors(_rms(miss), float(np.median(np.abs(miss))), _rms(miss / deviation[number]))
        if isinstance(model, TypedModel | PairModel) or model._posterior.likelihood.learns_noise:
            for each in sorted({level, *_LEVELS}):
                _, low, high = model._cells.interval_at(slots[0][number], slots[1][number], each)
                inside[each] = (low <= numbers.values) & (numbers.values <= high)

    size = np.where(number, np.abs(misses["matfill"]), np.nan)
    scores = {
        "own": np.where(number, size**2, wrong["matfill"]),
        "plain": np.where(number, misses["column mean"] ** 2, wrong["column mode"]),
        "size": size,
        "standard": (size / deviation) ** 2,
    }
    if inside:
        scores["inside"] = np.full(len(test), np.nan)
        scores["inside"][number] = inside[level]
    return Evaluation(
        errors=errors,
        coverage=float(inside[level].mean()) if inside else None,
        level=level,
        calibration={each: float(hits.mean()) for each, hits in inside.items()},
        split=split,
        held_out=len(test),
        info=model.info,
        by_column=_by_column(observations, test.cols, pd.DataFrame(scores)),
        misclassified={name: float(each[is_label].mean()) for name, each in wrong.items() if is_label.any()},
        labels=int(is_label.sum()),
    )


def _in_time(train: Observations, test: Observations, axis: TimeAxis, model: Model) -> dict[str, Array]:
    """The misses of the plain ways to fill series."""
    cycles = model._table.prior.cycles if isinstance(model, SeriesModel) else []
    periods = [each.period for each in cycles] or calendar_periods(axis.clock, np.ptp(axis.steps.wall)).values()
    fills, cells = (
        plain_fills(axis.steps, next(iter(periods), None), as_table(axis.series(train))[0]),
        axis.series(test),
    )
    return {name: each[cells.rows, cells.cols] - test.values for name, each in fills.items() if name != "column mean"}


def _by_offsets(train: Observations, test: Observations, options: dict[str, Any]) -> Array:
    """What row and column offsets predict, fitted to the columns of numbers and dates alone."""
    kept = ~columns.have_levels(train)
    if not (entries := kept[train.cols]).any():
        return np.zeros(len(test))
    if train.types or train.limits is not None:
        part, ids = train.take(entries), (train.row_ids, train.col_ids[kept])
        train = Observations.from_codes(part.rows, (np.cumsum(kept) - 1)[part.cols], part.values, part.weights, ids)
    shared = {name: options[name] for name in ("scale", "bounds", "transform", "threads") if name in options}
    loss = options["loss"] if options.get("loss") in ("squared", "robust") else "auto"
    return complete(train, rank=0, solver=_OFFSETS, loss=loss, **shared).predict(
        test.row_ids[test.rows], test.col_ids[test.cols]
    )


def _by_column(observations: Observations, cols: Array, scores: pd.DataFrame) -> pd.DataFrame:
    """From the scores of held-out entries in these columns. Those that only numbers have are NaN for labels."""
    grouped = scores.groupby(cols)
    means = grouped.mean()
    power = np.where(columns.have_levels(observations)[means.index], 1, 0.5)
    table = {
        "type": np.array(columns.kinds(observations))[means.index],
        "missing": columns.missing(observations)[means.index],
        "held_out": grouped.size(),
        "error": means["own"] ** power,
        "baseline": means["plain"] ** power,
        "rmse": np.sqrt(means["own"]).where(power < 1),
        "median_absolute": grouped["size"].median(),
        "standardised": np.sqrt(means["standard"]),
    }
    if "inside" in means:
        table["coverage"] = means["inside"]
    return pd.DataFrame(table).set_axis(observations.col_ids[means.index].rename(observations.names[1]))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
