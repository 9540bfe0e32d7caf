"""Synthetic controls: over a long absence, a series follows a weighted mean of the others that it was most like."""

import numpy as np

from matfill.arrays import Array
from matfill.series import holes
from matfill.series.baselines import parallel_trends

_CONTROLS, _STEPS = 50, 256  # the most alike series, and the known steps, that decide the weights
_CANDIDATES = 512  # series among which those are sought, so that the time stays linear in their number
_LONG = 0.03  # of all steps. Over a shorter absence, the weights hardly matter
_HEAVY = 1e3  # times the largest value: the weight of the equation that the weights sum to 1


def _convex_weights(controls: Array, target: Array, ridge: float) -> Array:
    from scipy.optimize import nnls

    n, heavy = controls.shape[1], _HEAVY * (np.abs(controls).max() + ridge) + 1e-30
    system = np.vstack([controls, ridge * np.eye(n), np.full(n, heavy)])
    return nnls(system, np.r_[target, np.zeros(n), heavy], maxiter=100 * n)[0]


def synthetic_trends(times: Array, series: Array) -> Array:
    """As `parallel_trends`, but a series with a long absence has a common path of its own.

    Its weights and their ridge are those of synthetic difference-in-differences (Arkhangelsky et al., 2021).
    """
    out, known = parallel_trends(times, series), ~np.isnan(series)
    runs = holes.find_runs(known)
    absent = np.unique(runs.series[(runs.kind == holes.ABSENCE) & (runs.length >= _LONG * len(times))])
    controls = np.setdiff1d(np.flatnonzero(known.any(axis=0)), absent)
    controls = controls[:: 1 + len(controls) // _CANDIDATES]
    for j in absent if len(controls) > 1 else ():
        steps = np.flatnonzero(known[:, j])
        some = steps[:: 1 + len(steps) // _STEPS]
        own, others = (each - each.mean(axis=0) for each in (series[some, j], out[np.ix_(some, controls)]))
        alike = np.argsort(np.sum((others - own[:, None]) ** 2, axis=0), kind="stable")[:_CONTROLS]
        noise = np.diff(others, axis=0).std() if len(some) > 1 else 1.0
        ridge = noise * np.sqrt(len(some)) * ((len(times) - len(steps)) * len(some) / len(steps)) ** 0.25
        path = out[:, controls[alike]] @ _convex_weights(others[:, alike], own, ridge)
        out[:, j] = path + np.interp(times, times[steps], series[steps, j] - path[steps])
    return out
