"""Opening a saved model or ranking."""

import os
from pathlib import Path
from typing import Any

from matfill.archive import read_archive
from matfill.data.dropout import Tails
from matfill.features.encoding import Encoder
from matfill.features.relations import RelationEncoder
from matfill.features.tables import TableEncoder
from matfill.likelihoods.columns import Link
from matfill.model.calibration import Calibration, Scores
from matfill.model.info import Check, Info
from matfill.model.model import Model
from matfill.model.side import Side
from matfill.priors.cold_start import Warm
from matfill.ranking.result import Ranking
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
