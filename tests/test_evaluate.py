import numpy as np
import pytest
from problems import table

import matfill
from matfill.report.splits import held_out


def test_error_is_near_the_noise_and_below_the_baselines():
    result = matfill.evaluate(table(300, 40)[0])
    assert 0.3 < result.rmse < 0.38
    assert result.to_frame().rmse.idxmin() == "matfill"
    assert result.coverage == pytest.approx(0.9, abs=0.03)


def test_repeated_and_mirrored_cells_stay_together():
    rng = np.random.default_rng(0)
    rows, cols = rng.integers(20, size=(2, 2000))
    held = held_out(matfill.Observations(rows, cols, rng.normal(size=2000)), "entry", 0.2, None, rng)[0]
    inside, outside = (set(map(frozenset, zip(rows[mask], cols[mask], strict=True))) for mask in (held, ~held))
    assert not inside & outside
    assert len(inside) == round(0.2 * len(inside | outside))


def test_too_little_data():
    with pytest.raises(matfill.InputError, match="too few"):
        matfill.evaluate([[1.0, 2.0]])


@pytest.mark.parametrize("ends", ["of columns", "of rows"])
def test_every_column_of_a_table_that_has_holes_is_scored(ends):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 16)) + 0.3 * rng.normal(size=(300, 16))
    data[slice(150, None) if ends == "of columns" else slice(None, None, 2), 12:] = np.nan
    data[rng.random(300) < 0.1, 3] = np.nan
    scored = matfill.evaluate(data).by_column
    assert list(scored.index) == [3, 12, 13, 14, 15]
    assert (scored.held_out >= 25).all()
    assert (scored.error < scored.baseline).all()
