"""Draws, limits of detection, and a large table of mixed columns."""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd

import matfill
from benchmarks import peers, problems, tables
from benchmarks.corpus import show

KINDS = "three", "correlated", "unrelated", "binary"
SLOPE, IMPUTATIONS = 0.5, 10


def _fit(holed, **options):
    return matfill.complete(holed, layout="wide", row=False, **options)


def _slope(table):
    """That of x in the regression of y on x and z, and its variance."""
    design = np.column_stack([table[["x", "z"]].to_numpy(float), np.ones(len(table))])
    coefficients, squares, *_ = np.linalg.lstsq(design, table.y.to_numpy(), rcond=None)
    return coefficients[0], squares[0] / (len(table) - 3) * np.linalg.inv(design.T @ design)[0, 0]


def on_regression(kind, replicates, seed):
    found = []
    for each in range(seed * replicates, (seed + 1) * replicates):
        holed = problems.regression(kind, each)
        slopes = [_slope(table) for table in _fit(holed).fill_many(holed, n=IMPUTATIONS, seed=each)]
        pooled = matfill.pool(*zip(*slopes, strict=True), df=len(holed) - 3)
        found.append((pooled.estimate - SLOPE, pooled.low <= SLOPE <= pooled.high, pooled.high - pooled.low))
    misses, inside, widths = np.array(found, float).T
    return {
        "bias": misses.mean(),
        "its standard error": misses.std() / np.sqrt(replicates),
        "coverage": inside.mean(),
        "width": widths.mean(),
    }


def on_draws(name, folder, seed, run_peer):
    truth = tables.with_integers(tables.load_named(name, folder))
    holed = tables.with_holes(truth, seed)
    drawn = _fit(holed).fill_many(holed, n=peers.DRAWS, seed=seed)
    own = np.mean([tables.energy_distance(truth, each) for each in drawn])
    cart = peers.cart(name, "random", seed, truth, holed, run_peer).energy
    return {"matfill": own, "cart": cart, "ratio": own / cart}


def on_limits(seed):
    truth, holed = problems.below_limit(seed)
    rows, cols = np.nonzero(holed.isna().to_numpy())
    values, least = truth.to_numpy()[rows, cols], holed.min().to_numpy()[cols]
    model = _fit(holed, censored="low")
    filled, (low, high) = model.fill(holed).to_numpy()[rows, cols], model.interval(rows, cols)
    own, rule = (np.median(np.abs(np.log(np.maximum(each, 1e-300) / values))) for each in (filled, least / 2))
    return {
        "median log error": own,
        "over half-minimum": own / rule,
        "coverage": np.mean((low <= values) & (values <= high)),
        "above the limit": np.mean(filled > least),
    }


def on_large(n, seed, pythons):
    """`pythons` has, by imputer, an interpreter that can import it."""
    truth = problems.mixed_table(n, seed)
    holed = tables.with_holes(truth, seed)
    found = {"mean and mode": (*tables.errors(truth, holed, tables.trivially_filled(holed)), np.nan, np.nan)}
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "holed.parquet"), Path(folder, "filled.parquet")
        holed.to_parquet(source)
        for name, python in pythons.items():
            command = [python, "-m", "benchmarks.fill_file", name, source, target]
            seconds, peak = map(float, subprocess.check_output(command, cwd=Path(__file__).parents[1]).split()[-2:])
            found[name] = *tables.errors(truth, holed, pd.read_parquet(target)), seconds, peak / 1e9
    return pd.DataFrame(found, ["error", "wrong", "seconds", "peak GB"]).T


@click.command()
@click.option("--only", multiple=True, type=click.Choice(["regression", "energy", "limits", "large"]))
@click.option("--replicates", default=400, show_default=True, help="Of each regression.")
@click.option(
    "--named", type=click.Path(exists=True, file_okay=False), help="A folder of NAME/table.csv.gz, for energy."
)
@click.option("--run-peer", is_flag=True, help="Run mice by Rscript where peers.csv has no figures, and add them.")
@click.option("--rows", default=200_000, show_default=True, help="Of the large table.")
@click.option("--miceforest", metavar="PYTHON", help="An interpreter that has it. [default: this one, if it does]")
@click.option("--seed", default=0, show_default=True)
def imputation(only, replicates, named, run_peer, rows, miceforest, seed):
    """Multiple imputation, the likeness of drawn tables, limits of detection, and a large mixed table."""
    if "energy" in only and not named:
        raise click.UsageError("energy needs the tables' folder, as --named")
    if not only or "regression" in only:
        found = pd.DataFrame({kind: on_regression(kind, replicates, seed) for kind in KINDS}).T
        show(f"A slope and its 95% interval from {IMPUTATIONS} imputations, {replicates} times", found, len(found))
    if named and (not only or "energy" in only):
        found = pd.DataFrame({name: on_draws(name, named, seed, run_peer) for name in tables.names_in(named)}).T
        show("Energy distance from a drawn table to the true one", found, len(found))
        print(f"Geometric mean over mice's cart, on {found.ratio.count()}: {np.exp(np.log(found.ratio).mean()):.3f}")
    if not only or "limits" in only:
        found = pd.DataFrame({f"seed {each}": on_limits(each) for each in range(5 * seed, 5 * seed + 5)}).T
        found.loc["mean"] = found.mean()
        show("Values below a limit of detection, with 90% intervals", found, len(found))
    if not only or "large" in only:
        peer = miceforest or (importlib.util.find_spec("miceforest") and sys.executable)
        found = on_large(rows, seed, {"matfill": sys.executable} | ({"miceforest": peer} if peer else {}))
        show(f"{rows:,} x 30 mixed columns", found, len(found))
