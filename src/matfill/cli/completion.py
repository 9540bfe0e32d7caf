"""The commands that fill a matrix: complete, predict and demo."""

from pathlib import Path
from typing import Any

import click

import matfill
from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working
from matfill.errors import InputError, count

_TABLE = "CSV, TSV, their .gz, Parquet or xlsx, by its name. [default: standard output]"


@click.command()
@click.argument("file", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, help=f"Where the result goes: {_TABLE}")
@click.option("--at", type=INPUT, metavar="PAIRS", help="A file of row and column ids to predict.")
@click.option("--save", type=OUTPUT, metavar="MODEL", help="Keep the model in this file.")
@options.level
@options.reading
@options.fitting
def complete(file: Path, output: Path | None, at: Path | None, save: Path | None, level: float, **given: Any) -> None:
    """Fill the holes of FILE, or predict the cells listed in --at.

    A wide FILE comes back whole, with its order, ids, text and given values. With --at, the result
    has the two ids, prediction, low and high.
    """
    from matfill.cli import files
    from matfill.data.layout import Long
    from matfill.data.pairs import read_pairs
    from matfill.data.write import check_format

    files.check_destinations([file, at, *files.side_files(given)], [output, save])
    wanted = bool(output or at or not save)
    aside = wanted and not output
    with working() as report:
        report("reading", None)
        reading, account = files.read_input(file, given)
        tell(account, aside)
        observations, long = reading.observations, isinstance(reading.table, Long)
        if wanted and long and not at and len(observations) == len(reading.table.sheet if reading.table else ()):
            raise InputError(
                "a long file has no holes to fill: list the cells you want with `at=`, or keep the model with `save=`"
            )
        if output:
            check_format(output, matrix=not at and not long)
        pairs = at and read_pairs(at, observations.ids, observations.names)
        model = files.fit(observations, given, report)
        report("writing", None)
        table = (
            files.predictions(pairs, model, level) if pairs else files.filled_table(reading, model) if wanted else None
        )
    if at and pairs:
        tell(f"Read {at.name}: {pairs.description}.", aside)
    tell(files.summary(model), aside)
    files.write_all((table, output) if table else None, (model, save) if save else None)
    for path in filter(None, (output, save)):
        tell(f"Wrote {path}.", aside)


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("pairs_file", metavar="PAIRS", type=INPUT, required=False)
@click.option("--at", type=INPUT, help="Another way to give PAIRS.")
@click.option("-o", "--output", type=OUTPUT, help=f"Where the result goes: {_TABLE}")
@options.level
@options.features
@options.ids
@options.spelling
def predict(
    model_file: Path, pairs_file: Path | None, at: Path | None, output: Path | None, level: float, **given: Any
) -> None:
    """Predict the cells listed in PAIRS from a saved MODEL.

    The result has the two ids, prediction, low and high. Features describe ids that the model has not seen.
    """
    path = pairs_file or at
    if not path or (pairs_file and at):
        raise click.UsageError("give one file of pairs")
    from matfill.cli import files
    from matfill.data.pairs import read_pairs
    from matfill.data.write import check_format

    files.check_destinations([model_file, path, *files.side_files(given)], [output])
    if output:
        check_format(output, matrix=False)
    with working():
        model = matfill.load(model_file).with_features(**files.feature_tables(given))
        pairs = read_pairs(path, (model.row_ids, model.col_ids), model.names, **given)
        tell(f"Read {path.name}: {pairs.description}.", not output)
        table = files.predictions(pairs, model, level)
    files.write_all((table, output))
    if output:
        tell(f"Wrote {output}.")


@click.command()
@click.option("-o", "--output", type=OUTPUT, help="Also write the filled table here.")
def demo(output: Path | None) -> None:
    """Fill a real table: language models' scores on benchmarks."""
    from matfill.cli import files
    from matfill.data.examples import BENCHPRESS
    from matfill.data.write import Output, check_format

    if output:
        files.check_destinations([], [output])
        check_format(output, matrix=False)
    tell("Language models' published scores on benchmarks (BenchPress; Zeng and Papailiopoulos, 2026).")
    with working() as report:
        reading, account = files.read_input(BENCHPRESS / "scores.csv", {})
        tell(account)
        scores, facts = reading.observations, files.feature_tables({"row_features": BENCHPRESS / "models.csv"})
        result = matfill.evaluate(scores, progress=report, **facts)
        model = matfill.complete(scores, progress=report, **facts)
        known = scores.to_frame().pivot(index="model", columns="benchmark", values="score")
        popular = known.count().nlargest(6).index[1:]
        holes = [known.count(axis=1)[known[name].isna()].idxmax() for name in popular], popular
        estimates = zip(*holes, *model.predict_with_interval(*holes), strict=True)
    tell(f"Fitted {model.info}\n\n{result}")
    tell("Most scores are percentages. The plain RMSE comes from a few cells in dollars, so it says little here.\n")
    tell(f"Some of the {count(model.shape[0] * model.shape[1] - len(scores), 'filled cell')}, with 90% intervals:")
    for name, benchmark, estimate, low, high in estimates:
        tell(f"  {name:24}{benchmark:24}{estimate:6.1f}  ({low:.1f} to {high:.1f})")
    if output:
        files.write_all((Output(model.fill(known)), output))
        tell(f"Wrote {output}.")
    tell("\nNext: matfill complete YOUR_TABLE.csv -o filled.csv")
