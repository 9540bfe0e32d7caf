"""Covariates, venues, history, anchors and categories, in Python and through the command."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lxml import html
from problems import rms
from scipy.special import expit

import matfill
from benchmarks import leagues
from matfill.data.examples import FOOTBALL, VOTES
from matfill.solvers.scores import covariance

MATCHES = pd.read_csv(FOOTBALL).query("date >= '2022'").rename(columns={"a": "home_team", "b": "away_team"})


def league(kind, seed=0, **sizes):
    return leagues.KINDS[kind](np.random.default_rng(seed), **sizes)


def drifting(seed=0, n=16, games=6000):
    """Player 0 gains 3 logits over 2020, and player 15 stops in March."""
    rng = np.random.default_rng(seed)
    frame, day = league("pairs", seed, players=n, games=games).frame, np.sort(rng.integers(366, size=games))
    skill = rng.normal(0, 0.5, n)

    def of(side):
        return skill[side] + (side == 0) * (day / 122 - 1.5)

    frame["outcome"] = rng.random(games) < expit(of(frame.a) - of(frame.b))
    frame["date"] = pd.Timestamp("2020") + pd.to_timedelta(day, "D") + pd.Timedelta(hours=12)
    return frame[(day < 80) | (frame[["a", "b"]].max(axis=1) < 15)]


@pytest.fixture(scope="module")
def dated():
    return matfill.fit_ranking(drifting())


@pytest.mark.parametrize("kind", leagues.KINDS)
def test_intervals_cover_in_simulation(kind):
    made = [league(kind, seed) for seed in range({"cycles": 15, "knockouts": 10}.get(kind, 30))]
    scores, coefficients = map(np.concatenate, zip(*(each.covered(each.fit()) for each in made), strict=True))
    assert 0.87 <= scores.mean() <= 0.93
    assert not len(coefficients) or coefficients.mean() >= 0.7  # there are few here; the benchmark has more


def test_a_cyclic_part_says_what_its_score_means_and_shows_the_plain_one():
    cyclic = league("cycles")
    ranking, plain = cyclic.fit(), cyclic.fit(rank=0).table()
    table = ranking.table()
    x, y = ranking.model.factors
    np.testing.assert_allclose(ranking.scores, (x @ y.T).mean(axis=1), atol=1e-5)
    np.testing.assert_allclose(table.plain_score[plain.index], plain.score)
    assert table.plain_position[plain.index].tolist() == plain.position.tolist()
    assert f"puts {(table.position != table.plain_position).sum()} players in another position" in ranking.summary()
    assert "plain_score" not in plain


@pytest.mark.parametrize("kind", ["cycles", "hosts", "teams"])
def test_many_players_get_about_the_same_intervals(kind, monkeypatch):
    exact = league(kind).fit()
    monkeypatch.setattr(covariance, "JOINT", 10)
    monkeypatch.setattr("matfill.ranking.scoring.JOINT", 10)
    rough = league(kind).fit()
    widths = [(each.table().high - each.table().low).sort_index() for each in (rough, exact)]
    assert np.median(widths[0] / widths[1]) == pytest.approx(1, abs=0.25)
    np.testing.assert_allclose(rough.coefficients, exact.coefficients, atol=0.05)


def logistic_regression(design, outcome):
    """The estimates and their deviations."""
    estimate = np.zeros(design.shape[1])
    for _ in range(12):
        chance = expit(design @ estimate)
        inverse = np.linalg.pinv(design.T * chance * (1 - chance) @ design)
        estimate += inverse @ design.T @ (outcome - chance)
    return np.column_stack([estimate, np.sqrt(np.diag(inverse))])


def test_the_length_of_an_answer_has_the_coefficient_of_a_logistic_regression():
    ranking = matfill.fit_ranking(pd.read_csv(VOTES), covariates=["length_gap"], home=1, rank=0, penalty=0)
    assert ranking.coefficients.loc["length_gap"].round(3).tolist() == [-0.648, 0.123, -0.85, -0.446]


@pytest.mark.parametrize("home", [None, True])
def test_levels_are_coded_as_in_a_regression(home):
    rng, frame = np.random.default_rng(0), league("covariates", players=8).frame
    frame["judge"] = pd.Categorical(rng.choice(list("zyx"), len(frame)), list("zyx"))
    frame["round"] = rng.integers(1, 3, len(frame))
    options = {"covariates": ["judge", "round", "length"], "types": {"round": "category"}, "home": home}
    ranking = matfill.fit_ranking(frame, **options, rank=0, penalty=0)
    judges = pd.get_dummies(frame.judge, dtype=float).assign(**{"z": 1.0} if home else {})
    design = np.column_stack([np.eye(8)[frame.a] - np.eye(8)[frame.b], judges, frame["round"] == 2, frame.length])
    expected = logistic_regression(design, frame.outcome.to_numpy())
    assert list(ranking.coefficients.index) == [
        "home" if home else "judge=z",
        "judge=y",
        "judge=x",
        "round=2",
        "length",
    ]
    np.testing.assert_allclose(ranking.coefficients.iloc[:, :2], expected[8:], atol=1e-4)
    chances = ranking.win_probability(frame.a, frame.b, bool(home), covariates=frame)
    np.testing.assert_allclose(chances, expit(design @ expected[:, 0]), atol=2e-3)


def test_neither_units_nor_names_of_levels_nor_threads_change_a_fit():
    frame, options, *_ = league("covariates", games=140_000)
    frame["judge"] = np.arange(len(frame)) % 3
    options = {"covariates": ["length", "judge"], "types": {"judge": "category"}, "home": True, "rank": 0}
    first = matfill.fit_ranking(frame, **options, threads=1)
    np.testing.assert_array_equal(matfill.fit_ranking(frame, **options, threads=3).scores, first.scores)
    other = matfill.fit_ranking(frame.assign(length=1e6 * frame.length, judge=-frame.judge), **options)
    np.testing.assert_allclose(other.scores, first.scores, atol=1e-6)
    assert 1e6 * other.coefficients.estimate["length"] == pytest.approx(first.coefficients.estimate["length"])


def test_covariates_of_margins():
    frame, _, skill, _ = league("covariates")
    noise = np.random.default_rng(1).normal(size=len(frame))
    margin = 100 * (skill[frame.a].to_numpy() - skill[frame.b].to_numpy() + 2 * frame.length + noise)
    ranking = matfill.fit_ranking(frame.a, frame.b, margin, loss="squared", covariates=frame[["length"]])
    estimate, deviation, *_ = ranking.coefficients.loc["length"]
    assert (estimate, deviation) == (pytest.approx(200, abs=8), pytest.approx(100 / 0.5 / 4000**0.5, rel=0.1))
    assert ranking.info.noise == pytest.approx(100, rel=0.05)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"x": [np.nan, *range(99)]}, {"covariates": "x"}, "row 0: the x nan"),
        ({"x": ["1,5x", *map(str, range(99))]}, {"covariates": "x"}, "row 0, column 'x'"),
        ({}, {"covariates": ["x"]}, "the columns are"),
        ({"x": 1}, {"covariates": ["x", "x"]}, "more than one covariate"),
        ({"x": 1}, {"types": {"x": "category"}}, "not among the `covariates=`"),
        ({"date": "03/04/2020"}, {}, "day or its month.*`ignore=`"),
        ({"neutral": 7}, {}, "the neutral 7.*`ignore=`"),
        ({}, {"anchor": (99, 1200)}, "99, who is not among"),
        ({}, {"anchor": 1200}, r"\(player, Elo rating\)"),
    ],
)
def test_bad_details_are_named(change, options, message):
    with pytest.raises(matfill.InputError, match=message):
        matfill.fit_ranking(league("pairs", games=100).frame.assign(**change), **options)


def test_the_header_states_the_venue_and_the_time():
    frame = MATCHES[["home_team", "away_team", "outcome", "neutral", "date"]]
    stated = matfill.fit_ranking(frame)
    named = matfill.fit_ranking(
        frame.home_team, frame.away_team, frame.outcome, home=1 - frame.neutral, time=frame.date
    )
    pd.testing.assert_frame_equal(stated.table(), named.table())
    assert stated.home_advantage == pytest.approx(0.5, abs=0.15)
    assert np.diff(stated.win_probability(["Spain"] * 3, "Brazil", [-1, 0, 1])).min() > 0.05
    swapped = matfill.fit_ranking(frame.assign(outcome=1 - frame.outcome), a="away_team", b="home_team")
    assert swapped.home_advantage == pytest.approx(stated.home_advantage)
    assert matfill.fit_ranking(frame, ignore="neutral").home_advantage > 0.2
    compact = frame.assign(date=frame.date.str.replace("-", "").astype(int))
    pd.testing.assert_frame_equal(matfill.fit_ranking(compact).table(), stated.table())
    without = matfill.fit_ranking(frame, home=False, ignore=["date"])
    assert "last_played" not in without.table()
    with pytest.warns(matfill.MatfillWarning, match="`home=` has no effect"):
        without.win_probability("Spain", "Brazil", home=1)


def test_a_newcomer_is_expected_to_be_like_those_who_played_least():
    rng = np.random.default_rng(0)
    a, b = rng.integers(10, size=3000), np.append(rng.integers(10, size=2700), 10 + np.arange(300) // 3)
    ranking = matfill.fit_ranking(a, b, rng.random(3000) < np.where(b < 10, 0.5, 0.9))
    with pytest.warns(matfill.MatfillWarning, match="unseen"):
        assert ranking.win_probability(0, 999)[0] == pytest.approx(0.9, abs=0.05)


def test_history_follows_a_player_who_improves(dated, tmp_path):
    history = dated.history([0, 15])
    assert history.player.unique().tolist() == [0, 15]
    rising, retired = (history[history.player == each].set_index("time") for each in (0, 15))
    assert rising.score["2020-12-25":].mean() - rising.score["2020-02":"2020-03"].mean() > 1.5
    assert (retired.high - retired.low).iloc[-1] > 1.5 * (retired.high - retired.low)["2020-03"].min()
    np.testing.assert_allclose(
        rising.iloc[-1][["score", "low", "games"]].tolist(),
        dated.table().loc[0, ["score", "low", "games"]].tolist(),
        atol=0.01,
    )
    dated.save(tmp_path / "ranking")
    pd.testing.assert_frame_equal(matfill.load(tmp_path / "ranking").history([0, 15]), history)
    assert len(dated.plot_history(tmp_path / "history.png").axes[0].lines) == 6


def test_a_table_as_of_a_date_has_the_games_up_to_its_end():
    frame, options = drifting(), {"half_life": 60, "rank": 0, "penalty": 1}
    then = matfill.fit_ranking(frame[frame.date < "2020-06-16"], **options).table()
    pd.testing.assert_frame_equal(matfill.fit_ranking(frame, **options).table(as_of="2020-06-15"), then, atol=1e-4)


def test_a_table_of_active_players(dated):
    active = dated.table(active_since="2020-06-01")
    assert active.position.tolist() == list(range(1, 16))
    pd.testing.assert_series_equal(active.score, dated.table().score.drop(15))
    assert 15 in dated.table(as_of="2020-04-01", active_since="2020-03-01").index
    for asked, message in [
        ({"as_of": 2019}, "the first was at 2020-01-01"),
        ({"as_of": "soon"}, "must be a date"),
        ({"active_since": "2021-01-01"}, "no player has played since"),
        ({"category": "x"}, "`category=`"),
    ]:
        with pytest.raises(matfill.InputError, match=message):
            dated.table(**asked)
    with pytest.raises(matfill.InputError, match="`time=`"):
        league("pairs").fit().history()


def test_history_keeps_the_cyclic_part_and_its_uncertainty():
    cyclic = league("cycles")
    ranking = cyclic.fit(time=np.arange(len(cyclic.frame)), half_life=np.inf)
    now, then = ranking.table(), ranking.table(as_of=len(cyclic.frame))
    np.testing.assert_allclose(then.loc[now.index, ["low", "high"]], now[["low", "high"]], atol=0.02)


def test_an_anchor_keeps_ratings_when_a_weak_player_is_dropped():
    frame = league("pairs", players=8, games=20_000).frame
    whole = matfill.fit_ranking(frame).table()
    rest, best = frame[~frame[["a", "b"]].isin(whole.index[-1:]).any(axis=1)], whole.index[0]
    assert (matfill.fit_ranking(rest).table().elo - whole.elo).mean() < -15
    before, after = (matfill.fit_ranking(each, anchor=(best, 1200)).table() for each in (frame, rest))
    assert after.loc[best, ["elo_low", "elo", "elo_high"]].tolist() == pytest.approx([1200] * 3)
    assert (after.elo - before.elo).abs().max() < 6
    assert matfill.fit_ranking(frame, anchor={0: 1500, 1: 1600}).table().elo[[0, 1]].mean() == pytest.approx(1550)


@pytest.mark.parametrize("spread", [0, 0.4])
def test_categories_borrow_strength(spread):
    rng, frame = np.random.default_rng(0), league("pairs", games=12_000).frame
    skill, topic = rng.normal(size=40) + rng.normal(0, spread, (4, 40)), rng.choice(4, 12_000, p=[0.4, 0.3, 0.25, 0.05])
    frame = frame.assign(outcome=rng.random(12_000) < expit(skill[topic, frame.a] - skill[topic, frame.b]), topic=topic)
    ranking, alone = matfill.fit_ranking(frame, category="topic"), matfill.fit_ranking(frame[topic == 3])
    pd.testing.assert_frame_equal(ranking.table(), matfill.fit_ranking(frame).table())
    assert ranking.by_category.spread == pytest.approx(spread, abs=0.08)
    truth, boards = (skill.T - skill.mean(axis=1)).T, [ranking.table(category=each).sort_index() for each in range(4)]
    assert rms(boards[3].score - truth[3]) < (1 if spread else 0.5) * rms(alone.scores - truth[3])
    assert rms(boards[0].score - truth[0]) < (0.7 if spread else 1.05) * rms(ranking.scores - truth[0])
    assert np.mean([(each.low < own) & (own < each.high) for each, own in zip(boards, truth, strict=True)]) > 0.83
    chances = ranking.win_probability(range(40), 0, category=0)
    assert rms(chances - expit(boards[0].score - boards[0].score[0])) < 0.005


def test_the_command_answers_alike_from_games_and_from_a_saved_ranking(cli):
    MATCHES.to_csv("games.csv", sep=";", index=False)
    asked = "--anchor", "Spain=2000", "--board", "Friendly", "--as-of", "2024-12-31", "--active-since", 2024
    said = cli("leaderboard", "games.csv", "--category", "tournament", "--save", "r", "-o", "1.csv", *asked).stdout
    assert "home advantage" in said
    assert "in the category Friendly as of 2024-12-31" in said
    assert "informative" in cli("leaderboard", "r", "-o", "2.csv", "--counters", "--next", 2, *asked[2:]).stdout
    assert Path("1.csv").read_text() == Path("2.csv").read_text()
    assert pd.read_csv("2.csv", index_col=0).elo["Spain"] == pytest.approx(2000)
    cli("leaderboard", "r", "--history", "h.csv", "--for-player", "Japan", "--coefficients", "c.csv")
    assert pd.read_csv("h.csv").player.unique().tolist() == ["Japan"]
    assert pd.read_csv("c.csv").covariate.tolist() == ["home"]
    assert "is fitted already" in cli("leaderboard", "r", "--rank", 0, code=2).stderr
    assert "also an input" in cli("leaderboard", "r", "--html", "r", code=1).stderr

    Path("next.csv").write_text(
        "Away_Team,Home_Team,Neutral,tournament\nBrazil,Spain,FALSE,Friendly\nBrazil,Spain,TRUE,Friendly\n"
    )
    expected = matfill.load("r").outcome_probabilities(["Spain"] * 2, "Brazil", [1, 0], category="Friendly")
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(cli("predict", "r", "next.csv").stdout)).iloc[:, -3:], expected
    )


def test_covariates_on_the_command_line(cli):
    cli(
        "leaderboard",
        VOTES,
        "--covariate",
        "length_gap",
        "--covariate",
        "prompt",
        "--type",
        "prompt=category",
        "--save",
        "r",
    )
    votes, ranking = pd.read_csv(VOTES).head(5), matfill.load("r")
    assert len(ranking.coefficients) == 20
    votes.to_csv("next.csv", index=False)
    expected = ranking.outcome_probabilities(votes.left, votes.right, covariates=votes).win
    np.testing.assert_allclose(pd.read_csv(io.StringIO(cli("predict", "r", "next.csv").stdout)).win, expected)
    assert "counter_wins" in cli("leaderboard", "r", "--counters", "--top", 70).stdout


def test_the_page_is_whole_and_keeps_names_as_text(cli):
    frame, name = drifting(games=1000), "<script>alert(1)</script>"
    frame[["a", "b"]] = frame[["a", "b"]].astype(str).replace("3", name)
    frame.assign(kind=np.where(frame.index % 2, name, "plain"), x=frame.index % 5).to_csv("games.csv", index=False)
    cli(
        "leaderboard",
        "games.csv",
        "--category",
        "kind",
        "--covariate",
        "x",
        "--html",
        "page.html",
        "--title",
        name,
        "--plot-history",
        "h.svg",
    )
    page = html.fromstring(Path("page.html").read_text())
    board = page.find(".//table")
    assert not page.xpath("//script | //link | //*[@src] | //*[@href]")
    assert page.find(".//h1").text_content() == name
    assert {each.text_content() for each in page.iter("summary")} == {name, "plain"}
    assert name in [row.find("th").text_content() for row in board.iter("tr")]
    assert len(board.findall(".//polyline")) == 16
    assert "nan" not in html.tostring(board, encoding=str)
    assert Path("h.svg").stat().st_size > 5000


def test_luck_in_knockouts_does_not_count_twice():
    rng, games = np.random.default_rng(0), []
    skill = rng.normal(0, 0.4, 400)
    for week in range(120):
        left = rng.choice(400, 32, replace=False)
        while len(left) > 1:
            pairs = left.reshape(-1, 2)
            upset = rng.random(len(pairs)) > expit(skill[pairs] @ [1, -1])
            pairs = np.where(upset[:, None], pairs[:, ::-1], pairs)
            games, left = [*games, *((*pair, week) for pair in pairs)], pairs[:, 0]
    winners, losers, weeks = np.transpose(games)
    table = matfill.fit_ranking(winners, losers, time=weeks).table().sort_index()
    assert rms(table.score - skill) < 0.33
    assert np.mean((table.low < skill) & (skill < table.high)) > 0.85


def test_luck_in_undated_knockouts_does_not_count_twice():
    cups = league("knockouts")
    table = cups.fit().table()
    truth = cups.scores[table.index]
    assert np.polyfit(table.score, truth, 1)[0] == pytest.approx(1, abs=0.3)
    assert rms(table.score - truth) < 0.9 * truth.std()


def test_a_long_history_does_not_make_the_board_stale():
    """For 60 seasons, 16 teams play 20 games each, and keep 70% of their strength from one season to the next."""
    rng, seasons, skill = np.random.default_rng(0), [], np.zeros(16)
    lasting = rng.normal(0, 0.3, 16)
    for season in range(60):
        skill = 0.7 * skill + rng.normal(0, 0.5, 16)
        games = league("pairs", season, players=16, games=160).frame
        won = rng.random(160) < expit((skill + lasting)[games.a] - (skill + lasting)[games.b])
        seasons.append(games.assign(outcome=won, season=season + np.arange(160) / 160))
    assert matfill.fit_ranking(pd.concat(seasons), rank=0).half_life < 1.5


def test_many_clubs_that_rarely_meet_share_their_errors(monkeypatch):
    rng, games = np.random.default_rng(0), league("pairs", players=400, games=16_000).frame
    games["b"] = np.where(rng.random(len(games)) < 0.01, games.b, games.a // 20 * 20 + games.b % 20)
    exact = np.linalg.norm(matfill.fit_ranking(games, rank=0).score_root, axis=1)
    monkeypatch.setattr(covariance, "JOINT", 10)
    ratio = matfill.fit_ranking(games, rank=0).score_root / exact
    np.testing.assert_allclose(np.quantile(ratio, [0.1, 0.5, 0.9]), 1, atol=0.07)


@pytest.mark.parametrize("strength", [0, 1.2])
def test_a_large_fit_searches_for_cycles_only_if_they_leave_a_trace(strength, monkeypatch):
    rng, games = np.random.default_rng(0), league("pairs", players=600, games=15_000).frame
    u, v = rng.normal(size=(2, 600))
    games["outcome"] = rng.random(len(games)) < expit(strength * (u[games.a] * v[games.b] - u[games.b] * v[games.a]))
    games = games[~pd.DataFrame(np.sort(games[["a", "b"]])).duplicated()]
    monkeypatch.setattr("matfill.ranking.cycle_screen._MANY", 0)
    stages = []
    ranking = matfill.fit_ranking(games, progress=lambda stage, _: stages.append(stage))
    assert any(stage.startswith("sweep") for stage in stages) == bool(strength)
    assert ranking.rank == 2 * bool(strength)


@pytest.mark.parametrize("options", [{"home": True}, {"covariates": ["surface"]}, {"covariates": ["minutes"]}])
def test_what_always_favours_the_winner_is_refused(options):
    games = pd.DataFrame({"winner": list("xyz") * 10, "loser": list("yzxzxy") * 5, "surface": ["clay", "grass"] * 15})
    games = games.assign(minutes=np.arange(30) + 60, taller=[1, 1, 1, 1, -1] * 6)
    with pytest.raises(matfill.InputError, match="the first side won every game"):
        matfill.fit_ranking(games, **options)
    assert matfill.fit_ranking(games, covariates=["taller"]).coefficients.estimate.item() > 0


def test_one_game_between_outsiders_does_not_settle_who_is_better():
    table = matfill.fit_ranking(pd.read_csv(FOOTBALL), half_life=np.inf, rank=0).table()
    assert table.games["Andalusia"] == table.games["Madrid"] == 1
    assert table.low["Andalusia"] < 0 < table.score["Andalusia"]
