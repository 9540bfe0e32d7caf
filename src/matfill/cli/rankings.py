"""The command that ranks players."""

from pathlib import Path
from typing import Any

import click

import matfill
from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working

_COLUMNS = {
    "a": "the first player, or the winner",
    "b": "the second player, or the loser",
    "outcome": "who won, or by how much",
    "score-a": "the first player's score",
    "score-b": "the second player's score",
    "wins-a": "how often the first player won",
    "wins-b": "how often the second player won",
    "draws": "how often they drew",
    "weights": "each game's weight",
    "home": "whether the first player was at home",
    "neutral": "whether the ground was neutral; if not, the first player was at home",
    "time": "the date or time",
    "groups": "what games that are not independent share",
}
_columns = options.together(
    *(click.option(f"--{name}", metavar="COLUMN", help=f"The column of {what}.") for name, what in _COLUMNS.items())
)


def _words(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, float] | None:
    parts = [text.rpartition("=") for text in given]
    return {word: options.number(result) for word, _, result in parts} or None


@click.command()
@click.argument("file", type=INPUT, required=False)
@click.option("--demo", is_flag=True, help="Rank 43 programs that play rock-paper-scissors, instead of FILE.")
@click.option("-o", "--output", type=OUTPUT, help="Write the whole leaderboard here.")
@click.option("--save", type=OUTPUT, metavar="MODEL", help="Keep the ranking in this file, for `matfill predict`.")
@click.option(
    "--plot", type=OUTPUT, metavar="PICTURE", help="Draw scores, matchups and cycles in this PNG, SVG or PDF."
)
@click.option("--top", type=click.IntRange(min=1), default=20, show_default=True, help="Players to print.")
@click.option("--counters", is_flag=True, help="Also print each top player's best counters.")
@click.option("--next", "matches", type=click.IntRange(min=1), metavar="N", help="Also print the N games to play next.")
@click.option("--ties", type=click.Choice(["half", "drop"]), default="half", show_default=True, help="What a draw is.")
@click.option(
    "--loss", type=click.Choice(["auto", "logistic", "squared"]), default="auto", help="Squared fits margins."
)
@click.option(
    "--word",
    "--words",
    "words",
    multiple=True,
    metavar="WORD=1|0|0.5",
    callback=_words,
    help="An outcome word. Repeatable.",
)
@click.option("--features", type=INPUT, help="A table with a column of players and any features.")
@click.option("--half-life", type=float, help="With --time; in days if the times are dates. [default: learned]")
@click.option("--rank", type=int, help="Of the cyclic part; 0 is plain Bradley-Terry. [default: learned]")
@click.option("--max-rank", type=int, help="The most cyclic components to learn.")
@click.option("--penalty", type=float, help="A fixed penalty rather than a learned prior.")
@_columns
@options.level
@options.spelling
@options.running
def leaderboard(
    file: Path | None,
    demo: bool,
    output: Path | None,
    save: Path | None,
    plot: Path | None,
    top: int,
    counters: bool,
    matches: int | None,
    level: float,
    **given: Any,
) -> None:
    """Rank the players in FILE, which holds games or a matrix of results, and find who counters whom."""
    if bool(file) == demo:
        raise click.UsageError("give a FILE of games, or --demo")
    from matfill.cli import files
    from matfill.data.examples import BOTS
    from matfill.io.write import Output
    from matfill.ranking.game_tables import read_game_file

    path = file or BOTS / "payoffs.csv"
    files.check_destinations([path, given["features"]], [output, save, plot], table=output)
    if demo:
        tell("Mean net wins in 1,000 throws of rock-paper-scissors (Lanctot et al., 2023).")
    reading = [*(name.replace("-", "_") for name in _COLUMNS), *options.SPELLING, "words", "loss"]
    with working() as report:
        games, account = read_game_file(path, **{name: given.pop(name) for name in reading})
        tell(f"Read {path.name}: {account}.")
        given["features"] = given["features"] and files.feature_table(given["features"])
        ranking = matfill.fit_ranking(games, progress=report, **given)
    table = ranking.table(level).reset_index()
    shown = table.head(top).drop(columns=["group"] * int(table["group"].max() == 1))
    parts = {
        f"{ranking.summary()}\n\nThe best {len(shown)}, with {level:.0%} intervals": shown,
        "Cycles, in which a beats b, b beats c and c beats a": ranking.cycles(5),
        "Counters": ranking.counters(shown["player"]) if counters else (),
        "The most informative games": ranking.next_matches(matches) if matches else (),
    }
    for title, part in parts.items():
        if len(part):
            tell(f"\n{title}:\n{files.printed(part)}")
    if plot:
        ranking.plot(plot)
    files.write_all((Output(table), output) if output else None, (ranking, save) if save else None)
    for written in filter(None, (output, save, plot)):
        tell(f"Wrote {written}.")
