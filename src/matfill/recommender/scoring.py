"""From baskets to the scores of all items.

The factors and the neighbours give every item a rough score. The best by that, and the most popular, make a
shortlist. The blend weighs all the evidence on those, and the other items follow them in their rough order.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.engine.cpu.baskets import linked_sums, mix_in_links, take_first
from matfill.engine.cpu.neighbours import RIDGES
from matfill.engine.cpu.operations import value_product
from matfill.recommender.blend import Blend, chances
from matfill.recommender.content import Content
from matfill.recommender.events import Histories
from matfill.recommender.factors import Factors
from matfill.recommender.lists import best
from matfill.recommender.neighbours import MIDDLE, Neighbours
from matfill.recommender.signals import Signals, liked

_BY_SCORE, _BY_POPULARITY, _BY_TREND = 64, 20, 24  # the shortlist's parts: a few times the usual length of a list
_KNEE = 2.0  # evidence counts in proportion up to the shortlist's mean over this, and by its logarithm from there
_LEADING = 0.9  # of the factors' squares are enough for a rough score, which is most of the work of a list
_TIE = 1e-5  # of a rough score, by which popularity orders the items for which nothing else speaks
TRUSTED = [2, 3 + MIDDLE, 2 + RIDGES]  # the features of the factors' score and of the firmer regressions


def _taken(scores: Array, by: Array, n: int) -> Array:
    """The best `n` by some measure, which are struck out of `scores`."""
    found = best(by, n)
    scores[np.arange(len(found))[:, None], found] = -np.inf  # where there is a -1, all are gone anyway
    return found


@record("scorer", "histories signals factors neighbours tastes content blend")
@dataclass(frozen=True)
class Scorer:
    """All that is known of the items. Without a `blend`, the most popular come first."""

    histories: Histories
    signals: Signals
    factors: Factors
    neighbours: Neighbours
    tastes: Array | None
    content: Content | None
    blend: Blend | None

    @cached_property
    def _trends(self) -> list[Array]:
        return self.signals.trends(self.histories)

    @cached_property
    def _is_new(self) -> Array:
        """Whether an item has a vector, but had no events in the fit."""
        return ~self.neighbours.fitted & self.factors.items.any(axis=1)

    @cached_property
    def _traits(self) -> Array:
        popularity = np.log1p(self.histories.popularity)
        if self.content:
            popularity = np.where(self._is_new, np.maximum(popularity, self.content.expected[1]), popularity)
        return np.column_stack([popularity, *self._trends, *self.signals.traits(self.histories)]).astype(np.float32)

    @cached_property
    def popular(self) -> Array:
        """Each item's share of the entries that were liked."""
        items = self.histories.items[liked(self.histories, self.signals.threshold)]
        return (np.bincount(items, minlength=self.histories.width) / max(len(items), 1)).astype(np.float32)

    @cached_property
    def _boost(self) -> Array:
        return np.exp(self._trends[0] if self._trends else np.zeros(self.histories.width)).astype(np.float32)

    @cached_property
    def _floor(self) -> Array:
        current = self.popular * self._boost
        return np.float32(_TIE) * current / (current.max() or np.float32(1))

    def by_popularity(self, baskets: Histories) -> Array:
        scores = np.tile(self.popular, (len(baskets), 1))
        scores[baskets.users, baskets.items] = -np.inf
        return scores

    def shortlists(self, baskets: Histories, vectors: Array) -> tuple[Array, Array]:
        """Each basket's shortlist, with -1 where the items ran out, and the rough scores of the items left."""
        scores = vectors[:, : len(self._leading)] @ self._leading
        mix_in_links(baskets.links(), self.neighbours.links(MIDDLE), self.neighbours.mass, self._floor, scores)
        parts = [_taken(scores, scores, _BY_SCORE)]
        if self._trends:
            parts.append(_taken(scores, scores * self._boost, _BY_TREND))
        parts.append(take_first(scores, self._by_floor, _BY_POPULARITY))
        return np.concatenate(parts, axis=1), scores

    @cached_property
    def _by_floor(self) -> Array:
        return np.argsort(-self._floor, kind="stable").astype(np.int32)

    @cached_property
    def _leading(self) -> Array:
        """The factors of the rough score, one a row. A new item's count twice, since it has no neighbours."""
        energy = np.sum(self.factors.items**2, axis=0, dtype=float).cumsum()
        leading = self.factors.items[:, : 1 + np.searchsorted(energy, _LEADING * energy[-1])]
        return np.ascontiguousarray(leading.T * (1 + self._is_new), np.float32)

    def evidence(self, baskets: Histories, vectors: Array, listed: Array, emphases: list[Array]) -> Array:
        """For each sort of evidence, its value for each listed item. Each is a sum over the basket's items."""
        links, own = self.neighbours.links, self.factors.items[listed]
        found = [(own @ vectors[..., None])[..., 0], *linked_sums(baskets.links(), links(slice(None)), listed)]
        for emphasis in emphases:
            summed = value_product(baskets.block(emphasis), self.factors.table)[:, : own.shape[2]]
            found.append((own @ (summed / self.factors.diagonal)[..., None])[..., 0])
            found.extend(linked_sums(baskets.links(emphasis), links(slice(MIDDLE, MIDDLE + 1)), listed))
        if self.tastes is not None:
            summed = value_product(baskets.block(emphases[0]), self.tastes)
            found.append((self.tastes[listed] @ summed[..., None])[..., 0])
        if self.content:
            found.append((self.content.expected[0][listed] @ vectors[..., None])[..., 0])
        return np.array(found)

    def features(self, evidence: Array, units: Array, listed: Array, sizes: Array) -> Array:
        """What the blend sees: a constant, the basket's size, the evidence in its `units`, and the item's traits."""
        relative = np.arcsinh(evidence / units)
        for own, stand_in in self._stand_ins:
            relative[own] = np.where(self._is_new[listed], relative[stand_in], relative[own])
        out = np.empty((*listed.shape, 2 + len(evidence) + self._traits.shape[1]), np.float32)
        out[..., 0], out[..., 1] = 1, np.log1p(sizes)[:, None]
        out[..., 2 : 2 + len(evidence)] = relative.transpose(1, 2, 0)
        out[..., 2 + len(evidence) :] = self._traits[listed]
        return out

    @cached_property
    def _stand_ins(self) -> list[tuple[int, int]]:
        """Pairs of sorts of evidence: that of the factors stands in for the neighbours that a new item lacks."""
        if not self._is_new.any():
            return []
        emphases = len(self.signals.emphases(self.histories.of(np.array([-1]))))
        return [(1 + r, 0) for r in range(RIDGES)] + [(RIDGES + 2 * e + 2, RIDGES + 2 * e + 1) for e in range(emphases)]

    @staticmethod
    def units(evidence: Array, listed: Array) -> Array:
        """Of each sort of evidence in each list. They make a basket of two items look like one of two hundred."""
        sums = np.abs(evidence).sum(axis=2, keepdims=True, where=listed >= 0)
        return sums * np.float32(1 / (_KNEE * _BY_SCORE)) + 1e-12

    def described(self, baskets: Histories) -> tuple[Array, Array, Array]:
        """Each basket's shortlist, its features, and the rough scores of the other items."""
        vectors = self.factors.users(baskets)
        listed, scores = self.shortlists(baskets, vectors)
        evidence = self.evidence(baskets, vectors, listed, self.signals.emphases(baskets))
        return listed, self.features(evidence, self.units(evidence, listed), listed, baskets.sizes), scores

    def scores(self, baskets: Histories) -> Array:
        """Of all items for each basket, with minus infinity for its own. A shortlist's add up to 1."""
        if self.blend is None:
            return self.by_popularity(baskets)
        listed, features, scores = self.described(baskets)
        known = listed >= 0
        found = np.maximum(chances(np.where(known, self.blend.logits(features), -np.inf)), np.float32(1e-20))
        least = found.min(axis=1, keepdims=True, where=known, initial=1)
        scores *= least / (np.float32(1.01) * scores.max(axis=1, keepdims=True, initial=_TIE))
        rows, places = np.nonzero(known)
        scores[rows, listed[rows, places]] = found[rows, places]
        if not (sizes := baskets.sizes).all():
            current = self.popular * self._boost
            scores[sizes == 0] = current / (current.sum() or 1)
        return scores

    def contributions(self, basket: Histories, item: int) -> Array:
        """By how much the logit of `item` would fall without the evidence of each of one basket's items."""
        if self.blend is None:
            return np.zeros(len(basket.items))
        vector, emphases, n = self.factors.users(basket), self.signals.emphases(basket), len(basket.items)
        listed = self.shortlists(basket, vector)[0]
        units = self.units(self.evidence(basket, vector, listed, emphases), listed)
        apart = Histories(np.minimum(np.arange(n + 2), n), basket.items, basket.width, {})  # and an empty one last
        items = np.full((n + 1, 1), item, np.int32)
        shares = np.vstack([self.factors.shares(basket.items), np.zeros_like(vector)])
        parts = self.evidence(apart, shares, items, emphases)
        without = parts.sum(axis=1, keepdims=True) - parts
        logits = self.blend.logits(self.features(without, units, items, np.full(n + 1, n)))[:, 0]
        return logits[-1] - logits[:-1]
