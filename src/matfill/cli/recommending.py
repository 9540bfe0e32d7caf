"""The command that recommends, and what the other commands do with events and recommenders."""

from pathlib import Path
from typing import Any

import click

import matfill
from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working

details = options.together(
    click.option("--counts", metavar="COLUMN", help="For events: the column of how often, or for how long."),
    click.option("--ratings", metavar="COLUMN", help="For events: the column of ratings."),
)
time = click.option("--time", metavar="COLUMN", help="For events: the column of dates or times.")
_features = options.together(
    *(
        click.option(f"--col-{kind}", type=INPUT, multiple=True, help=text.format("item"))
        for kind, text in options.SOURCES.items()
    )
)
_ROLES = "row", "col", "counts", "ratings", "time"
_FITTING = *_ROLES, *options.SPELLING, *(f"col_{kind}" for kind in options.SOURCES)
_QUESTIONS = "rows", "basket", "similar", "explain"


def refuse_flags(names: Any, because: str) -> None:
    """Of the running command's parameters with these names, none may have been given."""
    context = click.get_current_context()
    for each in context.command.params:
        if each.name in names and context.get_parameter_source(each.name) is click.core.ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{each.opts[-1]} does not go with {because}")


def _events(path: Path, given: dict[str, Any], aside: bool, saved: Any = None) -> Any:
    from matfill.recommender.reading import read_events

    roles, spelling = {name: given[name] for name in _ROLES}, {name: given[name] for name in options.SPELLING}
    known = {"known": saved._ids, "usual": saved._columns} if saved else {}
    events, account = read_events(path, roles, **known, **spelling)
    tell(f"Read {path.name}: {account}.", aside)
    return events


def _side_files(given: dict[str, Any]) -> list[Path]:
    return [path for kind in options.SOURCES for path in given[f"col_{kind}"]]


def _of_model(saved: Any, path: Path, n: int, given: dict[str, Any]) -> Any:
    from matfill.cli import files

    refuse_flags(("candidates", "save", *_QUESTIONS[1:]), "a model from `matfill complete`")
    model, lines = files.as_model(saved, path), {name: given[name] for name in ("rows", "cols")}
    pairs = given["exclude"] and files.pairs_for(given["exclude"], model).labels
    return model.recommend(n=n, lowest=given["lowest"], exclude=pairs, **files.typed_lines(model, lines))


def _filter(path: Path | None, recommender: Any, by_user: bool) -> Any:
    """A file's pairs, or the items of its one column."""
    from matfill.cli.files import side_spelling
    from matfill.io.pairs import read_pairs
    from matfill.recommender.reading import read_items

    if path is None or (items := read_items(path, recommender.col_ids, **side_spelling())) is not None:
        return path and items
    if not by_user:
        raise click.UsageError(f"with --basket, {path.name} must have one of the recommender's items on each line")
    return read_pairs(path, recommender._ids, recommender._names, **side_spelling()).labels


def _of_recommender(recommender: Any, n: int, given: dict[str, Any]) -> Any:
    import pandas as pd

    from matfill.frames.columns import typed_ids

    def users(texts: Any) -> Any:
        return typed_ids(pd.Index(list(texts)), recommender.row_ids)

    def items(texts: Any) -> Any:
        return typed_ids(pd.Index(list(texts)), recommender.col_ids)

    if given["similar"]:
        return recommender.similar(items(given["similar"]), n, threads=given["threads"])
    if given["explain"]:
        return recommender.explain(users(given["explain"][:1]), items(given["explain"][1:]), n)
    filters = {name: _filter(given[name], recommender, not given["basket"]) for name in ("candidates", "exclude")}
    if given["basket"]:
        return recommender.recommend_for(items(given["basket"]), n, **filters)
    return recommender.recommend(
        users(given["rows"]) if given["rows"] else None, n, threads=given["threads"], **filters
    )


@click.command()
@click.argument("file", type=INPUT)
@click.option("-n", type=click.IntRange(min=1), default=10, show_default=True, help="How many for each.")
@click.option("--for-row", "rows", multiple=True, metavar="ID", help="Only this user or row. Repeatable.")
@click.option("--basket", multiple=True, metavar="ITEM", help="List for a basket with this item instead. Repeatable.")
@click.option("--similar", multiple=True, metavar="ITEM", help="List the items like this one instead. Repeatable.")
@click.option("--explain", nargs=2, metavar="USER ITEM", help="List the user's items that speak for this one instead.")
@click.option("--candidates", type=INPUT, metavar="FILE", help="List only these items, or these pairs.")
@click.option("--exclude", type=INPUT, metavar="FILE", help="Also leave out these items, or these pairs.")
@click.option(
    "--for-col", "cols", multiple=True, metavar="ID", help="For a model: the best rows of this column. Repeatable."
)
@click.option("--lowest", is_flag=True, help="For a model: the lowest values rather than the highest.")
@options.output
@click.option("--save", type=OUTPUT, metavar="MODEL", help="Keep the recommender in this file.")
@click.option("--row", metavar="COLUMN", help="For events: the column of users.")
@click.option("--col", metavar="COLUMN", help="For events: the column of items.")
@details
@time
@_features
@options.spelling
@options.running
def recommend(file: Path, n: int, output: Path | None, save: Path | None, **given: Any) -> None:
    """List the items that each user will choose next.

    FILE has events, one in each row, to which a recommender is fitted first; or it is a saved recommender. For a model
    saved by `matfill complete`, the lists hold the unseen cells with the highest predicted values.
    """
    from matfill.archive import is_archive
    from matfill.cli import files
    from matfill.io.write import Output

    if sum(bool(given[name]) for name in _QUESTIONS) > 1:
        raise click.UsageError("give only one of --for-row, --basket, --similar and --explain")
    if given["similar"] or given["explain"]:
        refuse_flags(("candidates", "exclude"), "--similar or --explain")
    files.check_destinations([file, given["candidates"], given["exclude"], *_side_files(given)], [output, save], output)
    with working() as report:
        if saved := is_archive(file) and matfill.load(file):
            refuse_flags(_FITTING, "a saved file")
        if saved and not isinstance(saved, matfill.Recommender):
            table = _of_model(saved, file, n, given)
        else:
            refuse_flags(("cols", "lowest"), "a recommender")
            if not saved:
                running = {"seed": given["seed"], "threads": given["threads"], "progress": report}
                saved = matfill.fit_recommender(
                    _events(file, given, not output), **files.feature_tables(given), **running
                )
                tell(repr(saved), not output)
            table = _of_recommender(saved, n, given)
    files.write_all((Output(table), output), (saved, save) if save else None)
    for written in filter(None, (output, save)):
        tell(f"Wrote {written}.", not output)


def _only(given: dict[str, Any], *more: str) -> None:
    refuse_flags(set(given) - {*_FITTING, *more}, "a recommender")


def holds_events(file: Path, given: dict[str, Any]) -> bool:
    """Whether a file that has no values to fit has nothing but ids and times."""
    from matfill.frames.roles import are_events
    from matfill.io.read import read_sheet

    try:
        sheet = read_sheet(file, **{name: given[name] for name in options.SPELLING})
    except ValueError, OSError, EOFError:  # the caller has a complaint about the file already
        return False
    return not (given["value"] or given["layout"]) and are_events(sheet.columns, sheet.header)


def evaluate_events(file: Path, page: Path | None, as_json: bool, given: dict[str, Any]) -> None:
    """The command `evaluate`, for a file of events."""
    from matfill.cli import files

    _only(given, *(names := ("holdout", "split", "n", "seed", "threads")))
    with working() as report:
        events, keywords = _events(file, given, as_json), {name: given[name] for name in names}
        keywords |= {"method": matfill.fit_recommender, "progress": report, **files.feature_tables(given)}
        result = matfill.write_report(events, page, **keywords) if page else matfill.evaluate(events, **keywords)
    tell(result.to_json() if as_json else f"\n{result}")
    if page:
        tell(f"Wrote {page}.", as_json)


def extend_recommender(recommender: Any, file: Path, given: dict[str, Any]) -> Any:
    """What the command `extend` saves, for a recommender."""
    from matfill.cli import files

    _only(given)
    return recommender.extend(_events(file, given, False, recommender), **files.feature_tables(given))
