"""The path that every fit takes."""

from contextlib import suppress

from matfill.engine.local import Rounded
from matfill.engine.workers import Workers
from matfill.fitting.assemble import assemble
from matfill.fitting.calibrating import calibrate
from matfill.fitting.plan import Plan
from matfill.fitting.prepare.prepared import Prepared
from matfill.fitting.prepare.sources import Source
from matfill.fitting.solving import solve
from matfill.model.model import Model


def fit(source: Source, plan: Plan) -> Model:
    """The source's entries have been embedded in the plan's structure."""
    # Very many values are kept in single precision, unless the sweeps find so little noise that they need double.
    with suppress(Rounded):
        return _fit(source, plan, may_round=True)
    return _fit(source, plan, may_round=False)


def _fit(source: Source, plan: Plan, may_round: bool) -> Model:
    with Workers(plan.threads) as workers:
        prepared = Prepared.of(source, plan, workers, may_round)
        prepared, solution = solve(prepared)
        solution, trust = calibrate(prepared, solution)
        prepared.release()
        return assemble(source, prepared, solution, trust)
