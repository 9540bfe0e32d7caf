"""Figures 1(a), 1(b) and 2 of the paper, by its protocol, with matfill's solver beside gradient descent."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from matfill.experiments.figure import Figure
from matfill.experiments.problems import fit_error, haar
from matfill.structures.rectangular import Rectangular
from matfill.structures.skew import SkewSymmetric
from matfill.structures.subspace import Subspace
from matfill.theory.sampling import sample_independent, sample_symmetric

_N = 500
_PAPER, _OURS = "gradient descent", "matfill"
_ERROR = "squared_relative_error"
_RECOVERED = 1e-6  # the paper's criterion, on the squared relative error
_SKEW_SOLVERS = {_PAPER: "gradient-descent", "Gauss-Newton": "gauss-newton"}
_SKEW_FORMS, _STYLES = {"rectangular": Rectangular(), "skew": SkewSymmetric()}, {"rectangular": "--", "skew": "-"}


def _subspace_trial(s: int, p: float, trial: int, sigma: float, ours: str) -> dict[str, float]:
    fixed, rng = np.random.default_rng(0), np.random.default_rng([s, round(p * 1e4), trial])
    left, right = haar(_N, 40, fixed), haar(_N, 40, fixed)
    cells = sample_independent((_N, _N), p, rng)
    given = (left[:, :2], right[:, :2]), cells, sigma * rng.standard_normal(len(cells[0]))
    options: dict[str, Any] = {"structure": Subspace(left[:, :s], right[:, :s]), "rank": 2, "seed": trial}
    return {
        name: fit_error(*given, solver=solver, **options) ** 2
        for name, solver in ((_PAPER, "gradient-descent"), (_OURS, ours))
    }


def noisy_trial(s: int, p: float, trial: int) -> dict[str, float]:
    return _subspace_trial(s, p, trial, 1 / _N, "auto")


def exact_trial(s: int, p: float, trial: int) -> dict[str, float]:
    return _subspace_trial(s, p, trial, 0.0, "gauss-newton")


def skew_trial(rank: int, p: float, trial: int) -> dict[str, float]:
    """Each solver with and without the structure, on the same entries, so that the results are paired."""
    u, v = np.split(haar(_N, rank, np.random.default_rng(rank)), 2, axis=1)
    truth = np.hstack([u, -v]), np.hstack([v, u])
    cells = sample_symmetric(_N, p, np.random.default_rng([rank, round(p * 1e4), trial]))
    return {
        f"{method}, {name}": fit_error(truth, cells, structure=form, solver=solver, rank=rank, seed=trial) ** 2
        for method, solver in _SKEW_SOLVERS.items()
        for name, form in _SKEW_FORMS.items()
    }


def _curves_by_s(canvas: Any, trials: pd.DataFrame, values: pd.Series, title: str, label: str) -> None:
    axes = canvas.subplots()
    for colour, (s, own) in enumerate(trials.assign(value=values).groupby("s")):
        for method, style in (_PAPER, "--"), (_OURS, "-"):
            mean = own[own.method == method].groupby("p").value.mean()
            axes.plot(mean, style, color=f"C{colour}", marker=".", label=f"s = {s}" if method == _OURS else None)
    axes.set(title=f"{title}\ndashed: {_PAPER}; solid: {_OURS}", xlabel="sampling rate p", ylabel=label)
    axes.ticklabel_format(axis="x", scilimits=(-2, 2))
    axes.legend(frameon=False)


def _draw_noisy(canvas: Any, trials: pd.DataFrame) -> None:
    _curves_by_s(
        canvas,
        trials,
        np.log10(trials[_ERROR]),
        "Figure 1(a): subspaces, with noise",
        "mean log10 squared relative error",
    )


def _draw_exact(canvas: Any, trials: pd.DataFrame) -> None:
    _curves_by_s(
        canvas,
        trials,
        trials[_ERROR] <= _RECOVERED,
        "Figure 1(b): subspaces, without noise",
        "share of trials with error below 0.001",
    )


def _draw_skew(canvas: Any, trials: pd.DataFrame) -> None:
    panels = canvas.subplots(2, trials["rank"].nunique(), sharex="col", sharey="row", squeeze=False)
    trials = trials.assign(value=np.log10(trials[_ERROR] + 1e-32), recovered=trials[_ERROR] <= _RECOVERED)
    for (errors, shares), (rank, own) in zip(panels.T, trials.groupby("rank"), strict=True):
        for (colour, method), (name, style) in product(enumerate(_SKEW_SOLVERS), _STYLES.items()):
            runs, line = own[own.method == f"{method}, {name}"], {"color": f"C{colour}", "linestyle": style}
            errors.plot(runs.p, runs.value, ".", color=f"C{colour}", alpha=0.2, markersize=3)
            errors.plot(runs.groupby("p").value.median(), label=f"{method}, {name}", **line)
            shares.plot(runs.groupby("p").recovered.mean(), marker=".", **line)
        errors.set_title(f"rank {rank}")
        shares.set_xlabel("sampling rate p")
    panels[0, 0].set_ylabel("median log10 squared relative error")
    panels[1, 0].set_ylabel("share of trials with error below 0.001")
    canvas.suptitle("Figure 2: skew-symmetric matrices")
    canvas.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)


def _skew_grid(rank: int, least: int, near: tuple[int, int]) -> list[dict[str, Any]]:
    """Rates in thousandths: coarse from the `least`, and fine `near` the threshold of gradient descent."""
    fine = range(near[0], near[1] + 1, 5)
    coarse = [*range(least, near[0], 10), *range(200, near[1], -20)]
    return [
        {"rank": [rank], "p": [p / 1000 for p in rates], "trial": range(trials)}
        for rates, trials in ((coarse, 5), (fine, 12))
    ]


def _rates(step: float, every: int = 1) -> list[float]:
    return [round(step * k, 6) for k in range(every, 21, every)]


_SIZES, _TRIALS = (10, 20, 30, 40), range(10)
FIGURES = [
    Figure(
        "figure-1a",
        {"s": _SIZES, "p": _rates(0.005), "trial": _TRIALS},
        {"s": (10, 40), "p": (0.005, 0.02, 0.05, 0.1), "trial": range(2)},
        noisy_trial,
        _ERROR,
        _draw_noisy,
    ),
    Figure(
        "figure-1b",
        {"s": _SIZES, "p": _rates(1e-4), "trial": _TRIALS},
        {"s": (10, 40), "p": _rates(1e-4, 4), "trial": range(2)},
        exact_trial,
        _ERROR,
        _draw_exact,
    ),
    Figure(
        "figure-2",
        [*_skew_grid(4, 20, (55, 100)), *_skew_grid(10, 40, (85, 125)), *_skew_grid(20, 70, (130, 165))],
        {"rank": (4, 10), "p": (0.06, 0.08, 0.1, 0.15, 0.2), "trial": range(1)},
        skew_trial,
        _ERROR,
        _draw_skew,
        (10, 6.5),
    ),
]
