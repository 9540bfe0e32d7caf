"""Seconds that arena-rank takes for the votes in a CSV file. It pins its own NumPy, so it runs as a script."""

import sys
import time

import pandas as pd
from arena_rank.models.contextual_bradley_terry import ContextualBradleyTerry
from arena_rank.utils.data_utils import ContextualPairDataset

if __name__ == "__main__":
    votes = pd.read_csv(sys.argv[1])
    names = list(votes.columns[3:])
    for _ in range(2):  # the first run also starts JAX
        started = time.perf_counter()
        dataset = ContextualPairDataset.from_pandas(votes, names, reweighted=False, normalize_features=False)
        model = ContextualBradleyTerry(len(dataset.competitors), len(names), reg=1 / len(votes))
        found = model.compute_ratings_and_cis(dataset, 0.1)
        found["rating_lower"].block_until_ready()
        seconds = time.perf_counter() - started
    print(seconds, *map(float, found["coeffs"]))
