"""What happened in a fit."""

from dataclasses import dataclass, field

from matfill.archive import record
from matfill.errors import count
from matfill.solvers.solution import Status

LEVEL_WITH = 0.02  # errors within this share of each other are as good as the same

PLAIN = {"column mean": "the column's mean", "interpolation": "interpolation", "seasonal mean": "the seasonal mean"}


def compared(error: float, baseline: float, name: str = "the column's mean") -> str:
    """A sentence on how a held-out error compares with that of a plain answer."""
    if error < (1 - LEVEL_WITH) * baseline:
        return f"The fills beat {name}: their held-out error is {min(1 - error / baseline, 0.99):.0%} lower."
    if error > (1 + LEVEL_WITH) * baseline and error > 1e-9:
        return f"matfill loses to {name}: its held-out error is {error / max(baseline, 1e-9) - 1:.0%} higher."
    return f"The fills are no better than {name}."


@record("check", "error baseline entries standardised others")
@dataclass(frozen=True)
class Check:
    """A fit's RMSE on known entries that it was made to forget, beside the `baseline` of each column's mean.

    Attributes:
        entries: how many were held out. They are hidden in the shape of the real holes.
        standardised: whether errors are in each column's standard deviations, rather than in the values' unit.
        others: with a time axis, the errors of "interpolation" and of the "seasonal mean".
    """

    error: float
    baseline: float
    entries: int
    standardised: bool
    others: dict[str, float] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        unit = " standard deviations" * self.standardised
        plain = [
            f"{error:.3g} for {name}" for name, error in (self.others | {"the column's mean": self.baseline}).items()
        ]
        return f"held-out error {self.error:.3g}{unit}, against {', '.join(plain)}"


@record("info", "solver status iterations seconds entries rank noise loss effect notes check ordered")
@dataclass(frozen=True)
class Info:
    """
    Attributes:
        noise: the standard deviation of a typical entry about the estimate, after any transform.
        effect: in a ranking, the home advantage and its standard deviation.
        notes: choices that were made from the data, in words.
        check: the held-out error. None for a fit that holds nothing out: an exact, quick or penalised one.
        ordered: "rows" or "cols", if those are a time axis.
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
    check: Check | None = None
    ordered: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "status", Status(self.status))  # a file has it as text

    @property
    def converged(self) -> bool:
        return self.status == Status.CONVERGED

    def __str__(self) -> str:
        fit = f"{self.solver}, {self.status} after {count(self.iterations, 'iteration')}, {self.seconds:.2f} s"
        checked = [str(self.check)] if self.check else []
        return "\n".join([f"rank {self.rank}, noise {self.noise:.3g} ({fit})", *checked, *self.notes])
