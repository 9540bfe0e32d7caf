"""Held-out RMSE, seconds and peak memory of matfill and its peers, each run in a process of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks import cases, methods
from benchmarks.meter import Meter


def measure(function, case, settings):
    """A run under a second is repeated, and its least time counts."""
    meters = [Meter()]
    predicted = function(case, meters[0], **settings)
    while len(meters) < 3 and meters[0].seconds < 1:
        meters.append(Meter())
        function(case, meters[-1], **settings)
    if function is not methods.matfill:
        predicted = np.clip(predicted, case.train.value.min(), case.train.value.max())
    return case.rmse(predicted), min(meter.seconds for meter in meters), meters[0].bytes / 1e6


def plot(results, path):
    """For each method, the best RMSE that some setting reaches within each time."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    figure = Figure((5 * results.case.nunique(), 3.6), layout="constrained")
    colours = {name: f"C{at}" for at, name in enumerate(results.method.unique())}
    for axes, (case, runs) in zip(
        figure.subplots(1, results.case.nunique(), squeeze=False)[0], results.groupby("case", sort=False), strict=True
    ):
        for name, own in runs.sort_values("seconds").groupby("method"):
            front = own[own.rmse == own.rmse.cummin()]
            axes.plot(
                front.seconds,
                front.rmse,
                "o-",
                color=colours[name],
                label=name,
                linewidth=2.5 if name == "matfill" else 1.2,
            )
        axes.set(xscale="log", xlabel="seconds to fit", ylabel="held-out RMSE", title=case)
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter=NullFormatter())
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1)
@click.option("--only", multiple=True, metavar="METHOD", help="Run only these methods.")
@click.option("--csv", type=click.Path(), help="Write the results here.")
@click.option("--plot", "picture", type=click.Path(), help="Draw time against accuracy here.")
def accuracy(names, only, csv, picture):
    """matfill beside its peers. A CASE is benchpress, ratings-100k, ratings-1m, -10m, -100m or a folder."""
    rows = []
    for name in names or ("benchpress", "ratings-100k"):
        case = cases.load(name)
        print(f"\n{Path(name).name}: {case.shape[0]:,} x {case.shape[1]:,}, {len(case.train):,} entries")
        print(f"  {'method':18}{'RMSE':>10}{'seconds':>10}{'peak MB':>9}  settings")
        for method, function, settings in methods.plan(case):
            if not only or method in only:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    rmse, seconds, memory = pool.submit(measure, function, case, settings).result()
                text = " ".join(f"{key}={value}" for key, value in settings.items()) or "default"
                print(f"  {method:18}{rmse:>10.5g}{seconds:>10.3f}{memory:>9.0f}  {text}", flush=True)
                rows.append((Path(name).name, method, text, rmse, seconds, memory))
    results = pd.DataFrame(rows, columns=["case", "method", "settings", "rmse", "seconds", "megabytes"])
    if csv:
        results.to_csv(csv, index=False)
    if picture:
        plot(results, picture)
