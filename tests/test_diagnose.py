import json

import numpy as np
import pandas as pd
import pytest
from problems import exact, planted, table

import matfill


def problems(diagnosis):
    assert all(finding.advice for finding in diagnosis.findings if finding.problem)
    return {finding.check for finding in diagnosis.findings if finding.problem}


@pytest.mark.parametrize("rank", [1, 3])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_healthy_table(rank, noise):
    diagnosis = matfill.diagnose(table(rank=rank, noise=noise)[0])
    assert (diagnosis.ok, diagnosis.rank, diagnosis.freedom) == (True, rank, rank * (150 - rank))
    assert min(diagnosis.singular_values) > diagnosis.noise_edge


@pytest.mark.parametrize("seen", [1, 0.6])
@pytest.mark.parametrize("shape", [(3, 4), (40, 30)])
def test_one_nonzero_entry_is_maximally_coherent(shape, seen):
    data = table(*shape, seen=seen)[0] * 0
    data[0, 3] = 7
    diagnosis = matfill.diagnose(data)
    assert diagnosis.coherence == pytest.approx(diagnosis.max_coherence) == max(shape)
    assert (diagnosis.heavy_rows, diagnosis.heavy_cols) == ([0], [3])
    assert "maximally coherent" in str(diagnosis)


def test_a_row_that_holds_a_component():
    data, truth = exact(80, 2, 8, 1)
    truth[7] += np.random.default_rng(0).normal(size=80) / 10
    data = data * 0 + truth
    assert matfill.diagnose(data, matfill.complete_nuclear(data)).heavy_rows == [7]


def test_disconnected_blocks_and_sparse_lines():
    data, _ = table(100, 60, seen=0.8)
    data[:60, 40:] = data[60:, :40] = data[5, 1:] = np.nan
    data[5, 0] = 1
    with pytest.warns(matfill.MatfillWarning, match="2 disconnected blocks"):
        model = matfill.complete(data)
    diagnosis = matfill.diagnose(data, model)
    assert [block[:2] for block in diagnosis.blocks] == [(60, 40), (40, 20)]
    assert diagnosis.sparse_rows == [5]
    assert problems(diagnosis) == {"blocks", "sparse rows or columns"}


def test_too_few_entries():
    data, _ = exact(40, 5, 0.9, 1)
    with pytest.warns(matfill.MatfillWarning, match="cannot determine"):
        matfill.complete(data, rank=5)
    assert matfill.diagnose(data, rank=5).oversampling < 1
    assert "entries" in problems(matfill.diagnose(data, rank=5))


def test_pure_noise():
    diagnosis = matfill.diagnose(table(rank=0)[0])
    assert problems(diagnosis) == {"held-out error", "spectrum"}
    assert repr(diagnosis).startswith("The fills are no better than the column's mean.")


@pytest.mark.parametrize(("name", "seen", "freedom"), [("subspace", 0.08, 28), ("skew", 0.5, 77)])
def test_a_structure_lowers_what_is_needed(name, seen, freedom):
    structure, data, _ = planted(name, 2, seen)
    diagnosis = matfill.diagnose(data, structure=structure)
    assert (diagnosis.ok, diagnosis.freedom) == (True, freedom)


def test_a_narrow_table_is_not_asked_for_more_entries_than_it_has_cells():
    with pytest.warns(matfill.MatfillWarning):
        diagnosis = matfill.diagnose(pd.read_csv(matfill.example("penguins")).dropna(subset="body_mass_g"))
    assert diagnosis.ok


def walks(steps=300):
    rng = np.random.default_rng(0)
    values = np.cumsum(rng.normal(size=(steps, 4)), axis=0)
    frame = pd.DataFrame(values, pd.date_range("2030-01-01", periods=steps), list("abcd"))
    return frame.mask(rng.random(frame.shape) < 0.3)


@pytest.mark.parametrize("turned", [False, True])
def test_times_without_any_value_are_no_problem_for_series(turned):
    frame = walks()
    frame.iloc[100:103] = np.nan
    diagnosis = matfill.diagnose(frame.T if turned else frame)
    assert problems(diagnosis) <= {"held-out error"}
    assert "interpolation" in diagnosis.verdict
    assert diagnosis.entries == frame.count().sum() == diagnosis.counts[0].sum()
    assert tuple(map(len, diagnosis.counts)) == diagnosis.shape


def test_a_long_blackout_and_a_short_series(cli, tmp_path):
    frame = walks()
    frame.iloc[100:200] = frame.iloc[4:, 3] = np.nan
    frame.rename_axis("day").to_csv("series.csv")
    result = json.loads(cli("diagnose", "series.csv", "--json", "--plot", "d.png").stdout)
    assert {each["check"] for each in result["findings"] if each["problem"]} >= {"holes", "short series"}
    assert result["sparse_cols"] == ["d"]


def test_popular_columns_among_rare_ones_are_not_blamed():
    data = table(300, 1500, rank=2, noise=1.5, seen=1)[0]
    data[np.random.default_rng(1).random(data.shape) > np.where(np.arange(1500) < 40, 0.25, 0.005)] = np.nan
    assert not problems(matfill.diagnose(data)) & {"leverage", "spectrum"}


def test_command(cli, tmp_path):
    data, _ = table()
    data[4] = np.nan
    np.save("m.npy", data)
    result = json.loads(cli("diagnose", "m.npy", "--json", "--plot", "d.png").stdout)
    assert (result["ok"], result["rank"], result["sparse_rows"]) == (False, 3, [4])
    assert (tmp_path / "d.png").read_bytes().startswith(b"\x89PNG")
    cli("complete", "m.npy", "--save", "model", "--rank", 2)
    assert "fewer entries than the rank, 2, in 1 row (4)" in cli("diagnose", "m.npy", "--model", "model").stdout
