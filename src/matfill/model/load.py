"""Opening a saved model or ranking."""

import os
from pathlib import Path
from typing import Any

from matfill.model.file import read_archive
from matfill.model.info import Info
from matfill.model.links import Link
from matfill.model.model import Model
from matfill.model.ranking import Ranking
from matfill.model.side import Side
from matfill.priors.features import Encoder
from matfill.solvers.problem import Status
from matfill.theory.certificate import Certificate


def load(path: str | os.PathLike[str]) -> Any:
    """The `Model` or `Ranking` in a file that `save` wrote. No code in the file is ever run."""
    return read_archive(Path(path), [Model, Ranking, Side, Link, Info, Encoder, Status, Certificate])
