"""What happened in a fit."""

from dataclasses import dataclass

from matfill.errors import count
from matfill.solvers.problem import Status


@dataclass(frozen=True)
class Info:
    """
    Attributes:
        noise: the standard deviation of a typical entry about the estimate, after any transform.
        effect: in a ranking, the home advantage and its standard deviation.
        notes: choices that were made from the data, in words.
    """

    solver: str
    status: Status
    iterations: int
    seconds: float
    entries: int
    rank: int
    noise: float
    loss: str
    effect: tuple[float, float]
    notes: tuple[str, ...] = ()

    @property
    def converged(self) -> bool:
        return self.status == Status.CONVERGED

    def __str__(self) -> str:
        fit = f"{self.solver}, {self.status} after {count(self.iterations, 'iteration')}, {self.seconds:.2f} s"
        return "\n".join([f"rank {self.rank}, noise {self.noise:.3g} ({fit})", *self.notes])
