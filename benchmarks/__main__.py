import sys

import click

from benchmarks.accuracy import accuracy
from benchmarks.convex import convex
from benchmarks.recovery import recovery

if __name__ == "__main__":
    click.Group(commands=[accuracy, convex, recovery])(sys.argv[1:] or ["accuracy"])
