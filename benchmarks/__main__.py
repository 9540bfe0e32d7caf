import os
import sys
import warnings

import click

from benchmarks.accuracy import accuracy
from benchmarks.clicks import clicks
from benchmarks.cluster import cluster
from benchmarks.convex import convex
from benchmarks.cores import cores
from benchmarks.corpus import corpus
from benchmarks.geometry import geometry
from benchmarks.imputation import imputation
from benchmarks.ranking import ranking
from benchmarks.reading import reading
from benchmarks.recovery import recovery
from benchmarks.scale import scale
from benchmarks.series import series
from benchmarks.speed import speed
from benchmarks.trust import trust
from benchmarks.width import width

COMMANDS = [
    accuracy,
    clicks,
    cluster,
    convex,
    cores,
    corpus,
    geometry,
    imputation,
    ranking,
    reading,
    recovery,
    scale,
    series,
    speed,
    trust,
    width,
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # warm-up fits warn of too few entries
    os.environ["PYTHONWARNINGS"] = "ignore"  # and so in the processes that measure
    click.Group(commands=COMMANDS)(sys.argv[1:] or ["accuracy"])
