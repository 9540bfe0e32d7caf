"""Held-out error, beside baselines."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data.containers import READING, as_observations
from matfill.data.observations import Observations
from matfill.data.splits import held_out_cells
from matfill.errors import InputError, count
from matfill.model.info import Info
from matfill.model.model import Model
from matfill.solvers.variational import Variational
from matfill.tasks.complete import complete

_OFFSETS = Variational(pattern=0)


@dataclass(frozen=True)
class Errors:
    """`standardised` is the RMSE with each error divided by its column's standard deviation."""

    rmse: float
    median_absolute: float
    standardised: float


@dataclass(frozen=True, repr=False)
class Evaluation:
    """
    Attributes:
        errors: of "matfill", and of the baselines "offsets" (row and column offsets only) and "column mean".
        coverage: the share of held-out values inside their intervals at `level`.
        info: of the fit to the remaining entries.
    """

    errors: dict[str, Errors]
    coverage: float
    level: float
    held_out: int
    info: Info

    @property
    def rmse(self) -> float:
        return self.errors["matfill"].rmse

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: asdict(errors) for name, errors in self.errors.items()}).T

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def __repr__(self) -> str:
        lines = [f"Held-out error on {self.held_out:,} of {self.held_out + self.info.entries:,} entries:"]
        lines.append(f"  {'':22}{'standardised RMSE':>18}{'median absolute':>17}{'RMSE':>11}")
        for name, errors in self.errors.items():
            label = name if name == "matfill" else f"baseline: {name}"
            lines.append(f"  {label:22}{errors.standardised:>18.3f}{errors.median_absolute:>17.4g}{errors.rmse:>11.4g}")
        lines.append(f"{self.level:.0%} intervals hold {self.coverage:.1%} of them.")
        return "\n".join(lines)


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
    level: float = 0.9,
    seed: int = 0,
    method: Callable[..., Model] = complete,
    **options: Any,
) -> Evaluation:
    """Hide a share `holdout` of the known cells, complete the rest, and compare.

    `data` and `options` are those of `method`: `complete` or `complete_nuclear`.
    Repeated and mirrored cells stay on one side of the split.
    """
    if not 0 < holdout < 1:
        raise InputError(f"`holdout=` is a share between 0 and 1, such as 0.2, not {holdout!r}")
    observations = as_observations(data, **{name: options.pop(name) for name in READING if name in options})
    held = held_out_cells(observations, holdout, np.random.default_rng(seed))
    if held.all() or not held.any():
        raise InputError(
            f"{count(len(observations), 'entry', 'entries')} are too few to hold out {holdout:.0%} of the cells"
        )
    train, test = observations.take(~held), observations.take(held)
    cells = test.row_ids[test.rows], test.col_ids[test.cols]

    model = method(train, seed=seed, **options)
    shared = {name: options[name] for name in ("scale", "bounds", "transform", "threads") if name in options}
    predictions = {
        "matfill": model.predict(*cells),
        "offsets": complete(train, rank=0, solver=_OFFSETS, **shared).predict(*cells),
        "column mean": _column_moments(train)[0][test.cols],
    }
    deviation = _column_moments(observations)[1][test.cols]
    errors = {}
    for name, predicted in predictions.items():
        error = predicted - test.values
        errors[name] = Errors(_rms(error), float(np.median(np.abs(error))), _rms(error / deviation))
    low, high = model.interval(*cells, level=level)
    return Evaluation(
        errors, float(np.mean((low <= test.values) & (test.values <= high))), level, len(test), model.info
    )


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
