"""The `loss=`, `transform=` and `bounds=` options."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from matfill.data.observations import Observations
from matfill.errors import InputError, show, some
from matfill.likelihoods.base import Likelihood
from matfill.likelihoods.bernoulli import Bernoulli
from matfill.likelihoods.columns import Columns
from matfill.likelihoods.gaussian import Gaussian
from matfill.likelihoods.transforms import LOG, LOGIT, TRANSFORMS

LOSSES: dict[str, Likelihood] = {
    "auto": Gaussian("downweight"),
    "squared": Gaussian(),
    "logistic": Bernoulli(),
    "robust": Gaussian("drop"),
}


def as_likelihood(loss: str | Likelihood) -> Likelihood:
    if isinstance(loss, Likelihood):
        return loss
    if not isinstance(loss, str) or loss not in LOSSES:
        raise InputError(f"`loss=` is one of {some(LOSSES)}, or a Likelihood, not {loss!r}")
    return LOSSES[loss]


def _per_column(option: Any, name: str, columns: pd.Index) -> list[tuple[Any, Any]]:
    """(slots, setting) for an option that is one setting or a mapping from column id to setting."""
    if not isinstance(option, Mapping):
        return [(slice(None), option)]
    for label in option:
        if label not in columns:
            raise InputError(f"`{name}=` names the column {show(label)}, which the data do not have")
    return [(columns.get_loc(label), setting) for label, setting in option.items()]


def is_auto(bounds: Any) -> bool:
    return isinstance(bounds, str) and bounds == "auto"


def requested_columns(observations: Observations, likelihood: Likelihood, bounds: Any, transform: Any) -> Columns:
    """The columns that the options ask for, with NaN for a bound that is left to the data."""
    columns = observations.col_ids
    size = len(columns) + 1 if transform is not None or isinstance(bounds, Mapping) else 1
    found = Columns(1, np.zeros(size, np.int8), np.full(size, np.nan), np.full(size, np.nan), likelihood)
    for slots, name in _per_column(transform, "transform", columns):
        if not isinstance(name, str | None) or (name or "identity") not in TRANSFORMS:
            raise InputError(f"`transform=` is 'log', 'logit', or a dict of these by column, not {name!r}")
        found.kind[slots] = list(TRANSFORMS).index(name or "identity")
    for slots, ends in _per_column(bounds, "bounds", columns):
        if not is_auto(ends):
            try:
                low, high = (None, None) if ends is None or ends is False else ends
                low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
            except TypeError, ValueError:
                raise InputError(
                    f"`bounds=` is (low, high), None, 'auto', or a dict of these by column, not {ends!r}"
                ) from None
            if not low < high:
                raise InputError(f"the lower bound must be below the upper one, but `bounds=` has {ends!r}")
            found.low[slots], found.high[slots] = low, high

    if (logit := found.kind == LOGIT).any():  # shares, or else percentages
        top = np.zeros(size)
        np.maximum.at(top, observations.cols, observations.values)
        top[-1] = top[logit].max()
        found.low[logit & ~np.isfinite(found.low)] = 0
        found.high[:] = np.where(logit & ~np.isfinite(found.high), np.where(top > 1, 100, 1), found.high)
    found.low[(found.kind == LOG) & np.isnan(found.low)] = 0
    found.high[(found.kind == LOG) & np.isnan(found.high)] = np.inf
    return found
