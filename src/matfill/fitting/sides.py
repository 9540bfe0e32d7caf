"""From a solver's solution, in the engine's arrangement and units, to a model's sides in the user's."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.fitting.prepare.prepared import Prepared
from matfill.fitting.prepare.scaling import Scaling, line_of_slot
from matfill.fitting.selection import Effects
from matfill.model.side import Side
from matfill.solvers.rowwise.side import covariance_pairs
from matfill.solvers.solution import SideUncertainty, Solution


def _in_units(factors: list[Array], scaling: Scaling) -> list[Array]:
    """Factors of the values themselves, in place. After the lines comes the cold map, starting with its constant."""

    def extended(array: Array, rows: int, rest: Array | float) -> Array:
        return np.concatenate([array, np.broadcast_to(rest, (rows - len(array), *array.shape[1:]))])

    for factor, scale in zip(factors, scaling.scales, strict=True):
        factor *= extended(scale, len(factor), scale[-1])[:, None]
    shifts = [extended(shift, len(factor), 0.0) for shift, factor in zip(scaling.shifts, factors, strict=True)]
    for term in zip(shifts[0].T, shifts[1].T, strict=True):
        # A shift that meets a column the other factor already has, such as its fixed 1, needs no new column.
        twins = [
            (s, k)
            for s in (0, 1)
            for k in np.flatnonzero(factors[s][0] == term[s][0])
            if np.array_equal(factors[s][:, k], term[s])
        ]
        if twins:
            s, k = twins[0]
            factors[1 - s][:, k] += term[1 - s]
        else:
            factors = [np.column_stack([factor, column]) for factor, column in zip(factors, term, strict=True)]
    return factors


def _without_posterior(factor: Array) -> SideUncertainty:
    """No spread on any row, and for an unseen id the spread of all rows about zero."""
    n, width = factor.shape
    return SideUncertainty(
        np.zeros((n, width), np.float32),
        covariance_pairs(width, False),
        np.ones(n),
        np.zeros((1, width)),
        np.mean(factor**2, axis=0),
    )


def _per_id(values: Array, lines: Array, size: int) -> Array:
    out = np.zeros((size, *values.shape[1:]), values.dtype)
    out[lines] = values
    return out


def noise_inflation(solution: Solution) -> float:
    """An entry's variance about its prediction, over its noise. It tells that much less about a level."""
    held = solution.held_out.get("scattered")
    return 1 + float(np.sum(held.posterior_variance) / (np.sum(held.noise) + 1e-300)) if held else 1.0


def sides_of(prepared: Prepared, solution: Solution, selection: Effects = (None, None)) -> tuple[Side, Side]:
    """The user's rows and columns."""
    scaling, ids, lines = prepared.scaling, prepared.axes.ids, prepared.axes.lines
    blocks = prepared.blocks if solution.uncertainty else None
    uncertainty = solution.uncertainty or [_without_posterior(factor) for factor in solution.factors]
    if not solution.uncertainty:
        lines, scaling = (
            (np.arange(len(ids[0])), np.arange(len(ids[1]))),
            scaling.over(lines, (len(ids[0]), len(ids[1]))),
        )
    stacked = [
        np.concatenate([factor, belief.cold], dtype=float)
        for factor, belief in zip(solution.factors, uncertainty, strict=True)
    ]
    sides = []
    for s, factor in enumerate(_in_units(stacked, scaling)):
        belief, n, known, effect = uncertainty[s], len(lines[s]), prepared.features[s], selection[s]
        source, warm = line_of_slot(lines[s], len(ids[s])), belief.warm
        if warm and len(warm.by_partner):
            warm = replace(warm, by_partner=_per_id(warm.by_partner, lines[1 - s], len(ids[1 - s])))
        cold = factor[n:].copy()
        if known:
            factor[n] += np.concatenate([[], *(group.mean(axis=0, dtype=float) for group in known.groups)]) @ cold[1:]
        packed_cov = np.concatenate(
            [belief.packed_cov, belief.cold_packed_cov[None]], dtype=np.float32 if scaling.applied else float
        )
        if s == scaling.side and solution.uncertainty:
            packed_cov[-1, :1] += scaling.unknown_level
            if prepared.plan.offsets and not prepared.plan.mirror:
                # A line that was centred on its own mean seems to need no offset, but that mean has its error.
                error = scaling.own * noise_inflation(solution) * solution.noise * belief.noise / prepared.counts[s]
                packed_cov[:-1, 0] = np.maximum(packed_cov[:-1, 0], error)
        side = Side(
            ids=ids[s],
            described=ids[s][:0],
            factor=factor[source],
            packed_cov=packed_cov[source],
            pairs=belief.pairs,
            scale=scaling.scales[s][source],
            noise=np.append(belief.noise, belief.noise.mean())[source] * np.sqrt(solution.noise),
            encoder=known.encoder if known else None,
            cold=cold,
            counts=_per_id(prepared.counts[s], lines[s], len(ids[s]) + 1)
            if solution.uncertainty
            else (source < n).astype(int),
            warm=warm,
            block=blocks and np.append(blocks[s], 0)[source],
            selection=None if effect is None else (np.append(effect, 0) * scaling.scales[s])[source],
        )
        sides.append(side.describing(known.sources) if known else side)
    return prepared.axes.in_users_order(*sides)
