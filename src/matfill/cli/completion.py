"""The command that fills a matrix."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import matfill
from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working
from matfill.errors import InputError, warn

if TYPE_CHECKING:
    from matfill.io.read import Reading


@click.command()
@click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@options.output
@click.option("--at", type=INPUT, metavar="PAIRS", help="A file of row and column ids to predict.")
@click.option("--hide", type=INPUT, metavar="PAIRS", help="Withhold these cells, and give observed minus predicted.")
@click.option("--expected", is_flag=True, help="Give a column of whole numbers expected values, with decimals.")
@click.option(
    "--imputations",
    type=click.IntRange(min=1),
    metavar="N",
    help="Write FILE and N drawn tables, stacked under the columns .imp and .id, for R's mice::as.mids.",
)
@click.option("--fills", type=OUTPUT, metavar="TABLE", help="List the filled cells and their intervals in this file.")
@click.option("--save", type=OUTPUT, metavar="MODEL", help="Keep the model in this file.")
@click.option("--start", type=INPUT, metavar="MODEL", help="An earlier model to start from.")
@click.option("--suspects", type=OUTPUT, metavar="TABLE", help="List the entries that look wrong in this file.")
@click.option("--coordinates", type=OUTPUT, metavar="TABLE", help="For distances: write the points' coordinates here.")
@click.option("--plot", type=OUTPUT, metavar="PICTURE", help="For distances: draw the map in this PNG, SVG or PDF.")
@click.option("--checkpoint", type=OUTPUT, help="Keep the fit's state here, and resume from it if it exists.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster. FILE is then Parquet, or a folder of it."
)
@options.report
@options.level
@options.reading
@options.fitting
def complete(
    file: Path,
    output: Path | None,
    at: Path | None,
    hide: Path | None,
    expected: bool,
    imputations: int | None,
    fills: Path | None,
    save: Path | None,
    start: Path | None,
    suspects: Path | None,
    coordinates: Path | None,
    plot: Path | None,
    checkpoint: Path | None,
    scheduler: str | None,
    page: Path | None,
    level: float,
    **given: Any,
) -> None:
    """Fill the holes of FILE, or predict the cells listed in --at.

    Only the holes of FILE change. The name - stands for standard input. With --at, the result has
    the two ids, prediction, low and high. With --hide, it has each withheld cell's effect.
    """
    if at and hide:
        raise click.UsageError("give --at or --hide, but not both")
    if (imputations or expected or fills) and (at or hide):
        raise click.UsageError("--imputations, --expected and --fills are for a filled table, not for --at or --hide")
    if (coordinates or plot) and given["structure"] != "euclidean":
        raise click.UsageError("--coordinates and --plot need --structure euclidean")
    others = [save, suspects, fills, page, coordinates, plot]
    wanted = bool(output or at or hide or imputations or not any(others))  # whether there is a table to write
    if scheduler and (hide or page or fills or (wanted and not at)):
        raise click.UsageError("with --scheduler, the results are --save, --suspects and the predictions --at")
    from matfill.cli import files, filling, fitting
    from matfill.io.pairs import read_pairs
    from matfill.io.write import Output, Table, check_format

    listed, aside, outputs = at or hide, wanted and not output, [output, *others]
    files.check_destinations([file, listed, start, *files.side_files(given)], [*outputs, checkpoint])
    for path in filter(None, [suspects, fills, output if listed or imputations else None]):
        check_format(path, matrix=False)
    fitting.check_map(coordinates, plot)
    with working() as report:
        extra = {"start": start and files.load_model(start), "checkpoint": checkpoint}
        if scheduler:
            model = fitting.fit_on_cluster(scheduler, file, given, report, **extra)
            if save:  # before the pairs, which can be read only now, might be refused
                model.save(save)
            pairs = files.pairs_for(at, model) if at else None
        else:
            report("reading", None)
            reading = _read(file, given, aside, bool(fills) or (wanted and not listed), output)
            if imputations and reading.table is None:
                raise InputError("`imputations=` needs a table, and not npy or Matrix Market")
            observations, keywords = reading.observations, fitting.fit_options(given, reading.observations)
            pairs = (
                read_pairs(listed, observations.ids, observations.names, **files.side_spelling()) if listed else None
            )
            model = fitting.fit(observations, keywords, report, hide=pairs.labels if hide and pairs else None, **extra)
            if page:
                matfill.write_report(observations, page, model=model, level=level, progress=report, **keywords)
        report("writing", None)
        effects = model.effects(level) if hide else None
        table: Table | None = None
        if effects:
            table = Output(effects.table)
        elif wanted and pairs:
            table = files.predictions(pairs, model, level)
        elif imputations:
            table = filling.imputations(reading, model, imputations, given["seed"], keywords.get("censored"), expected)
        elif wanted:
            table = filling.filled_table(reading, model, keywords.get("censored"), expected)
        lists = [(Output(model.suspects), suspects)] if suspects else []
        lists += [(files.predictions(filling.filled_cells(reading, model), model, level), fills)] if fills else []
        for each in lists:
            files.write_all(each)
        fitting.write_map(model, coordinates, plot)
    files.write_all((table, output) if table else None, (model, save) if save and not scheduler else None)
    if listed and pairs:
        tell(f"Read {listed.name}: {pairs.description}.", aside)
    tell(fitting.summary(model) + f"\n{effects}" * bool(effects), aside)
    for path in filter(None, outputs):
        tell(f"Wrote {path}.", aside)


def _read(file: Path, given: dict[str, Any], aside: bool, to_fill: bool, output: Path | None) -> Reading:
    """Unless the file is `to_fill`, its own columns are let go, which may be as large as the fit."""
    import pyarrow

    from matfill.cli import files
    from matfill.frames.layout import Long
    from matfill.io.write import check_format

    reading, account = files.read_input(file, given)
    tell(account, aside)
    if not to_fill:
        reading = replace(reading, table=None)
        pyarrow.default_memory_pool().release_unused()
    elif isinstance(reading.table, Long) and len(reading.observations) == len(reading.table.sheet):
        raise InputError(
            "a long file has no holes to fill: list the cells you want with `at=`, or keep the model with `save=`"
        )
    elif reading.table is not None and len(reading.observations) == math.prod(reading.observations.shape):
        warn("the table has no holes to fill. If it is long, with one entry in each row, name its values with `value=`")
    if output and to_fill:
        matrix = not isinstance(reading.table, Long)
        check_format(output, matrix=matrix, macros=file.suffix.lower() == ".xlsm")
    return reading
