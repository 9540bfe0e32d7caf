"""The command that redraws the papers' figures."""

from pathlib import Path

import click

from matfill.cli.terminal import tell, working

_NAMES = "figure-1a", "figure-1b", "figure-2", "phase-transition", "nuclear-ball"


@click.command()
@click.argument("names", metavar="[FIGURE]...", nargs=-1, type=click.Choice(_NAMES))
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="figures",
    show_default=True,
    help="The folder to write to.",
)
@click.option("--quick", is_flag=True, help="Coarse grids and few trials, in under a minute.")
@click.option("--jobs", type=click.IntRange(min=1), help="Processes. [default: all cores]")
def reproduce(names: tuple[str, ...], output: Path, quick: bool, jobs: int | None) -> None:
    """Rerun the papers' experiments, and write each as a plot and a CSV file.

    A FIGURE is figure-1a, figure-1b, figure-2, phase-transition or nuclear-ball; the default is all.
    """
    from matfill.experiments import figure, notes, paper

    chosen = [each for each in paper.FIGURES + notes.FIGURES if not names or each.name in names]
    with working() as report:
        for path in figure.reproduce(chosen, output, quick, jobs, report):
            tell(f"Wrote {path}.")
