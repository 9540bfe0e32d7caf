"""The flags of `matfill leaderboard`, some of which `matfill predict` shares."""

from typing import Any

import click

from matfill.cli import options
from matfill.cli.options import INPUT, OUTPUT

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


asking = options.together(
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
evaluating = options.together(
    click.option("--evaluate", is_flag=True, help="Instead, predict held-out games and compare with baselines."),
    click.option("--holdout", type=float, default=0.2, show_default=True, help="The share of the games to hold out."),
    click.option(
        "--split",
        type=click.Choice(["auto", "entry", "time"]),
        default="auto",
        help="Hold out games at random, or the latest. [default: the latest, if they have times]",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the evaluation as JSON."),
    options.report,
)
fitting = options.together(
    click.option(
        "--covariate",
        "--covariates",
        "covariates",
        multiple=True,
        metavar="COLUMN",
        help="A column of something else that affects a game. Repeatable.",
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
        "--ties",
        type=click.Choice(["half", "drop"]),
        default="half",
        show_default=True,
        help="Count a draw as half a win, or drop it.",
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
        help="What a word for an outcome means: 1, 0 or 0.5. Repeatable.",
    ),
    click.option("--features", type=INPUT, help="A table with a column of players and any features."),
    click.option(
        "--half-life",
        type=float,
        help="The age at which a game counts half, in days if the times are dates. [default: learned]",
    ),
    click.option("--rank", type=int, help="The rank of the cyclic part; 0 is plain Bradley-Terry. [default: learned]"),
    click.option("--max-rank", type=int, help="The most cyclic components to learn."),
    click.option("--penalty", type=float, help="A fixed penalty rather than a learned prior."),
    sides,
    _columns(_RESULTS),
    options.spelling,
    options.running,
)
