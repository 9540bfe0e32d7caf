"""How a row-wise structure joins two rows' vectors into an entry."""

from dataclasses import dataclass, replace

import numpy as np

from matfill.arrays import Array


@dataclass(frozen=True)
class Coupling:
    """M[i, j] = (z_i, 1)' J (w_j, 1), where `tied` says that w is z.

    With `offsets`, coordinate 0 of each vector is an offset that meets the other's fixed 1. The
    components meet one to one, or, in a skew-symmetric matrix, crosswise in pairs.
    """

    rank: int
    tied: bool = False
    offsets: bool = False
    mirror: int = 1  # if tied, M[j, i] = mirror * M[i, j]

    @property
    def step(self) -> int:
        """Components come this many at a time."""
        return 2 if self.mirror < 0 else 1

    @property
    def core(self) -> Array:
        """The part of J that joins the components."""
        return np.kron(np.eye(self.rank // 2), [[0, 1], [-1, 0]]) if self.mirror < 0 else np.eye(self.rank)

    @property
    def size(self) -> int:
        """The number of free coordinates in a row's vector."""
        return self.rank + self.offsets

    def matrix(self, side: int) -> Array:
        """J as the rows of `side` see it."""
        full = np.zeros((self.size + 1, self.size + 1))
        full[int(self.offsets) : -1, int(self.offsets) : -1] = self.core
        if self.offsets:
            full[0, -1], full[-1, 0] = 1, self.mirror
        return full.T if side else full

    def destination(self, side: int) -> tuple[Array, Array]:
        """For each free coordinate of a partner of `side`: which coordinate it meets, and with what sign."""
        columns = self.matrix(side)[:, :-1]
        meets = np.abs(columns).argmax(axis=0)
        return meets, columns.sum(axis=0)

    def regressors(self, side: int, partner: Array) -> Array:
        """J (w, 1) for every partner w of `side`."""
        matrix = self.matrix(side).astype(partner.dtype)
        return partner @ matrix[:, :-1].T + matrix[:, -1]

    def at(self, rank: int) -> Coupling:
        """The same coupling with this many components."""
        return replace(self, rank=rank)

    def freedom(self, shape: tuple[int, int]) -> int:
        """The dimension of the set of matrices."""
        k = self.size
        return shape[0] * k - k * (k - self.mirror) // 2 if self.tied else sum(shape) * k - k * k

    def canonical(self, matrix: Array, rank: int) -> tuple[Array, Array]:
        """For a tied coupling: orthonormal Q and sizes d, falling, such that Q diag(d) J Q' is nearest to `matrix`."""
        if self.mirror > 0:
            values, vectors = np.linalg.eigh(matrix + matrix.T)
            return vectors[:, ::-1][:, :rank], values[::-1][:rank] / 2
        values, vectors = np.linalg.eigh(1j * (matrix - matrix.T))
        leading = vectors[:, ::-1][:, : rank // 2] * np.sqrt(2)
        return np.stack([leading.imag, leading.real], axis=2).reshape(len(matrix), 2 * leading.shape[1]), np.repeat(
            values[::-1][: rank // 2], 2
        ) / 2

    def balance(self, moments: list[Array]) -> list[Array]:
        """Changes of basis z -> z R that keep M and make the components' second moments diagonal and equal.

        The strongest component comes first. There is one matrix in and out for each set of vectors.
        """
        roots = [_root(moment) for moment in moments]
        if self.tied:
            vectors, values = self.canonical(roots[0].T @ self.core @ roots[0], self.rank)
            return [self.core @ roots[0] @ vectors @ self.core.T / np.sqrt(np.maximum(values, 1e-17 * values[0]))]
        u, values, vt = np.linalg.svd(roots[0].T @ roots[1])
        scale = np.sqrt(np.maximum(values, 1e-17 * values[0]))
        return [roots[1] @ vt.T / scale, roots[0] @ u / scale]


def with_one(vectors: Array) -> Array:
    """(z, 1) for every row z."""
    return np.column_stack([vectors, np.ones(len(vectors), vectors.dtype)])


def _root(moment: Array) -> Array:
    """C with C C' = moment.

    It goes through the correlations, since components may differ by many orders of magnitude.
    """
    size = np.sqrt(np.abs(np.diag(moment)) + 1e-150)
    values, vectors = np.linalg.eigh(moment / size / size[:, None])
    return size[:, None] * vectors * np.sqrt(np.maximum(values, 1e-7))
