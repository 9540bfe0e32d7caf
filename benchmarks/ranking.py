"""Leaderboards: log loss, the coverage of intervals, and speed, beside their peers."""

import subprocess
import tempfile
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd

import matfill
from benchmarks import leagues
from benchmarks.meter import Meter
from benchmarks.seasons import Sport, compare, log_loss
from matfill.data.examples import FOOTBALL, VOTES

GAMES = {
    "StarCraft": "starcraft2-wol/comparisons.csv.gz",
    "Pokémon": "pokemon-combats/comparisons.csv.gz",
    "Dota": "dota2/comparisons.csv.gz",
    "LLMFAO": "llmfao/comparisons.csv.gz",
}
ARENA, FORMULA1 = "chatbot-arena-2024-08/pair_counts.csv", "formula1/results.csv.gz"
RIDGES = np.geomspace(0.01, 30, 15)


def _split(frame):
    """Every fifth game, or voted pair of answers, is held out."""
    held, real = np.asarray(frame.get("pair", frame.index)) % 5 == 4, frame.a != frame.b
    return frame[real & ~held], frame[real & held]


def _forecast(train, test, **options):
    with warnings.catch_warnings(action="ignore", category=matfill.MatfillWarning):  # of unseen players
        chances = matfill.fit_ranking(train.a, train.b, train.outcome, **options).win_probability(test.a, test.b)
    return log_loss(chances, test.outcome)


def loss(data, **_):
    """Bradley-Terry gets the ridge that is best on the held-out games themselves, which favours it."""
    for name, path in {**{name: data / file for name, file in GAMES.items() if data}, "Football": FOOTBALL}.items():
        train, test = _split(pd.read_csv(path))
        plain = min(_forecast(train, test, rank=0, penalty=each) for each in RIDGES)
        print(f"{name}: log loss {_forecast(train, test):.4f}; Bradley-Terry {plain:.4f}", flush=True)


def _cover(name, make, replicates):
    made = (make(np.random.default_rng(seed)) for seed in range(replicates))
    scores, coefficients = map(np.concatenate, zip(*(each.covered(each.fit()) for each in made), strict=True))
    also = f", and {coefficients.mean():.1%} of coefficients" if len(coefficients) else ""
    print(f"{name}: 90% intervals cover {scores.mean():.1%} of scores{also}", flush=True)


def coverage(replicates, **_):
    for name, make in leagues.KINDS.items():
        if name != "cycles":
            _cover(name, make, replicates)


def cycles(data, replicates, **_):
    _cover("cycles", leagues.cycles, replicates // 2)
    if data:
        counts = pd.read_csv(data / ARENA)
        arena = matfill.fit_ranking(counts)
        _cover("the fit to Chatbot Arena", lambda rng: leagues.like(arena, counts, rng), replicates // 10)


def seasons(data, **_):
    compare("Football", Sport.football(FOOTBALL))
    if data:
        compare("Formula 1", Sport.formula1(data / FORMULA1))


def agreement(data, **_):
    import choix

    found = matfill.fit_ranking(pd.read_csv(VOTES), covariates=["length_gap"], home=True, rank=0, penalty=0)
    print("length_gap: {:.4f} ± {:.4f}".format(*found.coefficients.loc["length_gap"]))
    if data:
        frame = pd.read_csv(data / FORMULA1).sort_values(["race", "position"])
        ours = matfill.fit_ranking(frame, penalty=1.0, half_life=np.inf)
        orders = [ours.players.get_indexer(own.driver).tolist() for _, own in frame.groupby("race")]
        theirs = choix.opt_rankings(len(ours.players), orders, alpha=0.5, tol=1e-9)
        print(f"Formula 1: scores differ from choix's by at most {np.abs(ours.scores - theirs).max():.1e}")


def _votes(games, players):
    frame, options, *_ = leagues.covariates(np.random.default_rng(0), players, games)
    names, names_won = np.array([f"model-{at}" for at in range(players)], object), np.array(["model_b", "model_a"])
    columns = {"model_a": names[frame.a], "model_b": names[frame.b], "winner": names_won[frame.outcome.astype(int)]}
    return pd.DataFrame(columns).join(frame[options["covariates"]]), options


def _timed(name, run):
    run()  # compile, or load
    with Meter() as meter:
        result = run()
    print(f"{name}: {meter.seconds:.2f} s", flush=True)
    return result


def speed(arena_python, **_):
    """Simulated votes among 129 players, one a row, with names as text."""
    import evalica

    votes, options = _votes(10**6, 129)

    def fit():
        ranking = matfill.fit_ranking(votes, **options)
        return ranking.table(), ranking.coefficients

    print("  coefficients:", _timed("A million votes, four covariates: matfill", fit)[1].estimate.round(4).tolist())
    if arena_python:
        with tempfile.TemporaryDirectory() as folder:
            votes.to_csv(path := Path(folder, "votes.csv"), index=False)
            output = subprocess.check_output([arena_python, "-I", Path(__file__).with_name("arena_peer.py"), path])
        seconds, *coefficients = map(float, output.split())
        print(f"  arena-rank: {seconds:.2f} s\n  coefficients: {np.round(coefficients, 4).tolist()}")
    votes = _votes(1_670_000, 129)[0]
    first, second, won = votes.model_a, votes.model_b, (votes.winner == "model_a").to_numpy()
    winners = [evalica.Winner.X if each else evalica.Winner.Y for each in won]
    _timed("1.67 million votes: matfill, with intervals", lambda: matfill.fit_ranking(first, second, won).table())
    _timed("  evalica, without", lambda: evalica.bradley_terry(first, second, winners))


def large(**_):
    league = leagues.pairs(np.random.default_rng(0), 100_000, 10**7)
    leagues.pairs(np.random.default_rng(0), 3000, 10**5).fit()
    with Meter() as meter:
        league.fit()
    print(f"Ten million games among 100,000 players: {meter.seconds:.1f} s")


PARTS = {each.__name__: each for each in (loss, coverage, cycles, seasons, agreement, speed, large)}


@click.command()
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True, help="Repeatable. [default: all]")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"A folder with the sets that are not bundled: {', '.join([*GAMES.values(), ARENA, FORMULA1])}.",
)
@click.option("--replicates", type=click.IntRange(min=10), default=1000, show_default=True, help="Of a simulation.")
@click.option("--arena-python", help="A Python that has arena-rank, which needs an environment of its own.")
def ranking(only, **options):
    """Leaderboards, beside Elo, OpenSkill, choix, arena-rank and evalica."""
    for name in only or PARTS:
        PARTS[name](**options)
