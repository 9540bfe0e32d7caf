"""The commands for a saved model of series over time."""

from pathlib import Path

import click

from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working
from matfill.errors import InputError


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.option("--steps", "-n", type=click.IntRange(min=1), required=True, help="How far ahead.")
@options.output
@options.level
def forecast(model_file: Path, steps: int, output: Path | None, level: float) -> None:
    """Predict the next steps of every series in MODEL.

    The result has a row for each time and series, with prediction, low and high.
    """
    import numpy as np

    from matfill.cli import files
    from matfill.io.write import Output

    files.check_destinations([model_file], [output], table=output)
    with working():
        model = files.load_model(model_file)
        later = model.forecast(steps)
        rows, cols = np.indices(later.shape).reshape(2, -1)
        cells = later.index[rows], later.columns[cols]
        table = model._frame(*cells).join(files.answers(model, cells, level))
    files.write_table(Output(table), output)


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.option("-o", "--output", type=OUTPUT, metavar="PICTURE", required=True, help="A PNG, SVG or PDF file.")
@click.option("--series", metavar="ID", help="[default: the one with the most withheld cells, or the most holes]")
@options.level
def plot(model_file: Path, output: Path, series: str | None, level: float) -> None:
    """Draw a series of MODEL with its fills and their band, or a treated unit against its counterfactual."""
    from matfill.cli import files
    from matfill.model.series_model import SeriesModel

    files.check_destinations([model_file], [output])
    with working():
        model = files.load_model(model_file)
        if not isinstance(model, SeriesModel):
            raise InputError(f"{model_file.name} is not a model of series over time")
        side = "rows" if model.info.ordered == "cols" else "cols"
        named = files.typed_lines(model, {"rows": (), "cols": (), side: (series,)})[side][0] if series else None
        model.plot(named, level=level, path=output)
    tell(f"Wrote {output}.")
