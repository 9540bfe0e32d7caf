"""The shapes of the holes in series, and hiding known cells in the same shapes."""

from typing import NamedTuple

import numpy as np

from matfill.arrays import Array

# A "blackout" is a step at which no series is known. An "absence" is a series' missing start or end, or a gap so long
# that the series has no room to rehearse it. Other series then stand in for it, as placebos.
KINDS = "scattered", "gap", "blackout", "absence"
SCATTERED, GAP, BLACKOUT, ABSENCE = range(len(KINDS))
_SHORT = 3  # steps. Scattered holes rarely make a longer run
_LONG = 1 / 6  # of all steps
_LEAST = 0.2  # of the hidden cells go to each kind at least, if it is rare
_MOST = 0.3  # of one series is hidden at most, though it may have nearly all the real holes
_USUAL = {SCATTERED: (1, 1), GAP: (4, 24), BLACKOUT: (1, 12)}  # lengths, for a kind that the series do not have
MANY_FOLDS = 5  # to share all controls out among; with fewer, too many would be gone at once
_SHIFTS = 8  # with too few holes to copy, they are copied this many times at most


class Runs(NamedTuple):
    """Stretches of holes. A blackout's `series` is -1."""

    series: Array
    start: Array
    length: Array
    kind: Array

    def take(self, which: Array) -> Runs:
        return Runs(*(each[which] for each in self))


def _runs(holes: Array) -> tuple[Array, Array, Array]:
    series, edges = np.nonzero(np.diff(holes.T, prepend=False, append=False))
    return series[::2], edges[::2], edges[1::2] - edges[::2]


def find_runs(known: Array) -> Runs:
    """Series without a known cell have none. A gap goes on through a blackout, which does not count to its length."""
    dark, steps = np.sum(known, axis=1) == 0, len(known)
    series, start, length = _runs(~known & known.any(axis=0))
    lit = np.r_[0, np.cumsum(~dark)]
    size = lit[start + length] - lit[start]
    at_end = (lit[start] == 0) | (lit[start + length] == lit[-1])
    absent = (size > max(_LONG * steps, _SHORT)) | (at_end & (size > _SHORT))
    own = Runs(series, start, length, np.where(absent, ABSENCE, np.where(size > _SHORT, GAP, SCATTERED))).take(size > 0)
    none, start, length = _runs(dark[:, None])
    return Runs(*map(np.concatenate, zip(own, (none - 1, start, length, none + BLACKOUT), strict=True)))


def painted(runs: Runs, shape: tuple[int, int]) -> Array:
    """Which cells the runs cover. They may overlap, and reach past the last step."""
    edges = np.zeros((shape[0] + 1, shape[1] + 1), np.int16)
    np.add.at(edges, (runs.start, runs.series), 1)
    np.add.at(edges, (np.minimum(runs.start + runs.length, shape[0]), runs.series), -1)
    covered = np.cumsum(edges[:-1], axis=0, dtype=np.int16) > 0
    return covered[:, :-1] | covered[:, -1:]


def kinds_of(known: Array) -> Array:
    """For each cell. A known one counts as scattered."""
    runs, kinds = find_runs(known), np.zeros(known.shape, np.int8)
    for kind in GAP, ABSENCE, BLACKOUT:
        kinds[painted(runs.take(runs.kind == kind), known.shape)] = kind
    return kinds


def shares(known: Array) -> Array:
    """Each kind's share of the holes."""
    counts = np.bincount(kinds_of(known)[~known & known.any(axis=0)], minlength=len(KINDS))
    return counts / max(int(counts.sum()), 1)


def mixture(known: Array) -> Array:
    """How to divide hidden cells among the kinds: like the real holes, and with enough of each to calibrate on."""
    real = shares(known)
    wanted = np.maximum(real, _LEAST * (real > 0))
    wanted[[SCATTERED, BLACKOUT]] = np.maximum(wanted[[SCATTERED, BLACKOUT]], _LEAST)  # for known cells and forecasts
    return wanted / wanted.sum()


def hidden(known: Array, wanted: Array, rng: np.random.Generator, fold: int = 0, folds: int = 0) -> Array:
    """Known cells in the shape of the real holes. `wanted` is the share of all known cells to hide for each kind.

    With `folds`, every series is a placebo in one of them, whatever share that takes.
    """
    real, held = find_runs(known), np.zeros(known.shape, bool)
    for kind in np.flatnonzero(wanted).tolist():
        runs = real.take(real.kind == kind)
        if kind == ABSENCE:
            runs = _placebos(runs, known, wanted[kind], rng, fold, folds)
        else:
            runs = _moved(runs, kind, known.shape, wanted[kind], rng)
        held |= painted(runs, known.shape)
    held &= known
    return held & (np.sum(known & ~held, axis=0) >= 2)


def _moved(runs: Runs, kind: int, shape: tuple[int, int], share: float, rng: np.random.Generator) -> Runs:
    """Some of the runs, moved in time. Those that start together stay together, as when one logger fails."""
    (steps, width), dark = shape, kind == BLACKOUT
    cells = share * steps * (1 if dark else width)
    length = np.minimum(runs.length, max(int(_LONG * steps), 1))
    if (copies := cells / max(length.sum(), 1e-9)) <= _SHIFTS:
        series, start, length = (np.tile(each, int(copies) + 1) for each in (runs.series, runs.start, length))
        start = (start + np.repeat(rng.integers(steps, size=int(copies) + 1), len(runs.start))) % steps
        lost = 0 if dark else copies * np.bincount(runs.series, length[: len(runs.start)], width)[series] / steps
        kept = rng.random(steps)[start] * np.maximum(lost / _MOST, 1) < copies / (int(copies) + 1)
        return Runs(series, start, length, np.full(len(start), kind)).take(kept)
    usual = np.arange(_USUAL[kind][0], _USUAL[kind][1] + 1)
    lengths = length if len(length) else np.minimum(usual, max(steps // 20, usual[0]))
    n = int(cells / lengths.mean() + rng.random())
    series = np.full(n, -1) if dark else rng.integers(width, size=n)
    return Runs(series, rng.integers(steps, size=n), rng.choice(lengths, n), np.full(n, kind))


def _placebos(runs: Runs, known: Array, share: float, rng: np.random.Generator, fold: int, folds: int) -> Runs:
    steps, width = known.shape
    if not len(runs.start):
        runs = Runs(*np.array([[0], [steps - steps // 3], [steps // 3], [ABSENCE]]))
    controls = np.setdiff1d(np.flatnonzero(known.any(axis=0)), runs.series[runs.series > -1])
    controls = controls if len(controls) > 1 else np.arange(width)
    if folds >= MANY_FOLDS:
        chosen = controls[fold::folds]
    else:
        most = max(len(controls) // 3, 1)
        chosen = rng.permutation(controls)[: min(round(share * width * steps / runs.length.mean()) or 1, most)]
    return runs.take(rng.integers(len(runs.start), size=len(chosen)))._replace(series=chosen)
