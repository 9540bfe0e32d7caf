"""The command that tests a completion for least nuclear norm."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import matfill
from matfill.cli import options
from matfill.cli.options import INPUT
from matfill.cli.terminal import tell, working
from matfill.errors import InputError, count

_NOT_OPTIMAL = 3  # the exit status. An error has 1, and a wrong use of the command 2


@click.command()
@click.argument("candidate", type=INPUT)
@click.argument("file", type=INPUT)
@click.option(
    "--tolerance", type=float, default=1e-6, show_default=True, help="The largest gap and residual to accept."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--threads", type=int, help="[default: all cores]")
@options.bases
@options.reading
def certify(candidate: Path, file: Path, tolerance: float, as_json: bool, threads: int | None, **given: Any) -> None:
    """Test whether CANDIDATE has the least nuclear norm of all matrices with FILE's entries, and is the only such.

    CANDIDATE is a saved model, or a matrix without holes that is laid out like FILE. The exit status is 0 if it is
    optimal, and 3 if that could not be shown.
    """
    from matfill.cli import files, fitting

    with working():
        matrix = _read_candidate(candidate, dict(given))
        reading, account = files.read_input(file, given)
        tell(account, as_json)
        structure = fitting.subspace(given, reading.observations)
        result = matfill.certify(
            matrix, reading.observations, structure=structure, tolerance=tolerance, threads=threads
        )
    fields = {name: _plain(value) for name, value in asdict(result).items() if name != "dual"}
    tell(json.dumps(fields, indent=2) if as_json else repr(result).strip("<>"))
    if not result.optimal:
        raise click.exceptions.Exit(_NOT_OPTIMAL)


def _plain(value: Any) -> Any:
    """JSON has neither NumPy's types nor NaN and infinity."""
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not abs(value) < float("inf") else value


def _read_candidate(path: Path, reading: dict[str, Any]) -> Any:
    import numpy as np
    import pandas as pd

    from matfill.archive import is_archive
    from matfill.cli import files
    from matfill.limits import require_memory
    from matfill.model.table_model import as_table

    if is_archive(path):
        return files.load_model(path)
    read = files.read_input(path, reading)[0]
    entries = read.observations.numbers_only("the nuclear norm")
    require_memory(24.0 * entries.shape[0] * entries.shape[1], f"the candidate in {path.name}", "Give a saved model")
    matrix = as_table(entries)[0]
    if holes := int(np.isnan(matrix).sum()):
        raise InputError(f"the candidate {path.name} has {count(holes, 'hole')}. It comes first, and the data second")
    return matrix if read.table is None else pd.DataFrame(matrix, *entries.ids)
