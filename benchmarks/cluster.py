"""The same fit from Parquet on threads, on a Dask cluster of this machine's cores, and by Spark's ALS."""

import os
import tempfile
import time

import click
import numpy as np
import psutil

import matfill
from benchmarks import cases
from benchmarks.meter import Meter

COLUMNS = {role: role for role in cases.COLUMNS}
SPARK_GRID = (10, 0.05, 5), (20, 0.05, 10), (40, 0.04, 10), (40, 0.06, 10), (40, 0.05, 20)  # rank, ridge, iterations


def show(label, case, predicted, seconds):
    print(f"{label:58} RMSE {case.rmse(predicted):.5f} {seconds:8.2f} s", flush=True)


def timed(label, case, fit):
    """The least time of three runs, of which the first may compile."""
    meters = [Meter() for _ in range(3)]
    for meter in meters:
        with meter:
            model = fit()
    label += f": {model.info.iterations} sweeps, rank {model.rank}"
    show(label, case, model.predict(case.test.row, case.test.col), min(meter.seconds for meter in meters))


def on_dask(case, folder):
    from distributed import Client

    sent = []

    def note(message, _):
        if message.startswith("sweep"):
            sent.append(psutil.net_io_counters().bytes_sent)

    with Client(host="127.0.0.1", n_workers=os.cpu_count(), threads_per_worker=1, dashboard_address=None) as client:
        timed("Dask", case, lambda: matfill.complete(folder, client=client, progress=note, **COLUMNS))
        quick = matfill.Variational.quick()
        timed("Dask, quick", case, lambda: matfill.complete(folder, client=client, solver=quick, **COLUMNS))
    print(f"A default sweep moves {np.median(np.diff(sent)) / 1e6:.0f} MB over the machine's network interfaces.")


def on_spark(case, folder):
    """ALS has no offsets, so it is given the values less their mean. Its time leaves out starting Spark."""
    from pyspark.ml.recommendation import ALS
    from pyspark.sql import SparkSession

    settings = {"driver.memory": "8g", "driver.host": "127.0.0.1", "ui.enabled": False, "ui.showConsoleProgress": False}
    builder = SparkSession.builder.master(f"local[{os.cpu_count()}]")
    with (
        builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate() as spark,
        tempfile.TemporaryDirectory() as checkpoints,
    ):
        spark.sparkContext.setLogLevel("ERROR")
        spark.sparkContext.setCheckpointDir(checkpoints)
        mean, train = case.train.value.mean(), spark.read.parquet(folder)
        train = train.withColumn("value", train.value - mean)
        for rank, ridge, iterations in SPARK_GRID:
            als = ALS(rank=rank, regParam=ridge, maxIter=iterations, userCol="row", itemCol="col", ratingCol="value")
            started = time.perf_counter()
            model = als.setNumBlocks(os.cpu_count()).setSeed(0).fit(train)
            seconds = time.perf_counter() - started
            x, y = factors = [np.zeros((n, rank)) for n in case.shape]
            for factor, found in zip(factors, (model.userFactors, model.itemFactors), strict=True):
                for line, vector in found.collect():
                    factor[line] = vector
            predicted = mean + np.einsum("ek,ek->e", x[case.test.row], y[case.test.col])
            show(f"Spark ALS: rank {rank}, ridge {ridge}, {iterations} iterations", case, predicted, seconds)


@click.command()
@click.argument("name", metavar="[CASE]", default="ratings-1m")
@click.option("--spark", is_flag=True, help="Also run Spark's ALS, which needs pyspark and Java.")
def cluster(name, spark):
    """Seconds and RMSE from Parquet, and the bytes that a sweep moves."""
    case = cases.load(name)
    with tempfile.TemporaryDirectory() as folder:
        for at, part in enumerate(np.array_split(np.arange(len(case.train)), 8)):
            case.train.iloc[part].to_parquet(f"{folder}/{at}.parquet", index=False)
        timed("One thread", case, lambda: matfill.complete(matfill.read(folder), threads=1))
        timed("All threads", case, lambda: matfill.complete(matfill.read(folder)))
        on_dask(case, folder)
        if spark:
            on_spark(case, folder)
