"""What `diagnose` finds, as text, JSON and plots."""

import json
import os
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.plots import new_figure, save_figure
from matfill.reprs import Printed


@dataclass(frozen=True)
class Finding:
    """Only a problem has `advice`.

    `check` is "held-out error", "missing ends", "entries", "sparse lines", "blocks", "leverage" or "spectrum"; for
    distances also "rigidity", and for correlations "validity".
    """

    check: str
    problem: bool
    message: str
    advice: str = ""


@dataclass(frozen=True, repr=False)
class Diagnosis(Printed):
    """
    Attributes:
        rank: the rank that is judged.
        freedom: the degrees of freedom of a matrix of this shape and rank.
        sparse_rows, sparse_cols: the ids with fewer entries than the rank.
        blocks: (rows, columns, entries) of each connected block, the largest first.
        coherence: the largest leverage: 1 if all lines weigh the same, and at most `max_coherence`.
        heavy_rows, heavy_cols: the ids with too few entries for their leverage.
        singular_values: of the estimate, without offsets and in common units.
        noise_edge: the largest singular value that noise alone would give.
        counts, leverage: of each row and of each column.
    """

    shape: tuple[int, int]
    entries: int
    rank: int
    freedom: int
    oversampling: float
    sparse_rows: list[Any]
    sparse_cols: list[Any]
    blocks: list[tuple[int, int, int]]
    coherence: float
    max_coherence: float
    heavy_rows: list[Any]
    heavy_cols: list[Any]
    singular_values: list[float]
    noise_edge: float
    findings: list[Finding]
    counts: tuple[Array, Array]
    leverage: tuple[Array, Array]

    @property
    def ok(self) -> bool:
        """Whether no check found a problem."""
        return not any(finding.problem for finding in self.findings)

    @property
    def verdict(self) -> str:
        """In words: how the fit did on held-out entries, and which checks found a problem."""
        held = [finding.message for finding in self.findings if finding.check == "held-out error"]
        problems = [each.check for each in self.findings if each.problem and each.check != "held-out error"]
        rest = (
            f"Part of this matrix may not be recoverable: see {', '.join(problems)}."
            if problems
            else "No problem found."
        )
        return " ".join([*held, rest] if problems or self.ok else held)

    def to_json(self) -> str:
        fields = {name: value for name, value in asdict(self).items() if name not in ("counts", "leverage")}
        return json.dumps({"verdict": self.verdict, "ok": self.ok, **fields}, indent=2, default=str)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure, which is also written to `path` if that is given."""
        figure = new_figure((12, 3.6))
        counts, leverage, values = figure.subplots(1, 3)
        for name, own, weight in zip(("rows", "columns"), self.counts, self.leverage, strict=True):
            shown = np.unique(np.concatenate([np.argsort(-weight)[:500], np.arange(0, len(own), 1 + len(own) // 2000)]))
            counts.plot(
                np.linspace(0, 100, 500), np.quantile(own, np.linspace(0, 1, 500), method="nearest"), label=name
            )
            leverage.plot(own[shown], weight[shown], ".", alpha=0.4, label=name)
        counts.axhline(self.rank, color="grey", linestyle="--", label="the rank")
        counts.set(
            title="Entries in each line",
            xlabel="percent of the lines",
            ylabel="entries",
            yscale="symlog",
            ylim=(0, None),
        )
        leverage.set(title="Leverage", xlabel="entries", ylabel="times the mean", xscale="symlog")
        values.plot(np.arange(1, len(self.singular_values) + 1), self.singular_values, "o", label="the estimate")
        values.axhline(self.noise_edge, color="grey", linestyle="--", label="noise alone")
        values.set(title="Singular values", xlabel="component", ylim=(0, None))
        values.xaxis.get_major_locator().set_params(integer=True)
        for axes in counts, leverage, values:
            axes.legend(frameon=False)
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    def __repr__(self) -> str:
        lines = textwrap.wrap(self.verdict, 100)
        for finding in self.findings:
            text = f"{finding.message} {finding.advice}".strip()
            lines += textwrap.wrap(
                text, 100, initial_indent="problem  " if finding.problem else "ok       ", subsequent_indent=" " * 9
            )
        return "\n".join(lines)
