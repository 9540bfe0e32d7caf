"""`fit_recommender`, and what a `Recommender` answers."""

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from choices import TASTES, events, named, share_in_taste
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import matfill
from matfill import InputError, MatfillWarning, fit_recommender

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")

EVENTS = events()
FEATURES = pd.DataFrame({"item": np.arange(96), "genre": [f"g{item % TASTES}" for item in range(96)]})


@pytest.fixture(scope="module")
def fitted():
    return fit_recommender(EVENTS)


@pytest.fixture(scope="module")
def described():
    return fit_recommender(EVENTS, col_features=FEATURES)


def test_lists_hold_unseen_items_of_the_users_taste(fitted):
    lists = fitted.recommend(n=5)
    assert lists.columns.tolist() == ["user", "item", "score", "position"]
    assert lists.position.tolist() == [1, 2, 3, 4, 5] * 300
    assert share_in_taste(lists) > 0.97 and lists.merge(EVENTS).empty
    assert (lists.groupby("user").score.diff().dropna() <= 0).all()
    assert fitted.check.ndcg > 2 * fitted.check.popular


def test_baskets_of_two_to_four_items_are_enough():
    baskets = pd.concat([events(600, each=each, seed=each).eval(f"user = user + {600 * each}") for each in (2, 3, 4)])
    assert share_in_taste(fit_recommender(baskets).recommend(n=5)) > 0.85


def test_a_long_list_continues_a_short_one_and_ends_with_the_catalogue():
    frame = events(400, 300, 12)
    recommender = fit_recommender(frame)
    whole = recommender.recommend(3, 1000)
    assert sorted(whole.item) == sorted(set(frame.item) - set(frame.item[frame.user == 3]))
    assert whole.score.is_monotonic_decreasing
    assert_frame_equal(recommender.recommend([3], 7), whole[:7])
    assert recommender.recommend(3, candidates=whole.item[::-20]).item.tolist() == whole.item[::-20].tolist()[::-1]


def test_neither_order_container_nor_threads_change_the_result(fitted):
    matrix = scipy.sparse.coo_array((np.ones(len(EVENTS)), (EVENTS.user, EVENTS.item))).tocsr()
    for other in EVENTS.sample(frac=1, random_state=0)[["item", "user"]], pl.from_pandas(EVENTS), matrix:
        assert_frame_equal(
            fit_recommender(other, threads=1).recommend().set_axis(range(4), axis=1),
            fitted.recommend(threads=2).set_axis(range(4), axis=1),
            check_exact=True,
        )


def test_repeats_add_up_and_other_columns_are_not_values(fitted):
    plays = EVENTS.assign(plays=np.arange(len(EVENTS)) % 4)
    repeated = plays.loc[plays.index.repeat(plays.plays), ["user", "item"]]
    assert_frame_equal(fit_recommender(plays, counts="plays").recommend(), fit_recommender(repeated).recommend())
    assert_frame_equal(fit_recommender(plays.rename(columns={"plays": "rating"})).recommend(), fitted.recommend())


def test_counts_tell_a_habit_from_a_slip():
    habit, slip = events(each=8, stray=0), events(each=8, stray=1, seed=1)
    both = pd.concat([habit.assign(plays=30), slip.assign(plays=1)])
    counted, plain = (fit_recommender(both, counts=name).check.ndcg for name in ("plays", None))
    assert counted > 1.03 * plain


def test_ratings_favour_what_is_chosen_and_liked():
    rated = EVENTS.assign(stars=np.where(EVENTS.item // TASTES % 2, 5.0, 1.0))
    rated.loc[::50, "stars"] = np.nan
    lists = fit_recommender(rated, ratings="stars").recommend(n=3)
    assert np.mean(lists.item // TASTES % 2) > 0.95 and share_in_taste(lists) > 0.9


def test_ratings_reveal_tastes_that_choices_do_not():
    rated = events(400, 60, 20, stray=1)
    rated["stars"] = np.where(rated.user % 2 == rated.item % 2, 5, 1)
    lists = fit_recommender(rated, ratings="stars").recommend(n=5)
    assert np.mean(lists.user % 2 == lists.item % 2) > 0.95


def test_times_follow_a_changed_taste_and_a_trend():
    old = events(seed=1, each=8).eval("user = (user + 1) % 300")
    dated = pd.concat([old, EVENTS], ignore_index=True).assign(
        day=lambda f: np.random.default_rng(0).random(len(f)) + (f.index >= len(old))
    )
    timed, plain = (share_in_taste(fit_recommender(dated, time=name).recommend(n=3)) for name in ("day", None))
    assert timed > 0.85 and plain < 0.6

    rng = np.random.default_rng(0)
    day = rng.integers(100, size=6000)
    news = pd.DataFrame({"user": rng.integers(600, size=6000), "item": day + rng.integers(15, size=6000)})
    recommender = fit_recommender(news.assign(at=pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")), time="at")
    assert recommender.recommend(n=3).item.quantile(0.1) > 85
    with pytest.warns(MatfillWarning, match="unknown user"):
        assert recommender.recommend(999, 3).item.min() > 85


def test_times_that_say_nothing_do_no_harm():
    dated = EVENTS.assign(day=np.random.default_rng(0).random(len(EVENTS)))
    assert share_in_taste(fit_recommender(dated, time="day").recommend(n=5)) > 0.95


def test_features_let_new_items_be_recommended(described):
    assert share_in_taste(described.recommend(n=1, candidates=range(90, 96))) > 0.95
    lists = described.recommend(n=12)
    assert (lists.item >= 90).sum() > 200 and share_in_taste(lists[lists.item >= 90]) > 0.9
    assert (described.similar(91, 5).similar % TASTES == 1).all()
    later = described.extend(col_features=pd.DataFrame({"item": [500, 501], "genre": ["g2", "g3"]}))
    assert later.recommend([2, 3], 1, candidates=[500, 501]).item.tolist() == [500, 501]


@pytest.mark.filterwarnings("ignore:On .* held-out lists")
def test_without_tastes_it_is_as_good_as_the_most_popular():
    fell_back = 0
    for seed in range(3):
        rng, odds = np.random.default_rng(seed), 1 / np.arange(1, 201)
        frame = pd.DataFrame({"user": np.arange(1500).repeat(5), "item": rng.choice(200, 7500, p=odds / odds.sum())})
        recommender, popularity = fit_recommender(frame.drop_duplicates()), frame.drop_duplicates().item.value_counts()
        lists = recommender.recommend(n=5)
        everything = pd.DataFrame({"user": range(1500)}).merge(popularity.reset_index()[:10], how="cross")
        popular = everything.merge(frame, "left", indicator=True).query("_merge == 'left_only'").groupby("user").head(5)
        assert odds[lists.item].mean() > 0.98 * odds[popular.item].mean()
        if recommender.check.failed:
            fell_back += 1
            assert "recommended instead" in repr(recommender)
            assert popularity[lists.item].tolist() == popular["count"].tolist()
    assert fell_back


def test_candidates_and_exclusions_only_filter(fitted):
    top = fitted.recommend([4, 5], 4)
    fours, fives = top.item[:4].tolist(), top.item[4:].tolist()
    assert fitted.recommend([4, 5], 2, exclude=[fours[0], 999]).item.tolist() == [*fours[1:3], *fives[:2]]
    assert fitted.recommend([4, 5, 4], 1, exclude=([4, 77], fours[:2])).item.tolist() == [fours[1], fives[0], fours[1]]
    chosen = fitted.recommend([4, 5, 6], candidates=top[["item", "user"]][1::2], exclude=[fives[1]])
    np.testing.assert_allclose(chosen[["user", "item", "score"]], top.iloc[[1, 3, 7], :3], rtol=1e-4)
    assert fitted.recommend(4, candidates=EVENTS.item[EVENTS.user == 4]).empty
    assert fitted.recommend(4, candidates=[]).empty and fitted.recommend([]).empty
    with pytest.warns(MatfillWarning, match="1 unknown item of `candidates=`: 999"):
        assert fitted.recommend(4, candidates=[999, fours[2]]).item.tolist() == [fours[2]]


def test_a_basket_gets_its_owners_list(fitted):
    basket = EVENTS.item[EVENTS.user == 8].tolist()
    own = fitted.recommend(8).drop(columns="user")
    assert_frame_equal(fitted.recommend_for(basket[::-1] * 2), own)
    assert fitted.recommend_for(basket, 1, exclude=own.item[:2]).item.tolist() == [own.item[2]]
    with pytest.warns(MatfillWarning, match="unknown item of the basket: 999"):
        assert_frame_equal(fitted.recommend_for([*basket, 999]), own)


def test_unknown_users_and_empty_baskets_get_popular_items(fitted):
    popularity = EVENTS.item.value_counts()
    with pytest.warns(MatfillWarning, match="1 unknown user: 999"):
        lists = fitted.recommend([999, 1], 5)
    assert lists.user.tolist() == [999] * 5 + [1] * 5
    for items in lists.item[:5], fitted.recommend_for([], 5).item:
        assert popularity[items].tolist() == popularity[:5].tolist()


def test_similar_items_share_a_taste(fitted):
    found = fitted.similar([0, 1, 20], 5)
    assert found.columns.tolist() == ["item", "similar", "score", "position"]
    assert (found.item % TASTES == found.similar % TASTES).all() and (found.item != found.similar).all()
    assert found.score.between(0, 1).all()


def test_an_explanation_names_the_items_of_the_same_taste(fitted):
    mixed = fitted.extend(pd.DataFrame({"user": 900, "item": [0, 6, 1, 7]}))
    for item, reasons in (12, {0, 6}), (13, {1, 7}), (1, {7}):
        found = mixed.explain(900, item)
        assert set(found.item[: len(reasons)]) == reasons and item not in found.item.tolist()
        assert found.contribution[len(reasons) - 1] > 2 * found.contribution[len(reasons) :].abs().max()


def test_factors_find_candidates(fitted):
    users, items = fitted.factors
    assert (len(users), len(items)) == fitted.shape
    assert np.mean(fitted.col_ids[np.argmax(users @ items.T, axis=1)] % TASTES == fitted.row_ids % TASTES) > 0.9


def test_extending_adds_users_events_and_items(fitted):
    before, fans = fitted.recommend(), np.arange(2, 150, TASTES)
    later = fitted.extend(
        pd.DataFrame({"USER": [900, 900, 0, *fans], "item": [3, 9, before.item[0], *[700] * len(fans)]})
    )
    assert later.shape == (301, 91)
    assert_frame_equal(later.recommend(900).drop(columns="user"), later.recommend_for([3, 9]))
    assert (later.recommend(900, 5).item % TASTES == 3).all()
    assert before.item[0] not in later.recommend(0, 90).item.tolist()
    assert np.mean(later.recommend(n=10).query("item == 700").user % TASTES == 2) > 0.9
    assert (later.similar(700, 3).similar % TASTES == 2).all()
    assert_frame_equal(fitted.recommend(), before)


def test_a_saved_recommender_answers_alike(tmp_path):
    frame = named(EVENTS).assign(
        plays=lambda f: f.index % 3 + 1, stars=lambda f: f.index % 5, day=lambda f: f.index % 7
    )
    features = FEATURES.assign(item=FEATURES.item.map("i{:02d}".format))
    own = fit_recommender(frame, counts="plays", ratings="stars", time="day", col_features=features)
    own.save(tmp_path / "saved")
    more = pd.DataFrame({"user": ["new", "u001"], "item": ["i03", "fresh"], "stars": [4, 2]})
    for ask in (
        lambda each: each.recommend(),
        lambda each: each.recommend_for(["i01", "i93"]),
        lambda each: each.explain("u001", "i07"),
        lambda each: each.extend(more).recommend(["new", "u001"]),
    ):
        assert_frame_equal(ask(matfill.load(tmp_path / "saved")), ask(own), check_exact=True)


def test_a_cluster_gives_the_same_recommender(client, tmp_path):
    frame = named(events(2000)).assign(plays=lambda f: f.index % 3 + 1)
    parts = dask.dataframe.from_pandas(frame.sample(frac=1, random_state=0, ignore_index=True), npartitions=3)
    parts.to_parquet(tmp_path / "events")
    found = fit_recommender(tmp_path / "events", counts="plays", client=client).recommend()
    assert_frame_equal(found, fit_recommender(frame, counts="plays").recommend(), check_exact=True)


@pytest.mark.filterwarnings("ignore:On .* held-out lists")
@given(st.lists(st.tuples(*[st.integers(0, n) for n in (5, 6, 2, 2)]), min_size=1, max_size=30), st.booleans())
def test_any_few_events_give_every_unseen_item(lines, detailed):
    frame = pd.DataFrame(lines, columns=["user", "item", "stars", "day"])
    recommender = fit_recommender(frame, **{"ratings": "stars", "time": "day"} if detailed else {})
    lists = recommender.recommend()
    assert len(lists) == np.prod(recommender.shape) - len(frame.drop_duplicates(["user", "item"]))
    assert np.isfinite(lists.score).all() and lists.merge(frame).empty
    assert np.isfinite(recommender.explain(*lines[0][:2]).contribution).all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (EVENTS.set_axis(["a", "b"], axis=1).assign(c=1), {}, "Name the column of users with `row=`"),
        (EVENTS[["user"]], {}, "Name the column of users"),
        (EVENTS, {"row": "user", "col": "user"}, "two roles"),
        (EVENTS, {"counts": "plays"}, "`counts=` is 'plays', but the columns are"),
        (EVENTS, {"counts": np.ones(len(EVENTS))}, "`counts=` takes the name of a column"),
        (EVENTS[:0], {}, "there are no events"),
        (EVENTS.assign(n=0), {"counts": "n"}, "every count is 0"),
        (EVENTS.assign(n=-1), {"counts": "n"}, "row 0: the count -1 is negative"),
        (EVENTS.assign(n=np.nan), {"counts": "n"}, "the count is missing"),
        (EVENTS.assign(n=np.inf), {"ratings": "n"}, "the rating inf is too large"),
        (EVENTS.assign(n="good"), {"ratings": "n"}, "the rating 'good' is not a number"),
        (EVENTS.assign(n="soon"), {"time": "n"}, "must hold dates or numbers"),
        (EVENTS.assign(item=EVENTS.item.where(EVENTS.index != 3)), {}, "row 3, column 'item': the id is missing"),
        (EVENTS, {"col_features": FEATURES.assign(genre=FEATURES.item.map("g{}".format))}, "no labels that two items"),
        (np.ones((3, 2)), {}, "not ndarray"),
        (scipy.sparse.eye_array(3), {"time": "t"}, "names a column of a frame"),
        (scipy.sparse.coo_array(([1.0], ([0], [0])), (2 * 10**9, 2 * 10**9)), {}, "GB of memory"),
    ],
)
def test_bad_events_are_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        fit_recommender(data, **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda each: each.recommend("3"), "the user ids are numbers"),
        (lambda each: each.recommend_for(["3"]), "the item ids are numbers"),
        (lambda each: each.recommend(3, n=0), "`n=` is a whole number"),
        (lambda each: each.similar(999), "does not know the item 999"),
        (lambda each: each.explain([1, 2], 3), "one user and one item"),
        (lambda each: each.extend(col_features=FEATURES), "fitted without `col_features=`"),
        (lambda each: each.extend(EVENTS.assign(n=1), ratings="n"), "fitted without `ratings=`"),
        (lambda each: each.extend(named(EVENTS)), "the user ids are numbers"),
    ],
)
def test_bad_questions_are_refused(fitted, ask, message):
    with pytest.raises(InputError, match=message):
        ask(fitted)


def test_complete_points_here():
    with pytest.raises(InputError, match="fit_recommender"):
        matfill.complete(EVENTS)
