"""The notes' lemma: a matrix that matches the entries is the only one of least nuclear norm if

1. some Y on the seen cells has P_T(Y) = U V', and a part outside T of norm below 1, and
2. sampling is injective on T.
"""

from dataclasses import dataclass

import numpy as np

from matfill.arrays import Array
from matfill.engine.sparse import Sparse
from matfill.errors import count
from matfill.linalg.krylov import conjugate_gradients
from matfill.structures.coordinates import Coordinates
from matfill.theory.duality import Dual, examine
from matfill.theory.spectrum import Spectrum
from matfill.theory.tangent import TangentSpace

_ACCURACY, _PRODUCTS = 1e-10, 2000  # of a solve on T, whose error must be far below any tolerance
_ROUNDS = 120  # of the search for a dual. Giving up early loses a proof, but never gives a false one
# The search aims a margin below norm 1. After some rounds that gain only a small share of it, the margin falls, down to
# the least, which also counts as clear of 1. A wide margin moves faster, but no dual may reach it.
_FIRST_MARGIN, _IDLE_ROUNDS, _GAIN_DIVISOR, _MARGIN_FALL, _LEAST_MARGIN = 0.1, 4, 100, 3, 1e-3
_CLIPPED = 16  # singular values outside T that a round clips; fewer take more rounds, and more slow each


@dataclass(frozen=True)
class Proof:
    unique: bool
    reason: str
    dual: Dual | None = None  # the best that was found, if sampling is injective


class Lemma:
    def __init__(self, values: Sparse, point: Spectrum, coordinates: Coordinates, rng: np.random.Generator) -> None:
        self.values, self.point, self.coordinates, self.rng = values, point, coordinates, rng
        self.tangent = TangentSpace(point)
        self._sampled = self.tangent.sampling(values.engine, coordinates)
        counts = [coordinates.counts(s, values.engine.counts[s]) / coordinates.shape[1 - s] for s in (0, 1)]
        self._scales = [1 / np.maximum(each, 1e-3 * each.max()) for each in counts]

    def prove(self) -> Proof:
        size, rank = self.values.engine.size, self.point.rank
        if size < self.tangent.dimension:
            entries = count(size, "entry", "entries")
            return Proof(
                False,
                f"{entries} are fewer than the {self.tangent.dimension:,} degrees of freedom of rank {rank}, "
                "so sampling is not injective on the tangent space",
            )
        least = self._least_gain()
        if not least:
            return Proof(
                False,
                "sampling is not injective on the tangent space: some change that keeps the rank moves no known entry",
            )
        dual = self._interior_dual()
        # The exact point and the exact dual lie this near to ours, in the dual's spectral norm.
        x, y = self.coordinates.lifted(self.point.factors())
        turn = self.values.plus_product((-x, y)).norm() / least / self.point.values.min(initial=np.inf)
        miss = np.linalg.norm(self.tangent.of(self.coordinates.products(dual.matrix)) - self.tangent.sign())
        error, norm = (miss + 4 * turn) / least + 1e-9, dual.outside.bound
        if norm < 1 - error:
            return Proof(
                True,
                f"a dual point has norm {norm:.3g} outside the tangent space, and sampling is injective on it",
                dual,
            )
        return Proof(
            False,
            f"no dual point was found whose norm outside the tangent space is clearly below 1; the best has {norm:.6g}",
            dual,
        )

    def _solve(self, right: Array, accuracy: float = _ACCURACY) -> Array:
        def precondition(vector: Array) -> Array:
            a, b = self.tangent.unpack(vector)
            return self.tangent.pack(a * self._scales[0], b * self._scales[1])

        return conjugate_gradients(self._sampled, right, precondition, accuracy, _PRODUCTS)

    def _least_gain(self) -> float:
        """A lower bound on the least singular value of sampling on T, or 0 if it is not injective.

        A random element of T has a part of size about 1 along every direction, and below 1e-3 once in
        a thousand draws. So it can be solved for only if none is lost, and the solution's size bounds the least.
        """
        if not self.point.rank:
            return 1.0
        first, second = (np.asarray(self.rng.standard_normal(basis.shape)) for basis in self.tangent.bases)
        right = self.tangent.pack(first, second)
        with np.errstate(over="ignore", invalid="ignore"):
            solution = self._solve(right, 1e-5 / np.linalg.norm(right))
            size, left = np.linalg.norm(solution), np.linalg.norm(self._sampled(solution) - right)
        return float(np.sqrt(1e-3 / size)) if left < 2e-4 and size < 1e10 else 0.0

    def _onto_constraint(self, matrix: Sparse, target: Array | float) -> Sparse:
        """The nearest matrix on the cells whose part in T is `target`."""
        change = self._solve(target - self.tangent.of(self.coordinates.products(matrix)))
        return matrix.plus_product(self.coordinates.lifted(self.tangent.as_factors(change)))

    def _examine(self, matrix: Sparse) -> Dual:
        return examine(
            matrix,
            self.point,
            self.coordinates,
            _CLIPPED,
            lambda value, error: error < min(0.01, abs(value - 1) / 4 + 1e-8),
            self.rng,
        )

    def _interior_dual(self) -> Dual:
        """The least-norm dual; then, in turn, clip the singular values outside T and project back."""
        best = current = self._examine(self._onto_constraint(self.values.plus(self.values, 0, 0), self.tangent.sign()))
        margin, idle = _FIRST_MARGIN, 0
        for _ in range(_ROUNDS):
            if best.outside.bound < 1 - min(margin / 10, _LEAST_MARGIN) or margin < _LEAST_MARGIN:
                break
            excess = np.maximum(current.outside.values - (1 - margin), 0)
            left, right = self.coordinates.lifted(current.outside.vectors)
            direction = self._onto_constraint(self.values.plus_product((left * excess, right), 0), 0.0)
            if direction.norm() <= 1e-7 * np.linalg.norm(excess):  # the dual is unique
                break
            # Projecting keeps only a sliver of a low-rank change, so go on to where the excess would be gone.
            current = self._examine(
                current.matrix.plus(direction, -float(excess @ excess) / direction.inner(direction))
            )
            idle = 0 if current.outside.bound < best.outside.bound - margin / _GAIN_DIVISOR else idle + 1
            best = min(best, current, key=lambda each: each.outside.bound)
            if idle >= _IDLE_ROUNDS:  # no dual reaches this margin
                current, margin, idle = best, margin / _MARGIN_FALL, 0
        return best
