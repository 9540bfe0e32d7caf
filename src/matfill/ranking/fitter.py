"""Fitting games under a prior that is learned from them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from matfill.errors import InputError
from matfill.fitting.plan import Plan
from matfill.ranking import races
from matfill.ranking.cycles import SOLVER, Cycles
from matfill.ranking.game_weights import Refit, learn_half_life, origins
from matfill.ranking.games import Games
from matfill.ranking.priors import Field, Priors
from matfill.ranking.scoring import Fit, Scoring


@dataclass(frozen=True)
class Fitter:
    scoring: Scoring
    plan: Plan
    field: Field

    @classmethod
    def of(cls, scoring: Scoring, plan: Plan, games: Games, patterned: bool) -> "Fitter":
        return cls(scoring, plan, Field.of(games, plan.features[0], scoring.workers, plan.seed, patterned))

    def plain(self, games: Games, priors: Priors | None = None) -> Fit:
        """Scores and coefficients alone."""
        self.plan.report("scores", None)
        priors = priors or Priors(games, self.field, self.plan.penalty)
        return self.scoring.fit(games, priors.normal(), priors.learn)

    def with_cycles(self, games: Games, plain: Fit) -> Fit:
        """Scores and coefficients beside a cyclic part, if the games have one."""
        plan = replace(self.plan, solver=replace(SOLVER, prior=self.field.prior))
        if plan.rank == 0 or not (found := Cycles.fit(plain.games, plain.shift(plain.games), plan)):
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
    """The half-life, and whether the prior uses the pattern of the games. Without times, the `usual` fitter stays.

    Whom and how much a player plays often tells its strength. But in a knockout every win brings a further game, so
    luck would count twice. Only later games can show that.
    """
    if half_life is not None and (games.time is None or not half_life > 0):
        raise InputError("`half_life=` is a positive number, and needs `time=`")
    scoring, plan = usual.scoring, usual.plan
    if (scoring.mode and half_life) or not (splits := origins(games)):
        return Forecasting(usual, half_life or np.inf, [])
    options, judge = [], races.forecast_losses if games.kind == "races" else Fit.losses
    for patterned in (False,) if scoring.mode else (False, True):
        earlier: list[Refit] = [Fitter.of(scoring, plan, train, patterned).plain for train, _ in splits]
        options.append((*learn_half_life(splits, earlier, half_life, judge), patterned, earlier))
    chosen, _, patterned, earlier = min(options, key=lambda option: option[1])
    same = patterned == usual.field.prior.uses_pattern
    return Forecasting(usual if same else Fitter.of(scoring, plan, games, patterned), chosen, earlier)
