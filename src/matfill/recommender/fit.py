"""`fit_recommender`."""

from typing import Any

import numpy as np

from matfill.engine.workers import Workers
from matfill.errors import warn
from matfill.features.encoding import as_sources
from matfill.progress import Report, reporting
from matfill.recommender.content import Content
from matfill.recommender.events import Events
from matfill.recommender.extending import widened
from matfill.recommender.reading import as_events
from matfill.recommender.result import Recommender
from matfill.recommender.training import train


def described(events: Events, col_features: Any, seed: int) -> tuple[Events, Content | None]:
    """The events among all items that have events or features, and those features."""
    if not (sources := as_sources(col_features, events.ids[1], events.names.get("col"), "col_features")):
        return events, None
    events = events.within((events.ids[0], widened(events.ids[1], sources.ids, "item")))
    chosen = np.bincount(events.cols, minlength=len(events.ids[1])) > 0
    return events, Content.of(sources, events.ids[1], chosen, np.random.default_rng(seed))


def fitted(
    events: Events,
    content: Content | None,
    *,
    client: Any = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Report = False,
) -> Recommender:
    with Workers(threads) as workers, reporting(progress) as report:
        scorer, check = train(events.histories(), content, seed, workers, client, report)
    if check.failed:
        warn(str(check))
    return Recommender(scorer, events.ids, events.names, events.dated, check)


def fit_recommender(
    events: Any,
    *,
    row: Any = None,
    col: Any = None,
    counts: Any = None,
    ratings: Any = None,
    time: Any = None,
    col_features: Any = None,
    client: Any = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Report = False,
) -> Recommender:
    """Learn from who chose what which items to recommend. It chooses its own settings on held-out events.

    If it does not beat the most popular items on those, it recommends the most popular, and warns.

    Args:
        events: a frame or file with a row for each click, play, purchase or rating; or a SciPy sparse matrix of
            counts, with a row for each user. Repeated events add up.
        row, col: the columns of users and of items. They may be left out if there are no other columns, or if they
            have usual names such as "user_id" and "product". No further column is used unless it is named.
        counts: the column that says how often, or for how long. A count of 0 is no event.
        ratings: the column of ratings. The lists then hold what a user will choose and rate at least as high as the
            mean of all ratings. An event may lack its rating.
        time: the column of dates or numbers. Recent events then count for more, as far as that predicts the latest.
        col_features: items' features, as for `complete`. An item that has features needs no events.
        client: a Dask client, whose workers then read and fit. The events may be a Dask frame or a Parquet folder.
        seed: the same seed gives the same result, whatever the threads or workers.
        threads: by default, all cores.
        progress: whether to draw a bar; or a function of the stage and the share done.

    Returns:
        The `Recommender`.

    Raises:
        InputError: if it is unclear which columns hold the ids, or an id, count or time is missing or wrong.

    Example:
        >>> events = pd.DataFrame({"user": [1, 1, 2, 2, 3, 3, 4], "item": ["tea", "milk"] * 3 + ["tea"]})
        >>> matfill.fit_recommender(events).recommend(4).item.tolist()
        ['milk']
    """
    found = as_events(events, {"row": row, "col": col, "counts": counts, "ratings": ratings, "time": time}, client)
    return fitted(*described(found, col_features, seed), client=client, seed=seed, threads=threads, progress=progress)
