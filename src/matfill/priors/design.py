"""The regressors that predict a row's vector: groups of features, made orthogonal in turn."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.engine.workers import Workers

# A direction with less than these shares of its group's variance and mean square is single-precision rounding.
_OF_VARIANCE, _OF_POWER = 1e-5, 1e-10


@dataclass(frozen=True)
class Design:
    """Column 0 is constant. Each later group keeps only what the groups before it do not explain.

    So a row without entries, which has only the user's features, is predicted by the leading
    columns alone. These are `(1, features) @ cold`.
    """

    columns: Array
    group: Array  # of each column
    family: Array  # of each group; groups of one family are expected to matter about equally
    cold: Array
    basis: Array  # takes the raw features, less their `centre`, to the columns
    centre: Array
    moments: Array  # of the raw features less their centre, over the rows


def build_design(counts: Array, given: list[Array], derived: list[Array], workers: Workers) -> Design:
    """`given` are the groups of the user's features and `derived` the groups that need a row's entries."""
    derived = [each for each in derived if each.shape[1]]
    groups = [np.ones((len(counts), 1)), *given, *derived]
    families = [0, *[1] * len(given), *range(2, 2 + len(derived))]
    stops = np.cumsum([each.shape[1] for each in groups])
    # Orthogonal under roughly the weights that rows will have in the regression, so that its
    # diagonal is a good preconditioner.
    weight = counts / (counts + np.median(counts))
    weight = (weight / weight.sum()).astype(np.float32)

    def raw(rows: slice) -> Array:
        return np.concatenate([each[rows] for each in groups], axis=1, dtype=np.float32)

    def second_moments(rows: slice) -> tuple[Array, Array]:
        part = raw(rows) - centre
        return (part.T * weight[rows]) @ part, part.T @ part

    centre = workers.total(lambda rows: (weight[rows] @ raw(rows),), len(counts), stops[-1])[0].astype(np.float32)
    centre[0] = 0
    gram, moments = workers.total(second_moments, len(counts), stops[-1])
    power = np.diag(gram) + centre.astype(float) ** 2
    basis = np.zeros((stops[-1], 0))
    norms = np.zeros(0)
    group: list[int] = []
    family: list[int] = []
    for stop, each, kin in zip(stops, groups, families, strict=True):
        own = slice(stop - each.shape[1], stop)
        rest = np.eye(len(gram))[:, own] - basis @ (basis.T @ gram[:, own] / norms[:, None])
        squares, vectors = np.linalg.eigh(rest.T @ gram @ rest)
        variance = np.trace(gram[own, own])
        keep = squares > _OF_VARIANCE * variance + _OF_POWER * power[own].sum()
        if keep.any():
            basis = np.hstack([basis, rest @ vectors[:, keep] / np.sqrt(variance)])
            norms = np.concatenate([norms, squares[keep] / variance])
            group += [len(family)] * int(keep.sum())
            family.append(kin)
    known, kinds = stops[len(given)], np.array(family)
    cold = basis[:known, kinds[group] <= 1].copy()
    cold[0] -= centre[:known] @ cold
    columns, single = np.empty((len(counts), len(group)), np.float32), basis.astype(np.float32)
    workers.fill(columns, lambda rows: (raw(rows) - centre) @ single)
    families_of_groups = np.unique(kinds, return_inverse=True)[1]
    return Design(columns, np.array(group), families_of_groups, cold, basis, centre, moments / len(counts))
