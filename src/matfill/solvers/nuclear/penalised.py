"""The minimum of |residual|^2 / 2 + penalty |Z|_*, on factors whose rank follows the dual."""

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.sparse import Sparse
from matfill.engine.workers import Workers, spans
from matfill.limits import require_memory
from matfill.solvers.newton import Operator, Step, newton_step
from matfill.structures.base import Parameterization
from matfill.structures.coordinates import Coordinates
from matfill.theory.duality import Dual, examine, settles
from matfill.theory.spectrum import Spectrum, spectrum

_PIECE_ROWS, _PIECE_PRODUCTS = 1024, 2**22  # the least work for one task; less would not repay waking a thread
_FEWEST_NEW, _MOST_NEW = 16, 64  # components sought in a step. Fewer take more steps, and more slow each search
# A singular value above the first, with an error below this share of its excess over 1, is surely a missing component.
# It need not be refined.
_SURELY_MISSING, _ROUGH_EXCESS = 1.02, 0.3
_WORTH_ADDING = 0.05  # of the largest excess. Smaller ones may vanish once the large ones are fitted


def _levelling(both: Array, values: Array, workers: Workers) -> Operator:
    """Takes out of a step the part that only rotates both factors, along which Newton's model is flat and misleads."""
    pieces = spans(len(both), max(_PIECE_ROWS, _PIECE_PRODUCTS // (1 + len(values) ** 2)))

    def level(vector: Array) -> Array:
        step, out = vector.reshape(both.shape), np.empty(both.shape)
        turn = np.sum(workers.map(lambda rows: both[rows].T @ step[rows], pieces), axis=0)
        turn = (turn.T - turn) / (2 * (values[:, None] + values))
        workers.map(lambda rows: np.matmul(both[rows], turn, out=out[rows]), pieces)
        out += step
        return out.ravel()

    return level


class Penalised:
    """Z = A B'. For balanced factors, the ridge (|A|^2 + |B|^2) / 2 is Z's nuclear norm."""

    def __init__(
        self, coordinates: Coordinates, counts: tuple[Array, ...], max_rank: int | None, rng: np.random.Generator
    ) -> None:
        self.coordinates, self.rng = coordinates, rng
        self.max_rank = min(coordinates.shape) if max_rank is None else min(*coordinates.shape, max_rank)
        self.counts = [coordinates.counts(s, counts[s]) for s in (0, 1)]
        self.size = int(counts[0].sum())
        self.point = Spectrum(np.zeros((coordinates.shape[0], 0)), np.zeros(0), np.zeros((coordinates.shape[1], 0)))
        self.steps = 0

    def residual(self, values: Sparse) -> Sparse:
        x, y = self.coordinates.lifted(self.point.factors())
        return values.plus_product((-x, y))

    def dual(self, residual: Sparse, penalty: float, tolerance: float) -> Dual:
        """The weighted residual over the penalty. Its singular pairs above 1 outside T are the missing components."""
        weighted, number = residual.weighted(), min(max(_FEWEST_NEW, self.point.rank // 2), _MOST_NEW)
        decided = settles(tolerance)
        return examine(
            weighted.plus(weighted, 0, 1 / penalty),
            self.point,
            self.coordinates,
            number,
            lambda value, error: (
                decided(value, error) or (value > _SURELY_MISSING and error < _ROUGH_EXCESS * (value - 1))
            ),
            self.rng,
        )

    def grow(self, values: Sparse, penalty: float, dual: Dual, tolerance: float) -> int:
        """Add the components that the dual asks for, as far as they lower the objective. Returns their number."""
        excess = dual.outside.values - 1
        wanted = np.count_nonzero(excess > max(tolerance, _WORTH_ADDING * excess.max(initial=0)))
        number = min(wanted, self.max_rank - self.point.rank)
        if number:
            rank = self.point.rank + number
            require_memory(
                150.0 * rank * sum(values.engine.shape),
                f"a solution of rank {rank:,}",
                "Use a larger `penalty=`, or set `max_rank=`",
            )
            u, v = (each[:, :number] for each in dual.outside.vectors)
            sizes = excess[:number] / self._density(u, v)
            on_cells = values.plus_product(self.coordinates.lifted((u * sizes, v)), 0)
            sizes *= penalty * (sizes @ excess[:number]) / on_cells.weighted().inner(on_cells)
            point = self.point
            self.point = Spectrum(
                np.hstack([point.left, u]), np.concatenate([point.values, sizes]), np.hstack([point.right, v])
            )
        return int(number)

    def prune(self, dual: Dual, penalty: float) -> None:
        """Drop the components whose best size, with all else fixed, is zero."""
        point = self.point
        excess = np.sum(point.left * self.coordinates.products(dual.matrix)(0, point.right), axis=0) - 1
        keep = point.values + penalty * excess / self._density(point.left, point.right) / 2 > 0
        self.point = point.only(keep)

    def step(self, values: Sparse, penalty: float, tolerance: float, limit: int) -> Step:
        """Newton's step; with no penalty, a Gauss-Newton step towards matching the entries."""
        coordinates, (a, b), height = self.coordinates, self.point.factors(), self.coordinates.shape[0]
        shape = sum(coordinates.shape), self.point.rank

        def split(theta: Array) -> Pair:
            return theta.reshape(shape)[:height], theta.reshape(shape)[height:]

        def adjoint(dx: Array, dy: Array) -> Array:
            return np.concatenate([coordinates.pull(0, dx), coordinates.pull(1, dy)]).ravel()

        space = Parameterization(shape[0] * shape[1], lambda theta: coordinates.lifted(split(theta)), adjoint)
        # In the singular basis, a coordinate's curvature is about its count times its partners' mean square.
        power = [self.counts[s][:, 0] @ factor**2 / self.size for s, factor in enumerate((a, b))]
        curvature = np.concatenate([self.counts[0] * power[1], self.counts[1] * power[0]]).ravel()
        scale = 1 / (curvature + penalty + 1e-14 * curvature.max(initial=0) + 1e-300)
        both = np.concatenate([a, b])
        level = _levelling(both, self.point.values, values.engine.workers)

        def precondition(vector: Array) -> Array:
            return level(level(vector) * scale) if penalty else vector * scale

        step = newton_step(
            values.engine, space, both.ravel(), lambda v: penalty * v, precondition, tolerance, limit, exact=penalty > 0
        )
        self.point, self.steps = spectrum(split(step.theta), 1e-13), self.steps + 1
        return step

    def _density(self, u: Array, v: Array) -> Array:
        """About how much of each u v' falls on the cells."""
        return (self.counts[0][:, 0] @ u**2) * (self.counts[1][:, 0] @ v**2) / self.size + 1e-300
