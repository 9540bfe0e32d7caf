"""Fitting games under a prior that is learned from them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from matfill.arrays import Array
from matfill.errors import InputError
from matfill.fitting.plan import Plan
from matfill.ranking import races
from matfill.ranking.cycle_screen import without_cycles
from matfill.ranking.cycles import Cycles
from matfill.ranking.game_weights import Refit, faded, learn_half_life, origins
from matfill.ranking.games import Games
from matfill.ranking.priors import Field, Priors
from matfill.ranking.scoring import Fit, Scoring


@dataclass(frozen=True)
class Fitter:
    scoring: Scoring
    plan: Plan
    field: Field

    @classmethod
    def of(cls, scoring: Scoring, plan: Plan, games: Games) -> Fitter:
        return cls(scoring, plan, Field.of(games, plan.features[0], scoring, plan.seed))

    def counting(self) -> Fitter:
        """With a prior that also goes by how much each player plays."""
        return replace(self, field=self.field.counting())

    def plain(self, games: Games, priors: Priors | None = None) -> Fit:
        """Scores and coefficients alone."""
        self.plan.report("scores", None)
        priors = priors or Priors(games, self.field, self.plan.penalty)
        return self.scoring.fit(games, priors.normal(), priors.learn)

    def with_cycles(self, games: Games, plain: Fit) -> Fit:
        """Scores and coefficients beside a cyclic part, if the games have one."""
        plan, lines = self.plan, self.field.lines
        assert lines.pattern
        asked = plan.rank is not None or plan.penalty is not None
        if plan.rank == 0 or (not asked and without_cycles(plain, [*lines.features, lines.pattern[0]], plan.seed)):
            return plain
        if not (found := Cycles.fit(plain.games, plain.shift(plain.games), plan)):
            return plain
        priors, start = Priors(games, self.field, plan.penalty), plain.solution.posterior
        start = start._replace(mean=np.append(found.offsets, start.mean[len(games.players) :]))
        return replace(self.scoring, cycles=found).fit(games, priors.normal(), priors.learn, start)


class Forecasting(NamedTuple):
    """What later games choose. `earlier` fits the earlier games of each of the `origins` in the same way."""

    fitter: Fitter
    half_life: float
    earlier: list[Refit]


def choose_by_forecasts(usual: Fitter, games: Games, half_life: float | None) -> Forecasting:
    """The half-life, and whether the prior is `counting`. Without times, the `usual` fitter stays."""
    if half_life is not None and (games.time is None or not half_life > 0):
        raise InputError("`half_life=` is a positive number, and needs `time=`")
    scoring, plan = usual.scoring, usual.plan
    if (scoring.mode and half_life) or not (splits := origins(games)):
        return Forecasting(usual, half_life or np.inf, [])
    judge = races.forecast_losses if games.kind == "races" else Fit.losses

    def losses(fitters: list[Fitter], half_life: float) -> Array:
        """Each origin has its own fitter, which knows nothing of the later games, not even who played them."""
        forecasts = zip(splits, fitters, strict=True)
        return np.concatenate([judge(each.plain(faded(train, half_life)), test) for (train, test), each in forecasts])

    def tried(whole: Fitter, earlier: list[Fitter]) -> tuple[float, Forecasting]:
        own = partial(losses, earlier)
        chosen, found = learn_half_life(games, own) if half_life is None else (half_life, own(half_life))
        return found.sum(), Forecasting(whole, chosen, [each.plain for each in earlier])

    earlier = [Fitter.of(scoring, plan, train) for train, _ in splits]
    options = [tried(usual, earlier)]
    if not scoring.mode:
        options.append(tried(usual.counting(), [each.counting() for each in earlier]))
    return min(options, key=lambda option: option[0])[1]
