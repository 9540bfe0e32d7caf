"""Fits that are made to forget known cells in the shape of the real holes, and what they then predict."""

import math
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.model.series_calibration import HeldOut
from matfill.series import holes
from matfill.series.dynamics import Dynamics
from matfill.series.learning import Learner

_HIDDEN = 0.1  # of the known cells in each fold. More would make the task harder than the real one
_CELLS, _MOST_FOLDS = 2**17, 10  # small series get several folds, until they have this many cells between them


class Rehearsal(NamedTuple):
    """`masks` has the cells that each fold hid, and `held` has them in the same order.

    `members` are the folds' dynamics, if the series are so few that their average is better than any one fit.
    """

    masks: list[Array]
    held: HeldOut
    members: list[Dynamics]


def rehearse(learner: Learner, series: Array, rank: int, exact: bool, rng: np.random.Generator) -> Rehearsal:
    """Each fold learns from nothing. `learner` is left with the last one, from which the final fit can go on.

    Few steps do not tell the number of factors, so unless `rank` is `exact`, many folds try several.
    """
    known, steps = ~np.isnan(series), learner.steps
    folds, wanted = int(np.clip(_CELLS // series.size, 1, _MOST_FOLDS)), _HIDDEN * holes.mixture(known)
    masks, parts, members, many = [], [], [], folds >= holes.MANY_FOLDS
    for fold in range(folds):
        mask = holes.hidden(known, wanted, rng, fold, folds)
        train = np.where(mask, np.nan, series)
        prior = learner.fit(train, rank if exact or not many else math.ceil(rank * (1 - (folds - 1 - fold) % 4 / 4)))
        found = (
            series,
            learner.filled,
            np.sqrt(learner.smoother.variance()),
            *(prior.plain(steps, train, which) for which in (0, 1)),
        )
        kind, (at, channel) = holes.kinds_of(known & ~mask)[mask], np.nonzero(mask)
        # A run is a blackout as a whole, or neighbouring cells of one channel.
        lit = np.cumsum(known & ~mask, axis=0, dtype=np.int64)[mask] * series.shape[1] + channel
        run = np.where(kind == holes.BLACKOUT, -1 - np.cumsum((known & ~mask).any(axis=1))[at], lit)
        run = (run * len(holes.KINDS) + kind) * folds + fold
        masks.append(mask)
        members += prior.dynamics * many
        parts.append([*(each[mask] for each in found), kind, channel, run])
    return Rehearsal(masks, HeldOut(*map(np.concatenate, zip(*parts, strict=True))), members)
