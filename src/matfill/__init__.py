"""matfill fills in the missing entries of a matrix. Start with `matfill.complete`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matfill import theory
    from matfill.data.examples import example
    from matfill.data.observations import Observations
    from matfill.errors import InputError, MatfillWarning
    from matfill.features.relations import Distance, Graph, Similarity
    from matfill.fitting.complete import complete
    from matfill.fitting.nuclear import certify, complete_nuclear
    from matfill.imputer import Imputer
    from matfill.io.read import read
    from matfill.likelihoods.base import Likelihood
    from matfill.model.model import Model
    from matfill.priors.base import Prior
    from matfill.ranking.fit import fit_ranking
    from matfill.ranking.games import Games
    from matfill.ranking.reading.tables import read_games
    from matfill.ranking.result import Ranking
    from matfill.recommender.fit import fit_recommender
    from matfill.recommender.result import Recommender
    from matfill.report.diagnose import diagnose
    from matfill.report.evaluate import evaluate
    from matfill.report.leaderboard import write_leaderboard
    from matfill.report.page import write_report
    from matfill.solvers.gauss_newton.solver import GaussNewton
    from matfill.solvers.gradient_descent import GradientDescent
    from matfill.solvers.solution import Status
    from matfill.solvers.variational.solver import Variational
    from matfill.storage.load import load
    from matfill.structures.base import Parameterization, Structure
    from matfill.structures.check import check_structure
    from matfill.structures.correlation import Correlation
    from matfill.structures.euclidean import Euclidean
    from matfill.structures.linear import Linear
    from matfill.structures.rectangular import Rectangular
    from matfill.structures.semidefinite import PositiveSemidefinite
    from matfill.structures.skew import SkewSymmetric
    from matfill.structures.subspace import Subspace
    from matfill.tables.pooling import Pooled, pool
    from matfill.theory.certificate import Certificate

__version__ = "0.2.0"

# Names are imported on first use, so that `matfill --help` does not wait for NumPy and Numba.
_HOMES = {
    "read_games": "ranking.reading.tables",
    "Games": "ranking.games",
    "Observations": "data.observations",
    "example": "data.examples",
    "read": "io.read",
    "InputError": "errors",
    "MatfillWarning": "errors",
    "load": "storage.load",
    "Model": "model.model",
    "Ranking": "ranking.result",
    "Distance": "features.relations",
    "Graph": "features.relations",
    "Similarity": "features.relations",
    "diagnose": "report.diagnose",
    "evaluate": "report.evaluate",
    "write_report": "report.page",
    "write_leaderboard": "report.leaderboard",
    "GaussNewton": "solvers.gauss_newton.solver",
    "GradientDescent": "solvers.gradient_descent",
    "Status": "solvers.solution",
    "Likelihood": "likelihoods.base",
    "Prior": "priors.base",
    "Variational": "solvers.variational.solver",
    "Parameterization": "structures.base",
    "Structure": "structures.base",
    "check_structure": "structures.check",
    "Correlation": "structures.correlation",
    "Euclidean": "structures.euclidean",
    "Linear": "structures.linear",
    "Rectangular": "structures.rectangular",
    "PositiveSemidefinite": "structures.semidefinite",
    "SkewSymmetric": "structures.skew",
    "Subspace": "structures.subspace",
    "complete": "fitting.complete",
    "certify": "fitting.nuclear",
    "complete_nuclear": "fitting.nuclear",
    "fit_ranking": "ranking.fit",
    "fit_recommender": "recommender.fit",
    "Recommender": "recommender.result",
    "pool": "tables.pooling",
    "Pooled": "tables.pooling",
    "Certificate": "theory.certificate",
}
__all__ = [*_HOMES, "theory"]


def __getattr__(name: str) -> Any:
    if name == "theory":
        return import_module("matfill.theory")
    if name == "Imputer":  # not in __all__, since it needs an extra
        return import_module("matfill.imputer").Imputer
    if name not in _HOMES:
        raise AttributeError(f"module 'matfill' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"matfill.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
