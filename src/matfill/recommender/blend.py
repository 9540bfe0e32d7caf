"""How the evidence on a shortlist's items becomes their chances: a multinomial logit, with quadratic terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.engine.workers import Workers, spans

_OF_LIST = 2  # the first features are the same for a whole list: a constant, and the size of the basket
_FIRST_GUESS = 0.4  # the weight of each sort of evidence, where no held-out item says otherwise
_LINEAR, _QUADRATIC = 3.0, 60.0  # the prior precision of a standardised term's weight, in lists
_NEWTON_STEPS, _CONVERGED = 12, 0.5  # the most steps, and the gain in log likelihood that is not worth another
_PIECE = 128  # lists at a time, whose terms stay in cache
_FOR_CURVATURE = 60_000  # items of lists, from which the curvature is known well enough


@record("blend", "low high centre form")
@dataclass(frozen=True)
class Blend:
    """An item's logit is z' `form` z, where z is its features less `centre`.

    They are first held between `low` and `high`, beyond which a quadratic would be a guess.
    """

    low: Array
    high: Array
    centre: Array
    form: Array

    def logits(self, features: Array) -> Array:
        z = np.minimum(np.maximum(features, self.low), self.high) - self.centre
        return np.einsum("...i,...i", z @ self.form, z)


def chances(logits: Array) -> Array:
    """The softmax of each list."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-1e30))
    return odds / (odds.sum(axis=1, keepdims=True) + np.float32(1e-30))


class Lessons:
    """Shortlists with their `features`, and the `gains` of their held-out items. Only items that are `listed` count.

    `trusted` are the features that, before any lesson, speak for an item.
    """

    def __init__(self, features: Array, listed: Array, gains: Array, trusted: list[int], workers: Workers) -> None:
        known = features[listed] if listed.any() else np.zeros((1, features.shape[2]), np.float32)
        self._centre, deviation = known.mean(axis=0, dtype=float), known.std(axis=0, dtype=float)
        self._range, self._scale = (known.min(axis=0), known.max(axis=0)), np.where(deviation > 1e-4, deviation, 1)
        self._centre[0] = 0
        first, second = np.triu_indices(features.shape[2])
        self._pairs = first[second >= _OF_LIST], second[second >= _OF_LIST]
        linear = self._pairs[0] == 0
        self.guess = _FIRST_GUESS * (linear & np.isin(self._pairs[1], trusted))
        self._precision = np.where(linear, _LINEAR, _QUADRATIC)
        self._z = ((features - self._centre) / self._scale).astype(np.float32)
        self._absent, self._workers = np.where(listed, 0, -np.inf).astype(np.float32), workers
        self._useful = gains.sum(axis=1) > 0
        self._gains = (gains * self._useful.sum() / (gains.sum() or 1)).astype(np.float32)

    def _form(self, weights: Array) -> Array:
        form = np.zeros((len(self._scale),) * 2, np.float32)
        form[self._pairs] = weights
        return form

    def logits(self, weights: Array, lists: Array) -> Array:
        z = self._z[lists]
        return np.einsum("...i,...i", z @ self._form(weights), z) + self._absent[lists]

    def _slope(self, weights: Array, lists: Array) -> tuple[Array, Array]:
        """The loss of some lists, and its gradient."""
        z, gains, found = self._z[lists], self._gains[lists], chances(self.logits(weights, lists))
        residual = found * gains.sum(axis=1, keepdims=True) - gains
        moments = (z * residual[..., None]).reshape(-1, z.shape[2]).T @ z.reshape(-1, z.shape[2])
        return -gains[gains > 0] @ np.log(found[gains > 0] + 1e-30), moments[self._pairs]

    def _curvature(self, weights: Array, lists: Array) -> tuple[Array]:
        z, found = np.ascontiguousarray(np.moveaxis(self._z[lists], 2, 0)), chances(self.logits(weights, lists))
        terms = z[self._pairs[0]] * z[self._pairs[1]]
        terms -= np.einsum("tli,li->tl", terms, found)[..., None]
        terms *= np.sqrt(found * self._gains[lists].sum(axis=1, keepdims=True))
        flat = terms.reshape(len(terms), -1)
        return (flat @ flat.T,)

    def _summed(self, function: Callable[..., tuple[Array, ...]], weights: Array, lists: Array) -> list[Array]:
        parts = self._workers.map(lambda part: function(weights, lists[part]), spans(len(lists), _PIECE))
        return [np.sum(each, axis=0, dtype=float) for each in zip(*parts, strict=True)]

    def _objective(self, weights: Array, lists: Array) -> tuple[float, Array]:
        loss, gradient = self._summed(self._slope, weights, lists)
        pull = self._precision * (weights - self.guess)
        return float(loss + pull @ (weights - self.guess) / 2), gradient + pull

    def learn(self, lists: Array, weights: Array) -> Array:
        """The most probable weights given some of the lists, by Newton's method from `weights`."""
        if not len(lists := lists[self._useful[lists]]):
            return self.guess
        sample = lists[:: 1 + len(lists) * self._z.shape[1] // _FOR_CURVATURE]
        loss, gradient = self._objective(weights, lists)
        for _ in range(_NEWTON_STEPS):
            curvature = self._summed(self._curvature, weights, sample)[0] * len(lists) / len(sample)
            step = np.linalg.solve(curvature + np.diag(self._precision), gradient)
            while (found := self._objective(weights - step, lists))[0] > loss and step @ gradient > 1e-3:
                step /= 2
            weights, gain, (loss, gradient) = weights - step, loss - found[0], found
            if gain < _CONVERGED:
                break
        return weights

    def blend(self, weights: Array) -> Blend:
        form = self._form(weights) / np.outer(self._scale, self._scale)
        return Blend(*self._range, self._centre.astype(np.float32), form.astype(np.float32))
