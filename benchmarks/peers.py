"""R's imputers on real tables. They are slow, so peers.csv keeps their figures: missForest 1.6.1 and mice 3.19.0."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import tables

DRAWS = 3  # tables whose energy distances are averaged
_KEPT = Path(__file__).with_name("peers.csv")
_KEY, _FIGURES = ["peer", "name", "holes", "seed"], ["numeric", "wrong", "energy", "seconds"]


def _run(method, holed, n):
    """The filled tables, with dates as days, and the CPU seconds."""
    names = {label: f"{'label' if tables.is_label(holed[label]) else 'number'}{at}" for at, label in enumerate(holed)}
    with tempfile.TemporaryDirectory() as folder:
        coded = pd.DataFrame({name: tables.as_floats(holed[label]) for label, name in names.items()})
        coded.to_csv(Path(folder, "holed.csv"), index=False)
        subprocess.run(["Rscript", Path(__file__).with_name("impute.R"), folder, method, str(n)], check=True)
        filled, seconds = pd.read_csv(Path(folder, "filled.csv")), float(Path(folder, "seconds").read_text())
    filled = filled.reindex(columns=names.values()).set_axis(holed.columns, axis=1)
    for label, column in holed.items():
        if tables.is_label(column):
            filled[label] = pd.Categorical.from_codes(filled[label].fillna(-1).astype(int), dtype=column.dtype)
    return [filled[at * len(holed) : (at + 1) * len(holed)] for at in range(n)], seconds


def _figures(key, measure):
    """Those kept under `key`, or else those of `measure`, which are then kept. NaN if there is no `measure` either."""
    kept = pd.read_csv(_KEPT).set_index(_KEY).sort_index()
    if key in kept.index:
        return kept.loc[key]
    if not measure:
        return pd.Series(np.nan, _FIGURES)
    found = pd.Series(measure()).reindex(_FIGURES)
    with _KEPT.open("a") as file:
        print(*key, *("" if np.isnan(each) else f"{each:.4g}" for each in found), sep=",", file=file)
    return found


def missforest(name, holes, seed, truth, holed, run):
    def measure():
        (filled,), seconds = _run("missForest", holed, 1)
        numeric, wrong = tables.errors(truth, holed, filled)
        return {"numeric": numeric, "wrong": wrong, "seconds": seconds}

    if (holes, seed) == ("random", 0) and name in tables.CORPUS.index:
        return tables.CORPUS.loc[name].set_axis(["numeric", "wrong", "seconds"])
    return _figures(("missForest", name, holes, seed), run and measure)


def cart(name, holes, seed, truth, holed, run):
    def measure():
        drawn, seconds = _run("cart", holed, DRAWS)
        return {"energy": np.mean([tables.energy_distance(truth, each) for each in drawn]), "seconds": seconds}

    return _figures(("cart", name, holes, seed), run and measure)
