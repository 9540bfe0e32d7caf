"""A leaderboard from many votes, beside evalica."""

import click
import numpy as np
import pandas as pd

import matfill
from benchmarks.meter import Meter


@click.command()
@click.option("--games", default=1_670_000, show_default=True)
@click.option("--players", default=129, show_default=True)
def ranking(games, players):
    """Seconds for simulated votes, one a row, with players' names as text."""
    import evalica

    rng = np.random.default_rng(0)
    scores, names = rng.normal(0, 0.6, players), np.array([f"model-{at}" for at in range(players)], object)
    a = rng.integers(players, size=games)
    b = (a + rng.integers(1, players, size=games)) % players
    won = rng.logistic(size=games) < scores[a] - scores[b]
    first, second = pd.Series(names[a]), pd.Series(names[b])
    winners = [evalica.Winner.X if each else evalica.Winner.Y for each in won]
    matfill.fit_ranking(first[:5000], second[:5000], won[:5000])  # compile, or load
    runs = {
        "matfill, with cycles and intervals": lambda: matfill.fit_ranking(first, second, won).table(),
        "evalica, one fit without intervals": lambda: evalica.bradley_terry(first, second, winners),
    }
    for name, run in runs.items():
        with Meter() as meter:
            run()
        print(f"{name}: {meter.seconds:.2f} s", flush=True)
