"""Fitting a `Scorer`: its parts on most of the entries, its blend on the rest, and then the parts again on all."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from matfill.archive import record
from matfill.arrays import Array
from matfill.engine.base import Engine
from matfill.engine.local import LocalEngine
from matfill.engine.workers import Workers
from matfill.errors import count
from matfill.progress import Report
from matfill.recommender import factors
from matfill.recommender.blend import Blend, Lessons
from matfill.recommender.content import Content
from matfill.recommender.events import Histories
from matfill.recommender.factors import Factors
from matfill.recommender.holdout import LIST, Holdout, gains, to_hide
from matfill.recommender.lists import best, pieces
from matfill.recommender.neighbours import Neighbours
from matfill.recommender.scoring import TRUSTED, Scorer
from matfill.recommender.signals import Signals, liked

_SMALL, _ROUNDS = 100_000, 4  # small data are split again, until the rounds have so many entries in all
_NEGLIGIBLE = 0.005  # a share of hidden entries that is not worth fitting the neighbours again for
_FEWEST_LISTS = 10  # with fewer, chance would decide the check


@record("recommender check", "lists ndcg popular")
@dataclass(frozen=True)
class Check:
    """The mean NDCG@20 of some users' held-out `lists`, and that of the most popular items."""

    lists: int
    ndcg: float
    popular: float

    @property
    def failed(self) -> bool:
        return self.lists >= _FEWEST_LISTS and self.ndcg < self.popular

    def __str__(self) -> str:
        if self.lists < _FEWEST_LISTS:
            return "Too few users have two items to check the lists on held-out events."
        found = f"On {count(self.lists, 'held-out list')}, NDCG@{LIST} was {self.ndcg:.3f}, against {self.popular:.3f}"
        return f"{found} for the most popular items" + (", so those are recommended instead." if self.failed else ".")


class _Round(NamedTuple):
    """For each held-out user: the shortlist's features, its places in use, its hits, and what they are judged by."""

    features: Array
    listed: Array
    hits: Array
    ideal: Array
    popular: Array


def _engine(histories: Histories, workers: Workers, client: Any) -> Engine:
    shape, ones = (len(histories), histories.width), np.ones(len(histories.items))
    engine = LocalEngine.build(histories.users, histories.items, ones, None, shape, workers)
    if client is None:
        return engine
    from matfill.engine.dask.cluster import ClusterEngine

    return ClusterEngine.copy_of(engine, client)


def _round(scorer: Scorer, holdout: Holdout, workers: Workers) -> _Round:
    def described(part: slice) -> tuple[Array, ...]:
        baskets = scorer.histories.of(holdout.users[part])
        return *scorer.described(baskets)[:2], best(scorer.by_popularity(baskets), LIST)

    found = workers.map(described, pieces(len(holdout.users), scorer.histories.width))
    listed, features, popular = map(np.concatenate, zip(*found, strict=True))
    return _Round(features, listed >= 0, holdout.hits(listed), holdout.ideal(), holdout.ndcg(popular))


def _blend(rounds: list[_Round], workers: Workers) -> tuple[Blend | None, Check]:
    """Each half of the lists checks the weights that the other half gives."""
    whole = _Round(*map(np.concatenate, zip(*rounds, strict=True)))
    lessons = Lessons(whole.features, whole.listed, whole.hits / whole.ideal[:, None], TRUSTED, workers)
    lists, weights, total = np.arange(len(whole.hits)), lessons.guess, 0.0
    for taught, tested in (lists[::2], lists[1::2]), (lists[1::2], lists[::2]):
        weights = lessons.learn(taught, weights)
        order = np.argsort(-lessons.logits(weights, tested), axis=1, kind="stable")[:, :LIST]
        total += np.sum(gains(np.take_along_axis(whole.hits[tested], order, 1)) / whole.ideal[tested])
    check = Check(len(lists), float(total / max(len(lists), 1)), float(whole.popular.sum() / max(len(lists), 1)))
    return None if check.failed else lessons.blend(lessons.learn(lists, weights)), check


def _with_new_items(scorer: Scorer) -> Scorer:
    """Items that no one has chosen get the vectors that their features suggest.

    The held-out lists go without them. They could only be wrong there, and would teach the blend to distrust features.
    """
    if scorer.content is None:
        return scorer
    vectors = np.where(scorer.histories.popularity[:, None] == 0, scorer.content.expected[0], scorer.factors.items)
    return replace(scorer, factors=replace(scorer.factors, items=vectors))


def train(
    histories: Histories, content: Content | None, seed: int, workers: Workers, client: Any, report: Report
) -> tuple[Scorer, Check]:
    rng, signals, rounds = np.random.default_rng(seed), Signals.of(histories), list[_Round]()
    wanted, settings = liked(histories, signals.threshold), None

    def scorer(own: Histories, found: Factors, neighbours: Neighbours, blend: Blend | None = None) -> Scorer:
        described = content and content.fitted(found.items, own.popularity)
        return Scorer(own, signals, found, neighbours, signals.tastes(own, rng), described, blend)

    for _ in range(1 if signals.times else int(np.clip(_SMALL // len(histories.items), 1, _ROUNDS))):
        hidden = to_hide(histories, signals.times, rng)
        rest, holdout = histories.only(~hidden), Holdout.of(histories.only(hidden & wanted), rng)
        report("Fitting factors", None)
        engine = _engine(rest, workers, client)
        if settings is None:
            settings, vectors = factors.tuned(engine, rest, holdout, rng)
        else:  # from a new start, since the last vectors have seen what is hidden now
            vectors = factors.afresh(engine, settings, rng)
        report("Regressing items on their neighbours", None)
        neighbours = Neighbours.fit(engine, rest)
        trial = scorer(rest, factors.finished(engine, settings, vectors), neighbours)
        rounds.append(_round(trial, holdout, workers))
    del trial, rest, engine
    report("Blending", None)
    blend, check = _blend(rounds, workers)
    report("Fitting all events", None)
    assert settings is not None
    engine = _engine(histories, workers, client)
    found = factors.finished(engine, settings, factors.swept(engine, settings, vectors))
    if hidden.mean() > _NEGLIGIBLE:
        neighbours = Neighbours.fit(engine, histories)
    return _with_new_items(scorer(histories, found, neighbours, blend)), check
