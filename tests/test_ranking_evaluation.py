"""`evaluate` and the report, for games and races."""

import json

import numpy as np
import pandas as pd
import pytest
from lxml import html

import matfill
from benchmarks import leagues
from benchmarks.seasons import log_loss
from matfill.data.examples import FOOTBALL

MATCHES = pd.read_csv(FOOTBALL).query("date >= '2022'")


def evaluate(games, **options):
    return matfill.evaluate(games, method=matfill.fit_ranking, **options)


@pytest.mark.filterwarnings("ignore:answered from the prior")
@pytest.mark.parametrize("options", [{}, {"ties": "drop", "covariates": ["kind"], "category": "half"}])
def test_the_latest_games_are_scored_as_a_user_would_score_them(options):
    games = MATCHES.assign(kind=np.where(MATCHES.tournament == "Friendly", "f", "c"), half=MATCHES.index % 2)
    late = games.date > games.date.sort_values().iloc[int(0.8 * (len(games) - 1))]
    train, test = games[~late], games[late]
    circumstances = {"covariates": test[["kind"]], "category": test.half} if options else {}
    chances = matfill.fit_ranking(train, **options).win_probability(test.a, test.b, 1 - test.neutral, **circumstances)
    result = evaluate(games, **options)
    assert (result.split, result.held_out) == ("time", len(test))
    assert result.newcomers == len({*test.a, *test.b} - {*train.a, *train.b})
    assert result.log_loss == pytest.approx(log_loss(chances, test.outcome), abs=1e-4)
    assert result.scores["coin"]["log_loss"] == pytest.approx(np.log(2))
    assert result.verdict.startswith("The ranking beats a coin, and beats the players' win rates")
    assert result.calibration.won @ result.calibration.share == pytest.approx(result.accuracy)


def test_a_long_stretch_is_forecast_in_steps():
    """Each of two players wins for a whole season in turn, so a single fit would be right half the time."""
    games = pd.DataFrame({"a": "x", "b": "y", "outcome": np.arange(1000) // 100 % 2, "season": np.arange(1000) / 100})
    result = evaluate(games, half_life=0.05, rank=0)
    assert (result.fits, result.held_out) == (12, 200)
    assert result.accuracy > 0.8


@pytest.mark.parametrize("kind", ["teams", "races", "covariates"])
def test_the_chances_of_every_kind_of_contest_come_true(kind):
    league = leagues.KINDS[kind](np.random.default_rng(0))
    result = evaluate(league.frame, **league.options, holdout=0.4)
    assert result.held_out == 0.4 * (200 if kind == "races" else len(league.frame))
    assert result.log_loss - 0.005 < result.scores["win rates"]["log_loss"] < np.log(2) - 0.03
    assert result.calibration.forecast @ result.calibration.share == pytest.approx(result.accuracy, abs=0.03)


def test_counts_of_games_are_divided_and_groups_are_kept_whole():
    counts = pd.DataFrame({"a": ["x", "y"], "b": ["y", "z"], "wins_a": [8000, 8000], "wins_b": [2000, 2000]})
    result = evaluate(counts)
    assert result.held_out == pytest.approx(4000, rel=0.05)
    assert result.accuracy == pytest.approx(0.8, abs=0.02)
    rng = np.random.default_rng(0)
    tosses = leagues.pairs(rng, 60, 200).frame.assign(outcome=rng.integers(2, size=200))
    repeated = tosses.loc[tosses.index.repeat(8)].reset_index(names="toss")
    assert evaluate(repeated, rank=0).verdict.startswith("The ranking beats")
    assert not evaluate(repeated, rank=0, groups="toss").verdict.startswith("The ranking beats")


@pytest.mark.parametrize(
    ("games", "options", "message"),
    [
        (MATCHES, {"split": "row"}, "for games, `split=`"),
        (MATCHES, {"split": "time", "ignore": "date"}, "needs the column of times"),
        (MATCHES.assign(date="2020-01-01"), {}, "use `split=entry`"),
        (MATCHES[:2], {"split": "entry"}, "too few games"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(games, options, message):
    with pytest.raises(matfill.InputError, match=message):
        evaluate(games, **options)


def test_the_command_evaluates_and_writes_the_report(cli, tmp_path):
    MATCHES.to_csv("games.csv", index=False)
    expected = matfill.evaluate(matfill.read_games("games.csv"), split="entry", rank=0)
    printed = cli("leaderboard", "games.csv", "--report", "page.html", "--json", "--split", "entry", "--rank", "0")
    assert json.loads(printed.stdout)["scores"] == expected.scores
    assert expected.verdict in html.parse(tmp_path / "page.html").getroot().text_content()
