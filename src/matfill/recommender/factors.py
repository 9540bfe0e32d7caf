"""The low-rank part: factors under which an unseen item is a weak zero."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from matfill.archive import record
from matfill.arrays import Array, Pair
from matfill.engine.base import Engine
from matfill.engine.cpu.operations import empty_table, table
from matfill.engine.cpu.top_n import best_in_rows
from matfill.engine.cpu.weak_zeros import solve_choices
from matfill.recommender.events import Histories
from matfill.recommender.holdout import LIST, Holdout
from matfill.recommender.lists import pieces

_STEPS, _FOLD_IN_STEPS = 3, 10  # of conjugate gradients: from a line's last vector, and from nothing
_CONFIDENCE, _SHRINKAGE = 0.25, 0.4  # where the search starts; see `Settings`. The best of seven sets lay around these
_GAIN = 0.01  # in NDCG, for which a move is kept. A trial gains some by its further sweeps alone
_MANY = 2_000_000  # entries; see `_effort`
_EXPECTED = 10  # users, whose choices tell as much of a new item as its features do
_STRIDE, _MOVES = 3.0, 5  # a setting is multiplied by this, at most so often in one direction
_TRIAL_CELLS, _TRIAL_LISTS = 10**7, 1000  # the scores that a trial may cost, or the lists if that is more


class _Effort(NamedTuple):
    rank: int  # the neighbours hold the detail that more factors would
    first_sweeps: int  # from a random start
    sweeps: int  # after a change of settings or entries


def _effort(engine: Engine) -> _Effort:
    """Millions of entries cost much more, and settle the vectors sooner."""
    return _Effort(128, 6, 3) if engine.size <= _MANY else _Effort(64, 3, 1)


@dataclass(frozen=True)
class Settings:
    """A chosen item counts 1 + `confidence` times as much as an unseen one.

    The ridge is `shrinkage` times the largest singular value that noise of that weight would have.
    """

    confidence: float
    shrinkage: float

    @classmethod
    def guess(cls, engine: Engine) -> Settings:
        """The sparser the data, the less a zero says."""
        density = engine.size / np.prod([np.count_nonzero(counts) for counts in engine.counts], dtype=float)
        return cls(_CONFIDENCE / float(np.sqrt(density)), _SHRINKAGE)

    def ridge(self, engine: Engine) -> float:
        noise = sum(np.sqrt(engine.size / np.count_nonzero(counts)) for counts in engine.counts)
        return float(self.shrinkage * (1 + self.confidence) * noise)


@record("choice factors", "items diagonal user_gram confidence")
@dataclass(frozen=True)
class Factors:
    """The items' vectors, whose Gram matrix plus the ridge is `diagonal`. `user_gram` is the same for the users."""

    items: Array
    diagonal: Array
    user_gram: Array
    confidence: float

    @cached_property
    def table(self) -> Array:
        return table(self.items)

    def users(self, baskets: Histories) -> Array:
        """The vector of each basket."""
        return solve_choices(baskets.block(), self.table, self.diagonal, self.confidence, _FOLD_IN_STEPS, None)

    def new_items(self, choosers: Histories, users: Array, expected: Array) -> Array:
        """The vectors of items, from each one's `choosers` among the vectors `users`, and what was `expected` of it.

        Those who have not chosen a new item may never have seen it, so they do not count against the expectation.
        """
        diagonal, turn = np.linalg.eigh(self.user_gram)
        found = solve_choices(choosers.block(), users @ turn, diagonal, self.confidence, _FOLD_IN_STEPS, None) @ turn.T
        return found + expected * (_EXPECTED / (_EXPECTED + choosers.sizes[:, None]))

    @cached_property
    def directions(self) -> Array:
        """The items' vectors at a length of nearly 1, or less if they were short: their direction is then chance."""
        squares = np.sum(self.items**2, axis=1, keepdims=True)
        return self.items / np.sqrt(squares + (np.median(squares[squares > 0]) if squares.any() else 1))

    def shares(self, basket: Array) -> Array:
        """What each of a basket's items adds to its vector."""
        held = self.items[basket].astype(float)
        precision = np.diag(self.diagonal) + self.confidence * held.T @ held
        return ((1 + self.confidence) * np.linalg.solve(precision, held.T).T).astype(np.float32)


def _gram(engine: Engine, vectors: Array) -> Array:
    return engine.workers.total(lambda rows: (vectors[rows].T @ vectors[rows],), *vectors.shape)[0]


def _turned(engine: Engine, vectors: Array, turn: Array, in_place: bool) -> Array:
    out = vectors if in_place else empty_table(len(vectors), len(turn), np.float32)
    return engine.workers.fill(out, lambda rows: vectors[rows] @ turn)


def _axes(engine: Engine, vectors: Array, ridge: float) -> Pair:
    """The eigenvalues of the Gram matrix plus the ridge, and its eigenvectors."""
    squares, turn = np.linalg.eigh(_gram(engine, vectors))
    return (np.maximum(squares[::-1], 0) + ridge).astype(np.float32), turn[:, ::-1].astype(np.float32)


def swept(engine: Engine, settings: Settings, start: Pair, sweeps: int | None = None) -> Pair:
    """The users' and the items' vectors after some sweeps of alternating least squares."""
    vectors = list(start)
    for at, side in enumerate((0, 1) * (sweeps or _effort(engine).sweeps)):
        diagonal, turn = _axes(engine, vectors[1 - side], settings.ridge(engine))
        vectors = [_turned(engine, each, turn, at > 0) for each in vectors]
        vectors[side] = engine.solve_choices(
            side, vectors[1 - side], diagonal, settings.confidence, _STEPS, vectors[side]
        )
    return vectors[0], vectors[1]


def afresh(engine: Engine, settings: Settings, rng: np.random.Generator) -> Pair:
    """`swept`, from one step of subspace iteration."""
    rank = min(_effort(engine).rank, 16 * -(-min(engine.shape) // 16))
    items = engine.weight_product(1, engine.weight_product(0, rng.standard_normal((engine.shape[1], rank), np.float32)))
    items *= np.sqrt(settings.ridge(engine) * rank) / np.linalg.norm(items.astype(float))
    return swept(engine, settings, (np.zeros((engine.shape[0], rank), np.float32), items), _effort(engine).first_sweeps)


def finished(engine: Engine, settings: Settings, vectors: Pair) -> Factors:
    ridge = settings.ridge(engine)
    diagonal, turn = _axes(engine, vectors[1], ridge)
    user_gram = turn.T @ _gram(engine, vectors[0]) @ turn + ridge * np.eye(len(turn))
    return Factors(vectors[1] @ turn, diagonal, user_gram.astype(np.float32), settings.confidence)


def _judge(engine: Engine, train: Histories, holdout: Holdout) -> Callable[[Pair], float]:
    """Measures the lists that some vectors give."""
    holdout = holdout.first(max(_TRIAL_CELLS // train.width, _TRIAL_LISTS))
    users, lists = holdout.users, np.empty((len(holdout.users), LIST), np.int32)

    def ndcg(vectors: Pair) -> float:
        engine.workers.map(
            lambda part: best_in_rows(
                vectors[0][users[part]] @ vectors[1].T, users[part], train.indptr, train.items, lists[part]
            ),
            pieces(len(users), train.width),
        )
        return float(holdout.ndcg(lists).sum())

    return ndcg


def tuned(engine: Engine, train: Histories, holdout: Holdout, rng: np.random.Generator) -> tuple[Settings, Pair]:
    """Move each setting for as long as the held-out lists improve. A trial starts from the best vectors so far."""
    settings, ndcg = Settings.guess(engine), _judge(engine, train, holdout)
    vectors = afresh(engine, settings, rng)
    best = ndcg(vectors)
    for name, strides in ("confidence", (_STRIDE, 1 / _STRIDE)), ("shrinkage", (1 / _STRIDE,)):
        first = settings
        for stride in strides:
            for _ in range(_MOVES):
                trial = replace(settings, **{name: getattr(settings, name) * stride})
                found = swept(engine, trial, vectors)
                if (score := ndcg(found)) <= (1 + _GAIN) * best:
                    break
                settings, vectors, best = trial, found, score
            if settings != first:
                break
    return settings, vectors
