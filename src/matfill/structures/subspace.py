"""Factors inside known subspaces."""

from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.data.observations import SIDES, Observations
from matfill.errors import InputError
from matfill.frames.containers import is_sparse
from matfill.reals import real_array
from matfill.structures.base import Parameterization, Structure


def _orthonormal(given: Any, name: str) -> Array:
    """An orthonormal basis of the columns' span.

    One that is orthonormal already is kept, and with it theta's meaning.
    """
    basis = real_array(given.toarray() if is_sparse(given) else given, f"the basis `{name}=`").copy()
    basis = basis[:, None] if basis.ndim == 1 else basis
    if basis.ndim != 2 or not np.isfinite(basis).all() or not basis.any():
        raise InputError(f"the basis `{name}=` must be a matrix of finite numbers that are not all zero")
    if np.abs(basis.T @ basis - np.eye(basis.shape[1])).max() > 1e-13:
        lengths = np.linalg.norm(basis, axis=0)
        vectors, values, _ = np.linalg.svd(basis[:, lengths > 0] / lengths[lengths > 0], full_matrices=False)
        basis = np.ascontiguousarray(vectors[:, values > values[0] * max(basis.shape) * np.finfo(float).eps])
    basis.flags.writeable = False
    return basis


class Subspace(Structure):
    """M = (U A)(V B)': the columns lie in the span of `left`, and the rows in that of `right`.

    This is (1.4) of *Nonconvex Matrix Completion with Linearly Parameterized Factors*.

    Args:
        left, right: bases, or None for a free side. A basis need not be orthonormal or of full rank. An array has one
            row for each of the data's ids, in their order; a pandas frame is aligned by its index.

    Attributes:
        bases: orthonormal bases of the two spans. theta holds A and then B, in these bases.

    Raises:
        InputError: if a basis is not a matrix of finite numbers, or is all zero.

    Example:
        >>> lines = np.outer(np.arange(1.0, 7), np.arange(1.0, 6))
        >>> lines[:, 4] = np.nan  # no entry in this column, but each row is a straight line
        >>> straight = matfill.Subspace(right=np.vander(np.arange(5.0), 2))
        >>> round(float(matfill.complete(lines, structure=straight, rank=1).predict(1, 4)[0]), 3)
        10.0
    """

    bases: tuple[Array | None, ...]

    def __init__(self, left: Any = None, right: Any = None) -> None:
        given = {"left": left, "right": right}
        self.bases = tuple(None if basis is None else _orthonormal(basis, name) for name, basis in given.items())
        self.heights = (None if left is None else np.shape(left)[0], None if right is None else np.shape(right)[0])
        self._ids = [
            ids.distinct(basis.index, f"row of `{name}=`") if isinstance(basis, pd.DataFrame) else None
            for name, basis in given.items()
        ]

    def embed(self, observations: Observations) -> Observations:
        rows, cols = (own if known is None else known for own, known in zip(observations.ids, self._ids, strict=True))
        return observations.within((rows, cols), "the basis")

    def bind(self, shape: tuple[int, int], rank: int) -> Parameterization:
        for basis, n, name, side in zip(self.bases, shape, ("left", "right"), SIDES, strict=True):
            if basis is not None and len(basis) != n:
                raise InputError(
                    f"the basis `{name}=` has {len(basis):,} rows, but the matrix has {n:,} {side}s. If some have no "
                    "entries, give the shape with Observations.from_positions, or the basis as a frame indexed by id"
                )
        widths = [n if basis is None else basis.shape[1] for basis, n in zip(self.bases, shape, strict=True)]
        if rank > min(widths):
            raise InputError(f"`rank=` is {rank}, but a subspace has only {min(widths)} dimensions")

        def onto(rows: Any = slice(None), cols: Any = slice(None)) -> Parameterization:
            picks = rows, cols
            maps = [None if basis is None else basis[pick] for basis, pick in zip(self.bases, picks, strict=True)]

            def factors(theta: Array) -> tuple[Array, Array]:
                stacked = theta.reshape(sum(widths), rank)
                parts = stacked[: widths[0]], stacked[widths[0] :]
                x, y = (parts[s][picks[s]] if maps[s] is None else maps[s] @ parts[s] for s in (0, 1))
                return x, y

            def adjoint(dx: Array, dy: Array) -> Array:
                stacked = np.zeros((sum(widths), rank))
                parts = stacked[: widths[0]], stacked[widths[0] :]
                for part, basis, pick, change in zip(parts, maps, picks, (dx, dy), strict=True):
                    part[pick if basis is None else slice(None)] = change if basis is None else basis.T @ change
                return stacked.ravel()

            return Parameterization(sum(widths) * rank, factors, adjoint, None, rank * (sum(widths) - rank), onto)

        return onto()

    def __repr__(self) -> str:
        left, right = (None if basis is None else f"<{len(basis)} x {basis.shape[1]}>" for basis in self.bases)
        return f"Subspace(left={left}, right={right})"
