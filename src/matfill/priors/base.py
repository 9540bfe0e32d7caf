"""What a solver needs to know about a prior on one side's vectors."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from matfill.arrays import Array, Pair
from matfill.engine.workers import Workers
from matfill.priors.cold_start import ColdStart
from matfill.priors.pattern import PRIOR_COUNT

# Left alone, the evidence shrinks weak components to nothing, though a sampler would go on gaining
# from them. So variances below _WEAK noise deviations move _POOLING of the way to their mean.
_WEAK, _POOLING = 0.4, 0.35
WIDEST_LOGITS = 25.0  # a variance. One deviation is then odds of 150 to 1, or 870 Elo points
_LOGIT_STRENGTH = 2  # lines' worth by which variances of logits are drawn to 1, so that few players stay moderate


@dataclass(frozen=True)
class Lines:
    """What is known of one side's lines before their values.

    Attributes:
        side: 0 for the user's rows, and 1 for the columns.
        positions: of each line among that side's ids.
        counts: of each line's entries.
        features: the user's, as groups of numbers.
        pattern: features of which cells each line has, and what each partner adds to them; see `pattern_features`.
            None where that says nothing, or the prior does not ask for it.
    """

    side: int
    positions: Array
    counts: Array
    features: list[Array]
    pattern: Pair | None
    workers: Workers


class Prior:
    """Each line's vector is Gaussian about `mean`, with a `variance` for each coordinate. Pass a subclass as
    `Variational(prior=...)`; a fit makes one for each side.

    This one has mean zero and learns the variances. The first coordinate is the line's offset, if there are offsets.

    Attributes:
        uses_pattern: whether it wants `Lines.pattern`, which takes several passes to find.
        prior_count: what is drawn from a line's pattern is shrunk as if it had this many more entries.

    Example:
        >>> table = np.outer(np.arange(1.0, 21), np.arange(1.0, 7))
        >>> model = matfill.complete(table, solver=matfill.Variational(prior=matfill.Prior))
        >>> round(float(model.predict(2, 3)[0]), 1)
        12.0
    """

    uses_pattern: ClassVar[bool] = False
    prior_count: ClassVar[float] = PRIOR_COUNT

    def __init__(self, lines: Lines) -> None:
        self.lines, self.variance = lines, np.zeros(0)

    @property
    def informative(self) -> bool:
        """Whether it can reveal components that are too weak for the entries alone."""
        return False

    def mean(self) -> Array:
        """A row for each line."""
        return np.zeros((len(self.lines.counts), len(self.variance)), np.float32)

    def offsets(self) -> Array:
        """The first coordinate of `mean`."""
        return self.mean()[:, 0]

    def learn(self, mean: Array, variance: Array, expected: Array) -> None:
        """One step on the parameters, from the lines' posterior means and variances, and their prior means."""
        self.variance = np.maximum(np.mean((mean - expected) ** 2 + variance, axis=0, dtype=float), 1e-16)

    def grow(self, variance: Array) -> None:
        """Add coordinates with these variances."""
        self.variance = np.concatenate([self.variance, variance])

    def change_basis(self, basis: Array) -> None:
        """Follow the lines through z -> z @ basis, which may drop coordinates."""
        self.variance = self.variance @ basis**2

    def cold_start(self) -> ColdStart:
        """The prior of a line that was not in the fit."""
        width = 1 + sum(group.shape[1] for group in self.lines.features)
        return ColdStart(np.eye(width, 1) * self.mean().mean(axis=0), self.variance + self.mean().var(axis=0))

    def left_out_means(self, mean: Array, variance: Array) -> Array:
        """Each line's prior mean as if it had no entries, given its posterior."""
        return np.tile(self.cold_start().mean[0], (len(mean), 1))

    def temper(self, offsets: int, noise: float, logits: bool) -> None:
        """After `learn`: draw the variances of the weak components together, and keep those of `logits` moderate.

        Logits have a scale of about 1, and a field in which the better side always wins would push them up for ever.
        """
        variance = self.variance[offsets:]
        weak = 1 / (1 + (variance / (_WEAK * np.sqrt(noise))) ** 2)
        if len(weak):
            variance += _POOLING * weak * (weak @ variance / weak.sum() - variance)
        if logits:
            drawn = self.variance + _LOGIT_STRENGTH * (1 - self.variance) / (len(self.lines.counts) + _LOGIT_STRENGTH)
            moved = (self.variance > 1) | (np.arange(len(drawn)) < offsets)
            self.variance = np.minimum(np.where(moved, drawn, self.variance), WIDEST_LOGITS)
