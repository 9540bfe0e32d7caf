from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from matfill.experiments import figure, notes, paper
from matfill.progress import silent


def test_gradient_descent_agrees_with_an_independent_run_of_figure_1a():
    errors = [paper.noisy_trial(20, 0.02, trial)["gradient descent"] for trial in range(3)]
    assert np.mean(np.log10(errors)) == pytest.approx(-2.10, abs=0.25)


def test_reproduce_writes_a_table_and_a_plot(cli, tmp_path):
    cli("reproduce", "figure-1b", "--quick", "-o", "out")
    trials = pd.read_csv(tmp_path / "out/figure-1b.csv")
    recovered = (trials.squared_relative_error < 1e-6).groupby(trials.method).mean()
    assert recovered["matfill"] > recovered["gradient descent"] > 0
    assert (tmp_path / "out/figure-1b.png").read_bytes().startswith(b"\x89PNG")


def test_the_nonconvex_solver_needs_fewer_entries():
    convex, nonconvex = notes.phase_trial(8, 0.42, 0).values()
    assert nonconvex < 1e-8 < 1e-2 < convex
    assert max(notes.phase_trial(8, 0.8, 0).values()) < 1e-8


def test_the_feasible_line_enters_the_ball_only_in_the_coherent_example(cli, tmp_path):
    cli("reproduce", "nuclear-ball", "-o", "out", "--jobs", 1)
    norms = pd.read_csv(tmp_path / "out/nuclear-ball.csv").query("method == 'nuclear norm'").set_index("hidden")
    assert norms.groupby("example").value.idxmin().to_dict() == {"all ones": 1, "coherent": 2.25}


def test_figure_2_tells_the_solver_from_the_structure(tmp_path):
    skew = next(each for each in paper.FIGURES if each.name == "figure-2")
    few = replace(skew, grid=[{"rank": [4], "p": [0.04], "trial": [0]}, {"rank": [4], "p": [0.075], "trial": range(4)}])
    figure.reproduce([few], tmp_path, False, 1, silent)
    trials = pd.read_csv(tmp_path / "figure-2.csv")
    recovered = (trials.squared_relative_error < 1e-6).groupby(trials.method).sum()
    assert recovered["Gauss-Newton, rectangular"] == recovered["Gauss-Newton, skew"] == 5
    assert 5 > recovered["gradient descent, skew"] > recovered["gradient descent, rectangular"]
