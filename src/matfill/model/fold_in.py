"""New rows, columns and entries for a fitted model, without a refit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array, Pair
from matfill.data import ids
from matfill.data.dates import dated_like
from matfill.data.observations import SIDES, Observations
from matfill.engine.cpu.cells import cell_products
from matfill.engine.cpu.rank_one_update import rank_one_updates
from matfill.errors import InputError
from matfill.model.posterior import Posterior
from matfill.model.side import Side
from matfill.structures.mirrored import mirrored

_FAR = 8.0  # a new column whose values are this many deviations off is in other units


def _with_lines(side: Side, labels: pd.Index) -> Side:
    """With these new ids among its own, as their features or the prior have them."""
    if not len(labels):
        return side
    kept = np.flatnonzero(~side.described.isin(labels))
    slots = np.concatenate([np.arange(len(side.ids)), side.slots(labels, "new"), len(side.ids) + kept, [-1]])
    return side.reordered(slots, ids.plain(side.ids.append(labels)), side.described[kept])


def _dated_like(side: Side, labels: pd.Index | None) -> Side:
    """Dates that a model holds as text, as those of format 1 do, become dates when further dates join them."""
    if labels is None or ids.kind(labels) not in ("dates", "periods") or ids.kind(side.ids) != "text":
        return side
    return replace(side, ids=dated_like(side.ids, labels), described=dated_like(side.described, labels))


def with_ids(posterior: Posterior, wanted: list[Any]) -> Posterior:
    """The model with these row and column ids among its own."""
    first, second = map(_dated_like, posterior.sides, wanted, strict=True)
    posterior = replace(posterior, sides=(first, second))
    labels = [
        side.ids[:0] if own is None else own[ids.locate(side.ids, own, what) < 0]
        for side, own, what in zip(posterior.sides, wanted, SIDES, strict=True)
    ]
    if posterior.mirror:
        labels = [labels[0].append(labels[1]).unique()] * 2
    first, second = (_with_lines(side, own) for side, own in zip(posterior.sides, labels, strict=True))
    return replace(posterior, sides=(first, second))


def _for_new_rows(posterior: Posterior) -> Posterior:
    """The model with only a sample of its rows, which is all that new ones are compared with, and cheap to copy."""
    side, columns = posterior.sides[0], posterior.columns
    kept = np.flatnonzero(side.counts)
    kept = kept[:: 1 + len(kept) // 1000]
    rows = side.reordered(np.append(kept, -1), pd.RangeIndex(len(kept)), side.described[:0])
    if columns.side == 0:
        columns = replace(columns, kind=columns.kind[-1:], low=columns.low[-1:], high=columns.high[-1:])
    calibration = replace(posterior.calibration, dropout=None)
    return replace(posterior, sides=(rows, posterior.sides[1]), columns=columns, calibration=calibration, seen=None)


def with_rows(posterior: Posterior, table: Array) -> Posterior:
    """The model with a table's rows as its last. They move no column, so no row depends on the others.

    Values in columns that the fit found empty are not used.
    """
    posterior = _for_new_rows(posterior)
    first = posterior.shape[0]
    posterior = with_ids(posterior, [pd.RangeIndex(first, first + len(table)), None])
    rows, cols = np.nonzero(~np.isnan(table) & (posterior.sides[1].counts[: table.shape[1]] > 0))
    if not len(rows):
        return posterior
    new = Observations.from_codes(
        rows + first, cols, table[rows, cols], None, (posterior.sides[0].ids, posterior.sides[1].ids)
    )
    return extend(posterior, new, move_known=False)


def _in_own_units(posterior: Posterior, s: int, cells: Pair, values: Array, fresh: Array) -> Array:
    """Give fresh lines a centre and a scale of their own, where the fit would have. Returns which lines got them."""
    side, other, own = posterior.sides[s], posterior.sides[1 - s], cells[s]
    size, n = len(side.scale), np.bincount(own, minlength=len(side.scale))
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.bincount(own, values, size) / n
        deviation = np.sqrt(np.bincount(own, (values - mean[own]) ** 2, size) / (n - 1))
    squares = ((values - posterior.estimate_at(*cells)) / _FAR) ** 2
    off = np.flatnonzero(squares > posterior.noise_at(*cells))  # the noise is cheap to know, and rules out most
    off = off[squares[off] > posterior.deviation_at(cells[0][off], cells[1][off]) ** 2]
    far = np.bincount(own[off], minlength=size) > n / 2
    standardised = np.mean(side.scale[~fresh] != side.scale[-1]) > 0.5
    chosen = fresh & (deviation > 0) & (far & (n >= 3) & (s == 1) | standardised & (n >= 8))
    if not chosen.any() or posterior.mirror:
        return np.zeros(size, bool)
    partners = other.factor[: len(other.ids)]
    level = np.linalg.lstsq(partners, np.ones(len(partners)))[0]  # adding this to a line's factor adds 1 to its cells
    if np.abs(partners @ level - 1).max() > 1e-6 or (not standardised and np.ptp(other.scale)):
        return np.zeros(size, bool)
    usual = partners @ side.factor[-1]
    every = np.full(len(partners), size - 1), np.arange(len(partners))
    packed_cov = (
        side.scale[-1]
        if standardised
        else np.sqrt(np.var(usual) + np.mean(posterior.deviation_at(*every[:: 1 - 2 * s]) ** 2))
    )
    ratio = deviation[chosen, None] / packed_cov
    side.factor[chosen] = (side.factor[chosen] - usual.mean() * level) * ratio + mean[chosen, None] * level
    side.scale[chosen] *= ratio[:, 0]
    return chosen


def _start_warm(side: Side, own: Array, partners: Array, fresh: Array) -> None:
    """Which cells a line has, and how many, says something of it before their values do."""
    if side.warm is None or not fresh[own].any():
        return
    lines, line = ids.renumbered(own[fresh[own]], len(fresh))
    shift = side.warm.shift(
        line, partners[fresh[own]], (side.factor[lines] - side.factor[-1])[:, side.free] / side.scale[-1]
    )
    side.factor[lines[:, None], side.free] += shift * side.scale[lines, None]
    side.packed_cov[lines, : len(side.free)] = side.warm.variance


def _updated(posterior: Posterior, base: Side, s: int, cells: Pair, values: Array, weights: Array) -> Side:
    """Side `s` after these entries, from its state in `base` and its partners' in `posterior`."""
    if not len(values):
        return base
    other, (lines, line) = posterior.sides[1 - s], ids.renumbered(cells[s], len(base.counts))
    start = replace(posterior, sides=(base, other) if s == 0 else (other, base))
    noise = start.noise_at(*cells) / weights + start.variance_at(*cells, side=1 - s)
    if not posterior.likelihood.learns_noise:
        precision, values = posterior.likelihood.working(
            values, posterior.estimate_at(*cells), posterior.variance_at(*cells)
        )
        noise = noise + 1 / (precision * weights)
    scale, covariance = base.scale[cells[s]], base.covariances(lines)
    residual = (values - cell_products(base.factor, other.factor, cells[s], cells[1 - s])) / scale
    step = rank_one_updates(line, cells[1 - s], residual, noise / scale**2, other.factor[:, base.free], covariance)
    factor, packed_cov = base.factor.copy(), base.packed_cov.copy()
    factor[lines[:, None], base.free] += step * base.scale[lines, None]
    packed_cov[lines] = covariance[:, *base.local_pairs().T]
    return replace(base, factor=factor, packed_cov=packed_cov)


def extend(posterior: Posterior, new: Observations, move_known: bool = True) -> Posterior:
    """Lines without entries so far are fitted to their partners.

    Then, if `move_known`, the other lines take in the rest.
    """
    if not posterior.has_covariances:
        raise InputError("this model has no posterior for its rows to update; refit it, with `start=` set to it")
    posterior = with_ids(posterior, list(new.ids))
    first, second = (side.copy() for side in posterior.sides)
    new = new.within((first.ids, second.ids), "the model")
    if posterior.mirror:
        new = mirrored(new, posterior.mirror, "symmetric" if posterior.mirror > 0 else "skew-symmetric")
    cells, weights = (
        (new.rows, new.cols),
        np.ones(len(new)) if new.weights is None else new.weights / posterior.unit_weight,
    )
    columns = posterior.columns.widened(new)
    values = columns.forward(new)
    posterior = replace(posterior, sides=(first, second), columns=columns)

    fresh = [side.counts == 0 for side in posterior.sides]
    is_new = [fresh[s][cells[s]] for s in (0, 1)]
    for s, side in enumerate(posterior.sides):
        if is_new[s].any():
            apart = posterior.likelihood.learns_noise and _in_own_units(posterior, s, cells, values, fresh[s])
            _start_warm(side, cells[s], cells[1 - s], fresh[s] & ~np.asarray(apart))
        if side.block is not None:
            np.maximum.at(
                side.block, cells[s][is_new[s]], np.asarray(posterior.sides[1 - s].block)[cells[1 - s][is_new[s]]]
            )
        side.counts[:] += np.bincount(cells[s], minlength=len(side.counts))

    posterior = replace(posterior, sides=(replace(first), replace(second)))  # without what they have cached

    def passes(posterior: Posterior, chosen: list[Array], rounds: int) -> Posterior:
        base = posterior.sides
        for _ in range(rounds):
            before = posterior
            for s, which in enumerate(chosen):
                # Mirrored sides are the same vectors, and stay so only if both answer the same partners.
                side = _updated(
                    before if posterior.mirror else posterior,
                    base[s],
                    s,
                    (cells[0][which], cells[1][which]),
                    values[which],
                    weights[which],
                )
                posterior = replace(
                    posterior, sides=(side, posterior.sides[1]) if s == 0 else (posterior.sides[0], side)
                )
        return posterior

    posterior = passes(
        posterior, is_new, 4 if not posterior.likelihood.learns_noise or (is_new[0] & is_new[1]).any() else 1
    )
    if move_known:
        posterior = passes(posterior, [~each for each in is_new], 1)
    seen = posterior.seen and (
        np.concatenate([posterior.seen[0], new.rows]),
        np.concatenate([posterior.seen[1], new.cols]),
    )
    return replace(posterior, seen=seen)
