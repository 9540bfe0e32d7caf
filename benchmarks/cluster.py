"""The same fit on threads and on a Dask cluster of this machine's cores."""

import os
import tempfile
from unittest.mock import patch

import click
import numpy as np

import matfill
from benchmarks import cases
from benchmarks.meter import Meter
from matfill.engine.cluster import ClusterEngine


@click.command()
@click.argument("name", metavar="[CASE]", default="ratings-1m")
def cluster(name):
    """Seconds, RMSE, and the bytes that a sweep moves."""
    import dask.dataframe
    from distributed import Client

    case, columns, totals = cases.load(name), {role: role for role in cases.COLUMNS}, []

    def run(label, data, **options):
        with Meter() as meter:
            model = matfill.complete(data, **columns, **options)
        rmse = np.sqrt(np.mean((model.predict(case.test.row, case.test.col) - case.test.value) ** 2))
        print(f"{label}: RMSE {rmse:.5f}, {meter.seconds:.2f} s, {model.info.iterations} sweeps, rank {model.rank}")

    def note(message, _):
        if message.startswith("sweep"):
            totals.append(spy.call_args.args[0].traffic.total())
            spy.reset_mock()  # or it would hold on to every sweep's factors

    matfill.complete(case.train[:50_000], **columns)  # compile, or load
    run("one thread", case.train, threads=1)
    run("all threads", case.train)
    settings = {"n_workers": os.cpu_count(), "threads_per_worker": 1, "dashboard_address": None}
    with tempfile.TemporaryDirectory() as folder, Client(host="127.0.0.1", **settings) as client:
        dask.dataframe.from_pandas(case.train, npartitions=8).to_parquet(folder, compute_kwargs={"scheduler": "sync"})
        matfill.complete(dask.dataframe.from_pandas(case.train[:50_000], npartitions=8), client=client, **columns)
        with patch.object(ClusterEngine, "map", autospec=True, side_effect=ClusterEngine.map) as spy:
            run("cluster, from Parquet", folder, client=client, progress=note)
    print(f"a sweep moves {np.median(np.diff(totals)) / 1e6:.0f} MB")
