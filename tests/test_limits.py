"""A container's quotas bound the default threads and the memory."""

import time

import pytest

import matfill
from matfill import limits
from matfill.engine.workers import Workers


@pytest.fixture
def cgroup(tmp_path, monkeypatch):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    monkeypatch.setattr(limits, "_CGROUP", tmp_path)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    for name in "_cpu_quota", "_memory":
        monkeypatch.setattr(limits, name, getattr(limits, name).__wrapped__)
    return write


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_default_threads_keep_to_the_quota(cgroup, files, threads):
    cgroup(files)
    assert Workers().threads == threads


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_memory_keeps_to_the_quota(cgroup, name):
    cgroup({name: "1000000000"})
    limits.require_memory(0.9e9, "a table")
    with pytest.raises(matfill.InputError, match="has 1 GB"):
        limits.require_memory(1.1e9, "a table")


@pytest.mark.parametrize("failing", [0, 1, 7])
def test_an_error_in_any_thread_reaches_the_caller_and_ends_the_others_work(failing):
    started = []

    def task(item):
        started.append(item)
        if item == failing:
            raise ZeroDivisionError
        time.sleep(0.001)

    with Workers(4) as workers:
        assert workers.map(abs, range(-100, 0)) == list(range(100, 0, -1))
        with pytest.raises(ZeroDivisionError):
            workers.map(task, range(10_000))
    assert len(started) < 10_000
