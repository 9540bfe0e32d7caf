"""matfill fills in the missing entries of a matrix. Start with `matfill.complete`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matfill.data.observations import Observations
    from matfill.data.read import read
    from matfill.errors import InputError, MatfillWarning
    from matfill.model.model import Model, load
    from matfill.report.evaluate import evaluate
    from matfill.solvers.problem import Status
    from matfill.solvers.variational import Variational
    from matfill.tasks.complete import complete

__version__ = "0.1.0"

# Names are imported on first use, so that `matfill --help` does not wait for NumPy and Numba.
_HOMES = {
    "InputError": "errors",
    "MatfillWarning": "errors",
    "Model": "model.model",
    "Observations": "data.observations",
    "Status": "solvers.problem",
    "Variational": "solvers.variational",
    "complete": "tasks.complete",
    "evaluate": "report.evaluate",
    "load": "model.model",
    "read": "data.read",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'matfill' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"matfill.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
