"""Intervals, draws, effects, outliers, and what to measure next."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import hole_error, long, table

import matfill

DATA, TRUTH = table(300, 40)
HOLES = np.nonzero(np.isnan(DATA))
MODEL = matfill.complete(DATA)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_new_measurements(level):
    values = TRUTH[HOLES] + 0.3 * np.random.default_rng(1).normal(size=len(HOLES[0]))
    low, high = MODEL.interval(*HOLES, level)
    assert np.mean((low <= values) & (values <= high)) == pytest.approx(level, abs=0.04)


def test_no_narrow_interval_without_grounds():
    with pytest.raises(matfill.InputError, match="between 0 and 1"):
        MODEL.interval(0, 0, 90)
    with pytest.warns(matfill.MatfillWarning, match="too few"):
        low, high = matfill.complete(np.array([[1.5, -2], [3, np.nan]])).interval(1, 1)
    assert np.isinf(high - low).all()


def test_draws_match_the_intervals_and_share_their_row():
    draws = MODEL.sample(HOLES[0][:50], HOLES[1][:50], 1000)
    low, high = MODEL.interval(HOLES[0][:50], HOLES[1][:50])
    assert np.mean((low <= draws) & (draws <= high)) == pytest.approx(0.9, abs=0.02)
    assert np.linalg.matrix_rank(np.corrcoef(MODEL.sample(0, range(40), 500, noise=False).T), tol=2) <= 5


def test_a_planted_effect_is_measured(cli):
    panel = table(40, 30, seen=1)[0]
    panel[0, 20:] += 2
    effects = matfill.complete(panel, hide=(0, range(20, 30))).effects()
    assert 1 < effects.low < 2 < effects.high < 3
    frame = long(panel)
    frame.to_csv("panel.csv", index=False)
    frame.iloc[20:30, :2].to_csv("treated.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("complete", "panel.csv", "--hide", "treated.csv").stdout))
    assert printed.effect.mean() == pytest.approx(effects.mean, abs=0.01)


def test_gross_errors_are_listed_and_do_no_harm(cli):
    wrong = (np.random.default_rng(1).random(DATA.shape) < 0.02) & ~np.isnan(DATA)
    spoilt = DATA + 25 * wrong
    model = matfill.complete(spoilt)
    assert hole_error(model, DATA, TRUTH) < 1.1 * hole_error(MODEL, DATA, TRUTH)
    assert wrong[model.suspects.row, model.suspects.col].sum() == wrong.sum()
    assert not MODEL.suspects.left_out.any()
    long(spoilt).to_csv("long.csv", index=False)
    cli("complete", "long.csv", "--suspects", "suspects.csv")
    assert len(pd.read_csv("suspects.csv")) == len(model.suspects)


def test_a_code_for_missing_is_pointed_out():
    coded = np.where(np.random.default_rng(1).random(DATA.shape) < 0.05, 99, DATA)
    with pytest.warns(matfill.MatfillWarning, match="99"):
        matfill.complete(coded)


def test_the_next_cells_are_missing_distinct_and_where_asked(cli):
    chosen = MODEL.next_to_measure(20)
    assert np.isnan(DATA[chosen.row, chosen.col]).all()
    assert not chosen.duplicated(["row", "col"]).any()
    assert set(MODEL.next_to_measure(3, rows=[1000]).row) == {1000}
    MODEL.save("model")
    result = cli("next-to-measure", "model", "-n", 2, "--for-row", 1000, "--cost", "7=0.001")
    assert pd.read_csv(io.StringIO(result.stdout)).col[0] == 7


@pytest.mark.parametrize("split", ["entry", "block", "row", "col", "time"])
def test_every_split_is_scored(split):
    result = matfill.evaluate(DATA, split=split)
    assert result.by_column.held_out.sum() == result.held_out
    assert result.coverage > 0.75
    assert (result.rmse < 0.5) == (split in ("entry", "block"))


def test_a_split_by_time_holds_out_the_latest(cli):
    frame = long(DATA).sample(frac=1, random_state=0)
    frame["day"] = np.where(np.arange(len(frame)) < 900, "2020-03-01", "2020-01-01")
    assert matfill.evaluate(frame, row="user", col="item", value="rating", time="day").held_out == 900
    frame.to_csv("long.csv", index=False)
    assert "on 900 of" in cli("evaluate", "long.csv", "--time", "day", "--by-column").stdout


def test_the_report_is_whole_and_keeps_ids_as_text(cli):
    long(DATA[:80, :12], ("r", "<script>")).to_csv("long.csv", index=False)
    pd.DataFrame({"user": [f"r{i:04d}" for i in range(80)], "x": TRUTH[:80, 20]}).to_csv("users.csv", index=False)
    cli("evaluate", "long.csv", "--report", "page.html", "--row-features", "users.csv")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "fall in error" in page
    assert page.count('src="') == page.count('src="data:') == 2


def test_times_follow_the_entries_that_have_weight():
    frame = long(DATA).sample(frac=1, random_state=0, ignore_index=True)
    frame = frame.assign(day=(frame.index < 900).astype(int), weight=frame.index % 3)
    result = matfill.evaluate(frame, row="user", col="item", value="rating", weights="weight", time="day")
    assert result.held_out == 600


def test_intervals_of_probabilities_claim_no_coverage():
    result = matfill.evaluate(np.where(np.isnan(DATA), np.nan, DATA > 0), loss="logistic")
    assert result.coverage is None
    assert "intervals hold" not in repr(result)


@pytest.mark.parametrize(("shape", "errors"), [((400, 60), 140), ((100, 20), 50), ((100, 20), 1)])
@pytest.mark.parametrize("loss", ["auto", "robust"])
def test_gross_errors_that_a_fit_could_absorb_do_no_harm(shape, errors, loss):
    data, truth = table(*shape, rank=2, seen=0.8)
    wrong = data.copy()
    wrong.flat[np.random.default_rng(1).choice(np.flatnonzero(~np.isnan(data)), errors, replace=False)] += 40
    model = matfill.complete(wrong, loss=loss)
    assert np.sum(model.suspects.weight < 0.01) >= errors
    assert model.suspects.left_out.all() if loss == "robust" else not model.suspects.left_out.any()
    assert model.suspects.value.max() == pytest.approx(np.nanmax(wrong))
    assert hole_error(model, data, truth) < 1.15 * hole_error(matfill.complete(data), data, truth)
