"""Held-out error, beside baselines."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.observations import Observations
from matfill.errors import InputError, count
from matfill.fitting.complete import complete
from matfill.model.calibration import check_level
from matfill.model.model import Model
from matfill.report.evaluation import Errors, Evaluation
from matfill.report.splits import held_out, take_timed
from matfill.solvers.variational.solver import Variational

_OFFSETS = Variational(pattern=0)
_LEVELS = 0.5, 0.8, 0.9, 0.95


def _column_moments(observations: Observations) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, or the pooled one where a column has none."""
    columns = pd.Series(observations.values).groupby(observations.cols)
    mean, deviation = (
        each.reindex(range(observations.shape[1])).to_numpy() for each in (columns.mean(), columns.std())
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
    method: Callable[..., Model] = complete,
    **options: Any,
) -> Evaluation:
    """Hide a share `holdout` of the known cells, complete the rest, and compare.

    Repeated and mirrored cells stay on one side of the split.

    Args:
        data, options: those of `method`, which is `complete` or `complete_nuclear`.
        split: "entry" hides scattered cells, "block" the ends of rows, "row" or "col" whole lines, and
            "time" the latest cells. By default it is "time" if times are given, or else like the real holes.
        time: one for each entry, or a long frame's column. Without it, the order of the columns is time.
    """
    check_level(level)
    if not 0 < holdout < 1:
        raise InputError(f"`holdout=` is a share between 0 and 1, such as 0.2, not {holdout!r}")
    if options.get("hide") is not None or options.get("start") is not None:
        raise InputError("`hide=` and `start=` do not go with an evaluation, which chooses what the fit may see")
    observations, times = take_timed(data, time, options)
    held, split = held_out(observations, split, holdout, times, np.random.default_rng(seed))
    if held.all() or not held.any():
        raise InputError(
            f"{count(len(observations), 'entry', 'entries')} are too few to hold out {holdout:.0%} by {split}"
        )
    train, test = observations.take(~held), observations.take(held)
    cells = test.row_ids[test.rows], test.col_ids[test.cols]

    model = method(train, seed=seed, **options)
    shared = {name: options[name] for name in ("scale", "bounds", "transform", "threads") if name in options}
    posterior, slots = model._posterior, model._slots(*cells)
    misses = {
        "matfill": posterior.values_at(*slots) - test.values,
        "offsets": complete(train, rank=0, solver=_OFFSETS, **shared).predict(*cells) - test.values,
        "column mean": _column_moments(train)[0][test.cols] - test.values,
    }
    deviation = _column_moments(observations)[1][test.cols]
    inside = {}
    for each in sorted({level, *_LEVELS}) if posterior.likelihood.learns_noise else ():
        _, low, high = posterior.interval_at(*slots, each)
        inside[each] = (low <= test.values) & (test.values <= high)
    return Evaluation(
        errors={
            name: Errors(_rms(miss), float(np.median(np.abs(miss))), _rms(miss / deviation))
            for name, miss in misses.items()
        },
        coverage=float(inside[level].mean()) if inside else None,
        level=level,
        calibration={each: float(hits.mean()) for each, hits in inside.items()},
        split=split,
        held_out=len(test),
        info=model.info,
        by_column=_by_column(test, misses["matfill"], deviation, inside.get(level)),
    )


def _by_column(test: Observations, miss: Array, deviation: Array, inside: Array | None) -> pd.DataFrame:
    parts = {"square": miss**2, "size": np.abs(miss), "standard": (miss / deviation) ** 2}
    if inside is not None:
        parts["inside"] = inside
    columns = pd.DataFrame(parts).groupby(test.cols)
    means = columns.mean()
    table = {
        "held_out": columns.size(),
        "rmse": np.sqrt(means["square"]),
        "median_absolute": columns["size"].median(),
        "standardised": np.sqrt(means["standard"]),
    }
    if inside is not None:
        table["coverage"] = means["inside"]
    return pd.DataFrame(table).set_axis(test.col_ids[means.index].rename(test.names[1]))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
