"""Replacing cells of delimited text, against putting the text together anew."""

import numpy as np
import pyarrow as pa
import pytest

from matfill.io import cell_places


@pytest.mark.parametrize("separator", [",", "\t", "::", "\u00a6"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("ended", [True, False])
def test_only_the_named_cells_change(monkeypatch, separator, end, ended):
    monkeypatch.setattr(cell_places, "_BYTES", 7)
    monkeypatch.setattr(cell_places, "_CELLS", 3)
    rng = np.random.default_rng(0)
    spellings = np.array(["", "1.5", "Zoë", '5" disk', '""', f'"a{separator}b"', f'"a{end}""b"""'], object)
    cells = rng.choice(spellings, (30, 3))

    def text():
        return end.join(map(separator.join, cells)) + end * ended

    places = cell_places.CellPlaces(text().encode(), separator)
    assert list(places.widths[:30]) == [3] * 30
    assert places.line(29) == 30 + sum(end in cell for cell in cells[:29].ravel())
    columns, records = np.nonzero((rng.random((3, 30)) < 0.4) | np.isin(np.arange(30), [0, 29]))
    cells[records, columns] = words = [f"é{at}" for at in range(len(records))]
    assert "".join(places.replaced(records, columns, pa.array(words, pa.large_string()))) == text()


def test_between_spaces_a_word_is_aligned_as_the_old_cell_was():
    places = cell_places.CellPlaces(b'  NA  "a b"    NA \n1 c ?\n', " ")
    words = pa.array(["1", "2.5", "10.25"], pa.large_string())
    assert (
        "".join(places.replaced(np.array([0, 0, 1]), np.array([0, 2, 2]), words)) == '   1  "a b"   2.5 \n1 c 10.25\n'
    )
