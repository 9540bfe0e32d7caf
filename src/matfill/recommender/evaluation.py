"""Lists against held-out events, beside the most popular items."""

import json
import os
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from matfill.arrays import Array
from matfill.errors import InputError, count
from matfill.frames.roles import are_events
from matfill.frames.sheet import from_frame, is_frame
from matfill.model.info import LEVEL_WITH
from matfill.plots import new_figure, save_figure
from matfill.recommender.content import Content
from matfill.recommender.events import Events, Histories
from matfill.recommender.fit import described, fit_recommender, fitted
from matfill.recommender.holdout import LIST, Holdout, at_random
from matfill.recommender.lists import check_length, top_lists
from matfill.recommender.reading import ROLES, as_events
from matfill.recommender.result import Recommender
from matfill.recommender.signals import liked, mean_rating
from matfill.reprs import Printed

_OWN, _POPULAR = "matfill", "most popular"
_MOST_USERS = 50_000  # whose lists are made; more would not move the third digit
_GROUPS = 5  # of users by the length of their history, and of items by their popularity
_SPLITS = {"entry": "at random", "time": "the latest"}


@dataclass(frozen=True, repr=False)
class ListEvaluation(Printed):
    """What `evaluate` finds of a recommender.

    Attributes:
        scores: for "matfill" and "most popular", the `recall` and `ndcg` of lists of `n`, as means over users, and the
            `coverage`, which is the share of the catalogue that is in some list.
        users, held_out: how many users' lists were scored, and against how many items.
        newcomers: users who were not scored, since all their events were held out.
        by_history: each method's NDCG, for users by how many items the fit saw of them.
        by_popularity: the shares of the held-out items and of each method's lists, by the items' rank in popularity.
    """

    scores: dict[str, dict[str, float]]
    n: int
    split: str
    users: int
    held_out: int
    newcomers: int
    by_history: pd.DataFrame = field(compare=False)
    by_popularity: pd.DataFrame = field(compare=False)

    @property
    def recall(self) -> float:
        return self.scores[_OWN]["recall"]

    @property
    def ndcg(self) -> float:
        return self.scores[_OWN]["ndcg"]

    @property
    def coverage(self) -> float:
        return self.scores[_OWN]["coverage"]

    @property
    def verdict(self) -> str:
        """In words: whether the lists beat the most popular items."""
        popular = self.scores[_POPULAR]
        better, worse = self.ndcg > (1 + LEVEL_WITH) * popular["ndcg"], self.ndcg < (1 - LEVEL_WITH) * popular["ndcg"]
        judged = "beat" if better else "lose to" if worse else "are no better than"
        found = f"lists of {self.n} hold {self.recall:.1%} of a user's held-out items, against {popular['recall']:.1%}"
        return f"The recommendations {judged} the most popular items: {found}."

    def heading(self) -> str:
        sizes = f"{count(self.held_out, 'held-out item')} of {count(self.users, 'user')}"
        left_out = f"; {count(self.newcomers, 'user')} without earlier events left out" * bool(self.newcomers)
        return f"Lists of {self.n} against {sizes} ({_SPLITS[self.split]}{left_out})"

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.scores).T

    def to_json(self) -> str:
        tables = {
            name: getattr(self, name).reset_index().to_dict("records") for name in ("by_history", "by_popularity")
        }
        return json.dumps({"verdict": self.verdict} | asdict(self) | tables, indent=2)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure of `by_history` and `by_popularity`. It is saved to `path`, if one is given."""
        figure, colours = new_figure((10, 3.6)), {_OWN: "#1f66b3", _POPULAR: "#e08214", "held out": "#b9c0ca"}
        panels = (
            (self.by_history.drop(columns="users"), "items in the user's history", f"NDCG@{self.n}"),
            (self.by_popularity, "the item's rank in popularity", "share of the items"),
        )
        for axes, (table, across, up) in zip(figure.subplots(1, 2), panels, strict=True):
            width, places = 0.8 / table.shape[1], np.arange(len(table))
            for at, name in enumerate(table):
                axes.bar(places - 0.4 + (at + 0.5) * width, table[name], width, color=colours[name], label=name)
            axes.set_xticks(places, table.index)
            axes.set(xlabel=across, ylabel=up)
            axes.margins(y=0.2)
            axes.legend(frameon=False, ncols=3, loc="upper right")
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    def __repr__(self) -> str:
        lines = [*textwrap.wrap(self.verdict, 100), "", f"{self.heading()}:"]
        lines.append(f"  {'':24}{'recall':>9}{'NDCG':>9}{'catalogue coverage':>20}")
        for name, own in self.scores.items():
            label = name if name == _OWN else f"baseline: {name}"
            lines.append(f"  {label:24}{own['recall']:>9.3f}{own['ndcg']:>9.3f}{own['coverage']:>20.1%}")
        return "\n".join(lines)


def is_about_lists(data: Any, method: Any, time: Any, options: dict[str, Any]) -> bool:
    """Whether `evaluate` was given a recommender, its method or its options, or a frame with ids and nothing else."""
    if method is fit_recommender or isinstance(data, Recommender) or {"counts", "ratings"} & set(options):
        return True
    if not is_frame(data) or {"layout", "value", "types", "ignore"} & set(options):
        return False
    columns = [each for each in from_frame(data).columns if not (isinstance(time, str) and each.name == time)]
    return len(columns) == 2 if "col" in options else "row" not in options and are_events(columns, True)


def _split(events: Events, split: str, share: float, rng: np.random.Generator) -> tuple[Events, Histories]:
    """The events to fit, and the pairs to find. No pair is in both."""
    if split == "entry":
        whole = events.histories()
        sizes = whole.sizes
        hidden = at_random(whole, np.minimum(np.maximum(np.rint(share * sizes), 1), sizes - 1).clip(0), rng)
        return events.replaced_by(whole.only(~hidden)), whole.only(hidden)
    if "times" not in events.details:
        raise InputError("`split=time` needs the column of times in `time=`")
    late = events.details["times"] > np.quantile(events.details["times"], 1 - share, method="lower")
    earlier, later = events.take(~late), events.take(late).histories()
    return earlier, later.only(~np.isin(later.keys, earlier.histories().keys))


def _grouped(values: Array, edges: Array) -> tuple[Array, pd.Index]:
    """Each whole number's group, and the groups' names. `edges` are their largest values."""
    edges = np.unique(np.rint(edges).astype(int))
    lows = [int(min(values.min(), edges[0])), *edges[:-1] + 1]
    names = [f"{low:,}" + f"\u2013{high:,}" * bool(high > low) for low, high in zip(lows, edges, strict=True)]
    return np.searchsorted(edges, values), pd.Index(names)


def _by_history(sizes: Array, ndcg: dict[str, Array]) -> pd.DataFrame:
    group, names = _grouped(sizes, np.quantile(sizes, np.arange(1, _GROUPS + 1) / _GROUPS, method="higher"))
    table = pd.DataFrame(ndcg).groupby(group).mean().assign(users=np.bincount(group))
    return table.set_axis(names.rename("history"))


def _by_popularity(popularity: Array, items: dict[str, Array]) -> pd.DataFrame:
    rank = np.argsort(np.argsort(-popularity, kind="stable")) + 1
    group, names = _grouped(rank, np.geomspace(min(10, len(rank)), len(rank), _GROUPS))
    shares = {name: np.bincount(group[own], minlength=len(names)) / len(own) for name, own in items.items()}
    return pd.DataFrame(shares, names.rename("rank"))


def _inputs(data: Any, options: dict[str, Any], seed: int) -> tuple[Events, Content | None]:
    """Takes the columns and the features out of `options`."""
    roles, features = {role: options.pop(role, None) for role in ROLES}, options.pop("col_features", None)
    if not isinstance(data, Recommender):
        return described(as_events(data, roles, options.get("client")), features, seed)
    if features is not None or any(name is not None for name in roles.values()):
        raise InputError("a recommender is evaluated on its own events, so it takes no columns or features")
    return data._events(), data._scorer.content


def check_holdout(holdout: float) -> None:
    if not 0 < holdout < 1:
        raise InputError(f"`holdout=` is a share between 0 and 1, such as 0.2, not {holdout!r}")


def evaluate_lists(
    data: Any, *, holdout: float = 0.2, split: str = "auto", n: int = LIST, seed: int = 0, **options: Any
) -> ListEvaluation:
    """`evaluate` for events, with the `options` of `fit_recommender`, or for the events of a `Recommender`."""
    check_length(n)
    check_holdout(holdout)
    if split not in ("auto", *_SPLITS):
        raise InputError(f"for events, `split=` is 'entry' (at random), 'time' or 'auto', not {split!r}")
    (events, content), rng = _inputs(data, options, seed), np.random.default_rng(seed)
    if unknown := set(options) - {"client", "threads", "progress"}:
        raise InputError(f"`{min(unknown)}=` does not go with a recommender")
    split = split if split != "auto" else "time" if "times" in events.details else "entry"
    train, hidden = _split(events, split, holdout, rng)
    known = np.bincount(train.rows, minlength=len(hidden)) > 0
    wanted = hidden.only(known[hidden.users] & liked(hidden, mean_rating(train.details.get("ratings"))))
    if not len(wanted.items):
        hint = "; for baskets that each have one time, use `split=entry`" * (split == "time")
        raise InputError(f"no user has both an item to learn from and one to hold out ({_SPLITS[split]}){hint}")
    scorer, test = fitted(train, content, seed=seed, **options)._scorer, Holdout.of(wanted, rng).first(_MOST_USERS)
    baskets, shape, threads = scorer.histories.of, (len(test.users), wanted.width), options.get("threads")
    lists = {
        name: top_lists(lambda part, own=own: own(baskets(test.users[part])), shape, n, threads)[0]  # type: ignore[misc]
        for name, own in ((_OWN, scorer.scores), (_POPULAR, scorer.by_popularity))
    }
    ndcg, listed = {name: test.ndcg(own, n) for name, own in lists.items()}, {k: v[v >= 0] for k, v in lists.items()}
    scores = {
        name: {
            "recall": float(np.mean(test.hits(own).sum(axis=1) / test.wanted.sizes)),
            "ndcg": float(ndcg[name].mean()),
            "coverage": len(np.unique(listed[name])) / wanted.width,
        }
        for name, own in lists.items()
    }
    return ListEvaluation(
        scores=scores,
        n=n,
        split=split,
        users=len(test.users),
        held_out=len(test.wanted.items),
        newcomers=int(np.count_nonzero(hidden.sizes[~known])),
        by_history=_by_history(scorer.histories.sizes[test.users], ndcg),
        by_popularity=_by_popularity(scorer.histories.popularity, {"held out": test.wanted.items} | listed),
    )
