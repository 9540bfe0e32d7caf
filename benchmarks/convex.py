"""Nuclear-norm completion beside cvxpy with SCS and R's softImpute."""

import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import scipy.sparse.linalg

import matfill
from benchmarks import cases, problems
from benchmarks.meter import Meter
from matfill.experiments.problems import relative_error


def matching(n, rank, oversampling):
    observations, truth, _ = problems.gaussian(n, rank, oversampling, np.random.default_rng(0))
    meters = [Meter() for _ in range(3 if n < 2000 else 1)]
    for meter in meters:
        with meter:
            model = matfill.complete_nuclear(observations)
    seconds, error, proof = (
        min(meter.seconds for meter in meters),
        relative_error(model.factors, truth),
        model.certificate,
    )
    print(
        f"{n} x {n}, rank {rank}: {seconds:.3f} s, {meters[0].bytes / 1e6:.0f} MB, "
        f"error {error:.0e}, gap {proof.gap:.0e}, unique {proof.proved_unique}"
    )
    if n <= 200:
        import cvxpy

        matrix = cvxpy.Variable((n, n))
        problem = cvxpy.Problem(
            cvxpy.Minimize(cvxpy.normNuc(matrix)), [matrix[observations.rows, observations.cols] == observations.values]
        )
        with Meter() as meter:
            problem.solve(cvxpy.SCS)
        print(f"  cvxpy with SCS: {meter.seconds:.2f} s, error {relative_error((matrix.value, np.eye(n)), truth):.0e}")


def soft_impute(observations, penalty, rank, kind, goal, limit):
    """Seconds until its traced objective reaches `goal`, or infinity if that takes more than `limit`."""
    with tempfile.TemporaryDirectory() as folder:
        for name, array in zip(cases.COLUMNS, (observations.rows, observations.cols, observations.values), strict=True):
            array.tofile(Path(folder, name))
        command = ["Rscript", Path(__file__).with_name("softimpute.R"), folder, str(penalty), str(rank), kind]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            process.stdout.readline()
            started, reached = time.perf_counter(), False
            for line in process.stdout:
                seconds, found = time.perf_counter() - started, re.search(r"obj\s+(\S+)", line)
                # Its inner SVD traces another objective, which lies below the optimum.
                reached = found and 0.999 * goal <= float(found[1]) * len(observations) <= goal
                if reached or seconds > limit:
                    break
            process.kill()
    return seconds if reached else np.inf


def penalised(name):
    train = cases.load(name).train
    observations = matfill.Observations(train.row, train.col, train.value - train.value.mean())
    top = scipy.sparse.linalg.svds(
        scipy.sparse.csr_array((observations.values, (observations.rows, observations.cols))), 1
    )[1][0]
    for penalty in top / 5, top / 10:
        with Meter() as meter:
            model = matfill.complete_nuclear(observations, penalty=penalty)
        goal = model.certificate.objective * (1 + 1e-4)
        print(
            f"{Path(name).name}, penalty {penalty:.1f}: rank {model.rank}; certified to 1e-4 in {meter.seconds:.2f} s"
        )
        for tolerance in 3e-2, 1e-2, 3e-3, 1e-3:
            with Meter() as meter:
                objective = matfill.complete_nuclear(
                    observations, penalty=penalty, tolerance=tolerance
                ).certificate.objective
            if objective <= goal:
                print(
                    f"  within 1e-4 of the optimum in {meter.seconds:.2f} s, with tolerance={tolerance:g}", flush=True
                )
                break
        best = 600.0
        for kind in ("als", "svd") if shutil.which("Rscript") else ():
            seconds = soft_impute(observations, penalty, model.rank + 10, kind, goal, best)
            print(
                f"  softImpute, {kind}: " + (f"{seconds:.1f} s" if seconds <= best else f"over {best:.1f} s"),
                flush=True,
            )
            best = min(best, seconds)


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1)
@click.option("--large", is_flag=True, help="Also a 30,000 x 30,000 matrix.")
def convex(names, large):
    """The penalised problem on each CASE; without any, matching the entries of random matrices."""
    for penalty in 0, 1:  # compile, or load
        matfill.complete_nuclear(problems.gaussian(400, 2, 20, np.random.default_rng(0))[0], penalty=penalty)
    for size in [] if names else [(200, 5, 5), (1000, 10, 6), (5000, 10, 6)] + [(30_000, 10, 6)] * large:
        matching(*size)
    for name in names:
        penalised(name)
