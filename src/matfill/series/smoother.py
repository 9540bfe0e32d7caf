"""A dynamic factor model's posterior, given the known cells."""

import operator
from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from matfill.arrays import Array
from matfill.engine.cpu.filtering import filtered
from matfill.engine.workers import Workers
from matfill.series.dynamics import Dynamics
from matfill.series.processes import Processes

_MOST_ITERATIONS = 200


class Smoother:
    """Each series' residual is smoothed exactly, with its own holes. That leaves a linear system for the factors.

    Arrays have a row for each step and a column for each series.
    """

    def __init__(self, dynamics: Dynamics, moves: Array, known: Array, workers: Workers) -> None:
        self.dynamics, self.moves, self.known, self.workers = dynamics, moves, known, workers
        self.residuals = Processes(moves, dynamics.residuals, workers, known)
        self.factors = Processes(moves, dynamics.factors, workers)

    @cached_property
    def measured(self) -> Processes:
        """The factors as the series measure them. Where fewer series are known, the white noise is greater."""
        share = self.known @ self.dynamics.weights
        white, blur = self.dynamics.factors[0], self.dynamics.blur[0]
        share *= (white + blur) / (white * share + blur)
        return Processes(self.moves, self.dynamics.factors + self.dynamics.blur, self.workers, share)

    def mean(self, series: Array, tolerance: float) -> Array:
        """Of every cell, without its white noise. The holes of `series` may hold any finite number.

        `tolerance` is the error that may remain in the factors, as a share of their posterior deviation.
        """
        loadings = self.dynamics.loadings
        weights, factors = self.residuals.solve(series), np.zeros(self.factors.shape)
        residual, previous = weights @ loadings, np.inf
        # Unlike `linalg.krylov`, this carries each direction in two forms, so that the prior is never inverted.
        direction, inverse = np.zeros((2, *factors.shape))
        for _ in range(_MOST_ITERATIONS if factors.size else 0):
            pulled = residual - self.measured.solve(self._prior(residual))
            step = self._prior(pulled)
            if not (size := np.vdot(residual, step)) > tolerance**2 * factors.size:
                break
            direction, inverse = step + size / previous * direction, pulled + size / previous * inverse
            solved = self.residuals.solve(direction @ loadings.T)
            image = inverse + solved @ loadings
            length, previous = size / np.vdot(direction, image), size
            factors += length * direction
            residual -= length * image
            weights -= np.multiply(solved, length, out=solved)
            del solved
        out = self.residuals.multiply(weights)
        out += np.matmul(factors, loadings.T, out=weights)
        return out

    def variance(self) -> Array:
        """Of a measurement about `mean`. It takes the errors of the factors and residuals to be independent."""
        out = self.residuals.variance()
        out += self.dynamics.residuals[0]
        if self.factors.shape[1]:
            white, blur = self.dynamics.factors[0], self.dynamics.blur[0]
            sudden = white * blur / (white * (self.known @ self.dynamics.weights) + blur)
            out += (self.measured.variance() * (sudden / white) ** 2 + sudden) @ (self.dynamics.loadings**2).T
        return out

    def error(self, rng: np.random.Generator, tolerance: float) -> Array:
        """A joint draw of how far measurements lie from `mean`: a draw from the prior, less its own smoothed part."""
        drawn = self._unseen.coloured(rng.standard_normal(self.residuals.shape))
        drawn += self.factors.coloured(rng.standard_normal(self.factors.shape)) @ self.dynamics.loadings.T
        return np.subtract(drawn, self.mean(drawn, tolerance), out=drawn)

    @cached_property
    def _unseen(self) -> Processes:
        return Processes(self.moves, self.dynamics.residuals, self.workers)

    def _prior(self, values: Array) -> Array:
        return self.factors.multiply(values) + self.dynamics.factors[0] * values


class Filter(Smoother):
    """The same answers, given only the known cells up to each step. They hold for the holes alone."""

    def mean(self, series: Array, tolerance: float) -> Array:
        return self._moments(series)[0]

    def variance(self) -> Array:
        return self._moments(np.zeros(self.known.shape))[1]

    def _moments(self, series: Array) -> Array:
        own = self.dynamics
        return filtered(self.moves, np.hstack([own.residuals, own.factors]), own.loadings, self.known, series)


class Smoothers:
    """The even average of several models' answers. See `Smoother`."""

    def __init__(
        self, members: list[Dynamics], times: Array, known: Array, workers: Workers, kind: type[Smoother] = Smoother
    ) -> None:
        moves = members[0].terms.moves(times)
        self.members = [kind(each, moves, known, workers) for each in members]

    def mean(self, series: Array, tolerance: float) -> Array:
        return self._average(each.mean(series, tolerance) for each in self.members)

    def variance(self) -> Array:
        return self._average(each.variance() for each in self.members)

    def error(self, rng: np.random.Generator, tolerance: float) -> Array:
        return self.members[rng.integers(len(self.members))].error(rng, tolerance)

    def _average(self, answers: Iterator[Array]) -> Array:
        total = reduce(operator.iadd, answers)
        return np.divide(total, len(self.members), out=total)
