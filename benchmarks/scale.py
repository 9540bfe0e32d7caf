"""From a Parquet file to a saved model, by the command, as a whole process."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

import matfill
from benchmarks import cases

# A child's own peak, since the one that Linux reports to its parent starts from the parent's.
COMMAND = """
import atexit, pathlib, matfill.cli.main
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
matfill.cli.main.run()
"""
SETTINGS = ["--quick"], [], ["--max-rank", "30"], ["--threads", "1"]


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1)
@click.option("--runs", default=2, show_default=True, help="Of each setting. The least time and the most memory count.")
def scale(names, runs):
    """Seconds, peak memory (on Linux) and RMSE of `matfill complete FILE --save MODEL`."""
    for name in names or ["ratings-1m"]:
        with tempfile.TemporaryDirectory() as folder:
            case, data, saved = cases.load(name), Path(folder, "train.parquet"), Path(folder, "model")
            case.train.to_parquet(data)
            print(f"{Path(name).name}: {len(case.train):,} entries")
            for flags in SETTINGS:
                seconds, peaks = [], []
                for _ in range(runs):
                    started = time.perf_counter()
                    said = subprocess.check_output(
                        [sys.executable, "-c", COMMAND, "complete", data, "--save", saved, *flags]
                    )
                    seconds.append(time.perf_counter() - started)
                    peaks.append(1024 * int(said.split()[-1]))
                model = matfill.load(saved)
                rmse = case.rmse(model.predict(case.test.row, case.test.col))
                found = f"RMSE {rmse:.4f} {min(seconds):7.1f} s {max(peaks) / 1e9:5.2f} GB"
                print(
                    f"  {' '.join(flags) or 'default':16}{found}  rank {model.rank}, {model.info.iterations} sweeps",
                    flush=True,
                )
