import io
from pathlib import Path

import choix
import numpy as np
import pandas as pd
import pytest
from problems import rms
from scipy.special import expit

import matfill


def play(n=20, games=4000, cyclic=0.0, home=0.0, seed=0):
    """(a, b, whether a won, the logits)."""
    rng = np.random.default_rng(seed)
    scores, angle = rng.normal(size=n), 2 * np.pi * np.arange(n) / n
    logits = scores[:, None] - scores + cyclic * np.sin(angle[:, None] - angle)
    a = rng.integers(n, size=games)
    b = (a + rng.integers(1, n, size=games)) % n
    return a, b, (rng.random(games) < expit(logits[a, b] + home)).astype(float), logits


A, B, WON, _ = play(8, 400)
NAMES = np.array(list("pqrstuvw"))
PLAIN = matfill.fit_ranking(NAMES[A], NAMES[B], WON)


def scores(ranking):
    return ranking.table().score.sort_index()


def test_a_fixed_penalty_agrees_with_choix():
    winners, losers = np.where(WON, A, B), np.where(WON, B, A)
    theirs = choix.opt_pairwise(8, list(zip(winners, losers, strict=True)), alpha=0.5, tol=1e-10)
    ours = scores(matfill.fit_ranking(winners, losers, rank=0, penalty=1.0))
    np.testing.assert_allclose(ours, theirs - theirs.mean(), atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_transitive_games_have_no_cycles(seed):
    ranking = matfill.fit_ranking(*play(seed=seed)[:3])
    assert (ranking.rank, len(ranking.cycles()), ranking.intransitivity) == (0, 0, 0)


def test_cycles_are_found_and_predicted(tmp_path):
    *games, logits = play(cyclic=3)
    ranking, (a, b) = matfill.fit_ranking(*games), np.triu_indices(20, 1)
    assert ranking.rank == 2
    assert rms(ranking.win_probability(a, b) - expit(logits[a, b])) < 0.06
    np.testing.assert_allclose(ranking.win_probability(a, b) + ranking.win_probability(b, a), 1)
    first, second, third = ranking.cycles().iloc[:, :3].to_numpy().T
    assert min(logits[first, second].min(), logits[second, third].min(), logits[third, first].min()) > 0
    assert len(ranking.counters()) > 10
    assert len(ranking.next_matches(4)) == 4
    ranking.save(tmp_path / "ranking")
    pd.testing.assert_frame_equal(matfill.load(tmp_path / "ranking").table(), ranking.table())


def test_swapping_the_players_changes_nothing():
    np.testing.assert_allclose(scores(matfill.fit_ranking(NAMES[B], NAMES[A], 1 - WON)), scores(PLAIN), atol=1e-6)


@pytest.mark.parametrize(
    "columns",
    [
        {"winner": NAMES[np.where(WON, A, B)], "loser": NAMES[np.where(WON, B, A)]},
        {"model_a": NAMES[A], "model_b": NAMES[B], "winner": np.where(WON, "model_a", "model_b")},
        {"left": NAMES[A], "right": NAMES[B], "winner": np.where(WON, "Left", "RIGHT")},
        {"a": NAMES[A], "b": NAMES[B], "score_a": 2 * WON, "score_b": np.ones(400)},
        {"a": NAMES[A], "b": NAMES[B], "wins_a": WON, "wins_b": 1 - WON},
    ],
)
def test_every_form_of_games_gives_the_same_leaderboard(cli, columns):
    pd.DataFrame(columns).to_csv("games.csv", sep=";", index=False)
    cli("leaderboard", "games.csv", "-o", "table.csv")
    np.testing.assert_allclose(pd.read_csv("table.csv", index_col=0).score.sort_index(), scores(PLAIN), atol=1e-5)


def test_an_unknown_word_names_its_line(cli):
    Path("games.csv").write_text("a,b,outcome\nx,y,left\ny,z,tie\nz,x,gagné\n")
    assert "line 4" in cli("leaderboard", "games.csv", code=1).stderr
    assert "3 games" in cli("leaderboard", "games.csv", "--word", "gagné=1").stdout


def test_undefeated_and_separate_players():
    ranking = matfill.fit_ranking(list("aaabbxxc"), list("bbcccyyc"))
    table = ranking.table()
    assert np.isfinite(table.score).all()
    assert table.position[["a", "x"]].tolist() == [1, 1]
    assert table.group["a"] != table.group["x"]
    assert "itself" in ranking.summary()
    with pytest.warns(matfill.MatfillWarning, match="prior") as caught:
        assert 0 < ranking.win_probability(["a", "a"], ["x", "new"]).min() < 1
    assert len(caught) == 1


def test_home_advantage_and_draws():
    a, b, won, _ = play(home=0.5)
    assert matfill.fit_ranking(a, b, won, home=np.ones(len(a))).home_advantage == pytest.approx(0.5, abs=0.1)
    won[::4] = 0.5
    chances = matfill.fit_ranking(a, b, won).outcome_probabilities(a, b)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances.draw.mean() == pytest.approx(0.25, abs=0.03)


def test_old_games_fade():
    (*old, _), (*new, logits) = play(seed=1), play(seed=2)
    games = [np.concatenate(each) for each in zip(old, new, strict=True)]
    static, faded = matfill.fit_ranking(*games), matfill.fit_ranking(*games, time=np.arange(8000))
    assert rms(scores(faded) - logits.mean(axis=1)) < 0.6 * rms(scores(static) - logits.mean(axis=1))


def test_repeated_votes_in_a_group_do_not_narrow_intervals():
    games, groups = [np.repeat(each, 10) for each in (A, B, WON)], np.repeat(np.arange(400), 10)
    table, plain = matfill.fit_ranking(*games, groups=groups).table(), PLAIN.table()
    assert (table.high - table.low).mean() == pytest.approx((plain.high - plain.low).mean(), rel=0.25)


def test_a_matrix_of_payoffs_with_holes():
    logits = play(cyclic=2)[3]
    holes = np.triu(np.random.default_rng(0).random(logits.shape) < 0.3)
    ranking = matfill.fit_ranking(np.where(holes | holes.T, np.nan, logits))
    assert rms(ranking.model.to_dense() - logits) < 0.1


def test_the_demo_saves_plots_and_predicts(cli):
    output = cli("leaderboard", "--demo", "--save", "r", "--plot", "r.png", "--counters", "--next", 3).stdout
    assert "cyclic part of rank" in output
    assert Path("r.png").stat().st_size > 10_000
    Path("pairs.csv").write_text("a,b\ngreenberg,rockbot\n")
    assert pd.read_csv(io.StringIO(cli("predict", "r", "pairs.csv").stdout)).win[0] > 0.9
    assert "holds a ranking" in cli("recommend", "r", code=1).stderr


def test_yes_or_no_matrices():
    rng = np.random.default_rng(0)
    chance = expit(1.5 * rng.normal(size=(200, 2)) @ rng.normal(size=(2, 80)))
    data = np.where(rng.random(chance.shape) < 0.7, rng.random(chance.shape) < chance, np.nan)
    assert rms(matfill.complete(data, loss="logistic").to_dense() - chance) < 0.11


def test_players_may_be_given_by_name():
    a, b, outcome = ["x", "y", "z", "x"], ["y", "z", "x", "z"], [1, 1, 0, 0.5]
    assert matfill.fit_ranking(a=a, b=b, outcome=outcome).table().equals(matfill.fit_ranking(a, b, outcome).table())


FIRST, SECOND, WINNERS, LOSERS = NAMES[A], NAMES[B], NAMES[np.where(WON, A, B)], NAMES[np.where(WON, B, A)]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"loser_id": LOSERS, "winner_id": WINNERS}, {}),
        ({"loser_id": LOSERS, "winner_id": WINNERS}, {"a": "loser_id", "b": "winner_id"}),
        ({"LosingTeam": LOSERS, "WinningTeam": WINNERS, "year": 2020}, {}),
        ({"player2": SECOND, "player1": FIRST, "loser": LOSERS}, {}),
        ({"Visitor": FIRST, "Home": SECOND, "Winner": np.where(WON, "A", "H")}, {}),
        ({"Visitor": FIRST, "Home": SECOND, "Winner": np.where(WON, "A", "H")}, {"a": "Visitor", "b": "Home"}),
        ({"black_id": FIRST, "white_id": SECOND, "winner": np.where(WON, "black", "white")}, {}),
        ({"home": FIRST, "away": SECOND, "away_win": 1 - WON}, {}),
        ({"home": SECOND, "away": FIRST, "home_goals": 1, "away_goals": 2 * WON}, {"a": "away", "b": "home"}),
        ({"date": range(400), "team": FIRST, "opponent": SECOND, "result": np.where(WON, "W", "L")}, {}),
    ],
)
def test_who_won_is_read_from_the_names(columns, options):
    ranking = matfill.fit_ranking(pd.DataFrame(columns), home=False, **options)
    np.testing.assert_allclose(scores(ranking), scores(PLAIN), atol=1e-5)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": LOSERS, "y": WINNERS}, r"'x', 'y'.*who played.*`a=`"),
        ({"home": FIRST, "away": SECOND, "upset": WON}, "who won"),
        ({"home": FIRST, "away": SECOND, "score1": WON, "score2": 1 - WON}, "who won"),
        ({"team1": FIRST, "team2": SECOND, "result": np.where(WON, "away", "home")}, "`words=`"),
        ({"model_a": FIRST, "model_b": SECOND, "winner": 1 - WON}, "do not say who"),
    ],
)
def test_who_won_is_never_read_from_the_order_of_the_columns(columns, message):
    with pytest.raises(matfill.InputError, match=message):
        matfill.fit_ranking(pd.DataFrame(columns))


def test_players_that_differ_in_case_are_reported():
    with pytest.warns(matfill.MatfillWarning, match="'Ann', 'ann '"):
        matfill.fit_ranking(["Ann", "bob", "ann "], ["bob", "Ann", "bob"])


def test_a_decisive_field_and_an_even_one():
    a, b = np.tile(np.triu_indices(5, 1), 10)
    table = matfill.fit_ranking(a, b).table()
    assert table.index.tolist() == [0, 1, 2, 3, 4]
    assert table.elo.max() < 3000
    np.testing.assert_allclose(matfill.fit_ranking(a, b, np.full(100, 0.5)).table().score, 0, atol=1e-9)
