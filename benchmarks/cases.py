"""Data to benchmark on: a bundled table, synthetic ratings, or a folder of the user's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from matfill.data.examples import BENCHPRESS

COLUMNS = ["row", "col", "value"]
SIZES = {
    "ratings-100k": (943, 1_682, 10**5),
    "ratings-1m": (6_040, 3_706, 10**6),
    "ratings-10m": (69_878, 10_677, 10**7),
    "ratings-100m": (480_189, 17_770, 10**8),
}


@dataclass
class Case:
    """Ids are positions. The feature frames are indexed by position."""

    train: pd.DataFrame
    test: pd.DataFrame
    shape: tuple[int, int]
    features: tuple[pd.DataFrame | None, pd.DataFrame | None]

    def rmse(self, predicted):
        """Of predictions for the test entries."""
        return np.sqrt(np.mean((predicted - self.test.value.to_numpy()) ** 2))


def synthetic_ratings(height, width, entries, rng):
    """Log-normal activity and popularity, offsets, 40 components of slowly falling size, and noise 0.75."""
    draws = [
        rng.choice(n, 2 * entries, p=p / p.sum())
        for n, p in ((height, rng.lognormal(0, 1.1, height)), (width, rng.lognormal(0, 1.5, width)))
    ]
    rows, cols = np.divmod(pd.unique(draws[0] * width + draws[1])[:entries], width)
    sizes = 1 / np.arange(1, 41) ** 0.6
    values = rng.normal(3.5, 0.75, len(rows)) + rng.normal(0, 0.4, height)[rows] + rng.normal(0, 0.4, width)[cols]
    for size in 0.6 * sizes / np.linalg.norm(sizes):
        values += rng.normal(0, size, height)[rows] * rng.normal(size=width)[cols]
    return pd.DataFrame({"row": rows, "col": cols, "value": values})


def load(name):
    """`name` is built in, or a folder with train.parquet, test.parquet and, optionally, rows.csv and cols.csv."""
    rng, features = np.random.default_rng(0), [None, None]
    if name == "benchpress" or name in SIZES:
        frame = synthetic_ratings(*SIZES[name], rng) if name in SIZES else pd.read_csv(BENCHPRESS / "scores.csv")
        held = rng.random(len(frame)) < (0.1 if name in SIZES else 0.2)
    else:
        train, test = (pd.read_parquet(Path(name, f"{part}.parquet")) for part in ("train", "test"))
        frame, held = pd.concat([train, test]), np.arange(len(train) + len(test)) >= len(train)
        paths = Path(name, "rows.csv"), Path(name, "cols.csv")
        features = [pd.read_csv(path, index_col=0) if path.exists() else None for path in paths]
    frame = frame.iloc[:, :3].set_axis(COLUMNS, axis=1).astype({"value": float})
    shape = []
    for side, column in enumerate(COLUMNS[:2]):
        codes, ids = pd.factorize(frame[column], sort=True)
        frame[column] = codes.astype(np.int32)
        shape.append(len(ids))
        if features[side] is not None:
            features[side] = features[side].reindex(ids).reset_index(drop=True)
    return Case(frame[~held].reset_index(drop=True), frame[held].reset_index(drop=True), tuple(shape), tuple(features))
