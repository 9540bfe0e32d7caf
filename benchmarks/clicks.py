"""Recommendations from events, beside implicit's ALS and EASE."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse
from threadpoolctl import threadpool_limits

import matfill
from benchmarks.meter import Meter, peak_memory

PAIR, N = ["user", "item"], 20
# ALS's factors, alpha and regularization, as a search on a split of the training events chose them.
TUNED = {
    "ml-1m": (512, 2, 40),
    "lastfm": (256, 16, 64),
    "citeulike-a": (512, 128, 25),
    "msweb": (256, 128, 512),
    "ml-1m-ratings": (512, 2, 40),
}
RIDGES = 10, 20, 50, 100, 200, 500, 1000, 3000  # of EASE
SIMULATED = (32, 30, 100), (64, 100, 1000), (128, 100, 1000)  # ALS's settings; the best of them counts


def load(name, folder, movielens):
    if not name.startswith("ml-1m"):
        return pd.read_csv(name if Path(name).is_file() else folder / name / "events.csv.gz")[PAIR]
    ratings = pd.read_csv(movielens)
    return ratings if name.endswith("ratings") else ratings.loc[ratings.rating >= 4, PAIR]


def split(events, seed):
    """A fifth of each user's items, rounded, are held out. Of ratings, those of 4 and 5 are to be found."""
    events = events.drop_duplicates(PAIR).sort_values(PAIR, ignore_index=True)
    draws = pd.Series(np.random.default_rng(seed).random(len(events))).groupby(events.user)
    held = draws.rank(method="first") <= np.rint(0.2 * draws.transform("size"))
    return events[~held], events[held & (events.get("rating", 5) >= 4)]


def score(lists, test):
    """Recall and NDCG, as means over the users of `test`."""
    hits = lists.assign(place=lists.groupby("user").cumcount()).merge(test[PAIR], on=PAIR)
    wanted, gain = test.groupby("user").size(), 1 / np.log2(np.arange(N) + 2)
    size = hits.user.map(wanted).to_numpy()
    ndcg = gain[hits.place] / gain.cumsum()[np.minimum(size, N) - 1]
    return (1 / size).sum() / len(wanted), ndcg.sum() / len(wanted)


class Matrix:
    """Training events as the peers take them, and the scoring of their answers."""

    def __init__(self, train, test):
        (rows, self.users), (cols, self.items) = (pd.factorize(train[name], sort=True) for name in PAIR)
        self.chosen, self.test = scipy.sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, cols))), test

    def score(self, scores):
        """`scores` is a function of users' positions."""
        users, lists = self.users.get_indexer(self.test.user.unique()), []
        for part in np.array_split(users, 1 + len(users) * len(self.items) // 2**24):
            own = np.array(scores(part), np.float32)
            own[self.chosen[part].nonzero()] = -np.inf
            best = np.argpartition(-own, N, axis=1)[:, :N]
            lists.append(np.take_along_axis(best, np.argsort(-np.take_along_axis(own, best, 1), axis=1), 1))
        found = {"user": self.users[users.repeat(N)], "item": self.items[np.concatenate(lists).ravel()]}
        return score(pd.DataFrame(found), self.test)

    def popular(self):
        return self.score(lambda users: np.tile(self.chosen.sum(axis=0), (len(users), 1)))

    def als(self, factors, alpha, regularization, threads):
        """The model and the seconds of its fit."""
        from implicit.cpu.als import AlternatingLeastSquares

        with threadpool_limits(1, "blas"), Meter() as meter:
            model = AlternatingLeastSquares(factors, regularization, alpha, num_threads=threads or 0, random_state=0)
            model.fit(self.chosen, show_progress=False)
        return model, meter.seconds

    def of_als(self, model):
        return self.score(lambda users: model.user_factors[users] @ model.item_factors.T)

    def ease(self, ridge):
        """From the smaller of the two Gram matrices."""
        x, by_users = self.chosen, self.chosen.shape[0] < self.chosen.shape[1]
        gram = (x @ x.T if by_users else x.T @ x).toarray()
        inverse = scipy.linalg.inv(gram + np.float32(ridge) * np.eye(len(gram), dtype=np.float32))
        if not by_users:
            return self.score(lambda users: -(x[users] @ inverse) / np.diag(inverse))
        product = x.T @ inverse
        leverage = np.asarray(x.T.multiply(product).sum(axis=1)).ravel()
        return self.score(lambda users: -product[:, users].T / (1 - leverage))


def tuned_als(train, start, threads):
    """The best of `start` and its four neighbours in alpha and regularization, and the seconds of those five fits."""
    inner, (factors, alpha, ridge), found = Matrix(*split(train, 1)), start, []
    for a, r in (1, 1), (3, 1), (1 / 3, 1), (1, 3), (1, 1 / 3):
        model, seconds = inner.als(factors, a * alpha, r * ridge, threads)
        found.append((inner.of_als(model)[1], (factors, a * alpha, r * ridge), seconds))
    return max(found)[1], sum(each[2] for each in found)


def own_fit(train, test, threads):
    """Recall and NDCG, and the call's seconds."""
    options = {"ratings": "rating" if "rating" in train else None, "threads": threads}
    matfill.fit_recommender(train[:3000], **options)  # compile, or load
    with Meter() as meter:
        recommender = matfill.fit_recommender(train, **options)
    return score(recommender.recommend(test.user.unique(), N), test), meter.seconds


def line(name, scores, rest=""):
    print(f"  {name:34}Recall@{N} {scores[0]:.4f}  NDCG@{N} {scores[1]:.4f}  {rest}", flush=True)


def real(name, events, seed, threads):
    """NDCG over that of the better tuned peer."""
    train, test = split(events, seed)
    print(f"{name}: {len(train):,} events of {train.user.nunique():,} users and {train.item.nunique():,} items")
    matrix, inner = Matrix(train, test), Matrix(*split(train, 1))
    line("most popular", matrix.popular())
    ridge = max(RIDGES, key=lambda each: inner.ease(each)[1])
    line(f"EASE, ridge {ridge}", ease := matrix.ease(ridge))
    settings, tuning = tuned_als(train, TUNED.get(name, (128, 10, 60)), threads)
    model, seconds = matrix.als(*settings, threads)
    label = "ALS, " + ", ".join(f"{each:.3g}" for each in settings)
    line(label, als := matrix.of_als(model), f"{seconds:.1f} s, and {tuning:.1f} s of tuning")
    scores, own = own_fit(train, test, threads)
    line("matfill", scores, f"{own:.1f} s: {own / seconds:.2f} of ALS's fit, {own / tuning:.2f} of its tuning")
    print(f"  NDCG over the better peer's: {(ratio := scores[1] / max(ease[1], als[1])):.3f}", flush=True)
    return ratio


def simulate(events, users, items, seed):
    """Users of skewed activity each mix three of 2,000 tastes. A taste favours the items near it in 16 dimensions."""
    rng, tastes = np.random.default_rng(seed), 2000
    activity, appeal = rng.lognormal(0, 0.8, users), rng.normal(0, 1.2, items)
    who = rng.choice(users, events, p=activity / activity.sum()).astype(np.int32)
    taste = rng.integers(tastes, size=(users, 3), dtype=np.int16)[who, rng.integers(3, size=events, dtype=np.int8)]
    order, places, what = taste.argsort(kind="stable"), rng.standard_normal((items, 16)), np.empty(events, np.int32)
    for own in np.split(order, np.cumsum(np.bincount(taste))[:-1]):
        odds = np.exp(appeal + 0.6 * places @ rng.standard_normal(16)).cumsum()
        what[own] = np.searchsorted(odds, odds[-1] * rng.random(len(own)))
    return pd.DataFrame({"user": who, "item": what})


def large_case(events, seed):
    """The training events, and those held out of 5,000 users."""
    whole = simulate(events, events // 20, events // 100, seed)
    tested = whole.user < 5000
    train, test = split(whole[tested], seed)
    return pd.concat([train, whole[~tested].drop_duplicates()]), test


def own_large_fit(events, seed, threads):
    return *own_fit(*large_case(events, seed), threads), peak_memory()


def large(events, seed, threads, settings):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        scores, seconds, peak = pool.submit(own_large_fit, events, seed, threads).result()
    print(f"{events:,} simulated events of {events // 20:,} users and {events // 100:,} items")
    line("matfill", scores, f"{seconds:.1f} s, {peak / 1e9:.2f} GB for the whole process")
    matrix = Matrix(*large_case(events, seed))
    line("most popular", matrix.popular())
    for each in settings:
        model, peer = matrix.als(*each, threads)
        line(f"ALS, {each}", matrix.of_als(model), f"{peer:.1f} s: matfill is {peer / seconds:.1f}x sooner")


def latency(events, ratings, threads):
    """The median over users, of one call each."""
    rated = matfill.fit_recommender(ratings.astype(dict.fromkeys(PAIR, str)), ratings="rating")
    names = rated.row_ids.tolist()
    recommender, matrix = matfill.fit_recommender(events), Matrix(events, None)
    model, baskets = matrix.als(64, 2, 40, threads)[0], events.groupby("user").item.agg(list)[:1000]
    rows = [matrix.chosen[at] for at in range(len(baskets))]
    calls = {
        "matfill, a user": lambda at: recommender.recommend(baskets.index[at], N),
        "matfill, a user, with ratings and text ids": lambda at: rated.recommend(names[at], N),
        "matfill, a user's items as a basket": lambda at: recommender.recommend_for(baskets.iloc[at], N),
        "matfill, a basket of three": lambda at: recommender.recommend_for(baskets.iloc[at][:3], N),
        "ALS of 64 factors, a user": lambda at: model.recommend(at, rows[at], N),
        "ALS of 64 factors, a basket": lambda at: model.recommend(at, rows[at], N, recalculate_user=True),
    }
    for name, call in calls.items():
        moments = [time.perf_counter()]
        for at in range(len(baskets)):
            call(at)
            moments.append(time.perf_counter())
        print(f"{name}: {1000 * np.median(np.diff(moments)):.3f} ms", flush=True)


@click.command()
@click.option("--only", multiple=True, metavar="PART", help="A set, a CSV of user and item, simulated or latency.")
@click.option("--data", type=click.Path(path_type=Path), default="../shared/data/clicks", show_default=True)
@click.option("--movielens", default="~/.cache/matfill/ml-1m/ratings.csv", show_default=True)
@click.option("--events", default=10**7, show_default=True, help="To simulate.")
@click.option("--als", type=(int, float, float), multiple=True, help="Factors, alpha and regularization, if simulated.")
@click.option("--seed", default=0, show_default=True, help="Of the split.")
@click.option("--threads", type=int)
def clicks(only, data, movielens, events, als, seed, threads):
    """Accuracy and seconds on ml-1m, lastfm, citeulike-a, msweb, ml-1m-ratings and simulated events, and latency."""
    ratios = []
    for name in only or [*TUNED, "simulated", "latency"]:
        if name == "simulated":
            large(events, seed, threads, als or SIMULATED)
        elif name == "latency":
            latency(load("ml-1m", data, movielens), load("ml-1m-ratings", data, movielens), threads)
        else:
            ratio = real(name, load(name, data, movielens), seed, threads)
            ratios += [ratio] * (name != "ml-1m-ratings")
    if len(ratios) > 1:
        print(f"NDCG over the better peer's, geometric mean without ratings: {np.exp(np.log(ratios).mean()):.3f}")
