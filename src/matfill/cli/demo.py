"""The command that shows matfill on bundled tables."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import matfill
from matfill.cli.options import OUTPUT
from matfill.cli.terminal import tell, working
from matfill.errors import count

if TYPE_CHECKING:
    from matfill.io.write import Table
    from matfill.progress import Report


@click.command()
@click.option("-o", "--output", type=OUTPUT, help="Also write the filled table of penguins here.")
def demo(output: Path | None) -> None:
    """Fill two real tables: penguins, and language models' scores."""
    from matfill.cli import files

    files.check_destinations([], [output], table=output)
    with working() as report:
        table = _penguins(report)
        _scores(report)
    if output:
        files.write_all((table, output))
        tell(f"\nWrote {output}.")
    tell("\nNext: matfill complete YOUR_TABLE.csv -o filled.csv")


def _penguins(report: Report) -> Table:
    import pandas as pd

    from matfill.cli import files, filling
    from matfill.data.examples import PENGUINS

    tell("A table of mixed columns: the Palmer penguins (Gorman, Williams and Fraser, 2014).")
    reading, account = files.read_input(PENGUINS, {})
    tell(account)
    result = matfill.evaluate(reading.observations, progress=report)
    model = matfill.complete(reading.observations, progress=report)
    tell(f"\n{result}\n")
    table, holes = filling.filled_table(reading, model), pd.read_csv(PENGUINS).isna()
    rows = holes.index[holes.any(axis=1)][:4]
    shown = table.frame.loc[rows].map(lambda cell: cell if isinstance(cell, str) else f"{cell:g}")
    shown += holes.loc[rows].map(lambda hole: "*" if hole else " ")
    shown["chance of that sex"] = model.probabilities(rows, "sex").max(axis=1).map("{:.0%}".format).to_numpy()
    tell(f"Some of the {count(int(holes.sum().sum()), 'filled cell')}, marked *:")
    tell(files.printed(shown.drop(columns="year")))
    return table


def _scores(report: Report) -> None:
    from matfill.cli import files
    from matfill.data.examples import BENCHPRESS

    tell("\nA sparse matrix: language models' scores on benchmarks (BenchPress; Zeng and Papailiopoulos, 2026).")
    reading, account = files.read_input(BENCHPRESS / "scores.csv", {})
    tell(account)
    scores, facts = reading.observations, files.feature_tables({"row_features": [BENCHPRESS / "models.csv"]})
    model = matfill.complete(scores, progress=report, **facts)
    known = scores.to_frame().pivot(index="model", columns="benchmark", values="score")
    popular = known.count().nlargest(4).index[1:]
    holes = [known.count(axis=1)[known[name].isna()].idxmax() for name in popular], popular
    tell(f"Fitted {model.info}")
    tell(f"Some of the {count(model.shape[0] * model.shape[1] - len(scores), 'filled cell')}, with 90% intervals:")
    for name, benchmark, estimate, low, high in zip(*holes, *model.predict_with_interval(*holes), strict=True):
        tell(f"  {name:24}{benchmark:24}{estimate:6.1f}  ({low:.1f} to {high:.1f})")
