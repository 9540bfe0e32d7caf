"""How a row-wise structure joins two rows' vectors into an entry."""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array


@dataclass(frozen=True)
class Coupling:
    """M[i, j] = (z_i, 1)' J (w_j, 1), where `tied` says that w is z.

    `core` is the part of J that joins the components. It has one entry, +1 or -1, in each row and
    column. With `offsets`, coordinate 0 of each vector is an offset that meets the other's fixed 1.
    """

    core: Array
    tied: bool = False
    offsets: bool = False
    mirror: int = 1  # if tied, M[j, i] = mirror * M[i, j]

    @property
    def rank(self) -> int:
        return len(self.core)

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

    def balance(self, moments: list[Array]) -> list[Array]:
        """Changes of basis z -> z R that keep M and make the components' second moments diagonal and equal.

        The strongest component comes first. There is one matrix in and out for each set of vectors.
        """
        left, right = (_root(moment) for moment in moments)
        u, values, vt = np.linalg.svd(left.T @ self.core @ right)
        return [self.core @ right @ vt.T / np.sqrt(values), self.core.T @ left @ u / np.sqrt(values) @ self.core]


def with_one(vectors: Array) -> Array:
    """(z, 1) for every row z."""
    return np.column_stack([vectors, np.ones(len(vectors), vectors.dtype)])


def _root(moment: Array) -> Array:
    values, vectors = np.linalg.eigh(moment)
    return vectors * np.sqrt(np.maximum(values, 1e-14 * values.max() + 1e-100))
