"""The default call on awkward data: it guesses no meaning from the look of the values, and checks itself."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from problems import hole_error, long, rms, table

import matfill

pytestmark = pytest.mark.filterwarnings("ignore::matfill.MatfillWarning")

SHAPES = {
    "plain": lambda z, rng: z,
    "skewed": lambda z, rng: np.exp(z),
    "count": lambda z, rng: rng.poisson(np.exp(z - 1)),
    "yes or no": lambda z, rng: z > 0.5,
    "unrelated": lambda z, rng: rng.normal(size=len(z)),
    "trend": lambda z, rng: np.linspace(0, 5, len(z)) + 0.2 * z,
}


@st.composite
def awkward(draw):
    """(with holes, whole): mixed units and shapes, perhaps a duplicate column or a missing end, perhaps tiny."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    height, kinds = (
        draw(st.sampled_from([20, 60, 200])),
        draw(st.lists(st.sampled_from(list(SHAPES)), min_size=2, max_size=8)),
    )
    latent = 0.8 * rng.normal(size=(height, 1)) + 0.6 * rng.normal(size=(height, len(kinds)))
    whole = pd.DataFrame({f"c{at}": SHAPES[kind](latent[:, at], rng) for at, kind in enumerate(kinds)}, dtype=float)
    whole = (whole + rng.choice([0, 0, 2000], len(kinds))) * 10.0 ** rng.integers(-3, 7, len(kinds))
    if draw(st.booleans()):
        whole["twin"] = whole["c0"]
    holed = whole.mask(rng.random(whole.shape) < 0.2)
    if draw(st.booleans()):
        holed.iloc[-height // 4 :, 1] = np.nan
    return holed, whole


def filled(frame):
    return matfill.complete(frame, layout="wide", row=False).fill(frame)


def deviations(difference, whole):
    return difference / whole.std().where(whole.std() > 0, 1)


@given(awkward())
def test_no_fill_is_far_worse_than_the_columns_mean(tables):
    holed, whole = tables
    own, trivial = (
        deviations(each - whole, whole)[holed.isna()] for each in (filled(holed), holed.fillna(holed.mean()))
    )
    assert np.sqrt(np.nanmean(own**2)) < (1.1 + 2 / np.sqrt(own.count().sum())) * np.sqrt(np.nanmean(trivial**2))
    assert own.abs().max(axis=None) < trivial.abs().max(axis=None) + 3


@given(awkward())
def test_names_and_order_of_the_columns_change_nothing(tables):
    holed, whole = tables
    other = holed.iloc[:, ::-1].set_axis([f"n{at}" for at in range(holed.shape[1])], axis=1)
    back = filled(other).iloc[:, ::-1].set_axis(holed.columns, axis=1)
    assert deviations(back - filled(holed), whole).abs().max(axis=None) < 1e-6


@given(awkward(), st.sampled_from([1e-4, 2.54, 1e6]))
def test_one_columns_unit_changes_nothing_else(tables, factor):
    holed, whole = tables
    back = filled(holed.assign(c1=holed.c1 * factor))
    assert deviations(back.assign(c1=back.c1 / factor) - filled(holed), whole).abs().max(axis=None) < 1e-3


def test_a_row_that_lacks_its_large_column_is_in_no_other_units():
    rng = np.random.default_rng(0)
    sizes = np.geomspace(1, 150, 80)[:, None] * rng.uniform(0.9, 1.1, (80, 4))
    data = np.column_stack([1930 + np.arange(80), sizes])
    data[[5, 20, 30], 0] = np.nan
    assert np.all(np.abs(matfill.complete(data).predict([5, 20, 30], 0) - [1935, 1950, 1960]) < 25)


def test_values_under_100_are_no_percentages():
    rng = np.random.default_rng(0)
    whole = np.append(rng.uniform(10, 90, 50), 150)[:, None] * [0.2, 0.4, 0.6, 1] + 0.5 * rng.normal(size=(51, 4))
    data = whole.copy()
    data[-1, -1] = np.nan
    prediction, low, high = matfill.complete(data).predict_with_interval(50, 3)
    assert prediction[0] == pytest.approx(150, abs=6)
    assert high[0] > low[0] + 1


def test_a_skewed_column_has_a_floor_of_its_own():
    rng = np.random.default_rng(0)
    size = rng.uniform(0.2, 2, 500)
    data = np.column_stack([size, size + 0.1 * rng.normal(size=500), 300 + 2000 * size**3])
    data[::5, 2] = np.nan
    assert matfill.complete(data).to_dense()[:, 2].min() >= 300


def test_skewed_counts_keep_their_mean():
    rng = np.random.default_rng(0)
    whole = rng.negative_binomial(0.2, 0.1, (1500, 4)) * 1.0
    data = pd.DataFrame(whole).mask(rng.random(whole.shape) < 0.2)
    model = matfill.complete(data, layout="wide")
    np.testing.assert_allclose(model.fill(data)[data.isna()].mean(), data.mean(), rtol=0.15)
    assert not model.suspects.left_out.any()


@pytest.mark.parametrize("signs", [[1], [-1], [1, -1]])
@pytest.mark.parametrize("shape", [(400, 12), (300, 300)])
def test_two_percent_of_gross_errors_do_little_harm(shape, signs):
    (data, truth), rng = table(*shape, rank=2, noise=0.5, seen=0.8), np.random.default_rng(1)
    moves = (rng.random(shape) < 0.02) * rng.choice(signs, shape) * rng.uniform(8, 20, shape) * truth.std(axis=0)
    clean, spoilt = (hole_error(matfill.complete(each), data, truth) for each in (data, data + moves))
    assert spoilt < 1.1 * clean


def test_a_few_rows_on_a_line():
    data = np.column_stack([np.arange(1.0, 8), 3 * np.arange(1.0, 8)]) + [[0.05, 0]] * (np.arange(7)[:, None] == 0)
    data[2, 0] = data[4, 1] = np.nan
    np.testing.assert_allclose(matfill.complete(data).predict([2, 4], [0, 1]), [3, 15], rtol=0.1)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_growing_panel_shows_no_false_effect(transposed):
    cells, ends = (range(20, 30), 0) if transposed else (0, range(20, 30)), []
    for rng in map(np.random.default_rng, range(10)):
        levels = np.append(60, rng.uniform(30, 55, 29))[:, None]
        panel = levels * 1.03 ** np.arange(30) + 0.4 * rng.normal(size=(30, 30))
        effects = matfill.complete(panel.T if transposed else panel, hide=cells).effects()
        ends.append((effects.low, effects.high))
    assert np.abs(ends).max() < 3
    assert sum(low < 0 < high for low, high in ends) >= 7  # of ten 90% intervals


def test_periods_without_controls_get_a_wide_interval():
    panel = table(30, 20, seen=1)[0] + np.arange(20)
    hide = np.broadcast_to(np.arange(20) >= 18, panel.shape)
    effects, along_the_trend = (matfill.complete(panel, hide=hide, ordered=each).effects() for each in (False, None))
    assert effects.high - effects.low > 10 and along_the_trend.low < 0 < along_the_trend.high


def test_cells_between_disconnected_blocks_get_the_mean_and_a_wide_interval():
    whole = table(200, 20, seen=1)[0]
    data = whole.copy()
    data[:100, 10:] = data[100:, :10] = np.nan
    model, holes = matfill.complete(data), np.nonzero(np.isnan(data))
    prediction, low, high = model.predict_with_interval(*holes)
    assert rms(prediction - whole[holes]) < 1.05 * rms(np.nanmean(data, axis=0)[holes[1]] - whole[holes])
    assert np.mean((low < whole[holes]) & (whole[holes] < high)) > 0.85
    np.testing.assert_allclose(model.to_dense()[holes], prediction)
    np.testing.assert_allclose(model.recommend(0, 1).prediction, model.to_dense()[0, 10:].max())
    assert model.sample(*holes)[0].std() > 0.7 * whole[holes].std()


def test_a_column_that_cannot_be_predicted_gets_its_mean_and_says_so(cli):
    data = pd.DataFrame(table(200, 6, rank=1)[0]).add_prefix("c")
    data["lottery"] = table(200, 1, rank=0, seed=3)[0]
    model = matfill.complete(data)
    assert model.info.check.error < 0.8 * model.info.check.baseline
    np.testing.assert_allclose(model.to_frame().lottery, data.lottery.mean(), atol=1e-3)
    data.to_csv("table.csv", index=False)
    printed = cli("complete", "table.csv", "-o", "filled.csv").stdout
    assert "for the column's mean" in printed
    assert "no better on held-out entries: 'lottery'" in printed


def test_an_evaluation_opens_with_its_verdict():
    assert repr(matfill.evaluate(table()[0])).startswith("The fills beat the column's mean")
    noise = table(40, 10, rank=0, seen=0.9)[0]
    overfit = matfill.evaluate(noise, rank=4, solver="gauss-newton", penalty=0.01)
    assert overfit.verdict.startswith("matfill loses to the column's mean")
    assert "too narrow" in overfit.verdict


def test_a_column_with_one_rating_is_not_everyones_favourite():
    rng = np.random.default_rng(0)
    taste, genre = rng.normal(size=(800, 3)), rng.normal(size=(400, 3))
    truth = taste @ genre.T / 3
    seen = rng.random(truth.shape) < 0.04 * np.exp(np.minimum(2 * truth, 3))
    seen[:, :40] = False
    seen[seen.sum(axis=1).argmax(), :40] = True
    best = matfill.complete(np.where(seen, truth + 0.5 * rng.normal(size=truth.shape), np.nan)).recommend(n=10)
    assert best[best.col < 40].row.nunique() < 8


@pytest.mark.parametrize(
    "text",
    [
        "user,item\n1,10\n1,11\n2,10\n3,12\n",
        "1,10\n1,17\n2,10\n3,12\n2,12\n",
        "customer,product\nann,10\nann,11\nbob,10\n",
        "user,item,timestamp\n1,10,978300760\n1,11,978302109\n2,10,978301968\n",
        "user_id,item_id,date\n1,10,2024-01-01\n1,11,2024-01-02\n2,10,2024-01-02\n",
    ],
)
def test_clicks_are_not_fitted_as_values(tmp_path, text):
    (tmp_path / "clicks.csv").write_text(text)
    with pytest.raises(matfill.InputError, match="who chose what"):
        matfill.read(tmp_path / "clicks.csv")


def test_ignored_columns_keep_their_holes():
    data = pd.DataFrame(table(60, 6)[0]).add_prefix("c")
    pd.testing.assert_series_equal(matfill.complete(data, ignore=["c2"]).fill(data).c2, data.c2)


def test_booleans_with_holes_are_filled():
    data = pl.DataFrame(table(60, 4)[0]).with_columns(flag=pl.Series([None, True, False] * 20))
    assert matfill.complete(data).fill(data)["flag"].null_count() == 0


@pytest.mark.parametrize("form", ["bsr", "dia"])
def test_the_padding_of_a_sparse_format_is_no_entry(form):
    data = np.nan_to_num(table(30, 6, seen=0.8)[0] + 20)
    with pytest.warns(matfill.MatfillWarning, match="padding"):
        assert matfill.complete(scipy.sparse.csr_array(data).asformat(form)).info.entries == np.count_nonzero(data)


def test_labelled_weights_are_aligned_by_label():
    data, rng = pd.DataFrame(table(60, 6)[0]).add_prefix("c"), np.random.default_rng(0)
    weights = pd.DataFrame(rng.uniform(0.1, 5, data.shape), columns=data.columns)
    first, second = (matfill.complete(data, weights=each).to_dense() for each in (weights, weights.iloc[::-1, ::-1]))
    np.testing.assert_array_equal(first, second)
    with pytest.raises(matfill.InputError, match="lacks 'c5'"):
        matfill.complete(data, weights=weights.rename(columns={"c5": "other"}))
    entries = long(data.to_numpy())
    weights, names = pd.Series(rng.uniform(0.1, 5, len(entries))), {"row": "user", "col": "item", "value": "rating"}
    first, second = (matfill.complete(entries, weights=each, **names).to_dense() for each in (weights, weights[::-1]))
    np.testing.assert_array_equal(first, second)


def test_numpys_booleans_are_booleans():
    data = table()[0] * np.geomspace(1, 1000, 30)
    np.testing.assert_array_equal(*(matfill.complete(data, scale=each).to_dense() for each in (False, np.False_)))


def test_the_imputer_draws_each_single_row_anew_and_takes_yes_or_no():
    data = table(200, 6, noise=1, seen=1)[0]
    data[::2, 0] = np.nan
    imputer, means = matfill.Imputer(sample_posterior=True).fit(data), matfill.Imputer().fit_transform(data)
    assert np.std([imputer.transform(data[[at]])[0, 0] - means[at, 0] for at in range(0, 80, 2)]) > 0.7
    chances = matfill.Imputer(loss="logistic").fit_transform(np.where(np.isnan(data), np.nan, data > 0))[::2, 0]
    assert 0 < chances.min() < chances.max() < 1


@pytest.mark.parametrize(("height", "width", "slope"), [(400, 300, -1), (120, 1500, 0), (50, 2000, -1), (200, 40, -1)])
def test_a_column_need_not_rise_with_all_the_others(height, width, slope):
    rng = np.random.default_rng(0)
    size = rng.normal(size=height)
    data = pd.DataFrame(size[:, None] + 0.3 * rng.normal(size=(height, width))).add_prefix("x")
    data["y"] = np.where(np.arange(height) < 30, np.nan, slope * size + 0.3 * rng.normal(size=height))
    assert np.std(matfill.complete(data).fill(data).y[:30] - slope * size[:30]) < 0.2
    labelled, clear = data.assign(y=np.where(data.y.isna(), None, np.where(size > 0, "yes", "no"))), np.abs(size) > 0.7
    right = (matfill.complete(labelled).fill(labelled).y == "yes") == (size > 0)
    assert right[clear & data.y.isna()].mean() > 0.85
