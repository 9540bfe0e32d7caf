import os
import sys

import click

from benchmarks.accuracy import accuracy
from benchmarks.cluster import cluster
from benchmarks.convex import convex
from benchmarks.ranking import ranking
from benchmarks.recovery import recovery

if __name__ == "__main__":
    os.environ["PYTHONWARNINGS"] = "ignore"  # for the processes that measure; warm-up fits warn of too few entries
    click.Group(commands=[accuracy, cluster, convex, ranking, recovery])(sys.argv[1:] or ["accuracy"])
