"""Whether intervals and draws hold, and how well a fitted model serves from day to day."""

import time
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import matfill
from benchmarks import cases

LONG = {"row": "row", "col": "col", "value": "value"}
PARTS = "scores", "means", "planning", "extend", "recommend", "drugs", "imputer", "mixtures"


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def timed(call, repeats=3):
    """The result, and the least seconds of a few calls. The first one compiles."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - started)
    return result, min(seconds)


def low_rank(rng, height, width, rank=3):
    return rng.normal(size=(height, rank)) @ rng.normal(size=(rank, width))


def scores():
    table = pd.read_csv(matfill.example("benchpress")).pivot(index="model", columns="benchmark", values="score")
    coverage = [matfill.evaluate(table, seed=seed).coverage for seed in range(20)]
    print(f"BenchPress, 20 splits: coverage {np.mean(coverage):.1%}, from {min(coverage):.1%} to {max(coverage):.1%}")
    errors = [matfill.evaluate(table, split="row", seed=seed).errors for seed in range(20)]
    ratio = np.mean([each["matfill"].standardised / each["column mean"].standardised for each in errors])
    print(f"BenchPress, new rows: {ratio:.2f} times the error of the column's mean")


def means():
    for height, width, missing in (100, 80, 0.75), (200, 30, 0.6):
        inside = []
        for seed in range(200):
            rng = np.random.default_rng(seed)
            full = low_rank(rng, height, width) + 0.5 * rng.normal(size=(height, width))
            holes = rng.random(full.shape) < missing
            model = matfill.complete(np.where(holes, np.nan, full), solver="variational")
            low, high = np.quantile(model.sample(*np.nonzero(holes), n=200, seed=seed).mean(axis=1), [0.05, 0.95])
            inside.append(low <= full[holes].mean() <= high)
        print(f"Mean of all holes of {height} x {width}, 200 runs: 90% intervals cover {np.mean(inside):.1%}")


def entries_to_match_chance(seed, budget=400, batch=10):
    """How many chosen cells bring the error as low as `budget` random ones do. Rows have 3 to 60% of their cells."""
    rng = np.random.default_rng(seed)
    truth = low_rank(rng, 100, 40)
    measured = truth + 0.3 * rng.normal(size=truth.shape)
    known = rng.random(truth.shape) < rng.permutation(np.geomspace(0.03, 0.6, 100))[:, None]

    def fit(cells):
        model = matfill.complete(np.where(cells, measured, np.nan), solver="variational")
        return model, rms(model.to_dense() - truth)

    random = known.copy()
    random.flat[rng.choice(np.flatnonzero(~known), budget, replace=False)] = True
    target, used = fit(random)[1], 0
    while (found := fit(known))[1] > target and used < 2 * budget:
        chosen = found[0].next_to_measure(batch)
        known[chosen.row, chosen.col], used = True, used + batch
    return used


def planning():
    needed = [entries_to_match_chance(seed) for seed in range(5)]
    print(f"Cells from next_to_measure that match 400 random ones, on five tables: {min(needed)} to {max(needed)}")


def extend(case):
    new, asked = case.train.row % 10 == 0, case.test[case.test.row % 10 == 0]
    model = matfill.complete(case.train[~new], **LONG)
    extended, seconds = timed(lambda: model.extend(case.train[new]))
    own, refit = (
        rms(each.predict(asked.row, asked.col) - asked.value)
        for each in (extended, matfill.complete(case.train, **LONG))
    )
    each = 1000 * seconds / case.train.row[new].nunique()
    print(f"extend with a tenth of the rows: RMSE {own:.3f}, against {refit:.3f} for a refit; {each:.2f} ms a row")


def recommend(case):
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    model = matfill.complete(case.train, **LONG)
    seen = csr_matrix((case.train.value, (case.train.row, case.train.col)), case.shape, np.float32)
    peer = AlternatingLeastSquares(model.rank, iterations=1)
    peer.fit(seen, show_progress=False)
    own, other = (timed(call)[1] for call in (model.recommend, lambda: peer.recommend(np.arange(case.shape[0]), seen)))
    print(f"recommend for {case.shape[0]:,} rows at rank {model.rank}: {own:.3f} s, against {other:.3f} s for implicit")


def drugs(folder):
    entries = pd.read_csv(folder / "affinities.csv.gz").iloc[:, :3].set_axis(list(LONG), axis=1)
    alike = pd.read_csv(folder / "drug_similarity.csv.gz", index_col=0)
    fold = pd.Series(np.random.default_rng(0).permutation(len(alike)) % 5, alike.index)[entries.row].to_numpy()
    similarity = matfill.Similarity(alike.to_numpy(), ids=alike.index)
    for name, features in {"with Similarity": similarity, "with it as a table": alike, "without": None}.items():
        errors = []
        for held in range(5):
            model, test = matfill.complete(entries[fold != held], **LONG, row_features=features), entries[fold == held]
            errors.append(model.predict(test.row, test.col) - test.value)
        print(f"New drugs in Davis, {name}: RMSE {rms(np.concatenate(errors)):.3f}")


def imputer(case):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    table = np.full(case.shape, np.nan)
    table[case.train.row, case.train.col] = case.train.value
    for each, repeats in (matfill.Imputer(), 3), (IterativeImputer(keep_empty_features=True), 1):
        filled, seconds = timed(partial(each.fit_transform, table), repeats)
        print(f"{type(each).__name__}: RMSE {case.rmse(filled[case.test.row, case.test.col]):.3f} in {seconds:.2f} s")


def mixtures(case):
    for solver in "auto", "variational":
        model, seconds = timed(partial(matfill.complete, case.train, **LONG, solver=solver))
        print(f"solver={solver}: RMSE {case.rmse(model.predict(case.test.row, case.test.col)):.3f} in {seconds:.2f} s")


@click.command()
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Run only these parts.")
@click.option("--ratings", default="ratings-1m", metavar="CASE", help="For extend and recommend.")
@click.option("--assay", default="benchpress", metavar="CASE", help="For the imputers.")
@click.option("--survey", metavar="CASE", help="A tall, dense matrix, to fit with and without trying mixtures.")
@click.option(
    "--davis",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with affinities.csv.gz and drug_similarity.csv.gz.",
)
def trust(only, ratings, assay, survey, davis):
    """Coverage on small matrices, what to measure next, new rows, recommendations and the imputer."""
    parts = {
        "scores": scores,
        "means": means,
        "planning": planning,
        "extend": lambda: extend(cases.load(ratings)),
        "recommend": lambda: recommend(cases.load(ratings)),
        "drugs": lambda: drugs(davis) if davis else print("New drugs need --davis."),
        "imputer": lambda: imputer(cases.load(assay)),
        "mixtures": lambda: mixtures(cases.load(survey)) if survey else print("Trying mixtures needs --survey."),
    }
    for name in only or PARTS:
        parts[name]()
