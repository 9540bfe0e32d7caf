"""The commands that fill a matrix: complete and demo."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import matfill
from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working
from matfill.errors import InputError, count


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@options.output
@click.option("--at", type=INPUT, metavar="PAIRS", help="A file of row and column ids to predict.")
@click.option("--hide", type=INPUT, metavar="PAIRS", help="Withhold these cells, and give observed minus predicted.")
@click.option("--save", type=OUTPUT, metavar="MODEL", help="Keep the model in this file.")
@click.option("--start", type=INPUT, metavar="MODEL", help="An earlier model to start from.")
@click.option("--suspects", type=OUTPUT, metavar="TABLE", help="List the entries that look wrong in this file.")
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
    save: Path | None,
    start: Path | None,
    suspects: Path | None,
    checkpoint: Path | None,
    scheduler: str | None,
    page: Path | None,
    level: float,
    **given: Any,
) -> None:
    """Fill the holes of FILE, or predict the cells listed in --at.

    A wide FILE comes back whole, with its order, ids, text and given values. With --at, the result
    has the two ids, prediction, low and high. With --hide, it has each withheld cell's effect.
    """
    if at and hide:
        raise click.UsageError("give --at or --hide, but not both")
    import pyarrow

    from matfill.cli import files
    from matfill.data.layout import Long
    from matfill.data.pairs import read_pairs
    from matfill.data.write import Output, check_format

    listed, inputs = at or hide, [file, at, hide, start, *files.side_files(given)]
    files.check_destinations(inputs, [output, save, suspects, page, checkpoint], table=suspects)
    if scheduler:
        if not save or any((output, listed, suspects, page)):
            raise click.UsageError("with --scheduler, the one result is --save; then use `matfill predict`")
        return _on_cluster(scheduler, file, save, given, checkpoint=checkpoint, start=start and files.load_model(start))
    wanted = bool(output or listed or not (save or suspects or page))
    aside, table = wanted and not output, None
    with working() as report:
        report("reading", None)
        reading, account = files.read_input(file, given)
        tell(account, aside)
        observations, long = reading.observations, isinstance(reading.table, Long)
        if wanted and long and not listed and len(observations) == len(reading.table.sheet if reading.table else ()):
            raise InputError(
                "a long file has no holes to fill: list the cells you want with `at=`, or keep the model with `save=`"
            )
        if output:
            check_format(output, matrix=not listed and not long)
        if not wanted or listed:  # the file's own columns are not written back, and may be as large as the fit
            reading = replace(reading, table=None)
            pyarrow.default_memory_pool().release_unused()
        pairs = read_pairs(listed, observations.ids, observations.names) if listed else None
        keywords, withheld = files.fit_options(given, observations), pairs.labels if hide and pairs else None
        earlier = start and files.load_model(start)
        model = files.fit(observations, keywords, report, hide=withheld, start=earlier, checkpoint=checkpoint)
        if page:
            matfill.write_report(observations, page, model=model, level=level, progress=report, **keywords)
        report("writing", None)
        effects = model.effects(level) if hide else None
        if effects:
            table = Output(effects.table)
        elif wanted:
            table = files.predictions(pairs, model, level) if pairs else files.filled_table(reading, model)
    if listed and pairs:
        tell(f"Read {listed.name}: {pairs.description}.", aside)
    tell(files.summary(model) + f"\n{effects}" * bool(effects), aside)
    files.write_all((table, output) if table else None, (model, save) if save else None)
    if suspects:
        files.write_all((Output(model.suspects), suspects))
    for path in filter(None, (output, save, suspects, page)):
        tell(f"Wrote {path}.", aside)


def _on_cluster(address: str, path: Path, save: Path, given: dict[str, Any], **extra: Any) -> None:
    from matfill.cli import files

    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask: install matfill with its extra, as in pip install '.[dask]'") from None
    reading = {name: given.pop(name) for name in ("layout", "ignore", *options.SPELLING)}
    foreign = [name for name in ("structure", "left", "right", "nuclear") if given[name]]
    if foreign := foreign + ["missing"] * bool(reading["missing"]) + ["bounds"] * any(given["bounds"]):
        raise InputError(f"this `{foreign[0]}=` does not go with `scheduler=`")
    with Client(address) as client, working() as report:
        keywords = files.fit_options(given, None)
        model = matfill.complete(path.resolve(), client=client, progress=report, **keywords, **extra)
    model.save(save)
    tell(f"{files.summary(model)}\nWrote {save}.")


@click.command()
@click.option("-o", "--output", type=OUTPUT, help="Also write the filled table here.")
def demo(output: Path | None) -> None:
    """Fill a real table: language models' scores on benchmarks."""
    from matfill.cli import files
    from matfill.data.examples import BENCHPRESS
    from matfill.data.write import Output

    files.check_destinations([], [output], table=output)
    tell("Language models' published scores on benchmarks (BenchPress; Zeng and Papailiopoulos, 2026).")
    with working() as report:
        reading, account = files.read_input(BENCHPRESS / "scores.csv", {})
        tell(account)
        scores, facts = reading.observations, files.feature_tables({"row_features": [BENCHPRESS / "models.csv"]})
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
