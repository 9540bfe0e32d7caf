"""The structures whose fit is more than one pass through the pipeline."""

from dataclasses import replace

import numpy as np

from matfill.engine.workers import Workers
from matfill.errors import InputError, warn
from matfill.fitting.correlations import fit_correlations
from matfill.fitting.distances import fit_distances
from matfill.fitting.pipeline import fit
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.sources import InMemory
from matfill.model.model import Model
from matfill.structures.euclidean import Euclidean
from matfill.structures.pairwise import Pairwise
from matfill.structures.semidefinite import PositiveSemidefinite

_CHANCE = 3.0  # standard errors by which the diagonal may exceed its prediction
_ROUNDING = 1e-6  # of the diagonal, to which an exact fit predicts it


def fit_structured(source: InMemory, plan: Plan) -> Model | None:
    """None if the pipeline alone will do."""
    form = plan.structure
    if isinstance(form, PositiveSemidefinite):
        return _without_nugget(source, plan)
    if not isinstance(form, Pairwise):
        return None
    _refuse_options(plan)
    with Workers(plan.threads):
        fitted = fit_distances(source, plan, form) if isinstance(form, Euclidean) else fit_correlations(source, plan)
    for message in fitted[1]:
        warn(message)
    return fitted[0]


def _refuse_options(plan: Plan) -> None:
    asked = {
        "solver": not plan.chooses_solver,
        "loss": not plan.likelihood.learns_noise,
        "penalty": plan.penalty is not None,
        "max_rank": plan.max_rank is not None,
        "row_features": any(plan.features),
        "offsets": plan.offsets,
        "transform": plan.columns.kind.any(),
        "bounds": not np.isinf([plan.columns.low, plan.columns.high]).all(),
        "start": plan.start is not None,
        "checkpoint": plan.checkpoint is not None,
    }
    if name := next((name for name, given in asked.items() if given), None):
        raise InputError(f"`{name}=` does not go with the structure {type(plan.structure).__name__}")


def _without_nugget(source: InMemory, plan: Plan) -> Model | None:
    """Noise in the things that a kernel compares adds to its diagonal alone, which no few factors can follow.

    So the diagonal is predicted from the other entries first, and is fitted only if it agrees with them.
    """
    given = source.sample
    diagonal = given.rows == given.cols
    if not plan.learns_noise or not diagonal.any() or diagonal.all():
        return None
    rest = replace(source, sample=given.take(~diagonal))
    posterior = fit(rest, replace(plan, check=False, calibrate=False, checkpoint=None))._posterior
    cells, values = (given.rows[diagonal], given.cols[diagonal]), plan.columns.forward(given)[diagonal]
    excess = values - posterior.estimate_at(*cells)
    z = excess / (posterior.deviation_at(*cells) + _ROUNDING * np.abs(values).mean() + 1e-300)
    if z.mean() * np.sqrt(len(z)) < _CHANCE:
        return None
    model = fit(rest, plan)
    note = f"the diagonal exceeds what the other entries imply by {excess.mean():.3g} on average, so it was not fitted"
    return model._noting(notes=(*model.info.notes, note))
