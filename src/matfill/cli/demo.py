"""The command that shows matfill on a bundled table."""

from pathlib import Path

import click

import matfill
from matfill.cli.options import OUTPUT
from matfill.cli.terminal import tell, working
from matfill.errors import count


@click.command()
@click.option("-o", "--output", type=OUTPUT, help="Also write the filled table here.")
def demo(output: Path | None) -> None:
    """Fill a real table: language models' scores on benchmarks."""
    from matfill.cli import files
    from matfill.data.examples import BENCHPRESS
    from matfill.io.write import Output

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
