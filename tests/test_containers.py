import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from problems import long, table

import matfill

ROLES = {"row": "user", "col": "item", "value": "rating"}
DATA = table(40, 12)[0]
DATA[0, 0] = 0
CELLS = np.nonzero(~np.isnan(DATA))
LONG = long(DATA)
WIDE = LONG.pivot(index="user", columns="item", values="rating")
SPARSE = scipy.sparse.coo_array((DATA[CELLS], CELLS), DATA.shape)


@pytest.fixture(scope="module")
def model():
    return matfill.complete(DATA)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (DATA.tolist(), {}),
        (np.asfortranarray(DATA), {}),
        (np.ma.array(np.nan_to_num(DATA, nan=99), mask=np.isnan(DATA)), {}),
        (SPARSE, {}),
        (SPARSE.tocsc(), {}),
        (scipy.sparse.csr_matrix(SPARSE), {}),
        (pd.DataFrame(DATA), {}),
        (WIDE, {}),
        (WIDE.astype("Float64"), {}),
        (WIDE.astype(object), {}),
        (WIDE.reset_index(), {}),
        (pl.from_pandas(WIDE.reset_index()), {}),
        (LONG, ROLES),
        (LONG.sample(frac=1, random_state=0), ROLES),
        (LONG.astype({"user": "category", "item": object}), ROLES),
        (LONG.set_index(["user", "item"]), ROLES),
        (pl.from_pandas(LONG), ROLES),
        (pl.from_pandas(LONG).lazy(), ROLES),
        (pa.Table.from_pandas(LONG), ROLES),
        (matfill.Observations(LONG.user, LONG.item, LONG.rating), {}),
        (matfill.Observations(*(pl.from_pandas(LONG)[name] for name in LONG)), {}),
        (matfill.Observations(CELLS[0] * 10**9 - 5, CELLS[1], DATA[CELLS], np.full(len(LONG), 7)), {}),
        (matfill.Observations.from_positions(*CELLS, DATA[CELLS], DATA.shape), {}),
    ],
)
def test_any_container_gives_the_same_model(model, data, options):
    np.testing.assert_array_equal(matfill.complete(data, **options).to_dense(), model.to_dense())


def test_a_wide_frame_keeps_its_order(model):
    shuffled = WIDE.sample(frac=1, random_state=0).iloc[:, ::-1]
    frame = matfill.complete(shuffled).to_frame()
    assert frame.index.equals(shuffled.index)
    np.testing.assert_allclose(frame.loc[WIDE.index, WIDE.columns], model.to_dense(), atol=1e-12)


@pytest.mark.parametrize(
    "data", [DATA, DATA.astype(np.float32), np.ma.masked_invalid(DATA), SPARSE.tocsr(), pd.DataFrame(DATA)], ids=type
)
def test_fill_keeps_the_container_and_the_given_values(model, data):
    filled = model.fill(data)
    dense = filled.toarray() if scipy.sparse.issparse(filled) else np.asarray(filled)
    assert type(filled) is type(data)
    np.testing.assert_array_equal(dense[CELLS], DATA[CELLS].astype(dense.dtype))
    np.testing.assert_allclose(dense[np.isnan(DATA)], model.to_dense()[np.isnan(DATA)], rtol=1e-6)
    assert np.isnan(DATA).any()


@pytest.mark.parametrize("container", [lambda frame: frame, pl.from_pandas])
def test_fill_aligns_frames_by_label(container):
    model = matfill.complete(LONG, **ROLES)
    part = WIDE.iloc[::-3, [5, 2, 9]]
    filled = model.fill(container(part.reset_index().assign(note="x")))
    filled = (filled.to_pandas() if isinstance(filled, pl.DataFrame) else filled).set_index("user")
    assert list(filled.note.unique()) == ["x"]
    np.testing.assert_allclose(filled[part.columns], part.fillna(model.to_frame()))

    lines = pd.DataFrame({"item": ["c0001", "c0002"], "user": ["r0003", "r0003"], "rating": [np.nan, 9.0]})
    assert list(model.fill(container(lines))["rating"]) == [model.predict("r0003", "c0001")[0], 9.0]


def test_an_arrow_table_whose_index_is_not_last_keeps_its_columns():
    given = pa.Table.from_pandas(WIDE.iloc[:, :-1]).append_column("last", pa.array(WIDE.iloc[:, -1]))
    filled = matfill.complete(given).fill(given)
    assert filled.schema.equals(given.schema, check_metadata=True)
    assert filled["user"].equals(given["user"])
    np.testing.assert_array_equal(filled["last"], matfill.complete(WIDE).fill(WIDE).iloc[:, -1])


def test_free_text_passes_through_and_its_holes_are_reported(model):
    frame = WIDE.assign(remark=[None, *(f"remark {at}" for at in range(1, len(WIDE)))])
    with pytest.warns(matfill.MatfillWarning, match="'remark'"):
        np.testing.assert_array_equal(matfill.complete(frame).to_dense(), model.to_dense())


def test_holes_in_a_long_frame_keep_their_ids():
    observations = matfill.Observations(["a", "b", "c"], ["x", "x", "y"], [1, 2, None])
    assert (observations.shape, len(observations)) == ((3, 2), 2)


def test_unseen_ids_get_one_warning_and_the_prior():
    model = matfill.complete(LONG, **ROLES)
    with pytest.warns(matfill.MatfillWarning, match="2 row ids and 1 column id") as caught:
        values = model.predict(["new", "newer", "new", "r0001"], ["c0001", "c0001", "other", "c0001"])
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert values[0] == values[1] == pytest.approx(np.nanmean(DATA[:, 1]), abs=0.5)


def with_cell(frame, value):
    frame = frame.astype(object if isinstance(value, str) else float)
    frame.iloc[3, 2] = value
    return frame


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: matfill.complete(with_cell(WIDE, np.inf)), "row 'r0003', column 'c0002': inf is infinite"),
        (lambda: matfill.complete(with_cell(WIDE, "abc")), "row 'r0003', column 'c0002': 'abc' is not a number"),
        (lambda: matfill.complete(with_cell(WIDE, -np.inf).to_numpy()), "row 3, column 2 is infinite"),
        (lambda: matfill.complete(with_cell(WIDE, "abc").to_numpy()), "'abc' at row 3, column 2 is not a number"),
        (lambda: matfill.complete(DATA * 1j), "real numbers"),
        (lambda: matfill.complete(DATA * np.nan), "no entries"),
        (lambda: matfill.complete(LONG[:0], **ROLES), "no entries"),
        (lambda: matfill.complete(DATA[None]), "two-dimensional"),
        (lambda: matfill.complete([[1, 2], [3]]), "differ in length"),
        (lambda: matfill.complete("ratings.csv"), "matfill.read"),
        (lambda: matfill.complete(LONG), "looks long.*row='user', col='item', value='rating'"),
        (lambda: matfill.complete(LONG.sample(frac=0.9, random_state=0)), "looks long"),
        (lambda: matfill.complete(pd.DataFrame({"u": CELLS[0], "i": CELLS[1], "r": DATA[CELLS]})), "looks long"),
        (lambda: matfill.complete(LONG, row="who", col="item", value="rating"), "'who', but the columns are 'user'"),
        (lambda: matfill.complete(pd.concat([WIDE, WIDE[:1]])), "more than one row has the id 'r0000'"),
        (lambda: matfill.Observations([1, 2], [1], [1, 2]), "rows 2, cols 1, values 2"),
        (lambda: matfill.Observations(["a", None], [1, 2], [1, 2]), "row id of entry 1 is missing"),
        (lambda: matfill.Observations([1, 2], [1, 2], [1, 2], [1, -1]), "weight -1.0 at row 2, column 2"),
        (lambda: matfill.complete(DATA * 1e-200), "is below 1e-140"),
        (
            lambda: matfill.complete(DATA * np.r_[1e-200, np.ones(11)]),
            "column 0 is below 1e-140, like its whole column",
        ),
        (lambda: matfill.complete(LONG, weights=np.r_[1e300, np.ones(len(LONG) - 1)], **ROLES), "times the median"),
        (lambda: matfill.Observations.from_positions([0, 5], [0, 0], [1, 2], (5, 5)), "entry 1 has row position 5"),
    ],
)
def test_bad_data(call, message):
    with pytest.raises(matfill.InputError, match=message):
        call()


def test_bad_questions(model):
    for call, message in [
        (lambda: model.predict(["1"], [1]), "row ids are numbers, such as 0, but '1' is not"),
        (lambda: model.predict([1, "1"], [1, 1]), "'1' is not"),
        (lambda: model.predict([1, 2], [1, 2, 3]), "2 rows and 3 columns"),
        (lambda: model.interval(1, 1, level=90), "between 0 and 1"),
        (lambda: model.fill(DATA[:5]), "model's shape"),
        (lambda: model.fill(WIDE), "none of the frame's columns"),
    ]:
        with pytest.raises(matfill.InputError, match=message):
            call()
