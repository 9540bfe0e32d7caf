"""Hiding some of users' items, and scoring lists against them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matfill.arrays import Array
from matfill.data.ids import cell_keys
from matfill.recommender.events import Histories

LIST = 20  # items in the lists by which a fit chooses its settings
_OF_USER = 0.1  # of a user's items are hidden, and at least one
_OF_ALL = 0.08  # of all entries at most, or else the fit to the rest would be too unlike the last one
_ENOUGH = 6000  # users' lists, beyond which the blend's few weights gain nothing
_CELLS, _FEWEST = 10**8, 2000  # scoring all items for all lists may cost this much, or what this many lists cost


def _discounts(n: int) -> Array:
    return 1 / np.log2(np.arange(n) + 2)


@dataclass(frozen=True)
class Holdout:
    """Some `users`, with the hidden items that each of them liked."""

    users: Array
    wanted: Histories

    @classmethod
    def of(cls, wanted: Histories, rng: np.random.Generator) -> Holdout:
        """For the users that have any `wanted` item, in random order."""
        users = rng.permutation(np.flatnonzero(wanted.sizes))
        return cls(users, wanted.of(users))

    def first(self, n: int) -> Holdout:
        return Holdout(self.users[:n], self.wanted.of(np.arange(len(self.users))[:n]))

    @cached_property
    def _keys(self) -> Array:
        return np.append(self.wanted.keys, np.iinfo(np.int64).max)

    def hits(self, lists: Array) -> Array:
        """Which of each user's listed items are wanted. -1 is no item."""
        keys = cell_keys(np.arange(len(lists))[:, None], lists, self.wanted.width)
        return (self._keys[np.searchsorted(self._keys, keys)] == keys) & (lists >= 0)

    def ideal(self, n: int = LIST) -> Array:
        """Each user's discounted gain from a perfect list of `n`."""
        return _discounts(min(n, self.wanted.width)).cumsum()[np.minimum(self.wanted.sizes, n) - 1]

    def ndcg(self, lists: Array, n: int = LIST) -> Array:
        """Of each user's list."""
        return gains(self.hits(lists[:, :n])) / self.ideal(n)


def gains(hits: Array) -> Array:
    """The discounted cumulative gain of each list."""
    return hits @ _discounts(hits.shape[1])


def at_random(histories: Histories, hidden: Array, rng: np.random.Generator) -> Array:
    """A mask with `hidden[u]` of each user's entries."""
    mask, users = np.zeros(len(histories.items), bool), histories.users
    entries = np.flatnonzero(hidden[users])
    own = users[entries]
    entries = entries[np.argsort(own + rng.random(len(own)))]
    mask[entries[np.arange(len(own)) - np.searchsorted(own, own) < hidden[own]]] = True
    return mask


def _most_lists(histories: Histories) -> int:
    return int(np.clip(_CELLS // histories.width, _FEWEST, _ENOUGH))


def _scattered(histories: Histories, rng: np.random.Generator) -> Array:
    sizes = histories.sizes
    users = rng.permutation(np.flatnonzero(sizes > 1))[: _most_lists(histories)]
    each = np.maximum(1, np.rint(_OF_USER * sizes[users])).astype(int)
    hidden = np.zeros(len(sizes), int)
    hidden[users] = each * (np.cumsum(each) - each < _OF_ALL * len(histories.items))
    return at_random(histories, hidden, rng)


def _latest(histories: Histories, rng: np.random.Generator) -> Array:
    """The latest entries, but no more than the later half of any user's. Equal times are in random order."""
    times, sizes, users = histories.details["times"], histories.sizes, histories.users
    last = np.full(len(sizes), -np.inf)
    np.maximum.at(last, users, times)
    candidates = rng.permutation(np.flatnonzero(sizes > 1))
    chosen = np.sort(candidates[np.argsort(-last[candidates], kind="stable")[: _most_lists(histories)]])
    own, entries = histories.of(chosen), np.flatnonzero(np.isin(users, chosen))
    moments = np.empty(len(entries))
    moments[np.lexsort([rng.random(len(entries)), times[entries]])] = np.arange(len(entries))
    eligible = own.later(moments) < (own.sizes // 2)[own.users]
    if len(chosen) < len(candidates):  # none from before the time at which the other users were still active
        eligible &= times[entries] >= last[chosen].min()
    mask = np.zeros(len(times), bool)
    mask[entries[eligible][np.argsort(-moments[eligible])[: int(np.ceil(_OF_ALL * len(times)))]]] = True
    return mask


def to_hide(histories: Histories, timed: bool, rng: np.random.Generator) -> Array:
    """A mask of the entries on which a fit chooses its settings. Every user keeps an item."""
    return (_latest if timed else _scattered)(histories, rng)
