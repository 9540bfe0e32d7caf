"""What to predict for a row or column without entries, when the known cells are no random sample.

Only strong models take a hard benchmark, so its entries lie far above what the factors expect of an average model.
Nothing tells where a new row stands, but that its cell is asked for; and such cells are like the column's known ones.
So each column gets a *selection effect*: how far its entries lie from the predictions for rows without entries.
The effects are shrunk by empirical Bayes, and vanish if cells are known at random. Rows get them likewise.
"""

from dataclasses import replace

import numpy as np

from matfill.arrays import Array
from matfill.engine.summary import Summary
from matfill.fitting.prepare.prepared import Prepared
from matfill.solvers.solution import Solution

_STRENGTH = 4  # degrees of freedom by which a line's variances are drawn to those of all lines

Effects = tuple[Array | None, Array | None]  # of the lines of each side of the engine, in its units


def _cold_means(prepared: Prepared, solution: Solution, s: int) -> Array:
    """For each line of side `s`, the mean of what its entries would be predicted to be if its partners had none."""
    assert solution.uncertainty is not None
    cold, features, factor = solution.uncertainty[1 - s].cold, prepared.features[1 - s], solution.factors[s]
    means = factor @ cold[0].astype(factor.dtype)
    if not features or not features.groups:
        return means
    by_features = np.hstack(features.groups) @ cold[1:].astype(factor.dtype)
    sums = prepared.engine.weight_product(s, np.column_stack([np.ones(len(by_features), factor.dtype), by_features]))
    return means + np.einsum("ik,ik->i", factor, sums[:, 1:]) / sums[:, 0]


def _prior_counts(gap: Array, summary: Summary) -> Array | None:
    """How many entries' worth each line's mean `gap` is drawn to zero. None if chance explains them all."""
    n = summary.count
    pooled = summary.squares.sum() / max(n.sum() - len(n), 1)
    between = (n @ gap**2 - len(n) * pooled) / n.sum()
    if between <= 0:
        return None
    within = (summary.squares + _STRENGTH * pooled) / (n - 1 + _STRENGTH)
    # A few lines lie much farther off than the rest, as under Student's distribution.
    return within * (_STRENGTH + 1) / (_STRENGTH * between + np.maximum(gap**2 - within / n, 0))


def with_selection(prepared: Prepared, solution: Solution, of_columns: Summary) -> tuple[Solution, Effects]:
    """The effects, and the solution with them in its held-out predictions of whole lines."""
    plan, held_out = prepared.plan, dict(solution.held_out)
    effects: list[Array | None] = [None, None]
    for s in (0, 1) if plan.offsets and plan.learns_noise and not plan.mirror and solution.uncertainty else ():
        summary = of_columns if s == prepared.axes.columns else prepared.summary(s)
        n, gap = summary.count, summary.mean - _cold_means(prepared, solution, s)
        if (strength := _prior_counts(gap, summary)) is not None:
            effects[s] = n * gap / (n + strength)
            if held := held_out.get(str(1 - s)):
                lines = held[s]
                left_out = ((n * gap)[lines] - (held.value - held.mean)) / (
                    np.maximum(n[lines] - 1, 1) + strength[lines]
                )
                held_out[str(1 - s)] = held._replace(mean=held.mean + left_out * (n[lines] > 1))
    return replace(solution, held_out=held_out), (effects[0], effects[1])
