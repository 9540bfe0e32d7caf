"""`Imputer` on frames with labels and dates."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from test_tables import DATA, TRUTH, animals, error, holed

import matfill

NEW = holed(animals(12, seed=5), 0.3)


@pytest.fixture(scope="module", params=[None, 3], ids=["mixtures", "factors"])
def imputer(request):
    return matfill.Imputer(rank=request.param).fit(DATA)


def test_frames_keep_their_dtypes_and_any_index(imputer):
    filled, index = imputer.transform(DATA), pd.MultiIndex.from_tuples([("a", 1)] * len(DATA))
    pd.testing.assert_frame_equal(filled.mask(DATA.isna()), DATA)
    assert max(error(filled, name) for name in ("kind", "kg", "born")) < 0.3
    pd.testing.assert_frame_equal(imputer.transform(DATA.set_axis(index)), filled.set_axis(index))


def test_rows_one_at_a_time_are_as_all_at_once(imputer):
    single = pd.concat([imputer.transform(NEW[at : at + 1]) for at in range(len(NEW))])
    pd.testing.assert_frame_equal(single, imputer.transform(NEW))


def test_dates_in_a_zone_get_whole_days_of_that_zone():
    data = DATA[["kg", "born"]].assign(born=DATA.born.dt.tz_localize("Asia/Tokyo"))
    born = matfill.Imputer().fit(data).transform(data[data.born.isna()]).born
    assert (born == born.dt.normalize()).all()


def test_an_unseen_label_stays_and_says_nothing(imputer):
    strange, blank = (imputer.transform(NEW.assign(kind=label)) for label in ("cow", None))
    assert (strange.kind == "cow").all()
    pd.testing.assert_frame_equal(strange.drop(columns="kind"), blank.drop(columns="kind"))


@pytest.mark.parametrize("name", ["kind", "kg", "heavy", "size", "born"])
def test_a_column_of_nothing_but_nan(imputer, name):
    filled = imputer.transform(TRUTH.assign(**{name: np.nan}))
    assert error(filled.astype({name: TRUTH[name].dtype}), name) < 0.3


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, pa.table])
def test_identifiers_pass_through_and_indicators_mark_the_holes(container):
    data = DATA[["kind", "kg"]].assign(name=[f"no {at}" for at in DATA.index], cm=TRUTH.cm)[
        ["name", "kind", "kg", "cm"]
    ]
    imputer, given = matfill.Imputer(add_indicator=True), container(data)
    filled = imputer.fit_transform(given)
    assert type(filled) is type(given)
    filled = filled if isinstance(filled, pd.DataFrame) else filled.to_pandas()
    assert list(filled) == list(imputer.get_feature_names_out()) == [*data, *("missingindicator_" + data.columns[1:3])]
    assert list(filled.name) == list(data.name)
    assert list(filled.missingindicator_kg) == list(data.kg.isna())
    assert max(error(filled, "kind"), error(filled, "kg")) < 0.2


def test_booleans_beside_numbers_stay_booleans():
    filled = matfill.Imputer().fit_transform(DATA[["kg", "cm", "heavy"]])
    assert filled.heavy.dtype == "boolean"
    assert error(filled, "heavy") < 0.25


def test_numbers_that_stand_for_labels_in_an_array():
    truth = np.column_stack([TRUTH.kg, TRUTH.kind.map({"cat": 50, "dog": 10, "pig": 20})])
    data = np.where(DATA.kind.isna().to_numpy()[:, None] & [False, True], np.nan, truth)
    imputer = matfill.Imputer(types={1: "category"}).fit(data)
    assert np.mean((imputer.transform(data) == truth)[np.isnan(data)]) > 0.85
    assert set(imputer.sample(data, 2)[..., 1].ravel()) == {10, 20, 50}
    assert imputer.transform([[np.nan, 50]])[0, 0] == pytest.approx(20, abs=3)
    assert imputer.transform([[np.nan, 7]])[0, 1] == 7


def test_samples_differ_only_in_the_holes(imputer):
    first, second = imputer.sample(DATA, 2)
    pd.testing.assert_frame_equal(first.mask(DATA.isna()), DATA)
    assert (first.kg != second.kg)[DATA.kg.isna()].mean() > 0.8
    assert error(first, "kg") < 0.3


def test_clones_and_pickles_answer_alike(imputer):
    for other in clone(imputer).fit(DATA), pickle.loads(pickle.dumps(imputer)):
        pd.testing.assert_frame_equal(other.transform(NEW), imputer.transform(NEW))


@pytest.mark.parametrize(("output", "container"), [("pandas", pd.DataFrame), ("polars", pl.from_pandas)])
def test_in_a_pipeline(output, container):
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["kind"]), remainder="passthrough")
    pipeline = make_pipeline(matfill.Imputer(add_indicator=True), encoder, Ridge()).set_output(transform=output)
    data = container(DATA[["kind", "cm", "heavy"]])
    assert pipeline.fit(data, TRUTH.kg).score(data, TRUTH.kg) > 0.85


def test_an_array_is_refused_after_a_frame_with_labels(imputer):
    with pytest.raises(matfill.InputError, match="needs a frame"):
        imputer.transform(np.zeros((2, 7)))
