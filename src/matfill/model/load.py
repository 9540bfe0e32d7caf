"""Opening a saved model or ranking."""

import os
from pathlib import Path
from typing import Any

from matfill.data.tails import Tails
from matfill.model.calibration import Calibration, Scores
from matfill.model.file import read_archive
from matfill.model.info import Check, Info
from matfill.model.links import Link
from matfill.model.model import Model
from matfill.model.ranking import Ranking
from matfill.model.side import Side
from matfill.priors.encoding import Encoder
from matfill.priors.features import TableEncoder
from matfill.priors.newcomers import Warm
from matfill.priors.relations import RelationEncoder
from matfill.solvers.problem import Status
from matfill.theory.certificate import Certificate

_PARTS = (
    Model,
    Ranking,
    Side,
    Warm,
    Link,
    Info,
    Check,
    Status,
    Calibration,
    Scores,
    Tails,
    Certificate,
    Encoder,
    TableEncoder,
    RelationEncoder,
)


def load(path: str | os.PathLike[str]) -> Any:
    """The `Model` or `Ranking` in a file that `save` wrote. No code in the file is ever run."""
    return read_archive(Path(path), _PARTS)
