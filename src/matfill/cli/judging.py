"""The commands that judge data or a fit: evaluate and diagnose."""

import warnings
from pathlib import Path
from typing import Any

import click

import matfill
from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working


@click.command()
@click.argument("file", type=INPUT)
@click.option("--holdout", type=float, default=0.2, show_default=True, help="The share of the cells to hide.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@options.level
@options.reading
@options.fitting
def evaluate(file: Path, holdout: float, as_json: bool, level: float, **given: Any) -> None:
    """Hide some of FILE's entries, fill them, and show the error beside baselines."""
    from matfill.cli import files

    with working() as report:
        reading, account = files.read_input(file, given)
        tell(account, as_json)
        keywords = files.fit_options(given, reading.observations)
        result = matfill.evaluate(reading.observations, holdout=holdout, level=level, progress=report, **keywords)
    tell(result.to_json() if as_json else f"Fitted {result.info}\n\n{result}")


@click.command()
@click.argument("file", type=INPUT)
@click.option("--model", "model_file", type=INPUT, help="A saved model of FILE. [default: fit one]")
@click.option(
    "--plot", type=OUTPUT, metavar="PICTURE", help="Draw counts, leverage and spectrum in this PNG, SVG or PDF."
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@options.reading
@options.fitting
def diagnose(file: Path, model_file: Path | None, plot: Path | None, as_json: bool, **given: Any) -> None:
    """Say whether FILE's entries can determine the matrix, and what would help."""
    from matfill.cli import files

    files.check_destinations([file, model_file, *files.side_files(given)], [plot])
    with working() as report:
        reading, account = files.read_input(file, given)
        tell(account, as_json)
        observations, structure = reading.observations, files.chosen_structure(dict(given), reading.observations)
        with warnings.catch_warnings(action="ignore", category=matfill.MatfillWarning):  # the diagnosis says it all
            model = matfill.load(model_file) if model_file else files.fit(observations, given, report)
        result = matfill.diagnose(observations, model, structure=structure)
    tell(result.to_json() if as_json else f"\n{result}")
    if plot:
        result.plot(plot)
        tell(f"Wrote {plot}.", as_json)
