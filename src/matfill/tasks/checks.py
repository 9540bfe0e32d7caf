"""The cheap checks that every fit runs: whether the entries can determine the answer at all."""

from dataclasses import replace

import numpy as np

from matfill.engine.connectivity import connected_blocks
from matfill.errors import count
from matfill.solvers.problem import Problem

_MORE = "matfill.diagnose says more"


def undetermined(problem: Problem) -> list[str]:
    """What is worth a warning.

    Features and subspaces join rows without entries, so these checks do not apply to them.
    """
    engine = problem.engine
    if not problem.structure.coupling or any(problem.features) or min(engine.shape) < 2:
        return []
    entries, found = engine.size // (2 if problem.coupling.tied else 1), []
    sizes = np.bincount(connected_blocks(engine)[1], engine.counts[1])
    if sizes[0] < 0.95 * engine.size:
        blocks = np.count_nonzero(sizes)
        found.append(
            f"the entries fall into {blocks:,} disconnected blocks, "
            f"so the data cannot determine the cells between them. {_MORE}"
        )
    rank = problem.rank or problem.coupling.step
    freedom = replace(problem.coupling, rank=rank, offsets=False).freedom(engine.shape)
    if (problem.rank and not problem.penalty and entries < freedom) or (
        problem.rank is None and min(engine.shape) >= 10 and entries < 2 * freedom
    ):
        size = f"{count(entries, 'entry', 'entries')} are too few for the {freedom:,} degrees of freedom of rank {rank}"
        found.append(f"{size}, so the data cannot determine the answer, and the prior fills in. {_MORE}")
    return found
