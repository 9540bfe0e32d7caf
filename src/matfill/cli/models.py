"""The commands that use a saved model."""

from pathlib import Path
from typing import Any

import click

import matfill
from matfill.cli import options, ranking_options, rankings, recommending
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working

_model = click.argument("model_file", metavar="MODEL", type=INPUT)
_lines = options.together(
    click.option("--for-row", "rows", multiple=True, metavar="ID", help="Only this row. Repeatable."),
    click.option("--for-col", "cols", multiple=True, metavar="ID", help="Only this column. Repeatable."),
)


@click.command()
@_model
@click.argument("pairs_file", metavar="PAIRS", type=INPUT, required=False)
@click.option("--at", type=INPUT, help="Another way to give PAIRS.")
@click.option("--draws", type=click.IntRange(min=1), metavar="N", help="Add N joint draws, each in a column.")
@options.output
@options.level
@options.features
@options.ids
@ranking_options.sides
@options.spelling
def predict(
    model_file: Path,
    pairs_file: Path | None,
    at: Path | None,
    draws: int | None,
    output: Path | None,
    level: float,
    **given: Any,
) -> None:
    """Predict the cells listed in PAIRS from a saved MODEL.

    The result has the two ids, prediction, low and high; or from a ranking, the chances of a win, a draw
    and a loss. A ranking also reads teams, the venue, covariates and races from PAIRS.
    Features describe ids that the model has not seen.
    """
    path = pairs_file or at
    if not path or (pairs_file and at):
        raise click.UsageError("give one file of pairs")
    from matfill.cli import files

    files.check_destinations([model_file, path, *files.side_files(given)], [output], table=output)
    with working():
        saved, features = matfill.load(model_file), files.feature_tables(given)
        sides = {name: each for name in ranking_options.SIDE_OPTIONS if (each := given.pop(name))}
        if isinstance(saved, matfill.Recommender):
            raise click.UsageError("a recommender scores pairs with `matfill recommend MODEL --candidates PAIRS`")
        if isinstance(saved, matfill.Ranking):
            if draws or features:
                raise click.UsageError("--draws and features do not go with a ranking")
            table, account = rankings.predictions(saved, path, sides, given)
        elif sides:
            raise click.UsageError(f"--{min(sides)} needs a ranking")
        else:
            pairs = files.pairs_for(path, saved, **given)
            table, account = files.predictions(pairs, saved.extend(**features), level, draws), pairs.description
        tell(f"Read {path.name}: {account}.", not output)
    files.write_table(table, output)


@click.command("next-to-measure")
@_model
@click.option("-n", type=click.IntRange(min=1), default=10, show_default=True, help="How many cells.")
@click.option("--candidates", type=INPUT, metavar="PAIRS", help="A file of the cells to choose from.")
@click.option(
    "--cost",
    multiple=True,
    metavar="COLUMN=COST",
    callback=options.per_column(options.number),
    help="What a cell of this column costs; without COLUMN=, of the others. Repeatable. [default: 1]",
)
@_lines
@options.output
@options.encoding
def next_to_measure(
    model_file: Path,
    n: int,
    candidates: Path | None,
    cost: Any,
    output: Path | None,
    encoding: str | None,
    **lines: tuple[str, ...],
) -> None:
    """List the missing cells from which MODEL would learn most."""
    from matfill.cli import files
    from matfill.io.write import Output

    files.check_destinations([model_file, candidates], [output], table=output)
    with working():
        model = files.load_model(model_file)
        table = model.next_to_measure(
            n,
            candidates=candidates and files.pairs_for(candidates, model, encoding=encoding).labels,
            cost=files.by_column({None: 1.0} | cost, model.col_ids) if cost else None,
            **files.typed_lines(model, lines),
        )
    files.write_table(Output(table), output)


@click.command()
@_model
@click.argument("file", type=INPUT)
@click.option("--save", type=OUTPUT, metavar="NEW", required=True, help="Keep the new model in this file.")
@options.reading
@recommending.details
@recommending.time
@options.features
def extend(model_file: Path, file: Path, save: Path, **given: Any) -> None:
    """Add FILE's new rows, columns or entries to MODEL, without a refit."""
    from matfill.cli import files

    files.check_destinations([model_file, file, *files.side_files(given)], [save])
    with working():
        if isinstance(model := matfill.load(model_file), matfill.Recommender):
            model = recommending.extend_recommender(model, file, given)
        else:
            recommending.refuse_flags(("counts", "ratings", "time"), "a model from `matfill complete`")
            model = files.as_model(model, model_file)
            given["types"] = files.types_like(model, given["types"])
            reading, account = files.read_input(file, given)
            tell(account)
            model = model.extend(files.typed_like(reading, model), **files.feature_tables(given))
    model.save(save)
    tell(f"{model!r}\nWrote {save}.")
