"""The default call beside that of another release, in processes that take turns."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks import cases

TABLE = "table"
MEASURE = """
import json, pickle, sys, time, matfill
data, (rows, cols, values) = pickle.load(open(sys.argv[1], "rb"))
data, runs = matfill.Observations(*data) if isinstance(data, tuple) else data, []
for _ in range(3):
    started = time.perf_counter()
    model = matfill.complete(data)
    fitted = time.perf_counter()
    errors = model.predict(rows, cols) - values
    runs.append((fitted - started, time.perf_counter() - started, float((errors**2).mean() ** 0.5)))
    del model
print(json.dumps(runs[1:]))  # the first run compiles, or loads
"""


def table(rng):
    """200,000 x 20, of rank 3 with noise 0.5. A fifth of the cells are hidden."""
    whole = rng.normal(size=(200_000, 3)) @ rng.normal(size=(3, 20)) + rng.normal(0, 0.5, (200_000, 20))
    hidden = rng.random(whole.shape) < 0.2
    return np.where(hidden, np.nan, whole), (*np.nonzero(hidden), whole[hidden])


def arrays(name):
    if name == TABLE:
        return table(np.random.default_rng(0))
    case = cases.load(name)
    return [tuple(frame[column].to_numpy() for column in cases.COLUMNS) for frame in (case.train, case.test)]


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1)
@click.option("--earlier", required=True, type=click.Path(exists=True), help="The folder src of the other release.")
@click.option("--turns", default=3, show_default=True, help="Processes for each release, with two timed fits in each.")
def speed(names, earlier, turns):
    """Median seconds of the fit, and of the fit with its predictions. A CASE may also be `table`."""
    releases = {"this": {}, "earlier": {"PYTHONPATH": earlier}}
    for name in names or ["ratings-1m", "ratings-10m", TABLE]:
        runs = {release: [] for release in releases}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "data").write_bytes(pickle.dumps(arrays(name)))
            for release in [*releases] * turns:
                words = [sys.executable, "-c", MEASURE, Path(folder, "data")]
                runs[release] += json.loads(subprocess.check_output(words, env=os.environ | releases[release]))
        medians = {release: np.median(each, axis=0) for release, each in runs.items()}
        print(Path(name).name)
        for release, (fit, both, rmse) in medians.items():
            print(f"  {release:8}{fit:7.2f} s, with predictions {both:5.2f} s, RMSE {rmse:.4f}")
        print("  ratio   {:7.2f}, with predictions {:.2f}".format(*medians["this"] / medians["earlier"]), flush=True)
