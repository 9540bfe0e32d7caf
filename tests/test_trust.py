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
SCORES = pd.read_csv(matfill.example("benchpress")).pivot(index="model", columns="benchmark", values="score")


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


@pytest.mark.parametrize(("code", "share"), [(99, 0.02), (99, 0.4), (-999, 0.1)])
@pytest.mark.parametrize("shape", [(300, 40), (8, 600)])
def test_a_code_for_missing_is_refused(code, share, shape):
    data = table(*shape)[0]
    coded = np.where(np.random.default_rng(1).random(shape) < share, code, data)
    with pytest.raises(matfill.InputError, match=f"missing={code}"):
        matfill.complete(coded)


def test_a_code_is_found_among_columns_in_other_units(cli):
    rng = np.random.default_rng(0)
    survey = pd.DataFrame(rng.choice([1, 2, 3, 4, 5, 99], (60, 3)), columns=list("abc"))
    survey.assign(income=rng.normal(3000, 900, 60).round()).to_csv("survey.csv", index=False)
    with pytest.raises(matfill.InputError, match="exactly 99"):
        matfill.complete(matfill.read("survey.csv"))
    cli("complete", "survey.csv", "--missing", 99, "-o", "filled.csv")
    assert pd.read_csv("filled.csv").a.max() <= 5


@pytest.mark.filterwarnings("ignore::matfill.MatfillWarning")
@pytest.mark.parametrize(
    ("values", "options"), [([0, 1, 3], {}), ([0, 500, 510, 520], {}), ([1, 2, 3, 99], {"loss": "squared"})]
)
def test_real_gaps_between_values_are_fitted(values, options):
    data = np.random.default_rng(0).choice(values, (30, 70)).astype(float)
    assert matfill.evaluate(data, **options).rmse == pytest.approx(np.std(values), rel=0.15)


def test_a_few_lowest_marks_among_high_ones_are_no_code():
    chances = [0.04, 0.005, 0.005, 0.005, 0.005, 0.04, 0.2, 0.35, 0.25, 0.1]
    ratings = 1.0 + np.random.default_rng(0).choice(10, (12, 400), p=chances)
    assert matfill.complete(ratings).info.entries == ratings.size


def test_intervals_hold_in_a_small_sparse_matrix():
    assert np.mean([matfill.evaluate(SCORES, seed=seed).coverage for seed in range(5)]) == pytest.approx(0.9, abs=0.02)


def test_percentages_stop_at_the_end_that_they_share():
    filled = matfill.complete(SCORES).fill(SCORES)
    assert filled.loc[:, SCORES.max() <= 100].max().max() == 100
    assert filled.vending_bench_2.max() >= SCORES.vending_bench_2.max()


def test_columns_without_a_shared_end_get_none():
    for seed in range(5):
        assert np.isinf(matfill.complete(table(80, 70, seed=seed)[0])._posterior.columns.high).all()


@pytest.mark.parametrize("side", [0, 1])
def test_a_new_row_or_column_is_predicted_like_the_known_cells(side, tmp_path):
    """Only the strongest rows have the hardest columns, in which an average row would lie far lower."""
    rng = np.random.default_rng(0)
    strength, hardness = rng.normal(size=(150, 1)), rng.normal(size=100)
    full = strength - hardness + 0.3 * rng.normal(size=(150, 100))
    data = np.where(np.abs(strength - hardness) < 0.5, full, np.nan)
    data = data[:, np.sum(~np.isnan(data), axis=0) >= 10]
    means, data = np.nanmean(data, axis=0), np.vstack([data[~np.isnan(data).all(axis=1)], data[0] * np.nan])
    model = matfill.complete(data.T if side else data)
    new, others = len(data) - 1, np.arange(data.shape[1])
    cells = (others, new) if side else (new, others)
    predicted = model.predict(*cells)
    assert np.abs(predicted - means).max() < 0.15
    assert predicted == pytest.approx(model.to_dense()[cells])
    assert predicted == pytest.approx(np.dot(model.factors[0], model.factors[1].T)[cells])
    assert predicted == pytest.approx(model.sample(*cells, n=500).mean(axis=0), abs=0.15)
    best = model.recommend(**{("rows", "cols")[side]: new}, n=3)
    assert best.prediction.tolist() == pytest.approx(np.sort(predicted)[:-4:-1])
    model.save(tmp_path / "model")
    assert matfill.load(tmp_path / "model").predict(*cells) == pytest.approx(predicted)


def test_new_models_lose_nothing_to_the_benchmarks_means():
    errors = matfill.evaluate(SCORES, split="row").errors
    assert errors["matfill"].standardised < 1.02 * errors["column mean"].standardised


def test_the_mean_of_many_draws_is_no_surer_than_that_of_the_entries():
    data = table(100, 80, noise=0.5, seen=0.25)[0]
    draws = matfill.complete(data).sample(*np.nonzero(np.isnan(data)), n=200, noise=False)
    assert 0.9 < draws.mean(axis=1).std() / (0.5 / np.sqrt(2000)) < 1.6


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


def test_indicators_beside_small_numbers_are_no_code_for_missing_values():
    rng = np.random.default_rng(0)
    data = np.column_stack([rng.random((200, 2)) < 0.3, rng.normal(0, 0.01, 200)])
    data[:5, 2] = np.nan
    assert np.abs(matfill.complete(data).fill(data)[:5, 2]).max() < 0.05


def test_a_top_dose_is_no_code_because_a_count_happens_to_equal_it():
    dose = np.tile([0, 0.02, 0.04, 0.1, 0.2, 0.4, 0.75, 5], 15)
    trial = pd.DataFrame({"dose": dose, "colonies": np.arange(120.0) % 60})
    assert matfill.complete(trial, layout="wide").info.entries == 240
