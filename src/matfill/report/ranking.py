"""The report on a ranking's forecasts."""

import os
from pathlib import Path
from typing import Any

from matfill.atomic import replacing
from matfill.plots import new_figure
from matfill.ranking.evaluation import RankingEvaluation, evaluate_games
from matfill.report import markup

_MEASURES = (
    "The log loss and the Brier score measure how far the forecast chances were from the results, and lower is better. "
    "Accuracy is the share of the games that the favourite won. A draw counts as half a win."
)
_OPENINGS = {
    "time": "The ranking was fitted to the earlier games, and predicted the latest.",
    "entry": "Games were held out at random, so this does not show how well the ranking predicts later games.",
}


def write_ranking_report(data: Any, path: str | os.PathLike[str], **options: Any) -> RankingEvaluation:
    """`write_report` for games, with the options of `evaluate_games`."""
    new_figure((1, 1))  # a missing Matplotlib is named before the fit
    with replacing(Path(path)) as temporary:
        result = evaluate_games(data, **options)
        picture = markup.picture(result.plot(), "The share that the favourite won, by its forecast chance")
        sections = {
            result.heading(): markup.table(result.to_frame()) + markup.text(_MEASURES),
            "Do the chances come true?": picture + markup.table(result.calibration),
        }
        temporary.write_text(markup.page(result.verdict, _OPENINGS[result.split], sections), encoding="utf-8")
    return result
