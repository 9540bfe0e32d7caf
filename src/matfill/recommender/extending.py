"""Adding events and items to a fitted `Scorer`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.data import ids
from matfill.errors import InputError
from matfill.features.encoding import Sources
from matfill.recommender.events import Events, Histories, joined
from matfill.recommender.scoring import Scorer


def widened(known: pd.Index, more: pd.Index, noun: str) -> pd.Index:
    """The `known` ids, and after them those of `more` that are new."""
    new = more[ids.locate(known, more, noun) < 0]
    return known.append(new) if len(new) else known


def _comparable(new: Events, old: Events) -> Events:
    """Events without a time are the latest."""
    for name, option in ("ratings", "ratings"), ("times", "time"):
        if name in new.details and name not in old.details:
            raise InputError(f"the recommender was fitted without `{option}=`, so it cannot use {name}; refit it")
    details = dict(new.details)
    if "times" in old.details:
        if "times" in new.details and new.dated != old.dated:
            raise InputError(f"the fit's times were {'dates' if old.dated else 'numbers'}, and the new ones are not")
        details["times"] = new.details.get("times", np.full(len(new), np.nextafter(old.details["times"].max(), np.inf)))
    return replace(new, details=details)


def _folded_in(scorer: Scorer, histories: Histories, items: Array, vectors: Array) -> Array:
    """The vectors of new `items`, from those of the users who chose them."""
    at = np.flatnonzero(np.isin(histories.items, items))
    users, places = np.unique(histories.users[at], return_inverse=True)
    labels = pd.RangeIndex(len(items)), pd.RangeIndex(len(users))
    choosers = Events(labels, np.searchsorted(items, histories.items[at]), places, {}, {}).histories()
    factors = replace(scorer.factors, items=vectors)
    return factors.new_items(choosers, factors.users(histories.of(users)), vectors[items])


def extended(
    scorer: Scorer, old: Events, new: Events | None, sources: Sources | None
) -> tuple[Scorer, tuple[pd.Index, pd.Index]]:
    """With the ids. The fitted items keep their vectors and neighbours, and the others get vectors anew."""
    users, items = old.ids
    if new is not None:
        users, items = widened(users, new.ids[0], "user"), widened(items, new.ids[1], "item")
    if sources:
        items = widened(items, sources.ids, "item")
    histories = joined([old] if new is None else [old, _comparable(new, old)], (users, items)).histories()
    neighbours, content = (
        scorer.neighbours.widened(len(items)),
        scorer.content and scorer.content.widened(items, sources),
    )
    more = (0, len(items) - len(old.ids[1])), (0, 0)
    vectors = np.pad(scorer.factors.items, more)
    vectors[~neighbours.fitted] = content.expected[0][~neighbours.fitted] if content else 0
    if len(chosen := np.flatnonzero(~neighbours.fitted & (histories.popularity > 0))):
        vectors[chosen] = _folded_in(scorer, histories, chosen, vectors)
    factors = replace(scorer.factors, items=vectors)
    tastes = None if scorer.tastes is None else np.pad(scorer.tastes, more)
    return Scorer(histories, scorer.signals, factors, neighbours, tastes, content, scorer.blend), (users, items)
