"""From a solver's solution, in the engine's arrangement and units, to a model's sides in the user's."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.fitting.prepare.scaling import Units, line_of_slot
from matfill.fitting.solving import Solved
from matfill.model.side import Side
from matfill.solvers.problem import Belief
from matfill.solvers.rowwise.side import covariance_pairs


def _in_units(factors: list[Array], units: Units) -> list[Array]:
    """Factors of the values themselves. The rows after the lines are the cold map, starting with its constant."""

    def extended(array: Array, rows: int, rest: Array | float) -> Array:
        return np.concatenate([array, np.broadcast_to(rest, (rows - len(array), *array.shape[1:]))])

    factors = [
        factor * extended(scale, len(factor), scale[-1])[:, None]
        for factor, scale in zip(factors, units.scales, strict=True)
    ]
    shifts = [extended(shift, len(factor), 0.0) for shift, factor in zip(units.shifts, factors, strict=True)]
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


def _without_posterior(factor: Array) -> Belief:
    """No spread on any row, and for an unseen id the spread of all rows about zero."""
    n, width = factor.shape
    return Belief(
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


def assemble(solved: Solved) -> list[Side]:
    """In the engine's order of sides."""
    solution, units, ids, lines = solved.solution, solved.units, solved.ids, solved.layout.lines
    beliefs = solution.beliefs or [_without_posterior(factor) for factor in solution.factors]
    if not solution.beliefs:
        lines, units = (np.arange(len(ids[0])), np.arange(len(ids[1]))), units.over(lines, (len(ids[0]), len(ids[1])))
    stacked = [
        np.concatenate([factor, belief.cold], dtype=float)
        for factor, belief in zip(solution.factors, beliefs, strict=True)
    ]
    sides = []
    for s, factor in enumerate(_in_units(stacked, units)):
        belief, n, known = beliefs[s], len(lines[s]), solved.described[s]
        source, warm = line_of_slot(lines[s], len(ids[s])), belief.warm
        if warm and len(warm.by_partner):
            warm = replace(warm, by_partner=_per_id(warm.by_partner, lines[1 - s], len(ids[1 - s])))
        cold = factor[n:].copy()
        if known:
            factor[n] += np.concatenate([[], *(group.mean(axis=0, dtype=float) for group in known.groups)]) @ cold[1:]
        unseen = belief.cold_spread.copy()
        if s == units.side and solution.beliefs:
            unseen[:1] += units.unknown_level
        side = Side(
            ids=ids[s],
            described=ids[s][:0],
            factor=factor[source],
            spread=np.concatenate([belief.spread, unseen[None]], dtype=np.float32 if units.applied else float)[source],
            pairs=belief.pairs,
            scale=units.scales[s][source],
            noise=np.append(belief.noise, belief.noise.mean())[source] * np.sqrt(solution.noise),
            encoder=known.encoder if known else None,
            cold=cold,
            counts=_per_id(solved.counts[s], lines[s], len(ids[s]) + 1)
            if solution.beliefs
            else (source < n).astype(int),
            warm=warm,
            block=solved.blocks and np.append(solved.blocks[s], 0)[source],
        )
        sides.append(side.describing(known.sources) if known else side)
    return sides
