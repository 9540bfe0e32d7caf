"""Convex against nonconvex recovery, and the notes' picture of the feasible line."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from matfill.experiments.figure import Figure
from matfill.experiments.problems import fit_error
from matfill.fitting.nuclear import complete_nuclear
from matfill.theory.sampling import sample_independent

_N = 50
_EXAMPLES = {"all ones": (np.ones((3, 3)), (0, 2)), "coherent": (np.array([[1.0, 5, 2], [1, 5, 2], [0, 0, 0]]), (1, 1))}


def phase_trial(rank: int, p: float, trial: int) -> dict[str, float]:
    rng = np.random.default_rng([rank, round(p * 100), trial])
    truth, cells = (
        (rng.standard_normal((_N, rank)), rng.standard_normal((_N, rank))),
        sample_independent((_N, _N), p, rng),
    )
    return {
        "convex: least nuclear norm": fit_error(truth, cells, method=complete_nuclear, tolerance=1e-3),
        "nonconvex: Gauss-Newton, rank given": fit_error(truth, cells, solver="gauss-newton", rank=rank),
    }


def _draw_phases(canvas: Any, trials: pd.DataFrame) -> None:
    panels = canvas.subplots(1, 2, sharey=True)
    for axes, (method, own) in zip(
        panels, trials.assign(recovered=trials.relative_error < 1e-3).groupby("method"), strict=True
    ):
        share = own.pivot_table("recovered", "rank", "p")
        mesh = axes.pcolormesh(share.columns, share.index, share, vmin=0, vmax=1, cmap="Greys_r", shading="nearest")
        ranks = np.linspace(0, share.index.max() + 1, 100)
        axes.plot(
            ranks * (2 * _N - ranks) / _N**2,
            ranks,
            color="C3",
            scalex=False,
            scaley=False,
            label="entries = degrees of freedom",
        )
        axes.set(title=method, xlabel="sampling rate p")
    panels[0].set_ylabel(f"rank of a {_N} x {_N} matrix")
    panels[0].legend(loc="upper left")
    canvas.colorbar(mesh, label="share of trials recovered")


def line_trial(example: str, hidden: float) -> dict[str, float]:
    """A feasible matrix's coordinates along the true matrix's three singular pairs, and its nuclear norm."""
    truth, cell = _EXAMPLES[example]
    u, _, vt = np.linalg.svd(truth)
    feasible = truth.copy()
    feasible[cell] = hidden
    coordinates = {f"u{k + 1} v{k + 1}'": float(u[:, k] @ feasible @ vt[k]) for k in range(3)}
    return {**coordinates, "nuclear norm": float(np.linalg.norm(feasible, "nuc"))}


def _draw_lines(canvas: Any, trials: pd.DataFrame) -> None:
    for at, (example, own) in enumerate(trials.groupby("example")):
        (truth, cell), line = _EXAMPLES[example], own.pivot(index="hidden", columns="method", values="value")
        radius, names = np.linalg.norm(truth, "nuc"), ["u3 v3'", "u2 v2'", "u1 v1'"]
        space = canvas.add_subplot(
            2, 2, at + 1, projection="3d", xlabel=names[0], ylabel=names[1], zlabel=names[2], title=example
        )
        for signs in product((-radius, radius), repeat=3):
            space.plot_trisurf(*np.diag(signs), color="C1", alpha=0.12, edgecolor="C1", shade=False)
        space.plot(*line[names].to_numpy().T, color="C0", linewidth=2)
        space.scatter(0, 0, radius, color="C3", s=40)
        space.view_init(12, -25)
        axes = canvas.add_subplot(2, 2, at + 3, xlabel="the hidden entry", ylabel="nuclear norm")
        axes.plot(line["nuclear norm"], label="matrices that match the entries")
        axes.axhline(radius, color="C1", label="the ball through the true matrix")
        axes.plot(truth[cell], radius, "o", color="C3", label="the true matrix")
    canvas.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)


_LINES = {"example": tuple(_EXAMPLES), "hidden": np.arange(-16, 37) / 4}
FIGURES = [
    Figure(
        "phase-transition",
        {"rank": range(1, 16), "p": np.arange(1, 20) / 20, "trial": range(5)},
        {"rank": range(1, 14, 3), "p": np.arange(1, 10, 2) / 10, "trial": range(1)},
        phase_trial,
        "relative_error",
        _draw_phases,
        (10, 4),
    ),
    Figure("nuclear-ball", _LINES, _LINES, line_trial, "value", _draw_lines, (9, 7)),
]
