import numpy as np
import pandas as pd
import pytest

from matfill.experiments import paper


def test_gradient_descent_agrees_with_an_independent_run_of_figure_1a():
    errors = [paper.noisy_trial(20, 0.02, trial)["gradient descent"] for trial in range(3)]
    assert np.mean(np.log10(errors)) == pytest.approx(-2.10, abs=0.25)


def test_reproduce_writes_a_table_and_a_plot(cli, tmp_path):
    cli("reproduce", "figure-1b", "--quick", "-o", "out")
    trials = pd.read_csv(tmp_path / "out/figure-1b.csv")
    recovered = (trials.squared_relative_error < 1e-6).groupby(trials.method).mean()
    assert recovered["matfill"] > recovered["gradient descent"] > 0
    assert (tmp_path / "out/figure-1b.png").read_bytes().startswith(b"\x89PNG")
