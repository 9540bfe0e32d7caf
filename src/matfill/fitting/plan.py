"""What a fit is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from matfill.features.encoding import Sources
from matfill.likelihoods.base import Loss
from matfill.likelihoods.columns import Link
from matfill.model.model import Model
from matfill.progress import Report, silent
from matfill.solvers.problem import Solver
from matfill.structures.base import Structure


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Checked options, with no default left open but those that the data decide."""

    structure: Structure
    loss: Loss
    solver: Solver
    link: Link  # with NaN for a bound that the data are to suggest
    features: tuple[Sources | None, Sources | None] = None, None
    rank: int | None = None
    max_rank: int | None = None
    penalty: float | None = None
    offsets: bool = False
    scale: bool | None = False
    scaled_side: int = 1  # whose lines may have units of their own
    outliers: str = "keep"  # or "downweight", or "drop"
    start: Model | None = None
    seed: int = 0
    threads: int | None = None
    report: Report = silent
    check: bool = True  # whether to warn if the entries cannot determine the answer
    calibrate: bool = True
    checkpoint: Path | None = None

    @property
    def mirror(self) -> int:
        """See `Model.mirror`."""
        coupling = self.structure.coupling
        return coupling.mirror if coupling and coupling.tied else 0

    @property
    def informed(self) -> bool:
        """See `Solver.standardised`."""
        return self.solver.standardised(self.structure, self.penalty)

    @property
    def rescaled(self) -> bool:
        """Whether the noise is learned, so that the units of values and weights mean nothing."""
        return self.informed and self.loss.noise is None and self.penalty is None
