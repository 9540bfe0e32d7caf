import io
import itertools
from pathlib import Path

import choix
import numpy as np
import pandas as pd
import pytest
from problems import rms
from scipy.optimize import approx_fprime

import matfill
from benchmarks import leagues
from matfill.engine.regressors import Regressors
from matfill.engine.workers import Workers
from matfill.likelihoods.plackett_luce import PlackettLuce
from matfill.solvers.scores.races import Races

DOUBLES = leagues.teams(np.random.default_rng(0), 12, 1500)
TEAMS, MEMBERS = DOUBLES.fit(), DOUBLES.frame[["a1", "a2", "b1", "b2"]].astype("Int64")


def race(skill, races, entrants, noise, seed=0):
    """A frame of complete orders. The noise is Gumbel's, times 1 or -1."""
    rng = np.random.default_rng(seed)
    who = rng.random((races, len(skill))).argsort(axis=1)[:, :entrants]
    who = np.take_along_axis(who, np.argsort(-skill[who] - noise * rng.gumbel(size=who.shape), axis=1), axis=1)
    number, position = np.divmod(np.arange(who.size), entrants)
    return pd.DataFrame({"race": number, "driver": who.ravel(), "position": position + 1})


SKILL = np.linspace(-1.5, 1.5, 12)
ORDERS = race(SKILL, 150, 6, 1)


def test_passes_agree_with_dense_numpy():
    rng = np.random.default_rng(0)
    columns, values = rng.integers(7, size=(3, 150_000), dtype=np.int32), rng.normal(size=(3, 150_000))
    dense, weight, right = np.sum(np.eye(7)[columns] * values[..., None], axis=0), rng.random(150_000), rng.random(7)
    with Workers(2) as workers:
        regressors, gram = Regressors(columns, values, 7, workers), dense.T * weight @ dense
        np.testing.assert_allclose(regressors.times(right), dense @ right, atol=1e-12)
        np.testing.assert_allclose(regressors.sums(weight, weight)[0], weight @ dense)
        np.testing.assert_allclose(regressors.gram(weight), gram)
        np.testing.assert_allclose(regressors.normal_product(weight, right), gram @ right)


@pytest.mark.parametrize("positions", [[1, 2, 3, 4, 5, 6], [1, 1, 3, 3, 3, 6], [1, 2, 2, 4, np.inf, np.inf]])
def test_the_likelihood_of_a_race_is_the_sum_over_its_possible_orders(positions):
    positions, estimate = np.array(positions), np.random.default_rng(0).normal(0, 1.5, 6)

    def loss(estimate):
        orders = np.array(
            [each for each in itertools.permutations(range(6)) if np.all(positions[list(each)] == positions)]
        )
        strength = np.exp(estimate[orders])
        return -np.log(np.prod(strength / np.cumsum(strength[:, ::-1], axis=1)[:, ::-1], axis=1).sum())

    with Workers(1) as workers:  # two races, each with half of the weight
        regressors = Regressors(np.tile(np.arange(6, dtype=np.int32), (1, 2)), np.ones((1, 12)), 6, workers)
        races = Races(regressors, PlackettLuce(np.arange(12) // 6, np.tile(positions, 2), np.full(12, 0.5)))
        local = races.expand(estimate, 0 * estimate)
        assert races.losses(estimate, 0 * estimate).sum() == pytest.approx(loss(estimate), abs=1e-4)
        np.testing.assert_allclose(local.gradient, -approx_fprime(estimate, loss), atol=1e-4)
        np.testing.assert_allclose(local.matrix(), [local.product(each) for each in np.eye(6)], atol=1e-12)
        np.testing.assert_allclose(np.diag(local.matrix()), local.diagonal)
        if len(set(positions)) == 6:
            hessian = approx_fprime(estimate, lambda at: races.expand(at, 0 * at).gradient)
            np.testing.assert_allclose(local.matrix(), -hessian, atol=1e-6)


def test_races_agree_with_choix():
    theirs = choix.opt_rankings(12, ORDERS.driver.to_numpy().reshape(-1, 6).tolist(), alpha=0.5, tol=1e-10)
    np.testing.assert_allclose(
        matfill.fit_ranking(ORDERS.sample(frac=1, random_state=0), penalty=1).scores, theirs, atol=1e-5
    )


def test_races_of_two_are_games():
    frame = race(SKILL, 300, 2, 1)
    games = matfill.fit_ranking(frame.driver[::2], frame.driver[1::2], rank=0, penalty=1).table()
    pd.testing.assert_frame_equal(matfill.fit_ranking(frame, penalty=1).table(), games, atol=1e-3)
    assert not matfill.fit_ranking(frame).backward


@pytest.mark.parametrize("noise", [1, -1])
def test_races_are_read_from_the_end_that_made_them(noise):
    ranking = matfill.fit_ranking(race(SKILL, 400, 8, noise))
    assert ranking.backward == (noise < 0)
    assert rms(ranking.scores - SKILL) < 0.1
    winners = race(SKILL, 20_000, 12, noise, seed=1).query("position == 1").driver
    np.testing.assert_allclose(
        ranking.race_probabilities(range(12)), np.bincount(winners, minlength=12) / 20_000, atol=0.04
    )


def test_forecasts_are_less_sure_where_each_season_changes_the_field():
    rng = np.random.default_rng(0)
    seasons = [race(SKILL + rng.normal(0, 1.2, 12), 25, 12, 1, seed).assign(season=seed) for seed in range(8)]
    assert matfill.fit_ranking(pd.concat(seasons), contest=["season", "race"], half_life=0.3).sharpness < 0.75
    assert matfill.fit_ranking(ORDERS, time="race").sharpness == pytest.approx(1, abs=0.2)


def test_positions_as_people_write_them(cli):
    frame = ORDERS.assign(position=ORDERS.position.map({1: 1, 2: 2, 3: 2, 4: 4}))
    words = {1: "1st", 2: "T2", 3: "=2", 4: "4.", 5: "DNF", 6: ""}
    absent = pd.DataFrame({"race": [0], "driver": [99], "position": ["DNS"]})
    written = pd.concat([ORDERS.assign(position=ORDERS.position.map(words)), absent])
    written.set_axis(["Race", "Driver", "Pos"], axis=1).to_csv("races.csv", sep=";", index=False)
    assert "300 entrants did not finish" in cli("leaderboard", "races.csv", "-o", "table.csv", "--save", "r").stdout
    expected = matfill.fit_ranking(contest=frame.race, player=frame.driver, position=frame.position)
    np.testing.assert_allclose(
        pd.read_csv("table.csv", index_col=0).score.sort_index()[:12], expected.scores, atol=0.02
    )
    dropped = matfill.fit_ranking(frame, unfinished="drop").scores
    np.testing.assert_allclose(dropped, matfill.fit_ranking(frame.dropna()).scores)

    Path("next.csv").write_text("race,driver\nx,0\nx,5\nx,11\ny,1\ny,2\n")
    chances = pd.read_csv(io.StringIO(cli("predict", "r", "next.csv").stdout)).win
    np.testing.assert_allclose(chances[:3], matfill.load("r").race_probabilities([0, 5, 11]))
    assert chances[3:].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"position": ["soon", *ORDERS.position[1:]]}, {}, "row 0, column 'position': 'soon' is neither a position"),
        ({"race": ORDERS.race // 2}, {}, "twice.*`contest=`"),
        ({"position": 1}, {}, "no race has two entrants in different positions"),
        ({}, {"rank": 2}, "races have no cyclic part"),
        ({}, {"player": "driver", "a": "race"}, "`player=` is for races"),
        ({}, {"category": "driver"}, "must share their `category=`"),
    ],
)
def test_bad_races_are_named(change, options, message):
    with pytest.raises(matfill.InputError, match=message):
        matfill.fit_ranking(ORDERS.assign(**change), **options)


@pytest.mark.parametrize(
    ("names", "options"),
    [
        ("p1 p2 p3 p4", {"a": ["p1", "p2"], "b": ["p3", "p4"]}),
        ("team1_player1 team1_player2 team2_player1 team2_player2", {}),
        ("player1_team1 player2_team1 player1_team2 player2_team2", {}),
        ("player_1a player_1b player_2a player_2b", {}),
        ("player1 partner1 player2 partner2", {}),
        ("player1 player2 opponent1 opponent2", {}),
        ("player partner opponent opponent_partner", {}),
    ],
)
def test_partners_are_not_opponents(names, options):
    frame = DOUBLES.frame.set_axis([*names.split(), "result"], axis=1)
    np.testing.assert_allclose(matfill.fit_ranking(frame, **options).scores, TEAMS.scores)


@pytest.mark.parametrize("names", ["p1 p2 p3 p4", "player_a player_b player_c player_d", "player1 player2 partner x"])
def test_partners_that_the_header_leaves_open_are_refused(names):
    with pytest.raises(matfill.InputError, match="do not say which players are partners"):
        matfill.fit_ranking(DOUBLES.frame.set_axis([*names.split(), "result"], axis=1))


def test_numbered_scores_are_no_partners():
    frame = pd.DataFrame({"home": ["x", "y"], "away": ["y", "z"], "home_1": 1, "away_1": 0, "result": "H"})
    assert matfill.fit_ranking(frame).players.tolist() == ["x", "y", "z"]


def test_teams_as_lists_and_in_files(cli):
    won = DOUBLES.frame.outcome
    a, b = (
        [[each for each in row if each is not pd.NA] for row in side.to_numpy()]
        for side in (MEMBERS.iloc[:, :2], MEMBERS.iloc[:, 2:])
    )
    np.testing.assert_allclose(matfill.fit_ranking(a, b, won).scores, TEAMS.scores)
    np.testing.assert_allclose(matfill.fit_ranking(pd.DataFrame({"a": a, "b": b, "outcome": won})).scores, TEAMS.scores)
    MEMBERS.assign(outcome=won).to_csv("columns.csv", index=False, na_rep="NA")
    joined = {side: [" / ".join(map(str, each)) for each in teams] for side, teams in {"a": a, "b": b}.items()}
    pd.DataFrame({**joined, "outcome": won}).to_csv("cells.csv", index=False)
    for file, *flags in (
        ("columns.csv", "--a", "a1", "--a", "a2", "--b", "b1", "--b", "b2"),
        ("cells.csv", "--members", "/"),
    ):
        cli("leaderboard", file, *flags, "--save", "r")
        np.testing.assert_allclose(matfill.load("r").scores, TEAMS.scores)
        chances = pd.read_csv(io.StringIO(cli("predict", "r", file, *flags).stdout)).win
        np.testing.assert_allclose(chances, TEAMS.win_probability(a, b))


def test_teams_of_any_size_are_predicted():
    skill = DOUBLES.scores - DOUBLES.scores.mean() + 0.5
    a, b = [[0, 1], [2, 3, 4], [5]], [[6, 7], [8, 9], [10, 11]]
    logits = np.array([skill[first].sum() - skill[second].sum() for first, second in zip(a, b, strict=True)])
    np.testing.assert_allclose(TEAMS.win_probability(a, b), 1 / (1 + np.exp(-logits)), atol=0.1)
    np.testing.assert_allclose(TEAMS.win_probability(a, b) + TEAMS.win_probability(b, a), 1)
    with pytest.raises(matfill.InputError, match="extra player"):
        matfill.fit_ranking(DOUBLES.frame.dropna()).win_probability([[0, 1]], [[2]])
    with pytest.raises(matfill.InputError, match="twice in one team"):
        matfill.fit_ranking([[0, 0]], [[1, 2]])


def test_partners_who_never_part_have_wide_intervals():
    frame = leagues.pairs(np.random.default_rng(0), 6, 20_000).frame
    teams = matfill.fit_ranking(np.c_[frame.a, frame.a + 6], np.c_[frame.b, frame.b + 6], frame.outcome).table()
    alone = matfill.fit_ranking(frame).table()
    assert (teams.high - teams.low).min() > 5 * (alone.high - alone.low).max()
