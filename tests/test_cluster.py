"""Fits on a real cluster of worker processes on the loopback interface, and checkpoints."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from problems import hole_error, long, rms, table

import matfill
from matfill.engine.cpu import row_solves, simd
from matfill.engine.dask import shards

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")

DATA, TRUTH = table(400, 60)
FRAME = long(DATA).sample(frac=1, random_state=0, ignore_index=True)
KILLED = """
import os, signal, sys, distributed, matfill
folder, checkpoint, *address = sys.argv[1:]
options = {"client": distributed.Client(*address), "row": "user", "col": "item", "value": "rating"} if address else {}
die = lambda message, _: message.startswith("sweep 8,") and os.kill(os.getpid(), signal.SIGKILL)
matfill.complete(folder if address else matfill.read(folder), checkpoint=checkpoint, progress=die, **options)
"""
COLUMNS = {"row": "user", "col": "item", "value": "rating"}
LOCAL = matfill.complete(FRAME, **COLUMNS)


def spread(frame):
    return dask.dataframe.from_pandas(frame, npartitions=3)


def distance(model, other):
    return rms(model.to_frame() - other.to_frame())


def at_sweep(number, action):
    return lambda message, _: action() if message.startswith(f"sweep {number},") else None


def test_the_cluster_gives_the_local_model(client):
    features = pd.DataFrame({"x": TRUTH[:, 0]}, sorted(set(FRAME.user)))
    frame, options = FRAME.assign(weight=2.0), {**COLUMNS, "row_features": features, "weights": "weight"}
    model, local = matfill.complete(spread(frame), client=client, **options), matfill.complete(frame, **options)
    assert distance(model, local) < 1e-4
    assert model.info.entries == len(FRAME)
    np.testing.assert_allclose(model.interval("r0001", "c0002"), local.interval("r0001", "c0002"), atol=1e-3)
    with pytest.raises(matfill.InputError, match="which cells were seen"):
        model.recommend()
    pd.testing.assert_frame_equal(model.recommend(exclude=FRAME), local.recommend(), atol=1e-3)


@pytest.mark.parametrize("loss", ["auto", "logistic"])
def test_the_cluster_reweighs_entries_as_threads_do(client, loss):
    errors = FRAME.rating + 40 * (FRAME.index % 100 == 0)
    frame = FRAME.assign(rating=errors if loss == "auto" else FRAME.rating > 0)
    options = {**COLUMNS, "loss": loss, "solver": matfill.Variational(sweeps=10)}
    model, local = matfill.complete(spread(frame), client=client, **options), matfill.complete(frame, **options)
    assert distance(model, local) < 1e-3
    assert len(model.suspects) == len(local.suspects) >= (loss == "auto") * len(frame) // 100


def test_a_fit_leaves_nothing_on_the_workers(client):
    matfill.complete(spread(FRAME), client=client, **COLUMNS)
    deadline = time.monotonic() + 20
    while any(client.has_what().values()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(client.has_what().values())


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")
def test_the_command_reads_a_folder(client, cli):
    spread(FRAME).to_parquet(Path("folder").resolve(), compute_kwargs={"scheduler": "sync"})
    FRAME[:5].to_csv("pairs.csv", index=False)
    cli(
        "complete",
        "folder",
        "--scheduler",
        client.scheduler.address,
        "--save",
        "model",
        "--at",
        "pairs.csv",
        "-o",
        "o.csv",
    )
    np.testing.assert_allclose(
        pd.read_csv("o.csv").prediction, LOCAL.predict(FRAME.user[:5], FRAME.item[:5]), atol=1e-4
    )
    cli("complete", "folder", "--save", "local")
    assert distance(matfill.load("model"), LOCAL) < 1e-4
    assert distance(matfill.load("local"), LOCAL) == 0


def test_ids_may_be_the_index(client):
    assert distance(matfill.complete(spread(FRAME.set_index("user")), client=client, **COLUMNS), LOCAL) < 1e-4


def test_a_worker_with_other_source_is_refused(client, monkeypatch):
    monkeypatch.setattr(shards, "source_digest", lambda _: "another release")
    with pytest.raises(matfill.InputError, match="another version of matfill"):
        matfill.complete(spread(FRAME), client=client, **COLUMNS)


def test_a_client_with_other_vector_lanes_gets_the_same_model(client, monkeypatch):
    matfill.complete(spread(FRAME), client=client, **COLUMNS)  # compiles what the client needs, at its real width
    monkeypatch.setattr(simd, "LANES", 24 - simd.LANES)
    monkeypatch.setattr(row_solves, "LANES", simd.LANES)
    assert distance(matfill.complete(spread(FRAME), client=client, **COLUMNS), LOCAL) < 1e-4


def test_bad_input_is_named(client):
    with pytest.raises(matfill.InputError, match="infinite"):
        matfill.complete(spread(FRAME.assign(rating=np.inf)), client=client, **COLUMNS)
    with pytest.raises(matfill.InputError, match="takes a long table"):
        matfill.complete(spread(pd.DataFrame(DATA)), client=client)


@pytest.mark.parametrize("remote", [False, True])
def test_a_killed_fit_resumes_from_its_checkpoint(client, tmp_path, remote):
    data, path = spread(FRAME) if remote else FRAME, tmp_path / "checkpoint"
    options = {**COLUMNS, "checkpoint": path, "client": client if remote else None}
    FRAME.to_parquet(tmp_path / "data.parquet")
    arguments = [tmp_path / "data.parquet", path, *[client.scheduler.address] * remote]
    assert subprocess.run([sys.executable, "-c", KILLED, *arguments], check=False).returncode == -signal.SIGKILL
    with pytest.raises(matfill.InputError, match="not a checkpoint of these data"):
        matfill.complete(DATA + 1, checkpoint=path)
    model = matfill.complete(data, **options)
    assert "resumed from the checkpoint" in model.info.notes
    assert rms(model.to_frame().sort_index().sort_index(axis=1) - TRUTH) < 1.1 * hole_error(
        matfill.complete(DATA), DATA, TRUTH
    )
    assert not path.exists()


def test_a_killed_worker_changes_nothing(client):
    victim = min(client.run(os.getpid).values())
    progress = at_sweep(5, lambda: os.kill(victim, signal.SIGKILL))
    assert distance(matfill.complete(spread(FRAME), client=client, progress=progress, **COLUMNS), LOCAL) < 1e-4
    assert victim not in client.run(os.getpid).values()
