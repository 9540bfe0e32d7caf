"""The cheap checks that every fit runs: whether the entries can determine the answer at all."""

from dataclasses import replace

import numpy as np

from matfill.arrays import Pair
from matfill.engine.connectivity import connected_blocks
from matfill.engine.local import Engine
from matfill.errors import count
from matfill.solvers.problem import Problem

_MORE = "matfill.diagnose says more"


def separate_blocks(engine: Engine) -> Pair | None:
    """If no chain of entries joins some blocks to the rest: the block of each row and each column, from 1.

    A block with hardly more entries than its offsets take has no components to be wrong about, and gets 0.
    """
    rows, cols = connected_blocks(engine)
    real = np.bincount(cols, engine.counts[1]) > 1.2 * (np.bincount(rows) + np.bincount(cols))
    return ((rows + 1) * real[rows], (cols + 1) * real[cols]) if real.sum() > 1 else None


def undetermined(problem: Problem, blocks: int) -> list[str]:
    """What is worth a warning, given the number of separate blocks.

    Features and subspaces join rows without entries, so these checks do not apply to them.
    """
    engine = problem.engine
    if not problem.structure.coupling or any(problem.features) or min(engine.shape) < 2:
        return []
    entries, found = engine.size // (2 if problem.coupling.tied else 1), []
    if blocks:
        found.append(
            f"the entries fall into {blocks:,} disconnected blocks, "
            f"so the data cannot determine the cells between them, which get their column's mean. {_MORE}"
        )
    rank = problem.rank or problem.coupling.step
    freedom = replace(problem.coupling, rank=rank, offsets=False).freedom(engine.shape)
    if (problem.rank and not problem.penalty and entries < freedom) or (
        problem.rank is None and min(engine.shape) >= 10 and entries < 2 * freedom
    ):
        size = f"{count(entries, 'entry', 'entries')} are too few for the {freedom:,} degrees of freedom of rank {rank}"
        found.append(f"{size}, so the data cannot determine the answer, and the prior fills in. {_MORE}")
    return found
