"""The commands that judge data or a fit: evaluate and diagnose."""

import warnings
from pathlib import Path
from typing import Any

import click

import matfill
from matfill.cli import options, recommending
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working


@click.command()
@click.argument("file", type=INPUT)
@click.option("--holdout", type=float, default=0.2, show_default=True, help="The share of the cells to hide.")
@click.option(
    "--split",
    type=click.Choice(["auto", "entry", "gap", "blackout", "block", "row", "col", "time"]),
    default="auto",
    help="Hide scattered cells, gaps or blackouts in time, the ends of rows, whole rows or columns, or the latest. "
    "[default: like the holes]",
)
@click.option("--time", metavar="COLUMN", help="The column of times, in a long table.")
@click.option("--recommender", is_flag=True, help="FILE has events; judge the lists of `matfill recommend`.")
@click.option("-n", type=click.IntRange(min=1), default=20, show_default=True, help="For events: the length of a list.")
@recommending.details
@click.option("--by-column", is_flag=True, help="Also print each column's error.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@options.report
@options.level
@options.reading
@options.fitting
def evaluate(file: Path, time: str | None, by_column: bool, as_json: bool, page: Path | None, **given: Any) -> None:
    """Hide some of FILE's entries, fill them, and show the error beside baselines.

    For games or races, use `matfill leaderboard FILE --evaluate`.
    """
    from matfill.cli import files, fitting
    from matfill.report.splits import entry_times

    files.check_destinations([file, *files.side_files(given)], [page])
    stated, of_events = given.pop("recommender"), given | {"time": time, "by_column": by_column}
    del given["n"]
    if any([stated, given.pop("counts"), given.pop("ratings")]):
        return recommending.evaluate_events(file, page, as_json, of_events)
    weights = given["weights"]
    try:
        reading, account = files.read_input(file, given)
    except matfill.InputError:
        if not recommending.holds_events(file, of_events):
            raise
        return recommending.evaluate_events(file, page, as_json, of_events)
    recommending.refuse_flags(("n",), "a file of values; for events, add --recommender")
    with working() as report:
        tell(account, as_json)
        entries = reading.observations
        keywords = fitting.fit_options(given | {"progress": report}, entries)
        if time:
            keywords["time"] = entry_times(entries, time, reading.table.sheet if reading.table else None, weights)
        result = matfill.write_report(entries, page, **keywords) if page else matfill.evaluate(entries, **keywords)
    tell(result.to_json() if as_json else f"\n{result}\n\nFitted {result.info}")
    if by_column and not as_json:
        tell(f"\n{files.printed(result.by_column.reset_index(names='column'))}")
    if page:
        tell(f"Wrote {page}.", as_json)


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
    from matfill.cli import files, fitting

    files.check_destinations([file, model_file, *files.side_files(given)], [plot])
    with working() as report:
        reading, account = files.read_input(file, given)
        tell(account, as_json)
        observations, keywords = reading.observations, fitting.fit_options(given, reading.observations)
        with warnings.catch_warnings(action="ignore", category=matfill.MatfillWarning):  # the diagnosis says it all
            model = files.load_model(model_file) if model_file else fitting.fit(observations, keywords, report)
        result = matfill.diagnose(observations, model, structure=keywords.get("structure"))
    if plot:
        result.plot(plot)
    tell(result.to_json() if as_json else f"\n{result}")
    if plot:
        tell(f"Wrote {plot}.", as_json)
