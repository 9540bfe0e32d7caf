"""The command that ranks players, and what `predict` does with a ranking."""

import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import matfill
from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT
from matfill.cli.terminal import tell, working

if TYPE_CHECKING:
    import pandas as pd

    from matfill.io.write import Output
    from matfill.ranking.result import Ranking

_SIDES = {
    "a": "the first player, or the winner. Repeat it for a team",
    "b": "the second player, or the loser. Repeat it for a team",
    "contest": "the race. Repeat it if several columns name a race together",
    "player": "the entrant of a race. Repeat it for a crew",
    "home": "whether the first player is at home",
    "neutral": "whether the ground is neutral; if not, the first player is at home",
}
_RESULTS = {
    "outcome": "who won, or by how much",
    "score-a": "the first player's score",
    "score-b": "the second player's score",
    "wins-a": "how often the first player won",
    "wins-b": "how often the second player won",
    "draws": "how often they drew",
    "position": "an entrant's position in its race",
    "weights": "each game's weight",
    "time": "the date or time",
    "groups": "what games that are not independent share",
    "category": "the category of a game, which gets a board of its own",
}
SIDE_OPTIONS = *_SIDES, "members"


def _columns(described: dict[str, str]) -> Any:
    return options.together(
        *(
            click.option(f"--{name}", metavar="COLUMN", multiple="Repeat" in what, help=f"The column of {what}.")
            for name, what in described.items()
        )
    )


sides = options.together(
    _columns(_SIDES), click.option("--members", metavar="TEXT", help="What separates a team's players in one cell.")
)


def _anchors(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    if bad := [text for text in given if "=" not in text]:
        raise click.BadParameter(f"{bad[0]!r} is not PLAYER=ELO")
    return _words(context, parameter, given) or {}


def _words(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, float] | None:
    parts = [text.rpartition("=") for text in given]
    return {word: options.number(result) for word, _, result in parts} or None


_asking = options.together(
    click.option("-o", "--output", type=OUTPUT, help="Write the whole leaderboard here."),
    click.option(
        "--save",
        type=OUTPUT,
        metavar="MODEL",
        help="Keep the ranking in this file, to use as FILE or with `matfill predict`.",
    ),
    click.option("--html", type=OUTPUT, metavar="PAGE", help="Write the leaderboard as one self-contained web page."),
    click.option("--title", default="Leaderboard", help="Of that page."),
    click.option(
        "--plot", type=OUTPUT, metavar="PICTURE", help="Draw scores, matchups and cycles in this PNG, SVG or PDF."
    ),
    click.option("--history", type=OUTPUT, help="Write the players' scores through time here."),
    click.option("--plot-history", type=OUTPUT, metavar="PICTURE", help="Draw the best players' scores through time."),
    click.option("--coefficients", type=OUTPUT, help="Write the covariates' coefficients here."),
    click.option("--top", type=click.IntRange(min=1), default=20, show_default=True, help="Players to print."),
    click.option("--counters", is_flag=True, help="Also print each top player's best counters."),
    click.option(
        "--next", "matches", type=click.IntRange(min=1), metavar="N", help="Also print the N games to play next."
    ),
    click.option(
        "--for-player",
        "players",
        multiple=True,
        metavar="PLAYER",
        help="Keep the history, counters and next games to these. Repeatable.",
    ),
    click.option("--board", metavar="CATEGORY", help="Give the board of this category."),
    click.option("--as-of", metavar="TIME", help="Give the board from the games up to this time."),
    click.option("--active-since", metavar="TIME", help="List only those who have played since this time."),
    click.option(
        "--anchor",
        multiple=True,
        metavar="PLAYER=ELO",
        callback=_anchors,
        help="Tie the Elo scale to this player. Repeatable.",
    ),
    options.level,
)
_fitting = options.together(
    click.option(
        "--covariate",
        "--covariates",
        "covariates",
        multiple=True,
        metavar="COLUMN",
        help="What else bears on a game. Repeatable.",
    ),
    click.option(
        "--type",
        "types",
        multiple=True,
        metavar="COLUMN=category",
        callback=options.per_column(str),
        help="A covariate whose numbers are labels. Repeatable.",
    ),
    click.option(
        "--advantage/--no-advantage",
        default=None,
        help="Learn the first side's advantage in every game, or none. [default: as the header says]",
    ),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="A column not to use, such as a date. Repeatable."),
    click.option(
        "--ties", type=click.Choice(["half", "drop"]), default="half", show_default=True, help="What a draw is."
    ),
    click.option(
        "--unfinished",
        type=click.Choice(["last", "drop"]),
        default="last",
        show_default=True,
        help="What becomes of those who did not finish a race.",
    ),
    click.option(
        "--loss", type=click.Choice(["auto", "logistic", "squared"]), default="auto", help="Squared fits margins."
    ),
    click.option(
        "--word",
        "--words",
        "words",
        multiple=True,
        metavar="WORD=1|0|0.5",
        callback=_words,
        help="An outcome word. Repeatable.",
    ),
    click.option("--features", type=INPUT, help="A table with a column of players and any features."),
    click.option("--half-life", type=float, help="In days if the times are dates. [default: learned]"),
    click.option("--rank", type=int, help="Of the cyclic part; 0 is plain Bradley-Terry. [default: learned]"),
    click.option("--max-rank", type=int, help="The most cyclic components to learn."),
    click.option("--penalty", type=float, help="A fixed penalty rather than a learned prior."),
    sides,
    _columns(_RESULTS),
    options.spelling,
    options.running,
)
_OUTPUTS = "output", "history", "coefficients", "save", "html", "plot", "plot_history"  # the first three are tables
_QUESTIONS = "title", "top", "counters", "matches", "players", "board", "as_of", "active_since", "anchor", "level"


@click.command()
@click.argument("file", type=INPUT, required=False)
@click.option("--demo", is_flag=True, help="Rank 43 programs that play rock-paper-scissors, instead of FILE.")
@_asking
@_fitting
def leaderboard(file: Path | None, demo: bool, **given: Any) -> None:
    """Rank the players in FILE, which holds games, races, a matrix of results or a saved ranking."""
    if bool(file) == demo:
        raise click.UsageError("give a FILE of games, or --demo")
    from matfill.cli import files
    from matfill.data.examples import BOTS

    path, asked = file or BOTS / "payoffs.csv", {name: given.pop(name) for name in _QUESTIONS}
    paths = {name: given.pop(name) for name in _OUTPUTS}
    for name in _OUTPUTS[:3]:
        files.check_destinations([path, given["features"]], list(paths.values()), table=paths[name])
    if demo:
        tell("Mean net wins in 1,000 throws of rock-paper-scissors (Lanctot et al., 2023).")
    with working() as report:
        ranking = _opened(path, given) if _is_saved(path) else _fitted(path, given, report)
    if asked["anchor"]:
        ranking = ranking.anchored(dict(zip(_players(ranking, asked["anchor"]), asked["anchor"].values(), strict=True)))
    table = ranking.table(asked["level"], **_view(asked)).reset_index()
    players = _players(ranking, asked["players"]) if asked["players"] else None
    _print(ranking, table, players, asked)
    _write(ranking, table, players, paths, asked)


def _view(asked: dict[str, Any]) -> dict[str, Any]:
    return {"category": asked["board"], "as_of": asked["as_of"], "active_since": asked["active_since"]}


def _is_saved(path: Path) -> bool:
    """A workbook is a zip too."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "model.json" in archive.namelist()


def _opened(path: Path, fitting: dict[str, Any]) -> "Ranking":
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in fitting and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            hint = "; for the board of a category, use --board" * (option.name == "category")
            raise click.UsageError(f"{option.opts[0]} is for fitting, but {path.name} is a saved ranking{hint}")
    saved = matfill.load(path)
    if not isinstance(saved, matfill.Ranking):
        raise matfill.InputError(f"{path.name} holds a model of `matfill complete`, and no ranking")
    return saved


def _fitted(path: Path, given: dict[str, Any], report: Any) -> "Ranking":
    from matfill.cli import files
    from matfill.ranking.game_tables import OPTIONS, read_game_file

    reading: dict[str, Any] = {name: given.pop(name) or None for name in OPTIONS}
    if (advantage := given.pop("advantage")) is not None:
        if reading["home"] or reading["neutral"]:
            raise click.UsageError("--advantage and --no-advantage do not go with --home or --neutral")
        reading["home"] = advantage
    games, account = read_game_file(
        path, **reading, **{name: given.pop(name) for name in (*options.SPELLING, "words", "loss")}
    )
    tell(f"Read {path.name}: {account}.")
    given["features"] = given["features"] and files.feature_table(given["features"])
    return matfill.fit_ranking(games, progress=report, **given)


def _players(ranking: "Ranking", names: Any) -> "pd.Index":
    from matfill.cli import files

    return files.typed_lines(ranking.model, {"rows": tuple(names)})["rows"]


def _print(ranking: "Ranking", table: "pd.DataFrame", players: "pd.Index | None", asked: dict[str, Any]) -> None:
    from matfill.cli import files
    from matfill.ranking.result import MATCH_FIELD
    from matfill.ranking.views import scope

    view = _view(asked)
    shown = table.head(asked["top"]).drop(columns=["group"] * int(table["group"].max() == 1))
    shown = shown.round(dict.fromkeys(["elo", "elo_low", "elo_high"], 1))
    limited = any(view.values()) and players is None  # then the next games are for the board's busiest players
    among = table.nlargest(MATCH_FIELD, "games")["player"] if limited else players
    parts = {
        f"{ranking.summary()}\n\nThe best {len(shown)}{scope(**view)}, with {asked['level']:.0%} intervals": shown,
        "Cycles, in which a beats b, b beats c and c beats a": ranking.cycles(5),
        "Counters": ranking.counters(shown["player"] if players is None else players) if asked["counters"] else (),
        "The most informative games": ranking.next_matches(asked["matches"], among) if asked["matches"] else (),
    }
    for title, part in parts.items():
        if len(part):
            tell(f"\n{title}:\n{files.printed(part)}")
    if asked["counters"] and not len(parts["Counters"]):
        tell("\nNo opponent does clearly better against these players than the scores say.")


def _write(
    ranking: "Ranking",
    table: "pd.DataFrame",
    players: "pd.Index | None",
    paths: dict[str, Path | None],
    asked: dict[str, Any],
) -> None:
    """The tables and the ranking are written last, so a question that cannot be answered changes none of them."""
    from matfill.cli import files
    from matfill.io.write import Output
    from matfill.ranking.plots import LINES
    from matfill.report.leaderboard import write_leaderboard

    level, view = asked["level"], _view(asked)
    tables = {"coefficients": ranking._effects.frame(level).reset_index()}
    if paths["history"]:
        tables["history"] = ranking.history(players, level=level)
    if paths["plot_history"]:
        ranking.plot_history(paths["plot_history"], table["player"][:LINES] if players is None else players, level)
    if paths["plot"]:
        ranking.plot(paths["plot"], **view)
    if paths["html"]:
        write_leaderboard(ranking, paths["html"], level=level, title=asked["title"], **view)
    for name, frame in tables.items():
        files.write_all((Output(frame), paths[name]) if paths[name] else None)
    output, save = paths["output"], paths["save"]
    files.write_all((Output(table), output) if output else None, (ranking, save) if save else None)
    for written in filter(None, paths.values()):
        tell(f"Wrote {written}.")


def predictions(ranking: "Ranking", path: Path, named: dict[str, Any], reading: dict[str, Any]) -> tuple["Output", str]:
    """The chances in the games or races that a file lists, and how it was read.

    `named` are the `SIDE_OPTIONS` that were given. Without them or a header that names the sides, the file holds pairs.
    """
    from matfill.cli import files
    from matfill.frames.layout import without_blank_records
    from matfill.io.read import naming, read_sheet
    from matfill.io.write import Output
    from matfill.ranking.fixture_tables import predict_sheet
    from matfill.ranking.game_names import names_fixtures

    if not (reading["row"] or reading["col"]):
        spelling = {name: reading[name] for name in options.SPELLING}
        spelling["header"] = reading["header"] is not False
        with naming(path):
            sheet = without_blank_records(read_sheet(path, **spelling))
            titles = [column.name for column in sheet.columns]
            stated = (
                names_fixtures(titles, ranking.kind == "races") and not ranking.players.astype(str).isin(titles).any()
            )
            if named or stated:
                table, account = predict_sheet(ranking, sheet, named)
                return Output(table), account
    pairs = files.pairs_for(path, ranking.model, **reading)
    return files.beside(pairs, ranking.outcome_probabilities(*pairs.labels)), pairs.description
