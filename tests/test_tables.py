"""Models of mixed tables, with mixtures and with factors."""

import io
import json
import pickle
import zipfile
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from models.questions import TABLE_FITS, answers

import matfill
from matfill import InputError, MatfillWarning
from matfill.theory.objective import Objective

SIZES = ["small", "medium", "large"]
OPTIONS = {"mixtures": {}, "variational": {"rank": 3}}
both = pytest.mark.parametrize("solver", OPTIONS)


def animals(n=240, seed=0):
    """Every column follows the weight, which the kind all but decides."""
    rng = np.random.default_rng(seed)
    kind = np.arange(n) % 3
    z = 2.0 * (kind - 1) + 0.5 * rng.normal(size=n)
    return pd.DataFrame(
        {
            "kind": np.array(["cat", "dog", "pig"])[kind],
            "kg": 40 + 10 * z + rng.normal(size=n),
            "cm": 60 + 8 * z + 2 * rng.normal(size=n),
            "meals": pd.array(rng.poisson(np.exp(0.5 + z / 2)), "Int64"),
            "heavy": pd.array(z + 0.3 * rng.normal(size=n) > 0, "boolean"),
            "size": pd.cut(z + 0.2 * rng.normal(size=n), [-99, -1, 1, 99], labels=SIZES),
            "born": pd.Timestamp("2020") - pd.to_timedelta(np.rint(100 * z + 20 * rng.normal(size=n)), "D"),
        }
    )


def holed(frame, share=0.15):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < share)


TRUTH = animals()
DATA = holed(TRUTH)


@cache
def fitted(solver):
    model = matfill.complete(DATA, **OPTIONS[solver])
    assert model.info.solver == solver
    return model


def holes(name):
    return DATA.index[DATA[name].isna()]


def error(filled, name):
    """In the holes: the share of wrong labels, or the mean error in deviations."""
    found, true = filled.loc[holes(name), name], TRUTH.loc[holes(name), name]
    if name in ("kind", "heavy", "size"):
        return (found != true).mean()
    return (found - true).abs().mean() / TRUTH[name].std()


@both
def test_fills_are_close_and_keep_dtypes_and_known_cells(solver):
    filled = fitted(solver).fill(DATA)
    pd.testing.assert_frame_equal(filled.mask(DATA.isna()), DATA)
    assert not filled.isna().any().any()
    assert error(filled, "kind") < (0.3 if OPTIONS[solver] else 0.1)  # factors are linear, and dogs lie in between
    for name, most in {"kg": 0.2, "cm": 0.2, "meals": 0.6, "heavy": 0.25, "size": 0.2, "born": 0.2}.items():
        assert error(filled, name) < most, name
    assert (filled.born == filled.born.dt.normalize()).all()


@both
def test_predict_fill_to_frame_and_factors_agree(solver):
    model = fitted(solver)
    frame, filled, (left, right) = model.to_frame(), model.fill(DATA), model.factors
    for name in "kind", "kg", "heavy", "size":
        rows = holes(name)
        assert list(model.predict(rows, name)) == list(frame.loc[rows, name]) == list(filled.loc[rows, name])
    assert frame.born.dtype.kind == "M"
    np.testing.assert_allclose(left @ right.T, model.to_dense(), atol=1e-6)
    assert 1 <= model.rank <= 3


@both
def test_intervals_cover_numbers_dates_and_ordered_levels(solver):
    model, inside = fitted(solver), []
    for name in "kg", "cm", "meals", "born":
        low, high = model.interval(holes(name), name)
        inside += [a <= value <= b for a, value, b in zip(low, TRUTH.loc[holes(name), name], high, strict=True)]
    assert 0.8 < np.mean(inside) < 0.98
    low, high = (np.array(list(map(SIZES.index, end))) for end in model.interval(holes("size"), "size"))
    true = TRUTH["size"].cat.codes[holes("size")]
    assert np.mean((low <= true) & (true <= high)) > 0.8
    assert np.mean(high - low) < 1
    assert [end.tolist() for end in model.interval(0, "kind")] == [[None], [None]]


@both
@pytest.mark.parametrize(
    ("name", "labels"), [("kind", ["cat", "dog", "pig"]), ("size", SIZES), ("heavy", [False, True])]
)
def test_probabilities_beat_the_frequencies(solver, name, labels):
    chances = fitted(solver).probabilities(holes(name), name)
    assert (list(chances.columns), list(chances.index)) == (labels, list(holes(name)))
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    given = chances.to_numpy()[np.arange(len(chances)), list(map(labels.index, TRUTH.loc[holes(name), name]))]
    assert -np.log(given).mean() < (0.8 if OPTIONS[solver] else 0.5) * np.log(len(labels))
    with pytest.raises(InputError, match="only a column of labels"):
        fitted(solver).probabilities([0], "kg")


@both
def test_draws_are_legal_seeded_and_varied(solver):
    model = fitted(solver)
    first, second = model.fill_many(DATA, 2)
    pd.testing.assert_frame_equal(first.mask(DATA.isna()), DATA)
    pd.testing.assert_frame_equal(first, model.fill_many(DATA, 2)[0])
    assert (first.kg != second.kg)[holes("kg")].mean() > 0.8
    assert error(first, "kg") < 0.3
    meals = model.sample(holes("meals"), "meals", 30)
    assert meals.min() == 0
    assert (meals % 1 == 0).all()
    assert meals.mean() == pytest.approx(TRUTH.meals[holes("meals")].mean(), rel=0.3)


@both
def test_an_empty_row_draws_labels_that_go_with_its_numbers(solver):
    model = fitted(solver).extend(DATA.reindex([0, 500]))
    kind, kg = model.sample(500, ["kind", "kg"], 200).T
    assert kg[kind == "pig"].mean() - kg[kind == "cat"].mean() > 15


@both
def test_a_mean_of_many_drawn_cells_has_an_honest_interval(solver):
    """Its error is that of the holes' noise and of the line through the known cells: (1/120 + 1/80) ** 0.5."""
    means, true = [], []
    for seed in range(4):
        x, y, w = np.random.default_rng(seed).normal(size=(3, 200))
        data = pd.DataFrame({"x": x, "y": np.where(np.arange(200) < 120, np.nan, x + y), "sign": x + w > 0})
        model = matfill.complete(data, rank=1 if OPTIONS[solver] else None)
        means.append(model.sample(range(120), "y", 40).mean(axis=1))
        true.append(np.mean((x + y)[:120]))
    deviation = np.std(means, axis=1).mean()
    assert deviation == pytest.approx(0.144, rel=0.3)
    assert np.abs(np.mean(means, axis=1) - true).mean() < 2 * deviation


@both
def test_recommending_is_for_numbers(solver):
    model = fitted(solver)
    best, guesses = model.recommend(cols="kg", n=3), model.fill(DATA).kg[holes("kg")].nlargest(3)
    assert best.row.tolist() == guesses.index.tolist()
    np.testing.assert_allclose(best.prediction, guesses)
    with pytest.warns(MatfillWarning, match="1 row id"):
        assert model.recommend(999).col.tolist() == ["cm", "kg", "meals"]
    with pytest.raises(InputError, match=r"only numbers.*kind"):
        model.recommend(cols="kind")


@both
def test_next_to_measure(solver):
    model = fitted(solver)
    plan = model.next_to_measure(5)
    assert all(pd.isna(DATA.loc[row, col]) for row, col in zip(plan.row, plan.col, strict=True))
    assert (plan.gain > 0).all()
    assert model.next_to_measure(1, rows=[plan.row[0], 999]).row[0] == 999
    assert set(model.next_to_measure(3, cost=dict.fromkeys(DATA, 1e4) | {"cm": 1}).col) == {"cm"}
    rows = holes("kg")[:3]
    assert model.next_to_measure(1, candidates=(rows, "kg"), cost=[1e4, 1, 1e4]).row[0] == rows[1]


@both
def test_unknown_ids_get_the_prior(solver):
    with pytest.warns(MatfillWarning, match="1 row id"):
        value, low, high = fitted(solver).predict_with_interval(999, "kg")
    assert value[0] == pytest.approx(40, abs=3)
    assert TRUTH.kg.between(low[0], high[0]).mean() > 0.8
    with pytest.warns(MatfillWarning, match="1 column id"):
        assert np.isfinite(fitted(solver).predict_with_interval(0, "new")).all()


@both
def test_extend(solver):
    model, new = fitted(solver), animals(30, seed=5).set_axis(range(500, 530))
    longer = model.extend(new.drop(columns=["kg", "kind"]))
    assert np.abs(longer.predict(new.index, "kg") - new.kg).mean() < 3
    assert np.mean(longer.predict(new.index, "kind") == new.kind) > 0.7
    wider = model.extend(pd.DataFrame({"lb": 2.2 * TRUTH.kg, "pet": TRUTH.kind.replace("dog", "cat")})[::2])
    assert np.abs(wider.predict(TRUTH.index[1::2], "lb") - 2.2 * TRUTH.kg[1::2]).mean() < 6
    assert np.mean(wider.predict(TRUTH.index[1::2], "pet") == TRUTH.kind.replace("dog", "cat")[1::2]) > 0.85
    assert (model.shape, longer.shape, wider.shape) == ((240, 7), (270, 7), (240, 9))
    with pytest.warns(MatfillWarning, match=r"kind.*did not have.*cow"):
        assert model.extend(new.assign(kind="cow")).predict(502, "kind") == ["pig"]
    with pytest.raises(InputError, match="kg"):
        model.extend(new.assign(kg="much"))


def test_rows_known_only_by_their_features(tmp_path):
    features, new = pd.DataFrame({"girth": TRUTH.kg}), pd.DataFrame({"girth": [20.5, 60.5]}, [500, 501])
    model = matfill.complete(DATA, row_features=features)
    matfill.complete(DATA, row_features=pd.concat([features, new])).save(tmp_path / "m")
    for described in model.extend(row_features=new), matfill.load(tmp_path / "m"):
        assert described.shape == described.to_dense().shape == DATA.shape
        with pytest.warns(MatfillWarning, match="from features"):
            np.testing.assert_allclose(described.predict(new.index, "kg"), new.girth, atol=5)
            np.testing.assert_allclose(described.sample(new.index, "kg", 50).mean(axis=0), new.girth, atol=5)
            assert described.probabilities(new.index, "kind").idxmax(axis=1).tolist() == ["cat", "pig"]
            assert described.recommend(501, 1).prediction[0] == pytest.approx(76, abs=5)
        assert described.recommend(cols="kg", n=99).row.max() < 500
    with pytest.raises(InputError, match="without `row_features=`"):
        fitted("mixtures").extend(row_features=new)


def test_entries_of_little_weight_count_for_little():
    wrong = (np.arange(240) % 4 == 0)[:, None] & (DATA.columns == "cm")
    data = DATA.assign(cm=DATA.cm + 30 * wrong.any(axis=1))
    plain, weighted = (matfill.complete(data, weights=np.where(wrong, weight, 1)) for weight in (1, 1e-3))
    assert error(weighted.fill(data), "cm") < 0.6 * error(plain.fill(data), "cm")


@both
def test_effects(solver):
    treated = TRUTH.index % 8 == 0
    data = TRUTH.assign(kg=TRUTH.kg + 5 * treated)
    effects = matfill.complete(data, hide=(TRUTH.index[treated], "kg"), **OPTIONS[solver]).effects()
    assert 3 < effects.low < 5 < effects.high < 7


@both
def test_saved_and_pickled_models_answer_alike(solver, tmp_path):
    model = fitted(solver)
    model.save(tmp_path / "m")
    for other in matfill.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(other.fill(DATA), model.fill(DATA))
        pd.testing.assert_frame_equal(other.fill_many(DATA, 1)[0], model.fill_many(DATA, 1)[0])
        np.testing.assert_array_equal(other.interval(0, list(DATA)), model.interval(0, list(DATA)))


@pytest.mark.parametrize("name", TABLE_FITS)
def test_the_kept_fits_answer_alike_from_their_files(name, tmp_path):
    (model := TABLE_FITS[name]()).save(tmp_path / "m")
    np.testing.assert_equal(answers(name, matfill.load(tmp_path / "m")), answers(name, model))


def arrays_of(node, key=""):
    """The members of a model file, each with its record's kind and its key there."""
    if isinstance(node, list):
        for each in node:
            yield from arrays_of(each, key)
    elif isinstance(node, dict) and node["type"] == "array":
        yield key, f"{node['value']}.npy"
    elif isinstance(node, dict) and node["type"] == "tuple":
        yield from arrays_of(node["value"], key)
    elif isinstance(node, dict) and isinstance(node["value"], dict):
        for name, each in node["value"].items():
            yield from arrays_of(each, f"{node['type']}.{name}")


@pytest.mark.parametrize(
    ("solver", "key"),
    [
        ("mixtures", "table posterior.entries"),
        ("mixtures", "table posterior.doubt"),
        ("mixtures", "mixture.mean"),
        ("mixtures", "mixture.covariance"),
        ("mixtures", "ensemble.shares"),
        ("mixtures", "ensemble.training"),
        ("variational", "side.noise"),
        ("variational", "encoding.order"),
    ],
)
def test_an_array_of_the_wrong_shape_is_refused(solver, key, tmp_path):
    fitted(solver).save(path := tmp_path / "m")
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name, file = dict(arrays_of(json.loads(members["model.json"])["result"]))[key], io.BytesIO()
    np.lib.format.write_array(file, np.load(io.BytesIO(members[name]))[..., :-1], version=(2, 0))
    with zipfile.ZipFile(path, "w") as archive:
        for each, content in (members | {name: file.getvalue()}).items():
            archive.writestr(each, content)
    with pytest.raises(InputError, match="damaged"):
        matfill.load(path)


@both
def test_containers_names_and_order_make_no_difference(solver):
    expected = fitted(solver).to_dense()
    for data in pl.from_pandas(DATA).cast({"size": str}).cast({"size": pl.Enum(SIZES)}), pa.table(DATA):
        np.testing.assert_allclose(matfill.complete(data, **OPTIONS[solver]).to_dense(), expected, atol=1e-6)
    turned = matfill.complete(DATA.iloc[::-1, ::-1].rename(columns=lambda name: name[::-1]), **OPTIONS[solver])
    np.testing.assert_allclose(turned.to_dense()[::-1, ::-1], expected, atol=1e-6)


@both
def test_threads_make_no_difference(solver):
    data = holed(animals(1200))
    one, two = (matfill.complete(data, threads=n, **OPTIONS[solver]).fill(data) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


@both
def test_empty_rows_and_empty_and_constant_columns(solver):
    data = DATA[:60].assign(empty=np.nan, three=3.0, word="same").reindex(range(61))
    with pytest.warns(matfill.MatfillWarning, match="'empty' stay"):
        last = matfill.complete(data, **OPTIONS[solver]).fill(data).iloc[-1]
    assert list(last.index[last.isna()]) == ["empty"]
    assert (last.three, last.word, last.kg) == (pytest.approx(3), "same", pytest.approx(data.kg.mean(), abs=5))


def test_one_column_and_five_rows():
    single = pd.DataFrame({"kind": ["cat", "dog", "dog"] * 10 + [None]})
    assert matfill.complete(single).fill(single).kind[30] == "dog"
    five = pd.DataFrame({"kind": ["cat", "dog", "cat", "dog", None], "kg": [4, 30, 5, None, 31]})
    filled = matfill.complete(five).fill(five)
    assert filled.kind[4] == "dog"
    assert filled.kg[3] >= five.kg.mean()


def test_a_category_of_a_thousand_levels():
    rng = np.random.default_rng(0)
    town = rng.permutation(np.r_[np.arange(1000), np.zeros(500, int)])
    truth = pd.DataFrame({"town": pd.Categorical(town), "rent": 5.0 * (town == 0) + rng.normal(size=1500)})
    data = holed(truth)
    model, rows = matfill.complete(data), data.index[data.town.isna() & data.rent.notna()]
    chances = model.probabilities(rows, "town")
    assert chances.shape[1] == 1000
    assert np.mean((chances[0] > 0.5) == (town[rows] == 0)) > 0.9
    assert set(model.sample(rows, "town", 2).ravel()) <= set(data.town.dropna())


def wide(width):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(60, 2))
    values = 0.7 * scores @ rng.normal(size=(2, width)) + 0.4 * rng.normal(size=(60, width))
    return pd.DataFrame(values).add_prefix("c"), scores[:, 0]


def test_a_wide_table_with_one_category():
    numbers, score = wide(400)
    truth = numbers.assign(group=np.where(score > 0, "ill", "well"))
    data = holed(truth, 0.25)
    model = matfill.complete(data)
    filled = model.fill(data)
    assert model.info.solver == "variational"
    assert (filled.group == truth.group)[data.group.isna()].mean() > 0.8
    assert np.sqrt(np.sum((filled[numbers.columns] - numbers).to_numpy() ** 2) / data.isna().sum().sum()) < 0.48


@pytest.mark.parametrize(("width", "solver"), [(8, "mixtures"), (150, "variational")])
def test_censored_cells_lie_below_their_limit(width, solver):
    truth = np.exp(wide(width)[0])
    data = truth.mask(truth < truth.quantile(0.25))
    model, (rows, at) = matfill.complete(data, censored="low"), np.nonzero(data.isna().to_numpy())
    cols, limit, true = data.columns[at], data.min().to_numpy()[at], truth.to_numpy()[rows, at]
    (value, low, high), draws = model.predict_with_interval(rows, cols), model.sample(rows, cols, 3)
    assert model.info.solver == solver
    assert ((low > 0) & (low <= value) & (value <= high) & (high <= limit)).all()
    assert ((draws > 0) & (draws <= limit)).all()
    assert np.median(np.abs(np.log(value / true))) < 0.8 * np.median(np.abs(np.log(limit / 2 / true)))


def test_theory_takes_numbers_only():
    with pytest.warns(MatfillWarning, match=r"numbers only.*kind"):
        Objective(DATA[["kg", "cm", "kind"]], matfill.Rectangular(), rank=1)


def test_a_nearly_constant_column_does_not_decide_the_check():
    rows = np.arange(len(DATA))
    data = DATA.assign(rare=np.where(rows == 0, "yes", "no"), scarce=rows < 4)
    errors = [matfill.complete(data, seed=seed).info.check.error for seed in range(6)]
    assert errors == pytest.approx([0.55] * 6, abs=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_unrelated_labels_are_no_worse_than_their_frequencies(seed):
    labels = np.random.default_rng(seed).choice(list("abc"), (60, 5), p=[0.7, 0.25, 0.05])
    assert 0.9 < matfill.complete(holed(pd.DataFrame(labels).astype("category"))).info.check.error <= 1


@pytest.mark.parametrize("kind", ["yes or no", "grade", "count", "measurement"])
def test_only_measurements_have_a_limit_of_detection(kind):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(400, 3))
    piled = {
        "yes or no": z > 0,
        "grade": np.digitize(z, [0.5, 1.5]) / 2,
        "count": np.rint(30 * np.maximum(z, 0)),
        "measurement": np.maximum(z, 0),
    }
    notes = matfill.complete(holed(pd.DataFrame(np.c_[piled[kind], np.exp(z + rng.normal(size=z.shape))]))).info.notes
    assert any("limit of detection" in note for note in notes) == (kind == "measurement")


def test_threads_make_no_difference_to_draws():
    data = holed(animals(3200))
    one, two = (matfill.complete(data, threads=n).fill_many(data, 2)[1] for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_a_large_gaussian_table_needs_no_mixtures():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(12_000, 2)) @ rng.normal(size=(2, 12)) + 0.5 * rng.normal(size=(12_000, 12))
    assert len(matfill.complete(holed(pd.DataFrame(values), 0.3))._table.latent.members) == 1


def test_a_rows_fills_do_not_depend_on_the_row_before_it():
    rng = np.random.default_rng(0)
    whole = animals()
    holed = whole.mask(rng.random(whole.shape) < 0.3)
    imputer = matfill.Imputer().fit(holed)
    together = imputer.transform(holed)
    alone = pd.concat([imputer.transform(holed[at : at + 1]) for at in range(60)])
    pd.testing.assert_frame_equal(alone, together[:60], rtol=1e-9)


def test_a_table_of_names_alone_is_refused_for_that():
    terms = pd.DataFrame({name: [f"{name} {at}" for at in range(40)] for name in ("name", "birthplace", "motto")})
    terms.iloc[3, 0] = terms.iloc[5, 1] = None
    with pytest.raises(InputError, match=r"no column can be fitted.*'birthplace'"):
        matfill.complete(terms)
