"""The report on a recommender."""

import os
import warnings
from pathlib import Path
from typing import Any

from matfill.atomic import replacing
from matfill.errors import MatfillWarning
from matfill.plots import new_figure
from matfill.recommender.evaluation import ListEvaluation, evaluate_lists
from matfill.report import markup

_MEASURES = (
    "Recall is the share of a user's held-out items that the list holds. NDCG also rewards listing them early, and is "
    "1 for a perfect list. Coverage is the share of the catalogue that is in some list. Higher is better."
)
_CAVEAT = "Held-out events show what users chose without these lists. Only a live trial shows what the lists change."


def write_list_report(data: Any, path: str | os.PathLike[str], **options: Any) -> ListEvaluation:
    """`write_report` for events, with the options of `evaluate_lists`."""
    new_figure((1, 1))  # a missing Matplotlib is named before the fit
    with replacing(Path(path)) as temporary, warnings.catch_warnings(action="ignore", category=MatfillWarning):
        result = evaluate_lists(data, **options)
        sections = {
            result.heading(): markup.table(result.to_frame()) + markup.text(_MEASURES),
            "Who and what gains": markup.picture(result.plot(), "NDCG by history, and listed items by popularity"),
            "NDCG by the number of items in a user's history": markup.table(result.by_history),
            "Shares of the items by their rank in popularity": markup.table(result.by_popularity),
        }
        temporary.write_text(markup.page(result.verdict, _CAVEAT, sections), encoding="utf-8")
    return result
