import numpy as np
import pandas as pd
import pytest

from matfill.errors import InputError
from matfill.tables.pooling import pool

ESTIMATES, VARIANCES = [1.2, 0.9, 1.5, 1.1, 1.4], [0.09, 0.11, 0.08, 0.1, 0.12]


@pytest.mark.parametrize(
    ("df", "freedom", "lost", "high"),
    [(None, 24.245545638, 0.449766326987, 2.06649947838), (22, 8.03559637656, 0.513795552138, 2.16557580604)],
)
def test_figures_equal_those_of_mice(df, freedom, lost, high):
    """From pool.scalar(Q, U, n, k = 3) in mice 3.19.0, with n = Inf and 25, and from qt."""
    pooled = pool(ESTIMATES, VARIANCES, df)
    found = pooled.estimate, pooled.deviation**2, pooled.df, pooled.missing_information, pooled.low, pooled.high
    assert found == pytest.approx((1.22, 0.1684, freedom, lost, 2.44 - high, high), rel=1e-8)
    assert {type(each) for each in found} == {float}


def test_tables_that_agree():
    assert pool([0.1] * 3, [4] * 3, level=0.9).high == pytest.approx(0.1 + 2 * 1.644853627)
    small = pool([1, 1, 1], [0.1] * 3, df=22)
    assert (small.df, small.missing_information) == pytest.approx((20.24, 0.0860585197935))  # as in mice
    certain = pool([3, 3], [0, 0])
    assert (certain.low, certain.high, certain.missing_information) == (3, 3, 0)
    unknown = pool([1, 2], [0, 0], df=10)
    assert (unknown.low, unknown.high, unknown.missing_information) == (-np.inf, np.inf, 1)


def test_vectors_are_pooled_one_by_one_and_series_by_label():
    estimates, variances = pd.DataFrame({"b": ESTIMATES, "<a>": 7.0}), pd.DataFrame({"<a>": 1.0, "b": VARIANCES})
    alone = pool(ESTIMATES, VARIANCES, 22)
    for given in variances, (row for _, row in variances.iterrows()):
        pooled = pool([row for _, row in estimates.iterrows()], given, 22)
        assert pooled.deviation.to_dict() == pytest.approx({"b": alone.deviation, "<a>": 1})
        assert pooled.to_frame().loc["b"].tolist() == pytest.approx(alone.to_frame().loc[0].tolist())
    assert "&lt;a&gt;" in pooled._repr_html_()
    assert repr(alone).split()[-6:] == ["1.22", "0.4104", "0.2744", "2.166", "0.5138", "8.036"]
    np.testing.assert_allclose(pool(estimates.to_numpy(), variances[["b", "<a>"]].to_numpy(), 22).low, pooled.low)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1], [1]), {}, "at least 2"),
        (([], []), {}, "at least 2"),
        ((1.0, 1.0), {}, "for each completed table"),
        (([1, 2], [1, 2, 3]), {}, "one variance"),
        (([[1, 2], [3]], [1, 2]), {}, "same length"),
        (([[1, 2], [3, 4]], [np.eye(2)] * 2), {}, "pass the diagonal"),
        (([1, np.nan], [1, 1]), {}, "table 1 has nan"),
        (([1, 2], [1, -1]), {}, "squared standard errors"),
        (([pd.Series({"a": 1}), pd.Series({"b": 1})], [[1], [1]]), {}, "labels 'a', 'b'"),
        (([1, 2], [1, 1]), {"df": 0}, "`df=`"),
        (([1, 2], [1, 1]), {"level": 95}, "`level=`"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(InputError, match=message):
        pool(*arguments, **options)
