"""The regressors that predict a row's vector: groups of features, made orthogonal in turn."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array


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
    derived: Array  # takes the raw log count and pattern features, less any constant, to the later columns
    centre: Array  # of those raw features
    raw: Array  # and the features themselves, less it


def build_design(counts: Array, given: list[Array], derived: list[Array]) -> Design:
    """`given` are the groups of the user's features and `derived` the groups that need a row's entries."""
    derived = [each for each in derived if each.shape[1]]
    groups = [np.ones((len(counts), 1)), *given, *derived]
    families = [0, *[1] * len(given), *range(2, 2 + len(derived))]
    raw = np.concatenate(groups, axis=1, dtype=np.float32)
    # Orthogonal under roughly the weights that rows will have in the regression, so that its
    # diagonal is a good preconditioner.
    weight = counts / (counts + np.median(counts))
    weight = (weight / weight.sum()).astype(np.float32)
    power = np.square(raw).T @ weight
    centre = np.concatenate([[0], weight @ raw[:, 1:]]).astype(np.float32)
    raw -= centre
    gram = ((raw.T * weight) @ raw).astype(float)

    basis = np.zeros((raw.shape[1], 0))
    norms = np.zeros(0)
    group: list[int] = []
    family: list[int] = []
    stops = np.cumsum([each.shape[1] for each in groups])
    for stop, each, kin in zip(stops, groups, families, strict=True):
        own = slice(stop - each.shape[1], stop)
        rest = np.eye(len(gram))[:, own] - basis @ (basis.T @ gram[:, own] / norms[:, None])
        squares, vectors = np.linalg.eigh(rest.T @ gram @ rest)
        variance = np.trace(gram[own, own])
        keep = squares > 1e-5 * variance + 1e-10 * power[own].sum()  # the rest is single-precision rounding
        if keep.any():
            basis = np.hstack([basis, rest @ vectors[:, keep] / np.sqrt(variance)])
            norms = np.concatenate([norms, squares[keep] / variance])
            group += [len(family)] * int(keep.sum())
            family.append(kin)
    known, kinds = stops[len(given)], np.array(family)
    cold = basis[:known, kinds[group] <= 1].copy()
    cold[0] -= centre[:known] @ cold
    return Design(
        raw @ basis.astype(np.float32),
        np.array(group),
        np.unique(kinds, return_inverse=True)[1],
        cold,
        basis[known:, kinds[group] > 1],
        centre[known:],
        raw[:, known:].copy(),
    )
