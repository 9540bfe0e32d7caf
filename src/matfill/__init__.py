"""matfill fills in the missing entries of a matrix. Start with `matfill.complete`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matfill import theory
    from matfill.data.game_tables import read_games
    from matfill.data.games import Games
    from matfill.data.observations import Observations
    from matfill.data.read import read
    from matfill.errors import InputError, MatfillWarning
    from matfill.imputer import Imputer
    from matfill.model.load import load
    from matfill.model.model import Model
    from matfill.model.ranking import Ranking
    from matfill.priors.relations import Distance, Graph, Similarity
    from matfill.report.diagnose import diagnose
    from matfill.report.evaluate import evaluate
    from matfill.report.page import write_report
    from matfill.solvers.gauss_newton import GaussNewton
    from matfill.solvers.gradient_descent import GradientDescent
    from matfill.solvers.problem import Status
    from matfill.solvers.variational import Variational
    from matfill.structures.base import Parameterization, Structure
    from matfill.structures.check import check_structure
    from matfill.structures.linear import Linear
    from matfill.structures.rectangular import Rectangular
    from matfill.structures.semidefinite import PositiveSemidefinite
    from matfill.structures.skew import SkewSymmetric
    from matfill.structures.subspace import Subspace
    from matfill.tasks.complete import complete
    from matfill.tasks.nuclear import certify, complete_nuclear
    from matfill.tasks.ranking import fit_ranking
    from matfill.theory.certificate import Certificate

__version__ = "0.1.0"

# Names are imported on first use, so that `matfill --help` does not wait for NumPy and Numba.
_HOMES = {
    "read_games": "data.game_tables",
    "Games": "data.games",
    "Observations": "data.observations",
    "read": "data.read",
    "InputError": "errors",
    "MatfillWarning": "errors",
    "load": "model.load",
    "Model": "model.model",
    "Ranking": "model.ranking",
    "Distance": "priors.relations",
    "Graph": "priors.relations",
    "Similarity": "priors.relations",
    "diagnose": "report.diagnose",
    "evaluate": "report.evaluate",
    "write_report": "report.page",
    "GaussNewton": "solvers.gauss_newton",
    "GradientDescent": "solvers.gradient_descent",
    "Status": "solvers.problem",
    "Variational": "solvers.variational",
    "Parameterization": "structures.base",
    "Structure": "structures.base",
    "check_structure": "structures.check",
    "Linear": "structures.linear",
    "Rectangular": "structures.rectangular",
    "PositiveSemidefinite": "structures.semidefinite",
    "SkewSymmetric": "structures.skew",
    "Subspace": "structures.subspace",
    "complete": "tasks.complete",
    "certify": "tasks.nuclear",
    "complete_nuclear": "tasks.nuclear",
    "fit_ranking": "tasks.ranking",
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
