"""Lowering the noise level of a Gauss-Newton fit until the entries are matched or the residual is noise."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from matfill.arrays import Array
from matfill.engine.local import LocalEngine
from matfill.progress import Report
from matfill.solvers.newton import Step
from matfill.solvers.solution import Solution, Status

_ROUNDING = 1e-22  # a residual below this share of the values' mean square that stops falling is rounding
_ESCAPES, _REHEAT = 3, 10  # how often to leave a suspect minimum, and for how many times its noise
_FEW = 3  # with fewer measurements for each degree of freedom, local minima are common
# A schedule: the level's fall at a stall; the progress of a step, and the steps at one level, that make a stall; and
# the residual over the level at which cooling ends. Slow cooling costs steps, but less often ends in a local minimum.
_SLOW, _FAST = (1.5, 0.003, 20, 30), (3, 0.03, 6, 2)
_STEEPEST_FALL = 100  # of the level in one step, so that the ridge is not gone before the weak components are found
# The tolerance and the most products of conjugate gradients. Precision repays its cost only close to the end.
_ROUGH, _PRECISE = (0.2, 60), (0.03, 300)
_CLOSE = 1e-5  # a level, over the values' mean square, from which steps are precise
SETTLED = 1e-5  # a step that removes less of the objective ends a fit of noisy data
_NO_DECREASE = 1e-13  # of the values' sum of squares; a smaller decrease is near its rounding
_LEAST_LEFT = 0.02  # the least share of the noise that a residual is taken to show, or it would imply infinite noise


class Iterate(Protocol):
    """A Gauss-Newton iterate whose ridge follows a noise level."""

    engine: LocalEngine
    rank: int
    measurements: int

    @property
    def freedom(self) -> int: ...

    def factors(self) -> tuple[Array, Array]:
        """Over the engine's lines."""

    def step(self, noise: float, tolerance: float, limit: int) -> Step: ...

    def refresh(self, noise: float) -> None:
        """Prepare for a new noise level."""

    def escape(self) -> bool:
        """At a stall, undo what looks like a local minimum. Returns whether anything did."""

    def solution(self, noise: float, status: Status, iterations: int) -> Solution: ...


@dataclass
class Annealing:
    fit: Iterate
    power: float  # the mean square of the values
    tolerance: float
    budget: int
    report: Report
    steps: int = 0
    residual: float = np.inf  # mean square
    exact: bool = False
    finished: bool = False  # within the budget

    @property
    def oversampling(self) -> float:
        return self.fit.measurements / max(self.fit.freedom, 1)

    @property
    def noise(self) -> float:
        """The variance that the residual implies."""
        return self.residual / max(1 - 1 / self.oversampling, _LEAST_LEFT) if self.fit.measurements else self.power

    def cool(self, start: float, floor: float = 0.0) -> None:
        """From the level `start`.

        It goes on below the noise that the residual implies, in case that is a passing stall.
        """
        shrink, stall, patience, overshoot = _SLOW if 1 <= self.oversampling < _FEW else _FAST
        level, age, escapes = max(start, floor), 0, _ESCAPES
        self.fit.refresh(level)
        while level > floor and self.steps < self.budget and not self.exact:
            close = level < _CLOSE * self.power
            progress = self._step(level, *(_PRECISE if close else _ROUGH)).progress
            age += 1
            if self.noise < level / shrink:
                level = max(self.noise, level / _STEEPEST_FALL)
            elif progress > stall and age <= patience:
                continue
            elif self.residual > overshoot * level:
                if not escapes:  # settling in a trap is slow, and another start is the better use of the time
                    self.budget = min(self.budget, self.steps + patience)
                if not (1 <= self.oversampling < _FEW and escapes and self.fit.escape()):
                    break
                level, escapes = min(start, _REHEAT * self.noise), escapes - 1
            else:
                level /= shrink
            if not self.exact and level > floor:
                self.fit.refresh(level)
            age = 0

    def settle(self, level: float | None = None, tolerance: float | None = SETTLED) -> None:
        """Converge at a level, by default the noise's: to a relative `tolerance`, or to the values' precision."""
        while self.steps < self.budget and not (self.exact and not level) and not self.finished:
            step = self._step(self.noise if level is None else level, *_PRECISE)
            self.finished = (
                step.decrease < _NO_DECREASE * self.power * self.fit.engine.size
                if tolerance is None
                else step.progress < tolerance
            )
        self.finished |= self.exact

    def _step(self, level: float, tolerance: float, limit: int) -> Step:
        step, before = self.fit.step(max(level, 1e-30 * self.power), tolerance, limit), self.residual
        self.steps, self.residual = self.steps + 1, step.squares / max(self.fit.engine.size, 1)
        share = self.residual / self.power
        self.exact = share <= self.tolerance**2 or (share < _ROUNDING and self.residual > before / 2)
        done = np.log(max(share, 1e-300)) / np.log(max(self.tolerance**2, 1e-32))
        self.report(
            f"step {self.steps}, rank {self.fit.rank}, residual {np.sqrt(share):.1e}", float(np.clip(done, 0, 1))
        )
        return step
