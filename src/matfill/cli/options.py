"""Options that several commands share. They mean what the library's keywords of the same name mean."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)


def together[F: Callable[..., Any]](*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _bounds(text: str) -> tuple[float | None, float | None] | str | None:
    if text.lower() in ("none", "auto"):
        return None if text.lower() == "none" else "auto"
    try:
        low, high = (float(end) if end.strip() else None for end in text.replace(",", ":").split(":"))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not LOW:HIGH, none or auto") from None
    return low, high


def number(text: Any) -> float:
    return click.FLOAT.convert(text, None, None)


def _penalty(context: click.Context, parameter: click.Parameter, text: str | None) -> float | str | None:
    return text if text in (None, "auto") else number(text)


def per_column(convert: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, tuple[str, ...]], Any]:
    """Reads SETTING and COLUMN=SETTING into a dict, in which None stands for every column."""

    def read(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
        return {column or None: convert(setting) for column, _, setting in (text.rpartition("=") for text in given)}

    return read


def _types(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, Any] | None:
    """COLUMN=TYPE, or COLUMN=LEVEL,LEVEL,... for ordered levels."""
    types = {}
    for column, equals, kind in (
        text.partition("=") if "," in text.partition("=")[2] else text.rpartition("=") for text in given
    ):
        if not column or not equals:
            raise click.BadParameter(f"{kind!r} is not COLUMN=TYPE")
        types[column] = [level.strip() for level in kind.split(",")] if "," in kind else kind
    return types or None


def _periods(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    if given == ("none",):
        return False
    return [float(text) if text.replace(".", "", 1).isdigit() else text for text in given] or None


def _limit(text: str) -> float | str:
    return text if text == "low" else number(text)


SPELLING = "header", "missing", "separator", "decimal", "sheet", "encoding", "dayfirst"
ROLES = "layout", "row", "col", "value", "weights", "ignore", "types"

encoding = click.option(
    "--encoding",
    metavar="NAME",
    help="The encoding of text files without a byte order mark, such as cp1252. [default: UTF-8]",
)
spelling = together(
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns. If not, they are 1, 2, 3, ...",
    ),
    click.option(
        "--missing", multiple=True, metavar="MARK", help="Another mark for a missing value, such as 99. Repeatable."
    ),
    click.option(
        "--separator",
        metavar="TEXT",
        callback=lambda _, __, text: "\t" if text in ("tab", r"\t") else text,
        help="What separates cells, or 'tab'.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--sheet", metavar="NAME", help="The worksheet to read."),
    encoding,
    click.option(
        "--dayfirst/--monthfirst", default=None, help="How to read 01/02/2024, if no date in its column settles that."
    ),
)
ids = together(
    click.option(
        "--row",
        metavar="COLUMN",
        callback=lambda _, __, name: False if name == "none" else name,
        help="The column of row ids, or 'none'.",
    ),
    click.option("--col", metavar="COLUMN", help="The column of column ids, in a long table."),
)
reading = together(
    click.option(
        "--layout",
        type=click.Choice(["long", "wide"]),
        help="Long: each row is two ids and a value. Wide: each is a row of the matrix.",
    ),
    ids,
    click.option("--value", metavar="COLUMN", help="The column of values, in a long table."),
    click.option("--weights", metavar="COLUMN", help="The column of weights, in a long table."),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="A column to leave out of the fit. Repeatable."),
    click.option(
        "--type",
        "types",
        multiple=True,
        metavar="COLUMN=TYPE",
        callback=_types,
        help="number, count, category, ordinal, date or text; or ordered levels, as in size=S,M,L. Repeatable.",
    ),
    spelling,
)
SOURCES = {
    "features": "A table with a column of {} ids and any features.",
    "similarity": "A square table of how alike each two {}s are.",
    "distance": "A square table of how far apart each two {}s are.",
    "graph": "A list of links: two {} ids and an optional weight.",
}
features = together(
    *(
        click.option(f"--{flag}-{kind}", type=INPUT, multiple=True, help=text.format(side))
        for kind, text in SOURCES.items()
        for flag, side in (("row", "row"), ("col", "column"))
    )
)
_STRUCTURES = "rectangular subspace skew skew-symmetric psd positive-semidefinite euclidean correlation".split()  # noqa: SIM905
bases = together(
    click.option(
        "--left", type=INPUT, help="For a subspace: a table with the basis' values for each row, by id or in order."
    ),
    click.option("--right", type=INPUT, help="Like --left, for the columns."),
)
structure = together(
    click.option(
        "--structure",
        type=click.Choice(_STRUCTURES, case_sensitive=False),
        metavar="rectangular|subspace|skew|psd|euclidean|correlation",
        help="What is known about the matrix. No offsets, scaling or bounds are then added.",
    ),
    bases,
    click.option(
        "--dimension", type=click.IntRange(min=1), help="For distances: the map's dimension. [default: learned]"
    ),
    click.option("--anchors", type=INPUT, help="For distances: a table of points' ids and their known coordinates."),
)
running = together(
    click.option("--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same result."),
    click.option("--threads", type=int, help="[default: all cores]"),
)
output = click.option(
    "-o",
    "--output",
    type=OUTPUT,
    help="Where the result goes: .csv, .tsv, .xlsx, .parquet, .feather or .jsonl. [default: standard output]",
)
report = click.option(
    "--report", "page", type=OUTPUT, metavar="HTML", help="Write a page on how far to trust the result."
)
fitting = together(
    features,
    structure,
    click.option(
        "--solver",
        type=click.Choice(["auto", "variational", "gauss-newton", "gradient-descent"]),
        help="[default: auto]",
    ),
    click.option(
        "--penalty",
        metavar="NUMBER|auto",
        callback=_penalty,
        help="A fixed penalty rather than a learned prior; auto needs --nuclear.",
    ),
    click.option(
        "--nuclear",
        is_flag=True,
        help="Convex completion, with a certificate. It matches the entries unless there is a --penalty.",
    ),
    click.option(
        "--tolerance",
        type=float,
        help="With --nuclear: the largest gap and residual to accept. [default: 1e-6, or 1e-4 with a penalty]",
    ),
    click.option(
        "--ordered",
        type=click.Choice(["rows", "cols", "no"]),
        callback=lambda _, __, side: False if side == "no" else side,
        help="Which side is time. [default: the one whose ids are dates]",
    ),
    click.option(
        "--period",
        multiple=True,
        metavar="STEPS|DURATION|none",
        callback=_periods,
        help="The length of a cycle, such as 24 or 7D. Repeatable. [default: learned]",
    ),
    click.option("--rank", type=int, help="The exact number of components. [default: learned]"),
    click.option("--max-rank", type=int, help="The most components to learn."),
    click.option("--offsets/--no-offsets", default=None, help="Give each row and column an offset. [default: yes]"),
    click.option(
        "--scale/--no-scale",
        default=None,
        help="Standardise each column, for columns in different units. [default: in a table]",
    ),
    click.option("--scale-rows", is_flag=True, help="Standardise each row instead."),
    click.option(
        "--bounds",
        multiple=True,
        metavar="[COLUMN=]LOW:HIGH",
        callback=per_column(_bounds),
        help="Limits on the values, or 'none'. Repeatable.",
    ),
    click.option(
        "--transform",
        multiple=True,
        metavar="[COLUMN=]log|logit",
        callback=per_column(str),
        help="Fit on this scale. Repeatable.",
    ),
    click.option(
        "--censored",
        multiple=True,
        metavar="[COLUMN=]low|LIMIT",
        callback=per_column(_limit),
        help="The holes lie below this limit of detection; with low, below the lowest known value. Repeatable.",
    ),
    click.option("--quick", is_flag=True, help="A rough fit in a fifth to a third of the time."),
    click.option(
        "--loss",
        type=click.Choice(["auto", "squared", "robust", "logistic"]),
        help="Robust leaves out gross errors; logistic is for yes/no values. [default: auto]",
    ),
    running,
)
level = click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.9,
    show_default=True,
    help="Of the intervals.",
)
