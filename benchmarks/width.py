"""Every public call and command, on small and large inputs of many shapes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
import scipy.sparse

import matfill
from benchmarks import clicks, geometry, leagues, problems, series
from benchmarks import tables as corpus
from matfill.engine.cpu.jit import on_compile

RNG = np.random.default_rng(5)
COLUMNS = {"row": "row", "col": "col", "value": "value"}
ENOUGH = 0.3  # seconds, after which a call is not repeated
SLOW = 1.5  # seconds. A shorter call runs at least twice, since the first may import and load kernels
FIRST_RUNS = {
    "matfill demo": ["-m", "matfill", "demo"],
    **{
        name: [
            "-c",
            "import matfill, numpy as np; draw = np.random.default_rng(0).normal\n"
            f"data = draw(size=({height}, 3)) @ draw(size=(3, {width})) + draw(size=({height}, {width})) / 2\n"
            "data[draw(size=data.shape) > 1] = np.nan; matfill.complete(data).fill(data)",
        ]
        for name, height, width in (("a table of 50 x 10", 50, 10), ("a matrix of 40 x 60", 40, 60))
    },
}


def cpu_seconds():
    """Of this process and of those that it has waited for."""
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def timed(label, call, *args, **options):
    """Prints the seconds and CPU seconds of the fastest call. One that compiles does not count."""
    runs = []
    while sum(seconds for seconds, _ in runs) < (ENOUGH if len(runs) > 1 else SLOW) and len(runs) < 20:
        compiled, started = [], (time.perf_counter(), cpu_seconds())
        with on_compile(lambda compiled=compiled: compiled.append(True)):
            result = call(*args, **options)
        if not compiled and b"Compiling" not in getattr(result, "stderr", b""):
            runs.append((time.perf_counter() - started[0], cpu_seconds() - started[1]))
    print("{:80}{:9.4f}{:9.4f}".format(label, *min(runs)), flush=True)
    return result


def python(*words, **environment):
    return subprocess.run([sys.executable, *words], check=True, capture_output=True, env=os.environ | environment)


def command(*words):
    timed(f"  $ matfill {' '.join(words)}", python, "-m", "matfill", *words)


def saved(model):
    timed("  save", model.save, "model")
    timed("  load", matfill.load, "model")


def table(height, width, known):
    values = RNG.normal(size=(height, 3)) @ RNG.normal(size=(3, width)) + 0.5 * RNG.normal(size=(height, width))
    return pd.DataFrame(np.where(RNG.random(values.shape) < known, values, np.nan)).add_prefix("c").rename_axis("id")


def entries(height, width, size, rank=5, noise=0.5, full_row=False):
    rows, cols = RNG.integers(height, size=size), RNG.integers(width, size=size)
    if full_row:
        rows, cols = np.append(rows, np.zeros(width, int)), np.append(cols, np.arange(width))
    values = np.einsum("ek,ek->e", RNG.normal(size=(height, rank))[rows], RNG.normal(size=(width, rank))[cols])
    return matfill.Observations(rows, cols, values / np.sqrt(rank) + noise * RNG.normal(size=len(rows)))


def games(players, size):
    (a, b), (score, u, v) = RNG.integers(players, size=(2, size)), RNG.normal(size=(3, players))
    logit = score[a] - score[b] + (u[a] * v[b] - u[b] * v[a]) / 2
    return pd.DataFrame({"a": a, "b": b, "outcome": (RNG.logistic(size=size) < logit).astype(int)})


def first_run(_, earlier=None):
    """What an empty cache of compiled kernels adds to a process. `earlier` is the source of another release."""
    for release, source in {"": {}, **({", earlier release": {"PYTHONPATH": earlier}} if earlier else {})}.items():
        python("-c", "from matfill import *", **source)  # so that no run has to compile Python
        for name, words in FIRST_RUNS.items():
            marks, cache = [], tempfile.mkdtemp(dir=Path.cwd())
            for _ in range(2):
                started = time.perf_counter(), cpu_seconds()
                python(*words, NUMBA_CACHE_DIR=cache, **source)
                marks.append(np.subtract((time.perf_counter(), cpu_seconds()), started))
            print("{:80}{:9.4f}{:9.4f}".format(f"compiling for {name}{release}", *marks[0] - marks[1]), flush=True)


def tables(times):
    for shape in (50, 10, 0.8), (200_000 * times, 20, 0.7), (100 * times, 5000, 0.8), (2000 * times, 1000, 0.98):
        data, name = table(*shape), f"{shape[0]}x{shape[1]}.csv"
        model = timed(f"complete: {shape[0]:,} x {shape[1]:,}, {shape[2]:.0%} known", matfill.complete, data)
        timed("  fill", model.fill, data)
        timed("  to_frame", model.to_frame)
        timed("  one prediction", model.predict, 1, "c2")
        timed("  one interval", model.interval, 1, "c2")
        imputer = matfill.Imputer().fit(data.to_numpy())
        timed("  Imputer.transform", imputer.transform, data.to_numpy())
        timed("  Imputer.transform, one row", imputer.transform, data.to_numpy()[data.isna().any(axis=1)][:1])
        data.to_csv(name)
        timed("  read as CSV", matfill.read, name)
        command("complete", name, "-o", "out.csv")


def ratings(times):
    timed("complete: 600,000 entries of 200,000 x 100,000", matfill.complete, entries(200_000, 100_000, 600_000, 2))
    timed("complete: one full row in 2,000 x 50,000", matfill.complete, entries(2000, 50_000, 500_000, full_row=True))
    timed("complete: 1 million entries, rank=128", matfill.complete, entries(3000, 2000, 10**6, 40), rank=128)
    data, features = (
        entries(20_000 * times, 3000, 10**6 * times),
        scipy.sparse.random(20_000 * times, 5000, 0.002, "csr", rng=RNG),
    )
    timed(f"complete: {times} million entries, rank=2", matfill.complete, data, rank=2)
    timed(f"complete: {times} million entries, 5,000 sparse features", matfill.complete, data, row_features=features)
    frame = data.to_frame().astype({"row": str, "col": str})
    frame = frame.assign(row="u" + frame.row, col="i" + frame.col)
    model = timed(f"complete: {times} million entries, text ids", matfill.complete, frame, **COLUMNS)
    timed("  predict them", model.predict, frame.row, frame.col)
    timed("  their intervals", model.interval, frame.row, frame.col)
    timed("  500 draws of 1,000 cells", model.sample, frame.row[:1000], frame.col[:1000], 500)
    timed("  recommend for one", model.recommend, "u1")
    timed("  recommend for all", model.recommend)
    timed("  next_to_measure", model.next_to_measure)
    timed("  extend by one row", model.extend, frame[:20].assign(row="new"))
    saved(model)
    timed("  evaluate", matfill.evaluate, data)
    timed("  diagnose", matfill.diagnose, data)
    timed("  write_report", matfill.write_report, data, "report.html")
    frame.to_csv("long.csv", index=False)
    frame.to_parquet("long.parquet")
    frame[:20].assign(row="new").to_csv("new.csv", index=False)
    timed("  read as CSV", matfill.read, "long.csv")
    timed("  read as Parquet", matfill.read, "long.parquet")
    command("complete", "long.csv", "--save", "model")
    command("predict", "model", "long.csv", "-o", "out.csv")
    command("extend", "model", "new.csv", "--save", "other")
    for words in (
        ("recommend", "model"),
        ("next-to-measure", "model"),
        ("evaluate", "long.csv"),
        ("diagnose", "long.csv"),
    ):
        command(*words)


def methods(times):
    exact, noisy = (entries(3000 * times, 500, 150_000 * times, 4, noise) for noise in (0, 0.5))
    model = timed(f"complete_nuclear: {len(exact):,} exact entries", matfill.complete_nuclear, exact)
    timed("  certify", matfill.certify, model, exact)
    exact.to_frame().to_csv("exact.csv", index=False)
    model.save("model")
    command("certify", "model", "exact.csv")
    timed("complete: the same", matfill.complete, exact)
    timed("complete_nuclear: as many noisy ones, penalty='auto'", matfill.complete_nuclear, noisy, penalty="auto")
    points = RNG.normal(size=(3000 * times, 6))
    for label, options in {
        "": {},
        ", Gauss-Newton": {"solver": "gauss-newton"},
        ", robust": {"loss": "robust"},
        ", a subspace": {"structure": matfill.Subspace(points)},
        ", a similarity": {"col_features": matfill.Similarity(np.exp(points[:500] @ points[:500].T / 20))},
        ", a graph": {"row_features": matfill.Graph(RNG.integers(len(points), size=(10 * len(points), 2)))},
    }.items():
        timed(f"complete: the same{label}", matfill.complete, noisy, **options)


def rankings(times):
    for players, size in (12, 100), (1400, 300_000 * times), (50_000, 10**6 * times):
        played = games(players, size)
        ranking = timed(f"fit_ranking: {size:,} games among {players:,}", matfill.fit_ranking, played)
        for name in "table", "cycles", "counters", "next_matches":
            timed(f"  {name}", getattr(ranking, name))
        timed("  one win_probability", ranking.win_probability, played.a[0], played.b[0])
        played.to_csv("games.csv", index=False)
        timed("  read_games", matfill.read_games, "games.csv")
        command("leaderboard", "games.csv")


def mixed_tables(times):
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_score
    from sklearn.pipeline import make_pipeline

    for height in 300, 3000 * times:
        data = corpus.with_holes(problems.mixed_table(height, 5), 5)
        model = timed(f"complete: {height:,} rows of mixed columns", matfill.complete, data)
        timed("  fill", model.fill, data)
        timed("  fill_many, 5 tables", model.fill_many, data, 5)
        imputer = timed("  Imputer.fit", matfill.Imputer().fit, data)
        timed("  Imputer.transform, one row", imputer.transform, data[:1])
        timed("  Imputer.transform", imputer.transform, data)
        timed("  Imputer.sample, 5 tables", imputer.sample, data, 5)
        timed("  probabilities", model.probabilities, data.index, "nominal0")
        timed("  extend by one row", model.extend, data[:1].set_axis([-1]))
        saved(model)
        timed("  write_report", matfill.write_report, data, "report.html", model=model)
        data.to_csv("in.csv", index=False)
        command("complete", "in.csv", "-o", "out.csv", "--fills", "fills.csv")
    command("complete", "in.csv", "-o", "out.csv", "--imputations", "5")
    censored = problems.below_limit(5, 1000 * times)[1]
    timed(f"complete: {len(censored):,} x 60 with limits of detection", matfill.complete, censored, censored="low")
    data = table(5000 * times, 20, 0.8).to_numpy()
    pipeline = make_pipeline(matfill.Imputer(add_indicator=True), Ridge())
    timed(f"scikit-learn: 3 folds of {len(data):,} x 20", cross_val_score, pipeline, data, np.nansum(data, 1), cv=3)
    timed("pool: 20 analyses of 100 estimates", matfill.pool, RNG.normal(size=(20, 100)), np.ones((20, 100)))


def formats(times):
    """Reading, and the command with a fit that takes next to no time."""
    data = table(20_000 * times, 10, 0.8).round(3)
    savers = {
        "csv": data.to_csv,
        "csv.gz": data.to_csv,
        "de.csv": lambda name: data.to_csv(name, sep=";", decimal=",", quoting=1, lineterminator="\r\n"),
        "parquet": data.to_parquet,
        "feather": data.to_feather,
        "jsonl": lambda name: data.reset_index().to_json(name, orient="records", lines=True),
        "xlsx": data.to_excel,
        "dta": data.to_stata,
    }
    for suffix, save in savers.items():
        save(name := f"in.{suffix}")
        timed(f"read: {len(data):,} x 10 as {suffix}", matfill.read, name)
        command("complete", name, "--rank", "1", "-o", f"out.{suffix.replace('dta', 'xlsx')}")


def over_time(times):
    for steps, count in (200, 1), (5000 * times, 30), (300, 2000 * times):
        data = series.with_holes(series.simulated(steps, count, 5), "cells", 5).rename(columns="s{}".format)
        model = timed(f"complete: {count:,} series of {steps:,} steps", matfill.complete, data)
        timed("  fill", lambda model=model, data=data: model.extend(data[-1:].fillna(0)).fill(data))
        timed("  forecast", model.forecast, 6)
        timed("  one interval", model.interval, data.index[3], "s0")
        timed("  evaluate", matfill.evaluate, data)
        saved(model)
        data.rename_axis("time").to_csv("series.csv")
        command("complete", "series.csv", "-o", "out.csv", "--save", "model")
        command("forecast", "model", "--steps", "6")
    command("plot", "model", "-o", "series.png")
    panel = series.simulated(40, 50 * times, 5).T.set_axis(range(40), axis=1)
    model = timed(f"complete: a panel of {len(panel)} x 40", matfill.complete, panel, hide=(0, range(30, 40)))
    timed("  effects", model.effects)


def events(times):
    for size, users, items in (2000, 300, 100), (300_000 * times, 20_000 * times, 5000):
        data = clicks.simulate(size, users, items, 5)
        recommender = timed(f"fit_recommender: {size:,} events of {users:,} users", matfill.fit_recommender, data)
        user, item = data.iloc[0]
        timed("  recommend for one", recommender.recommend, user)
        timed("  recommend for all", recommender.recommend)
        timed("  recommend_for", recommender.recommend_for, [item])
        timed("  similar", recommender.similar, item)
        timed("  explain", recommender.explain, user, recommender.col_ids[-1])
        timed("  extend", recommender.extend, data[:20].assign(user=-1))
        timed("  evaluate", matfill.evaluate, data, method=matfill.fit_recommender)
        saved(recommender)
        data.to_csv("events.csv", index=False)
        command("recommend", "events.csv", "-o", "out.csv", "--save", "model")
        command("recommend", "model", "--for-row", str(user))
    data = data.assign(stars=RNG.integers(1, 6, len(data)), time=np.arange(len(data)))
    facts = pd.DataFrame(RNG.normal(size=(items, 10)))
    options = {"row": "user", "col": "item", "ratings": "stars", "time": "time", "col_features": facts}
    timed("fit_recommender: the same, with ratings, times and features", matfill.fit_recommender, data, **options)


def leaderboards(times):
    for name, league in {
        "doubles": leagues.teams(RNG, 500, 30_000 * times),
        "races": leagues.races(RNG, 500, 3000 * times),
        "games with covariates": leagues.covariates(RNG, 500 * times, 100_000 * times),
    }.items():
        played, options = league[:2]
        ranking = timed(f"fit_ranking: {len(played):,} rows of {name}", matfill.fit_ranking, played, **options)
        timed("  write_leaderboard", matfill.write_leaderboard, ranking, "board.html")
        if name == "races":
            timed("  race_probabilities", ranking.race_probabilities, ranking.players[:10])
    dated = games(300 * times, 50_000 * times).assign(
        date=lambda each: pd.Timestamp("2010") + each.index * pd.Timedelta("10min")
    )
    ranking = timed(f"fit_ranking: {len(dated):,} dated games", matfill.fit_ranking, dated)
    timed("  history", ranking.history)
    timed("  table, as of the middle game", ranking.table, as_of=dated.date[len(dated) // 2])
    saved(ranking)
    dated = dated.assign(topic=RNG.choice(list("abcde"), len(dated)))
    ranking = timed("fit_ranking: the same, in five categories", matfill.fit_ranking, dated, category="topic")
    timed("  table of one", ranking.table, category="a")
    dated.to_csv("games.csv", index=False)
    command("leaderboard", "games.csv", "--category", "topic", "--html", "board.html", "--history", "history.csv")


def maps(times):
    for points in 50, 2000 * times:
        given = geometry.sensors(points, (7 / points) ** 0.5, 0.05, 5)[1]
        model = timed(
            f"complete: distances among {points:,} points", matfill.complete, given, structure=matfill.Euclidean()
        )
        timed("  one interval", model.interval, 0, 1)
    saved(model)
    given.to_frame().to_csv("links.csv", index=False)
    command("complete", "links.csv", "--structure", "euclidean", "--coordinates", "points.csv")
    for size in 12, int(100 * times**0.5):
        matrix = table(1000, size, 1).corr()
        holes = np.triu(RNG.random(matrix.shape) < 0.3, 1)
        given = matrix.mask(holes | holes.T)
        timed(f"complete: correlations of {size} variables", matfill.complete, given, structure=matfill.Correlation())
    given.to_csv("matrix.csv")
    command("complete", "matrix.csv", "--structure", "correlation", "-o", "out.csv")


def start_up(_):
    command("--help")
    command("demo")


PARTS = {
    each.__name__: each
    for each in (
        start_up,
        first_run,
        tables,
        mixed_tables,
        formats,
        ratings,
        methods,
        over_time,
        events,
        rankings,
        leaderboards,
        maps,
    )
}


@click.command()
@click.option("--only", multiple=True, type=click.Choice(list(PARTS)))
@click.option("--times", default=1, show_default=True, help="Make the large inputs this many times as large.")
@click.option(
    "--earlier",
    type=click.Path(exists=True, resolve_path=True),
    help="The folder src of another release, whose first run is timed too.",
)
def width(only, times, earlier):
    """Seconds for each call. Commands count as whole processes."""
    print(f"{'':80}{'seconds':>9}{'CPU':>9}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # As in an installed package, Python's own compilation is not repeated by every process.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=str(Path(folder, "bytecode")))
        python("-m", "matfill", "demo")
        parts = PARTS | {"first_run": lambda times: first_run(times, earlier)}
        for name in only or PARTS:
            parts[name](times)
