"""Fill a Parquet file in a process of its own, and print the seconds and the process's peak memory in bytes.

Arguments: matfill or miceforest, the file, and where to write it. It imports only the imputer that is named.
"""

import importlib
import sys
import time

import pandas as pd

from benchmarks.meter import peak_memory

ROUNDS = 3  # of miceforest's chained equations


def by_matfill(matfill, holed):
    return matfill.complete(holed, layout="wide", row=False).fill(holed)


def by_miceforest(miceforest, holed):
    """Without mean matching, which gives draws: its predictions have the lower error, and come sooner."""
    kernel = miceforest.ImputationKernel(holed, mean_match_candidates=0, save_all_iterations_data=False, random_state=0)
    kernel.mice(ROUNDS)
    return kernel.complete_data()


if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    library, holed = importlib.import_module(name), pd.read_parquet(source)
    fill = {"matfill": by_matfill, "miceforest": by_miceforest}[name]
    if name == "matfill":
        fill(library, holed[:1000])  # compile, or load
    started = time.perf_counter()
    filled = fill(library, holed)
    print(time.perf_counter() - started, peak_memory())
    filled.to_parquet(target)
