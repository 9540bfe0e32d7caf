"""Evaluating a recommender, and the commands for events."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from choices import TASTES, events, named

import matfill

EVENTS = named(events())


def listed(result):
    return pd.read_csv(io.StringIO(result.stdout))


def test_evaluation_compares_with_the_most_popular():
    result = matfill.evaluate(EVENTS, n=10)
    popular = result.to_frame().loc["most popular"]
    assert 0.9 > result.recall > 3 * popular.recall and result.ndcg > 3 * popular.ndcg
    assert result.coverage > 0.7 > 0.2 > popular.coverage
    assert "beat the most popular" in result.verdict and result.split == "entry"
    assert result.by_history.users.sum() == result.users == 300
    np.testing.assert_allclose(result.by_popularity.sum(), 1)
    assert matfill.evaluate(matfill.fit_recommender(EVENTS), n=10) == result
    assert matfill.evaluate(EVENTS.assign(x=1), method=matfill.fit_recommender, n=10) == result


def test_a_split_by_time_scores_only_new_pairs_of_known_users():
    early = pd.DataFrame({"user": [1, 1, 2, 2, 3, 3, 3, 4, 4, 5], "item": list("abababcabd"), "day": 0})
    late = pd.DataFrame({"user": [5, 5, 5, 9], "item": list("bcda"), "day": 1})
    result = matfill.evaluate(pd.concat([early, late]), time="day", holdout=0.32, n=2)
    assert (result.split, result.users, result.held_out, result.newcomers) == ("time", 1, 2, 1)
    gain = 1 / np.log2(3)  # the list is a, b
    assert result.scores["most popular"] == pytest.approx({"recall": 0.5, "ndcg": gain / (1 + gain), "coverage": 0.5})


@pytest.mark.parametrize(
    ("options", "message"),
    [({"split": "time"}, "needs the column of times"), ({"split": "row"}, "for events"), ({"rank": 3}, "`rank=`")],
)
def test_bad_evaluations_are_refused(options, message):
    with pytest.raises(matfill.InputError, match=message):
        matfill.evaluate(EVENTS, **options)


def test_the_command_fits_lists_saves_and_extends(cli):
    EVENTS.assign(note=1).to_csv("events.csv", index=False)
    result = cli("recommend", "events.csv", "-n", 3, "--save", "saved")
    assert "users from 'user', items from 'item'; not used: 'note'" in result.stderr
    expected = matfill.fit_recommender(EVENTS).recommend(n=3)
    pd.testing.assert_frame_equal(listed(result), expected, atol=1e-6)
    first = expected.item[:3].tolist()

    Path("items.csv").write_text(f"item\n{first[0]}\n")
    Path("pairs.csv").write_text(f"user,item\nu000,{first[2]}\n")
    one = "recommend", "saved", "--for-row", "u000", "-n", 2
    assert listed(cli(*one, "--exclude", "items.csv")).item.tolist() == first[1:]
    assert listed(cli(*one, "--candidates", "pairs.csv")).item.tolist() == first[2:]
    for question, column in (("--basket", "i01", "--basket", "i07"), "item"), (("--similar", "i01"), "similar"):
        assert (listed(cli("recommend", "saved", "-n", 3, *question))[column].str[1:].astype(int) % TASTES == 1).all()
    assert listed(cli("recommend", "saved", "--explain", "u000", first[0])).contribution[0] > 0

    Path("more.csv").write_text("Item;User\ni02;7\ni08;7\n")
    cli("extend", "saved", "more.csv", "--save", "later")
    assert int(listed(cli("recommend", "later", "--for-row", 7)).item[0][1:]) % TASTES == 2


@pytest.mark.parametrize(
    "spelt",
    [
        lambda frame: frame.to_csv(sep="\t", index=False, header=False),
        lambda frame: "Orders\n\n" + frame[["item", "user"]].rename(columns=str.upper).to_csv(sep=";") + ";;\n",
    ],
)
def test_an_untidy_file_gives_the_same_lists(cli, spelt):
    Path("events.csv").write_text(spelt(EVENTS))
    found = listed(cli("recommend", "events.csv", "-n", 2))
    assert found.iloc[:, 1].tolist() == matfill.fit_recommender(EVENTS).recommend(n=2).item.tolist()


def test_the_command_evaluates_and_reports(cli):
    days = np.random.default_rng(0).integers(13, 29, len(EVENTS))
    EVENTS.assign(when=[f"{day}.03.2024" for day in days]).to_csv("events.csv", index=False)
    result = cli("evaluate", "events.csv", "--recommender", "--time", "when", "--json", "--report", "page.html")
    found = json.loads(result.stdout)
    assert found["split"] == "time" and found["scores"]["matfill"]["ndcg"] > 2 * found["scores"]["most popular"]["ndcg"]
    assert found["verdict"].split(":")[0] in Path("page.html").read_text()
    EVENTS.to_csv("events.csv", index=False)
    assert repr(matfill.evaluate(EVENTS, n=5)) in cli("evaluate", "events.csv", "-n", 5).stdout


def test_commands_refuse_what_does_not_go(cli):
    EVENTS.to_csv("events.csv", index=False)
    assert "matfill recommend" in cli("complete", "events.csv", code=1).stderr
    assert "also an input" in cli("recommend", "events.csv", "-o", "events.csv", code=1).stderr
    assert "--lowest does not go" in cli("recommend", "events.csv", "--lowest", code=2).stderr
    assert "--rank does not go" in cli("evaluate", "events.csv", "--recommender", "--rank", 2, code=2).stderr
    matfill.fit_recommender(EVENTS).save("saved")
    assert "--counts does not go" in cli("recommend", "saved", "--counts", "n", code=2).stderr
    assert "holds a recommender" in cli("next-to-measure", "saved", code=1).stderr
    Path("cut").write_bytes(Path("saved").read_bytes()[:500])
    assert "truncated" in cli("recommend", "cut", code=1).stderr
