"""What more cores could gain at most, from the time of each task and of the work between tasks."""

import heapq
import time
from unittest.mock import patch

import click

import matfill
from benchmarks import cases
from matfill import limits
from matfill.engine.workers import Workers

CORES = 2, 8, 16, 64


def makespan(tasks, cores):
    """Of tasks that are taken in order by whichever core is free."""
    busy = [0.0] * cores
    for seconds in tasks:
        heapq.heapreplace(busy, busy[0] + seconds)
    return max(busy)


def profile(data):
    """The seconds of a fit on one thread, and those of each task in each parallel step."""
    steps, depth = [], [0]

    def timed_map(_, function, items):
        results, tasks = [], []
        depth[0] += 1
        for item in items:
            started = time.perf_counter()
            results.append(function(item))
            tasks.append(time.perf_counter() - started)
        depth[0] -= 1
        steps.extend([tasks] * (not depth[0]))
        return results

    started = time.perf_counter()
    with patch.object(Workers, "map", timed_map):
        matfill.complete(data, threads=max(CORES))
    return time.perf_counter() - started, steps


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1)
def cores(names):
    """A projection, not a measurement: it leaves out waits for memory and for Python's lock."""
    for name in names or ["ratings-10m"]:
        train = cases.load(name).train
        data = matfill.Observations(train.row, train.col, train.value)
        seconds = [matfill.complete(data, threads=n).info.seconds for n in (None, 1, None)][1:]  # the first compiles
        print(f"{name}: measured {seconds[0] / seconds[1]:.2f}x on this machine's {limits.cores()} cores")
        total, steps = profile(data)
        serial = total - sum(map(sum, steps))
        bounds = [f"{total / (serial + sum(makespan(each, n) for each in steps)):.1f}x on {n}" for n in CORES]
        print(f"{name}: {total:.2f} s, of which {serial / total:.1%} is serial. At most {', '.join(bounds)} cores.")
