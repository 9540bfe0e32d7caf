"""The diagnosis of series over time, whose fills rest on neighbouring times as well as on other series."""

import numpy as np

from matfill.arrays import Array
from matfill.errors import count, some
from matfill.model.series_model import SeriesModel
from matfill.report import findings
from matfill.report.diagnosis import Diagnosis, Finding
from matfill.series import holes

_FEWEST = 10  # values of a series. Fewer say too little about its level and about how it moves
_LONG = 1 / 6  # of all steps. A fit cannot rehearse so long a blackout on the rest
_HOLES = "scattered", "in gaps", "at times when no series is known", "in a series' missing start, end or long gap"


def _of_short(labels: list[object], needed: int) -> Finding:
    if not labels:
        return Finding("short series", False, f"Every series has at least {count(needed, 'value')}.")
    found = f"There are fewer than {needed} values in {count(len(labels), 'series', 'series')} ({some(labels, 3)})."
    return Finding("short series", True, f"{found} Their fills are little more than a guess.", "Measure more in them.")


def _of_holes(known: Array) -> Finding:
    """A long stretch without any value is a problem, since no other series can stand in there."""
    runs, shares = holes.find_runs(known), holes.shares(known)
    parts = [f"{share:.0%} are {name}" for name, share in zip(_HOLES, shares, strict=True) if share >= 0.005]
    found = f"Of the holes, {findings.listed(parts)}." if parts else "There are no holes."
    longest = int(runs.length[runs.kind == holes.BLACKOUT].max(initial=0))
    if longest <= max(_LONG * len(known), _FEWEST):
        return Finding("holes", False, found)
    found += f" No series is known for {longest:,} of the {len(known):,} steps in a row, so fills there are forecasts."
    return Finding("holes", True, found, "Go by their intervals, or add a series that is known at those times.")


def diagnose_series(model: SeriesModel) -> Diagnosis:
    table, check = model._table, model.info.check
    known = ~np.isnan(table.entries)
    counts = known.sum(axis=1)[table.place], known.sum(axis=0)
    needed = min(_FEWEST, (len(known) + 2) // 3)  # among few steps, the other series tell the rest
    short = table.series_ids[counts[1] < needed].tolist()
    sparse_rows, sparse_cols = table.oriented(short[:0], short)
    return Diagnosis(
        shape=model.shape,
        entries=int(known.sum()),
        rank=model.rank,
        sparse_rows=sparse_rows,
        sparse_cols=sparse_cols,
        findings=[*([findings.of_check(check)] if check else []), _of_holes(known), _of_short(short, needed)],
        counts=table.oriented(*counts),
    )
