"""A fitted recommender."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.archive import record, write_archive
from matfill.arrays import Array, Pair
from matfill.data import ids
from matfill.errors import InputError, count, some, warn
from matfill.features.encoding import as_sources
from matfill.frames.sheet import as_pandas, is_frame
from matfill.recommender.events import Events, Histories
from matfill.recommender.extending import extended
from matfill.recommender.lists import check_length, top_lists
from matfill.recommender.reading import NOUNS, ROLES, as_events, read_events, with_usual
from matfill.recommender.requests import Catalogue, Filter
from matfill.recommender.scoring import Scorer
from matfill.recommender.training import Check
from matfill.reprs import Printed


@lru_cache(typed=True)
def _header(*names: Any) -> pd.Index:
    return pd.Index(names, tupleize_cols=False)


def _frame(names: list[Any], columns: Sequence[Any]) -> pd.DataFrame:
    """Made by position, which takes half the time and lets an id column itself be called `score`."""
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = _header(*names).view()
    return frame


@record("recommender", "_scorer _ids _columns _dated _check")
class Recommender(Printed):
    """Lists of the items that users will choose next. `fit_recommender` makes one, and `load` opens a saved one.

    Rows are users, or baskets, and columns are items. It never changes, so threads may share it.

    Example:
        >>> events = table.gt(0).stack().loc[lambda chosen: chosen].index.to_frame(name=["user", "item"], index=False)
        >>> matfill.fit_recommender(events).recommend([0], n=2).columns.tolist()
        ['user', 'item', 'score', 'position']
    """

    def __init__(
        self, scorer: Scorer, ids: tuple[pd.Index, pd.Index], columns: dict[str, Any], dated: bool, check: Check
    ) -> None:
        self._scorer, self._ids, self._columns, self._dated, self._check = scorer, ids, columns, dated, check
        self._names = columns.get("row", "row"), columns.get("col", "col")
        self._users, self._items = map(Catalogue, ids, NOUNS, strict=True)

    @property
    def row_ids(self) -> pd.Index:
        """The users."""
        return self._ids[0]

    @property
    def col_ids(self) -> pd.Index:
        """The items, with those that only have features."""
        return self._ids[1]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and of items."""
        return len(self._ids[0]), len(self._ids[1])

    @property
    def check(self) -> Check:
        """On the events that the fit hid: the number of `lists`, their `ndcg`, and that of the most `popular`."""
        return self._check

    @property
    def factors(self) -> Pair:
        """(X, Y) in the order of `row_ids` and `col_ids`, for an index that searches by inner product.

        X @ Y.T is the low-rank part of the evidence. Pass what the index finds to `recommend` as `candidates`.
        """
        factors = self._scorer.factors
        return np.array(factors.users(self._scorer.histories)), factors.items.copy()

    def recommend(
        self, rows: Any = None, n: int = 20, *, candidates: Any = None, exclude: Any = None, threads: int | None = None
    ) -> pd.DataFrame:
        """For each of some users, the best items that they have not chosen yet.

        Args:
            rows: one user or several. By default it is all. An unknown user gets popular items, with a warning.
            n: how many for each. A user with fewer items left gets fewer.
            candidates, exclude: the only items to list, and items not to list. Each is a list of items for all users,
                or else pairs: a frame of users and items, or a tuple (users, items).
            threads: by default, all cores.

        Returns:
            A frame of the two ids, `score` and `position`, the best first. Scores compare the items of one user,
            and do not depend on `n`, `candidates` or `exclude`.

        Raises:
            InputError: if the ids are of another type than the fit's.
        """
        users, repeats = self._distinct_users(rows)
        labels = self.row_ids if rows is None else ids.as_index(rows) if (users < 0).any() else None
        listed_for = None
        if candidates is not None or exclude is not None:
            listed_for = self.row_ids[users] if labels is None else labels.unique()
        found, scores = self._lists(self._scorer.histories, users, n, threads, listed_for, candidates, exclude)
        if repeats is not None:
            users, found, scores = users[repeats], found[repeats], scores[repeats]
        line, place = np.nonzero(found >= 0)
        own = self._users.at(users[line]) if labels is None else labels[line]
        return self._listed({self._names[0]: own}, self._names[1], found[line, place], scores[line, place], place)

    def recommend_for(self, cols: Any, n: int = 20, *, candidates: Any = None, exclude: Any = None) -> pd.DataFrame:
        """The best further items for one basket, which need not belong to any user.

        Args:
            cols: the basket's items, in any order. Unknown ones are left out, with a warning.
            n: how many.
            candidates, exclude: lists of the only items to list, and of items not to list.

        Returns:
            A frame of the item, `score` and `position`, the best first. An empty basket gets popular items.

        Raises:
            InputError: if the ids are of another type than the fit's.
        """
        items, width = self._items.find(cols, "the basket"), len(self.col_ids)
        basket = Histories.of_one(ids.occurring(items[items >= 0], width).nonzero()[0], width)
        found, scores = self._lists(basket, np.zeros(1, np.intp), n, None, None, candidates, exclude)
        place = np.flatnonzero(found[0] >= 0)
        return self._listed({}, self._names[1], found[0, place], scores[0, place], place)

    def similar(self, cols: Any, n: int = 10, *, threads: int | None = None) -> pd.DataFrame:
        """For each of some items, those that the same sort of users choose.

        Args:
            cols: one item or several.
            n: how many for each.
            threads: by default, all cores.

        Returns:
            A frame of the item, the `similar` item, `score` and `position`, the most similar first. The score is
            the cosine of the two items' vectors, drawn towards 0 if little is known of either.

        Raises:
            InputError: if an item is unknown, or has neither events nor features.
        """
        items, directions = self._items.require(cols), self._scorer.factors.directions
        if len(blank := items[~directions[items].any(axis=1)]):
            raise InputError(f"nothing is known of the items {some(self.col_ids[blank])}: they have no events")
        barred = np.where(directions.any(axis=1), 0, -np.inf).astype(np.float32)

        def cosines(part: slice) -> Array:
            found = directions[items[part]] @ directions.T + barred
            found[np.arange(len(found)), items[part]] = -np.inf
            return found

        found, scores = top_lists(cosines, (len(items), len(self.col_ids)), n, threads)
        line, place = np.nonzero(found >= 0)
        own = {self._names[1]: self._items.at(items[line])}
        return self._listed(own, "similar", found[line, place], scores[line, place], place)

    def explain(self, row: Any, col: Any, n: int = 10) -> pd.DataFrame:
        """The user's items that speak most for an item.

        Args:
            row, col: one user and one item. If the user has chosen it, the user's other items explain it.
            n: how many at most.

        Returns:
            A frame of the user's items and their `contribution`, the largest first. That is by how much the
            logarithm of the item's odds would fall without the evidence of the user's item.

        Raises:
            InputError: if the user or the item is unknown.
        """
        check_length(n)
        users, items = self._users.require(row), self._items.require(col)
        if len(users) != 1 or len(items) != 1:
            raise InputError("`explain` takes one user and one item")
        basket = self._scorer.histories.of(users)
        basket = basket.only(basket.items != items[0])
        contributions = self._scorer.contributions(basket, int(items[0]))
        order = np.argsort(-contributions, kind="stable")[:n]
        columns = self._items.at(basket.items[order]), contributions[order].astype(float)
        return _frame([self._names[1], "contribution"], columns)

    def extend(self, events: Any = None, *, col_features: Any = None, **columns: Any) -> Recommender:
        """A recommender that also knows new events, users and items, without a refit. This one stays as it is.

        Users' lists follow their new events at once. A new item gets a vector from its features and its users.
        What was learned of the other items stays, so refit when much is new.

        Args:
            events: as for `fit_recommender`. Those without a time count as the latest.
            col_features: the features of new items, in the form that the fit had.
            columns: `row`, `col`, `counts`, `ratings` and `time`, where their names differ from the fit's.

        Returns:
            The new recommender.

        Raises:
            InputError: if the ids are of another type, or there are features, ratings or times that the fit had not.
        """
        if unknown := set(columns) - set(ROLES):
            raise TypeError(f"extend() got an unexpected keyword argument {min(unknown)!r}")
        if col_features is not None and self._scorer.content is None:
            raise InputError("the recommender was fitted without `col_features=`, so it cannot use them; refit it")
        if is_frame(events):
            events = as_pandas(events)
            columns = with_usual(columns, self._columns, [*events.columns, *events.index.names])
        elif isinstance(events, (str, os.PathLike)):
            events = read_events(Path(events), columns, self._ids, self._columns)[0]
        old, new = self._events(), None if events is None else as_events(events, columns)
        sources = as_sources(col_features, self.col_ids, self._names[1], "col_features", overlap=False)
        scorer, labels = extended(self._scorer, old, new, sources)
        return Recommender(scorer, labels, self._columns, self._dated, self._check)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recommender to one file, which is replaced whole or not at all. `matfill.load` opens it.

        The file holds every user's items, so share it only as you would the events.

        Args:
            path: the file.

        Raises:
            InputError: if its folder does not exist, or an id is of a type that cannot be saved.
        """
        write_archive(Path(path), self)

    def __repr__(self) -> str:
        scorer = self._scorer
        used = {
            "counts": scorer.signals.counts,
            "ratings": scorer.signals.rating,
            "times": scorer.signals.times,
            "features": scorer.content,
        }
        extras = ", ".join(name for name, given in used.items() if given)
        sizes = f"{count(self.shape[0], 'user')} and {count(self.shape[1], 'item')}"
        choices = count(len(scorer.histories.items), "choice") + f" with {extras}" * bool(extras)
        return f"Recommender for {sizes}, from {choices}.\n{self._check}"

    def _events(self) -> Events:
        histories = self._scorer.histories
        return Events(self._ids, histories.users, histories.items, histories.details, self._columns, self._dated)

    def _distinct_users(self, rows: Any) -> tuple[Array, Array | None]:
        """The position of each distinct user, or -1; and if some are given twice, each one's place among those."""
        if rows is None:
            return np.arange(len(self.row_ids)), None
        if (found := self._users.quickly(rows)) is not None and len(found) == 1:
            return found, None
        labels = ids.as_index(rows)
        distinct = labels.unique()
        found = ids.locate(self.row_ids, distinct, "user")
        if unknown := int(np.sum(found < 0)):
            warn(f"the most popular items are listed for {count(unknown, 'unknown user')}: {some(distinct[found < 0])}")
        return found, None if len(distinct) == len(labels) else distinct.get_indexer(labels)

    def _lists(
        self,
        histories: Histories,
        users: Array,
        n: int,
        threads: int | None,
        labels: pd.Index | None,
        candidates: Any,
        exclude: Any,
    ) -> Pair:
        filters = [
            Filter.of(given, option, self._items, labels, self._names)
            for option, given in (("candidates", candidates), ("exclude", exclude))
            if given is not None
        ]

        def scores(part: slice) -> Array:
            found = self._scorer.scores(histories.of(users[part]))
            for each in filters:
                each.apply(found, part)
            return found

        return top_lists(scores, (len(users), histories.width), n, threads)

    def _listed(self, own: dict[Any, Any], name: Any, items: Array, scores: Array, place: Array) -> pd.DataFrame:
        columns = *own.values(), self._items.at(items), scores.astype(float), place + 1
        return _frame([*own, name, "score", "position"], columns)
