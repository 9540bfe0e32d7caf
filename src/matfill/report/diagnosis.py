"""What `diagnose` finds, as text, JSON and plots."""

import json
import os
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.plots import new_figure, save_figure
from matfill.reprs import Printed

_SIDES = "rows", "columns"


@dataclass(frozen=True)
class Finding:
    """Only a problem has `advice`.

    `check` is "held-out error", "missing ends", "entries", "sparse rows or columns", "blocks", "leverage" or
    "spectrum"; for series "holes" or "short series"; for distances "rigidity"; and for correlations "validity".
    """

    check: str
    problem: bool
    message: str
    advice: str = ""


@dataclass(frozen=True, repr=False, kw_only=True)
class Diagnosis(Printed):
    """What `diagnose` found. Series over time have no `freedom`, `blocks`, leverage or spectrum.

    Attributes:
        rank: the rank that is judged.
        freedom: the degrees of freedom of a matrix of this shape and rank.
        sparse_rows, sparse_cols: the ids with fewer entries than the rank, or the series with too few values.
        blocks: (rows, columns, entries) of each connected block, the largest first.
        coherence: the largest leverage: 1 if all rows and all columns weigh the same, and at most `max_coherence`.
        heavy_rows, heavy_cols: the ids with too few entries for their leverage.
        singular_values: of the estimate, without offsets, in common units, and with each row and column weighted
            by its number of entries.
        noise_edge: the largest singular value that noise alone would give.
        counts, leverage: of each row and of each column.
    """

    shape: tuple[int, int]
    entries: int
    rank: int
    freedom: int | None = None
    oversampling: float | None = None
    sparse_rows: list[Any]
    sparse_cols: list[Any]
    blocks: list[tuple[int, int, int]] = field(default_factory=list)
    coherence: float | None = None
    max_coherence: float | None = None
    heavy_rows: list[Any] = field(default_factory=list)
    heavy_cols: list[Any] = field(default_factory=list)
    singular_values: list[float] = field(default_factory=list)
    noise_edge: float | None = None
    findings: list[Finding]
    counts: tuple[Array, Array]
    leverage: tuple[Array, Array] | None = None

    @property
    def ok(self) -> bool:
        """Whether no check found a problem."""
        return not any(finding.problem for finding in self.findings)

    @property
    def verdict(self) -> str:
        """In words: how the fit did on held-out entries, and which checks found a problem."""
        held = [finding.message for finding in self.findings if finding.check == "held-out error"]
        problems = [each.check for each in self.findings if each.problem and each.check != "held-out error"]
        rest = f"Some fills may be poorly determined: see {', '.join(problems)}." if problems else "No problem found."
        return " ".join([*held, rest] if problems or self.ok else held)

    def to_json(self) -> str:
        fields = {name: value for name, value in asdict(self).items() if name not in ("counts", "leverage")}
        return json.dumps({"verdict": self.verdict, "ok": self.ok, **fields}, indent=2, default=str)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure, which is also written to `path` if that is given."""
        figure = new_figure((12 if self.leverage else 5, 3.6))
        counts, *others = figure.subplots(1, 3 if self.leverage else 1, squeeze=False)[0]
        for name, own in zip(_SIDES, self.counts, strict=True):
            counts.plot(
                np.linspace(0, 100, 500), np.quantile(own, np.linspace(0, 1, 500), method="nearest"), label=name
            )
        counts.set(title="Entries in each row and column", xlabel="percentile", ylabel="entries", yscale="symlog")
        counts.set(ylim=(0, None))
        if self.leverage:
            counts.axhline(self.rank, color="grey", linestyle="--", label="the rank")
            self._plot_components(self.leverage, *others)
        for axes in figure.axes:
            axes.legend(frameon=False)
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    def _plot_components(self, weights: tuple[Array, Array], leverage: Any, values: Any) -> None:
        for name, own, weight in zip(_SIDES, self.counts, weights, strict=True):
            shown = np.unique(np.concatenate([np.argsort(-weight)[:500], np.arange(0, len(own), 1 + len(own) // 2000)]))
            leverage.plot(own[shown], weight[shown], ".", alpha=0.4, label=name)
        leverage.set(title="Leverage", xlabel="entries", ylabel="times the mean", xscale="symlog")
        values.plot(np.arange(1, len(self.singular_values) + 1), self.singular_values, "o", label="the estimate")
        values.axhline(self.noise_edge, color="grey", linestyle="--", label="noise alone")
        values.set(title="Singular values", xlabel="component", ylim=(0, None))
        values.xaxis.get_major_locator().set_params(integer=True)

    def __repr__(self) -> str:
        lines = textwrap.wrap(self.verdict, 100)
        for finding in self.findings:
            text = f"{finding.message} {finding.advice}".strip()
            lines += textwrap.wrap(
                text, 100, initial_indent="problem  " if finding.problem else "ok       ", subsequent_indent=" " * 9
            )
        return "\n".join(lines)
