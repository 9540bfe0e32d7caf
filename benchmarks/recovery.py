"""Exact recovery near the information limit, and at scale."""

import click
import numpy as np

import matfill
from benchmarks import problems
from benchmarks.meter import Meter
from matfill.experiments.problems import relative_error

ROWS = [  # generator, its arguments, the rank that the solver is told, trials
    (problems.conditioned, (1000, 5, 1.5, 10), 5, 10),
    (problems.conditioned, (1000, 5, 1.4, 10), 5, 10),
    (problems.conditioned, (600, 10, 1.15, 10), 10, 10),
    (problems.conditioned, (1000, 5, 1.5, 1e5), 5, 10),
    (problems.in_subspaces, (1000, 20, 10, 1.1, 10), 10, 10),
    (problems.conditioned, (1000, 5, 3, 10), None, 10),
]


@click.command()
@click.option("--large", is_flag=True, help="Also a 100,000 x 100,000 matrix, which takes about a minute.")
def recovery(large):
    """How often the error is below 1e-8: Gauss-Newton with the rank, or the default call without."""
    matfill.complete(np.outer(np.arange(20), np.arange(20)))  # compile, or load
    for generate, arguments, rank, trials in ROWS + [(problems.gaussian, (100_000, 10, 4), 10, 1)] * large:
        runs = []
        for seed in range(trials):
            observations, truth, structure = generate(*arguments, np.random.default_rng(seed))
            with Meter() as meter:
                model = matfill.complete(
                    observations, rank=rank, structure=structure, solver="gauss-newton" if rank else "auto"
                )
            runs.append((relative_error(model.factors, truth) < 1e-8, meter.seconds, meter.bytes / 1e6))
        good, seconds, memory = np.transpose(runs)
        times = f"median {np.median(seconds):.2f} s, most {seconds.max():.2f} s, {memory.max():.0f} MB"
        print(f"{generate.__name__}{arguments}, rank={rank}: {good.sum():.0f} of {trials}; {times}", flush=True)
