"""The command that ranks players, and what `predict` does with a ranking."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import matfill
from matfill.cli import options, ranking_options
from matfill.cli.options import INPUT
from matfill.cli.recommending import refuse_flags
from matfill.cli.terminal import tell, working

if TYPE_CHECKING:
    import pandas as pd

    from matfill.io.write import Output
    from matfill.ranking.games import Games
    from matfill.ranking.result import Ranking

_OUTPUTS = "output", "history", "coefficients", "save", "html", "plot", "plot_history"  # the first three are tables
_QUESTIONS = "title", "top", "counters", "matches", "players", "board", "as_of", "active_since", "anchor", "level"
_EVALUATION = "evaluate", "page", "as_json", "holdout", "split"


@click.command()
@click.argument("file", type=INPUT, required=False)
@click.option("--demo", is_flag=True, help="Rank 43 programs that play rock-paper-scissors, instead of FILE.")
@ranking_options.asking
@ranking_options.evaluating
@ranking_options.fitting
def leaderboard(file: Path | None, demo: bool, **given: Any) -> None:
    """Rank the players in FILE, which holds games, races, a matrix of results or a saved ranking."""
    if bool(file) == demo:
        raise click.UsageError("give a FILE of games, or --demo")
    from matfill.archive import is_archive
    from matfill.cli import files
    from matfill.data.examples import BOTS

    path, asked = file or BOTS / "payoffs.csv", {name: given.pop(name) for name in _QUESTIONS}
    paths = {name: given.pop(name) for name in _OUTPUTS}
    evaluation = {name: given.pop(name) for name in _EVALUATION}
    if evaluation.pop("evaluate") or evaluation["page"]:
        return _evaluate(path, given, **evaluation)
    refuse_flags(_EVALUATION, "a leaderboard; add --evaluate")
    for name in _OUTPUTS[:3]:
        files.check_destinations([path, given["features"]], list(paths.values()), table=paths[name])
    if demo:
        tell("Mean net wins in 1,000 throws of rock-paper-scissors (Lanctot et al., 2023).")
    with working() as report:
        if is_archive(path):
            ranking = _opened(path, given)
        else:
            games = _games(path, given)
            ranking = matfill.fit_ranking(games, progress=report, **given)
    if asked["anchor"]:
        ranking = ranking.anchored(dict(zip(_players(ranking, asked["anchor"]), asked["anchor"].values(), strict=True)))
    table = ranking.table(asked["level"], **_view(asked)).reset_index()
    players = _players(ranking, asked["players"]) if asked["players"] else None
    _print(ranking, table, players, asked)
    _write(ranking, table, players, paths, asked)


def _view(asked: dict[str, Any]) -> dict[str, Any]:
    return {"category": asked["board"], "as_of": asked["as_of"], "active_since": asked["active_since"]}


def _evaluate(path: Path, given: dict[str, Any], page: Path | None, as_json: bool, **splitting: Any) -> None:
    from matfill.archive import is_archive
    from matfill.cli import files

    refuse_flags((*_OUTPUTS, *_QUESTIONS), "--evaluate or --report")
    if is_archive(path):
        raise click.UsageError(f"an evaluation needs the file of games, but {path.name} is a saved model")
    files.check_destinations([path, given["features"]], [page])
    with working() as report:
        games = _games(path, given, as_json)
        keywords: dict[str, Any] = given | splitting | {"progress": report}
        result = matfill.write_report(games, page, **keywords) if page else matfill.evaluate(games, **keywords)
    tell(result.to_json() if as_json else f"\n{result}")
    if page:
        tell(f"Wrote {page}.", as_json)


def _opened(path: Path, fitting: dict[str, Any]) -> Ranking:
    refuse_flags(["category"], "a saved ranking; for the board of a category, use --board")
    refuse_flags(fitting, "a saved ranking, which is fitted already")
    saved = matfill.load(path)
    if not isinstance(saved, matfill.Ranking):
        raise matfill.InputError(f"{path.name} holds a saved model or recommender, and not a ranking")
    return saved


def _games(path: Path, given: dict[str, Any], aside: bool = False) -> Games:
    """Takes the options on reading out of `given`, which then suits `fit_ranking`."""
    from matfill.cli import files
    from matfill.ranking.reading.tables import OPTIONS, read_game_file

    reading: dict[str, Any] = {name: given.pop(name) or None for name in OPTIONS}
    if (advantage := given.pop("advantage")) is not None:
        if reading["home"] or reading["neutral"]:
            raise click.UsageError("--advantage and --no-advantage do not go with --home or --neutral")
        reading["home"] = advantage
    games, account = read_game_file(
        path, **reading, **{name: given.pop(name) for name in (*options.SPELLING, "words", "loss")}
    )
    tell(f"Read {path.name}: {account}.", aside)
    given["features"] = given["features"] and files.feature_table(given["features"])
    return games


def _players(ranking: Ranking, names: Any) -> pd.Index:
    from matfill.cli import files

    return files.typed_lines(ranking.model, {"rows": tuple(names)})["rows"]


def _print(ranking: Ranking, table: pd.DataFrame, players: pd.Index | None, asked: dict[str, Any]) -> None:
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
    ranking: Ranking,
    table: pd.DataFrame,
    players: pd.Index | None,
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


def predictions(ranking: Ranking, path: Path, named: dict[str, Any], reading: dict[str, Any]) -> tuple[Output, str]:
    """The chances in the games or races that a file lists, and how it was read.

    `named` are the `SIDE_OPTIONS` that were given. Without them or a header that names the sides, the file holds pairs.
    """
    from matfill.cli import files
    from matfill.frames.layout import without_blank_records
    from matfill.io.read import naming, read_sheet
    from matfill.io.write import Output
    from matfill.ranking.fixture_tables import predict_sheet
    from matfill.ranking.reading.names import names_fixtures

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
