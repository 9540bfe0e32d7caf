"""Each check of a diagnosis, in words."""

from typing import Any

import numpy as np

from matfill.arrays import Array
from matfill.data.dropout import Dropout
from matfill.data.observations import SIDES
from matfill.errors import count, some
from matfill.model.calibration import Scores
from matfill.model.info import LEVEL_WITH, PLAIN, Check, compared
from matfill.report.diagnosis import Finding

_FEW = 2  # entries for each degree of freedom; recovery nearer to the limit of 1 takes luck and no noise
_HARDER = 1.5  # the ratio of two typical errors that is worth a warning
_ADVISED = 3  # entries for each degree of freedom to aim for; with fewer, the default solver can miss weak components
_MAXIMAL = 0.95  # of the largest possible coherence, from which it is called maximal; an estimate falls a little short


def _named(ids: list[list[Any]]) -> str:
    return " and ".join(
        f"{count(len(own), side)} ({some(own, 3)})" for own, side in zip(ids, SIDES, strict=True) if own
    )


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def of_check(check: Check) -> Finding:
    """Against the best of the plain answers."""
    name, plain = min((check.others | {"column mean": check.baseline}).items(), key=lambda each: each[1])
    lost = check.error >= (1 - LEVEL_WITH) * plain > 0
    advice = "The columns say little about each other. Features, or a transform of skewed values, may help."
    if check.others:
        advice = "The series say little about each other. Related series, or a transform of skewed values, may help."
    return Finding("held-out error", lost, compared(check.error, plain, PLAIN.get(name, name)), advice * lost)


def of_missing_ends(dropout: Dropout, errors: dict[str, Scores]) -> Finding:
    lines = count(int(np.isfinite(dropout.start).sum()), SIDES[dropout.side])
    ends, scattered = (errors[kind].typical for kind in ("dropout", "scattered"))
    found = f"The {'end' if dropout.direction > 0 else 'start'} of {lines} is missing, so fills there extrapolate."
    if ends <= _HARDER * scattered:
        return Finding("missing ends", False, found)
    found += f" Such cells are {ends / scattered:.1f} times as hard to predict as scattered ones."
    return Finding("missing ends", True, found, "Go by their intervals, which allow for that.")


def of_entries(entries: int, freedom: int, rank: int, shape: tuple[int, int]) -> Finding:
    found = f"There are {entries / freedom:.3g} entries for each of the {freedom:,} degrees of freedom of rank {rank}."
    if entries >= min(_FEW * freedom, shape[0] * shape[1]):
        return Finding("entries", False, found)
    meaning = (
        "Many matrices of this rank match them, so the prior decides."
        if entries < freedom
        else "That is near the limit of 1, where noise is amplified."
    )
    wanted = min(_ADVISED * freedom, shape[0] * shape[1]) - entries
    return Finding(
        "entries", True, f"{found} {meaning}", f"Measure about {wanted:,} more cells, or add features or a structure."
    )


def of_sparse_lines(sparse: list[list[Any]], rank: int) -> Finding:
    name = "sparse rows or columns"
    if not any(sparse):
        return Finding(name, False, f"Every row and column has at least {count(rank, 'entry', 'entries')}.")
    lacking = "no entries" if rank == 1 else f"fewer entries than the rank, {rank},"
    found = f"There are {lacking} in {_named(sparse)}, so fills there are drawn to the average."
    return Finding(name, True, found, "Measure more in them, or give them features.")


def of_blocks(blocks: list[tuple[int, int, int]]) -> Finding:
    if len(blocks) == 1:
        return Finding("blocks", False, "The rows and columns that have entries are all connected.")
    sizes = ", ".join(f"{rows:,} x {cols:,}" for rows, cols, _ in blocks[:3]) + (", ..." if len(blocks) > 3 else "")
    found = (
        f"The entries fall into {len(blocks):,} disconnected blocks ({sizes}), "
        "and say nothing about the cells between them."
    )
    return Finding(
        "blocks", True, found, "Measure cells that join the blocks, add features, or complete each block alone."
    )


def of_leverage(coherence: float, most: float, heavy: list[list[Any]], holes: bool) -> Finding:
    found = f"The coherence is {coherence:.3g}, on a scale from 1 (even) to {most:.3g}."
    if not any(heavy):
        return Finding("leverage", False, found)
    if coherence > _MAXIMAL * most:
        found = f"The matrix is maximally coherent ({coherence:.3g})."
    found += f" So much of a component lies in {_named(heavy)} that other entries say little about the cells there."
    return Finding(
        "leverage",
        True,
        found,
        "Measure all those cells, or check the values for errors and for a different unit."
        if holes
        else "A sample would miss them.",
    )


def of_spectrum(values: Array, edge: float) -> Finding:
    clear = int(np.count_nonzero(values > edge))
    if clear:
        weak = f" The other {len(values) - clear} are shrunk, and add little each." if clear < len(values) else ""
        return Finding(
            "spectrum", False, f"{clear} of {count(len(values), 'component')} stand clear of the noise.{weak}"
        )
    found = "No component stands clear of the noise, so the estimate is little more than row and column offsets."
    return Finding("spectrum", True, found, "More entries, features, or a transform of skewed values may reveal one.")
