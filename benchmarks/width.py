"""Every public call and command, on small and large inputs of many shapes."""

import contextlib
import subprocess
import sys
import tempfile
import time

import click
import numpy as np
import pandas as pd
import scipy.sparse

import matfill

RNG = np.random.default_rng(5)
COLUMNS = {"row": "row", "col": "col", "value": "value"}


def timed(label, call, *args, **options):
    """The least time of at least two calls, of which the first may compile."""
    seconds = []
    while len(seconds) < 2 or sum(seconds) < 0.3:
        started = time.perf_counter()
        result = call(*args, **options)
        seconds.append(time.perf_counter() - started)
    print(f"{label:64}{min(seconds):9.4f} s", flush=True)
    return result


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


def tables():
    for shape in (50, 10, 0.8), (200_000, 20, 0.7), (100, 5000, 0.8), (2000, 1000, 0.98):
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


def ratings():
    timed("complete: 600,000 entries of 200,000 x 100,000", matfill.complete, entries(200_000, 100_000, 600_000, 2))
    timed("complete: one full row in 2,000 x 50,000", matfill.complete, entries(2000, 50_000, 500_000, full_row=True))
    timed("complete: 1 million entries, rank=128", matfill.complete, entries(3000, 2000, 10**6, 40), rank=128)
    data, features = entries(20_000, 3000, 10**6), scipy.sparse.random(20_000, 5000, 0.002, "csr", random_state=0)
    timed("complete: 1 million entries, rank=2", matfill.complete, data, rank=2)
    timed("complete: 1 million entries, 5,000 sparse features", matfill.complete, data, row_features=features)
    frame = data.to_frame().astype({"row": str, "col": str})
    frame = frame.assign(row="u" + frame.row, col="i" + frame.col)
    model = timed("complete: 1 million entries, text ids", matfill.complete, frame, **COLUMNS)
    timed("  predict them", model.predict, frame.row, frame.col)
    timed("  their intervals", model.interval, frame.row, frame.col)
    timed("  500 draws of 1,000 cells", model.sample, frame.row[:1000], frame.col[:1000], 500)
    timed("  recommend for one", model.recommend, "u1")
    timed("  recommend for all", model.recommend)
    timed("  next_to_measure", model.next_to_measure)
    timed("  extend by one row", model.extend, frame[:20].assign(row="new"))
    timed("  save", model.save, "model")
    timed("  load", matfill.load, "model")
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


def methods():
    exact, noisy = entries(3000, 500, 150_000, 4, 0), entries(3000, 500, 150_000, 4)
    model = timed("complete_nuclear: 150,000 exact entries", matfill.complete_nuclear, exact)
    timed("  certify", matfill.certify, model, exact)
    timed("complete: the same", matfill.complete, exact)
    timed("complete_nuclear: 150,000 noisy entries, penalty='auto'", matfill.complete_nuclear, noisy, penalty="auto")
    points = RNG.normal(size=(3000, 6))
    for label, options in {
        "": {},
        ", Gauss-Newton": {"solver": "gauss-newton"},
        ", robust": {"loss": "robust"},
        ", a subspace": {"structure": matfill.Subspace(points)},
        ", a similarity": {"row_features": matfill.Similarity(np.exp(points @ points.T / 20))},
        ", a graph": {"row_features": matfill.Graph(RNG.integers(3000, size=(30_000, 2)))},
    }.items():
        timed(f"complete: the same{label}", matfill.complete, noisy, **options)


def rankings():
    for players, size in (12, 100), (1400, 300_000), (50_000, 10**6):
        played = games(players, size)
        ranking = timed(f"fit_ranking: {size:,} games among {players:,}", matfill.fit_ranking, played)
        for name in "table", "cycles", "counters", "next_matches":
            timed(f"  {name}", getattr(ranking, name))
        timed("  one win_probability", ranking.win_probability, played.a[0], played.b[0])
        played.to_csv("games.csv", index=False)
        timed("  read_games", matfill.read_games, "games.csv")
        command("leaderboard", "games.csv")


def command(*words):
    line = [sys.executable, "-m", "matfill", *words]
    timed(f"  $ matfill {' '.join(words)}", subprocess.run, line, check=True, capture_output=True)


@click.command()
def width():
    """Seconds for each call. Commands count as whole processes."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        command("--help")
        command("demo")
        for part in tables, ratings, methods, rankings:
            part()
