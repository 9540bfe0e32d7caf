"""Opening a saved model, ranking or recommender."""

import os
from pathlib import Path
from typing import Any

from matfill.archive import read_archive
from matfill.likelihoods import options  # noqa: F401 (defining a likelihood registers it)
from matfill.model import correlation_model, distance_model, series_model  # noqa: F401 (so does defining a model)
from matfill.model.model import Model
from matfill.ranking.result import Ranking
from matfill.recommender.result import Recommender
from matfill.storage import format1


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save` wrote, in this release or an earlier one. No code in the file is ever run.

    Args:
        path: the file.

    Returns:
        The `Model`, `Ranking` or `Recommender`.

    Raises:
        InputError: if the file is damaged, is no model, or needs a later release.

    Example:
        >>> matfill.complete([[1.0, 2.0], [2.0, 4.0], [3.0, np.nan]]).save("small.matfill")
        >>> matfill.load("small.matfill").shape
        (3, 2)
    """
    return read_archive(Path(path), (Model, Ranking, Recommender), {1: format1.upgraded})
